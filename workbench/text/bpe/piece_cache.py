"""Encoding each distinct piece only once.

A piece's value in the table is its number, by which its ids are found. If it has at most three, as most have, the
value is those ids themselves: negative, with each id plus one in 21 bits. Then a piece touches memory once.
"""

import numpy as np

from workbench.kernels.intrinsics import copy_16_bytes
from workbench.kernels.jit import int64, kernel, uint64
from workbench.kernels.piece_table import PieceTable
from workbench.support.arrays import Array, grown
from workbench.text.vocabulary.piece_encoder import PieceEncoder

_MAX_PIECES = 1_200_000  # beyond these it starts afresh, so that memory does not follow the corpus
_MAX_IDS = 1 << 24
_BYTES_PER_SLOT = 32  # of text, as a guess at the size of the table
_MAX_FIRST_SLOTS = 1 << 20
_ID_BITS = 21
_ID_MASK = (1 << _ID_BITS) - 1
_IDS_PER_VALUE = 3
_IDS_PER_COPY = 4

N_SPARE = _IDS_PER_COPY - 1
"""Places at the end of an array of ids, for a copy to run over into."""


@kernel
def remember(slots: Array, places: Array, known_ids: Array, edges: Array, first: int, stop: int) -> None:
    """Put their ids into the values of the pieces from `first` to `stop`, where they fit."""
    for number in range(first, stop):
        if 0 < edges[number + 1] - edges[number] <= _IDS_PER_VALUE:
            value = 0
            for at in range(edges[number + 1] - 1, edges[number] - 1, -1):
                value = value << _ID_BITS | known_ids[at] + 1
            slots[places[number]]["value"] = ~value


@kernel
def gather(values: Array, known_ids: Array, edges: Array, ids: Array) -> int:
    """Copy each piece's ids, and return how many there are. `values` becomes where each piece's ids end.

    `values` is int64[pieces]. `known_ids` and `ids` are int32, and have spare places.
    """
    n_ids = int64(0)
    for piece in range(len(values)):
        value = values[uint64(piece)]
        if value < 0:
            first = ~value & _ID_MASK
            second = ~value >> _ID_BITS & _ID_MASK
            third = ~value >> 2 * _ID_BITS
            ids[uint64(n_ids)] = first - 1
            ids[uint64(n_ids + 1)] = second - 1
            ids[uint64(n_ids + 2)] = third - 1
            n_ids += 1 + (second > 0) + (third > 0)
        else:
            start = edges[uint64(value)]
            size = edges[uint64(value + 1)] - start
            copy_16_bytes(ids, n_ids, known_ids, start)
            for at in range(_IDS_PER_COPY, size, _IDS_PER_COPY):
                copy_16_bytes(ids, n_ids + at, known_ids, start + at)
            n_ids += size
        values[uint64(piece)] = n_ids
    return n_ids


class PieceCache:
    """It belongs to one thread, for one job."""

    def __init__(self, encoder: PieceEncoder, n_bytes: int = 0) -> None:
        """`n_bytes` is a guess at the size of the job."""
        self._encoder = encoder
        self._n_slots = min(1 << max(n_bytes // _BYTES_PER_SLOT, 255).bit_length(), _MAX_FIRST_SLOTS)
        self._forget()

    def encode(self, data: Array, ends: Array) -> tuple[Array, Array]:
        """The int32 ids of all pieces, and where each piece's ids end."""
        if self._table.size > _MAX_PIECES or len(self._ids) > _MAX_IDS:
            self._forget()
        n_known = self._table.size
        values = self._table.number(data, ends)
        self._encode_from(n_known)
        ids = np.empty(len(data) * self._encoder.ids_per_byte + N_SPARE, np.int32)
        n_ids = gather(values, self._ids, self._edges, ids)
        ids.resize(n_ids, refcheck=False)  # gives back the unused part
        return ids, values

    def _forget(self) -> None:
        self._table = PieceTable(self._n_slots, 8 * self._n_slots)
        self._ids = np.zeros(2 * self._n_slots, np.int32)
        self._edges = np.zeros(self._n_slots, np.int64)  # piece n has ids[edges[n]:edges[n + 1]]

    def _encode_from(self, first: int) -> None:
        """Encode and keep the table's pieces from number `first` on."""
        table = self._table
        data, ends = table.pieces(first)
        ids = self._encoder.encode(data, ends)
        start = self._edges[first]
        stop = start + len(ids)
        self._ids = grown(self._ids, stop + N_SPARE)
        self._ids[start:stop] = ids
        self._edges = grown(self._edges, table.size + 1)
        self._edges[first + 1 : table.size + 1] = start + ends
        remember(table.slots, table.places, self._ids, self._edges, first, table.size)
