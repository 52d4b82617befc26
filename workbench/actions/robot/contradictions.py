"""What each kind of dimension says of a recording, and the recordings that contradict it.

Every kind gives something up: an angle its whole turns, a quaternion its norm, and a switch all but two values.
That loses nothing only if the recording is what it was declared to be.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from workbench.actions.robot.ranges import usual_bound
from workbench.actions.robot.robot import TURN, Robot, Rotation, Switch
from workbench.actions.robot.rotations import LEAST_NORM
from workbench.support.arrays import Array

OVERSHOOT = 0.1  # what noise and rounding may add to either end of a turn, in radians, or to a quaternion's norm


def check_kinds(robot: Robot, values: Array, names: Sequence[str], bounds: Sequence[float | None]) -> None:
    """Raise if the frames `values` contradict a kind. `bounds` has the error that each dimension may have, or None."""
    for dim, _ in robot.angles:
        if not _is_one_turn(values[:, dim]):
            raise ValueError(
                f"angles: dimension {dim} ({names[dim]}) runs from {values[:, dim].min():.4g} to "
                f"{values[:, dim].max():.4g}, but an angle in radians wraps within one turn, inside ±2π. Convert "
                "degrees to radians, or leave the dimension out of angles: one that does not wrap needs no kind"
            )
    for rotation in robot.rotations:
        if problem := _rotation_problem(rotation, values):
            raise ValueError(f"rotations: {problem}")
    for switch in robot.switches:
        _check_two_states(switch, values[:, switch.dim], names[switch.dim], bounds[switch.dim] or 0)


def as_borne_out(robot: Robot, values: Array) -> Robot:
    """The robot without the angles and rotations that these frames contradict, whose distances would hide an error."""
    return replace(
        robot,
        angles=tuple(angle for angle in robot.angles if _is_one_turn(values[:, angle.dim])),
        rotations=tuple(rotation for rotation in robot.rotations if not _rotation_problem(rotation, values)),
    )


def _is_one_turn(angles: Array) -> bool:
    return bool(np.ptp(angles) <= TURN + 2 * OVERSHOOT and np.abs(angles).max() <= TURN + OVERSHOOT)


def _rotation_problem(rotation: Rotation, values: Array) -> str | None:
    norms = np.linalg.norm(values[:, rotation.dims], axis=1)
    if rotation.form == "rotvec":
        if norms.max() <= TURN + OVERSHOOT:
            return None
        return (
            f"the vectors in the dimensions {rotation.dims} are up to {norms.max():.4g} long, but a rotation vector "
            "in radians is at most one turn long. Convert degrees to radians, or leave them out of rotations"
        )
    lost = np.flatnonzero(norms <= LEAST_NORM)
    if len(lost):
        return (
            f"a quaternion is zero in {len(lost):,} of {len(values):,} frames, so it is no rotation: first in frame "
            f"{lost[0]:,} of all episodes together, in the dimensions {rotation.dims}. Mend or drop those frames"
        )
    if np.abs(norms - 1).max() <= OVERSHOOT:
        return None
    return (
        f"the dimensions {rotation.dims} have norms from {norms.min():.3g} to {norms.max():.3g}, but a quaternion has "
        "the norm 1. Check that these are the right dimensions, and divide them by their norm if they are"
    )


def _check_two_states(switch: Switch, values: Array, name: str, bound: float) -> None:
    """Most frames on either side must be at that side's value, and none may be further off than the other value.

    A frame is at a value if it is off by no more than the error bound, or than noise. So a gripper may be noisy, or
    take some steps to close.
    """
    is_high = values >= switch.threshold
    sides = {switch.low: values[~is_high], switch.high: values[is_high]}
    gap = sides[switch.high].min() - sides[switch.low].max()
    allowed = max(bound, usual_bound(np.ptp(values), 0))
    rests = all(np.median(np.abs(own - value)) <= max(allowed, _noise(own, gap)) for value, own in sides.items())
    worst_miss = max(np.abs(own - value).max() for value, own in sides.items())
    if rests and worst_miss <= max(bound, switch.high - switch.low):
        return
    raise ValueError(
        f"binary: dimension {switch.dim} ({name}) has more than two states. It runs from {values.min():.4g} to "
        f"{values.max():.4g}, and as {switch.low:.4g} or {switch.high:.4g} it would be off by up to {worst_miss:.3g}. "
        "Leave it out of binary; or, if the rest is noise, give it a max_error that covers the noise"
    )


def _noise(side: Array, gap: float) -> float:
    """Noise changes by its own size at every step, which motion does not, and it leaves a gap between the sides."""
    return float(min(np.abs(np.diff(side, prepend=side[0])).mean(), gap))
