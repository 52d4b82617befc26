"""Checking episodes of integer cells, and turning them into atoms."""

from collections.abc import Iterable, Sequence
from typing import TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from workbench.actions.serializers.numbering import ABSENT, to_atoms
from workbench.support.arrays import Array, ends_of
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_BINS, MAX_DIMENSIONS, MAX_LOOKAHEAD, MAX_VOCAB_SIZE
from workbench.support.messages import ConfigError

Dims = Iterable[int] | None
"""The active dimensions, or None for all."""

_CELLS_PER_BLOCK = 1 << 16


def checked_shape(
    bins: Sequence[int], lookahead: int, max_dimensions: int = MAX_DIMENSIONS
) -> tuple[tuple[int, ...], int]:
    if isinstance(bins, str) or not hasattr(bins, "__len__"):
        raise ConfigError(f"bins must be a list with one number per dimension, not {bins!r:.60}")
    whole_number("the number of dimensions", len(bins), 1, max_dimensions, ConfigError)
    checked = tuple(whole_number(f"bins[{at}]", n, 1, MAX_BINS, ConfigError) for at, n in enumerate(bins))
    whole_number("the sum of bins", sum(checked), 1, MAX_VOCAB_SIZE, ConfigError)
    return checked, whole_number("lookahead", lookahead, 1, MAX_LOOKAHEAD, ConfigError)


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
    """By dimension, the atom of its cell 0; and last, the number of atoms."""
    return ends_of([0, *bins])


def is_stack(episodes: object) -> TypeGuard[Array]:
    """Whether they are one array `[episodes, steps, dimensions]`."""
    return isinstance(episodes, np.ndarray) and episodes.ndim == 3 and episodes.size > 0


def as_atoms(
    episodes: Iterable[ArrayLike],
    bins: Sequence[int],
    active_dims: Dims = None,
    *,
    narrow: bool = True,
    first_number: int = 0,
) -> tuple[Array, Array]:
    """All rows as int32 atoms `[steps, dimensions]`, with ABSENT kept, and where each episode ends.

    With `narrow`, an episode may hold only the leading dimensions. Errors count episodes from `first_number`.
    """
    dims = checked_dims(active_dims, len(bins))
    if is_stack(episodes) and len(episodes) > 1 and episodes.size > _CELLS_PER_BLOCK:
        return _stack_as_atoms(episodes, bins, dims, narrow, first_number)
    cells, ends = _joined(episodes, len(bins), dims, narrow, first_number)
    atoms = np.empty(cells.shape, np.int32)
    bad_index = to_atoms(np.ascontiguousarray(cells), ends, first_atoms(bins), atoms)
    if bad_index >= 0:
        raise ValueError(_describe_bad_cell(cells, ends, bins, bad_index, first_number))
    return atoms, ends


def _stack_as_atoms(
    stack: Array, bins: Sequence[int], dims: Dims, narrow: bool, first_number: int
) -> tuple[Array, Array]:
    """A few episodes at a time, since widening them all would take more memory than the atoms do."""
    n_episodes, n_steps, _ = stack.shape
    size = max(_CELLS_PER_BLOCK // stack[0].size, 1)
    atoms = np.empty((n_episodes * n_steps, len(bins)), np.int32)
    for first in range(0, n_episodes, size):
        own, _ = as_atoms(stack[first : first + size], bins, dims, narrow=narrow, first_number=first_number + first)
        atoms[first * n_steps : first * n_steps + len(own)] = own
    return atoms, np.arange(1, n_episodes + 1) * n_steps


def as_cells(atoms: Array, ends: Array, bins: Sequence[int]) -> list[Array]:
    """The inverse of `as_atoms`: full-width episodes."""
    cells = np.where(atoms == ABSENT, ABSENT, atoms - first_atoms(bins)[:-1])
    return np.split(cells, ends[:-1])


def flattened(atoms: Array, ends: Array) -> tuple[Array, Array]:
    """The active atoms row by row, and where each episode ends among them."""
    is_active = atoms != ABSENT
    n_steps = np.diff(ends, prepend=0)
    widths = is_active[ends - 1].sum(axis=1)
    return atoms[is_active], np.cumsum(n_steps * widths)


def _joined(
    episodes: Iterable[ArrayLike], n_dims: int, dims: list[int] | None, narrow: bool, first_number: int
) -> tuple[Array, Array]:
    """All rows as full-width int64 cells, and where each episode ends."""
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
    if cells.dtype == np.uint64:  # so that a huge one does not wrap round to ABSENT
        return np.minimum(cells, 2**62).astype(np.int64)
    return cells


def _hides_booleans(episode: object) -> bool:
    """NumPy makes integers of those that stand among integers."""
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
