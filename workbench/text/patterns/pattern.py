from workbench.text.split.pattern import Pattern as Pattern  # MOVED  # noqa  # fmt: skip  # isort: skip
