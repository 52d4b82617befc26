"""The kinds of a robot's dimensions, and the arithmetic that follows from them.

Every kind is turned into *offsets*: plain numbers that count from a base action, and whose error bounds the kind's
own distance. So a quantizer needs to know only offsets. Arrays are `[..., steps, dimensions]`, and a base lacks the
steps.
"""

import math
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from workbench.actions.robot import rotations
from workbench.support.arrays import Array

TURN = 2 * np.pi
_HAIR = 1e-9  # This share of a step keeps rounding from moving a time to the step before.


class Angle(NamedTuple):
    """A dimension in radians that wraps around."""

    dim: int
    middle: float  # Results lie within π of this.


class Rotation(NamedTuple):
    """Three or four dimensions that together are one rotation.

    Its offsets are a rotation vector in the first three dimensions. A quaternion's fourth offset is zero.
    """

    dims: tuple[int, ...]
    form: str

    @property
    def axes(self) -> list[int]:
        return list(self.dims[:3])

    def read(self, actions: Array) -> Array:
        return rotations.from_form(actions[..., self.dims], self.form)

    def write(self, actions: Array, quaternions: Array) -> None:
        actions[..., self.dims] = rotations.to_form(quaternions, self.form)


class Switch(NamedTuple):
    """A dimension with two states. Its offsets are -1, 0 or 1, and any other is read as the nearest of those."""

    dim: int
    threshold: float  # Values from here up are high.
    low: float
    high: float

    def is_high(self, actions: Array) -> Array:
        return actions[..., self.dim] >= self.threshold


def wrapped(angles: Array, middle: float | Array = 0) -> Array:
    """Bring angles to within π of `middle`."""
    return angles - TURN * np.rint((angles - middle) / TURN)


