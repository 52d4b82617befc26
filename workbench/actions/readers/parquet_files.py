"""Parquet tables: a row per step, with optional columns that mark the episodes."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from workbench.actions.readers.boundaries import Labels, Marks, cut_table
from workbench.actions.readers.columns import action_columns, find_markers
from workbench.actions.readers.recording import Recording, Request, side_by_side
from workbench.files.column_names import listed, plain
from workbench.files.parquet import open_parquet
from workbench.support.arrays import Array
from workbench.support.warnings import warn

if TYPE_CHECKING:
    import pyarrow
    from pyarrow.parquet import ParquetFile

_MAX_WIDTHS_SHOWN = 10


def read_parquet(path: Path, request: Request) -> Recording:
    with open_parquet(path) as table:
        schema = table.schema_arrow
        markers = find_markers(path, request, schema.names)
        scalars = {field.name for field in schema if _is_number(field.type) and field.name != markers.episode}
        chosen = action_columns(path, request.column, schema.names, scalars)
        if request.column is None:
            _warn_of_lists(path, schema, chosen)
        values, names = side_by_side(path, parquet_columns(path, table, chosen))
        numbers = parquet_columns(path, table, [name for name in markers.numbers if name in scalars])
        labelled = table.read(columns=markers.labels)
    if markers.episode is not None and labelled[markers.episode].null_count:
        row = labelled[markers.episode].to_pylist().index(None)
        raise ValueError(f"{path}, row {row}: the {markers.episode!r} column is empty")
    labels = {name: _as_labels(labelled[name]) for name in markers.labels}
    marks = Marks(labels, {name: own.astype(float) for name, own in numbers.items()})
    recording = cut_table(path, request, values, names, markers, marks)
    if len(recording.episodes) == len(values) > 1 and not scalars.issuperset(chosen):
        warn(
            f"{path}: each row is read as an episode of one step. If a row holds a whole episode, "
            "give load_actions those as a list of arrays"
        )
    return recording


def _warn_of_lists(path: Path, schema: "pyarrow.Schema", chosen: list[str]) -> None:
    """A guess takes single numbers only: of a list `joints` and a number `gripper`, just the latter."""
    from pyarrow import types

    lists = [field.name for field in schema if types.is_nested(field.type) and field.name not in chosen]
    if lists and not plain(chosen[0]).startswith("action"):
        warn(f"{path}: passed over {listed(lists)}, with several values a step; column= names what to read")


def parquet_columns(path: Path, table: "ParquetFile", names: Sequence[str]) -> dict[str, Array]:
    """A column of lists, however deep, becomes `[steps, width]`, and a missing number NaN."""
    distinct_names = list(dict.fromkeys(names))
    read = table.read(columns=distinct_names)
    return {name: _as_array(path, name, read[name].combine_chunks()) for name in distinct_names}


def _as_array(path: Path, name: str, column: "pyarrow.Array") -> Array:
    import pyarrow.compute

    shape = [len(column)]
    column = getattr(column, "storage", column)  # that of a tensor type
    while hasattr(column, "flatten") and hasattr(column.type, "value_type"):
        widths = pyarrow.compute.list_value_length(column).unique().to_pylist()
        if len(widths) > 1 or None in widths:
            raise ValueError(f"{path}: the rows of {name!r} differ in width: {widths[:_MAX_WIDTHS_SHOWN]}")
        shape.append(widths[0] if widths else 1)
        column = column.flatten()
    values = column.to_numpy(zero_copy_only=False)
    return values if len(shape) == 1 else values.reshape(shape[0], np.prod(shape[1:]))


def _as_labels(column: "pyarrow.ChunkedArray") -> Labels:
    import pyarrow

    values = column.combine_chunks()
    if pyarrow.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if pyarrow.types.is_nested(values.type) or hasattr(values, "storage"):
        values = pyarrow.array([str(each) for each in values.to_pylist()], pyarrow.string())
    coded = values.dictionary_encode(null_encoding="encode")
    texts = ["" if each is None else str(each) for each in coded.dictionary.to_pylist()]
    return Labels(coded.indices.to_numpy(), texts)


def _is_number(kind: "pyarrow.DataType") -> bool:
    from pyarrow import types

    return types.is_floating(kind) or types.is_integer(kind) or types.is_boolean(kind)
