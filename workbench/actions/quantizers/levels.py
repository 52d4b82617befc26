from workbench.actions.levels.quantizer import Quantizer as Quantizer  # MOVED  # noqa  # fmt: skip  # isort: skip
