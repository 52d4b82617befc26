from workbench.actions.set_bpe.serializer import SetBPESerializer as SetBPESerializer  # MOVED  # noqa  # fmt: skip  # isort: skip
