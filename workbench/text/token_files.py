"""Encoding a corpus to one flat file of ids, with its documents' offsets beside it. Neither is ever held whole."""

from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.lib import format as npy

from workbench.files.finding import expanded
from workbench.files.saving import writing_files
from workbench.support.arrays import Array
from workbench.support.messages import warn
from workbench.support.threads import map_on
from workbench.text.corpus.sources import Stream
from workbench.text.corpus.text_corpus import TextCorpus, as_corpus
from workbench.text.encoder import TextEncoder
from workbench.text.pipeline.chunking import find_safe_cut
from workbench.text.pipeline.pipeline import Pipeline
from workbench.text.streaming import DocumentError, EncodedBlock, map_encoded

if TYPE_CHECKING:
    from workbench.text.tokenizer import TextTokenizer

_SHARD_BYTES = 1 << 24
_MIN_SHARDS = 16

Encoded = tuple[Array, Array]
"""Some ids, and where documents end among them."""


class Framing(NamedTuple):
    """The ids that stand before and after each document, if any."""

    prefix: int | None
    separator: int | None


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
    framing: Framing,
    special: bool | None,
    executor: Executor | None,
) -> Path:
    """Write the two files of `TextTokenizer.encode_to_file`, both or neither."""
    path = expanded(path)
    corpus = as_corpus(corpus, is_read_once=True)
    if path.exists() and any(map(path.samefile, corpus.files)):
        raise ValueError(f"{path} is a file of the corpus; write the ids to another, such as train.bin")
    shards = _shards(tokenizer.encoder.pipeline, corpus) if executor else []
    if shards:
        parts = _encoded_on(executor, tokenizer, shards, framing, special)
    else:
        parts = _encoded(tokenizer, corpus, framing, special, Counter())
    names = [path.name, offsets_path(path).name]
    with (
        writing_files(path.parent, names) as (ids_path, ends_path),
        ids_path.open("wb") as ids_file,
        ends_path.open("wb") as ends_file,
    ):
        _write_parts(_framed(parts, framing), ids_file, ends_file)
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


def _framed(parts: Iterable[Encoded], framing: Framing) -> Iterator[Encoded]:
    """Put the prefix and the separator around each document, which may run through several parts."""
    is_in_document = False
    for ids, ends in parts:
        runs_on = len(ids) > (ends[-1] if len(ends) else 0)  # whether ids of a further document follow the last end
        if framing.separator is not None:
            ids = np.insert(ids, ends, framing.separator)
            ends = ends + np.arange(1, len(ends) + 1)
        if framing.prefix is not None:
            starts = np.append(0, ends)[int(is_in_document) : len(ends) + runs_on]
            ids = np.insert(ids, starts, framing.prefix)
            ends = ends + np.arange(1, len(ends) + 1) - is_in_document
        is_in_document = bool(runs_on or (is_in_document and not len(ends)))
        yield ids, ends


def _blind_to(framing: Framing, encoder: TextEncoder) -> TextEncoder:
    """Return an encoder that never reads the added tokens that frame a document from its text."""
    ids = encoder.vocabulary.added
    added = tuple(
        each._replace(matched=False) if ids[each.text] in framing else each for each in encoder.pipeline.added
    )
    if added == encoder.pipeline.added:
        return encoder
    return type(encoder)(encoder.definition.with_pipeline(replace(encoder.pipeline, added=added)))


def _encoded(
    tokenizer: "TextTokenizer", corpus: TextCorpus, framing: Framing, special: bool | None, n_documents: Counter[int]
) -> Iterator[Encoded]:
    """Encode a corpus on all cores, and yield its ids a block at a time. Count the documents of each source."""

    def as_stored(block: EncodedBlock) -> Encoded:
        return block.ids.astype("<u2" if tokenizer.vocab_size <= 1 << 16 else "<u4"), block.document_ends

    encoder = tokenizer.encoder if special is not None else _blind_to(framing, tokenizer.encoder)
    return map_encoded(as_stored, encoder, corpus, special=special is not False, n_documents=n_documents)


def _encoded_on(
    executor: Executor | None,
    tokenizer: "TextTokenizer",
    shards: list[TextCorpus],
    framing: Framing,
    special: bool | None,
) -> Iterator[Encoded]:
    jobs = [(tokenizer, shard, framing, special) for shard in shards]
    n_documents = Counter[int]()
    try:
        for parts, n_in_shard in map_on(executor, _encoded_shard, jobs, "Encoding shards"):
            yield from parts
            n_documents += n_in_shard
    except DocumentError as error:
        raise error.after(n_documents) from None


def _encoded_shard(
    tokenizer: "TextTokenizer", corpus: TextCorpus, framing: Framing, special: bool | None
) -> tuple[list[Encoded], Counter[int]]:
    """Encode a whole shard. This is what a worker runs."""
    n_documents = Counter[int]()
    return list(_encoded(tokenizer, corpus, framing, special, n_documents)), n_documents
