from workbench.actions.robot.bounds import RESOLUTION as RESOLUTION  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.actions.robot.bounds import Ranges as Ranges  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.actions.robot.bounds import check_rotation_bounds as check_rotation_bounds  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.actions.robot.bounds import has_two_values as has_two_values  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.actions.robot.bounds import ranges_of as ranges_of  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.actions.robot.bounds import usual_bound as usual_bound  # MOVED  # noqa  # fmt: skip  # isort: skip
