from workbench.actions.tube.trainer import TubeTask as TubeTask  # MOVED  # noqa  # fmt: skip  # isort: skip
