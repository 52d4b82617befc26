"""Filling in the values of a chunk that are no numbers."""

import numpy as np

from workbench.actions.robot.robot import Robot
from workbench.actions.robot.rotations import LEAST_NORM
from workbench.support.arrays import Array

_LARGEST = float(np.finfo(np.float32).max)  # loaders write it for infinity, and beyond it squares may overflow


def fill_gaps(robot: Robot, chunks: Array, middle: Array) -> tuple[Array, Array]:
    """Chunks `[chunks, steps, dimensions]` that hold still where a value is missing, and where that was.

    A gap takes the last value before it, or else the first after it, or else the middle. A delta becomes zero.
    A rotation is missing as a whole if a part of it is, or if it is a quaternion of zeros.
    """
    is_gap = ~(np.abs(chunks) < _LARGEST)
    for rotation in robot.rotations:
        is_lost = is_gap[..., rotation.dims].any(axis=-1, keepdims=True)
        if rotation.form != "rotvec":
            quaternions = np.where(is_lost, 0, chunks[..., rotation.dims])
            is_lost = np.linalg.norm(quaternions, axis=-1, keepdims=True) <= LEAST_NORM
        is_gap[..., rotation.dims] = is_lost
    if not is_gap.any():
        return chunks, is_gap
    first_known = is_gap.argmin(axis=1)[:, None]
    steps = np.arange(chunks.shape[1])[:, None]
    sources = np.maximum.accumulate(np.where(is_gap, first_known, steps), axis=1)
    filled = np.take_along_axis(np.where(is_gap, middle, chunks), sources, axis=1)
    filled[is_gap & np.isin(np.arange(robot.n_dims), robot.deltas)] = 0
    return filled, is_gap
