"""Arrays whose shape and type are known from their headers, so that they can be refused before they are read."""

import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import IO, Any, NamedTuple, cast
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy
from numpy.lib.npyio import NpzFile

from workbench.support.arrays import Array

_MAX_HEADER_BYTES = 1 << 14  # above NumPy's own limit, which it checks only after reading
_MAX_USUAL_DIMENSIONS = 64  # a humanoid with both hands has fewer


class StoredArray(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[], Array]


def in_memory(values: Array) -> StoredArray:
    return StoredArray(values.shape, values.dtype, lambda: values)


def refuse_steps_as_columns(place: str, shapes: Sequence[tuple[int, ...]], names: Sequence[str] | None = None) -> None:
    """Refuse episodes that are wider than usual robots and wider than they are long. They may be transposed.

    An episode with a column for each of the `names` is not.
    """
    tables = [shape for shape in shapes if len(shape) == 2 and shape[1] != len(names or ())]
    n_rows, n_columns = max(tables, key=lambda shape: shape[1], default=(0, 0))
    if n_columns > _MAX_USUAL_DIMENSIONS and all(n_columns > shape[0] for shape in tables):
        raise ValueError(
            f"{place}: an episode has the shape {n_rows:,} x {n_columns:,}. If its {n_columns:,} columns are steps, "
            "give load_actions axes='dimensions,steps'; if they are dimensions, axes='steps,dimensions'"
        )


def stored_npy(file: IO[bytes], read: Callable[[], Array]) -> StoredArray:
    """By the header at the start of `file`."""
    head = io.BytesIO(file.read(_MAX_HEADER_BYTES))
    major_version, _ = npy.read_magic(head)
    read_header = npy.read_array_header_1_0 if major_version == 1 else npy.read_array_header_2_0
    shape, _, dtype = read_header(head)
    if dtype.hasobject:
        raise ValueError("it holds pickled objects")
    if min(shape, default=0) < 0:
        raise ValueError(f"an array has the shape {shape}")
    return StoredArray(shape, dtype, read)


class StoredNpz(Mapping[str, StoredArray]):
    """The arrays of an open `.npz` file. Only the headers of those that are looked up are read."""

    def __init__(self, archive: NpzFile) -> None:
        self._archive = archive
        self._zip = cast(ZipFile, archive.zip)
        self._members = {member.removesuffix(".npy"): member for member in self._zip.namelist()}

    def __getitem__(self, name: str) -> StoredArray:
        with self._zip.open(self._members[name]) as file:
            return stored_npy(file, lambda: self._archive[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)
