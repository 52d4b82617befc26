from workbench.actions.fast import FastQuantizer as CosineGrid  # MOVED  # noqa  # fmt: skip  # isort: skip
