from workbench.support.limits import MAX_TRAINING_ATOMS as MAX_TRAINING_ATOMS  # MOVED  # noqa  # fmt: skip  # isort: skip
