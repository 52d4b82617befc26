"""The kernels that choose levels by ActionCodec2's rules. Levels rise and include zero, and paths begin at rest."""

from typing import NamedTuple

from workbench.actions.levels.kernels import (
    Quaternion,
    Vector,
    length_of,
    nearest_level,
    product,
    quaternion_at,
    quaternion_of,
    shortest_turn,
)
from workbench.kernels.jit import helper, inlined, kernel
from workbench.support.arrays import Array

Triple = tuple[int, int, int]

_NO_TURN = (0.0, 0.0, 0.0, 1.0)
_ANGLE_SLACK = 1e-12
_DOT_SLACK = 1e-15


class Line(NamedTuple):
    """One additive dimension. Its floats have one type, which is that of all the arithmetic."""

    levels: Array
    zero: int  # the cell of the level zero
    order: int
    rest_within: float  # A move that would reverse is left out if at most this is missing. Negative means never.
    low: float  # the least position
    high: float  # the greatest position


class Turns(NamedTuple):
    """The three axes of a rotation."""

    levels: tuple[Array, Array, Array]
    zeros: Triple
    order: int
    is_left: bool
    limit: float
    longest: float  # A longer turn is shortened to this.
    searches: bool  # whether it tries all the turns within the limit, or just the nearest level of each axis
    is_lazy: bool


@kernel
def follow_line(line: Line, wanted: Array, cells: Array, choose: bool, positions: Array) -> None:
    """Fill in the positions that cells lead to. With `choose`, each cell is first set to follow `wanted`."""
    levels, zero, order, rest_within, low, high = line
    position = velocity = last_move = levels[zero]
    for step in range(len(cells)):
        if order == 0:
            position = levels[zero]
        if choose:
            missing = wanted[step] - (position + velocity)
            cell = nearest_level(levels, missing)
            reverses = levels[cell] < 0 < last_move or last_move < 0 < levels[cell]
            cells[step] = zero if reverses and abs(missing) <= rest_within else cell
        move = levels[cells[step]]
        if move != 0:
            last_move = move
        if order == 2:
            velocity += move
            move = velocity
        position = min(max(position + move, low), high)
        positions[step] = position


@inlined
def _then(first: Quaternion, turn: Quaternion, is_left: bool) -> Quaternion:
    return product(turn, first) if is_left else product(first, turn)


@inlined
def _rest_of(whole: Quaternion, first: Quaternion, is_left: bool) -> Quaternion:
    return _then((-first[0], -first[1], -first[2], first[3]), whole, is_left)


@inlined
def _vector(turns: Turns, cells: Triple) -> Vector:
    x, y, z = turns.levels[0][cells[0]], turns.levels[1][cells[1]], turns.levels[2][cells[2]]
    length = length_of((x, y, z))
    scale = turns.longest / length if length > turns.longest else 1.0
    return x * scale, y * scale, z * scale


@inlined
def _around(levels: Array, value: float, nearest: int, limit: float) -> range:
    reach = 2 * limit + _ANGLE_SLACK
    first = last = nearest
    while first > 0 and abs(levels[first - 1] - value) <= reach:
        first -= 1
    while last + 1 < len(levels) and abs(levels[last + 1] - value) <= reach:
        last += 1
    return range(first, last + 1)


@helper
def _choose_turn(turns: Turns, missing: Quaternion, heading: Vector, previous: Triple) -> Triple:
    """Choose among the turns within the limit. One that keeps the heading wins, and then the most exact.

    Lazy selection repeats the previous turn if it may, and prefers few and small levels to exactness.
    """
    xs, ys, zs = turns.levels
    x, y, z = shortest_turn(_NO_TURN, missing)
    nearest = nearest_level(xs, x), nearest_level(ys, y), nearest_level(zs, z)
    if not turns.searches:
        return nearest
    best = nearest
    best_rank = (2, 0, 0, 0.0)
    for i in _around(xs, x, nearest[0], turns.limit):
        for j in _around(ys, y, nearest[1], turns.limit):
            for k in _around(zs, z, nearest[2], turns.limit):
                vector = _vector(turns, (i, j, k))
                error = length_of(shortest_turn(quaternion_of(vector), missing))
                if not error <= turns.limit + _ANGLE_SLACK:
                    continue
                n_moving = size = 0
                if turns.is_lazy:
                    if (i, j, k) == previous:
                        return previous
                    sizes = abs(i - turns.zeros[0]), abs(j - turns.zeros[1]), abs(k - turns.zeros[2])
                    n_moving = min(sizes[0], 1) + min(sizes[1], 1) + min(sizes[2], 1)
                    size = sizes[0] + sizes[1] + sizes[2]
                along = vector[0] * heading[0] + vector[1] * heading[1] + vector[2] * heading[2]
                rank = (1 if along < -_DOT_SLACK else 0, n_moving, size, error)
                if rank < best_rank:
                    best = (i, j, k)
                    best_rank = rank
    return best


@kernel
def choose_turns(turns: Turns, path: Array, cells: Array) -> None:
    """Fill in cells `[steps, 3]` that follow the quaternions `path`."""
    reached = spin = _NO_TURN
    heading = (0.0, 0.0, 0.0)
    chosen = turns.zeros
    for step in range(len(path)):
        if turns.order == 1:
            spin = _NO_TURN
        missing = _rest_of(_rest_of(quaternion_at(path, step), reached, turns.is_left), spin, turns.is_left)
        chosen = _choose_turn(turns, missing, heading, chosen)
        vector = _vector(turns, chosen)
        if length_of(vector):
            heading = vector
        spin = _then(spin, quaternion_of(vector), turns.is_left)
        reached = _then(reached, spin, turns.is_left)
        for axis in range(3):
            cells[step, axis] = chosen[axis]


@kernel
def accumulate(path: Array, is_left: bool) -> None:
    """Replace each quaternion by the product of all up to it."""
    reached = _NO_TURN
    for step in range(len(path)):
        reached = _then(reached, quaternion_at(path, step), is_left)
        for part in range(4):
            path[step, part] = reached[part]
