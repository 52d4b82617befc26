from workbench.analysis.trees import REPLAY_COLUMNS as REPLAY_COLUMNS  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.analysis.trees import descendant_ids as descendant_ids  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.analysis.trees import merges_applied as merges_applied  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.analysis.trees import sample_tokens as sample_tokens  # MOVED  # noqa  # fmt: skip  # isort: skip
