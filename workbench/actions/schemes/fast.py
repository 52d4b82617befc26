from workbench.actions.fast import FastTask as FastCalls  # MOVED  # noqa  # fmt: skip  # isort: skip
