"""The encoding kernel of Set-BPE.

A row's tokens are kept at its front, in order of their lowest dimension. A heap holds (rank, row)
for each rule that could fire; a merge only ever makes rules of a later rank possible.
"""

from typing import NamedTuple

import numpy as np

from workbench.kernels.jit import helper, inlined, int64, kernel
from workbench.support.checks import Array

_SLOT = np.dtype([("key", np.int64), ("rank", np.int64)])  # rank + 1; 0 marks a free slot


class _Work(NamedTuple):
    table: Array
    rules: Array
    reach: Array  # by token: the greatest offset of a rule that has it on the left, and on the right
    rows: Array
    sizes: Array
    heap: Array  # heap[0] is its size, which goes on counting when it is full


@inlined
def _slot(table: Array, key: int) -> int:
    slot = ((key ^ key >> 29) * 0x2545F4914F6CDD1D >> 36) & (len(table) - 1)
    while table[slot]["rank"] and table[slot]["key"] != key:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@kernel
def _fill(table: Array, keys: Array) -> None:
    for rank, key in enumerate(keys):
        slot = _slot(table, key)
        table[slot]["key"], table[slot]["rank"] = key, rank + 1


@inlined
def _offer(work: _Work, left: int, right: int, offset: int, row: int) -> None:
    heap, rank = work.heap, work.table[_slot(work.table, (int64(left) << 21 | right) << 16 | offset)]["rank"]
    if rank:
        heap[0] += 1
        at, entry = heap[0], (rank - 1) << 40 | row
        if at < len(heap):
            while at > 1 and heap[at >> 1] > entry:
                heap[at] = heap[at >> 1]
                at >>= 1
            heap[at] = entry


@inlined
def _pop(heap: Array) -> int:
    top, entry, at = heap[1], heap[heap[0]], 1
    heap[0] -= 1
    while 2 * at <= heap[0]:
        child = 2 * at + (heap[2 * at + 1] < heap[2 * at])
        if entry <= heap[child]:
            break
        heap[at] = heap[child]
        at = child
    heap[at] = entry
    return top


@inlined
def _index(work: _Work, row: int, token: int) -> int:
    found = -1
    for at in range(work.sizes[row]):
        found = at if work.rows[row, at] == token else found
    return found


@inlined
def _offer_later(work: _Work, token: int, row: int, n_rows: int) -> None:
    for later in range(row + 1, min(row + work.reach[token, 0] + 1, n_rows)):
        for at in range(work.sizes[later]):
            _offer(work, token, work.rows[later, at], later - row, row)


@helper
def _fire_all(work: _Work, n_rows: int) -> bool:
    """Returns False if the heap ran out of room."""
    rows, sizes = work.rows, work.sizes
    while 0 < work.heap[0] < len(work.heap):
        entry = _pop(work.heap)
        rule, row = work.rules[entry >> 40], entry & ((1 << 40) - 1)
        made, other_row = rule["id"], row + rule["offset"]
        kept, dropped = _index(work, row, rule["left"]), _index(work, other_row, rule["right"])
        if kept < 0 or dropped < 0:
            continue
        if other_row == row and dropped < kept:
            kept, dropped = dropped, kept
        rows[row, kept] = made
        sizes[other_row] -= 1
        for at in range(dropped, sizes[other_row]):
            rows[other_row, at] = rows[other_row, at + 1]
        if other_row == row:
            for at in range(sizes[row]):
                _offer(work, rows[row, at], made, 0, row)  # the new token has the higher id
            continue
        _offer_later(work, made, row, n_rows)
        for earlier in range(max(row - work.reach[made, 1], 0), row):
            for at in range(sizes[earlier]):
                _offer(work, rows[earlier, at], made, row - earlier, earlier)
    return work.heap[0] == 0


@kernel
def _encode(work: _Work, atoms: Array, ends: Array, ids: Array, id_ends: Array) -> bool:
    rows, sizes, start, n_ids = work.rows, work.sizes, 0, 0
    for episode in range(len(ends)):
        n_rows = ends[episode] - start
        for row in range(n_rows):
            sizes[row] = 0
            for atom in atoms[start + row]:
                if atom >= 0:
                    for at in range(sizes[row]):
                        _offer(work, rows[row, at], atom, 0, row)
                    rows[row, sizes[row]] = atom
                    sizes[row] += 1
            if not _fire_all(work, n_rows):
                return False
        for row in range(n_rows):
            for at in range(sizes[row]):
                _offer_later(work, rows[row, at], row, n_rows)
        if not _fire_all(work, n_rows):
            return False
        for row in range(n_rows):
            for at in range(sizes[row]):
                ids[n_ids] = rows[row, at]
                n_ids += 1
        id_ends[episode], start = n_ids, ends[episode]
    return True


class SetEncoder:
    """Threads may share one."""

    def __init__(self, rules: Array, vocab_size: int) -> None:
        self._rules, spatial = rules.copy(), rules["offset"] == 0
        left = np.where(spatial, np.minimum(rules["left"], rules["right"]), rules["left"])
        right = np.where(spatial, np.maximum(rules["left"], rules["right"]), rules["right"])
        self._table = np.zeros(8 << len(rules).bit_length(), _SLOT)
        _fill(self._table, (left << 21 | right) << 16 | rules["offset"])
        self._reach = np.zeros((vocab_size, 2), np.int32)
        np.maximum.at(self._reach[:, 0], left, rules["offset"])
        np.maximum.at(self._reach[:, 1], right, rules["offset"])

    def encode(self, atoms: Array, ends: Array) -> tuple[Array, Array]:
        rows, sizes = np.empty_like(atoms), np.empty(len(atoms), np.int32)
        ids, id_ends, heap_size = np.empty(atoms.size, np.int32), np.empty_like(ends), 4 * atoms.size + 64
        while True:
            heap = np.empty(heap_size, np.int64)
            heap[0] = 0
            if _encode(_Work(self._table, self._rules, self._reach, rows, sizes, heap), atoms, ends, ids, id_ends):
                return ids[: id_ends[-1]], id_ends
            heap_size *= 4
