"""A `Robot` from a caller's arguments and recording, or from a file."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, TypedDict

import numpy as np

from workbench.actions.robot.contradictions import OVERSHOOT, check_kinds
from workbench.actions.robot.robot import Angle, Robot, Rotation, Switch
from workbench.actions.robot.rotations import WIDTHS
from workbench.support.arrays import Array
from workbench.support.checks import one_of, whole_number

Dim = int | str
"""A dimension's number or name."""

Dims = Iterable[Dim] | None
Rotations = Mapping[Any, str] | None
Thresholds = Mapping[Any, float] | None


class Kinds(TypedDict, total=False):
    angles: Dims
    rotations: Rotations
    deltas: Dims
    binary: Thresholds


def declare(values: Array, names: Sequence[str], kinds: Kinds, bounds: Sequence[float | None]) -> Robot:
    """A kind that the frames `values` contradict is refused. `bounds` has each dimension's stated bound, or None."""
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
    """`values` are all the frames of a recording. They give a switch its two values, and an angle its interval."""
    turns = _entries("rotations", rotations, "{(3, 4, 5, 6): 'quat_xyzw'}")
    thresholds = _entries("binary", binary, "{6: 0.5}")
    robot = Robot(
        len(names),
        tuple(_angle(dim, values[:, dim]) for dim in _dims("angles", angles, names)),
        tuple(_rotation(dims, form, names) for dims, form in turns),
        _dims("deltas", deltas, names),
        tuple(_switch(_dim("binary", dim, names), threshold, values) for dim, threshold in thresholds),
    )
    _check_apart(robot)
    return robot


def restore_robot(saved: Mapping[str, Any] | None, names: Sequence[str]) -> Robot:
    if saved is None:
        return Robot(len(names))
    robot = Robot(
        len(names),
        tuple(Angle(_dim("angles", dim, names), _finite("a middle", middle)) for dim, middle in saved["angles"]),
        tuple(_rotation(dims, form, names) for dims, form in saved["rotations"]),
        _dims("deltas", saved["deltas"], names),
        tuple(_saved_switch(names, *switch) for switch in saved["switches"]),
    )
    _check_apart(robot)
    return robot


def _entries(name: str, given: object, example: str) -> list[tuple[Any, Any]]:
    if given is None:
        return []
    if not isinstance(given, Mapping):
        raise ValueError(f"{name} must be a mapping such as {example}, not {given!r:.60}")
    return list(given.items())


def _dim(name: str, given: object, names: Sequence[str]) -> int:
    if isinstance(given, str):
        return list(names).index(one_of(f"a dimension of {name}", given, names))
    return whole_number(f"a dimension of {name}", given, 0, len(names) - 1)


def _dims(name: str, given: object, names: Sequence[str]) -> tuple[int, ...]:
    if given is None:
        return ()
    if isinstance(given, str | Mapping) or not isinstance(given, Iterable):
        raise ValueError(f"{name} must list dimensions, as [3, 4, 5] does, not {given!r:.60}")
    return tuple(_dim(name, each, names) for each in given)


def _finite(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not np.isfinite(float(value)):
        raise ValueError(f"{name} must be a finite number, not {value!r:.60}")
    return float(value)


def _angle(dim: int, values: Array) -> Angle:
    """Its results lie within ±π, or from 0 to 2π, or else in the turn around the recording."""
    low, high = values.min(), values.max()
    if low >= 0 and high > np.float32(np.pi):
        return Angle(dim, np.pi)
    for middle in (0.0, np.pi):
        if max(middle - low, high - middle) <= np.pi + OVERSHOOT:
            return Angle(dim, middle)
    return Angle(dim, float(low + high) / 2)


def _rotation(given: object, form: object, names: Sequence[str]) -> Rotation:
    dims = _dims("a rotation", given, names)
    form = one_of("the form of a rotation", form, WIDTHS)
    if len(dims) != WIDTHS[form]:
        raise ValueError(f"a rotation as {form} has {WIDTHS[form]} dimensions, but {dims} has {len(dims)}")
    return Rotation(dims, form)


def _switch(dim: int, threshold: object, values: Array) -> Switch:
    """Its two values are the medians of the two sides."""
    threshold = _finite(f"the threshold of dimension {dim}", threshold)
    own = np.sort(values[:, dim])
    n_low = int(np.searchsorted(own, threshold))
    if n_low in (0, len(own)):
        raise ValueError(
            f"binary: dimension {dim} runs from {own[0]:g} to {own[-1]:g}, so the threshold {threshold:g} leaves one "
            "side empty; choose one between its two values, or leave the dimension out"
        )
    return Switch(dim, threshold, float(own[(n_low - 1) // 2]), float(own[(n_low + len(own)) // 2]))


def _saved_switch(names: Sequence[str], dim: object, *numbers: object) -> Switch:
    threshold, low, high = (_finite("a switch's value", number) for number in numbers)
    if not low < threshold <= high:
        raise ValueError(f"a switch's threshold {threshold:g} must lie between its values, {low:g} and {high:g}")
    return Switch(_dim("binary", dim, names), threshold, low, high)


def _check_apart(robot: Robot) -> None:
    dims = [angle.dim for angle in robot.angles]
    dims += [dim for rotation in robot.rotations for dim in rotation.dims]
    dims += [*robot.deltas, *(switch.dim for switch in robot.switches)]
    for dim, n_times in Counter(dims).items():
        if n_times > 1:
            raise ValueError(f"dimension {dim} is declared twice; list it once among angles, rotations, deltas, binary")
