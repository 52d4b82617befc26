from workbench.analysis.actions import EncodedChunk as EncodedChunk  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.analysis.actions import chunk_at as chunk_at  # MOVED  # noqa  # fmt: skip  # isort: skip
