"""How a corpus lies in memory while merges of neighbours are trained on it: text and flat action BPE.

All sequences lie in one array, `cells`. The first cell of a token holds the number of the pair
that the token forms with the next one (or with END). The last cell of a longer token holds minus
the distance to its first. So one read checks a position, and both neighbours are a step away.

Every new pair involves the token just made. Hence two arrays indexed by neighbour replace a hash
table, a pair gets all its positions at birth, as one rising slice of `positions`, and its count only
falls afterwards. So the heap may hold stale counts, and may leave out pairs below a `floor`.

Inside, tokens are *symbols*: the initial ones, END, then one per merge. They differ from ids
because a character that waits to be admitted is a symbol already, but has no id yet.
"""

from typing import NamedTuple

import numpy as np

from workbench.kernels.hashing import find_slot
from workbench.kernels.jit import inlined, int64, kernel, uint64
from workbench.support.arrays import Array, grown
from workbench.support.limits import MAX_TRAINING_ATOMS

POSITIONS_PER_CALL = 1_000_000

PAIR = np.dtype([("count", np.int64), ("left", np.int32), ("right", np.int32)])  # `left` and `right` are symbols.
ENTRY = np.dtype([("count", np.int64), ("pair", np.int64)])
BIRTH = np.dtype([("pair", np.int32), ("position", np.int32)])
SYMBOL = np.dtype(
    [
        ("n_cells", np.int32),
        ("size", np.int32),  # in bytes for text, and in cells for actions
        ("id", np.int32),
        ("tie_rank", np.int32),
        ("pair", np.int32),  # the pair that it was made of
        ("first_pair", np.int32),  # the first of the pairs that were born with it
        ("spelling_start", np.int32),
    ]
)
TOTALS = np.dtype(
    [
        ("end", np.int64),  # the symbol END
        ("n_symbols", np.int64),
        ("n_pairs", np.int64),
        ("n_entries", np.int64),  # the size of the heap
        ("floor", np.int64),
        ("part", np.int64),  # whose pairs the heap holds, if there are parts
        ("next_id", np.int64),
        ("n_admitted", np.int64),
        ("size", np.int64),  # the size of all symbols together
        ("max_size", np.int64),
        ("max_total_size", np.int64),
    ]
)


class PairState(NamedTuple):
    cells: Array  # int32[1 + atoms]
    run_ends: Array  # int64[runs], in cells. Sequences are grouped by weight; a run is neighbouring cells of one weight
    run_weights: Array  # int64[runs]
    pairs: Array  # PAIR[pairs]; pair 0 stands for none
    origins: Array  # int32[pairs]: the pair that this one took the place of, so that a merge can be undone
    parts: Array  # int32[pairs]: the part of the corpus that each is of; empty unless the run is balanced
    slice_ends: Array  # int32[pairs]: pair p has positions[slice_ends[p - 1]:slice_ends[p]]
    positions: Array  # int32[3 * cells], in cells
    births: Array  # BIRTH[cells + 1]: the new pairs of the current merge, before they are sorted into slices
    pair_before: Array  # int32[symbols], by neighbour: its pair with the token just made
    pair_after: Array  # the same, for a neighbour after that token
    initial_slots: Array  # a hash table of the pairs of initial symbols
    heap: Array  # ENTRY[pairs]
    symbols: Array  # SYMBOL[symbols]
    symbol_of_id: Array  # int32[ids]
    spellings: Array  # uint8: the bytes of every symbol; empty unless they break ties
    waiting: Array  # RULE: the steps that would admit characters, best first; they are the last initial symbols
    totals: Array  # TOTALS[1]


@inlined
def sizes_to_starts(slice_ends: Array, first_pair: int, n_pairs: int) -> None:
    """Turn the sizes of new slices into their starts. Filling a slice then moves that to its end."""
    start = slice_ends[first_pair - 1]
    for pair in range(first_pair, n_pairs):
        size = slice_ends[pair]
        slice_ends[pair] = start
        start += size


@inlined
def token_before(cells: Array, position: int) -> int:
    return position - 1 + min(cells[uint64(position - 1)], 0)


