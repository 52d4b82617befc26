from workbench.runs.preview import Preview as Found  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.runs.preview import preview as look_at  # MOVED  # noqa  # fmt: skip  # isort: skip
