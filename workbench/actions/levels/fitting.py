"""Choosing each dimension's order and levels from a recording, and the layout where one is needed."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Unpack

import numpy as np

from workbench.actions.bounded import Survey
from workbench.actions.checks import by_name, per_dimension
from workbench.actions.episodes import Episodes
from workbench.actions.habits import Habits
from workbench.actions.levels.kernels import Ladders
from workbench.actions.quantizer import MARGIN, checked_order
from workbench.actions.robot import rotations
from workbench.actions.robot.bounds import has_two_values
from workbench.actions.robot.declaring import Kinds
from workbench.actions.robot.robot import TURN, Rotation, wrapped
from workbench.support.arrays import Array
from workbench.support.checks import true_or_false
from workbench.support.limits import MAX_BINS
from workbench.support.messages import InputError, Setting

_SPACING = 2 * (1 - 2**-20)  # Levels are a hair under two bounds apart, so that rounding stays within the bound.
_SAMPLED_EPISODES = 50
_SAMPLED_STEPS = 2000
_LEVELS_PER_BIT = 1000  # A level has a cost, since it takes a token's place.
_ANCHOR_ATOMS = 768  # All dimensions together may spend this many atoms on levels that only anchors need.
_CARRIED_BY_ROTATION = 2  # One axis may inherit the errors of all three.


class _Fit(NamedTuple):
    """The choice for one dimension."""

    levels: Array
    order: int
    has_unused_zero: bool = False


class LevelFitter(Survey):
    """A survey that goes on to work out the arguments and the habits of the `Quantizer` that covers its recording.

    A recording of plain values that is given a start needs no layout, unless it is to share a vocabulary.
    """

    def __init__(
        self,
        episodes: object,
        max_error: object = None,
        order: object = None,
        horizon: int | None = None,
        needs_start: bool = True,
        **kinds: Unpack[Kinds],
    ) -> None:
        super().__init__(episodes, max_error, **kinds)
        self._orders = per_dimension(Setting("order"), by_name(self.episodes.names, order, "order"), self.robot.n_dims)
        self._needs_start = true_or_false(Setting("needs_start"), needs_start)
        self._horizon = self.batch_horizon if horizon is None and not needs_start else horizon
        self._offset_bounds = self.robot.offset_bounds(self.bounds)

    def fit(self, *, is_shared: bool) -> tuple[dict[str, Any], Habits]:
        has_layout = is_shared or not self._needs_start or not self.robot.is_plain
        settled = {dim: _Fit(np.zeros(1), 0) for dim in self.constant_dims if has_layout}
        for rotation in self.robot.rotations:
            settled |= self._fit_rotation(rotation)
        fits = [settled.get(dim) or self._fit_dimension(dim, kind) for dim, kind in enumerate(self.robot.kinds)]
        layout = self._lay_out(fits) if has_layout else None
        levels, orders, has_unused_zero = zip(*fits, strict=True)
        arguments = self.arguments() | {"levels": levels, "order": orders, "horizon": self._horizon, "layout": layout}
        return arguments, self.habits._replace(unused_zeros=tuple(np.flatnonzero(has_unused_zero).tolist()))

    def _fit_dimension(self, dim: int, kind: str) -> _Fit:
        """Fit a dimension that is no part of a rotation.

        Order 2 is never chosen unasked, since there a policy's mistake grows with every step.
        """
        if kind == "binary":
            return _Fit(np.array([0.0, 1.0]), 0)
        series = [episode[:, dim] for episode in self.episodes]
        order = None if self._orders[dim] is None else checked_order(self._orders[dim])
        if kind == "delta":  # Its own values are already the moves of its sum.
            return self._fit_series(dim, [np.cumsum(np.append(0, each)) for each in series], [order or 1])
        if kind == "angle" and order == 0:
            return self._fit_series(dim, [wrapped(each - self.middle[dim]) for each in series], [0])
        if kind == "angle":
            return self._fit_series(dim, [np.unwrap(each) for each in series], [order or 1])
        values = np.concatenate(series)
        if has_two_values(values):
            low, high = values.min(), values.max()
            return _Fit(_without_negative_zero(np.unique([low, 0, high])), 0, has_unused_zero=0 not in (low, high))
        return self._fit_series(dim, series, [0, 1] if order is None else [order])

    def _fit_rotation(self, rotation: Rotation) -> dict[int, _Fit]:
        asked = [checked_order(self._orders[dim]) for dim in rotation.dims if self._orders[dim] is not None]
        check_one_order(rotation, asked)
        order = asked[0] if asked else 1
        middle = rotation.read(self.middle)
        paths = [_rotation_path(rotation.read(episode), middle, order) for episode in self.episodes]
        fits = {dim: _Fit(np.zeros(1), order) for dim in rotation.dims}
        for axis, dim in enumerate(rotation.axes):
            fits[dim] = self._fit_series(dim, [path[:, axis] for path in paths], [order], _CARRIED_BY_ROTATION)
        return fits

    def _fit_series(self, dim: int, series: list[Array], orders: Sequence[int], carried: int = 1) -> _Fit:
        """Fit evenly spaced levels to a dimension's offsets in each episode, at the cheapest of some orders.

        `carried` multiplies what the errors of earlier steps may add to a move.
        """
        bound = float(self._offset_bounds[dim])
        spacing = _SPACING * bound
        fits = []
        for order in orders:
            moves = _moves(series, order)
            if order == 2 and self._horizon:  # A chunk may start, or be padded, at full speed.
                fastest = np.abs(_moves(series, 1)).max()
                moves = np.append(moves, [-fastest, fastest])
            slack = MARGIN * np.ptp(moves) + carried * (2**order - 1) * bound
            first = np.rint(min(moves.min() - slack, 0) / spacing)
            last = np.rint(max(moves.max() + slack, 0) / spacing)
            if last - first < MAX_BINS:
                fits.append(_Fit(_without_negative_zero(np.arange(first, last + 1) * spacing), order))
        if not fits:
            raise InputError(
                f"dimension {dim} ({self.episodes.names[dim]}): ",
                Setting("max_error", float(f"{bound:g}")),
                f" needs more than {MAX_BINS:,} levels; allow more, or use another ",
                Setting("order"),
            )
        return fits[0] if len(fits) == 1 else min(fits, key=lambda fit: _cost(fit, series, self._horizon))

    def _lay_out(self, fits: list[_Fit]) -> dict[str, Any]:
        """Return the layout. Without a start, the fits of the dimensions that need an anchor are replaced."""
        robot = self.robot
        absent = sorted([*self.constant_dims, *robot.idle_dims])
        anchors = [0] * robot.n_dims
        relative = [dim for dim, fit in enumerate(fits) if fit.order and dim not in absent and dim not in robot.deltas]
        if not self._needs_start:
            for dim in relative:
                fits[dim], anchors[dim] = self._anchored(dim, fits[dim], _ANCHOR_ATOMS // len(relative))
        return self.layout() | {"absent": absent, "anchors": anchors, "columns": None}

    def _anchored(self, dim: int, fit: _Fit, n_allowed: int) -> tuple[_Fit, int]:
        """Return levels that reach the whole range once they are multiplied by a factor, and that factor.

        The first step makes up what the anchor misses, and that is also how a chunk starts in the range's margin.
        A factor of 1 leaves nothing to make up, which saves a token. Where that needs too many atoms, the fewest do.
        """
        is_rotation = self.robot.kinds[dim] == "rotation"
        spacing = _SPACING * self._offset_bounds[dim]
        extent = self.extents[dim]
        half = min(extent, TURN / 2) if is_rotation else extent / 2  # A rotation's middle may be off centre.
        n_spacings = max(math.ceil(half / spacing), 1)
        n_with_margin = math.ceil((1 + 2 * MARGIN) * n_spacings)
        lowest, highest = np.rint(fit.levels[[0, -1]] / spacing).astype(int).tolist()
        n_at_hand = max(min(-lowest, highest), math.isqrt(n_spacings) + 1)
        factor = 1 if 2 * n_spacings < n_allowed else math.ceil(n_spacings / n_at_hand)
        n_each_side = max(math.ceil(n_spacings / factor), math.ceil(n_with_margin / (factor + 1)), factor)
        levels = np.arange(min(lowest, -n_each_side), max(highest, n_each_side) + 1) * spacing
        return _Fit(levels, fit.order), factor


def check_one_order(rotation: Rotation, orders: Sequence[int]) -> None:
    if len(set(orders)) > 1:
        raise InputError(f"the dimensions {rotation.dims} are one rotation, so they must have one ", Setting("order"))


def _rotation_path(quaternions: Array, middle: Array, order: int) -> Array:
    """Return the rotation vectors from the middle at order 0, and else the running sum of those from step to step."""
    if order == 0:
        return rotations.shortest_turn(middle, quaternions)
    before = np.concatenate([quaternions[:1], quaternions[:-1]])
    return np.cumsum(rotations.shortest_turn(before, quaternions), axis=0)


def _moves(series: list[Array], order: int) -> Array:
    """Return what an exact reconstruction would have to quantize, starting at rest from each first value."""
    return np.concatenate([np.diff(each, order, prepend=[each[0]] * order) for each in series])


def _without_negative_zero(levels: Array) -> Array:
    return levels + 0.0


def _cost(fit: _Fit, series: list[Array], horizon: int | None) -> float:
    """Return the bits that a cell takes on a sample, plus a little for each level."""
    ladders = Ladders.of([fit.levels], [fit.order])
    stride = len(series) // _SAMPLED_EPISODES + 1
    sample = Episodes([each[:_SAMPLED_STEPS, None] for each in series[::stride]])
    cells = []
    for actions, start, _ in sample.chunks(horizon):
        cells.append(np.empty(actions.shape, np.int64))
        ladders.follow(start.copy(), cells[-1], actions.copy())
    _, counts = np.unique(np.concatenate(cells), return_counts=True)
    shares = counts / counts.sum()
    return float(-(shares * np.log2(shares)).sum()) + len(fit.levels) / _LEVELS_PER_BIT