@inlined
def run_of(run_ends: Array, position: int, low: int) -> int:
    """Find the run, from `low` on, that holds a position."""
    high = len(run_ends) - 1
    while low < high:
        middle = (low + high) >> 1
        if run_ends[middle] <= position:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def number_pairs(state: PairState, start: int, stop: int, first_pair: int) -> int:
    """Turn cells as `Sequences` has them into pairs from `first_pair` on. Returns where the hash table got full."""
    cells = state.cells
    pairs = state.pairs
    slots = state.initial_slots
    totals = state.totals[0]
    end_mark = totals["end"]
    n_pairs = totals["n_pairs"]
    run = run_of(state.run_ends, start, int64(0))
    position = start
    while position < stop and 2 * n_pairs < len(slots):
        run += position >= state.run_ends[uint64(run)]
        left = int64(cells[uint64(position)])
        following = cells[uint64(position + (left >= 0))]  # It is read in any case, to save a branch.
        right = end_mark if left < 0 else max(following, ~following)
        left = max(left, ~left)
        slot = find_slot(slots, pairs, left, right)
        if slots[slot] < first_pair:
            if slots[slot]:
                state.origins[n_pairs] = slots[slot]
            slots[slot] = n_pairs
            pairs[n_pairs]["left"] = left
            pairs[n_pairs]["right"] = right
            n_pairs += 1
        pair = uint64(slots[slot])
        cells[uint64(position)] = pair
        pairs[pair]["count"] += state.run_weights[uint64(run)]
        state.slice_ends[pair] += right != end_mark  # a pair with END needs no positions
        position += 1
    totals["n_pairs"] = n_pairs
    return position


@kernel
def list_positions(state: PairState) -> None:
    """Give the initial pairs their slices."""
    totals = state.totals[0]
    sizes_to_starts(state.slice_ends, int64(1), totals["n_pairs"])
    for position in range(1, len(state.cells)):
        pair = uint64(state.cells[uint64(position)])
        if state.pairs[pair]["right"] != totals["end"]:
            state.positions[uint64(state.slice_ends[pair])] = position
            state.slice_ends[pair] += 1


@kernel
def find_pair(state: PairState, left_id: int, right_id: int, found: Array) -> int:
    """Fill in `found` with the pair of two tokens in each part of the corpus that has had it. Return how many do.

    `found` is int64[parts]. Only a parity run has more than one part.
    """
    totals = state.totals[0]
    if min(left_id, right_id) < 0 or max(left_id, right_id) >= totals["next_id"]:
        return 0
    left = int64(state.symbol_of_id[left_id])
    right = int64(state.symbol_of_id[right_id])
    newer = max(left, right)
    n_found = 0
    if newer < totals["end"]:
        pair = int64(state.initial_slots[find_slot(state.initial_slots, state.pairs, left, right)])
        while pair:
            found[n_found] = pair
            n_found += 1
            pair = int64(state.origins[pair])
        return n_found
    is_newest = newer + 1 == totals["n_symbols"]
    stop = totals["n_pairs"] if is_newest else state.symbols[newer + 1]["first_pair"]
    for pair in range(state.symbols[newer]["first_pair"], stop):
        if state.pairs[pair]["left"] == left and state.pairs[pair]["right"] == right:
            found[n_found] = pair
            n_found += 1
            if n_found == len(found):
                break
    return n_found


class Sequences:
    """Weighted sequences, gathered a part at a time in the array that one engine then takes over.

    Sequences of a single atom hold no pair, and are only counted.

    cells    int32: a spare cell, then the atoms. The last of each sequence is stored as `~atom`.
    runs     by part, (ends, weights) of the stretches of cells that have one weight
    """

    def __init__(self, room: int = 0) -> None:
        """`room` is a guess at the number of atoms. It costs memory only as it is used."""
        self.cells = np.zeros(min(room, MAX_TRAINING_ATOMS) + 1, np.int32)
        self.n_cells = 1
        self.runs: list[tuple[Array, Array]] = [(np.zeros(0, np.int64), np.zeros(0, np.int64))]
        self.n_weighted_atoms = 0

    def add(self, atoms: Array, ends: Array, weights: Array) -> None:
        """`atoms` has some sequences of integers, joined. `ends` (in atoms) and `weights` are int64[sequences]."""
        lengths = np.diff(ends, prepend=0)
        self.n_weighted_atoms += int(np.dot(lengths, weights))
        # A radix sort, which leaves the few heaviest sequences unsorted: each is then a run of its own.
        order = np.argsort(np.minimum(weights, 0xFFFF).astype(np.uint16), kind="stable")
        order = order[lengths[order] > 1]
        cell_ends = self.n_cells + np.cumsum(lengths[order])
        n_cells = int(cell_ends.max(initial=self.n_cells))
        if n_cells - 1 > MAX_TRAINING_ATOMS:
            raise ValueError(
                f"the distinct sequences hold {n_cells - 1:,} atoms or more, and the limit is "
                f"{MAX_TRAINING_ATOMS:,}; train on a part of the corpus"
            )
        self.cells = grown(self.cells, n_cells)
        _append(self.cells[self.n_cells :], atoms, ends, order)
        run_lasts = np.flatnonzero(np.diff(weights[order], append=0))
        self.runs.append((cell_ends[run_lasts], weights[order[run_lasts]]))
        self.n_cells = n_cells


@kernel
def _append(cells: Array, atoms: Array, ends: Array, order: Array) -> None:
    position = 0
    for sequence in order:
        for at in range(ends[sequence - 1] if sequence else 0, ends[sequence]):
            cells[uint64(position)] = atoms[uint64(at)]
            position += 1
        cells[position - 1] = ~cells[position - 1]
