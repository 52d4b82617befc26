from workbench.actions.flat_bpe import BPESerializer as BPESerializer  # MOVED  # noqa  # fmt: skip  # isort: skip
