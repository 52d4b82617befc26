from workbench.files.spark import stale_delta_files as stale_delta_files  # MOVED  # noqa  # fmt: skip  # isort: skip
