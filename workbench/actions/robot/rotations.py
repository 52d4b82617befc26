"""Rotations as unit quaternions `[..., 4]`, in the order x, y, z, w. SciPy is the tests' oracle, and slow to import."""

import numpy as np

from workbench.support.arrays import Array

WIDTHS = {"quat_xyzw": 4, "quat_wxyz": 4, "rotvec": 3}
"""The number of dimensions of each form."""

LEAST_NORM = 1e-6


def _norms(vectors: Array) -> Array:
    """On one chunk, `np.linalg.norm` takes twice as long."""
    norms: Array = np.sqrt(np.add.reduce(vectors * vectors, axis=-1, keepdims=True))
    return norms


def from_form(values: Array, form: str) -> Array:
    if form == "rotvec":
        return from_vectors(values)
    norms = _norms(values)
    if not ((norms > LEAST_NORM) & (norms < np.inf)).all():
        raise ValueError("a quaternion is zero, or too large to measure, so it is no rotation; give it the norm 1")
    unit: Array = values / norms
    return unit.take((1, 2, 3, 0), axis=-1) if form == "quat_wxyz" else unit


def to_form(quaternions: Array, form: str) -> Array:
    if form == "rotvec":
        return to_vectors(np.where(quaternions[..., 3:] < 0, -quaternions, quaternions))
    return quaternions.take((3, 0, 1, 2), axis=-1) if form == "quat_wxyz" else quaternions


def from_vectors(vectors: Array) -> Array:
    """Turn rotation vectors into quaternions.

    Two vectors are never closer than the rotations that they give, so a bound on vectors bounds the angle.
    """
    half_angles = _norms(vectors) / 2
    return np.concatenate([vectors / 2 * np.sinc(half_angles / np.pi), np.cos(half_angles)], axis=-1)


def to_vectors(quaternions: Array) -> Array:
    """Turn quaternions into rotation vectors of up to 2π: a negative w is the long way round."""
    axes = quaternions[..., :3]
    sines = _norms(axes)
    angles = 2 * np.arctan2(sines, quaternions[..., 3:])
    return axes * (angles / np.where(sines > 0, sines, 1))


def from_euler(angles: Array) -> Array:
    """Turn Euler angles into quaternions. They are about the fixed axes x, y and z, in that order."""
    roll, pitch, yaw = (from_vectors(angles * axis) for axis in np.eye(3))
    return product(yaw, product(pitch, roll))


def to_euler(quaternions: Array) -> Array:
    """Turn quaternions into Euler angles.

    The half sum and half difference of roll and yaw keep the rotation even at a pitch of ±π/2.
    """
    x, y, z, w = (quaternions[..., axis] for axis in range(4))
    half_sum = np.arctan2(z + x, w - y)
    half_difference = np.arctan2(z - x, w + y)
    pitch = 2 * np.arctan2(np.hypot(w + y, z - x), np.hypot(w - y, z + x)) - np.pi / 2
    angles = np.stack([half_sum - half_difference, pitch, half_sum + half_difference], axis=-1)
    return angles - 2 * np.pi * np.rint(angles / (2 * np.pi))


def without_flips(path: Array) -> Array:
    """Put each quaternion of `[..., steps, 4]` on the side of the one before, and the first on that of no turn."""
    dots = (path[..., 1:, :] * path[..., :-1, :]).sum(axis=-1, keepdims=True)
    flips = np.concatenate([path[..., :1, 3:], dots], axis=-2) < 0
    return np.where(np.cumsum(flips, axis=-2) % 2, -path, path)


def product(first: Array, second: Array) -> Array:
    """Return the rotation `first`, followed by `second` about the axes that it leaves."""
    x, y, z, w = (first[..., axis] for axis in range(4))
    a, b, c, d = (second[..., axis] for axis in range(4))
    parts = [
        w * a + x * d + y * c - z * b,
        w * b - x * c + y * d + z * a,
        w * c + x * b - y * a + z * d,
        w * d - x * a - y * b - z * c,
    ]
    return np.stack(parts, axis=-1)


def inverse(quaternions: Array) -> Array:
    return quaternions * np.array([-1, -1, -1, 1])


def between(first: Array, second: Array) -> Array:
    """Return the rotation that leads from `first` to `second`."""
    return product(inverse(first), second)


def shortest_turn(first: Array, second: Array) -> Array:
    """Return the rotation vector that leads from `first` to `second` the short way round."""
    return to_form(between(first, second), "rotvec")


def angles_between(first: Array, second: Array) -> Array:
    return np.linalg.norm(shortest_turn(first, second), axis=-1)


def mean(quaternions: Array) -> Array:
    """Average the quaternions `[n, 4]`, whatever their signs. The mean lies on the side of the first."""
    principal: Array = np.linalg.eigh(quaternions.T @ quaternions)[1][:, -1]
    return principal if principal @ quaternions[0] >= 0 else -principal
