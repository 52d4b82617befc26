"""What every way of encoding text offers."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from itertools import pairwise

import numpy as np

from workbench.core.tokenizer import Span
from workbench.core.vocabulary import Encoder
from workbench.support.arrays import Array
from workbench.support.utf8 import utf8
from workbench.text.definition import Definition
from workbench.text.pipeline.block import END_OF_TEXT, Block
from workbench.text.vocabulary import TextVocabulary


class TextEncoder(Encoder):
    vocabulary: TextVocabulary

    def __init__(self, definition: Definition) -> None:
        self.definition = definition
        self.vocabulary = definition.vocabulary
        self.pipeline = definition.pipeline

    @abstractmethod
    def encode(self, text: bytes, special: bool) -> list[int]: ...

    @abstractmethod
    def encode_batch(self, texts: Iterable[str | bytes], special: bool) -> list[Array]:
        """One int32 array per text, using all cores."""

    def block_encoder(self, special: bool, n_bytes: int) -> Callable[[list[bytes]], list[Array]]:
        """For one thread and a job of about `n_bytes`: from texts to their rows. It may remember pieces."""
        return lambda texts: [np.array(self.encode(text, special), np.int32) for text in texts]

    def sample_ids(self, sample: str | bytes) -> list[int]:
        return self.encode(utf8(sample), True)

    @abstractmethod
    def _encode_pieces(self, block: Block) -> tuple[Array, Array, Array]:
        """The ids, where each piece's ids end, and int64[ids, 2]: the bytes of the block that each stands for."""

    def encode_with_spans(self, text: bytes, special: bool) -> tuple[list[int], list[Span]]:
        """The ids, and the bytes of the text as it was given that each stands for."""
        block = self.pipeline.pieces([text], special=special)
        ids, id_ends, spans = self._encode_pieces(block)
        marks = block.marks
        places = _id_places(block, id_ends)[:-1]  # the last mark is the end of the text
        ids = np.insert(ids, places, self.definition.added_ids[marks.numbers[:-1]])
        starts, stops = block.original(spans[:, 0], spans[:, 1])
        starts = np.insert(starts, places, marks.starts[:-1])
        stops = np.insert(stops, places, marks.stops[:-1])
        return ids.tolist(), list(zip(starts.tolist(), stops.tolist(), strict=True))

    def rows(self, block: Block, ids: Array, id_ends: Array) -> list[Array]:
        """The ids of a block's pieces, as one row for each text, with its added tokens put in."""
        places = _id_places(block, id_ends)
        if block.n_added:
            is_token = block.marks.numbers != END_OF_TEXT
            ids = np.insert(ids, places[is_token], self.definition.added_ids[block.marks.numbers[is_token]])
            places = (places + np.cumsum(is_token))[~is_token]
        return [ids[start:stop] for start, stop in pairwise([0, *places.tolist()])]


def _id_places(block: Block, id_ends: Array) -> Array:
    """By mark, how many of the pieces' ids come before it."""
    n_pieces = block.segments_at(block.marks.places)
    return np.where(n_pieces, id_ends[n_pieces - 1], 0) if len(id_ends) else n_pieces
