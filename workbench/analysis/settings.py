from workbench.analysis.comparison import settings_table as settings_table  # MOVED  # noqa  # fmt: skip  # isort: skip
