"""Checking episodes of integer cells, and numbering their cells as atoms.

Dimension d takes the cells from 0 to below `bins[d]`, or is absent for a whole episode. The atoms are the cells of each
dimension in turn.
"""

from collections.abc import Iterable, Sequence
from typing import TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from workbench.kernels.jit import kernel
from workbench.support.arrays import Array, ends_of
from workbench.support.checks import whole_number

Dims = Iterable[int] | None
"""The active dimensions, or None for all."""

ABSENT = -1
_CELLS_PER_BLOCK = 1 << 16


def checked_dims(active_dims: Dims, n_dims: int) -> list[int] | None:
    if active_dims is None:
        return None
    if not isinstance(active_dims, Iterable):
        raise ValueError(f"active_dims must be a list of dimensions, not {active_dims!r:.60}")
    dims = [whole_number(f"active_dims[{at}]", dim, 0, n_dims - 1) for at, dim in enumerate(active_dims)]
    if not dims or len(set(dims)) < len(dims):
        raise ValueError(f"active_dims must name at least one dimension, and none twice: {dims}")
    return dims


def first_atoms(bins: Sequence[int]) -> Array:
    """Return the atom of each dimension's cell 0, and after those the number of atoms."""
    return ends_of([0, *bins])


def is_stack(episodes: object) -> TypeGuard[Array]:
    """Tell whether the episodes are one array `[episodes, steps, dimensions]`."""
    return isinstance(episodes, np.ndarray) and episodes.ndim == 3 and episodes.size > 0


def as_atoms(
    episodes: Iterable[ArrayLike],
    bins: Sequence[int],
    active_dims: Dims = None,
    *,
    narrow: bool = True,
    first_number: int = 0,
) -> tuple[Array, Array]:
    """Return all rows as int32 atoms `[steps, dimensions]`, with ABSENT kept, and the row where each episode ends.

    With `narrow`, an episode may hold only the leading dimensions. Errors count episodes from `first_number`.
    """
    dims = checked_dims(active_dims, len(bins))
    if is_stack(episodes) and len(episodes) > 1 and episodes.size > _CELLS_PER_BLOCK:
        return _stack_as_atoms(episodes, bins, dims, narrow, first_number)
    cells, ends = _joined(episodes, len(bins), dims, narrow, first_number)
    atoms = np.empty(cells.shape, np.int32)
    bad_index = _number_cells(np.ascontiguousarray(cells), ends, first_atoms(bins), atoms)
    if bad_index >= 0:
        raise ValueError(_describe_bad_cell(cells, ends, bins, bad_index, first_number))
    return atoms, ends


