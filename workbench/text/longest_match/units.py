from workbench.text.longest_match.trainer import Units as Units  # MOVED  # noqa  # fmt: skip  # isort: skip
