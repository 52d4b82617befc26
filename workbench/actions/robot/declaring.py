"""Making a `Robot` from a caller's arguments or from a file, and refusing kinds that the recording contradicts.

Every kind gives something up: an angle its whole turns, a quaternion its norm, and a switch all but two values.
That loses nothing only if the recording is what it was declared to be.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypedDict

import numpy as np

from workbench.actions.checks import finite
from workbench.actions.robot.bounds import usual_bound
from workbench.actions.robot.robot import TURN, Angle, Robot, Rotation, Switch
from workbench.actions.robot.rotations import LEAST_NORM, WIDTHS
from workbench.support.arrays import Array
from workbench.support.checks import one_of, whole_number
from workbench.support.messages import InputError, Setting

_OVERSHOOT = 0.1  # what noise and rounding may add to either end of a turn, in radians, or to a quaternion's norm

Dim = int | str
"""A dimension's number or name."""

Dims = Iterable[Dim] | None
Rotations = Mapping[Any, str] | None
Thresholds = Mapping[Any, float] | None


class Kinds(TypedDict, total=False):
    """The keywords by which a caller declares what the dimensions are."""

    angles: Dims
    rotations: Rotations
    deltas: Dims
    binary: Thresholds


def declare(values: Array, names: Sequence[str], kinds: Kinds, bounds: Sequence[float | None]) -> Robot:
    """Make the robot, and refuse a kind that the frames `values` contradict.

    `bounds` has each dimension's stated bound, or None.
    """
    robot = as_declared(values, names, **kinds)
    check_kinds(robot, values, names, bounds)
    return robot


def as_declared(
    values: Array,
    names: Sequence[str],
    angles: Dims = None,
    rotations: Rotations = None,
    deltas: Dims = None,
    binary: Thresholds = None,
) -> Robot:
    """Make the robot unchecked. The frames `values` give a switch its two values, and an angle its interval."""
    turns = _entries("rotations", rotations, "{(3, 4, 5, 6): 'quat_xyzw'}")
    thresholds = _entries("binary", binary, "{6: 0.5}")
    return Robot(
        len(names),
        tuple(_angle(dim, values[:, dim]) for dim in _dims("angles", angles, names)),
        tuple(_rotation(dims, form, names) for dims, form in turns),
        _dims("deltas", deltas, names),
        tuple(_switch(_dim("binary", dim, names), threshold, values) for dim, threshold in thresholds),
    )


def restore_robot(saved: Mapping[str, Any], names: Sequence[str]) -> Robot:
    return Robot(
        len(names),
        tuple(Angle(_dim("angles", dim, names), finite("a middle", middle)) for dim, middle in saved["angles"]),
        tuple(_rotation(dims, form, names) for dims, form in saved["rotations"]),
        _dims("deltas", saved["deltas"], names),
        tuple(_saved_switch(names, *switch) for switch in saved["switches"]),
    )


def _entries(name: str, given: object, example: str) -> list[tuple[Any, Any]]:
    if given is None:
        return []
    if not isinstance(given, Mapping):
        raise InputError(Setting(name), f" must be a mapping such as {example}, not {given!r:.60}")
    return list(given.items())


def _dim(name: str, given: object, names: Sequence[str]) -> int:
    if isinstance(given, str):
        return list(names).index(one_of(f"a dimension of {name}", given, names))
    return whole_number(f"a dimension of {name}", given, 0, len(names) - 1)


def _dims(name: str, given: object, names: Sequence[str]) -> tuple[int, ...]:
    if given is None:
        return ()
    if isinstance(given, str | Mapping) or not isinstance(given, Iterable):
        raise InputError(Setting(name), f" must list dimensions, as [3, 4, 5] does, not {given!r:.60}")
    return tuple(_dim(name, each, names) for each in given)


def _angle(dim: int, values: Array) -> Angle:
    """Make an angle whose results lie within ±π, or from 0 to 2π, or else in the turn around the recording."""
    low, high = values.min(), values.max()
    if low >= 0 and high > np.float32(np.pi):
        return Angle(dim, np.pi)
    for middle in (0.0, np.pi):
        if max(middle - low, high - middle) <= np.pi + _OVERSHOOT:
            return Angle(dim, middle)
    return Angle(dim, float(low + high) / 2)