def _stack_as_atoms(
    stack: Array, bins: Sequence[int], dims: Dims, narrow: bool, first_number: int
) -> tuple[Array, Array]:
    """Convert a few episodes at a time, since widening them all would take more memory than the atoms do."""
    n_episodes, n_steps, _ = stack.shape
    size = max(_CELLS_PER_BLOCK // stack[0].size, 1)
    atoms = np.empty((n_episodes * n_steps, len(bins)), np.int32)
    for first in range(0, n_episodes, size):
        own, _ = as_atoms(stack[first : first + size], bins, dims, narrow=narrow, first_number=first_number + first)
        atoms[first * n_steps : first * n_steps + len(own)] = own
    return atoms, np.arange(1, n_episodes + 1) * n_steps


def as_cells(atoms: Array, ends: Array, bins: Sequence[int]) -> list[Array]:
    """Undo `as_atoms`, giving full-width episodes."""
    cells = np.where(atoms == ABSENT, ABSENT, atoms - first_atoms(bins)[:-1])
    return np.split(cells, ends[:-1])


def _joined(
    episodes: Iterable[ArrayLike], n_dims: int, dims: list[int] | None, narrow: bool, first_number: int
) -> tuple[Array, Array]:
    """Return all rows as full-width int64 cells, and the row where each episode ends."""
    if dims is None and is_stack(episodes) and episodes.shape[2] == n_dims and episodes.dtype.kind == "i":
        n_episodes, n_steps, _ = episodes.shape
        return episodes.reshape(-1, n_dims).astype(np.int64), np.arange(1, n_episodes + 1) * n_steps
    arrays = []
    for number, episode in enumerate(episodes, first_number):
        cells = _integer_cells(episode, number)
        arrays.append(_full_width(cells, number, n_dims, dims, narrow))
    ends = ends_of(map(len, arrays))
    if not arrays:
        return np.zeros((0, n_dims), np.int64), ends
    return np.concatenate(arrays, dtype=np.int64), ends


def _integer_cells(episode: ArrayLike, number: int) -> Array:
    try:
        cells = np.asarray(episode)
    except ValueError:
        raise ValueError(f"episode {number}: its rows differ in length") from None
    if cells.ndim != 2 or cells.size == 0:
        raise ValueError(
            f"episode {number} has the shape {cells.shape}; expected [steps, dimensions], at least one of each"
        )
    has_booleans = _hides_booleans(episode)
    if cells.dtype.kind not in "iu" or has_booleans:
        kind = "bool" if has_booleans else cells.dtype
        raise ValueError(f"episode {number} holds {kind}; cells are integers, such as Quantizer.quantize makes")
    if cells.dtype == np.uint64:  # A huge cell must not wrap round to ABSENT.
        return np.minimum(cells, 2**62).astype(np.int64)
    return cells


def _hides_booleans(episode: object) -> bool:
    """Look for booleans in nested lists, since NumPy makes integers of any that stand among integers."""
    if not isinstance(episode, list | tuple):
        return False
    kinds = {type(cell) for row in episode for cell in row}
    return bool in kinds or np.bool_ in kinds


def _full_width(cells: Array, number: int, n_dims: int, dims: list[int] | None, narrow: bool) -> Array:
    width = cells.shape[1]
    if dims is None:
        if width == n_dims:
            return cells
        if width > n_dims or not narrow:
            raise ValueError(
                f"episode {number} has {width} dimensions, but bins has {n_dims}; mark absent dimensions with -1"
            )
    elif width != len(dims):
        raise ValueError(f"episode {number} has {width} dimensions, but active_dims has {len(dims)}")
    elif cells.min() < 0:
        raise ValueError(f"episode {number}: cell {cells.min()} is negative; with active_dims every column is present")
    full = np.full((len(cells), n_dims), ABSENT)
    columns = slice(width) if dims is None else dims
    full[:, columns] = cells
    return full


@kernel
def _number_cells(cells: Array, ends: Array, first_atoms: Array, atoms: Array) -> int:
    """Fill `atoms` from `cells`, both `[steps, dimensions]`. Return the flat index of the first bad cell, or -1.

    `ends` are the rows where episodes end. Dimension d has the atoms from `first_atoms[d]` to `first_atoms[d + 1]`.
    """
    n_dims = cells.shape[1]
    start = 0
    for stop in ends:
        for row in range(start, stop):
            n_active = 0
            for dim in range(n_dims):
                cell = cells[row, dim]
                n_bins = first_atoms[dim + 1] - first_atoms[dim]
                is_absent = cell == ABSENT
                began_absent = cells[start, dim] == ABSENT
                if not ABSENT <= cell < n_bins or is_absent != began_absent:
                    return row * n_dims + dim
                if is_absent:
                    atoms[row, dim] = ABSENT
                else:
                    atoms[row, dim] = first_atoms[dim] + cell
                    n_active += 1
            if n_active == 0:
                return row * n_dims
        start = stop
    return -1


def _describe_bad_cell(cells: Array, ends: Array, bins: Sequence[int], flat_index: int, first_number: int) -> str:
    row, dim = divmod(flat_index, len(bins))
    number = int(np.searchsorted(ends, row, "right"))
    first_row = ends[number - 1] if number else 0
    place = f"episode {first_number + number}, step {row - first_row}"
    cell = cells[row, dim]
    if not ABSENT <= cell < bins[dim]:
        return f"{place}, dimension {dim}: cell {cell} is outside 0–{bins[dim] - 1}"
    if (cells[row] == ABSENT).all():
        return f"{place}: no dimension is active"
    return f"{place}, dimension {dim}: a dimension must be absent (-1) for a whole episode or not at all"
