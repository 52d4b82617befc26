from workbench.actions.footprints import CELL as CELL  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.actions.footprints import Footprints as Footprints  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.actions.footprints import INACTIVE as INACTIVE  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.actions.footprints import OUT_OF_ORDER as OUT_OF_ORDER  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.actions.footprints import OVERLAPS as OVERLAPS  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.actions.footprints import TOO_LONG as TOO_LONG  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.actions.footprints import expand as expand  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.actions.footprints import place as place  # MOVED  # noqa  # fmt: skip  # isort: skip
