"""The levels and the layout of a `RobotGrid`, from a recording."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.actions.quantizers.grid import MARGIN
from workbench.actions.quantizers.level_fitting import Fit, fit_dimension, fit_series, spacing_for
from workbench.actions.quantizers.survey import Survey
from workbench.actions.robot import rotations
from workbench.actions.robot.robot import TURN, Rotation, wrapped
from workbench.support.arrays import Array
from workbench.support.checks import whole_number

_ANCHOR_ATOMS = 768  # what all dimensions together may spend on levels that only anchors need
_CARRIED_BY_ROTATION = 2  # one axis may inherit the errors of all three


def fit_robot(
    found: Survey, orders: Sequence[object], horizon: int | None, needs_start: bool
) -> tuple[list[Fit], dict[str, Any]]:
    """A fit for each dimension, and the layout."""
    robot = found.robot
    absent = sorted([*found.constant_dims, *robot.idle_dims])
    fits = {dim: Fit(np.zeros(1), 0) for dim in found.constant_dims}
    for rotation in robot.rotations:
        fits |= _fit_rotation(found, rotation, orders, horizon)
    for dim, kind in enumerate(robot.kinds):
        if dim not in fits:
            fits[dim] = _fit_kind(found, dim, kind, orders[dim], horizon)

    anchors = [0] * robot.n_dims
    relative = [dim for dim, fit in fits.items() if fit.order and dim not in absent and dim not in robot.deltas]
    if not needs_start:
        for dim in relative:
            fits[dim], anchors[dim] = _anchored(found, dim, fits[dim], _ANCHOR_ATOMS // len(relative))
    layout = {
        "kinds": robot.to_json(),
        "middle": found.ranges.middle.tolist(),
        "absent": absent,
        "anchors": anchors,
        "columns": None,
    }
    return [fits[dim] for dim in range(robot.n_dims)], layout


def _fit_kind(found: Survey, dim: int, kind: str, order: object, horizon: int | None) -> Fit:
    series = [episode[:, dim] for episode in found.episodes]
    bound, place = found.bounds[dim], found.place(dim)
    if kind == "value":
        return fit_dimension(series, bound, order, horizon, place)
    if kind == "binary":
        return Fit(np.array([0.0, 1.0]), 0)
    order = None if order is None else whole_number("order", order, 0, 2)
    if kind == "delta":  # its own values are already the moves of its sum
        sums = [np.cumsum(np.append(0, each)) for each in series]
        return fit_series(sums, bound, [order or 1], horizon, place)
    if order == 0:
        return fit_series([wrapped(each - found.ranges.middle[dim]) for each in series], bound, [0], horizon, place)
    return fit_series([np.unwrap(each) for each in series], bound, [order or 1], horizon, place)


def _fit_rotation(found: Survey, rotation: Rotation, orders: Sequence[object], horizon: int | None) -> dict[int, Fit]:
    asked = {whole_number("order", orders[dim], 0, 2) for dim in rotation.dims if orders[dim] is not None}
    if len(asked) > 1:
        raise ValueError(f"the dimensions {rotation.dims} are one rotation, so they must have one order")
    order = asked.pop() if asked else 1
    paths = [
        _rotation_path(rotation.read(episode), rotation.read(found.ranges.middle), order) for episode in found.episodes
    ]
    bounds = found.robot.offset_bounds(found.bounds)
    fits = {dim: Fit(np.zeros(1), order) for dim in rotation.dims}
    for axis, dim in enumerate(rotation.axes):
        series = [path[:, axis] for path in paths]
        fits[dim] = fit_series(series, bounds[dim], [order], horizon, found.place(dim), _CARRIED_BY_ROTATION)
    return fits


def _rotation_path(quaternions: Array, middle: Array, order: int) -> Array:
    """At order 0 the rotation vectors from the middle, and else the running sum of those from step to step."""
    sources = middle if order == 0 else np.concatenate([quaternions[:1], quaternions[:-1]])
    turns = rotations.to_vectors(rotations.shortest(rotations.between(sources, quaternions)))
    return turns if order == 0 else np.cumsum(turns, axis=0)


def _anchored(found: Survey, dim: int, fit: Fit, n_allowed: int) -> tuple[Fit, int]:
    """Levels that reach the whole range once they are multiplied by a factor, and that factor.

    The first step makes up what the anchor misses, and that is also how a chunk starts in the range's margin.
    A factor of 1 leaves nothing to make up, which saves a token. Where that needs too many atoms, the fewest will do.
    """
    is_rotation = found.robot.kinds[dim] == "rotation"
    spacing = spacing_for(found.robot.offset_bounds(found.bounds)[dim])
    extent = found.ranges.extents[dim]
    half = min(extent, TURN / 2) if is_rotation else extent / 2  # a rotation's middle may be off centre
    n_spacings = max(math.ceil(half / spacing), 1)
    n_with_margin = math.ceil((1 + 2 * MARGIN) * n_spacings)
    lowest, highest = np.rint(fit.levels[[0, -1]] / spacing).astype(int).tolist()
    n_at_hand = max(min(-lowest, highest), math.isqrt(n_spacings) + 1)
    factor = 1 if 2 * n_spacings < n_allowed else math.ceil(n_spacings / n_at_hand)
    n_each_side = max(math.ceil(n_spacings / factor), math.ceil(n_with_margin / (factor + 1)), factor)
    levels = np.arange(min(lowest, -n_each_side), max(highest, n_each_side) + 1) * spacing
    return Fit(levels, fit.order), factor
