from workbench.actions.trainer import ActionTrainer as ActionTrainer  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.actions.trainer import SharedTrainer as SharedTrainer  # MOVED  # noqa  # fmt: skip  # isort: skip
