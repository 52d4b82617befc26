from workbench.text.bpe.trainer import BPETask as BPETask  # MOVED  # noqa  # fmt: skip  # isort: skip
