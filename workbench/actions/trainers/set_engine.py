"""The training kernel of Set-BPE.

A token sits in `grid[home, row]`, where `home` is the lowest dimension of its root. The spatial phase
works on the distinct rows, weighted, with rules of offset 0; the temporal phase works on all rows.

No table of pair counts is kept. A rule's gain never rises once both its tokens exist, so an old gain
is an upper bound, and a rule is counted again only when it tops the heap. Each rule is owned by
one of its tokens. A scan of a token's surroundings lists its best few rules; the last of them
bounds all the rest, and calls for a new scan if it ever tops the heap. So memory grows with the
vocabulary, not with its square.
"""

import heapq
from typing import NamedTuple

import numpy as np

from workbench.core.merges import as_rules
from workbench.kernels.jit import helper, inlined, int64, kernel, prefetch
from workbench.support.checks import MAX_VOCAB_ATOMS, MAX_VOCAB_SIZE, Array

_EMPTY = -1
_N_SPARE = 64  # places in the tally for empty cells, one per dimension, so that counting them needs no branch or wait
_RULES_PER_SCAN = 96
Rule = tuple[int, int, int]


class _Board(NamedTuple):
    grid: Array
    weights: Array  # by row; empty in the temporal phase
    episodes: Array  # by row; empty in the spatial phase
    homes: Array  # by token
    spans: Array
    tally: Array  # by token; all zero between scans
    touched: Array


@kernel
def _number_rows(atoms: Array, table: Array, numbers: Array, firsts: Array) -> int:
    """Number the distinct rows, note where each is first met, and return how many there are."""
    n_distinct = 0
    for row in range(len(atoms)):
        key = 0
        for atom in atoms[row]:
            key = (key ^ key >> 31 ^ atom) * 0x2545F4914F6CDD1D
        slot = (key >> 24) & (len(table) - 1)
        while table[slot]:
            n_different = 0
            for dim in range(atoms.shape[1]):
                n_different += atoms[row, dim] != atoms[firsts[table[slot] - 1], dim]
            if n_different == 0:
                break
            slot = (slot + 1) & (len(table) - 1)
        if table[slot] == 0:
            firsts[n_distinct] = row
            n_distinct += 1
            table[slot] = n_distinct
        numbers[row] = table[slot] - 1
    return n_distinct


@kernel
def _list_rows(grid: Array, cursors: Array, rows: Array) -> None:
    """Counts each token in `cursors` if `rows` is empty, and else writes its rows from there on."""
    for column in grid:
        for row, token in enumerate(column):
            if token != _EMPTY:
                if len(rows):
                    rows[cursors[token]] = row
                cursors[token] += 1


@kernel
def _keep_live(board: _Board, token: int, rows: Array) -> int:
    n_live, column = 0, board.grid[board.homes[token]]
    for row in rows:
        rows[n_live] = row
        n_live += column[row] == token
    return n_live


@kernel
def _match(
    board: _Board, left: int, right: int, offset: int, rows: Array, shift: int, matched: Array
) -> tuple[int, int]:
    """Find where a rule fires, among `rows` less `shift`. Returns how many rows, and their weight."""
    lefts, rights = board.grid[board.homes[left]], board.grid[board.homes[right]]
    n_matched = gain = n_passed = 0
    for at in range(len(rows)):
        if at + 24 < len(rows):
            prefetch(rights if shift == 0 else lefts, rows[at + 24] + (offset if shift == 0 else -shift))
        row = rows[at] - shift
        if row < 0 or row + offset >= len(lefts):
            continue
        if rights[row + offset] != right if shift == 0 else lefts[row] != left:  # the less likely side first
            continue
        if lefts[row] != left or rights[row + offset] != right:
            continue
        if offset and board.episodes[row] != board.episodes[row + offset]:
            continue
        if left == right:  # an occurrence may be used up already, as the right of an earlier match
            while n_passed < n_matched and matched[n_passed] + offset < row:
                n_passed += 1
            if n_passed < n_matched and matched[n_passed] + offset == row:
                continue
        matched[n_matched] = row
        n_matched += 1
        gain += 1 if offset else board.weights[row]
    return n_matched, gain


@inlined
def _precedes(count: int, left: int, right: int, offset: int, other: Array) -> bool:
    if count != other[0]:
        return count > other[0]
    return (left << 21 | right) << 16 | offset < (other[1] << 21 | other[2]) << 16 | other[3]


@helper
def _keep_if_among_best(best: Array, count: int, left: int, right: int, offset: int) -> None:
    at = len(best) - 1
    if not _precedes(count, left, right, offset, best[at]):
        return
    while at and _precedes(count, left, right, offset, best[at - 1]):
        for field in range(4):
            best[at, field] = best[at - 1, field]
        at -= 1
    best[at, 0], best[at, 1], best[at, 2], best[at, 3] = count, left, right, offset


