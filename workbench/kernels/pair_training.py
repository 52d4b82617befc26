"""The training kernel for merges of neighbours: text and flat action BPE.

All sequences lie in one array, `cells`. The first cell of a token holds the number of the pair
that the token forms with the next one (or with END). The last cell of a longer token holds minus
the distance to its first. So one read checks a position, and both neighbours are a step away.

Every new pair involves the token just made. Hence two arrays indexed by neighbour replace a hash
table, a pair gets all its positions at birth, as one rising slice of `positions`, and its count only
falls afterwards. So the heap may hold stale counts, and may leave out pairs below a `floor`.

Inside, tokens are *symbols*: the initial ones, END, then one per merge. They differ from ids
because a character that waits to be admitted is a symbol already, but has no id yet.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from workbench.core.merges import ADMIT, RULE
from workbench.kernels.jit import helper, inlined, int64, kernel, prefetch
from workbench.support.checks import MAX_TRAINING_ATOMS, MAX_VOCAB_ATOMS, MAX_VOCAB_SIZE, Array, ends_of


def _record(kind: type, names: str) -> list[tuple[str, type]]:
    return [(name, kind) for name in names.split()]


_PAIR = np.dtype(_record(np.int64, "count") + _record(np.int32, "left right"))
_ENTRY = np.dtype(_record(np.int64, "count pair"))
_BIRTH = np.dtype(_record(np.int32, "pair position"))
_SYMBOL = np.dtype(_record(np.int32, "n_cells size id tie_rank first_pair spelling_start"))
_TOTALS = np.dtype(
    _record(np.int64, "end n_symbols n_pairs n_entries floor next_id n_admitted size max_size max_total_size")
)
_BANNED = -(2**62)
_POSITIONS_PER_CALL = 1_000_000


class _State(NamedTuple):
    cells: Array
    run_ends: Array  # sequences are grouped by weight; a run is neighbouring cells of one weight
    run_weights: Array
    pairs: Array
    slice_ends: Array  # by pair
    positions: Array
    births: Array  # the new pairs of the current merge, before they are sorted into slices
    pair_before: Array  # by neighbour: its pair with the token just made
    pair_after: Array
    initial_pairs: Array  # a hash table
    heap: Array
    symbols: Array
    symbol_of_id: Array
    spellings: Array  # the bytes of every symbol; empty unless they break ties
    waiting: Array  # the steps that would admit characters, best first; they are the last initial symbols
    totals: Array


@inlined
def _initial_slot(table: Array, pairs: Array, left: int, right: int) -> int:
    mask = len(table) - 1
    slot = ((left * 0x9E3779B1 + right) * 0x2545F4914F6CDD1D >> 32) & mask
    while table[slot] and (pairs[table[slot]]["left"] != left or pairs[table[slot]]["right"] != right):
        slot = (slot + 1) & mask
    return slot


@inlined
def _sizes_to_starts(slice_ends: Array, first_pair: int, n_pairs: int) -> None:
    """Turn the sizes of new slices into their starts. Filling a slice then moves that to its end."""
    start = slice_ends[first_pair - 1]
    for pair in range(first_pair, n_pairs):
        size = slice_ends[pair]
        slice_ends[pair] = start
        start += size


@kernel
def _lay_out(state: _State, atoms: Array, ends: Array, weights: Array, order: Array) -> None:
    cells, pairs, slice_ends, table = state.cells, state.pairs, state.slice_ends, state.initial_pairs
    end_mark = state.totals[0]["end"]
    pairs[0]["left"] = pairs[0]["right"] = end_mark  # cell 0 ends an imaginary sequence
    n_pairs = position = 1
    for sequence in order:
        stop = ends[sequence]
        for at in range(ends[sequence - 1] if sequence else 0, stop):
            left, right = atoms[at], atoms[at + 1] if at + 1 < stop else end_mark
            slot = _initial_slot(table, pairs, left, right)
            if table[slot] == 0:
                table[slot] = n_pairs
                pairs[n_pairs]["left"], pairs[n_pairs]["right"] = left, right
                n_pairs += 1
            pair = cells[position] = table[slot]
            pairs[pair]["count"] += weights[sequence]
            slice_ends[pair] += 1
            position += 1
    _sizes_to_starts(slice_ends, 1, n_pairs)
    for at in range(1, position):
        state.positions[slice_ends[cells[at]]] = at
        slice_ends[cells[at]] += 1
    state.totals[0]["n_pairs"] = n_pairs


@inlined
def _compare(symbols: Array, spellings: Array, first: int, second: int) -> int:
    """Negative if the first symbol wins a tie."""
    one, other = symbols[first], symbols[second]
    if len(spellings) == 0:
        return one["tie_rank"] - other["tie_rank"]
    for at in range(min(one["size"], other["size"])):
        byte, other_byte = spellings[one["spelling_start"] + at], spellings[other["spelling_start"] + at]
        if byte != other_byte:
            return -1 if byte > other_byte else 1
    return other["size"] - one["size"]


@helper
def _wins_tie(pairs: Array, symbols: Array, spellings: Array, pair: int, other: int) -> bool:
    side = pairs[pair]["left"], pairs[other]["left"]
    if side[0] == side[1]:
        side = pairs[pair]["right"], pairs[other]["right"]
    return _compare(symbols, spellings, side[0], side[1]) < 0


@inlined
def _beats(state: _State, count: int, pair: int, at: int) -> bool:
    entry = state.heap[at]
    if count != entry["count"]:
        return count > entry["count"]
    return _wins_tie(state.pairs, state.symbols, state.spellings, pair, entry["pair"])


@helper
def _offer(state: _State, first_pair: int, stop_pair: int) -> None:
    """Put on the heap those of a range of pairs that reach the floor and may be merged."""
    heap, totals, symbols = state.heap, state.totals[0], state.symbols
    for pair in range(first_pair, stop_pair):
        count, left, right = state.pairs[pair]["count"], state.pairs[pair]["left"], state.pairs[pair]["right"]
        if count < totals["floor"] or right == totals["end"]:
            continue
        if symbols[left]["size"] + symbols[right]["size"] > totals["max_size"]:
            continue
        at = totals["n_entries"]
        totals["n_entries"] += 1
        while at and _beats(state, count, pair, (at - 1) >> 1):
            heap[at] = heap[(at - 1) >> 1]
            at = (at - 1) >> 1
        heap[at]["count"], heap[at]["pair"] = count, pair


@helper
def _pop(state: _State) -> None:
    heap, totals = state.heap, state.totals[0]
    totals["n_entries"] -= 1
    size, at = totals["n_entries"], 0
    count, pair = heap[size]["count"], heap[size]["pair"]
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size and _beats(state, heap[child + 1]["count"], heap[child + 1]["pair"], child):
            child += 1
        if _beats(state, count, pair, child):
            break
        heap[at] = heap[child]
        at = child
    heap[at]["count"], heap[at]["pair"] = count, pair


@kernel
def _take_best(state: _State, taken: Array) -> int:
    """Move the best pairs from the heap into `taken`, and return how many there were."""
    totals, n_taken = state.totals[0], 0
    while n_taken < len(taken):
        if totals["n_entries"]:
            count, pair = state.heap[0]["count"], state.heap[0]["pair"]
            _pop(state)
            if count == state.pairs[pair]["count"]:
                taken[n_taken] = pair
                n_taken += 1
            else:
                _offer(state, pair, pair + 1)
        elif totals["floor"] > 1:
            highest = 0
            for pair in range(totals["n_pairs"]):
                if highest < state.pairs[pair]["count"] < totals["floor"]:
                    highest = state.pairs[pair]["count"]
            totals["floor"] = max(highest // 4, 1)
            _offer(state, int64(1), totals["n_pairs"])
            n_taken = 0  # those taken so far are back on the heap
        else:
            break
    return n_taken


@kernel
def _put_back(state: _State, taken: Array) -> None:
    for pair in taken:
        _offer(state, pair, pair + 1)


@helper
def _give_id(state: _State, symbol: int) -> int:
    id = state.totals[0]["next_id"]
    state.totals[0]["next_id"] += 1
    state.symbols[symbol]["id"] = state.symbols[symbol]["tie_rank"] = id
    state.symbol_of_id[id] = symbol
    return id


@helper
def _new_symbol(state: _State, left: int, right: int) -> int:
    totals, symbols = state.totals[0], state.symbols
    made = symbols[totals["n_symbols"]]
    made["first_pair"], made["spelling_start"] = totals["n_pairs"], totals["size"]
    for part in (left, right):
        for at in range(symbols[part]["size"] if len(state.spellings) else 0):
            state.spellings[totals["size"] + at] = state.spellings[symbols[part]["spelling_start"] + at]
        made["n_cells"] += symbols[part]["n_cells"]
        made["size"] += symbols[part]["size"]
        totals["size"] += symbols[part]["size"]
    totals["n_symbols"] += 1
    return totals["n_symbols"] - 1


@inlined
def _token_before(cells: Array, position: int) -> int:
    return position - 1 + min(cells[position - 1], 0)


@inlined
def _run_of(run_ends: Array, position: int, low: int) -> int:
    high = len(run_ends) - 1
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if run_ends[middle] <= position else (low, middle)
    return low


@helper
def _replace(state: _State, pair: int, made: int) -> None:
    """Replace every occurrence of a pair, from left to right, and give the new pairs their slices."""
    cells, pairs, positions, births = state.cells, state.pairs, state.positions, state.births
    slice_ends, totals = state.slice_ends, state.totals[0]
    left_cells, n_cells = state.symbols[pairs[pair]["left"]]["n_cells"], state.symbols[made]["n_cells"]
    first_pair = n_pairs = totals["n_pairs"]
    end_mark, stop, run, n_births = totals["end"], slice_ends[pair], int64(0), 0
    for index in range(slice_ends[pair - 1], stop):
        if index + 16 < stop:
            prefetch(cells, positions[index + 16])
        if index + 6 < stop:
            prefetch(pairs, cells[positions[index + 6] + left_cells])
            prefetch(pairs, cells[_token_before(cells, positions[index + 6])])
        position = positions[index]
        if cells[position] != pair:
            continue
        if position >= state.run_ends[run]:
            run = _run_of(state.run_ends, position, run)
        weight, before = state.run_weights[run], _token_before(cells, position)

        old = pairs[cells[before]]
        if old["right"] != end_mark:
            new = state.pair_before[old["left"]]
            if new < first_pair:
                new = state.pair_before[old["left"]] = n_pairs
                pairs[new]["left"], pairs[new]["right"] = old["left"], made
                n_pairs += 1
            old["count"] -= weight
            pairs[new]["count"] += weight
            slice_ends[new] += 1
            cells[before] = births[n_births]["pair"] = new
            births[n_births]["position"] = before
            n_births += 1

        old = pairs[cells[position + left_cells]]
        new = state.pair_after[old["right"]]
        if new < first_pair:
            new = state.pair_after[old["right"]] = n_pairs
            pairs[new]["left"], pairs[new]["right"] = made, old["right"]
            n_pairs += 1
        old["count"] -= weight
        pairs[new]["count"] += weight
        cells[position] = births[n_births]["pair"] = new
        births[n_births]["position"] = position
        slice_ends[new] += old["right"] != end_mark
        n_births += old["right"] != end_mark
        cells[position + left_cells] = -1
        cells[position + n_cells - 1] = 1 - n_cells

    pairs[pair]["count"] = 0
    totals["n_pairs"] = n_pairs
    _sizes_to_starts(slice_ends, first_pair, n_pairs)
    for birth in births[:n_births]:
        positions[slice_ends[birth["pair"]]] = birth["position"]
        slice_ends[birth["pair"]] += 1
    _offer(state, first_pair, n_pairs)


@kernel
def _find(state: _State, left_id: int, right_id: int) -> int:
    """The pair of two tokens, or 0 if they have never been neighbours."""
    totals = state.totals[0]
    if min(left_id, right_id) < 0 or max(left_id, right_id) >= totals["next_id"]:
        return 0
    left, right = state.symbol_of_id[left_id], state.symbol_of_id[right_id]
    newer = max(left, right)
    if newer < totals["end"]:
        return state.initial_pairs[_initial_slot(state.initial_pairs, state.pairs, left, right)]
    stop = state.symbols[newer + 1]["first_pair"] if newer + 1 < totals["n_symbols"] else totals["n_pairs"]
    for pair in range(state.symbols[newer]["first_pair"], stop):
        if state.pairs[pair]["left"] == left and state.pairs[pair]["right"] == right:
            return pair
    return 0


@kernel
def _run(state: _State, rules: Array, given: bool, min_count: int, taken: Array) -> int:
    """Take steps, the `given` ones or else the best, and fill in `rules`. Returns how many were taken."""
    totals, symbols, n_positions = state.totals[0], state.symbols, 0
    for step in range(len(rules)):
        rule, n_admitted = rules[step], totals["n_admitted"]
        char_count = state.waiting[n_admitted]["count"] if n_admitted < len(state.waiting) else 0
        if given:
            pair = _find(state, rule["left"], rule["right"])
            admit = char_count > 0 and rule["left"] == ADMIT
        else:
            pair = taken[0] if _take_best(state, taken) else 0
            _offer(state, pair, pair + 1)
            admit = char_count >= max(state.pairs[pair]["count"], min_count)
        if admit:
            rules[step] = state.waiting[n_admitted]
            rule["id"] = _give_id(state, totals["end"] - len(state.waiting) + n_admitted)
            totals["n_admitted"] += 1
            continue
        count, left, right = state.pairs[pair]["count"], state.pairs[pair]["left"], state.pairs[pair]["right"]
        size = symbols[left]["size"] + symbols[right]["size"]
        if count < min_count or size > min(totals["max_size"], totals["max_total_size"] - totals["size"]):
            return step
        made = _new_symbol(state, left, right)
        rule["left"], rule["right"], rule["count"] = symbols[left]["id"], symbols[right]["id"], count
        rule["id"] = _give_id(state, made)
        _replace(state, pair, made)
        n_positions += state.slice_ends[pair] - state.slice_ends[pair - 1]
        if n_positions > _POSITIONS_PER_CALL:
            return step + 1
    return len(rules)


class PairEngine:
    """Trains on weighted sequences. `aaa` counts `(a, a)` twice and merges once."""

    def __init__(
        self,
        atoms: Array,
        ends: Array,
        weights: Array,
        sizes: Array,
        *,
        max_size: int | None = None,
        tie_ranks: Array | None = None,
        spellings: Sequence[bytes] = (),
        waiting: Array | None = None,
    ) -> None:
        """`sizes` has the length of each initial symbol, the `waiting` characters last.

        Ties go to the greatest `spellings` if there are any, or else to the lowest `tie_ranks`,
        which default to the ids.
        """
        if len(atoms) > MAX_TRAINING_ATOMS:
            raise ValueError(
                f"the distinct sequences hold {len(atoms):,} atoms, and the limit is "
                f"{MAX_TRAINING_ATOMS:,}; train on a part of the corpus"
            )
        waiting = np.zeros(0, RULE) if waiting is None else waiting
        n_initial, n_cells = len(sizes), len(atoms) + 1
        n_ids = n_initial - len(waiting)
        # A radix sort, which leaves the few heaviest sequences unsorted: each is then a run of its own.
        order = np.argsort(np.minimum(weights, 0xFFFF).astype(np.uint16), kind="stable")
        run_lasts = np.flatnonzero(np.diff(weights[order], append=0))
        cell_ends = np.cumsum(np.diff(ends, prepend=0)[order]) + 1

        # Buffers are sized for the worst case and never grow: a page costs memory only once written.
        max_symbols = n_initial + 1 + min(n_cells, MAX_VOCAB_SIZE)
        max_initial_pairs = min(n_cells, (n_initial + 1) ** 2)
        max_pairs = max_initial_pairs + 2 * n_cells
        self._state = state = _State(
            cells=np.zeros(n_cells, np.int32),
            run_ends=cell_ends[run_lasts],
            run_weights=weights[order[run_lasts]],
            pairs=np.zeros(max_pairs, _PAIR),
            slice_ends=np.zeros(max_pairs, np.int32),
            positions=np.empty(3 * n_cells, np.int32),
            births=np.empty(n_cells + 1, _BIRTH),
            pair_before=np.zeros(max_symbols, np.int32),
            pair_after=np.zeros(max_symbols, np.int32),
            initial_pairs=np.zeros(2 << max_initial_pairs.bit_length(), np.int32),
            heap=np.empty(max_pairs, _ENTRY),
            symbols=np.zeros(max_symbols, _SYMBOL),
            symbol_of_id=np.zeros(max_symbols, np.int32),
            spellings=np.empty(MAX_VOCAB_ATOMS + int(sizes.sum()) if spellings else 0, np.uint8),
            waiting=waiting,
            totals=np.zeros(1, _TOTALS),
        )
        initial = state.symbols[:n_initial]
        initial["n_cells"], initial["size"] = 1, sizes
        initial["id"] = initial["tie_rank"] = state.symbol_of_id[:n_initial] = np.arange(n_initial)
        initial["id"][n_ids:] = -1
        initial["tie_rank"][n_ids:] += MAX_VOCAB_SIZE  # admission never reorders what is on the heap
        if tie_ranks is not None:
            initial["tie_rank"][: len(tie_ranks)] = tie_ranks
        if spellings:
            initial["spelling_start"] = ends_of(map(len, spellings)) - sizes
            state.spellings[: sizes.sum()] = np.frombuffer(b"".join(spellings), np.uint8)
        totals = state.totals[0]
        totals["end"], totals["n_symbols"], totals["next_id"] = n_initial, n_initial + 1, n_ids
        totals["floor"], totals["size"] = -_BANNED, sizes.sum()
        totals["max_size"], totals["max_total_size"] = max_size or MAX_VOCAB_ATOMS, MAX_VOCAB_ATOMS
        _lay_out(state, atoms.astype(np.int32, copy=False), ends, weights, order)

    def advance(self, n_steps: int, min_count: int) -> Array:
        rules = np.zeros(n_steps, RULE)
        return rules[: _run(self._state, rules, False, min_count, np.empty(1, np.int64))]

    def apply(self, rules: Array) -> Array:
        rules = rules.copy()
        return rules[: _run(self._state, rules, True, 1, np.empty(1, np.int64))]

    def ban(self, left: int, right: int, offset: int) -> None:
        if pair := _find(self._state, left, right):
            self._state.pairs["count"][pair] = _BANNED

    def best(self, n: int) -> Array:
        state, totals = self._state, self._state.totals[0]
        n_asked = n
        while True:  # a pair that holds a waiting character is no candidate yet, so ask for more
            taken = np.empty(min(n_asked, totals["n_pairs"]), np.int64)
            taken = taken[: _take_best(state, taken)]
            _put_back(state, taken)
            pairs, rules = state.pairs[taken], np.zeros(len(taken), RULE)
            rules["left"], rules["right"] = (state.symbols["id"][pairs[side]] for side in ("left", "right"))
            rules["count"] = pairs["count"]
            rules = rules[(rules["left"] >= 0) & (rules["right"] >= 0)]
            if len(rules) >= n or len(taken) < n_asked:
                break
            n_asked *= 4
        rules = np.concatenate([state.waiting[totals["n_admitted"] :][:n], rules])
        rules["id"] = totals["next_id"]
        return rules[np.argsort(-rules["count"], kind="stable")[:n]]
