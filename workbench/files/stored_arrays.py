"""NumPy files, and arrays whose shape and type are known from a header, so that they can be refused unread."""

import io
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any, NamedTuple
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.lib import format as npy

from workbench.files.opening import open_stored, reporting_damage
from workbench.support.arrays import Array
from workbench.support.messages import InputError, Setting

UNNAMED = "the array"
"""What messages call an array that has no name of its own."""

_ZIP_STARTS = (b"PK\x03\x04", b"PK\x05\x06")
_DAMAGE = (EOFError, MemoryError, OSError, RuntimeError, TokenError, zlib.error, BadZipFile)
_PICKLED = " holds Python objects, or is no NumPy file; nothing is ever unpickled"
_MAX_HEADER_BYTES = 1 << 14  # This is above NumPy's own limit, which it checks only after reading.
_MAX_USUAL_DIMENSIONS = 64  # A humanoid with both hands has fewer.


class StoredArray(NamedTuple):
    """An array that has not been read yet."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[], Array]


Arrays = Mapping[str, StoredArray]
"""The arrays of a file by their paths, such as `traj_0/actions`."""


def in_memory(values: Array) -> StoredArray:
    """Let an array that has been read stand where a stored one is expected."""
    return StoredArray(values.shape, values.dtype, lambda: values)


class _Archive(Arrays):
    """The arrays of an open `.npz` file. Only the headers of those that are looked up are read."""

    def __init__(self, path: Path, archive: ZipFile) -> None:
        self._path = path
        self._archive = archive
        self._members = {member.removesuffix(".npy"): member for member in archive.namelist()}

    def __getitem__(self, name: str) -> StoredArray:
        member = self._members[name]
        return _stored(self._path, lambda: self._archive.open(member))

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)


@contextmanager
def open_arrays(path: Path) -> Iterator[Arrays]:
    """Open the arrays of an `.npz` file, or the `UNNAMED` one of an `.npy` file. Nothing is ever unpickled.

    Damage that shows only while the caller reads is reported with the file's name too.
    """
    with open_stored(path) as file, reporting_damage(path, "NumPy", *_DAMAGE):
        start = file.peek()
        if start.startswith(_ZIP_STARTS):
            with reporting_damage(path, "NumPy", ValueError):
                archive = ZipFile(file)
            yield _Archive(path, archive)
        elif start.startswith(npy.MAGIC_PREFIX) or not start:
            yield {UNNAMED: _stored(path, lambda: path.open("rb"))}
        else:
            raise InputError(path, _PICKLED)  # NumPy would take it for a pickle.


def _stored(path: Path, open_array: Callable[[], IO[bytes]]) -> StoredArray:
    """Read the header of an array. Only here is a `ValueError` a sign of damage, and no refusal of the caller's."""

    def read() -> Array:
        with reporting_damage(path, "NumPy", ValueError), open_array() as file:
            return npy.read_array(file, allow_pickle=False)

    with reporting_damage(path, "NumPy", ValueError), open_array() as file:
        head = io.BytesIO(file.read(_MAX_HEADER_BYTES))
        major_version, _ = npy.read_magic(head)
        read_header = npy.read_array_header_1_0 if major_version == 1 else npy.read_array_header_2_0
        shape, _, dtype = read_header(head)
        if min(shape, default=0) < 0:
            raise ValueError(f"an array has the shape {shape}")
    if dtype.hasobject:
        raise InputError(path, _PICKLED)
    return StoredArray(shape, dtype, read)


def refuse_steps_as_columns(place: str, shapes: Sequence[tuple[int, ...]], names: Sequence[str] | None = None) -> None:
    """Refuse episodes that are wider than usual robots and wider than they are long. They may be transposed.

    An episode that has a column for each of the `names` is taken as it is.
    """
    tables = [shape for shape in shapes if len(shape) == 2 and shape[1] != len(names or ())]
    n_rows, n_columns = max(tables, key=lambda shape: shape[1], default=(0, 0))
    if n_columns > _MAX_USUAL_DIMENSIONS and all(n_columns > shape[0] for shape in tables):
        raise InputError(
            f"{place}: an episode has the shape {n_rows:,} x {n_columns:,}. If its {n_columns:,} columns are steps, "
            "give load_actions ",
            Setting("axes", "dimensions,steps"),
            "; if they are dimensions, ",
            Setting("axes", "steps,dimensions"),
        )
