from workbench.actions.robot.undeclared import warn_of_kinds_in_fast as warn_of_kinds_in_fast  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.actions.robot.undeclared import warn_of_undeclared as warn_of_undeclared  # MOVED  # noqa  # fmt: skip  # isort: skip
