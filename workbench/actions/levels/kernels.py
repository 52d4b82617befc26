"""The kernels that follow actions with levels, measuring each move from the reconstruction.

Quaternions are tuples here. `robot/rotations.py` has the same arithmetic for whole arrays, where Numba is not loaded.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from workbench.kernels.jit import inlined, kernel
from workbench.support.arrays import Array, ends_of

Quaternion = tuple[float, float, float, float]  # x, y, z, w
Vector = tuple[float, float, float]  # a rotation vector


class Ladders(NamedTuple):
    """The levels of all dimensions, as kernels take them."""

    levels: Array  # Dimension d has levels[edges[d]:edges[d + 1]].
    edges: Array
    orders: Array
    n_settling: int  # the number of first steps that leave the velocity at zero

    @classmethod
    def of(cls, levels: Sequence[Array], orders: Sequence[int]) -> "Ladders":
        return cls(np.concatenate(levels), ends_of([0, *map(len, levels)]), np.array(orders), 0)

    def follow(self, start: Array, cells: Array, wanted: Array | None = None) -> Array:
        """Return where cells `[..., steps, dimensions]` lead from starts. Given `wanted`, first set them to follow."""
        reached = np.empty(cells.shape)
        actions = reached if wanted is None else wanted
        if cells.ndim == 2:
            _follow(self, actions[None], start[None], cells[None], wanted is not None, reached[None])
        else:
            _follow(self, actions, start, cells, wanted is not None, reached)
        return reached


@inlined
def nearest_level(levels: Array, move: float) -> int:
    """Return the cell of the level nearest to a move, and the lower of two that are equally near."""
    low = 0
    high = len(levels) - 1
    while low < high:
        middle = (low + high) >> 1
        if move - levels[middle] <= levels[middle + 1] - move:
            high = middle
        else:
            low = middle + 1
    return low


@kernel
def _follow(ladders: Ladders, actions: Array, starts: Array, cells: Array, choose: bool, out: Array) -> None:
    """Reconstruct into `out`. With `choose`, each cell is first set to the level nearest its action.

    `actions`, `cells` and `out` are `[chunks, steps, dimensions]`.
    """
    levels, edges, orders, n_settling = ladders
    for chunk, dim in np.ndindex(starts.shape):
        own_levels = levels[edges[dim] : edges[dim + 1]]
        position = starts[chunk, dim]
        velocity = 0.0
        for step in range(cells.shape[1]):
            predicted = position + velocity if orders[dim] else 0.0
            if choose:
                cells[chunk, step, dim] = nearest_level(own_levels, actions[chunk, step, dim] - predicted)
            level = own_levels[cells[chunk, step, dim]]
            position = predicted + level
            out[chunk, step, dim] = position
            if orders[dim] == 2 and step >= n_settling:
                velocity += level


@inlined
def product(first: Quaternion, second: Quaternion) -> Quaternion:
    x, y, z, w = first
    a, b, c, d = second
    return (
        w * a + x * d + y * c - z * b,
        w * b - x * c + y * d + z * a,
        w * c + x * b - y * a + z * d,
        w * d - x * a - y * b - z * c,
    )


@inlined
def shortest_turn(source: Quaternion, target: Quaternion) -> Vector:
    """Return the rotation vector that leads from one quaternion to another."""
    x, y, z, w = product((-source[0], -source[1], -source[2], source[3]), target)
    sine = math.sqrt(x * x + y * y + z * z)
    scale = math.copysign(2 * math.atan2(sine, abs(w)) / sine, w) if sine else 0.0
    return x * scale, y * scale, z * scale


@inlined
def length_of(vector: Vector) -> float:
    return math.sqrt(vector[0] ** 2 + vector[1] ** 2 + vector[2] ** 2)


@inlined
def quaternion_of(vector: Vector) -> Quaternion:
    angle = length_of(vector)
    scale = math.sin(angle / 2) / angle if angle else 0.0
    return vector[0] * scale, vector[1] * scale, vector[2] * scale, math.cos(angle / 2)


@inlined
def quaternion_at(path: Array, step: int) -> Quaternion:
    return path[step, 0], path[step, 1], path[step, 2], path[step, 3]


@kernel
def follow_rotation(
    ladders: Ladders, axes: Array, path: Array, start: Array, cells: Array, choose: bool, turn: Array
) -> None:
    """Do as `Ladders.follow` does for the quaternions `path`, and replace them by their reconstruction.

    The cells of the three `axes` make a rotation vector, and `turn` is room for one.
    """
    levels, edges, orders, n_settling = ladders
    order = orders[axes[0]]
    source = (start[0], start[1], start[2], start[3])
    for step in range(len(cells)):
        if order < 2 or step <= n_settling:
            turn[:] = 0
        wanted = shortest_turn(source, quaternion_at(path, step))
        for axis in range(3):
            dim = axes[axis]
            own_levels = levels[edges[dim] : edges[dim + 1]]
            if choose:
                cells[step, dim] = nearest_level(own_levels, wanted[axis] - turn[axis])
            turn[axis] += own_levels[cells[step, dim]]
        reached = product(source, quaternion_of((turn[0], turn[1], turn[2])))
        for part in range(4):
            path[step, part] = reached[part]
        if order:
            source = reached
