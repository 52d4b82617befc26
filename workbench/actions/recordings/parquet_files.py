"""Recordings in Parquet files, whose rows are steps, chunks or whole episodes."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from workbench.actions.recordings.clocks import clocks_among
from workbench.actions.recordings.columns import Markers, action_columns, find_markers, has_words, says_action
from workbench.actions.recordings.cutting import Labels, MarkedTable, task_at
from workbench.actions.recordings.recording import (
    COLUMN,
    EPISODES_FIRST,
    N_ARMS,
    STEPS_FIRST,
    STEPS_LAST,
    Episode,
    Recording,
    Request,
    arranged,
    side_by_side,
)
from workbench.files.column_names import listed
from workbench.files.spark import partition_value
from workbench.files.stored_arrays import in_memory
from workbench.files.tables import is_number_type, open_parquet
from workbench.support.arrays import Array
from workbench.support.messages import InputError, Setting

if TYPE_CHECKING:
    import pyarrow
    from pyarrow.parquet import ParquetFile

_POSE_WIDTH = 7  # A pose is a position and a quaternion.
_EPISODE_PARTITIONS = ("episode", "episode_id", "episode_index")


def read_parquet(path: Path, request: Request) -> Recording:
    """Read a table whose actions are lists, tensors or columns of single numbers."""
    with open_parquet(path) as table:
        schema = table.schema_arrow
        markers = find_markers(path, request, schema.names)
        scalars = {field.name for field in schema if is_number_type(field.type) and field.name != markers.episode}
        chosen = action_columns(path, request.column, schema.names, scalars)
        if request.column is None:
            _refuse_unread_lists(path, schema, chosen)
        labels = _read_labels(path, table, markers)
        if request.axes == EPISODES_FIRST:
            return _episode_per_row(*_read_cells_as_episodes(path, table, chosen), markers, labels)
        columns = read_arrays(path, table, chosen)
        numbers = read_arrays(path, table, [name for name in markers.numbers if name in scalars])
        times = table.read(columns=[name for name in markers.counters if name not in scalars])

    are_scalars = scalars.issuperset(chosen)
    if request.axes == STEPS_LAST and are_scalars:
        return Recording([Episode(np.stack(list(columns.values())))])
    if request.axes is None:
        _refuse_chunk_per_dimension(path, columns)
    actions, names = joined_columns(path, columns, request.axes)
    if actions.ndim == 3:
        return _episode_per_row(list(actions), names, markers, labels)
    if request.axes == STEPS_LAST:
        return Recording([Episode(actions)])

    floats = {name: own.astype(float) for name, own in numbers.items()}
    floats |= clocks_among({name: times[name] for name in times.column_names})
    recording = MarkedTable(path, request, actions, markers, labels, floats).cut()
    if request.axes is None and not are_scalars and len(recording.episodes) == len(actions) > 1:
        raise InputError(
            f"{path}: each row is an episode. If its lists hold the steps, pass ",
            Setting("axes", EPISODES_FIRST),
            "; if each episode has one step, ",
            Setting("axes", STEPS_FIRST),
        )
    partition = path.parent.name.partition("=")[0]
    if not markers.episode and partition in _EPISODE_PARTITIONS:  # The files in `episode=3/` do not store that number.
        for episode in recording.episodes:
            episode.number = partition_value(path, partition)
    return recording._replace(names=names, is_by_step=recording.is_by_step or (are_scalars and has_words(chosen)))


def read_arrays(path: Path, table: "ParquetFile", names: Sequence[str]) -> dict[str, Array]:
    """Read some columns. Each level of lists becomes an axis, and a missing number becomes NaN."""
    distinct_names = list(dict.fromkeys(names))
    read = table.read(columns=distinct_names)
    return {name: _as_array(path, name, read[name].combine_chunks()) for name in distinct_names}


def joined_columns(path: Path, columns: Mapping[str, Array], axes: str | None) -> tuple[Array, list[str] | None]:
    """Join columns as `[steps, dimensions]`, or as `[rows, steps, dimensions]` if `axes` says so, with their names."""
    stored = {name: arranged(path, name, in_memory(own), axes, is_by_step=True) for name, own in columns.items()}
    return side_by_side(path, stored)


def _read_labels(path: Path, table: "ParquetFile", markers: Markers) -> dict[str, Labels]:
    read = table.read(columns=markers.labels)
    if markers.episode is not None and read[markers.episode].null_count:
        row = read[markers.episode].to_pylist().index(None)
        raise ValueError(f"{path}, row {row}: the {markers.episode!r} column is empty")
    return {name: _as_labels(read[name].combine_chunks()) for name in markers.labels}


def _episode_per_row(
    arrays: list[Array], names: list[str] | None, markers: Markers, labels: Mapping[str, Labels]
) -> Recording:
    return Recording([Episode(actions, task_at(row, markers, labels)) for row, actions in enumerate(arrays)], names)


def _read_cells_as_episodes(
    path: Path, table: "ParquetFile", chosen: list[str]
) -> tuple[list[Array], list[str] | None]:
    """Read columns in which each cell holds an episode's steps, however many, and name their dimensions."""
    read = table.read(columns=chosen)
    columns = {name: _steps_in_cells(path, name, read[name].combine_chunks()) for name in chosen}
    _, lengths = columns[chosen[0]]
    if not all(np.array_equal(own, lengths) for _, own in columns.values()):
        raise ValueError(f"{path}: the columns {listed(chosen)} differ in their number of steps")
    actions, names = side_by_side(path, {name: in_memory(steps) for name, (steps, _) in columns.items()})
    return np.split(actions, np.cumsum(lengths))[:-1], names


