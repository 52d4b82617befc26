from workbench.actions.quantizer import BaseQuantizer as BaseQuantizer  # MOVED  # noqa  # fmt: skip  # isort: skip
