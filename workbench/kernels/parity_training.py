"""The training engine for parity-aware BPE. `parity_merging.py` explains its state."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from workbench.core.merges import STEP, as_steps
from workbench.kernels.pair_sequences import Sequences
from workbench.kernels.pair_state import ENTRY, find_pair, list_positions
from workbench.kernels.pair_training import BANNED, Symbols, best_merges, best_of, empty_state, with_pairs
from workbench.kernels.parity_merging import Groups, adopt, choose_group, take_fair_steps
from workbench.support.arrays import Array


class Part(NamedTuple):
    """One group's training text or parallel text."""

    cell_end: int  # where it ends among the sequences
    n_tokens: int  # weighted, with a waiting character as one
    n_bytes: int
    char_counts: Array  # by waiting character


class ParityEngine:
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
        cell_edges = [1, *(part.cell_end for part in parts)]
        pair_edges = [1]
        for number in range(len(parts)):
            state = with_pairs(state, cell_edges[number], cell_edges[number + 1])
            pair_edges.append(int(state.totals[0]["n_pairs"]))
        list_positions(state)
        heap_edges = 3 * (np.array(cell_edges[: n_groups + 1]) - 1)  # a cell has at most three pairs in its life
        self._state = state._replace(heap=np.empty(heap_edges[-1] + 1, ENTRY))
        totals = np.repeat(state.totals, n_groups)
        totals["floor"] = 1
        char_counts = np.array([part.char_counts for part in parts], np.int64)
        self._groups = Groups(
            part_of_pair=np.zeros(len(state.pairs), np.int32),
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
        for number in range(len(parts)):
            adopt(self._state, self._groups, number, pair_edges[number], pair_edges[number + 1])

    def advance(self, n_steps: int, min_count: int) -> Array:
        steps = np.zeros(n_steps, STEP)
        return steps[: take_fair_steps(self._state, self._groups, steps, False, min_count)]

    def apply(self, rules: Array) -> Array:
        steps = as_steps(rules)
        return steps[: take_fair_steps(self._state, self._groups, steps, True, 1)]

    def ban(self, left: int, right: int, offset: int) -> None:
        twins = np.empty(len(self._groups.n_tokens), np.int64)
        self._state.pairs["count"][twins[: find_pair(self._state, left, right, twins)]] = BANNED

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
        return False

    def _admissions(self, group: int) -> Array:
        waiting = self._state.waiting
        order = self._groups.char_orders[group]
        admissions = waiting[order]
        admissions["count"] = self._groups.char_counts[group, order] * (admissions["count"] > 0)
        first_waiting = self._state.totals[0]["end"] - len(waiting)
        return admissions[(self._state.symbols["id"][first_waiting + order] < 0) & (admissions["count"] > 0)]
