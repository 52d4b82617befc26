"""The training kernels of Set-BPE: finding and counting tokens on a board.

A token sits in `grid[home, row]`, where `home` is the lowest dimension of its root, so one read tells whether it is
there. Most of the grid is soon empty, so `placed` lists the same tokens row by row, and a scan reads that. The spatial
phase works on the distinct rows, weighted, with rules of offset 0; the temporal phase works on all rows.
A token's `rows` are int32 and rising.
"""

from typing import NamedTuple

import numpy as np

from workbench.kernels.hashing import MIX
from workbench.kernels.intrinsics import prefetch
from workbench.kernels.jit import helper, inlined, int64, kernel, uint64
from workbench.support.arrays import Array

EMPTY = -1
BAND = 16  # the distances that a scan counts in one pass
PLACED = np.dtype([("token", np.int32), ("row", np.int32)])
_COUNT, _LEFT, _RIGHT, _OFFSET = range(4)  # the columns of a list of best rules


class Board(NamedTuple):
    """The corpus as it is tokenized now, and room for a scan to count in."""

    grid: Array  # int32[dimensions, rows]
    placed: Array  # PLACED[tokens at first]; a token that is merged away leaves EMPTY
    row_edges: Array  # int32[rows + 1], in `placed`
    weights: Array  # int32[rows]; empty in the temporal phase
    episodes: Array  # int32[rows]: the episode of each row; empty in the spatial phase
    episode_edges: Array  # int64[episodes + 1], in rows
    homes: Array  # int32[tokens]
    spans: Array  # int32[tokens], in steps
    tally: Array  # int32[(1 + tokens) * BAND], by partner and distance; all zero between scans
    touched: Array  # int32, as long: the places of the tally that a scan has raised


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
def list_placed(board: Board, n_rows_of: Array) -> None:
    """Fill in `placed` and `row_edges` from the grid, and count each token in `n_rows_of`, int64[tokens]."""
    n_placed = 0
    for row in range(board.grid.shape[1]):
        for dim in range(len(board.grid)):
            token = board.grid[uint64(dim), uint64(row)]
            board.placed[uint64(n_placed)]["token"] = token  # It is written in any case, to save a branch.
            board.placed[uint64(n_placed)]["row"] = row
            n_placed += token != EMPTY
        board.row_edges[uint64(row + 1)] = n_placed
    for entry in board.placed[:n_placed]:
        n_rows_of[entry["token"]] += 1


@kernel
def list_rows(placed: Array, cursors: Array, rows: Array) -> None:
    """Write each token's rows from its place in `cursors`, int64[tokens], on."""
    for entry in placed:
        rows[cursors[entry["token"]]] = entry["row"]
        cursors[entry["token"]] += 1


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
    n_likely = 0
    for at in range(len(rows)):
        row = rows[uint64(at)]
        place = min(uint64(row + to_partner), uint64(len(partners) - 1))  # The next loop drops what is out of range.
        matched[uint64(n_likely)] = row - shift
        n_likely += partners[place] == partner

    n_matched = 0
    n_passed = 0
    gain = 0
    for row in matched[:n_likely]:
        if row < 0 or row + offset >= len(lefts):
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


@helper
def _replace(board: Board, row: int, old: int, new: int) -> None:
    at = board.row_edges[row]
    while board.placed[at]["token"] != old:
        at += 1
    board.placed[at]["token"] = new
    board.grid[board.homes[old], row] = EMPTY


@kernel
def apply_rule(board: Board, left: int, right: int, offset: int, made: int, rows: Array) -> None:
    """Put a new token in the rows where its rule fires."""
    homes = board.homes
    homes[made] = homes[left] if offset else min(homes[left], homes[right])
    board.spans[made] = max(board.spans[left], offset + board.spans[right])
    for row in rows:
        _replace(board, int64(row), left, made)
        _replace(board, row + offset, right, int64(EMPTY))
        board.grid[homes[made], row] = made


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


@inlined
def _count_partners(board: Board, rows: Array, low: int, high: int) -> int:
    """Tally the tokens that are `low`..`high` steps from these rows. Return how many places of the tally it raised."""
    tally = board.tally
    n_touched = 0
    for at, row in enumerate(rows):
        later = rows[uint64(min(at + 16, len(rows) - 1))]
        prefetch(board.row_edges, later)
        prefetch(board.episodes, later)
        soon = board.row_edges[uint64(rows[uint64(min(at + 8, len(rows) - 1))])]
        for line in range(-1, 3):
            prefetch(board.placed, soon + 8 * line)

        first, stop, weight = int64(row), row + 1, 1
        if len(board.weights):
            weight = board.weights[uint64(row)]
        else:
            episode = board.episodes[uint64(row)]
            start, end = board.episode_edges[episode], board.episode_edges[episode + 1]
            first = min(max(row + low, start), end)
            stop = min(max(row + high + 1, start), end)
        for place in range(board.row_edges[uint64(first)], board.row_edges[uint64(stop)]):
            entry = board.placed[uint64(place)]
            slot = uint64((entry["token"] + 1) * BAND + entry["row"] - row - low)
            board.touched[uint64(n_touched)] = slot
            n_touched += tally[slot] == 0
            tally[slot] += weight
    return n_touched


@kernel
def scan_token(
    board: Board, token: int, rows: Array, low: int, high: int, n_initial: int, lookahead: int, best: Array
) -> None:
    """List the token's best rules with partners `low`..`high` steps away.

    `best` is int64[rules, 4], all zero at first, and gets (a bound on the gain, left, right, offset).
    """
    is_temporal = len(board.episodes) > 0
    for band_low in range(low, high + 1, BAND):
        n_touched = _count_partners(board, rows, band_low, min(band_low + BAND - 1, high))

        # Keep the best of the rules that this token owns, and clear the tally.
        for slot in board.touched[:n_touched]:
            count = int64(board.tally[uint64(slot)])
            board.tally[uint64(slot)] = 0
            if count < best[len(best) - 1, _COUNT]:
                continue
            partner = slot // BAND - 1
            distance = band_low + slot % BAND
            last_owned = max(token, n_initial - 1) if distance > 0 else token - 1
            if partner == EMPTY or partner > last_owned or (distance == 0 and is_temporal):
                continue
            left, right = (token, partner) if distance > 0 else (partner, token)
            if abs(distance) + board.spans[right] <= lookahead:
                _keep_if_among_best(best, count, left, right, abs(distance))
