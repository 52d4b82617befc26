from workbench.actions.pickles import restore_quantizer as restore_quantizer  # MOVED  # noqa  # fmt: skip  # isort: skip
