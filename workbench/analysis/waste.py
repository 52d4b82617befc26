from workbench.analysis.metrics import FEW_USES as FEW_USES  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.analysis.metrics import WASTE_KINDS as KINDS  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.analysis.metrics import Waste as Waste  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.analysis.metrics import small_data_notice as small_data_notice  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.analysis.metrics import too_short as too_short  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.analysis.metrics import waste as waste  # MOVED  # noqa  # fmt: skip  # isort: skip
