"""Finding the episodes that repeat others: copies, and chunks that were cut from the same steps.

Two chunks overlap if one ends with the steps that the other begins with. So every beginning and every ending of every
episode is hashed, and the hashes are compared. Episodes that merely begin alike, as scripted ones do, are no repeats.
"""

from collections.abc import Sequence

import numpy as np

from workbench.support.arrays import Array, is_among

_LEAST_CHANGES = 3  # Fewer changes may agree by chance.
_LEAST_SHARE = 0.1  # An overlap is this share of an episode's changes, so a long one is not lost for a few steps.
_MOVE_GRID = 1e-4 * 2**0.5  # This share of a range is far above rounding noise, and no round number of steps.
_BASE = 0x9E3779B97F4A7C15  # It is odd, so it has an inverse modulo 2**64.
_HALF_WORD = np.uint64(32)


def find_repeats(episodes: Sequence[Array], others: Sequence[Array]) -> tuple[Array, Array]:
    """Tell, for each episode, whether it is a copy of one of the others or of its end, and whether it overlaps any.

    Holding still repeats nothing, since new episodes do that too. Moves are compared as well as values, so chunks
    that count from their own first action are found too. Only chunks overlap, and most chunks have one length.
    """
    values = np.concatenate([*episodes, *others])
    lengths = np.array([len(each) for each in (*episodes, *others)])
    is_copy, share = _repeated(values.view(np.uint64), lengths, len(episodes))
    if lengths.min() > 1:
        moves = np.diff(values, axis=0) / (_MOVE_GRID * np.ptp(values, axis=0) + np.finfo(float).tiny)
        within = np.delete(np.rint(moves).astype(np.int64), np.cumsum(lengths)[:-1] - 1, axis=0)
        is_shifted_copy, share_of_moves = _repeated(within.view(np.uint64), lengths - 1, len(episodes))
        is_copy |= is_shifted_copy & (share_of_moves > 0)
        share = np.maximum(share, share_of_moves)
    are_chunks = 2 * np.unique(lengths, return_counts=True)[1].max() > len(lengths)
    return is_copy, ~is_copy & (share >= _LEAST_SHARE) & are_chunks


def _repeated(rows: Array, lengths: Array, n_asked: int) -> tuple[Array, Array]:
    """Tell, for each of the first episodes, whether a later one has it whole, and what share of its changes they have.

    `rows` are the steps of all episodes, joined. A change is a step unlike all others so far, counted from the
    episode's beginning or from its end.
    """
    keys = _row_hashes(rows)
    stops = np.cumsum(lengths)
    firsts = stops - lengths
    own_firsts, own_stops = np.repeat(firsts, lengths), np.repeat(stops, lengths)
    sums = np.append(np.uint64(0), np.cumsum(keys * _powers(_BASE, len(keys))))
    inverses = _powers(pow(_BASE, -1, 2**64), len(keys))
    beginnings = (sums[1:] - sums[own_firsts]) * inverses[own_firsts]  # the hash of each step's episode up to there
    endings = (sums[own_stops] - sums[:-1]) * inverses  # the hash of it from there on

    asked, known = slice(stops[n_asked - 1]), slice(stops[n_asked - 1], None)
    in_episode = keys[asked] + own_firsts[asked].astype(np.uint64)  # Only one episode's steps are alike.
    n_before = _n_distinct(in_episode)
    n_before -= n_before[own_firsts[asked]]
    n_after = _n_distinct(in_episode[::-1])[::-1]
    n_after -= n_after[own_stops[asked] - 1]
    n_opening = np.maximum.reduceat(n_before * is_among(beginnings[asked], endings[known]), firsts[:n_asked])
    n_closing = np.maximum.reduceat(n_after * is_among(endings[asked], beginnings[known]), firsts[:n_asked])
    n_in_all = n_after[firsts[:n_asked]]
    is_copy = (n_in_all > 0) & is_among(endings[firsts[:n_asked]], np.append(beginnings[known], endings[known]))
    n_shared = np.minimum(n_opening + n_closing, n_in_all)
    return is_copy, np.where(n_shared >= _LEAST_CHANGES, n_shared / np.maximum(n_in_all, 1), 0)


def _n_distinct(keys: Array) -> Array:
    """Count the distinct keys up to each position."""
    _, first_places = np.unique(keys, return_index=True)
    return np.cumsum(np.bincount(first_places, minlength=len(keys)))


def _row_hashes(rows: Array) -> Array:
    mixed = (rows ^ (rows >> _HALF_WORD)) * np.uint64(_BASE)
    keys = (mixed ^ (mixed >> _HALF_WORD)) @ _powers(_BASE + 2, rows.shape[1]) + np.uint64(1)
    return keys ^ (keys >> _HALF_WORD)


def _powers(base: int, n: int) -> Array:
    """Return the first `n` powers, modulo 2**64."""
    return np.cumprod(np.full(n, base, np.uint64))
