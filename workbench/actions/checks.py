"""Checking a caller's actions and their rate, and matching their dimensions by name."""

from collections.abc import Sequence
from numbers import Number, Real
from typing import Any

import numpy as np

from workbench.files.column_names import listed, plain
from workbench.support.arrays import Array
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_DIMENSIONS
from workbench.support.messages import InputError, Part, Setting


def as_array(values: Any) -> Array:
    """Convert to NumPy. A torch tensor may be on any device, need gradients, or have a float type that NumPy lacks.

    What a masked array hides becomes NaN.
    """
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = (values.float() if values.is_floating_point() and values.element_size() < 4 else values).numpy()
    elif hasattr(values, "filled") and np.ma.is_masked(values):
        values = values.astype(np.float64).filled(np.nan)
    elif isinstance(values, list | tuple) and values and any(hasattr(values[0], name) for name in ("detach", "filled")):
        values = [as_array(each) for each in values]
    array = np.asarray(values)
    return array.astype(np.float64) if array.dtype.kind != "f" and "float" in array.dtype.name else array


def checked_actions(actions: object, place: str) -> Array:
    """Return a float64 copy `[steps, dimensions]`, having checked that it holds only finite numbers."""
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


def per_dimension(name: Part, value: Any, n_dims: int) -> list[Any]:
    """Return a setting's value for each dimension, whether it was given once or for each. No value is checked."""
    if np.ndim(value) == 0:
        return [value] * n_dims
    values = list(value)
    if len(values) != n_dims:
        raise InputError(name, f" has {len(values)} values; give one, or one for each of the {n_dims} dimensions")
    return values


def finite(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not np.isfinite(float(value)):
        raise ValueError(f"{name} must be a finite number, not {value!r:.60}")
    return float(value)


def positive(name: Part, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise InputError(name, f" is {value!r:.60}; it must be a number above 0")
    return float(value)


def asked_bounds(max_error: object, names: Sequence[str]) -> list[float | None]:
    """Return the bound that the caller states for each dimension, or None where there is none."""
    bounds = per_dimension(Setting("max_error"), by_name(names, max_error, "max_error"), len(names))
    return [None if bound is None else positive(Setting("max_error"), bound) for bound in bounds]


def checked_names(names: Sequence[str] | None, n_dims: int) -> list[str]:
    if names is None:
        return [f"d{dim}" for dim in range(n_dims)]
    if len(names) != n_dims:
        raise ValueError(f"there are {len(names)} names for {n_dims} dimensions")
    return [str(name) for name in names]


def checked_fps(fps: float | None) -> float | None:
    return None if fps is None else positive(Setting("fps"), fps)


def names_of(values: Any) -> list[str] | None:
    """Return the labels of a table's columns or of a series' entries. Labels that are only numbers name nothing."""
    if isinstance(values, np.ndarray):
        return None
    if isinstance(values, list | tuple):
        is_of_numbers = not values or isinstance(values[0], Number)
        return None if is_of_numbers else next(filter(None, map(names_of, values)), None)
    for attribute in ("column_names", "columns", "index"):  # Arrow, pandas and Polars have these.
        labels = getattr(type(values), attribute, None) and getattr(values, attribute)
        if labels is not None and not callable(labels):
            return list(map(str, labels)) if any(isinstance(label, str) for label in labels) else None
    return None


def positions_of(own: Sequence[str], given: Sequence[str], place: str) -> list[int] | None:
    """Return the position in `given` of each name of `own`, or None if the dimensions stay where they are.

    Names that are all different say nothing about the order. Dimensions that only one side has stay at the end.
    """
    n_shared = min(len(own), len(given))
    wanted, found = list(own), list(given)
    if wanted == found:
        return None
    if sorted(wanted[:n_shared]) != sorted(found[:n_shared]):
        wanted, found = list(map(plain, own)), list(map(plain, given))
    misplaced = [at for at, name in enumerate(found) if name in wanted and wanted[at : at + 1] != [name]]
    if not misplaced:
        return None
    leading = wanted[:n_shared]
    if sorted(leading) != sorted(found[:n_shared]) or len(set(leading)) < n_shared:
        raise ValueError(
            f"{place} has the dimensions {listed(given)}, with {given[misplaced[0]]!r} in another place than among "
            f"{listed(own)}; give it just those names, or pass a plain array in that order"
        )
    return [*map(found.index, leading), *range(n_shared, len(given))]


def by_name(own: Sequence[str], values: Any, place: str) -> Any:
    """Put the last axis of the values in the order of `own`. Values without names are returned as they are."""
    given = names_of(values)
    if given is None:
        return values
    if isinstance(values, list | tuple):
        return [by_name(own, each, place) for each in values]
    positions = positions_of(own, given, place)
    return values if positions is None else as_array(values)[..., positions]
