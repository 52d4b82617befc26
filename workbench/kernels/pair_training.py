"""The training engine for merges of neighbours: text and flat action BPE. `pair_state.py` has its invariants."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from workbench.core.merges import RULE, as_rules
from workbench.kernels.hashing import empty_slots, index_records
from workbench.kernels.pair_state import (
    BIRTH,
    ENTRY,
    PAIR,
    SYMBOL,
    TOTALS,
    PairState,
    Sequences,
    find_pair,
    list_positions,
    number_pairs,
)
from workbench.kernels.pair_steps import put_back, refill, take_best, take_steps, undo_steps
from workbench.support.arrays import Array, ends_of
from workbench.support.limits import MAX_VOCAB_ATOMS, MAX_VOCAB_SIZE

ABOVE_ANY_COUNT = 2**62

_FIRST_SLOTS = 1 << 17  # This is enough for the pairs of bytes.


class Symbols(NamedTuple):
    """What training starts from, the `waiting` characters last, and how it chooses among them."""

    sizes: Array
    max_size: int | None = None
    tie_ranks: Array | None = None  # the lowest wins a tie; by default the ids
    spellings: Sequence[bytes] = ()  # If there are spellings, the greatest wins a tie.
    waiting: Array = as_rules()


def empty_state(sequences: Sequences, symbols: Symbols, n_parts: int = 1) -> PairState:
    """Allocate a state. Its buffers are sized for the worst case, since a page costs memory only once written."""
    n_cells = sequences.n_cells
    n_initial = len(symbols.sizes)
    max_symbols = n_initial + 1 + min(n_cells, MAX_VOCAB_SIZE)
    max_initial_pairs = min(n_cells, n_parts * (n_initial + 1) ** 2)
    max_pairs = max_initial_pairs + 2 * n_cells
    run_ends, run_weights = map(np.concatenate, zip(*sequences.runs, strict=True))
    state = PairState(
        cells=sequences.cells[:n_cells],
        run_ends=run_ends,
        run_weights=run_weights,
        pairs=np.zeros(max_pairs, PAIR),
        origins=np.zeros(max_pairs, np.int32),
        parts=np.zeros(0, np.int32),
        slice_ends=np.zeros(max_pairs, np.int32),
        positions=np.empty(3 * n_cells, np.int32),
        births=np.empty(n_cells + 1, BIRTH),
        pair_before=np.zeros(max_symbols, np.int32),
        pair_after=np.zeros(max_symbols, np.int32),
        initial_slots=empty_slots(min(max_initial_pairs, _FIRST_SLOTS)),
        heap=np.empty(max_pairs, ENTRY),
        symbols=np.zeros(max_symbols, SYMBOL),
        symbol_of_id=np.zeros(max_symbols, np.int32),
        spellings=np.empty(MAX_VOCAB_ATOMS + int(symbols.sizes.sum()) if symbols.spellings else 0, np.uint8),
        waiting=symbols.waiting,
        totals=np.zeros(1, TOTALS),
    )
    _set_initial_symbols(state, symbols)
    _set_totals(state, symbols)
    return state


def _set_initial_symbols(state: PairState, symbols: Symbols) -> None:
    sizes = symbols.sizes
    n_initial = len(sizes)
    n_ids = n_initial - len(state.waiting)
    numbers = np.arange(n_initial)
    state.symbol_of_id[:n_initial] = numbers
    initial = state.symbols[:n_initial]
    initial["n_cells"] = 1
    initial["size"] = sizes
    initial["id"] = numbers
    initial["id"][n_ids:] = -1
    initial["tie_rank"] = numbers
    initial["tie_rank"][n_ids:] += MAX_VOCAB_SIZE  # admission never reorders what is on the heap
    if symbols.tie_ranks is not None:
        initial["tie_rank"][: len(symbols.tie_ranks)] = symbols.tie_ranks
    if symbols.spellings:
        initial["spelling_start"] = ends_of(map(len, symbols.spellings)) - sizes
        state.spellings[: sizes.sum()] = np.frombuffer(b"".join(symbols.spellings), np.uint8)


def _set_totals(state: PairState, symbols: Symbols) -> None:
    end_mark = len(symbols.sizes)
    state.pairs[0] = 0, end_mark, end_mark  # cell 0 ends an imaginary sequence
    totals = state.totals[0]
    totals["end"] = end_mark
    totals["n_symbols"] = end_mark + 1
    totals["n_pairs"] = 1
    totals["next_id"] = end_mark - len(state.waiting)
    totals["floor"] = ABOVE_ANY_COUNT
    totals["size"] = symbols.sizes.sum()
    totals["max_size"] = symbols.max_size or MAX_VOCAB_ATOMS
    totals["max_total_size"] = MAX_VOCAB_ATOMS


def with_pairs(state: PairState, start: int, stop: int) -> PairState:
    """Turn the atoms in these cells into pairs, which no earlier cells share. The hash table may have to grow."""
    first_pair = int(state.totals[0]["n_pairs"])
    while (start := number_pairs(state, start, stop, first_pair)) < stop:
        n_pairs = int(state.totals[0]["n_pairs"])
        state = state._replace(initial_slots=empty_slots(n_pairs))
        index_records(state.initial_slots, state.pairs[:n_pairs])
    return state


def best_merges(state: PairState, n: int) -> Array:
    """Return at least the `n` best merges on the state's heap, if there are so many."""
    ids = state.symbols["id"]
    n_asked = n
    while True:
        taken = np.empty(min(n_asked, len(state.heap)), np.int64)
        taken = taken[: take_best(state, taken)]
        put_back(state, taken)
        pairs = state.pairs[taken]
        rules = np.zeros(len(pairs), RULE)
        rules["left"] = ids[pairs["left"]]
        rules["right"] = ids[pairs["right"]]
        rules["count"] = pairs["count"]
        rules = rules[(rules["left"] >= 0) & (rules["right"] >= 0)]
        if len(rules) >= n or len(pairs) < n_asked:
            return rules
        n_asked *= 4  # a pair that holds a waiting character is no candidate yet


