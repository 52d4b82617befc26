from workbench.text.token_files import describe_ids as describe_ids  # MOVED  # noqa  # fmt: skip  # isort: skip
