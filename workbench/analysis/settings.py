from workbench.analysis.encodings import settings_table as settings_table  # MOVED  # noqa  # fmt: skip  # isort: skip
