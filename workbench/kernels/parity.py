"""The training engine for parity-aware BPE: the worst-served group chooses a pair, which is then merged in every group.

All text lies in one `PairState`, in *parts*: first the training text of each group, then its parallel text if there
is any. No two parts share a pair's record, so each has its own counts. An initial pair's `origins` leads to its twin
in an earlier part. Each group has a heap of its own, with a floor of its own.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from workbench.core.merges import STEP, as_steps
from workbench.kernels.jit import helper, int64, kernel
from workbench.kernels.pair_state import ENTRY, POSITIONS_PER_CALL, PairState, Sequences, find_pair, list_positions
from workbench.kernels.pair_steps import (
    forget_symbol,
    give_id,
    has_room,
    new_symbol,
    offer,
    replace_pair,
    take_apart,
    take_best,
)
from workbench.kernels.pair_training import (
    ABOVE_ANY_COUNT,
    Bans,
    Symbols,
    best_merges,
    best_of,
    empty_state,
    with_pairs,
)
from workbench.support.arrays import Array


class Groups(NamedTuple):
    heap_edges: Array  # int64[groups + 1], in the state's heap
    totals: Array  # TOTALS[groups], for the heaps
    n_tokens: Array  # int64[parts], weighted
    n_bytes: Array  # float64[groups]
    ratios: Array  # float64[groups]; empty if the parallel text decides
    first_judged: int  # the part whose tokens count for group 0
    char_counts: Array  # int64[parts, waiting]
    char_orders: Array  # int64[groups, waiting]: the waiting characters, the most frequent first
    char_cursors: Array  # int64[groups]: how many of its order are known to be admitted
    char_savings: Array  # int64[waiting]: the tokens that one occurrence saves once it is admitted
    scratch: Array  # int64[1 + 2 * parts]


@helper
def view_of(state: PairState, groups: Groups, group: int) -> PairState:
    """Return the state with this group's heap."""
    groups.totals[group]["n_pairs"] = state.totals[0]["n_pairs"]
    return PairState(
        state.cells,
        state.run_ends,
        state.run_weights,
        state.pairs,
        state.origins,
        state.parts,
        state.slice_ends,
        state.positions,
        state.births,
        state.pair_before,
        state.pair_after,
        state.initial_slots,
        state.heap[groups.heap_edges[group] : groups.heap_edges[group + 1]],
        state.symbols,
        state.symbol_of_id,
        state.spellings,
        state.waiting,
        groups.totals[group : group + 1],
    )


@helper
def _adopt(state: PairState, groups: Groups, part: int, first_pair: int, stop_pair: int) -> None:
    """Note whose these new pairs are, and offer them if they are of a training text."""
    for pair in range(first_pair, stop_pair):
        state.parts[pair] = part
    if part < len(groups.totals):
        offer(view_of(state, groups, part), first_pair, stop_pair)


@helper
def _is_worse(groups: Groups, group: int, other: int) -> bool:
    n_tokens = groups.n_tokens[groups.first_judged + group]
    other_tokens = groups.n_tokens[groups.first_judged + other]
    if len(groups.ratios) == 0:
        return n_tokens > other_tokens
    own = groups.n_bytes[group] / n_tokens / groups.ratios[group]
    return own < groups.n_bytes[other] / other_tokens / groups.ratios[other]


@helper
def _best_pair(state: PairState, groups: Groups, group: int) -> int:
    view = view_of(state, groups, group)
    taken = groups.scratch[:1]
    if not take_best(view, taken):
        return 0
    offer(view, taken[0], taken[0] + 1)
    return taken[0]


@helper
def _best_char(state: PairState, groups: Groups, group: int) -> tuple[int, int]:
    """Return the most frequent character that still waits and its count, which is 0 if none does."""
    first_waiting = state.totals[0]["end"] - len(state.waiting)
    while groups.char_cursors[group] < len(state.waiting):
        char = groups.char_orders[group, groups.char_cursors[group]]
        if state.symbols[first_waiting + char]["id"] < 0:
            return char, groups.char_counts[group, char] * (state.waiting[char]["count"] > 0)
        groups.char_cursors[group] += 1
    return 0, 0


