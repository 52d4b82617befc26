from workbench.files.opening import ARROW as ARROW  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.files.opening import N_START_BYTES as N_START_BYTES  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.files.opening import PARQUET as PARQUET  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.files.opening import binary_kind as binary_kind  # MOVED  # noqa  # fmt: skip  # isort: skip
