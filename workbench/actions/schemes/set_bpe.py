from workbench.actions.set_bpe.trainer import SetTask as SetBPECalls  # MOVED  # noqa  # fmt: skip  # isort: skip
