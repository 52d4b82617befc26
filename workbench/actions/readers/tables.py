"""CSV and Parquet tables: a row per step, with an optional episode column."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from workbench.actions.readers.columns import (
    Recording,
    Request,
    choose,
    episode_column,
    is_bookkeeping,
    rows_by_episode,
    side_by_side,
)
from workbench.files.delimited import Row, listed, open_parquet, plain, read_delimited
from workbench.support.checks import Array
from workbench.support.warnings import warn

_NUMBER = re.compile(
    r"\s*([-+−]?(([0-9][0-9.,]*|[.,][0-9]+)(e[-+−]?[0-9]+)?|nan|inf(inity)?)|true|false)\s*", re.IGNORECASE
)
_BOOLEANS = {"false": "0", "true": "1"}
_MAYBE_THOUSANDS = re.compile(r"\s*[-+−]?[1-9][0-9]{0,2},[0-9]{3}\s*")


def _task_column(names: Sequence[str]) -> str | None:
    return next((name for name in names if plain(name) == "task"), None)


def _cut(values: Array, names: list[str] | None, episodes: Any, tasks: Any) -> Recording:
    """An episode's task is that of its first row."""
    rows = rows_by_episode(episodes, len(values))
    groups = None if tasks is None else [str(tasks[own[0]]).strip() or "no task" for own in rows]
    return Recording([values[own] for own in rows], names, tasks=groups)


def _filled(row: Row) -> list[str]:
    return [cell.strip() for cell in row if cell.strip()]


def _is_data(row: Row) -> bool:
    return 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in row) >= len(_filled(row))


def _is_numbering(row: Row) -> bool:
    """Whether its numbers are the 0, 1, 2 that pandas calls unnamed columns."""
    numbers = list(filter(_NUMBER.fullmatch, _filled(row)))
    return len(numbers) > 1 and numbers == list(map(str, range(len(numbers))))


def _find_header(rows: list[Row]) -> int | None:
    """The first of the fullest rows above the data, or else the data's first."""
    n_filled = [len(_filled(row)) for row in rows]
    for first, row in enumerate(rows):
        if _is_data(row) and 2 * n_filled[first] > n_filled[-1] and len(row) >= len(rows[len(rows) // 2]):
            fullest = max(range(first), key=n_filled.__getitem__, default=first)
            return fullest if 2 * n_filled[fullest] >= n_filled[first] else first
    return None


def _numbers(path: Path, columns: dict[str, list[str]], lines: list[int]) -> dict[str, Array]:
    cells = [cell for column in columns.values() for cell in column]
    with_commas = [cell for cell in cells if "," in cell]
    if with_commas and (any("." in cell for cell in cells) or all(map(_MAYBE_THOUSANDS.fullmatch, with_commas))):
        at = cells.index(with_commas[0])
        raise ValueError(
            f"{path}, line {lines[at % len(lines)]}: {with_commas[0]!r:.40} may have a decimal comma or a thousands "
            "separator; write the numbers with a decimal point alone"
        )
    for name, column in columns.items():
        for line, cell in zip(lines, column, strict=True):
            if not _NUMBER.fullmatch(cell) or cell.count(",") + cell.count(".") > 1:
                raise ValueError(f"{path}, line {line}, column {name!r}: {cell!r:.40} is not a number")
    marks = str.maketrans(",−", ".-")
    return {
        name: np.array([float(_BOOLEANS.get(plain(cell), cell).translate(marks)) for cell in column])
        for name, column in columns.items()
    }


def read_csv(path: Path, request: Request) -> Recording:
    numbered = list(read_delimited(path, request.encoding, _find_header))
    has_header = bool(numbered) and (_is_numbering(numbered[0][1]) or not _is_data(numbered[0][1]))
    if len(numbered) <= has_header:
        raise ValueError(f"{path} has no rows of numbers")
    header = (
        [name.strip() for name in numbered[0][1]] if has_header else [f"d{at}" for at in range(len(numbered[0][1]))]
    )
    lines, rows = [line for line, _ in numbered[has_header:]], [row for _, row in numbered[has_header:]]
    columns = dict(zip(header, map(list, zip(*rows, strict=True)), strict=True))
    episode = episode_column(path, request, header)
    numeric = {name for name in header if name != episode and any(map(_NUMBER.fullmatch, columns[name]))}
    chosen = choose(path, request.column, header, numeric)
    values, names = side_by_side(path, _numbers(path, {name: columns[name] for name in chosen}, lines))
    unread = [name for name in header if name not in numeric and name != episode and not is_bookkeeping(name)]
    if unread and request.column is None and not plain(chosen[0]).startswith("action"):
        warn(f"{path}: passed over {listed(unread)}, with no numbers; column= names what to read")
    keys = None if episode is None else [plain(cell) for cell in columns[episode]]
    if keys and "" in keys:
        raise ValueError(f"{path}, line {lines[keys.index('')]}: the {episode!r} column is empty")
    task = _task_column(header)
    return _cut(values, names if has_header else None, keys, columns[task] if task else None)


def parquet_columns(path: Path, table: Any, names: Sequence[str]) -> dict[str, Array]:
    """A column of lists becomes `[steps, width]`, and a missing number NaN."""
    import pyarrow.compute

    read, columns = table.read(columns=list(dict.fromkeys(names))), {}
    for name in names:
        column, shape = read[name].combine_chunks(), [-1]
        if hasattr(column, "flatten") and hasattr(column.type, "value_type"):
            widths = pyarrow.compute.list_value_length(column).unique().to_pylist()
            if len(widths) > 1 or None in widths:
                raise ValueError(f"{path}: the rows of {name!r} differ in width: {widths[:10]}")
            column, shape = column.flatten(), [len(column), *(widths or [1])]
        columns[name] = column.to_numpy(zero_copy_only=False).reshape(shape)
    return columns


def read_parquet(path: Path, request: Request) -> Recording:
    from pyarrow import types

    with open_parquet(path) as table:
        schema = table.schema_arrow
        episode, task = episode_column(path, request, schema.names), _task_column(schema.names)
        kinds = (types.is_floating, types.is_integer, types.is_boolean)
        scalars = {field.name for field in schema if any(is_kind(field.type) for is_kind in kinds)} - {episode}
        chosen = choose(path, request.column, schema.names, scalars)
        columns = parquet_columns(path, table, [*chosen, *filter(None, [episode, task])])
    values, names = side_by_side(path, {name: columns[name] for name in chosen})
    return _cut(values, names, columns[episode].astype(str) if episode else None, columns[task] if task else None)
