from workbench.analysis.groups import MAX_GROUPS as MAX_GROUPS  # MOVED  # noqa  # fmt: skip  # isort: skip
