"""NumPy files, and arrays whose shape and type are known from a header, so that they can be refused unread."""

import io
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any, NamedTuple, cast
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.lib import format as npy
from numpy.lib.npyio import NpzFile

from workbench.files.opening import refuse_lfs_pointer
from workbench.support.arrays import Array
from workbench.support.messages import InputError, Setting

_ZIP_STARTS = (b"PK\x03\x04", b"PK\x05\x06")
_MAX_HEADER_BYTES = 1 << 14  # This is above NumPy's own limit, which it checks only after reading.
_MAX_USUAL_DIMENSIONS = 64  # A humanoid with both hands has fewer.


class StoredArray(NamedTuple):
    """An array that has not been read yet."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[], Array]


class _Pickled(ValueError):
    """An array holds Python objects, or a file is no NumPy file, which NumPy would take for a pickle."""


class _Malformed(ValueError):
    """NumPy cannot make sense of an array's header or bytes."""


_DAMAGE = (_Malformed, EOFError, MemoryError, OSError, RuntimeError, TokenError, zlib.error, BadZipFile)


class StoredNpz(Mapping[str, StoredArray]):
    """The arrays of an open `.npz` file. Only the headers of those that are looked up are read."""

    def __init__(self, archive: NpzFile) -> None:
        self._archive = archive
        self._zip = cast(ZipFile, archive.zip)
        self._members = {member.removesuffix(".npy"): member for member in self._zip.namelist()}

    def __getitem__(self, name: str) -> StoredArray:
        with self._zip.open(self._members[name]) as file:
            shape, dtype = _read_header(file)
        return StoredArray(shape, dtype, lambda: self._read(name))

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)

    def _read(self, name: str) -> Array:
        with _parsing():
            return self._archive[name]


def in_memory(values: Array) -> StoredArray:
    """Let an array that has been read stand where a stored one is expected."""
    return StoredArray(values.shape, values.dtype, lambda: values)


@contextmanager
def open_arrays(path: Path) -> Iterator[Any]:
    """Open an `.npz` file as its archive, or an `.npy` file as its array. Objects are refused, never unpickled.

    Damage that shows only while the caller reads is reported in the same way.
    """
    refuse_lfs_pointer(path)
    try:
        with path.open("rb") as file:
            yield _load(file)
    except _Pickled:
        raise InputError(path, " holds Python objects, or is no NumPy file; nothing is ever unpickled") from None
    except _DAMAGE as error:
        raise InputError(path, f" is a truncated or damaged NumPy file ({error})") from None


def _load(file: IO[bytes]) -> Any:
    start = file.read(len(npy.MAGIC_PREFIX))
    file.seek(0)
    if start == npy.MAGIC_PREFIX:
        _read_header(file)
        file.seek(0)
    elif start and not start.startswith(_ZIP_STARTS):
        raise _Pickled
    with _parsing():
        return np.load(file, allow_pickle=False)


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    """Return the shape and the type of the array that a file starts with."""
    head = io.BytesIO(file.read(_MAX_HEADER_BYTES))
    with _parsing():
        major_version, _ = npy.read_magic(head)
        read_header = npy.read_array_header_1_0 if major_version == 1 else npy.read_array_header_2_0
        shape, _, dtype = read_header(head)
    if dtype.hasobject:
        raise _Pickled
    if min(shape, default=0) < 0:
        raise _Malformed(f"an array has the shape {shape}")
    return shape, dtype


@contextmanager
def _parsing() -> Iterator[None]:
    """Set NumPy's errors apart from those of the caller, which are `ValueError`s too."""
    try:
        yield
    except ValueError as error:
        raise _Malformed(error) from None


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
