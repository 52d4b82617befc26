"""The training engine of Set-BPE. `board.py` says how the corpus lies.

No table of pair counts is kept. A rule's gain never rises once both its tokens exist, so an old gain
is an upper bound. It is counted again only if it tops the heap, and either token has lost a row since. Each rule
is owned by one of its tokens. A scan of a token's surroundings lists its best few rules; the last of them
bounds all the rest, and calls for a new scan if it ever tops the heap. So memory grows with the
vocabulary, not with its square.
"""

import heapq
from collections.abc import Iterable

import numpy as np

from workbench.actions.set_bpe.board import (
    BAND,
    EMPTY,
    PLACED,
    Board,
    apply_rule,
    keep_live,
    list_placed,
    list_rows,
    match_rule,
    number_rows,
    scan_token,
)
from workbench.core.merges import as_rules
from workbench.core.task import Pair
from workbench.kernels.hashing import empty_slots
from workbench.kernels.jit import with_fixed_types
from workbench.support.arrays import Array
from workbench.support.limits import MAX_VOCAB_ATOMS, MAX_VOCAB_SIZE

_RULES_PER_SCAN = 16
_STEPS_PER_CALL = 32
_SLACK = 1.3  # A token's dead rows are dropped before matching once it lists this many for each live one.
_NONE = -1

_Entry = tuple[int, int, int, int, int, int, int, int]
"""An entry of the heap is (-bound, left, right, offset, owner, its scan, place in that scan, tokens when counted).

An entry that awaits a scan has no rule, and one that was counted on its own has no place.
It is wider than the shared heap's integers.
"""


def _with_lists(board: Board, n_tokens: int) -> tuple[Board, list[Array]]:
    """Return the board with the tokens of its grid listed by row, and the rows of each token."""
    n_placed = np.count_nonzero(board.grid != EMPTY)
    board = board._replace(placed=np.empty(n_placed + 1, PLACED), row_edges=np.zeros(board.grid.shape[1] + 1, np.int32))
    sizes = np.zeros(n_tokens, np.int64)
    list_placed(board, sizes)
    ends = np.cumsum(sizes)
    rows = np.empty(n_placed, np.int32)
    list_rows(board.placed[:n_placed], ends - sizes, rows)
    return board, np.split(rows, ends[:-1])


