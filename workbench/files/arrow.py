from workbench.files.tables import open_arrow as open_arrow  # MOVED  # noqa  # fmt: skip  # isort: skip