def best_of(admissions: Array, merges: Array, n: int, next_id: int) -> Array:
    """Return the `n` best steps of either kind. Among equal counts, an admission comes first."""
    rules = np.concatenate([admissions[:n], merges])
    rules["id"] = next_id
    return rules[np.argsort(-rules["count"], kind="stable")[:n]]


class Bans:
    """The pairs that an engine passes over. While one is banned, its count is far below zero."""

    def __init__(self, state: PairState, n_parts: int = 1) -> None:
        self._state = state
        self._found = np.empty(n_parts, np.int64)
        self._pairs: set[int] = set()

    def add(self, left: int, right: int) -> None:
        found = self._found[: find_pair(self._state, left, right, self._found)]
        new = set(found.tolist()) - self._pairs
        self._state.pairs["count"][list(new)] -= ABOVE_ANY_COUNT
        self._pairs |= new

    def lift(self) -> None:
        self._state.pairs["count"][list(self._pairs)] += ABOVE_ANY_COUNT
        self._pairs = set()


class PairEngine:
    """The engine for weighted sequences. `aaa` counts `(a, a)` twice and merges once."""

    def __init__(self, sequences: Sequences, symbols: Symbols, unit: int = 1) -> None:
        """`unit` is the weight that counts as one occurrence."""
        self._state = with_pairs(empty_state(sequences, symbols), 1, sequences.n_cells)
        list_positions(self._state)
        self._unit = unit
        self._bans = Bans(self._state)

    def advance(self, n_steps: int, min_count: int) -> Array:
        rules = np.zeros(n_steps, RULE)
        min_weight = min(min_count * self._unit, ABOVE_ANY_COUNT) if min_count > 1 else 1
        n_taken = take_steps(self._state, rules, False, min_weight, np.empty(1, np.int64))
        return self._in_units(rules[:n_taken])

    def apply(self, rules: Array) -> Array:
        rules = rules.copy()
        n_taken = take_steps(self._state, rules, True, 1, np.empty(1, np.int64))
        return self._in_units(rules[:n_taken])

    def ban(self, left: int, right: int, offset: int) -> None:
        self._bans.add(left, right)

    def best(self, n: int) -> Array:
        totals = self._state.totals[0]
        admissions = self._state.waiting[totals["n_admitted"] :]
        return self._in_units(best_of(admissions, best_merges(self._state, n), n, totals["next_id"]))

    def retreat(self, n_steps: int) -> bool:
        state = self._state
        self._bans.lift()
        count = np.zeros(1, np.int64)
        while n_steps:
            n_steps -= undo_steps(state, n_steps, MAX_VOCAB_SIZE, count)
        refill(state, max(count[0] // 8 * 7, state.totals[0]["floor"]))  # the next steps are about as frequent
        return True

    def _in_units(self, rules: Array) -> Array:
        if self._unit > 1:
            rules["count"] = np.maximum(rules["count"] // self._unit, np.minimum(rules["count"], 1))
        return rules
