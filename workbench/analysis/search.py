from workbench.analysis.examples import matches as matches  # MOVED  # noqa  # fmt: skip  # isort: skip
