from workbench.options.syntax import as_typed as as_typed  # MOVED  # noqa  # fmt: skip  # isort: skip
