"""The ranges of a recording, the default error bounds that follow from them, and the glitches that stretch them."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from workbench.actions.robot import rotations
from workbench.actions.robot.robot import TURN, Robot, wrapped
from workbench.support.arrays import Array
from workbench.support.messages import Setting, warn

RESOLUTION = 1e-6  # Differences below this share of a value's size are the rounding noise of float32.
_DEFAULT_ERROR = 0.005  # the default bound, as a share of a dimension's range
_ORIGIN_DECIMALS = 9  # Rounding keeps the last bits of a machine's linear algebra out of the saved file.

LEAST_FRAMES = 50  # Fewer frames show no pattern.
_GLITCH_FACTOR = 2  # A lone frame is a glitch if it stretches a range by this factor.
_BURST_FACTOR = 5  # Several frames in a row need more, since brisk commands of velocity look alike.
_FRAMES_PER_GLITCH = 1000
_LONGEST_GLITCH = 3  # frames


class Ranges(NamedTuple):
    """The ranges of a recording's values, by each kind's own measure. Each array has an entry for each dimension."""

    middle: Array  # the action in the middle of every range
    extents: Array  # An angle's is the shortest arc that holds it, and a rotation's the diagonal of its box.
    sizes: Array  # the magnitude of the greatest value


def ranges_of(robot: Robot, values: Array) -> Ranges:
    low, high = values.min(axis=0), values.max(axis=0)
    middle = low / 2 + high / 2
    extents = high - low
    sizes = np.abs(high)
    for dim, _ in robot.angles:
        around = np.sort(wrapped(values[:, dim]))
        gaps = np.diff(around, append=around[0] + TURN)
        widest = gaps.argmax()
        extents[dim] = TURN - gaps[widest] if around[-1] > around[0] else 0
        middle[dim] = wrapped(around[widest] - extents[dim] / 2)
        sizes[dim] = np.pi
    for rotation in robot.rotations:
        quaternions = rotation.read(values)
        mean = rotations.mean(quaternions).round(_ORIGIN_DECIMALS)
        vectors = rotations.shortest_turn(mean, quaternions)
        rotation.write(middle, mean)
        extents[list(rotation.dims)] = min(float(np.linalg.norm(np.ptp(vectors, axis=0))), TURN)
        sizes[list(rotation.dims)] = np.pi
    for switch in robot.switches:
        n_high = switch.is_high(values).sum()
        middle[switch.dim] = switch.high if 2 * n_high > len(values) else switch.low
        extents[switch.dim] = switch.high - switch.low
    return Ranges(middle, extents, sizes)


def usual_bound(extent: float, size: float) -> float:
    """Return the default bound of a dimension, to two significant digits."""
    bound = max(_DEFAULT_ERROR * (extent or size or 1), RESOLUTION * size)
    return float(f"{bound:.2g}")


def has_two_values(values: Array) -> Array:
    """Tell, for each dimension of `[frames, dimensions]`, whether it has at most two values."""
    at_an_end = (values == values.min(axis=0)) | (values == values.max(axis=0))
    return at_an_end.all(axis=0)


def warn_of_glitches(
    robot: Robot, episodes: Sequence[Array], values: Array, middle: Array, bounds: Sequence[float], dims: Sequence[int]
) -> None:
    """Warn where a few wild frames set a default bound.

    `values` are the episodes, joined, and `middle` is the middle of their ranges. `dims` have a default bound.
    """
    if len(values) < LEAST_FRAMES:
        return
    starts = np.cumsum([0, *map(len, episodes)])
    mended = list(bounds)
    findings = []
    for group, series in _ranged_series(robot, values, middle, dims):
        glitch = _find_glitch(series, starts)
        if glitch is None:
            continue
        steady, is_lone = glitch
        bound = usual_bound(_extent(steady), abs(steady.max()))
        for dim in group:
            mended[dim] = bound
        frame = int(np.linalg.norm(series - steady, axis=1).argmax())
        number = int(np.searchsorted(starts, frame, "right")) - 1
        shown = ", ".join(f"{value:.4g}" for value in values[frame, group])
        whose = f"dimension {group[0]}" if len(group) == 1 else f"the rotation {tuple(group)}"
        findings.append(
            f"{'a lone frame' if is_lone else 'a short burst'} of {shown} (episode {number}, step "
            f"{frame - starts[number]}) makes the default bound of {whose} {bounds[group[0]]:g} instead of {bound:g}"
        )
    if findings:
        warn(f"{'; '.join(findings)}. Mend the recording, or pass ", Setting("max_error", mended))


def _ranged_series(
    robot: Robot, values: Array, middle: Array, dims: Sequence[int]
) -> Iterator[tuple[list[int], Array]]:
    """Yield the dimensions that share a bound, and the numbers `[frames, axes]` whose extent sets it."""
    kinds = robot.kinds
    for dim in dims:
        if kinds[dim] == "angle":
            yield [dim], wrapped(values[:, [dim]], middle[dim])
        elif kinds[dim] in ("value", "delta"):
            yield [dim], values[:, [dim]]
    for rotation in robot.rotations:
        if rotation.dims[0] in dims:
            yield list(rotation.dims), rotations.shortest_turn(rotation.read(middle), rotation.read(values))


def _find_glitch(series: Array, starts: Array) -> tuple[Array, bool] | None:
    """If a few frames stretch the series, return it without them, and whether each of them stands alone."""
    n_allowed = _LONGEST_GLITCH + len(series) // _FRAMES_PER_GLITCH
    ends = np.partition(series, [n_allowed, -1 - n_allowed], axis=0)[[n_allowed, -1 - n_allowed]]
    if _GLITCH_FACTOR * _extent(ends) >= _extent(series):
        return None
    for length, factor in ((1, _GLITCH_FACTOR), (_LONGEST_GLITCH, _BURST_FACTOR)):
        steady = np.concatenate([_without_bursts(episode, length) for episode in np.split(series, starts[1:-1])])
        if 0 < factor * _extent(steady) < _extent(series):
            return steady, length == 1
    return None


def _extent(series: Array) -> float:
    return math.hypot(*np.ptp(series, axis=0))


def _without_bursts(series: Array, length: int) -> Array:
    """Replace each frame by the median of it and of `length` neighbours on either side."""
    padded = np.pad(series, ((length, length), (0, 0)), "reflect")
    return np.median(sliding_window_view(padded, 2 * length + 1, axis=0), axis=-1)
