"""Declaring the kinds of a recording's dimensions one at a time.

`kinds` are the keywords `angles` to `binary`, and perhaps `max_error`, which says how noisy a binary dimension may be.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from workbench.actions.checks import asked_bounds
from workbench.actions.episodes import Episodes
from workbench.actions.robot.declaring import as_declared, check_kinds
from workbench.actions.robot.robot import Robot
from workbench.actions.robot.rotations import WIDTHS
from workbench.actions.robot.undeclared import warn_of_undeclared
from workbench.support.messages import collecting_warnings

MARKS = {
    "angles": "an angle",
    "deltas": "a delta",
    "binary": "a binary dimension",
    "quat_xyzw": "x of a quaternion x y z w",
    "quat_wxyz": "w of a quaternion w x y z",
    "rotvec": "x of a rotation vector",
}
"""What a dimension can be marked as: a keyword, or the form of a rotation that begins there."""

_DIGITS = 3  # the digits of a threshold, counted from the gap between the two states


def kind_by_dimension(episodes: Episodes, kinds: Mapping[str, Any]) -> dict[int, str]:
    """Return the kind of each dimension that is no plain value."""
    return {dim: kind for dim, kind in enumerate(_marked(episodes, kinds).kinds) if kind != "value"}


def doubts_about(episodes: Episodes, kinds: Mapping[str, Any]) -> list[Exception]:
    """Return the warnings that fitting would give about these kinds, or raise if it would refuse them."""
    values = np.concatenate(episodes)
    robot = _marked(episodes, kinds)
    check_kinds(robot, values, episodes.names, asked_bounds(kinds.get("max_error"), episodes.names))
    with collecting_warnings() as doubts:
        warn_of_undeclared(robot, episodes, values)
    return list(doubts)


def toggled(episodes: Episodes, kinds: Mapping[str, Any], dim: int, mark: str) -> dict[str, Any]:
    """Return all four keywords with that dimension marked, or made plain again if it had a kind."""
    robot = _marked(episodes, kinds)
    is_plain = robot.kinds[dim] == "value"
    dims = tuple(range(dim, dim + WIDTHS.get(mark, 1))) if is_plain else (dim,)
    if dims[-1] >= robot.n_dims:
        raise ValueError(f"That rotation takes {len(dims)} dimensions from the one that is ticked; tick its first.")
    others: dict[str, Any] = {
        "angles": [angle.dim for angle in robot.angles if angle.dim not in dims],
        "rotations": {each.dims: each.form for each in robot.rotations if set(each.dims).isdisjoint(dims)},
        "deltas": [each for each in robot.deltas if each not in dims],
        "binary": {switch.dim: switch.threshold for switch in robot.switches if switch.dim not in dims},
    }
    if not is_plain:
        return others
    if mark in WIDTHS:
        others["rotations"][dims] = mark
    elif mark == "binary":
        others[mark][dim] = _midpoint(episodes, dim)
    else:
        others[mark] = sorted([*others[mark], dim])
    return others


def _marked(episodes: Episodes, kinds: Mapping[str, Any]) -> Robot:
    """Make the robot even if the recording contradicts its kinds, so that a wrong mark can be taken off."""
    declared = {name: value for name, value in kinds.items() if name != "max_error"}
    return as_declared(np.concatenate(episodes), episodes.names, **declared)


def _midpoint(episodes: Episodes, dim: int) -> float:
    values = np.concatenate([episode[:, dim] for episode in episodes])
    gap = np.ptp(values)
    if not gap:
        raise ValueError(f"Dimension {dim} is always {values[0]:g} here, so it has no two states to tell apart.")
    return round(float(values.min() + gap / 2), _DIGITS - int(np.ceil(np.log10(gap))))
