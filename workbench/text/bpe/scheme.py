from workbench.text.bpe.trainer import BPETask as TextBPECalls  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.text.bpe.trainer import restore_trainer as restore_trainer  # MOVED  # noqa  # fmt: skip  # isort: skip
