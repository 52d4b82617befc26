"""The text cells of CSV, TSV, JSON, Parquet and Arrow files."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from workbench.files.column_names import plain
from workbench.files.delimited import Row, read_delimited
from workbench.files.json_values import BrokenJSON, json_values
from workbench.files.opening import Span, open_text
from workbench.files.spark import partition_value
from workbench.files.tables import open_arrow, open_parquet
from workbench.text.corpus.columns import Cell, Columns, NoTextColumn, arrow_cells, record_cells

_BATCH_BYTES = 1 << 20
_MAX_BATCH_ROWS = 64  # since rows may be far larger than their mean, or than a dictionary makes them look


def delimited_rows(
    path: Path, encoding: str, columns: Columns, *, quoted: bool | None = None
) -> Iterator[tuple[int, Row]]:
    """(line number, cells), from the header on."""

    def find_header(rows: list[Row]) -> int | None:
        """Only narrower title lines may come before it, or a cell of data that says "text" would pass for it."""
        widest = 0
        for at, row in enumerate(rows):
            width = sum(1 for cell in row if cell.strip())
            follows_only_titles = widest < max(width, 2)
            if follows_only_titles and any(map(columns.is_text_name, row)):
                return at
            widest = max(widest, width)
        return None

    return read_delimited(path, encoding, find_header, quoted=quoted)


def delimited_cells(columns: Columns, rows: Iterator[tuple[int, Row]], *, has_header: bool) -> Iterator[Cell]:
    first = next(rows, None)
    if first is None:
        return
    try:
        text_at, group_at = columns.positions(first[1])
    except NoTextColumn as error:
        raise NoTextColumn(f"{error}. If each line is a text, name the file .txt and pass lines=True") from None
    for _, row in rows if has_header else chain([first], rows):
        group = columns.group if group_at is None else row[group_at].strip()
        yield group, row[text_at]


def json_records(path: Path, encoding: str, span: Span | None = None) -> Iterator[tuple[int, object]]:
    with open_text(path, encoding, span) as file:
        try:
            yield from json_values(file)
        except BrokenJSON as error:
            raise ValueError(f"{place_of(path, span)}, {error}") from None


def json_cells(path: Path, encoding: str, columns: Columns, span: Span | None) -> Iterator[Cell]:
    """For a `span`, the columns must be those that the start of the file settled."""
    return record_cells(columns, json_records(path, encoding, span), "line", is_settled=span is not None)


def place_of(path: Path, span: Span | None) -> str:
    """A part's lines are numbered from its own start."""
    return f"{path} from byte {span[0]:,} on" if span and span[0] else str(path)


def arrow_file_cells(path: Path, columns: Columns, rows: Span | None) -> Iterator[Cell]:
    with open_arrow(path) as (names, batches):
        yield from arrow_cells(columns.among(names), _within(rows, batches, 0))


def parquet_cells(path: Path, columns: Columns, rows: Span | None) -> Iterator[Cell]:
    with open_parquet(path) as table:
        columns = _with_partition(path, columns, table.schema_arrow.names).among(table.schema_arrow.names)
        first_row = 0
        for at in range(table.num_row_groups):
            row_group = table.metadata.row_group(at)
            is_wanted = rows is None or (rows[0] < first_row + row_group.num_rows and first_row < rows[1])
            if is_wanted:
                n_rows = min(row_group.num_rows * _BATCH_BYTES // (row_group.total_byte_size + 1) + 1, _MAX_BATCH_ROWS)
                batches = table.iter_batches(n_rows, row_groups=[at], columns=columns.names, use_threads=False)
                yield from arrow_cells(columns, _within(rows, batches, first_row))
            first_row += row_group.num_rows


def _with_partition(path: Path, columns: Columns, names: list[str]) -> Columns:
    """The group's column may be stated by a folder instead."""
    if columns.group_column is None or plain(columns.group_column) in map(plain, names):
        return columns
    group = partition_value(path, columns.group_column)
    return columns if group is None else replace(columns, group_column=None, group=group)


def _within(rows: Span | None, batches: Iterator[Any], first_row: int) -> Iterator[Any]:
    for batch in batches:
        start, stop = rows or (first_row, first_row + len(batch))
        if first_row + len(batch) > start:
            yield batch[max(start - first_row, 0) : stop - first_row]
        first_row += len(batch)
        if rows and first_row >= stop:
            return