class _Phase:
    """The search for rules on one board."""

    def __init__(self, board: Board, n_tokens: int, max_offset: int, lookahead: int) -> None:
        board, self._rows = _with_lists(board, n_tokens)  # A token's rows may include dead ones.
        self.board = board
        self.is_spatial = len(board.weights) > 0
        self._n_initial = n_tokens
        self._max_offset = max_offset
        self._lookahead = lookahead
        self._n_live = [len(rows) for rows in self._rows]
        self._matched = np.empty(board.grid.shape[1], np.int32)
        self._match_rule = with_fixed_types(match_rule, [board], 0, 0, 0, self._matched, 0, self._matched)
        self._scans: dict[int, tuple[Array, int]] = {}  # by owner: its rules, and the tokens then
        self._n_scans = [0] * n_tokens
        self._changed_at = [0] * n_tokens  # how many tokens there were once each had last lost a row
        self._heap: list[_Entry] = []
        for token, n_live in enumerate(self._n_live):
            if n_live:
                self._await_scan(token)

    def _await_scan(self, token: int) -> None:
        rows = self._rows[token]
        bound = int(self.board.weights[rows].sum()) if self.is_spatial else len(rows)
        heapq.heappush(self._heap, (-bound, _NONE, _NONE, _NONE, token, 0, _NONE, _NONE))

    def _live_rows(self, token: int, slack: float) -> Array:
        rows = self._rows[token]
        if len(rows) > slack * self._n_live[token]:
            self._rows[token] = rows[: keep_live(self.board, token, rows)]
        return self._rows[token]

    def _push_scanned(self, owner: int, place: int) -> None:
        rules, counted_at = self._scans[owner]
        count, left, right, offset = rules[place].tolist()
        if count:
            counted_at = _NONE if left == right else counted_at  # A scan counts overlaps too.
            heapq.heappush(self._heap, (-count, left, right, offset, owner, self._n_scans[owner], place, counted_at))

    def _scan(self, token: int, n_rules: int) -> None:
        behind = 0
        if token >= self._n_initial:
            behind = min(self._max_offset, self._lookahead - int(self.board.spans[token]))
        rows = self._live_rows(token, 1)
        best = np.zeros((n_rules, 4), np.int64)
        scan_token(self.board, token, rows, -behind, self._max_offset, self._n_initial, self._lookahead, best)
        self._scans[token] = best, len(self._rows)
        self._n_scans[token] += 1
        self._push_scanned(token, 0)

    def _match(self, left: int, right: int, offset: int) -> tuple[int, int]:
        """Return how many rows the rule fires in, and its gain. The search goes by the rarer token."""
        rarer, shift = (left, 0) if self._n_live[left] <= self._n_live[right] else (right, offset)
        return self._match_rule(left, right, offset, self._live_rows(rarer, _SLACK), shift, self._matched)

    def best(self, n: int, banned: set[Pair]) -> dict[Pair, int]:
        """Return the best rules in order, with their gains."""
        heap = self._heap
        n_tokens = len(self._rows)
        found: dict[Pair, int] = {}
        exact = []
        while heap and len(found) < n:
            bound, left, right, offset, owner, scan, place, counted_at = heapq.heappop(heap)
            if scan != self._n_scans[owner]:
                continue
            if left == _NONE or place == len(self._scans[owner][0]) - 1:
                # The list is longer each time, so that rules which are taken or banned cannot fill it for ever.
                self._scan(owner, _RULES_PER_SCAN + place + 1)
                continue
            if place != _NONE:
                self._push_scanned(owner, place + 1)
            if (left, right, offset) in banned:
                continue
            if counted_at >= max(self._changed_at[left], self._changed_at[right]):
                found[left, right, offset] = -bound
                exact.append((bound, left, right, offset, owner, scan, _NONE, counted_at))
                continue
            _, gain = self._match(left, right, offset)
            if gain:
                heapq.heappush(heap, (-gain, left, right, offset, owner, scan, _NONE, n_tokens))
        for entry in exact:
            heapq.heappush(heap, entry)
        return found

    def merge(self, left: int, right: int, offset: int) -> int:
        """Apply a rule, and return its gain. If it has none, nothing changes."""
        n_matched, gain = self._match(left, right, offset)
        if gain == 0:
            return 0
        made = len(self._rows)
        rows = self._matched[:n_matched].copy()
        apply_rule(self.board, left, right, offset, made, rows)
        self._n_live[left] -= n_matched
        self._n_live[right] -= n_matched
        self._rows.append(rows)
        self._n_live.append(n_matched)
        self._n_scans.append(0)
        self._changed_at.append(0)
        self._changed_at[left] = self._changed_at[right] = len(self._rows)
        self._await_scan(made)
        return gain


def _spatial_board(atoms: Array, bins: tuple[int, ...]) -> tuple[Board, Array]:
    """Return a board of the distinct rows, and int32[steps] that says which of them each step is."""
    row_numbers, firsts = np.empty((2, len(atoms)), np.int32)
    n_distinct = number_rows(atoms, empty_slots(len(atoms)), row_numbers, firsts)
    distinct_rows = atoms[firsts[:n_distinct]]
    n_atoms = sum(bins)
    max_tokens = min(n_atoms + atoms.size, MAX_VOCAB_SIZE) + 2
    homes, spans = np.zeros((2, max_tokens), np.int32)
    tally, touched = np.zeros((2, max_tokens * BAND), np.int32)
    homes[:n_atoms] = np.repeat(np.arange(len(bins)), bins)
    spans[:n_atoms] = 1
    board = Board(
        grid=distinct_rows.T.copy(),
        placed=np.zeros(0, PLACED),
        row_edges=np.zeros(0, np.int32),
        weights=np.bincount(row_numbers).astype(np.int32),
        episodes=np.zeros(0, np.int32),
        episode_edges=np.zeros(0, np.int64),
        homes=homes,
        spans=spans,
        tally=tally,
        touched=touched,
    )
    return board, row_numbers


