"""Remembering the ids of pieces, so that each is merged once, from call to call.

A cache serves one thread at a time. Between calls it lies in its tokenizer's pool, which needs no lock: a thread takes
a cache out, and puts it back only if all went well. So no error, interruption or fork finds one half changed.
"""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from operator import attrgetter
from weakref import WeakValueDictionary

import numpy as np

from workbench.kernels.intrinsics import copy_16_bytes
from workbench.kernels.jit import int64, kernel, uint64
from workbench.kernels.piece_table import PieceTable
from workbench.support.arrays import Array, grown
from workbench.text.piece_encoder import PieceEncoder

MAX_IDLE_BYTES = 256 << 20
"""The most that the caches of all tokenizers hold between calls."""

_MAX_PIECES = 1_200_000  # Beyond either of these a cache starts afresh, so that memory does not follow the corpus.
_MAX_PIECE_BYTES = 1 << 25
_FIRST_SLOTS = 1 << 14
_SIZE_BITS = 32
_SIZE_MASK = (1 << _SIZE_BITS) - 1
_IDS_PER_COPY = 4

N_SPARE = _IDS_PER_COPY
"""The number of places at the end of an array of ids that a copy may run over into."""


class PieceCache:
    """A table of pieces, and the ids of each.

    A piece's value in the table is its number until it has ids. Then it is negative, and holds where in `ids` they
    start, above how many they are. The common pieces come early, so their ids lie close together.
    """

    ids: Array  # int32, with room for whatever the table has room for
    known: Array  # int64[2]: how many of the table's pieces have their ids, and how many ids those are
    most_bytes: int  # the memory that it takes when that room is full
    short_call: tuple[Callable[[bytes, bool], int], memoryview] | None  # what `short_texts` has bound to these arrays

    def __init__(self, encoder: PieceEncoder) -> None:
        self._encoder = encoder
        self._forget()

    def encode(self, data: Array, ends: Array) -> tuple[Array, Array]:
        """Return the int32 ids of all pieces, and where each piece's ids end."""
        if self.table.size > _MAX_PIECES or self.table.n_piece_bytes > _MAX_PIECE_BYTES:
            self._forget()
        values = self._learn(data, ends)
        ids = np.empty(len(data) * self._encoder.ids_per_byte + N_SPARE, np.int32)
        n_ids = gather(values, self.table.slots, self.table.places, self.ids, ids)
        ids.resize(n_ids, refcheck=False)  # This gives back the unused part.
        return ids, values

    def _forget(self) -> None:
        """Start with the pieces that `ignore_merges` reads whole, so that merging is all that a new one needs."""
        self.table = PieceTable(_FIRST_SLOTS)
        self.ids = np.zeros(0, np.int32)
        self.known = np.zeros(2, np.int64)
        self._room = (0, 0)
        self._learn(*self._encoder.shortcut_pieces)

    def _learn(self, data: Array, ends: Array) -> Array:
        """Return the value of each piece, having encoded the new ones."""
        table = self.table
        values = table.number(data, ends)
        first, start = self.known.tolist()
        if self._room != (len(table.slots), len(table.pool)):
            self._room = len(table.slots), len(table.pool)
            self.ids = grown(self.ids[:start], len(table.pool) * self._encoder.ids_per_byte + N_SPARE)
            self.most_bytes = sum(array.nbytes for array in (*table.arrays(), self.ids))
            self.short_call = None
        if first < table.size:
            new_data, new_ends = table.pieces(first)
            ids = self._encoder.encode(new_data, new_ends)
            self.ids[start : start + len(ids)] = ids
            remember(new_ends, table.slots, table.places, self.known)
        return values


@kernel
def remember(ends: Array, slots: Array, places: Array, known: Array) -> None:
    """Give the new pieces their values. Their ids lie after the known ones, and end at `ends` from there."""
    first, first_id = known[0], known[1]
    start = first_id
    for number in range(len(ends)):
        stop = first_id + ends[number]
        slots[places[first + number]]["value"] = ~(start << _SIZE_BITS | stop - start)
        start = stop
    known[0] += len(ends)
    known[1] = start


@kernel
def gather(values: Array, slots: Array, places: Array, known_ids: Array, ids: Array) -> int:
    """Copy each piece's ids, and return how many there are. `values` becomes where each piece's ids end.

    `values` is int64[pieces]. `known_ids` and `ids` are int32, and have spare places.
    """
    n_ids = int64(0)
    for piece in range(len(values)):
        value = values[uint64(piece)]
        if value >= 0:  # The piece was new when it was looked up.
            value = slots[places[value]]["value"]
        start = ~value >> _SIZE_BITS
        size = ~value & _SIZE_MASK
        copy_16_bytes(ids, n_ids, known_ids, start)
        if size > _IDS_PER_COPY:
            for at in range(_IDS_PER_COPY, size, _IDS_PER_COPY):
                copy_16_bytes(ids, n_ids + at, known_ids, start + at)
        n_ids += size
        values[uint64(piece)] = n_ids
    return n_ids


class CachePool:
    """The caches of one tokenizer that no thread is using."""

    def __init__(self, encoder: PieceEncoder) -> None:
        self._encoder = encoder
        self.idle: list[PieceCache] = []
        self.last_used = 0.0
        _pools[id(self)] = self

    def take(self) -> PieceCache:
        """Return a cache that is the caller's alone."""
        with suppress(IndexError):
            return self.idle.pop()
        return PieceCache(self._encoder)

    def put_back(self, caches: Iterable[PieceCache]) -> None:
        """Keep caches that may have grown."""
        self.idle += caches
        self.make_room(0)

    def make_room(self, n_bytes: int) -> None:
        """Keep so far below the bound. The caches of the tokenizers that were idle longest go first."""
        self.last_used = time.monotonic()
        pools = [pool for reference in _pools.valuerefs() if (pool := reference())]
        room = MAX_IDLE_BYTES - n_bytes
        for pool in sorted(pools, key=attrgetter("last_used"), reverse=True):
            for cache in pool.idle[::-1]:
                if cache.most_bytes <= room:
                    room -= cache.most_bytes
                    continue
                with suppress(ValueError):  # Another thread has just taken it.
                    pool.idle.remove(cache)


_pools = WeakValueDictionary[int, CachePool]()
