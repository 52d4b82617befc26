"""The encoding kernel of Set-BPE.

A row's tokens are kept at its front, in order of their lowest dimension. A heap holds (rank, row)
for each rule that could fire; a merge only ever makes rules of a later rank possible.
"""

from typing import NamedTuple

import numpy as np

from workbench.kernels.hashing import empty_slots, find_slot, index_records
from workbench.kernels.heap import drop_lowest, push
from workbench.kernels.jit import helper, inlined, int64, kernel
from workbench.support.arrays import Array

_KEY = np.dtype([("left", np.int64), ("right", np.int64)])  # "right" packs the offset above the right token
_ID_BITS = 21
_SPARSENESS = 8  # most look-ups miss
_ROW_BITS = 40  # an entry of the heap is a rank above a row
_ROW_MASK = (1 << _ROW_BITS) - 1
_AS_LEFT, _AS_RIGHT = range(2)


class _Work(NamedTuple):
    slots: Array  # a hash table of the keys
    keys: Array  # _KEY[1 + rules], by rank + 1
    rules: Array  # RULE[rules]
    reach: Array  # int32[tokens, 2]: the greatest offset, in steps, of a rule that has it _AS_LEFT or _AS_RIGHT
    rows: Array  # int32[steps, dimensions]: the tokens of the current episode
    sizes: Array  # int32[steps]: how many each row has
    heap: Array  # int64[room]
    n_entries: Array  # int64[1]; it goes on counting when the heap is full


@inlined
def _offer(work: _Work, left: int, right: int, offset: int, row: int) -> None:
    """Put a rule on the heap, if there is one for these tokens."""
    slot = find_slot(work.slots, work.keys, int64(left), offset << _ID_BITS | right)
    number = work.slots[slot]
    if number:
        size = work.n_entries[0]
        work.n_entries[0] = size + 1
        if size < len(work.heap):
            push(work.heap, size, (number - 1) << _ROW_BITS | row)


@inlined
def _index(work: _Work, row: int, token: int) -> int:
    """Where a row has the token, or -1."""
    found = -1
    for at in range(work.sizes[row]):
        if work.rows[row, at] == token:
            found = at
    return found


@inlined
def _offer_later(work: _Work, token: int, row: int, n_rows: int) -> None:
    """Offer the rules that join a token with those of later rows."""
    stop = min(row + work.reach[token, _AS_LEFT] + 1, n_rows)
    for later in range(row + 1, stop):
        for at in range(work.sizes[later]):
            _offer(work, token, work.rows[later, at], later - row, row)


@helper
def _fire_all(work: _Work, n_rows: int) -> bool:
    """Returns False if the heap ran out of room."""
    rows = work.rows
    sizes = work.sizes
    while 0 < work.n_entries[0] <= len(work.heap):
        rule = work.rules[work.heap[0] >> _ROW_BITS]
        row = work.heap[0] & _ROW_MASK
        work.n_entries[0] = drop_lowest(work.heap, work.n_entries[0])
        other_row = row + rule["offset"]
        kept = _index(work, row, rule["left"])
        dropped = _index(work, other_row, rule["right"])
        if kept < 0 or dropped < 0:
            continue

        if other_row == row and dropped < kept:
            kept, dropped = dropped, kept
        made = rule["id"]
        rows[row, kept] = made
        sizes[other_row] -= 1
        for at in range(dropped, sizes[other_row]):
            rows[other_row, at] = rows[other_row, at + 1]

        if other_row == row:
            for at in range(sizes[row]):
                _offer(work, rows[row, at], made, 0, row)  # the new token has the higher id
            continue
        _offer_later(work, made, row, n_rows)
        earliest = max(row - work.reach[made, _AS_RIGHT], 0)
        for earlier in range(earliest, row):
            for at in range(sizes[earlier]):
                _offer(work, rows[earlier, at], made, row - earlier, earlier)
    return work.n_entries[0] == 0


@kernel
def _encode(work: _Work, atoms: Array, ends: Array, ids: Array, id_ends: Array) -> bool:
    """Fills in `ids` and `id_ends`. Returns False if the heap ran out of room."""
    rows = work.rows
    sizes = work.sizes
    start = 0
    n_ids = 0
    for episode in range(len(ends)):
        n_rows = ends[episode] - start
        # Rules within a row all come first, so each row is merged alone.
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
        # Then come the rules across rows.
        for row in range(n_rows):
            for at in range(sizes[row]):
                _offer_later(work, rows[row, at], row, n_rows)
        if not _fire_all(work, n_rows):
            return False
        for row in range(n_rows):
            for at in range(sizes[row]):
                ids[n_ids] = rows[row, at]
                n_ids += 1
        id_ends[episode] = n_ids
        start = ends[episode]
    return True


class SetEncoder:
    """Threads may share one."""

    def __init__(self, rules: Array, vocab_size: int) -> None:
        self._rules = rules.copy()
        offsets = rules["offset"]
        is_swapped = (offsets == 0) & (rules["left"] > rules["right"])  # within a row, the lower id is on the left
        left = np.where(is_swapped, rules["right"], rules["left"])
        right = np.where(is_swapped, rules["left"], rules["right"])

        self._keys = np.zeros(1 + len(rules), _KEY)
        self._keys["left"][1:] = left
        self._keys["right"][1:] = offsets << _ID_BITS | right
        self._slots = empty_slots(len(rules), _SPARSENESS)
        index_records(self._slots, self._keys)

        self._reach = np.zeros((vocab_size, 2), np.int32)
        np.maximum.at(self._reach[:, _AS_LEFT], left, offsets)
        np.maximum.at(self._reach[:, _AS_RIGHT], right, offsets)

    def encode(self, atoms: Array, ends: Array) -> tuple[Array, Array]:
        """The int32 ids of all episodes, and where each episode ends among them.

        `atoms` is int32[steps, dimensions], negative where absent, and `ends` is int64[episodes], in steps.
        """
        rows = np.empty_like(atoms)
        sizes = np.empty(len(atoms), np.int32)
        ids = np.empty(atoms.size, np.int32)
        id_ends = np.empty_like(ends)
        heap_room = 4 * atoms.size + 64
        while True:
            heap = np.empty(heap_room, np.int64)
            n_entries = np.zeros(1, np.int64)
            work = _Work(self._slots, self._keys, self._rules, self._reach, rows, sizes, heap, n_entries)
            if _encode(work, atoms, ends, ids, id_ends):
                return ids[: id_ends[-1]], id_ends
            heap_room *= 4
