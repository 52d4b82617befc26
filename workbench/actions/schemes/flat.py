from workbench.actions.flat_bpe import FlatTask as FlatBPECalls  # MOVED  # noqa  # fmt: skip  # isort: skip