@kernel
def choose_group(state: PairState, groups: Groups, min_count: int) -> int:
    """Return the worst-served group that has a step to take, or -1. The first wins among equals."""
    n_groups = len(groups.totals)
    is_spent = groups.scratch[1 : 1 + n_groups]
    for group in range(n_groups):
        is_spent[group] = False
    while True:
        worst = -1
        for group in range(n_groups):
            if not is_spent[group] and (worst < 0 or _is_worse(groups, group, worst)):
                worst = group
        if worst < 0:
            return worst
        count = state.pairs[_best_pair(state, groups, worst)]["count"]
        if max(count, _best_char(state, groups, worst)[1]) >= min_count:
            return worst
        is_spent[worst] = True


@helper
def _admit(state: PairState, groups: Groups, char: int) -> int:
    symbol = state.totals[0]["end"] - len(state.waiting) + char
    tie_rank = state.symbols[symbol]["tie_rank"]
    id = give_id(state, symbol)
    state.symbols[symbol]["tie_rank"] = tie_rank  # Another rank would put the heaps out of order.
    for part in range(len(groups.n_tokens)):
        groups.n_tokens[part] -= groups.char_counts[part, char] * groups.char_savings[char]
    return id


@kernel
def take_fair_steps(state: PairState, groups: Groups, steps: Array, given: bool, min_count: int) -> int:
    """Take steps, the `given` ones or else the best, and fill in `steps`. Returns how many were taken."""
    twins = groups.scratch[1 + len(groups.n_tokens) :]
    n_positions = 0
    for number in range(len(steps)):
        step = steps[number]
        char = int64(0)
        if given:
            while step["left"] < 0 and char < len(state.waiting) and state.waiting[char]["right"] != step["right"]:
                char += 1
            if step["left"] < 0 and char == len(state.waiting):
                return number
        else:
            step["group"] = choose_group(state, groups, min_count)
            if step["group"] < 0:
                return number
            best = state.pairs[_best_pair(state, groups, step["group"])]
            char, char_count = _best_char(state, groups, step["group"])
            admits = char_count >= best["count"]
            # -1 is ADMIT. A kernel takes no constant from a file outside its cache's digest.
            step["left"] = -1 if admits else state.symbols[best["left"]]["id"]
            step["right"] = state.waiting[char]["right"] if admits else state.symbols[best["right"]]["id"]
            step["count"] = max(char_count, best["count"])
        if step["left"] < 0:
            step["id"] = _admit(state, groups, char)
            continue

        n_twins = find_pair(state, step["left"], step["right"], twins)
        n_in_training = 0
        for pair in twins[:n_twins]:
            if state.parts[pair] < len(groups.totals):
                n_in_training += max(state.pairs[pair]["count"], 0)
        if n_in_training == 0 or not has_room(state, twins[0]):
            return number
        if given:
            step["count"] = n_in_training
        made = new_symbol(state, twins[0])
        step["id"] = give_id(state, made)
        for pair in twins[:n_twins]:
            first_pair = state.totals[0]["n_pairs"]
            part = int64(state.parts[pair])
            groups.n_tokens[part] -= replace_pair(state, pair, made)
            _adopt(state, groups, part, first_pair, state.totals[0]["n_pairs"])
            n_positions += state.slice_ends[pair] - state.slice_ends[pair - 1]
        if n_positions > POSITIONS_PER_CALL:
            return number + 1
    return len(steps)


@kernel
def undo_fair_steps(state: PairState, groups: Groups, n_steps: int) -> int:
    """Undo steps, and return how many. The heaps and the characters' cursors are left stale."""
    totals = state.totals[0]
    twins = groups.scratch[1 + len(groups.n_tokens) :]
    n_positions = 0
    for number in range(n_steps):
        made = state.symbol_of_id[totals["next_id"] - 1]
        totals["next_id"] -= 1
        if made < totals["end"]:  # an admitted character
            char = made - totals["end"] + len(state.waiting)
            state.symbols[made]["id"] = -1
            for part in range(len(groups.n_tokens)):
                groups.n_tokens[part] += groups.char_counts[part, char] * groups.char_savings[char]
            continue
        merged = state.pairs[state.symbols[made]["pair"]]
        left, right = int64(state.symbols[merged["left"]]["id"]), int64(state.symbols[merged["right"]]["id"])
        for pair in twins[: find_pair(state, left, right, twins)]:
            groups.n_tokens[state.parts[pair]] += take_apart(state, pair, made)
            n_positions += state.slice_ends[pair] - state.slice_ends[pair - 1]
        forget_symbol(state, made)
        if n_positions > POSITIONS_PER_CALL:
            return number + 1
    return n_steps


