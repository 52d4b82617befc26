"""Numbering distinct pieces without making a Python object of any."""

import numpy as np

from workbench.kernels.jit import helper, inlined, int64, kernel, load_word, prefetch, uint64
from workbench.support.checks import Array

_SLOT = np.dtype([("head", np.int64), ("tail", np.int64), ("number", np.int64)])  # tail 0 marks a free slot
_MIX = 0x2545F4914F6CDD1D
_AHEAD = 128


@helper
def _bytes_at(data: Array, at: int, size: int) -> int:
    word = 0
    for byte in range(size):
        word |= int64(data[at + byte]) << 8 * byte
    return word


@helper
def _long_tail(data: Array, start: int, stop: int) -> int:
    tail = stop - start + load_word(data, stop - 8)
    for at in range(start + 8, stop - 8, 8):
        tail *= _MIX
        tail = (tail ^ tail >> 29) + load_word(data, at)
    return tail | -(2**63)


@inlined
def _key(data: Array, start: int, stop: int) -> tuple[int, int]:
    """Up to 15 bytes are their own key, with their number on top. A longer piece's tail is a hash, and negative."""
    size = stop - start
    if size > 15:
        return load_word(data, start), _long_tail(data, start, stop)
    n_head, n_tail = min(size, 8), max(size - 8, 0)
    if start + 16 > len(data):
        return _bytes_at(data, start, n_head), _bytes_at(data, start + 8, n_tail) | size << 56
    head = load_word(data, start) & ((1 << 4 * n_head << 4 * n_head) - 1)  # a shift by 64 is undefined
    return head, load_word(data, start + 8) & ((1 << 8 * n_tail) - 1) | size << 56


@inlined
def _hash(head: int, tail: int) -> int:
    mixed = head * _MIX + tail
    return (mixed ^ mixed >> 32) * _MIX >> 30


@helper
def _is_stored_as(data: Array, start: int, stop: int, pool: Array, pool_start: int, pool_stop: int) -> bool:
    if stop - start != pool_stop - pool_start:
        return False
    for at in range(8, stop - start - 8, 8):
        if load_word(data, start + at) != load_word(pool, pool_start + at):
            return False
    return load_word(data, stop - 8) == load_word(pool, pool_stop - 8)


@kernel
def _look_up(
    data: Array, ends: Array, numbers: Array, table: tuple[Array, ...], keys: Array, start: int, size: int, add: bool
) -> tuple[int, int]:
    """Number the pieces from byte `start` on. Returns early, with (pieces done, table size), when it needs room."""
    slots, pool, edges = table
    mask, ahead_start = uint64(len(slots) - 1), start
    for piece in range(len(ends)):
        if piece % _AHEAD == 0:  # the slots of the next pieces are on their way from memory while we look these up
            for at, stop in enumerate(ends[piece : piece + _AHEAD]):
                head, tail = _key(data, ahead_start, stop)
                key, ahead_start = keys[uint64(at)], stop
                key["head"], key["tail"], key["number"] = head, tail, uint64(_hash(head, tail)) & mask
                prefetch(slots, key["number"])
        key, stop, number = keys[uint64(piece) & uint64(_AHEAD - 1)], ends[uint64(piece)], -1
        head, tail, slot = key["head"], key["tail"], uint64(key["number"])
        while slots[slot]["tail"] != 0:
            if (slots[slot]["head"] == head) & (slots[slot]["tail"] == tail):
                found = slots[slot]["number"]
                if tail > 0 or _is_stored_as(data, start, stop, pool, edges[found], edges[found + 1]):
                    number = found
                    break
            slot = (slot + uint64(1)) & mask
        if number < 0 and add:
            if size + 1 == len(edges) or edges[size] + stop - start > len(pool):
                return piece, size
            for at in range(stop - start):
                pool[edges[size] + at] = data[start + at]
            edges[size + 1] = edges[size] + stop - start
            slots[slot]["head"], slots[slot]["tail"], slots[slot]["number"], number = head, tail, size, size
            size += 1
        numbers[uint64(piece)], start = number, stop
    return len(ends), size


@kernel
def _rehash(old: Array, slots: Array) -> None:
    mask = len(slots) - 1
    for entry in old:
        if entry["tail"] != 0:
            slot = _hash(entry["head"], entry["tail"]) & mask
            while slots[slot]["tail"] != 0:
                slot = (slot + 1) & mask
            slots[slot] = entry


def grown(array: Array, size: int) -> Array:
    """The array, or a copy padded with zeros that has at least this size."""
    if size <= len(array):
        return array
    larger = np.zeros(max(size, 2 * len(array)), array.dtype)
    larger[: len(array)] = array
    return larger


class PieceTable:
    """Distinct pieces, numbered as they are first met. Only `add=False` may be shared by threads."""

    def __init__(self) -> None:
        self._slots = np.zeros(1 << 8, _SLOT)
        self._edges = np.zeros(1 << 7, np.int64)
        self._pool = np.zeros(1 << 12, np.uint8)
        self.size = 0

    def number(self, data: Array, ends: Array, *, add: bool = True) -> Array:
        """The number of each piece, or -1 for a new one that is not added."""
        numbers, keys, n_done = np.empty(len(ends), np.int64), np.empty(_AHEAD, _SLOT), 0
        while True:
            start, table = int(ends[n_done - 1]) if n_done else 0, (self._slots, self._pool, self._edges)
            n_more, self.size = _look_up(data, ends[n_done:], numbers[n_done:], table, keys, start, self.size, add)
            n_done += n_more
            if n_done == len(ends):
                return numbers
            self._pool = grown(self._pool, int(self._edges[self.size]) + len(data))
            if self.size + 1 == len(self._edges):
                factor = 2 if len(self._edges) >= 1 << 19 else 8  # small tables are outgrown at once
                self._edges, old = grown(self._edges, factor * len(self._edges)), self._slots
                self._slots = np.zeros(2 * len(self._edges), _SLOT)
                _rehash(old, self._slots)

    def pieces(self, first: int = 0) -> tuple[Array, Array]:
        """The pieces from number `first` on, joined, and their ends."""
        edges = self._edges[first : self.size + 1]
        data = self._pool[edges[0] : edges[-1]]
        data.flags.writeable = False
        return data, edges[1:] - edges[0]
