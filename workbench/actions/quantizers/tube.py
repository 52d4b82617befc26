from workbench.actions.tube.quantizer import TubeQuantizer as TubeQuantizer  # MOVED  # noqa  # fmt: skip  # isort: skip