@kernel
def _scan(
    board: _Board, token: int, rows: Array, low: int, high: int, n_initial: int, lookahead: int, best: Array
) -> None:
    """Put in `best` (bound, left, right, offset) for the token's best rules with partners `low`..`high` steps away."""
    grid, tally, touched = board.grid, board.tally, board.touched
    for distance in range(low, high + 1):
        if distance == 0 and len(board.episodes):
            continue
        n_touched = 0
        for at, row in enumerate(rows):
            other, ahead = row + distance, rows[min(at + 8, len(rows) - 1)] + distance
            prefetch(board.episodes if distance else board.weights, ahead)
            if other < 0 or other >= grid.shape[1] or (distance and board.episodes[row] != board.episodes[other]):
                continue
            weight = 1 if distance else board.weights[row]
            for dim in range(len(grid)):
                prefetch(grid[dim], ahead)
                slot = grid[dim, other] + _N_SPARE if grid[dim, other] != _EMPTY else dim
                touched[n_touched] = slot
                n_touched += tally[slot] == 0
                tally[slot] += weight
        last_owned = max(token, n_initial - 1) if distance > 0 else token - 1
        for slot in touched[:n_touched]:
            partner, count = int64(slot - _N_SPARE), tally[slot]
            tally[slot] = 0
            if partner < 0 or partner > last_owned or count < best[len(best) - 1, 0]:
                continue
            left, right = (token, partner) if distance > 0 else (partner, token)
            if abs(distance) + board.spans[right] <= lookahead:
                _keep_if_among_best(best, count, left, right, abs(distance))


class _Phase:
    def __init__(self, board: _Board, n_tokens: int, max_offset: int, lookahead: int) -> None:
        self.board, self._n_initial, self._max_offset, self._lookahead = board, n_tokens, max_offset, lookahead
        sizes = np.zeros(n_tokens, np.int64)
        _list_rows(board.grid, sizes, np.empty(0, np.int32))
        rows, ends = np.empty(sizes.sum(), np.int32), np.cumsum(sizes)
        _list_rows(board.grid, ends - sizes, rows)
        self._rows, self._n_live = np.split(rows, ends[:-1]), sizes.tolist()  # rows may hold dead ones
        self._matched = np.empty(board.grid.shape[1], np.int32)
        self._scans: dict[int, Array] = {}
        self._n_scans = [0] * n_tokens
        # (-bound, left, right, offset, owner, its scan, place in that scan or -1, tokens when counted)
        self._heap: list[tuple[int, ...]] = []
        for token in np.flatnonzero(sizes).tolist():
            self._await_scan(token)

    def _await_scan(self, token: int) -> None:
        rows, weights = self._rows[token], self.board.weights
        bound = int(weights[rows].sum()) if len(weights) else len(rows)
        heapq.heappush(self._heap, (-bound, -1, -1, -1, token, 0, -1, -1))

    def _live_rows(self, token: int, slack: float) -> Array:
        rows = self._rows[token]
        if len(rows) > slack * self._n_live[token]:
            rows = self._rows[token] = rows[: _keep_live(self.board, token, rows)]
        return rows

    def _push_scanned(self, owner: int, place: int) -> None:
        count, left, right, offset = self._scans[owner][place].tolist()
        if count:
            heapq.heappush(self._heap, (-count, left, right, offset, owner, self._n_scans[owner], place, -1))

    def _scan(self, token: int, n_rules: int) -> None:
        behind = 0 if token < self._n_initial else min(self._max_offset, self._lookahead - int(self.board.spans[token]))
        best = self._scans[token] = np.zeros((n_rules, 4), np.int64)
        _scan(
            self.board,
            token,
            self._live_rows(token, 1),
            -behind,
            self._max_offset,
            self._n_initial,
            self._lookahead,
            best,
        )
        self._n_scans[token] += 1
        self._push_scanned(token, 0)

    def match(self, left: int, right: int, offset: int) -> tuple[int, int]:
        rarer = left if self._n_live[left] <= self._n_live[right] else right
        shift = 0 if rarer == left else offset
        return _match(self.board, left, right, offset, self._live_rows(rarer, 1.3), shift, self._matched)

    def best(self, n: int, banned: set[Rule]) -> dict[Rule, int]:
        heap, found, exact = self._heap, dict[Rule, int](), []
        while heap and len(found) < n:
            entry = heapq.heappop(heap)
            bound, left, right, offset, owner, scan, place, counted_at = entry
            if scan != self._n_scans[owner]:
                continue
            if left < 0 or place == len(self._scans[owner]) - 1:
                # A longer list each time, so that rules which are taken or banned cannot fill it for ever.
                self._scan(owner, _RULES_PER_SCAN + place + 1)
                continue
            if place >= 0:
                self._push_scanned(owner, place + 1)
            if (left, right, offset) in banned:
                continue
            if counted_at == len(self._rows):
                found[left, right, offset] = -bound
                exact.append(entry)
            elif gain := self.match(left, right, offset)[1]:
                heapq.heappush(heap, (-gain, left, right, offset, owner, scan, -1, len(self._rows)))
        for entry in exact:
            heapq.heappush(heap, entry)
        return found

    def merge(self, left: int, right: int, offset: int) -> int:
        """Returns the gain. With none, nothing changes."""
        (grid, _, _, homes, spans, *_), made = self.board, len(self._rows)
        n_matched, gain = self.match(left, right, offset)
        if gain:
            rows = self._matched[:n_matched].copy()
            homes[made] = homes[left] if offset else min(homes[left], homes[right])
            spans[made] = max(spans[left], offset + spans[right])
            grid[homes[left]][rows] = grid[homes[right]][rows + offset] = _EMPTY
            grid[homes[made]][rows] = made
            self._n_live[left] -= n_matched
            self._n_live[right] -= n_matched
            self._rows.append(rows)
            self._n_live.append(n_matched)
            self._n_scans.append(0)
            self._await_scan(made)
        return gain