class SetEngine:
    """Finds the merges of both phases. The highest gain wins, then the smallest (left, right, offset)."""

    def __init__(
        self, atoms: Array, ends: Array, bins: tuple[int, ...], lookahead: int, spatial_vocab_size: int
    ) -> None:
        """`atoms` is int32[steps, dimensions], -1 where absent, and `ends` is int64[episodes], in steps."""
        self._ends = ends
        self._lookahead = lookahead
        self._spatial_vocab_size = spatial_vocab_size
        self._sizes = [1] * sum(bins)  # each token's size, in cells
        self._total_size = 0
        self._banned: set[Pair] = set()
        board, self._row_numbers = _spatial_board(atoms, bins)
        self._phase = _Phase(board, sum(bins), 0, lookahead)

    def _temporal_phase(self) -> _Phase:
        spatial = self._phase.board
        lengths = np.diff(self._ends, prepend=0)
        board = spatial._replace(
            grid=spatial.grid.take(self._row_numbers, axis=1),
            weights=np.zeros(0, np.int32),
            episodes=np.repeat(np.arange(len(lengths), dtype=np.int32), lengths),
            episode_edges=np.append(0, self._ends),
        )
        max_offset = min(self._lookahead, int(lengths.max())) - 1
        return _Phase(board, len(self._sizes), max_offset, self._lookahead)

    def _has_spatial_budget(self) -> bool:
        return self._phase.is_spatial and len(self._sizes) < self._spatial_vocab_size

    def _allows(self, left: int, right: int, offset: int) -> bool:
        if offset:
            return offset + self._phase.board.spans[right] <= self._lookahead
        return left != right and self._has_spatial_budget()

    def _best(self, n: int) -> dict[Pair, int]:
        if self._phase.is_spatial:
            if self._has_spatial_budget() and (gains := self._phase.best(max(n, 1), self._banned)):
                return gains
            self._phase = self._temporal_phase()
        return self._phase.best(n, self._banned)

    def best(self, n: int) -> Array:
        next_id = len(self._sizes)
        return as_rules((*rule, gain, next_id) for rule, gain in self._best(n).items())[:n]

    def advance(self, n_steps: int, min_count: int) -> Array:
        return self._take_all(rule for _ in range(min(n_steps, _STEPS_PER_CALL)) for rule in self._best(1))

    def apply(self, rules: Array) -> Array:
        return self._take_all(rules[["left", "right", "offset"]][:_STEPS_PER_CALL].tolist())

    def _take_all(self, rules: Iterable[Pair]) -> Array:
        """Take rules up to the first that cannot be taken. Forcing a temporal rule ends the spatial phase."""
        taken = []
        for left, right, offset in rules:
            size = self._sizes[left] + self._sizes[right]
            if not self._allows(left, right, offset) or self._total_size + size > MAX_VOCAB_ATOMS:
                break
            phase = self._temporal_phase() if offset and self._phase.is_spatial else self._phase
            gain = phase.merge(left, right, offset)
            if gain == 0:
                break
            self._phase = phase
            taken.append((left, right, offset, gain, len(self._sizes)))
            self._sizes.append(size)
            self._total_size += size
        return as_rules(taken)

    def retreat(self, n_steps: int) -> bool:
        return False

    def ban(self, left: int, right: int, offset: int) -> None:
        self._banned.add((left, right, offset))
