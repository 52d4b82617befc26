"""Checking a caller's actions, and the names and the rate that go with them."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from workbench.support.arrays import Array
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_DIMENSIONS


def as_array(values: Any) -> Array:
    """A torch tensor may be on any device, need gradients, or have a type of float that NumPy lacks.

    What a masked array hides becomes NaN.
    """
    if hasattr(values, "detach"):
        values = values.detach().cpu().double().numpy()
    elif hasattr(values, "filled") and np.ma.is_masked(values):
        values = values.astype(np.float64).filled(np.nan)
    elif isinstance(values, list | tuple) and values and any(hasattr(values[0], name) for name in ("detach", "filled")):
        values = [as_array(each) for each in values]
    array = np.asarray(values)
    return array.astype(np.float64) if "float" in array.dtype.name and array.dtype.kind != "f" else array


def checked_actions(actions: object, place: str) -> Array:
    """A float64 copy `[steps, dimensions]` that holds only finite numbers."""
    try:
        values = as_array(actions)
    except ValueError:
        raise ValueError(f"{place}: its steps differ in width") from None
    if values.dtype.kind not in "fiub" or values.ndim != 2 or values.size == 0:
        raise ValueError(
            f"{place} holds {values.dtype} in the shape {values.shape}; expected numbers as [steps, dimensions]"
        )
    whole_number(f"{place}: the number of dimensions", values.shape[1], 1, MAX_DIMENSIONS)
    values = np.array(values, np.float64, order="C")
    if not np.isfinite(values).all():
        step, dim = np.argwhere(~np.isfinite(values))[0]
        raise ValueError(f"{place}, step {step}, dimension {dim}: {values[step, dim]} is not a finite number")
    return values


def positive(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise ValueError(f"{name} is {value!r:.60}; it must be a number above 0")
    return float(value)


def checked_names(names: Sequence[str] | None, n_dims: int) -> list[str]:
    if names is None:
        return [f"d{dim}" for dim in range(n_dims)]
    if len(names) != n_dims:
        raise ValueError(f"there are {len(names)} names for {n_dims} dimensions")
    return [str(name) for name in names]


def checked_fps(fps: float | None) -> float | None:
    return None if fps is None else positive("fps", fps)