class SetEngine:
    """The highest gain wins, then the smallest (left, right, offset)."""

    def __init__(
        self, atoms: Array, ends: Array, bins: tuple[int, ...], lookahead: int, spatial_vocab_size: int
    ) -> None:
        self._ends, self._lookahead, self._spatial_vocab_size = ends, lookahead, spatial_vocab_size
        self._sizes, self._total_size = [1] * sum(bins), 0
        self._banned: set[Rule] = set()
        self._row_numbers, firsts = np.empty((2, len(atoms)), np.int32)
        n_distinct = _number_rows(atoms, np.zeros(2 << len(atoms).bit_length(), np.int32), self._row_numbers, firsts)
        max_tokens = min(sum(bins) + atoms.size, MAX_VOCAB_SIZE) + _N_SPARE + 2
        homes, spans, touched = np.zeros((3, max_tokens), np.int32)
        homes[: sum(bins)], spans[: sum(bins)] = np.repeat(np.arange(len(bins)), bins), 1
        grid, weights = atoms[firsts[:n_distinct]].T.copy(), np.bincount(self._row_numbers).astype(np.int32)
        board = _Board(grid, weights, weights[:0], homes, spans, np.zeros(max_tokens, np.int64), touched)
        self._phase, self._is_spatial = _Phase(board, sum(bins), 0, lookahead), True

    def _temporal_phase(self) -> _Phase:
        board, lengths = self._phase.board, np.diff(self._ends, prepend=0)
        episodes = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
        board = board._replace(grid=board.grid.take(self._row_numbers, 1), weights=episodes[:0], episodes=episodes)
        return _Phase(board, len(self._sizes), min(self._lookahead, int(lengths.max())) - 1, self._lookahead)

    def _has_spatial_budget(self) -> bool:
        return self._is_spatial and len(self._sizes) < self._spatial_vocab_size

    def best(self, n: int) -> Array:
        if self._is_spatial and not (self._has_spatial_budget() and self._phase.best(1, self._banned)):
            self._phase, self._is_spatial = self._temporal_phase(), False
        return as_rules((*rule, gain, len(self._sizes)) for rule, gain in self._phase.best(n, self._banned).items())

    def advance(self, n_steps: int, min_count: int) -> Array:
        return self.apply(self.best(min(n_steps, 1)))

    def apply(self, rules: Array) -> Array:
        """Forcing a temporal rule ends the spatial phase."""
        for left, right, offset, *_ in rules[:1].tolist():
            size = self._sizes[left] + self._sizes[right]
            if offset:
                allowed = offset + self._phase.board.spans[right] <= self._lookahead
            else:
                allowed = left != right and self._has_spatial_budget()
            if allowed and self._total_size + size <= MAX_VOCAB_ATOMS:
                phase = self._temporal_phase() if offset and self._is_spatial else self._phase
                if gain := phase.merge(left, right, offset):
                    self._phase, self._is_spatial = phase, offset == 0
                    self._sizes.append(size)
                    self._total_size += size
                    return as_rules([(left, right, offset, gain, len(self._sizes) - 1)])
        return as_rules()

    def ban(self, left: int, right: int, offset: int) -> None:
        self._banned.add((left, right, offset))
