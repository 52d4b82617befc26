from workbench.text.split.backtracking import compile_pattern as compile_pattern  # MOVED  # noqa  # fmt: skip  # isort: skip
