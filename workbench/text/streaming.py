"""Encoding a corpus a block at a time, on all cores, with errors that name the document."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import numpy as np

from workbench.support.arrays import Array
from workbench.support.progress import progress
from workbench.support.threads import map_on_cores
from workbench.text.corpus.sources import Source
from workbench.text.corpus.text_corpus import TextCorpus
from workbench.text.encoder import TextEncoder
from workbench.text.pipeline.chunking import stream_chunks
from workbench.text.pipeline.pipeline import BLOCK_BYTES, Pipeline

Result = TypeVar("Result")


class EncodedBlock(NamedTuple):
    """Some chunks of a corpus, in order, and their ids. A chunk is a document, or a part of a long one."""

    texts: list[bytes]
    n_bytes: int  # the chunks' size in the corpus
    ids: Array  # int32, joined
    ends: Array  # where each chunk's ids end
    document_ends: Array  # those of the ends at which a document does


@dataclass
class _Batch:
    """Chunks on their way to a core. There may be many short ones, so nothing is made for each."""

    texts: list[bytes] = field(default_factory=list)
    unfinished: list[int] = field(default_factory=list)  # the chunks that end no document
    n_dropped: int = 0  # the spaces between chunks, which the pipeline puts back
    starts: list[tuple[int, Source, int]] = field(default_factory=list)
    """For each source, its first chunk here and the number of its documents that end before that."""

    def error_at(self, place: int, cause: Exception) -> "DocumentError":
        start, source, n_before = next(each for each in reversed(self.starts) if each[0] <= place)
        n_ended = len(set(range(start, place)).difference(self.unfinished))
        return DocumentError(source.number, source.name, n_before + n_ended + 1, str(cause))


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

    def encode_and_use(batch: _Batch) -> tuple[Result, int]:
        texts = batch.texts
        n_bytes = sum(map(len, texts)) + batch.n_dropped
        if left_out:
            texts = [text.translate(None, left_out) for text in texts]
        try:
            ids, ends = encode(texts)
        except ValueError:
            _name_the_document(encoder, special, texts, batch)
            raise
        return use(EncodedBlock(texts, n_bytes, ids, ends, np.delete(ends, batch.unfinished))), n_bytes

    batches = _batches(encoder.pipeline, corpus, Counter() if n_documents is None else n_documents)
    with encoder.block_encoder(special) as encode, progress("Encoding", corpus.size, "B") as advance:
        for result, n_bytes in map_on_cores(encode_and_use, batches):
            yield result
            advance(n_bytes)


def _batches(pipeline: Pipeline, corpus: TextCorpus, n_documents: Counter[int]) -> Iterator[_Batch]:
    """Cut a corpus into batches. Where a source is only a part of a file, its document goes on in the next."""
    batch = _Batch()
    size = 0
    for source in corpus.sources:
        is_cut_short = source.is_cut_short
        n_ended = n_documents[source.number]
        batch.starts.append((len(batch.texts), source, n_ended))
        for _, text, is_last, n_dropped in stream_chunks(pipeline, corpus.fragments_of(source)):
            if is_last and not is_cut_short:
                n_ended += 1
            else:
                batch.unfinished.append(len(batch.texts))
                batch.n_dropped += n_dropped
            batch.texts.append(text)
            size += len(text) + 1
            if size >= BLOCK_BYTES:
                yield batch
                batch = _Batch(starts=[(0, source, n_ended)])
                size = 0
        n_documents[source.number] = n_ended
    if batch.texts:
        yield batch


def _name_the_document(encoder: TextEncoder, special: bool, texts: list[bytes], batch: _Batch) -> None:
    """Raise for the first of these texts that cannot be encoded."""
    for place, text in enumerate(texts):
        try:
            encoder.encode(text, special)
        except ValueError as error:
            raise batch.error_at(place, error) from None
