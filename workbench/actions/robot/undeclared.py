"""Noticing angles and rotations that were not declared. This guesses, so it only warns or asks, and never decides."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from workbench.actions.robot.bounds import LEAST_FRAMES, has_two_values
from workbench.actions.robot.robot import TURN, Robot
from workbench.support.arrays import Array
from workbench.support.messages import InputError, Part, Setting, warn

_WRAP_SLACK = 0.5  # the radians that an angle may move in the step in which it wraps
_NORM_SLACK = 0.01
_LEAST_RECORDED = 0.9  # the share of frames in which a quaternion must not be zero


class _Suspicion(NamedTuple):
    """Some plain dimensions that look like another kind."""

    sign: str  # what the recording shows
    declaring: tuple[Part, ...]  # the remedy where kinds can be declared
    smoothing: str  # the remedy where they cannot
    jumps_as: str | None  # the keyword of its kind, if the recording jumps where the robot does not


def warn_of_undeclared(robot: Robot, episodes: Sequence[Array], values: Array) -> None:
    """Warn of plain dimensions that look like another kind. `values` are the episodes, joined."""
    for suspicion in _suspicions(robot, episodes, values):
        warn(f"{suspicion.sign}, and are taken as plain numbers. ", *suspicion.declaring)


def refuse_undeclared_jumps(robot: Robot, episodes: Sequence[Array], values: Array, unstated: Sequence[str]) -> None:
    """Interpolating across a wrap makes up a motion, so the caller must say whether it is one.

    `unstated` are the keywords that the caller left out.
    """
    for suspicion in _suspicions(robot, episodes, values):
        if suspicion.jumps_as in unstated:
            raise InputError(
                f"{suspicion.sign}, and would be resampled the long way round. ",
                *suspicion.declaring,
                ". If they are plain numbers, pass ",
                Setting("angles", []) if suspicion.jumps_as == "angles" else Setting("rotations", {}),
            )


def warn_of_kinds_in_fast(episodes: Sequence[Array], values: Array) -> None:
    for suspicion in _suspicions(Robot(values.shape[1]), episodes, values):
        warn(
            f"{suspicion.sign}, but FAST knows no kinds and takes them as plain numbers. "
            f"If so, {suspicion.smoothing}, or use the scheme tube, set_bpe or bpe, where they can be declared"
        )


def _suspicions(robot: Robot, episodes: Sequence[Array], values: Array) -> Iterator[_Suspicion]:
    is_plain = robot.is_value
    low, high = values.min(axis=0), values.max(axis=0)
    reaches = np.maximum(-low, high)
    vectors = _rotation_vector_dims(episodes, reaches, is_plain)
    quaternions = _quaternion_dims(values, reaches, is_plain)
    all_rotations = dict(robot.rotations) | dict.fromkeys(vectors, "rotvec") | dict.fromkeys(quaternions, "quat_xyzw")
    is_plain[[dim for dims in vectors for dim in dims]] = False
    angles = _wrapping_dims(episodes, low, high, is_plain, 1)
    in_degrees = _wrapping_dims(episodes, low, high, is_plain, np.pi / 180)
    all_angles = sorted([*angles, *in_degrees, *(angle.dim for angle in robot.angles)])
    if angles:
        yield _Suspicion(
            f"the dimensions {angles} jump by a whole turn, as wrapped angles do",
            ("If they are angles, pass ", Setting("angles", [dim for dim in all_angles if dim not in in_degrees])),
            "unwrap them",
            "angles",
        )
    if in_degrees:
        yield _Suspicion(
            f"the dimensions {in_degrees} jump by 360, as wrapped degrees do",
            ("If they are angles, convert them to radians and pass ", Setting("angles", all_angles)),
            "unwrap them",
            "angles",
        )
    if vectors:
        yield _Suspicion(
            f"the dimensions {', '.join(map(str, vectors))} change sign together at the length π, "
            "as a rotation vector does",
            ("If so, pass ", Setting("rotations", all_rotations)),
            "write the rotation in a form that does not jump",
            "rotations",
        )
    if quaternions:
        yield _Suspicion(
            f"the dimensions {', '.join(map(str, quaternions))} have the norm 1, as a quaternion has",
            ("If so, pass ", Setting("rotations", all_rotations), ", or 'quat_wxyz' if w comes first"),
            "keep its sign from flipping and normalise what is decoded",
            "rotations" if any(_flips_sign(episodes, dims) for dims in quaternions) else None,
        )


def _wrapping_dims(episodes: Sequence[Array], low: Array, high: Array, is_plain: Array, unit: float) -> list[int]:
    """Find the plain dimensions that wrap as angles do, if their `unit` is that many radians."""
    spans_a_turn = np.abs((high - low) * unit - TURN + _WRAP_SLACK / 2) < _WRAP_SLACK / 2 + 1e-3
    lowest = low * unit
    starts_as_usual = np.minimum(np.abs(lowest + np.pi), np.abs(lowest)) < _WRAP_SLACK
    dims = []
    for dim in np.flatnonzero(is_plain & spans_a_turn & starts_as_usual).tolist():
        moves = np.abs(np.concatenate([np.diff(episode[:, dim]) for episode in episodes])) * unit
        if _mostly_wrap(moves):
            dims.append(dim)
    return dims


def _mostly_wrap(moves: Array) -> bool:
    n_wraps = np.count_nonzero(moves > TURN - _WRAP_SLACK)
    n_leaps = np.count_nonzero(moves > TURN / 4)  # Noise has these too.
    return bool(2 * n_wraps > n_leaps)


def _rotation_vector_dims(episodes: Sequence[Array], reaches: Array, is_plain: Array) -> list[tuple[int, ...]]:
    """Find three neighbours that leap to their opposite. Of three Euler angles, only the one that wraps would."""
    is_free = is_plain & (reaches < np.pi + _NORM_SLACK)
    found = []
    for first in range(len(reaches) - 2):
        dims = slice(first, first + 3)
        if not is_free[dims].all() or np.linalg.norm(reaches[dims]) < np.pi - _WRAP_SLACK:
            continue
        before = np.concatenate([episode[:-1, dims] for episode in episodes])
        after = np.concatenate([episode[1:, dims] for episode in episodes])
        moves = np.linalg.norm(after - before, axis=1)
        agreements = (before * after)[moves > TURN - _WRAP_SLACK].sum(axis=0)
        all_flip = (agreements <= 0).all() and np.count_nonzero(agreements) > 1
        if all_flip and _mostly_wrap(moves) and np.linalg.norm(after, axis=1).max() < np.pi + _NORM_SLACK:
            found.append(tuple(range(first, first + 3)))
            is_free[dims] = False
    return found


def _quaternion_dims(values: Array, reaches: Array, is_plain: Array) -> list[tuple[int, ...]]:
    """Find four neighbours that vary, though their norm does not. Where such sets overlap, the steadiest wins."""
    if len(values) < LEAST_FRAMES:
        return []
    is_free = is_plain & (reaches < 1 + _NORM_SLACK)
    candidates = []
    for first in range(values.shape[1] - 3):
        dims = slice(first, first + 4)
        if not is_free[dims].all() or not _has_unit_norms(values[:LEAST_FRAMES, dims]):
            continue
        squares = values[:, dims] ** 2
        is_recorded = squares.any(axis=1)  # A lost frame is often written as zeros.
        if is_recorded.mean() < _LEAST_RECORDED or has_two_values(values[:, dims]).sum() > 2:
            continue
        squares = squares[is_recorded]
        norms = squares.sum(axis=1)
        miss = np.abs(norms - 1).max()
        if miss < 2 * _NORM_SLACK and norms.std() < squares.std(axis=0).sum() / 10:
            candidates.append((miss, first))
    firsts: list[int] = []
    for _, first in sorted(candidates):
        if all(abs(first - other) >= 4 for other in firsts):
            firsts.append(first)
    return [tuple(range(first, first + 4)) for first in sorted(firsts)]


def _flips_sign(episodes: Sequence[Array], dims: tuple[int, ...]) -> bool:
    return any(((episode[:-1, dims] * episode[1:, dims]).sum(axis=1) < 0).any() for episode in episodes)


def _has_unit_norms(frames: Array) -> bool:
    """Tell whether each frame is zero or has the norm 1. A look at a few frames rules most dimensions out."""
    norms = (frames**2).sum(axis=1)
    return bool(((norms == 0) | (np.abs(norms - 1) < 2 * _NORM_SLACK)).all())
