"""The vocabulary of Set-BPE, and the kernel that encodes with it.

The kernel keeps a row's tokens at its front, in order of their lowest dimension. A heap holds (rank, row) for each
rule that could fire, and a merge only ever makes rules of a later rank possible.
"""

from typing import NamedTuple

import numpy as np

from workbench.actions.cells.atoms import ABSENT
from workbench.actions.cells.vocabulary import CellVocabulary
from workbench.kernels.hashing import empty_slots, find_slot, index_records
from workbench.kernels.heap import drop_lowest, push
from workbench.kernels.jit import helper, inlined, int64, kernel
from workbench.support.arrays import Array
from workbench.support.caching import cached_property

_KEY = np.dtype([("left", np.int64), ("right", np.int64)])  # "right" packs the offset above the right token.
_ID_BITS = 21
_SPARSENESS = 8  # Most look-ups miss.
_ROW_BITS = 40  # An entry of the heap is a rank above a row.
_ROW_MASK = (1 << _ROW_BITS) - 1
_AS_LEFT, _AS_RIGHT = range(2)


def count_spatial(rules: Array) -> int:
    """Count the spatial rules, which have no offset and come before the temporal ones."""
    return int(np.count_nonzero(rules["offset"] == 0))


class SetVocabulary(CellVocabulary):
    """A vocabulary whose tokens are sets of cells, which may leave gaps within a step and between steps."""

    is_flat = False

    @cached_property
    def n_spatial(self) -> int:
        return count_spatial(self.rules)

    def _encode_atoms(self, atoms: Array, ends: Array) -> tuple[Array, Array]:
        rows = np.empty_like(atoms)
        sizes = np.empty(len(atoms), np.int32)
        ids = np.empty(atoms.size, np.int32)
        id_ends = np.empty_like(ends)
        heap_room = 4 * atoms.size + 64
        while True:
            work = _Work(*self._tables, rows, sizes, np.empty(heap_room, np.int64), np.zeros(1, np.int64))
            if _encode(work, atoms, ends, ids, id_ends):
                return ids[: id_ends[-1]], id_ends
            heap_room *= 4

    @cached_property
    def _tables(self) -> tuple[Array, Array, Array, Array]:
        """The first fields of `_Work`, which never change, so that threads may share them."""
        rules = self.rules.copy()
        offsets = rules["offset"]
        is_swapped = (offsets == 0) & (rules["left"] > rules["right"])  # Within a row, the lower id is on the left.
        left = np.where(is_swapped, rules["right"], rules["left"])
        right = np.where(is_swapped, rules["left"], rules["right"])

        keys = np.zeros(1 + len(rules), _KEY)
        keys["left"][1:] = left
        keys["right"][1:] = offsets << _ID_BITS | right
        slots = empty_slots(len(rules), _SPARSENESS)
        index_records(slots, keys)

        reach = np.zeros((self.size, 2), np.int32)
        np.maximum.at(reach[:, _AS_LEFT], left, offsets)
        np.maximum.at(reach[:, _AS_RIGHT], right, offsets)
        return slots, keys, rules, reach

    def _encode_footprints(self) -> tuple[Array, Array]:
        cells, edges, _ = self.footprints
        spans = cells["time"][edges[1:] - 1] + 1
        ends = np.cumsum(spans, dtype=np.int64)
        rows = np.repeat(ends - spans, self.lengths) + cells["time"]
        atoms = np.full((ends[-1], len(self.bins)), ABSENT, np.int32)
        atoms[rows, cells["dim"]] = self.footprint_atoms()
        return self._encode_atoms(atoms, ends)

    def _name_of_rule(self, rank: int) -> str:
        return f"spatial_merges[{rank}]" if rank < self.n_spatial else f"temporal_merges[{rank - self.n_spatial}]"


class _Work(NamedTuple):
    """The rules, and room for the kernel to work in."""

    slots: Array  # a hash table of the keys
    keys: Array  # _KEY[1 + rules]. A rule's key is at its rank + 1.
    rules: Array  # RULE[rules]
    reach: Array  # int32[tokens, 2]: the greatest offset, in steps, of a rule that has it _AS_LEFT or _AS_RIGHT
    rows: Array  # int32[steps, dimensions]: the tokens of the current episode
    sizes: Array  # int32[steps]: the number of tokens in each row
    heap: Array  # int64[room]
    n_entries: Array  # int64[1]. It goes on counting when the heap is full.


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
    """Return where a row has the token, or -1."""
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
    """Apply the rules on the heap, and those that they make possible. Return False if the heap ran out of room."""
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
                _offer(work, rows[row, at], made, 0, row)  # The new token has the higher id.
            continue
        _offer_later(work, made, row, n_rows)
        earliest = max(row - work.reach[made, _AS_RIGHT], 0)
        for earlier in range(earliest, row):
            for at in range(sizes[earlier]):
                _offer(work, rows[earlier, at], made, row - earlier, earlier)
    return work.n_entries[0] == 0


@kernel
def _encode(work: _Work, atoms: Array, ends: Array, ids: Array, id_ends: Array) -> bool:
    """Fill in `ids` and `id_ends`. Return False if the heap ran out of room."""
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
