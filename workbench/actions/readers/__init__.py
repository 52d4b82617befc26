from workbench.actions.recordings.loading import load_actions as load_actions  # MOVED  # noqa  # fmt: skip  # isort: skip
