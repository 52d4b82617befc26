"""Parquet tables: a row per step, with optional columns that mark the episodes."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from workbench.actions.readers.axes import EPISODES_FIRST, N_ARMS, STEPS_FIRST, STEPS_LAST, arranged
from workbench.actions.readers.boundaries import Labels, Marks, cut_table
from workbench.actions.readers.columns import Markers, action_columns, find_markers, has_words
from workbench.actions.readers.recording import Recording, Request, side_by_side
from workbench.files.column_names import listed, plain
from workbench.files.spark import partition_value
from workbench.files.stored_arrays import in_memory
from workbench.files.tables import open_parquet
from workbench.support.arrays import Array

if TYPE_CHECKING:
    import pyarrow
    from pyarrow.parquet import ParquetFile

_MAX_WIDTHS_SHOWN = 10
_POSE_WIDTH = 7  # a position and a quaternion
_EPISODE_PARTITIONS = ("episode", "episode_id", "episode_index")


def read_parquet(path: Path, request: Request) -> Recording:
    with open_parquet(path) as table:
        schema = table.schema_arrow
        markers = find_markers(path, request, schema.names)
        scalars = {field.name for field in schema if _is_number(field.type) and field.name != markers.episode}
        chosen = action_columns(path, request.column, schema.names, scalars)
        if request.column is None:
            _refuse_unread_lists(path, schema, chosen)
        labels = _labels(path, table, markers)
        if request.axes == EPISODES_FIRST:
            return _with_tasks(_episode_per_row(path, table, chosen), markers, labels)
        columns = parquet_columns(path, table, chosen)
        if request.axes is None:
            _refuse_chunk_per_dimension(path, columns)
        if request.axes == STEPS_LAST and scalars.issuperset(chosen):
            return Recording([np.stack(list(columns.values()))])
        values, names = action_values(path, columns, request)
        numbers = parquet_columns(path, table, [name for name in markers.numbers if name in scalars])
    if values.ndim == 3:
        return _with_tasks(Recording(list(values), names), markers, labels)
    if request.axes == STEPS_LAST:
        return Recording([values])

    marks = Marks(labels, {name: own.astype(float) for name, own in numbers.items()})
    recording = cut_table(path, request, values, names, markers, marks)
    if not scalars.issuperset(chosen):
        _refuse_single_steps(path, recording, request)
    elif has_words(chosen):
        recording = recording._replace(is_by_step=True)
    return recording if markers.episode else _numbered_by_folder(path, recording)


def action_values(path: Path, columns: Mapping[str, Array], request: Request) -> tuple[Array, list[str] | None]:
    """Join the columns as `[steps, dimensions]`, or as `[rows, steps, dimensions]` if `axes` says so."""
    stored = {
        name: arranged(path, name, in_memory(own), request.axes, is_by_step=True) for name, own in columns.items()
    }
    return side_by_side(path, {name: own.read() for name, own in stored.items()})


def _labels(path: Path, table: "ParquetFile", markers: Markers) -> dict[str, Labels]:
    labelled = table.read(columns=markers.labels)
    if markers.episode is not None and labelled[markers.episode].null_count:
        row = labelled[markers.episode].to_pylist().index(None)
        raise ValueError(f"{path}, row {row}: the {markers.episode!r} column is empty")
    return {name: _as_labels(labelled[name]) for name in markers.labels}


def _episode_per_row(path: Path, table: "ParquetFile", chosen: list[str]) -> Recording:
    """Each cell holds an episode's steps, however many they are."""
    read = table.read(columns=chosen)
    steps, lengths = {}, []
    for name in chosen:
        steps[name], own_lengths = _steps_in_cells(path, name, read[name].combine_chunks())
        lengths.append(own_lengths)
    if not all(np.array_equal(own, lengths[0]) for own in lengths):
        raise ValueError(f"{path}: the columns {listed(chosen)} differ in their number of steps")
    values, names = side_by_side(path, steps)
    return Recording(np.split(values, np.cumsum(lengths[0]))[:-1], names)


def _steps_in_cells(path: Path, name: str, column: "pyarrow.Array") -> tuple[Array, Array]:
    """Return the steps of all cells, and how many each cell has."""
    import pyarrow.compute

    if _is_number(column.type):
        raise ValueError(f"{path}: a row of {name!r} holds one number, and no episode; leave axes= out")
    if _is_list(column.type):
        lengths = pyarrow.compute.list_value_length(column).fill_null(0).to_numpy()
        steps = _as_array(path, name, column.flatten())
    else:
        cells = _as_array(path, name, column)
        lengths = np.full(len(cells), math.prod(cells.shape[1:2]))
        steps = cells.reshape(lengths.sum(), *cells.shape[2:])
    return steps if steps.ndim == 1 else steps.reshape(len(steps), math.prod(steps.shape[1:])), lengths