def _rotation(given: object, form: object, names: Sequence[str]) -> Rotation:
    dims = _dims("rotations", given, names)
    form = one_of("the form of a rotation", form, WIDTHS)
    if len(dims) != WIDTHS[form]:
        raise ValueError(f"a rotation as {form} has {WIDTHS[form]} dimensions, but {dims} has {len(dims)}")
    return Rotation(dims, form)


def _switch(dim: int, threshold: object, values: Array) -> Switch:
    """Make a switch whose two values are the medians of the two sides of the threshold."""
    threshold = finite(f"the threshold of dimension {dim}", threshold)
    own = np.sort(values[:, dim])
    n_low = int(np.searchsorted(own, threshold))
    if n_low in (0, len(own)):
        raise InputError(
            Setting("binary"),
            f": dimension {dim} runs from {own[0]:g} to {own[-1]:g}, so the threshold {threshold:g} leaves one "
            "side empty; choose one between its two values, or leave the dimension out",
        )
    return Switch(dim, threshold, float(own[(n_low - 1) // 2]), float(own[(n_low + len(own)) // 2]))


def _saved_switch(names: Sequence[str], dim: object, *numbers: object) -> Switch:
    threshold, low, high = (finite("a switch's value", number) for number in numbers)
    if not low < threshold <= high:
        raise ValueError(f"a switch's threshold {threshold:g} must lie between its values, {low:g} and {high:g}")
    return Switch(_dim("binary", dim, names), threshold, low, high)


def check_kinds(robot: Robot, values: Array, names: Sequence[str], bounds: Sequence[float | None]) -> None:
    """Raise if the frames `values` contradict a kind. `bounds` has the error that each dimension may have, or None."""
    for dim, _ in robot.angles:
        if not _is_one_turn(values[:, dim]):
            raise InputError(
                Setting("angles"),
                f": dimension {dim} ({names[dim]}) runs from {values[:, dim].min():.4g} to "
                f"{values[:, dim].max():.4g}, but an angle in radians wraps within one turn, inside ±2π. Convert "
                "degrees to radians, or leave the dimension out of angles: one that does not wrap needs no kind",
            )
    for rotation in robot.rotations:
        if problem := _rotation_problem(rotation, values):
            raise InputError(Setting("rotations"), f": {problem}")
    for switch in robot.switches:
        _check_two_states(switch, values[:, switch.dim], names[switch.dim], bounds[switch.dim] or 0)


def as_borne_out(robot: Robot, values: Array) -> Robot:
    """Drop the angles and rotations that these frames contradict, since their distances would hide an error."""
    return replace(
        robot,
        angles=tuple(angle for angle in robot.angles if _is_one_turn(values[:, angle.dim])),
        rotations=tuple(rotation for rotation in robot.rotations if not _rotation_problem(rotation, values)),
    )


def _is_one_turn(angles: Array) -> bool:
    return bool(np.ptp(angles) <= TURN + 2 * _OVERSHOOT and np.abs(angles).max() <= TURN + _OVERSHOOT)


def _rotation_problem(rotation: Rotation, values: Array) -> str | None:
    norms = np.linalg.norm(values[:, rotation.dims], axis=1)
    if rotation.form == "rotvec":
        if norms.max() <= TURN + _OVERSHOOT:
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
    if np.abs(norms - 1).max() <= _OVERSHOOT:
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
    raise InputError(
        Setting("binary"),
        f": dimension {switch.dim} ({name}) has more than two states. It runs from {values.min():.4g} to "
        f"{values.max():.4g}, and as {switch.low:.4g} or {switch.high:.4g} it would be off by up to {worst_miss:.3g}. "
        "Leave it out of binary; or, if the rest is noise, give it a ",
        Setting("max_error"),
        " that covers the noise",
    )


def _noise(side: Array, gap: float) -> float:
    """Noise changes by its own size at every step, which motion does not, and it leaves a gap between the sides."""
    return float(min(np.abs(np.diff(side, prepend=side[0])).mean(), gap))
