from workbench.loading import OURS as OURS  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.loading import recognise as recognise  # MOVED  # noqa  # fmt: skip  # isort: skip
