from workbench.actions.flat_bpe import FlatBPETrainer as FlatBPETrainer  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.actions.set_bpe.trainer import SetBPETrainer as SetBPETrainer  # MOVED  # noqa  # fmt: skip  # isort: skip