class Part(NamedTuple):
    """One group's training text or parallel text."""

    cell_end: int  # where it ends among the sequences
    n_tokens: int  # weighted, with a waiting character as one
    n_bytes: int
    char_counts: Array  # by waiting character


class ParityEngine:
    """The engine for groups that take turns."""

    def __init__(
        self,
        sequences: Sequences,
        symbols: Symbols,
        parts: Sequence[Part],
        *,
        n_groups: int,
        ratios: Sequence[float],
        char_savings: Array,
        min_count: int,
    ) -> None:
        """Without `ratios`, the last `n_groups` parts are the parallel text."""
        state = empty_state(sequences, symbols, len(parts))
        state = state._replace(parts=np.zeros(len(state.pairs), np.int32))
        cell_edges = [1, *(part.cell_end for part in parts)]
        for number in range(len(parts)):
            first_pair = int(state.totals[0]["n_pairs"])
            state = with_pairs(state, cell_edges[number], cell_edges[number + 1])
            state.parts[first_pair : state.totals[0]["n_pairs"]] = number
        list_positions(state)
        heap_edges = 3 * (np.array(cell_edges[: n_groups + 1]) - 1)  # a cell has at most three pairs in its life
        self._state = state._replace(heap=np.empty(heap_edges[-1] + 1, ENTRY))
        totals = np.repeat(state.totals, n_groups)
        totals["part"] = range(n_groups)
        char_counts = np.array([part.char_counts for part in parts], np.int64)
        self._groups = Groups(
            heap_edges=heap_edges,
            totals=totals,
            n_tokens=np.array([part.n_tokens for part in parts]) + char_counts @ char_savings,
            n_bytes=np.array([part.n_bytes for part in parts[:n_groups]], np.float64),
            ratios=np.array(ratios, np.float64),
            first_judged=len(parts) - n_groups,
            char_counts=char_counts,
            char_orders=np.argsort(-char_counts[:n_groups] * (symbols.waiting["count"] > 0), kind="stable"),
            char_cursors=np.zeros(n_groups, np.int64),
            char_savings=char_savings,
            scratch=np.zeros(1 + 2 * len(parts), np.int64),
        )
        self._min_count = min_count
        self._bans = Bans(self._state, len(parts))

    def advance(self, n_steps: int, min_count: int) -> Array:
        steps = np.zeros(n_steps, STEP)
        return steps[: take_fair_steps(self._state, self._groups, steps, False, min_count)]

    def apply(self, rules: Array) -> Array:
        steps = as_steps(rules)
        return steps[: take_fair_steps(self._state, self._groups, steps, True, 1)]

    def ban(self, left: int, right: int, offset: int) -> None:
        self._bans.add(left, right)

    def best(self, n: int) -> Array:
        """Return the best steps of the group whose turn it is."""
        state = self._state
        groups = self._groups
        group = choose_group(state, groups, self._min_count)
        if group < 0:
            group = choose_group(state, groups, 1)  # The caller can then tell why there is no step.
        if group < 0:
            return np.zeros(0, STEP)
        heap = state.heap[groups.heap_edges[group] : groups.heap_edges[group + 1]]
        merges = best_merges(state._replace(heap=heap, totals=groups.totals[group : group + 1]), n)
        steps = as_steps(best_of(self._admissions(group), merges, n, state.totals[0]["next_id"]))
        steps["group"] = group
        return steps

    def retreat(self, n_steps: int) -> bool:
        self._bans.lift()
        groups = self._groups
        while n_steps:
            n_steps -= undo_fair_steps(self._state, groups, n_steps)
        groups.char_cursors[:] = 0
        groups.totals["n_entries"] = 0  # Each heap is made anew when its group's turn comes.
        groups.totals["floor"] = ABOVE_ANY_COUNT
        return True

    def _admissions(self, group: int) -> Array:
        waiting = self._state.waiting
        order = self._groups.char_orders[group]
        admissions = waiting[order]
        admissions["count"] = self._groups.char_counts[group, order] * (admissions["count"] > 0)
        first_waiting = self._state.totals[0]["end"] - len(waiting)
        return admissions[(self._state.symbols["id"][first_waiting + order] < 0) & (admissions["count"] > 0)]
