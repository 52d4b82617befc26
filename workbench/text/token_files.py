"""Encoding a corpus to one flat file of ids, with its documents' offsets beside it. Neither is ever held whole."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np
from numpy.lib import format as npy

from workbench.files.finding import expanded
from workbench.files.saving import writing_files
from workbench.support.arrays import Array, ends_of
from workbench.support.checks import whole_number
from workbench.support.messages import Setting, warn
from workbench.support.progress import progress
from workbench.support.threads import batched, map_on, map_on_cores
from workbench.text.corpus.sources import Stream
from workbench.text.corpus.text_corpus import TextCorpus, as_corpus
from workbench.text.encoder import TextEncoder
from workbench.text.pipeline.chunking import TextChunk, find_safe_cut, stream_chunks
from workbench.text.pipeline.pipeline import BLOCK_BYTES, Pipeline

if TYPE_CHECKING:
    from workbench.text.tokenizer import TextTokenizer

_SHARD_BYTES = 1 << 24
_MIN_SHARDS = 16

Encoded = tuple[Array, Array]
"""Some ids, and where documents end among them."""


def offsets_path(path: Path) -> Path:
    """Name the offsets of a file of ids. Any suffix but `.bin` stays, or `wiki.train` and `wiki.val` would clash."""
    return path.with_name(path.name.removesuffix(".bin") + ".offsets.npy")


def describe_ids(path: Path) -> str:
    """Say in a sentence what `encode_to_file` wrote to this path."""
    offsets = np.load(offsets_path(path), mmap_mode="r")
    n_ids = int(offsets[-1])
    kind = f" as uint{8 * path.stat().st_size // n_ids}" if n_ids else ""
    documents = "1 document" if len(offsets) == 2 else f"{len(offsets) - 1:,} documents"
    return f"Wrote {n_ids:,} ids{kind} to {path}, and the offsets of {documents} to {offsets_path(path).name}"


def write_ids(
    tokenizer: "TextTokenizer",
    corpus: TextCorpus | Iterable[str],
    path: Path,
    separator: int | None,
    special: bool | None,
    executor: Executor | None,
) -> Path:
    """Write the two files of `TextTokenizer.encode_to_file`, both or neither."""
    if min(tokenizer.vocabulary.added_ids, default=0) < 0:
        raise ValueError("a file of ids has no place for negative ones; use with_non_negative_ids() first")
    if separator is not None:
        separator = whole_number(Setting("separator"), separator, 0, tokenizer.vocab_size - 1)
    path = expanded(path)
    corpus = as_corpus(corpus, is_read_once=True)
    if path.exists() and any(map(path.samefile, corpus.files)):
        raise ValueError(f"{path} is a file of the corpus; write the ids to another, such as train.bin")
    shards = _shards(tokenizer.encoder.pipeline, corpus) if executor else []
    parts: Iterable[Encoded]
    if shards:
        jobs = [(tokenizer, shard, separator, special) for shard in shards]
        parts = chain.from_iterable(map_on(executor, _encoded_shard, jobs, "Encoding shards"))
    else:
        parts = _encoded(tokenizer, corpus, separator, special)
    names = [path.name, offsets_path(path).name]
    with (
        writing_files(path.parent, names) as (ids_path, ends_path),
        ids_path.open("wb") as ids_file,
        ends_path.open("wb") as ends_file,
    ):
        _write_parts(parts, ids_file, ends_file)
    return path


def _shards(pipeline: Pipeline, corpus: TextCorpus) -> list[TextCorpus]:
    """Divide a corpus among workers. Each holds all its ids, so a long corpus that cannot be parted has no shards."""
    if any(isinstance(source, Stream) for source in corpus.sources):
        return []
    shards = corpus.shards(max(_MIN_SHARDS, corpus.size // _SHARD_BYTES), partial(find_safe_cut, pipeline))
    if len(shards) == 1 and corpus.size > _SHARD_BYTES:
        warn("this corpus can be read only from its start, so it is encoded here; workers can share several files")
        return []
    return shards


def _write_parts(parts: Iterable[Encoded], ids_file: IO[bytes], offsets_file: IO[bytes]) -> None:
    """Write the ids and offsets. NumPy leaves room in a header for its length to grow, so the header is rewritten."""

    def write_header(n_offsets: int) -> None:
        offsets_file.seek(0)
        npy.write_array_header_1_0(offsets_file, {"descr": "<i8", "fortran_order": False, "shape": (n_offsets,)})

    write_header(1)
    offsets_file.write(bytes(8))
    n_ids = 0
    n_offsets = 1
    for ids, document_ends in parts:
        ids_file.write(ids.data)
        offsets_file.write((n_ids + document_ends).astype("<i8").data)
        n_ids += len(ids)
        n_offsets += len(document_ends)
    write_header(n_offsets)


def _chunks(pipeline: Pipeline, corpus: TextCorpus) -> Iterator[TextChunk]:
    """Cut a corpus into chunks. Where a source is only a part of a file, its document goes on in the next."""
    for source in corpus.sources:
        for chunk in stream_chunks(pipeline, corpus.fragments_of(source)):
            yield chunk._replace(is_last=False) if source.is_cut_short else chunk


def _blind_to(id: int | None, encoder: TextEncoder) -> TextEncoder:
    """Return an encoder that never reads the added token with this id from text."""
    ids = encoder.vocabulary.added
    added = tuple(token._replace(matched=False) if ids[token.text] == id else token for token in encoder.pipeline.added)
    if added == encoder.pipeline.added:
        return encoder
    return type(encoder)(encoder.definition.with_pipeline(replace(encoder.pipeline, added=added)))


def _encoded(
    tokenizer: "TextTokenizer", corpus: TextCorpus, separator: int | None, special: bool | None
) -> Iterator[Encoded]:
    """Encode a corpus on all cores, and yield its ids a block at a time."""
    encoder = tokenizer.encoder if special is not None else _blind_to(separator, tokenizer.encoder)
    encode_block = encoder.block_encoder(special is not False, corpus.size)

    def encode(batch: list[TextChunk]) -> tuple[Encoded, int]:
        rows = encode_block([chunk.text for chunk in batch])
        ids = np.concatenate(rows).astype("<u2" if tokenizer.vocab_size <= 1 << 16 else "<u4")
        ends = ends_of(map(len, rows))[[chunk.is_last for chunk in batch]]
        if separator is not None:
            ids = np.insert(ids, ends, separator)
            ends += np.arange(1, len(ends) + 1)
        return (ids, ends), sum(chunk.n_bytes for chunk in batch)

    batches = batched(_chunks(encoder.pipeline, corpus), attrgetter("n_bytes"), BLOCK_BYTES)
    with progress("Encoding", corpus.size, "B") as advance:
        for encoded, n_bytes in map_on_cores(encode, batches):
            yield encoded
            advance(n_bytes)


def _encoded_shard(
    tokenizer: "TextTokenizer", corpus: TextCorpus, separator: int | None, special: bool | None
) -> list[Encoded]:
    """Encode a whole shard. This is what a worker runs."""
    return list(_encoded(tokenizer, corpus, separator, special))
