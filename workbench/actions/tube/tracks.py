"""A robot's chunks as tracks of levels, and back."""

from collections.abc import Mapping

import numpy as np

from workbench.actions.robot.robot import Robot
from workbench.actions.tube.search import HALF_WIDTH
from workbench.support.arrays import Array

_USED_SHARE = 1 - 2**-20  # of a bound, so that rounding stays within it
_SWITCH_BOUND = 0.49  # an offset this near is still read as the right side


class Tracks:
    """Each dimension has one, but for a quaternion's fourth and for those that are `fixed` at some value."""

    def __init__(self, robot: Robot, bounds: tuple[float, ...], fixed: Mapping[int, float]) -> None:
        self.robot = robot
        self.dims = [dim for dim in range(robot.n_dims) if dim not in fixed and dim not in robot.idle_dims]
        shares = robot.offset_bounds(bounds)
        shares[[switch.dim for switch in robot.switches]] = _SWITCH_BOUND
        self.units = shares[self.dims, None] * (_USED_SHARE / HALF_WIDTH)  # by track, the size of a level
        self._fixed = fixed

    def __len__(self) -> int:
        return len(self.dims)

    def levels(self, actions: Array, bases: Array) -> Array:
        """From `[..., steps, dimensions]` to `[..., tracks, steps]`."""
        offsets = self.robot.offsets(actions, bases)[..., self.dims]
        levels: Array = offsets.swapaxes(-1, -2) / self.units
        return levels

    def actions(self, levels: Array, base: Array) -> Array:
        """Of one chunk."""
        offsets = np.zeros((levels.shape[1], self.robot.n_dims))
        offsets[:, self.dims] = (levels * self.units).T
        actions = self.robot.actions(offsets, base)
        actions[:, list(self._fixed)] = list(self._fixed.values())
        return actions
