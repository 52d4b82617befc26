from workbench.text.pipeline.pre_tokenizers import SplitLike as Split  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.text.pipeline.pre_tokenizers import PreTokenizer as Splitter  # MOVED  # noqa  # fmt: skip  # isort: skip
