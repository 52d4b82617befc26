"""What every way of encoding text shares: batches, added tokens and offsets. A scheme encodes the pieces."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from itertools import pairwise
from typing import ClassVar, NamedTuple

import numpy as np

from workbench.core.tokenizer import Span
from workbench.core.vocabulary import Encoder
from workbench.support.arrays import Array
from workbench.support.progress import progress
from workbench.support.threads import batched, map_on_cores
from workbench.support.utf8 import utf8, utf8_texts
from workbench.text.definition import Definition
from workbench.text.pipeline.block import END_OF_TEXT, Block
from workbench.text.pipeline.pipeline import BLOCK_BYTES
from workbench.text.vocabulary import TextVocabulary


class JoinedIds(NamedTuple):
    """The ids of some texts."""

    ids: Array  # int32
    ends: Array  # int64[texts]: where each text's ids end

    @classmethod
    def of(cls, block: Block, ids: Array, id_ends: Array, added_ids: Array) -> "JoinedIds":
        """Divide the ids of a block's pieces among its texts, and put its added tokens in."""
        places = _id_places(block, id_ends)
        if block.n_added:
            is_token = block.marks.numbers != END_OF_TEXT
            ids = np.insert(ids, places[is_token], added_ids[block.marks.numbers[is_token]])
            places = (places + np.cumsum(is_token))[~is_token]
        return cls(ids, places)

    @property
    def lengths(self) -> Array:
        return np.diff(self.ends, prepend=0)

    def only(self, is_chosen: Array) -> "JoinedIds":
        """Return the ids of the chosen texts."""
        lengths = self.lengths
        return JoinedIds(self.ids[np.repeat(is_chosen, lengths)], np.cumsum(lengths[is_chosen]))

    def sums(self, values: Array) -> Array:
        """Given a value for each id, add up those of each text."""
        return np.diff(np.append(0, np.cumsum(values))[self.ends], prepend=0)

    def rows(self) -> list[Array]:
        ids = self.ids
        return [ids[start:stop] for start, stop in pairwise([0, *self.ends.tolist()])]


BlockEncoder = Callable[[list[bytes]], JoinedIds]
"""A function that encodes some texts. Threads may share one."""


class TextEncoder(Encoder):
    """A definition, compiled. Where `special` is false, special tokens in a text are read as ordinary text."""

    vocabulary: TextVocabulary
    _block_bytes: ClassVar[int] = BLOCK_BYTES  # about how much of a batch a thread is given at a time

    def __init__(self, definition: Definition) -> None:
        self.definition = definition
        self.vocabulary = definition.vocabulary
        self.pipeline = definition.pipeline

    @abstractmethod
    def encode(self, text: bytes, special: bool) -> list[int]:
        """Encode one text."""

    @abstractmethod
    def block_encoder(self, special: bool) -> AbstractContextManager[BlockEncoder]:
        """Lend the function that encodes the texts of one job."""

    @abstractmethod
    def _encode_pieces(self, block: Block) -> tuple[Array, Array, Array]:
        """Return the ids, where each piece's ids end, and int64[ids, 2]: the bytes that each id stands for."""

    def sample_ids(self, sample: str | bytes) -> list[int]:
        return self.encode(utf8(sample), True)

    def encode_batch(self, texts: Iterable[str | bytes], special: bool) -> list[Array]:
        """Return one int32 array for each text, using all cores."""
        blocks = batched(utf8_texts(texts), len, self._block_bytes)
        with self.block_encoder(special) as encode:
            return collect_rows(map_on_cores(encode, blocks), texts)

    def encode_with_spans(self, text: bytes, special: bool) -> tuple[list[int], list[Span]]:
        """Return the ids, and the bytes that each stands for in the text as it was given."""
        block = self.pipeline.pieces([text], special=special)
        ids, id_ends, spans = self._encode_pieces(block)
        marks = block.marks
        places = _id_places(block, id_ends)[:-1]  # The last mark is the end of the text.
        ids = np.insert(ids, places, self.definition.added_ids[marks.numbers[:-1]])
        starts, stops = block.original(spans[:, 0], spans[:, 1])
        starts = np.insert(starts, places, marks.starts[:-1])
        stops = np.insert(stops, places, marks.stops[:-1])
        return ids.tolist(), list(zip(starts.tolist(), stops.tolist(), strict=True))


def collect_rows(blocks: Iterable[JoinedIds], texts: Iterable[object]) -> list[Array]:
    """Join the rows of these texts, which come a block at a time, and show the progress."""
    rows: list[Array] = []
    with progress("Encoding", len(texts) if isinstance(texts, list) else None, " texts") as advance:
        for block in blocks:
            rows += block.rows()
            advance(len(block.ends))
    return rows


def _id_places(block: Block, id_ends: Array) -> Array:
    """Count, for each mark, the pieces' ids that come before it."""
    n_pieces = block.segments_at(block.marks.places)
    return np.where(n_pieces, id_ends[n_pieces - 1], 0) if len(id_ends) else n_pieces
