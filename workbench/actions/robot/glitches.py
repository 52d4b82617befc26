from workbench.actions.robot.bounds import warn_of_glitches as warn_of_glitches  # MOVED  # noqa  # fmt: skip  # isort: skip
