from workbench.actions.robot.declaring import as_borne_out as as_borne_out  # MOVED  # noqa  # fmt: skip  # isort: skip
