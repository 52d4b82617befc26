"""The encoding kernel for merges of neighbours: the lowest rank first, then the leftmost."""

import numpy as np

from workbench.core.checks import Array
from workbench.core.jit import helper, inlined, int64, kernel

_BITS = 21  # a slot of the table packs left, right and rank + 1
_NO_RULE = (1 << _BITS) - 1
_SHORT = 40  # up to here, scanning for the lowest rank beats a heap


@inlined
def _slot(table: Array, key: int) -> int:
    mask = len(table) - 1
    slot = (key * 0x2545F4914F6CDD1D >> 40) & mask
    while table[slot] != 0 and table[slot] >> _BITS != key:
        slot = (slot + 1) & mask
    return slot


@inlined
def _rank(table: Array, left: int, right: int) -> int:
    return (table[_slot(table, int64(left) << _BITS | right)] - 1) & _NO_RULE


@kernel
def _fill(table: Array, keys: Array) -> None:
    for rank, key in enumerate(keys):
        table[_slot(table, key)] = key << _BITS | (rank + 1)


@inlined
def _merge_short(tokens: Array, start: int, size: int, table: Array, made: Array, ranks: Array) -> int:
    for at in range(size - 1):
        ranks[at] = _rank(table, tokens[start + at], tokens[start + at + 1])
    while size > 1:
        lowest = _NO_RULE << 8
        for at in range(size - 1):
            lowest = min(lowest, ranks[at] << 8 | at)
        rank, best = lowest >> 8, lowest & 255
        if rank == _NO_RULE:
            break
        tokens[start + best] = made[rank]
        size -= 1
        for at in range(best + 1, size):
            tokens[start + at], ranks[at] = tokens[start + at + 1], ranks[at + 1]
        if best > 0:
            ranks[best - 1] = _rank(table, tokens[start + best - 1], made[rank])
        if best + 1 < size:
            ranks[best] = _rank(table, made[rank], tokens[start + best + 1])
    return size


@inlined
def _push(heap: Array, size: int, rank: int, position: int) -> int:
    if rank == _NO_RULE:
        return size
    at, entry = size, rank << 40 | position
    while at and heap[(at - 1) >> 1] > entry:
        heap[at] = heap[(at - 1) >> 1]
        at = (at - 1) >> 1
    heap[at] = entry
    return size + 1


@inlined
def _drop_top(heap: Array, size: int) -> int:
    size -= 1
    at, entry = 0, heap[size]
    while 2 * at + 1 < size:
        child = 2 * at + 1
        child += heap[child + 1] < heap[child]  # heap[size] is `entry`, so reading it is harmless
        if entry <= heap[child]:
            break
        heap[at] = heap[child]
        at = child
    heap[at] = entry
    return size


@helper
def _merge_long(tokens: Array, table: Array, made: Array, scratch: Array) -> int:
    """A token keeps its length in the first and the last of its cells; its other cells hold -1."""
    size = len(tokens)
    lengths, heap, n_entries = scratch[:size], scratch[size:], int64(0)
    for at in range(size):
        lengths[at] = 1
        if at + 1 < size:
            n_entries = _push(heap, n_entries, _rank(table, tokens[at], tokens[at + 1]), at)
    while n_entries:
        rank, at = heap[0] >> 40, heap[0] & ((1 << 40) - 1)
        n_entries = _drop_top(heap, n_entries)
        second = at + lengths[at]
        if tokens[at] < 0 or second == size or _rank(table, tokens[at], tokens[second]) != rank:
            continue
        after = second + lengths[second]
        tokens[at], tokens[second] = made[rank], -1
        lengths[at] = lengths[after - 1] = after - at
        if at > 0:
            before = at - lengths[at - 1]
            n_entries = _push(heap, n_entries, _rank(table, tokens[before], tokens[at]), before)
        if after < size:
            n_entries = _push(heap, n_entries, _rank(table, tokens[at], tokens[after]), at)
    n_kept = 0
    for token in tokens:
        tokens[n_kept] = token
        n_kept += token >= 0
    return n_kept


@kernel
def _merge_all(tokens: Array, ends: Array, table: Array, made: Array, scratch: Array) -> int:
    start = n_done = 0
    for sequence in range(len(ends)):
        size = ends[sequence] - start
        for at in range(size):
            tokens[n_done + at] = tokens[start + at]
        start += size
        if size <= _SHORT:
            n_done += _merge_short(tokens, n_done, size, table, made, scratch)
        else:
            n_done += _merge_long(tokens[n_done : n_done + size], table, made, scratch)
        ends[sequence] = n_done
    return n_done


class RankedRules:
    """Rules ready to apply. Threads may share one."""

    def __init__(self, rules: Array) -> None:
        merges = rules[rules["left"] >= 0]
        self._made = merges["id"].astype(np.int32)
        self._table = np.zeros(4 << len(merges).bit_length(), np.int64)
        _fill(self._table, merges["left"] << _BITS | merges["right"])

    def merge(self, tokens: Array, ends: Array) -> Array:
        """Merge within each sequence of int32 `tokens`. Overwrites `tokens`, and updates `ends`."""
        if len(self._made) == 0:
            return tokens
        scratch = np.empty(3 * len(tokens) + 1, np.int64)
        return tokens[: _merge_all(tokens, ends, self._table, self._made, scratch)]
