from workbench.actions.fast import FastQuantizer as FastQuantizer  # MOVED  # noqa  # fmt: skip  # isort: skip