def _with_tasks(recording: Recording, markers: Markers, labels: Mapping[str, Labels]) -> Recording:
    """The recording has an episode for each row."""
    if markers.task is None:
        return recording
    tasks = labels[markers.task]
    return recording._replace(tasks=tasks.tasks_at(range(len(tasks.codes))))


def _numbered_by_folder(path: Path, recording: Recording) -> Recording:
    """The files in a partition such as `episode=3/` do not store the number that they share."""
    column = path.parent.name.partition("=")[0]
    if recording.pieces is None or column not in _EPISODE_PARTITIONS:
        return recording
    number = partition_value(path, column)
    return recording._replace(pieces=[piece._replace(number=number) for piece in recording.pieces])


def _refuse_single_steps(path: Path, recording: Recording, request: Request) -> None:
    """A table whose episodes all have one row may hold their steps in its lists."""
    n_rows = sum(map(len, recording.episodes))
    if request.axes is None and len(recording.episodes) == n_rows > 1:
        raise ValueError(
            f"{path}: each row is an episode. If its lists hold the steps, pass axes={EPISODES_FIRST!r}; "
            f"if each episode has one step, axes={STEPS_FIRST!r}"
        )


def _refuse_chunk_per_dimension(path: Path, columns: Mapping[str, Array]) -> None:
    """More equal lists than a robot has arms, each longer than a pose, may each be one dimension of a chunk."""
    shapes = {own.shape[1:] for own in columns.values()}
    if len(columns) > N_ARMS and len(shapes) == 1 and math.prod(*shapes) > _POSE_WIDTH:
        raise ValueError(
            f"{path}: each row has {len(columns)} lists of {math.prod(*shapes):,} numbers. If a list is one dimension "
            f"of a chunk, pass axes={EPISODES_FIRST!r}; if the row is one step, axes={STEPS_FIRST!r}"
        )


def _refuse_unread_lists(path: Path, schema: "pyarrow.Schema", chosen: list[str]) -> None:
    """Of a list `joints` and a number `gripper`, the default would take just the latter."""
    lists = [field.name for field in schema if field.name not in chosen and _holds_several_numbers(field.type)]
    if lists and not plain(chosen[0]).startswith("action"):
        raise ValueError(
            f"{path}: which columns are the actions? It has {listed(chosen)}, and several numbers a row in "
            f"{listed(lists)}. Pass column= with a name, list or pattern"
        )


def parquet_columns(path: Path, table: "ParquetFile", names: Sequence[str]) -> dict[str, Array]:
    """Each level of lists becomes an axis, and a missing number becomes NaN."""
    distinct_names = list(dict.fromkeys(names))
    read = table.read(columns=distinct_names)
    return {name: _as_array(path, name, read[name].combine_chunks()) for name in distinct_names}


def _as_array(path: Path, name: str, column: "pyarrow.Array") -> Array:
    import pyarrow.compute

    shape = [len(column)]
    tensor_shape = getattr(column.type, "shape", None)
    column = getattr(column, "storage", column)  # that of a tensor type
    while _is_list(column.type):
        widths = pyarrow.compute.list_value_length(column).unique().to_pylist()
        if len(widths) > 1 or None in widths:
            raise ValueError(
                f"{path}: the rows of {name!r} differ in width: {widths[:_MAX_WIDTHS_SHOWN]}. "
                f"If each row is an episode, pass axes={EPISODES_FIRST!r}"
            )
        shape.append(widths[0] if widths else 1)
        column = column.flatten()
    if pyarrow.types.is_decimal(column.type):
        column = column.cast("float64")
    if tensor_shape and len(shape) == 2:  # a tensor is stored flat
        shape[1:] = tensor_shape
    return column.to_numpy(zero_copy_only=False).reshape(shape)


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

    return types.is_floating(kind) or types.is_integer(kind) or types.is_boolean(kind) or types.is_decimal(kind)


def _is_list(kind: "pyarrow.DataType") -> bool:
    from pyarrow import types

    return types.is_nested(kind) and hasattr(kind, "value_type")


def _holds_several_numbers(kind: "pyarrow.DataType") -> bool:
    """Whether it is a list, tensor or record with numbers in it. A picture's bytes and a list of tags are not."""
    kind = getattr(kind, "storage_type", kind)
    inner = [kind.field(at).type for at in range(kind.num_fields)]
    return any(_is_number(own) or _holds_several_numbers(own) for own in inner)
