from workbench.actions.repeats import find_repeats as find_repeats  # MOVED  # noqa  # fmt: skip  # isort: skip
