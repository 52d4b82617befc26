from workbench.text.bpe.saved_run import lacks_parallel as lacks_parallel  # MOVED  # noqa  # fmt: skip  # isort: skip
