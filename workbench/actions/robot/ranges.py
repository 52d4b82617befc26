"""Where a recording's values lie, by each kind's own measure, and the error bounds that follow."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from workbench.actions.robot import rotations
from workbench.actions.robot.robot import TURN, Robot, wrapped
from workbench.support.arrays import Array

RESOLUTION = 1e-6  # of a value's size; smaller differences are the rounding noise of float32
_DEFAULT_ERROR = 0.005  # of a dimension's range
_ORIGIN_DECIMALS = 9  # so that a file does not depend on the last bits of a machine's linear algebra


class Ranges(NamedTuple):
    """By dimension."""

    middle: Array  # an action
    extents: Array  # of an angle, the shortest arc that holds it; of a rotation, the diagonal of its box
    sizes: Array  # of the greatest value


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
        vectors = rotations.to_vectors(rotations.shortest(rotations.between(mean, quaternions)))
        rotation.write(middle, mean)
        extents[list(rotation.dims)] = min(float(np.linalg.norm(np.ptp(vectors, axis=0))), TURN)
        sizes[list(rotation.dims)] = np.pi
    for switch in robot.switches:
        n_high = switch.is_high(values).sum()
        middle[switch.dim] = switch.high if 2 * n_high > len(values) else switch.low
        extents[switch.dim] = switch.high - switch.low
    return Ranges(middle, extents, sizes)


def usual_bound(extent: float, size: float) -> float:
    """To two significant digits."""
    bound = max(_DEFAULT_ERROR * (extent or size or 1), RESOLUTION * size)
    return float(f"{bound:.2g}")


def check_rotation_bounds(robot: Robot, bounds: Sequence[float]) -> None:
    for dims, _ in robot.rotations:
        own = [bounds[dim] for dim in dims]
        if len(set(own)) > 1:
            raise ValueError(
                f"a rotation has one bound, an angle in radians, but max_error gives {dims} the bounds {own}"
            )


def has_two_values(values: Array) -> Array:
    """By dimension of `[frames, dimensions]`: whether it has no more."""
    at_an_end = (values == values.min(axis=0)) | (values == values.max(axis=0))
    answers: Array = at_an_end.all(axis=0)
    return answers
