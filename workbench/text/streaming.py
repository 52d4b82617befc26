"""Encoding a corpus a block at a time, on all cores, with errors that name the document."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from workbench.support.arrays import Array, ends_of
from workbench.support.progress import progress
from workbench.support.threads import batched, map_on_cores
from workbench.text.corpus.text_corpus import TextCorpus
from workbench.text.encoder import BlockEncoder, TextEncoder
from workbench.text.pipeline.chunking import TextChunk, stream_chunks
from workbench.text.pipeline.pipeline import BLOCK_BYTES, Pipeline

Result = TypeVar("Result")

_Placed = tuple[TextChunk, int, int]
"""A chunk, the number of its source, and how many documents of that source end before it."""


class EncodedBlock(NamedTuple):
    """Some chunks of a corpus, which follow each other, and their ids."""

    chunks: list[TextChunk]
    ids: Array  # int32, joined
    ends: Array  # where each chunk's ids end

    @property
    def document_ends(self) -> Array:
        return self.ends[[chunk.is_last for chunk in self.chunks]]


class DocumentError(ValueError):
    """A document cannot be encoded. The arguments are its source's number and name, its own number, and the cause."""

    def __str__(self) -> str:
        _, name, number, cause = self.args
        return f"{name}, document {number:,}: {cause}"

    def after(self, n_documents: Counter[int]) -> "DocumentError":
        """Return the error of a shard that follows so many documents of each source."""
        source, name, number, cause = self.args
        return DocumentError(source, name, n_documents[source] + number, cause)


def map_encoded(
    use: Callable[[EncodedBlock], Result],
    encoder: TextEncoder,
    corpus: TextCorpus,
    *,
    special: bool = True,
    left_out: bytes = b"",
    n_documents: Counter[int] | None = None,
) -> Iterator[Result]:
    """Encode a corpus without the bytes that are `left_out`, and `use` each block on the core that made it, in order.

    `n_documents` gets the number of documents that end in each source.
    """
    encode = encoder.block_encoder(special, corpus.size)

    def encode_and_use(batch: list[_Placed]) -> tuple[Result, int]:
        chunks = [chunk for chunk, _, _ in batch]
        texts = [chunk.text.translate(None, left_out) if left_out else chunk.text for chunk in chunks]
        try:
            rows = encode(texts)
        except ValueError:
            _name_the_document(encoder.block_encoder(special, 0), texts, batch, corpus)
            raise
        block = EncodedBlock(chunks, np.concatenate(rows), ends_of(map(len, rows)))
        return use(block), sum(chunk.n_bytes for chunk in chunks)

    chunks = _placed_chunks(encoder.pipeline, corpus, Counter() if n_documents is None else n_documents)
    batches = batched(chunks, lambda placed: placed[0].n_bytes, BLOCK_BYTES)
    with progress("Encoding", corpus.size, "B") as advance:
        for result, n_bytes in map_on_cores(encode_and_use, batches):
            yield result
            advance(n_bytes)


def _placed_chunks(pipeline: Pipeline, corpus: TextCorpus, n_documents: Counter[int]) -> Iterator[_Placed]:
    """Cut a corpus into chunks. Where a source is only a part of a file, its document goes on in the next."""
    for source in corpus.sources:
        is_cut_short = source.is_cut_short
        n_ended = n_documents[source.number]
        for chunk in stream_chunks(pipeline, corpus.fragments_of(source)):
            yield chunk._replace(is_last=False) if is_cut_short else chunk, source.number, n_ended
            n_ended += chunk.is_last and not is_cut_short
        n_documents[source.number] = n_ended


def _name_the_document(encode: BlockEncoder, texts: list[bytes], batch: list[_Placed], corpus: TextCorpus) -> None:
    """Raise for the first of these texts that cannot be encoded."""
    for text, (_, source_number, n_before) in zip(texts, batch, strict=True):
        try:
            encode([text])
        except ValueError as error:
            name = next(source.name for source in corpus.sources if source.number == source_number)
            raise DocumentError(source_number, name, n_before + 1, str(error)) from None
