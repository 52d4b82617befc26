from workbench.text.bpe.special_ids import noting as noting  # MOVED  # noqa  # fmt: skip  # isort: skip
