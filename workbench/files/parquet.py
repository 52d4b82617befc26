from workbench.files.tables import open_parquet as open_parquet  # MOVED  # noqa  # fmt: skip  # isort: skip