@dataclass(frozen=True)
class Robot:
    """The kind of each dimension of an action. A dimension that is not listed is a plain value."""

    n_dims: int
    angles: tuple[Angle, ...] = ()
    rotations: tuple[Rotation, ...] = ()
    deltas: tuple[int, ...] = ()
    switches: tuple[Switch, ...] = ()

    def __post_init__(self) -> None:
        for dim, n_times in Counter(dim for dim, _ in self._declared_kinds()).items():
            if n_times > 1:
                raise ValueError(
                    f"dimension {dim} is declared twice; list it once among angles, rotations, deltas, binary"
                )

    def _declared_kinds(self) -> list[tuple[int, str]]:
        return [
            *((angle.dim, "angle") for angle in self.angles),
            *((dim, "rotation") for rotation in self.rotations for dim in rotation.dims),
            *((dim, "delta") for dim in self.deltas),
            *((switch.dim, "binary") for switch in self.switches),
        ]

    @property
    def is_value(self) -> Array:
        """Whether each dimension is a plain value."""
        return np.array([kind == "value" for kind in self.kinds])

    @property
    def is_plain(self) -> bool:
        return bool(self.is_value.all())

    @property
    def kinds(self) -> list[str]:
        """The name of each dimension's kind."""
        kinds = dict(self._declared_kinds())
        return [kinds.get(dim, "value") for dim in range(self.n_dims)]

    @property
    def idle_dims(self) -> list[int]:
        """The dimensions whose offset is always zero."""
        return [dim for rotation in self.rotations for dim in rotation.dims[3:]]

    def offset_bounds(self, bounds: tuple[float, ...]) -> Array:
        """Return the error that each offset may have within its dimension's bound. Three axes share a rotation's."""
        shares = np.array(bounds)
        for rotation in self.rotations:
            shares[list(rotation.dims)] /= np.sqrt(3)
        return shares

    def offsets(self, actions: Array, base: Array) -> Array:
        """Turn actions into offsets, which are as smooth as the motion, also through ±π or a quaternion's flip."""
        base = base[..., None, :]
        offsets: Array = actions - base
        for dim, _ in self.angles:
            moves = np.diff(offsets[..., dim], prepend=0)
            offsets[..., dim] -= TURN * np.cumsum(np.rint(moves / TURN), axis=-1)
        for rotation in self.rotations:
            turns = rotations.between(rotation.read(base), rotation.read(actions))
            offsets[..., rotation.dims] = 0
            offsets[..., rotation.axes] = rotations.to_vectors(rotations.without_flips(turns))
        for dim in self.deltas:
            offsets[..., dim] = np.cumsum(actions[..., dim], axis=-1)
        for switch in self.switches:
            offsets[..., switch.dim] = switch.is_high(actions).astype(int) - switch.is_high(base)
        return offsets

    def actions(self, offsets: Array, base: Array) -> Array:
        """Turn offsets back into actions."""
        base = base[..., None, :]
        actions: Array = base + offsets
        if self.angles:
            dims, middles = zip(*self.angles, strict=True)
            actions[..., dims] = wrapped(actions[..., dims], np.array(middles))
        for rotation in self.rotations:
            turns = rotations.from_vectors(offsets[..., rotation.axes])
            rotation.write(actions, rotations.product(rotation.read(base), turns))
        if self.deltas:
            sums = offsets[..., self.deltas]
            actions[..., self.deltas] = sums
            actions[..., 1:, self.deltas] -= sums[..., :-1, :]
        for switch in self.switches:
            is_high = switch.is_high(base) + offsets[..., switch.dim] > 0.5
            actions[..., switch.dim] = np.where(is_high, switch.high, switch.low)
        return actions

    def held(self, action: Array) -> Array:
        """Return the action that stays where this one arrived."""
        held = action.copy()
        held[list(self.deltas)] = 0
        return held

    def distances(self, actions: Array, others: Array) -> Array:
        """Measure how far apart two chunks are, by step and dimension. A rotation's dimensions each have its angle.

        A switch is measured as a plain value, so what its threshold drops counts too.
        """
        misses = actions - others
        for dim, _ in self.angles:
            misses[..., dim] = wrapped(misses[..., dim])
        for rotation in self.rotations:
            angles = rotations.angles_between(rotation.read(actions), rotation.read(others))
            misses[..., rotation.dims] = angles[..., None]
        for dim in self.deltas:
            misses[..., dim] = np.cumsum(misses[..., dim], axis=-1)
        return np.abs(misses)

    def aligned(self, actions: Array, others: Array) -> Array:
        """Write each angle and quaternion of the actions in the way that is nearest to `others`."""
        aligned = actions.copy()
        for dim, _ in self.angles:
            aligned[..., dim] = others[..., dim] + wrapped(actions[..., dim] - others[..., dim])
        for dims, form in self.rotations:
            if form != "rotvec":
                dots = (actions[..., dims] * others[..., dims]).sum(axis=-1, keepdims=True)
                aligned[..., dims] *= np.where(dots < 0, -1, 1)
        return aligned

    def declared(self) -> dict[str, object]:
        """Return the keywords that declare these kinds."""
        arguments = {
            "angles": [angle.dim for angle in self.angles],
            "rotations": dict(self.rotations),
            "deltas": list(self.deltas),
            "binary": {switch.dim: switch.threshold for switch in self.switches},
        }
        return {name: value for name, value in arguments.items() if value}

    def to_json(self) -> dict[str, object]:
        return {
            "angles": [list(angle) for angle in self.angles],
            "rotations": [[list(dims), form] for dims, form in self.rotations],
            "deltas": list(self.deltas),
            "switches": [list(switch) for switch in self.switches],
        }


def resample(robot: Robot, episode: Array, stride: float, held_dims: Array) -> Array:
    """Return an episode in which a step is `stride` old ones. The duration is kept, and so is each delta's sum.

    Switches and `held_dims` keep the latest value. All else is interpolated, the short way round.
    """
    n_old = len(episode)
    edges = np.arange(max(math.ceil(n_old / stride - _HAIR), 1) + 1) * stride
    times = np.minimum(edges[:-1], n_old - 1)
    steps = np.floor(times + _HAIR).astype(int)
    before = episode[steps]
    after = episode[np.minimum(steps + 1, n_old - 1)]
    shares = np.maximum(times - steps, 0)[:, None]
    moves = robot.offsets(after[:, None], before)
    result = robot.actions(moves * shares[:, None], before)[:, 0]
    result[:, held_dims] = before[:, held_dims]
    for switch in robot.switches:
        result[:, switch.dim] = np.where(switch.is_high(before), switch.high, switch.low)
    for dim in robot.deltas:
        sums = np.cumsum(np.append(0, episode[:, dim]))
        result[:, dim] = np.diff(np.interp(edges, np.arange(n_old + 1), sums))
    return result
