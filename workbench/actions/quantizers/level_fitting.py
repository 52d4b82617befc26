"""Choosing one dimension's order and levels from recordings."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from workbench.actions.episodes import Episodes
from workbench.actions.quantizers.grid import MARGIN
from workbench.actions.quantizers.level_grid import LevelGrid
from workbench.actions.robot.bounds import has_two_values
from workbench.support.arrays import Array
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_BINS

_SPACING = 2 * (1 - 2**-20)  # in error bounds; a hair under two, so that rounding stays within the bound
_SAMPLED_EPISODES = 50
_SAMPLED_STEPS = 2000
_LEVELS_PER_BIT = 1000  # what a level costs, as it takes a token's place


class Fit(NamedTuple):
    levels: Array
    order: int
    has_unused_zero: bool = False


def spacing_for(bound: float) -> float:
    return _SPACING * bound


def fit_dimension(series: list[Array], bound: float, order: object, horizon: int | None, place: str) -> Fit:
    """`series` has a plain dimension's values in each episode. An order of None is chosen here.

    Order 2 is never chosen, since there a policy's mistake grows with every step.
    """
    values = np.concatenate(series)
    orders = [0, 1] if order is None else [whole_number("order", order, 0, 2)]
    if has_two_values(values):
        low, high = values.min(), values.max()
        return Fit(_without_negative_zero(np.unique([low, 0, high])), 0, has_unused_zero=0 not in (low, high))
    return fit_series(series, bound, orders, horizon, place)


def fit_series(
    series: list[Array], bound: float, orders: Sequence[int], horizon: int | None, place: str, carried: int = 1
) -> Fit:
    """Evenly spaced levels, at the cheapest of some orders. `carried` multiplies what earlier errors add to a move."""
    fits = []
    for order in orders:
        levels = _covering_levels(series, bound, order, bool(horizon), carried)
        if levels is not None:
            fits.append(Fit(levels, order))
    if not fits:
        raise ValueError(
            f"{place}: max_error={bound:g} needs more than {MAX_BINS:,} levels; allow more, or use another order"
        )
    return fits[0] if len(fits) == 1 else min(fits, key=lambda fit: _cost(fit, bound, series, horizon))


def _covering_levels(
    series: list[Array], bound: float, order: int, starts_anywhere: bool, carried: int
) -> Array | None:
    """Evenly spaced, through zero. None if there would be too many."""
    moves = _moves(series, order)
    if order == 2 and starts_anywhere:  # a chunk may start, or be padded, at full speed
        fastest = np.abs(_moves(series, 1)).max()
        moves = np.append(moves, [-fastest, fastest])
    carried_error = carried * (2**order - 1) * bound  # what the errors of earlier steps may add to a move
    slack = MARGIN * np.ptp(moves) + carried_error
    spacing = spacing_for(bound)
    first = np.rint(min(moves.min() - slack, 0) / spacing)
    last = np.rint(max(moves.max() + slack, 0) / spacing)
    if last - first < MAX_BINS:
        return _without_negative_zero(np.arange(first, last + 1) * spacing)
    return None


def _moves(series: list[Array], order: int) -> Array:
    """What an exact reconstruction would have to quantize, starting at rest from each first value."""
    return np.concatenate([np.diff(each, order, prepend=[each[0]] * order) for each in series])


def _without_negative_zero(levels: Array) -> Array:
    return levels + 0.0


def _cost(fit: Fit, bound: float, series: list[Array], horizon: int | None) -> float:
    """Bits per cell on a sample, plus a little for each level."""
    grid = LevelGrid([fit.levels], bound, fit.order)
    stride = len(series) // _SAMPLED_EPISODES + 1
    sample = Episodes([each[:_SAMPLED_STEPS, None] for each in series[::stride]])
    cells = np.concatenate([grid.quantize(chunk.actions, chunk.start)[0] for chunk in sample.chunks(horizon)])
    _, counts = np.unique(cells, return_counts=True)
    shares = counts / len(cells)
    bits = float(-(shares * np.log2(shares)).sum())
    return bits + len(fit.levels) / _LEVELS_PER_BIT
