from workbench.text.pipeline.pre_tokenizers import SPACE_MARK as SPACE_MARK  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.text.pipeline.pre_tokenizers import WordEdges as WordEdges  # MOVED  # noqa  # fmt: skip  # isort: skip
