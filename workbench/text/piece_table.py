"""Numbering distinct pieces without making a Python object of any."""

import numpy as np

from workbench.core.checks import Array
from workbench.core.jit import inlined, int64, kernel, load_word, prefetch

_SLOT = np.dtype([("key", np.int64), ("number", np.int64)])  # key 0 marks a free slot
_MIX = 0x2545F4914F6CDD1D
_AHEAD = 16


@inlined
def _word(data: Array, at: int, stop: int) -> int:
    """Up to seven bytes, with their number above them."""
    size = min(stop - at, 7)
    if at + 8 <= len(data):
        return load_word(data, at) & ((1 << 8 * size) - 1) | size << 56
    word = size << 56
    for byte in range(size):
        word |= int64(data[at + byte]) << 8 * byte
    return word


@inlined
def _key(data: Array, start: int, stop: int) -> int:
    """A short piece is its own key. A longer one gets a hash, which is negative."""
    key = _word(data, start, stop)
    if stop - start <= 7:
        return key
    for at in range(start + 7, stop, 7):
        key *= _MIX
        key = (key ^ key >> 29) + _word(data, at, stop)
    return key | -(2**63)


@inlined
def _home(key: int, mask: int) -> int:
    return ((key ^ key >> 31) * _MIX >> 30) & mask


@inlined
def _is_stored_as(data: Array, start: int, stop: int, pool: Array, pool_start: int, pool_stop: int) -> bool:
    if stop - start != pool_stop - pool_start:
        return False
    for at in range(0, stop - start - 8, 8):
        if load_word(data, start + at) != load_word(pool, pool_start + at):
            return False
    return load_word(data, stop - 8) == load_word(pool, pool_stop - 8)


@kernel
def _look_up(
    data: Array, ends: Array, numbers: Array, first: int, slots: Array, pool: Array, edges: Array, size: int, add: bool
) -> tuple[int, int]:
    """Number the pieces from `first` on. Returns early, with (pieces done, table size), when it needs room."""
    mask = len(slots) - 1
    for piece in range(first, len(ends)):
        numbers[piece] = _key(data, ends[piece - 1] if piece else 0, ends[piece])
    for piece in range(first, len(ends)):
        if piece + _AHEAD < len(ends):
            prefetch(slots, _home(numbers[piece + _AHEAD], mask))
        start, stop, key = ends[piece - 1] if piece else 0, ends[piece], numbers[piece]
        slot, number = _home(key, mask), -1
        while slots[slot]["key"] != 0:
            if slots[slot]["key"] == key:
                found = slots[slot]["number"]
                if key > 0 or _is_stored_as(data, start, stop, pool, edges[found], edges[found + 1]):
                    number = found
                    break
            slot = (slot + 1) & mask
        if number < 0 and add:
            if size + 1 == len(edges) or edges[size] + stop - start > len(pool):
                return piece, size
            for at in range(stop - start):
                pool[edges[size] + at] = data[start + at]
            edges[size + 1] = edges[size] + stop - start
            slots[slot]["key"], slots[slot]["number"], number = key, size, size
            size += 1
        numbers[piece] = number
    return len(ends), size


@kernel
def _rehash(old: Array, slots: Array) -> None:
    mask = len(slots) - 1
    for entry in old:
        if entry["key"] != 0:
            slot = _home(entry["key"], mask)
            while slots[slot]["key"] != 0:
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
        self._slots = np.zeros(1 << 10, _SLOT)
        self._edges = np.zeros(1 << 9, np.int64)
        self._pool = np.zeros(1 << 12, np.uint8)
        self.size = 0

    def number(self, data: Array, ends: Array, *, add: bool = True) -> Array:
        """The number of each piece, or -1 for a new one that is not added."""
        numbers, n_done = np.empty(len(ends), np.int64), 0
        while True:
            n_done, self.size = _look_up(
                data, ends, numbers, n_done, self._slots, self._pool, self._edges, self.size, add
            )
            if n_done == len(ends):
                return numbers
            self._pool = grown(self._pool, int(self._edges[self.size]) + len(data))
            if self.size + 1 == len(self._edges):
                self._edges, old = grown(self._edges, 4 * len(self._edges)), self._slots
                self._slots = np.zeros(2 * len(self._edges), _SLOT)
                _rehash(old, self._slots)

    def pieces(self, first: int = 0) -> tuple[Array, Array]:
        """The pieces from number `first` on, joined, and their ends."""
        edges = self._edges[first : self.size + 1]
        data = self._pool[edges[0] : edges[-1]]
        data.flags.writeable = False
        return data, edges[1:] - edges[0]
