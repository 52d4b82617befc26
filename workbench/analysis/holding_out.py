from workbench.analysis.inputs import held_out_parts as held_out_parts  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.analysis.inputs import held_out_share as held_out_share  # MOVED  # noqa  # fmt: skip  # isort: skip
