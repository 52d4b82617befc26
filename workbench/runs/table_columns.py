"""The columns of a table or of a file of arrays, from its start or its headers alone."""

import math
import re
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from workbench.actions.readers.csv_layout import NUMBER, find_layout
from workbench.actions.readers.episode_groups import episode_groups
from workbench.files.finding import kind_of
from workbench.files.stored_arrays import StoredNpz, open_arrays
from workbench.files.tables import open_arrow, open_parquet
from workbench.text.corpus.columns import Columns
from workbench.text.corpus.layouts import recognise
from workbench.text.corpus.tables import delimited_rows, json_records

_FRACTION = re.compile(r"[.,]0*[1-9](?![0-9]*e\+)")
_N_ROWS = 32
_MAX_ARRAYS = 500


class Column(NamedTuple):
    is_numeric: bool
    width: int | None = 1  # the numbers that it has for each step, if that is known
    is_discrete: bool = True  # whether it seems to have no fractions


def table_columns(path: Path, encoding: str, header: bool | None = None) -> dict[str, Column]:
    """Empty for plain text."""
    anything = Columns(str(path), None, None, "")
    layout, refusal, hides_records = recognise(path, encoding, anything, is_named=True)
    if layout is None:
        raise ValueError(refusal)
    if layout == "parquet":
        with open_parquet(path) as table:
            return _of_schema(table.schema_arrow)
    if layout == "arrow":
        with open_arrow(path) as (_, batches):
            return next((_of_schema(batch.schema) for batch in batches), {})
    if layout == "json" or hides_records:
        records = [record for _, record in islice(json_records(path, encoding), _N_ROWS) if isinstance(record, Mapping)]
        return {str(key): Column(not isinstance(value, str)) for record in records for key, value in record.items()}
    if layout == "plain":
        columns = _of_log(path, encoding, header) if kind_of(path) in (".txt", ".dat") else {}
        return columns if len(columns) > 1 and all(column.is_numeric for column in columns.values()) else {}
    columns = _of_log(path, encoding, header)
    if any(column.is_numeric for column in columns.values()) or layout == "headless":
        return {name: column for name, column in columns.items() if column.is_numeric or layout != "headless"}
    _, names = next(delimited_rows(path, encoding, anything), (1, []))
    return {name.strip(): Column(False) for name in names}


def array_columns(path: Path) -> dict[str, Column]:
    """Of NumPy, HDF5 or zarr. Where each episode is a group, those of the first."""
    if kind_of(path) == ".npy":
        return {}
    if path.is_dir() or kind_of(path) == ".zip":
        return {name: Column(True, None) for name in _zarr_names(path)}
    shapes = _npz_shapes(path) if kind_of(path) == ".npz" else _hdf5_shapes(path)
    groups = episode_groups(list(shapes), None)
    paths = groups[0].paths if groups else {name: name for name in shapes}
    if groups and groups[0].path in shapes:  # an array is an episode, so there is nothing to choose
        return {}
    return {name: Column(True, math.prod(shapes[inner][1:][-1:])) for name, inner in paths.items()}


def _of_schema(schema: Any) -> dict[str, Column]:
    from pyarrow import types

    columns = {}
    for field in schema:
        kind = getattr(field.type, "storage_type", field.type)
        width = getattr(kind, "list_size", None) if types.is_nested(kind) else 1
        while hasattr(kind, "value_type"):
            kind = kind.value_type
        if types.is_floating(kind) or types.is_integer(kind) or types.is_boolean(kind):
            columns[field.name] = Column(True, width, not types.is_floating(kind))
        elif width == 1 and "string" in str(kind):
            columns[field.name] = Column(False)
    return columns


def _of_log(path: Path, encoding: str, header: bool | None) -> dict[str, Column]:
    """As the reader of actions lays it out. Empty if that cannot."""
    try:
        layout = find_layout(path, encoding, header)
    except ValueError:
        return _of_log(path, encoding, False) if header is None else {}  # a first row of numbers may be either
    columns = {}
    for at, name in enumerate(layout.header or [f"d{at}" for at in range(len(layout.head[0]))]):
        cells = [row[at].strip().lower() for row in layout.head if at < len(row) and row[at].strip()]
        is_numeric = bool(cells) and all(map(NUMBER.fullmatch, cells))
        columns[name.strip()] = Column(is_numeric, 1, not is_numeric or not any(map(_FRACTION.search, cells)))
    return columns


def _zarr_names(path: Path) -> list[str]:
    if path.is_dir():
        return sorted(each.name for each in (path / "data").glob("*") if each.is_dir())
    try:
        with zipfile.ZipFile(path) as archive:
            inner = [f"/{name}".partition("/data/")[2] for name in archive.namelist()]
    except zipfile.BadZipFile as error:
        raise ValueError(f"{path} is a truncated or damaged zip file ({error})") from None
    return sorted({name.partition("/")[0] for name in inner if "/" in name})


def _npz_shapes(path: Path) -> dict[str, tuple[int, ...]]:
    shapes = {}
    with open_arrays(path) as loaded:
        arrays = {} if isinstance(loaded, np.ndarray) else StoredNpz(loaded)
        for name in islice(arrays, _MAX_ARRAYS):
            with suppress(ValueError):  # a pickled one
                if arrays[name].dtype.kind in "fiub":
                    shapes[name] = arrays[name].shape
    return shapes


def _hdf5_shapes(path: Path) -> dict[str, tuple[int, ...]]:
    import h5py

    shapes: dict[str, tuple[int, ...]] = {}

    def note(name: str, item: object) -> bool | None:
        if isinstance(item, h5py.Dataset) and item.dtype.kind in "fiub" and 1 <= item.ndim <= 3:
            shapes[name] = item.shape
        return len(shapes) >= _MAX_ARRAYS or None  # anything but None ends the visit

    with h5py.File(path, "r") as file:
        file.visititems(note)
    return shapes
