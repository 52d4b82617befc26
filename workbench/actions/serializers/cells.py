"""Checking episodes of integer cells, and turning them into atoms."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeGuard

import numpy as np

from workbench.kernels.jit import kernel
from workbench.support.checks import (
    MAX_BINS,
    MAX_DIMENSIONS,
    MAX_LOOKAHEAD,
    MAX_VOCAB_SIZE,
    Array,
    ConfigError,
    ends_of,
    whole_number,
)

ABSENT = -1


def checked_shape(bins: Any, lookahead: Any, max_dimensions: int = MAX_DIMENSIONS) -> tuple[tuple[int, ...], int]:
    if isinstance(bins, str) or not hasattr(bins, "__len__"):
        raise ConfigError(f"bins must be a list with one number per dimension, not {bins!r:.60}")
    whole_number("the number of dimensions", len(bins), 1, max_dimensions, ConfigError)
    checked = tuple(whole_number(f"bins[{at}]", n, 1, MAX_BINS, ConfigError) for at, n in enumerate(bins))
    whole_number("the sum of bins", sum(checked), 1, MAX_VOCAB_SIZE, ConfigError)
    return checked, whole_number("lookahead", lookahead, 1, MAX_LOOKAHEAD, ConfigError)


def checked_dims(active_dims: Iterable[int], n_dims: int) -> list[int]:
    if not isinstance(active_dims, Iterable):
        raise ValueError(f"active_dims must be a list of dimensions, not {active_dims!r:.60}")
    dims = [whole_number(f"active_dims[{at}]", dim, 0, n_dims - 1) for at, dim in enumerate(active_dims)]
    if not dims or len(set(dims)) < len(dims):
        raise ValueError(f"active_dims must name at least one dimension, and none twice: {dims}")
    return dims


@kernel
def _to_atoms(cells: Array, ends: Array, first_atoms: Array, atoms: Array) -> int:
    """Returns the flat index of the first bad cell, or -1."""
    start = 0
    for stop in ends:
        for row in range(start, stop):
            n_active = 0
            for dim in range(cells.shape[1]):
                cell = cells[row, dim]
                in_range = ABSENT <= cell < first_atoms[dim + 1] - first_atoms[dim]
                if not in_range or (cell == ABSENT) != (cells[start, dim] == ABSENT):
                    return row * cells.shape[1] + dim
                atoms[row, dim] = ABSENT if cell == ABSENT else first_atoms[dim] + cell
                n_active += cell != ABSENT
            if n_active == 0:
                return row * cells.shape[1]
        start = stop
    return -1


def _full_width(episode: Any, number: int, n_dims: int, dims: list[int] | None, narrow: bool) -> Array:
    try:
        cells = np.asarray(episode)
    except ValueError:
        raise ValueError(f"episode {number}: its rows differ in length") from None
    if cells.ndim != 2 or cells.size == 0:
        raise ValueError(
            f"episode {number} has the shape {cells.shape}; expected [steps, dimensions], at least one of each"
        )
    has_booleans = isinstance(episode, list | tuple) and {bool, np.bool_} & {type(x) for row in episode for x in row}
    if cells.dtype.kind not in "iu" or has_booleans:
        kind = "bool" if has_booleans else cells.dtype
        raise ValueError(f"episode {number} holds {kind}; cells are integers, such as Quantizer.quantize makes")
    if cells.dtype == np.uint64:
        cells = np.minimum(cells, 2**62).astype(np.int64)
    width = cells.shape[1]
    if dims is None and width == n_dims:
        return cells
    if (width != len(dims)) if dims else (width > n_dims or not narrow):
        wanted = f"active_dims has {len(dims)}" if dims else f"bins has {n_dims}; mark absent dimensions with -1"
        raise ValueError(f"episode {number} has {width} dimensions, but {wanted}")
    if dims and cells.min() < 0:
        raise ValueError(f"episode {number}: cell {cells.min()} is negative; with active_dims every column is present")
    full = np.full((len(cells), n_dims), ABSENT)
    full[:, dims or slice(width)] = cells
    return full


def is_stack(episodes: Any) -> TypeGuard[Array]:
    return isinstance(episodes, np.ndarray) and episodes.ndim == 3 and episodes.size > 0


def as_atoms(
    episodes: Iterable[Any],
    bins: Sequence[int],
    active_dims: Iterable[int] | None = None,
    *,
    narrow: bool = True,
    first_number: int = 0,
) -> tuple[Array, Array]:
    """All rows as int32 atoms `[steps, dimensions]`, with ABSENT kept, and where each episode ends."""
    dims = None if active_dims is None else checked_dims(active_dims, len(bins))
    if is_stack(episodes) and dims is None and episodes.shape[2] == len(bins) and episodes.dtype.kind == "i":
        cells, ends = (
            episodes.reshape(-1, len(bins)).astype(np.int64),
            np.arange(1, len(episodes) + 1) * episodes.shape[1],
        )
    else:
        arrays = [_full_width(each, at, len(bins), dims, narrow) for at, each in enumerate(episodes, first_number)]
        ends = ends_of(map(len, arrays))
        cells = np.concatenate(arrays, dtype=np.int64) if arrays else np.zeros((0, len(bins)), np.int64)
    atoms = np.empty(cells.shape, np.int32)
    bad = _to_atoms(np.ascontiguousarray(cells), ends, ends_of([0, *bins]), atoms)
    if bad < 0:
        return atoms, ends
    row, dim = divmod(bad, len(bins))
    number = int(np.searchsorted(ends, row, "right"))
    place, cell = f"episode {first_number + number}, step {row - (ends[number - 1] if number else 0)}", cells[row, dim]
    if not ABSENT <= cell < bins[dim]:
        raise ValueError(f"{place}, dimension {dim}: cell {cell} is outside 0–{bins[dim] - 1}")
    if (cells[row] == ABSENT).all():
        raise ValueError(f"{place}: no dimension is active")
    raise ValueError(f"{place}, dimension {dim}: a dimension must be absent (-1) for a whole episode or not at all")


def flattened(atoms: Array, ends: Array) -> tuple[Array, Array]:
    """The active atoms row by row, and where each episode ends among them."""
    active = atoms != ABSENT
    return atoms[active], np.cumsum(np.diff(ends, prepend=0) * active[ends - 1].sum(axis=1))