def _steps_in_cells(path: Path, name: str, column: "pyarrow.Array") -> tuple[Array, Array]:
    """Return the steps of all cells, and how many each cell has."""
    import pyarrow.compute

    if is_number_type(column.type):
        raise InputError(
            f"{path}: a row of {name!r} holds one number, and no episode; leave ", Setting("axes", ...), " out"
        )
    if _is_list(column.type):
        lengths = pyarrow.compute.list_value_length(column).fill_null(0).to_numpy()
        steps = _as_array(path, name, column.flatten())
    else:
        cells = _as_array(path, name, column)
        lengths = np.full(len(cells), math.prod(cells.shape[1:2]))
        steps = cells.reshape(lengths.sum(), *cells.shape[2:])
    return steps if steps.ndim == 1 else steps.reshape(len(steps), math.prod(steps.shape[1:])), lengths


def _refuse_chunk_per_dimension(path: Path, columns: Mapping[str, Array]) -> None:
    """Refuse more equal lists than a robot has arms, each longer than a pose. Each may be a dimension of a chunk."""
    shapes = {own.shape[1:] for own in columns.values()}
    if len(columns) > N_ARMS and len(shapes) == 1 and math.prod(*shapes) > _POSE_WIDTH:
        raise InputError(
            f"{path}: each row has {len(columns)} lists of {math.prod(*shapes):,} numbers. If a list is one dimension "
            "of a chunk, pass ",
            Setting("axes", EPISODES_FIRST),
            "; if the row is one step, ",
            Setting("axes", STEPS_FIRST),
        )


def _refuse_unread_lists(path: Path, schema: "pyarrow.Schema", chosen: list[str]) -> None:
    """Refuse a default that would take a number such as `gripper`, and leave out a list such as `joints`."""
    lists = [field.name for field in schema if field.name not in chosen and _holds_several_numbers(field.type)]
    if lists and not says_action(chosen[0]):
        raise InputError(
            f"{path}: which columns are the actions? It has {listed(chosen)}, and several numbers a row in "
            f"{listed(lists)}. Pass ",
            COLUMN,
            " with a name, list or pattern",
        )


def _as_array(path: Path, name: str, column: "pyarrow.Array") -> Array:
    import pyarrow.compute

    shape = [len(column)]
    tensor_shape = getattr(column.type, "shape", None)
    column = getattr(column, "storage", column)  # A tensor is stored as a flat list.
    while _is_list(column.type):
        widths = pyarrow.compute.list_value_length(column).unique().to_pylist()
        if len(widths) > 1 or None in widths:
            raise InputError(
                f"{path}: the rows of {name!r} differ in width: [{listed(widths)}]. If each row is an episode, pass ",
                Setting("axes", EPISODES_FIRST),
            )
        shape.append(widths[0] if widths else 1)
        column = column.flatten()
    if pyarrow.types.is_decimal(column.type):
        column = column.cast("float64")
    if tensor_shape and len(shape) == 2:
        shape[1:] = tensor_shape
    return column.to_numpy(zero_copy_only=False).reshape(shape)


def _as_labels(values: "pyarrow.Array") -> Labels:
    import pyarrow

    if pyarrow.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if pyarrow.types.is_nested(values.type) or hasattr(values, "storage"):
        values = pyarrow.array([str(each) for each in values.to_pylist()], pyarrow.string())
    coded = values.dictionary_encode(null_encoding="encode")
    texts = ["" if each is None else str(each) for each in coded.dictionary.to_pylist()]
    return Labels(coded.indices.to_numpy(), texts)


def _is_list(kind: "pyarrow.DataType") -> bool:
    from pyarrow import types

    return types.is_nested(kind) and hasattr(kind, "value_type")


def _holds_several_numbers(kind: "pyarrow.DataType") -> bool:
    """Tell whether a type is a list, tensor or record with numbers in it. A picture or a list of tags is not."""
    kind = getattr(kind, "storage_type", kind)
    inner = [kind.field(at).type for at in range(kind.num_fields)]
    return any(is_number_type(own) or _holds_several_numbers(own) for own in inner)
