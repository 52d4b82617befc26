"""An episode at another rate."""

import math

import numpy as np

from workbench.actions.robot.robot import Robot
from workbench.support.arrays import Array

_HAIR = 1e-9  # of a step, so that rounding does not move a time to the step before


def resample(robot: Robot, episode: Array, stride: float, held_dims: Array) -> Array:
    """A new step is `stride` old ones. The duration is kept, and so is the sum of each delta.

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
