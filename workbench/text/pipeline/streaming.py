from workbench.text.pipeline.chunking import TextChunk as Portion  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.text.pipeline.chunking import find_safe_cut as cut_within  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.text.pipeline.chunking import stream_chunks as portions  # MOVED  # noqa  # fmt: skip  # isort: skip
