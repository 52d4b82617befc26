from workbench.actions.recordings.lerobot import INFO_FILE as INFO_FILE  # MOVED  # noqa  # fmt: skip  # isort: skip
