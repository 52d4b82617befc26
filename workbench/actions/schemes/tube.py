from workbench.actions.tube.task import TubeTask as TubeCalls  # MOVED  # noqa  # fmt: skip  # isort: skip
