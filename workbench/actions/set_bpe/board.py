"""The training kernels of Set-BPE: finding and counting tokens on a board.

A token sits in `grid[home, row]`, where `home` is the lowest dimension of its root. The spatial phase
works on the distinct rows, weighted, with rules of offset 0; the temporal phase works on all rows.
A token's `rows` are int32 and rising.
"""

from typing import NamedTuple

from workbench.kernels.hashing import MIX
from workbench.kernels.intrinsics import prefetch
from workbench.kernels.jit import helper, inlined, int64, kernel
from workbench.support.arrays import Array

EMPTY = -1
N_SPARE = 64  # The tally has a place for each dimension's empty cells, so that counting them needs no branch or wait.
_COUNT, _LEFT, _RIGHT, _OFFSET = range(4)  # the columns of a list of best rules


class Board(NamedTuple):
    """The corpus as it is tokenized now, and room for a scan to count in."""

    grid: Array  # int32[dimensions, rows]
    weights: Array  # int32[rows]; empty in the temporal phase
    episodes: Array  # int32[rows]: the episode of each row; empty in the spatial phase
    homes: Array  # int32[tokens]
    spans: Array  # int32[tokens], in steps
    tally: Array  # int64[N_SPARE + tokens]; all zero between scans
    touched: Array  # int32[N_SPARE + tokens]: the places of the tally that a scan has raised


@kernel
def number_rows(atoms: Array, slots: Array, numbers: Array, firsts: Array) -> int:
    """Number the distinct rows, note where each is first met, and return how many there are.

    `atoms` is int32[steps, dimensions]; `numbers` and `firsts` are int32[steps]. `slots` is laid out as
    the shared hash table is, but searched here, since a key is a whole row and not a pair.
    """
    mask = len(slots) - 1
    n_distinct = 0
    for row in range(len(atoms)):
        key = 0
        for atom in atoms[row]:
            key = int64((key ^ key >> 31 ^ atom) * MIX)
        slot = key >> 24 & mask
        while slots[slot]:
            known = firsts[slots[slot] - 1]
            n_different = 0
            for dim in range(atoms.shape[1]):
                n_different += atoms[row, dim] != atoms[known, dim]
            if n_different == 0:
                break
            slot = (slot + 1) & mask
        if slots[slot] == 0:
            firsts[n_distinct] = row
            n_distinct += 1
            slots[slot] = n_distinct
        numbers[row] = slots[slot] - 1
    return n_distinct


@kernel
def list_rows(grid: Array, cursors: Array, rows: Array) -> None:
    """Count each token in `cursors`, int64[tokens], if `rows` is empty, and else write its rows from there on."""
    for column in grid:
        for row, token in enumerate(column):
            if token != EMPTY:
                if len(rows):
                    rows[cursors[token]] = row
                cursors[token] += 1


@kernel
def keep_live(board: Board, token: int, rows: Array) -> int:
    """Move to the front the rows that still hold the token, and return how many there are."""
    column = board.grid[board.homes[token]]
    n_live = 0
    for row in rows:
        rows[n_live] = row
        n_live += column[row] == token
    return n_live


@kernel
def match_rule(
    board: Board, left: int, right: int, offset: int, rows: Array, shift: int, matched: Array
) -> tuple[int, int]:
    """Put in `matched` where a rule fires. Return how many rows, and their weight.

    `rows` are the left token's if `shift` is 0, and the right token's if it is the offset.
    """
    lefts = board.grid[board.homes[left]]
    rights = board.grid[board.homes[right]]
    # The side that `rows` says nothing about is the less likely to match, so it is tested first.
    partners = lefts if shift else rights
    partner = left if shift else right
    to_partner = -shift if shift else offset
    n_matched = 0
    n_passed = 0
    gain = 0
    for at in range(len(rows)):
        if at + 24 < len(rows):
            prefetch(partners, rows[at + 24] + to_partner)
        row = rows[at] - shift
        if row < 0 or row + offset >= len(lefts):
            continue
        if partners[rows[at] + to_partner] != partner:
            continue
        if lefts[row] != left or rights[row + offset] != right:
            continue
        if offset and board.episodes[row] != board.episodes[row + offset]:
            continue
        if left == right:  # An occurrence may be used up already, as the right of an earlier match.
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
    if count != other[_COUNT]:
        return count > other[_COUNT]
    key = (left << 21 | right) << 16 | offset
    other_key = (other[_LEFT] << 21 | other[_RIGHT]) << 16 | other[_OFFSET]
    return key < other_key


@helper
def _keep_if_among_best(best: Array, count: int, left: int, right: int, offset: int) -> None:
    at = len(best) - 1
    if not _precedes(count, left, right, offset, best[at]):
        return
    while at and _precedes(count, left, right, offset, best[at - 1]):
        for field in range(4):
            best[at, field] = best[at - 1, field]
        at -= 1
    best[at, _COUNT] = count
    best[at, _LEFT] = left
    best[at, _RIGHT] = right
    best[at, _OFFSET] = offset


@kernel
def scan_token(
    board: Board, token: int, rows: Array, low: int, high: int, n_initial: int, lookahead: int, best: Array
) -> None:
    """List the token's best rules with partners `low`..`high` steps away.

    `best` is int64[rules, 4], all zero at first, and gets (a bound on the gain, left, right, offset).
    """
    grid = board.grid
    tally = board.tally
    touched = board.touched
    for distance in range(low, high + 1):
        if distance == 0 and len(board.episodes):
            continue

        # Count the partners at this distance.
        n_touched = 0
        for at, row in enumerate(rows):
            ahead = rows[min(at + 8, len(rows) - 1)] + distance
            prefetch(board.episodes if distance else board.weights, ahead)
            other = row + distance
            if other < 0 or other >= grid.shape[1]:
                continue
            if distance and board.episodes[row] != board.episodes[other]:
                continue
            weight = 1 if distance else board.weights[row]
            for dim in range(len(grid)):
                prefetch(grid[dim], ahead)
                found = grid[dim, other]
                slot = dim if found == EMPTY else found + N_SPARE
                touched[n_touched] = slot
                n_touched += tally[slot] == 0
                tally[slot] += weight

        # Keep the best of the rules that this token owns, and clear the tally.
        last_owned = max(token, n_initial - 1) if distance > 0 else token - 1
        for slot in touched[:n_touched]:
            partner = int64(slot - N_SPARE)
            count = tally[slot]
            tally[slot] = 0
            if partner < 0 or partner > last_owned or count < best[len(best) - 1, _COUNT]:
                continue
            left, right = (token, partner) if distance > 0 else (partner, token)
            if abs(distance) + board.spans[right] <= lookahead:
                _keep_if_among_best(best, count, left, right, abs(distance))
