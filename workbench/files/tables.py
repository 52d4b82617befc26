"""Tables of any format: telling which one a file has, listing its columns, and reading Parquet and Arrow.

`delimited.py` reads the rows of CSV and TSV, and `json_values.py` the records of JSON.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from workbench.files.column_names import NUMBER, TEXT_NAMES, looks_like_name, names_in_header, plain
from workbench.files.delimited import read_delimited
from workbench.files.finding import kind_of
from workbench.files.json_values import BrokenJSON, first_records
from workbench.files.opening import (
    ARROW_START,
    PARQUET_START,
    Span,
    UnreadableFile,
    binary_kind,
    first_bytes,
    open_stored,
    reporting_damage,
)

if TYPE_CHECKING:
    from pyarrow import DataType, RecordBatch, Schema
    from pyarrow.parquet import ParquetFile

TableFormat = Literal["delimited", "json", "parquet", "arrow"]

TYPED_FORMATS = ("parquet", "arrow")

_BY_SUFFIX: dict[str, TableFormat] = {
    ".csv": "delimited",
    ".tsv": "delimited",
    ".jsonl": "json",
    ".ndjson": "json",
    ".jsonlines": "json",
    ".ldjson": "json",
    ".parquet": "parquet",
    ".arrow": "arrow",
    ".feather": "arrow",
}
_FEATHER_START = b"ARROW1"
_DAMAGE = (OSError, UnicodeError)  # Arrow raises these besides its own errors.
_BUFFER_BYTES = 1 << 16  # Without a buffer, a row group's whole column is read at once.
_BATCH_BYTES = 1 << 20
_MAX_BATCH_ROWS = 64  # Rows may be far larger than their mean, or than a dictionary makes them look.
_FRACTION = re.compile(r"(?i)[.,]0*[1-9](?![0-9]*e\+)")


class Column(NamedTuple):
    """What the start of a table shows of one column."""

    is_numeric: bool
    width: int | None = 1  # the numbers in each row, where that is known
    is_discrete: bool = True  # whether it seems to have no fractions


def identify(path: Path) -> tuple[TableFormat | None, bytes]:
    """Return a file's format, if it is a table, and its first bytes. Refuse any other binary format that we know."""
    with open_stored(path) as file:
        start = file.peek()  # It is not decompressed, since `a.parquet.gzip` may only have compressed columns.
    if re.match(PARQUET_START, start):
        return "parquet", start
    if re.match(ARROW_START, start, re.DOTALL):
        return "arrow", start
    format = _BY_SUFFIX.get(kind_of(path))
    start = first_bytes(path)
    if kind := binary_kind(path, start):
        error = ValueError if format else UnreadableFile  # A file that is named as a table is never passed over.
        raise error(f"{path} is {kind[0]}, which is not read as text; {kind[1]}")
    return format, start


def columns(path: Path, *, encoding: str = "utf-8", header: bool | None = None) -> dict[str, Column]:
    """List the columns of text and of numbers in a table, from its start alone. Plain text has none."""
    format, _ = identify(path)
    if format in TYPED_FORMATS:
        with open_typed(path, format) as table:
            return {field.name: column for field in table.schema if (column := _typed_column(field.type))}
    if format == "json":
        return _record_columns(path, encoding)
    if format == "delimited":
        found = _number_columns(path, encoding, header)
        return found if any(column.is_numeric for column in found.values()) else _text_columns(path, encoding)

    with suppress(BrokenJSON):
        if found := _record_columns(path, encoding):
            return found
    found = _number_columns(path, encoding, header) if kind_of(path) in (".txt", ".dat") else {}
    return found if len(found) > 1 and all(column.is_numeric for column in found.values()) else {}


def is_number_type(kind: "DataType") -> bool:
    """Tell whether an Arrow type is a single number or truth value."""
    from pyarrow import types

    return types.is_floating(kind) or types.is_integer(kind) or types.is_boolean(kind) or types.is_decimal(kind)


def _typed_column(kind: "DataType") -> Column | None:
    """Describe a column by its Arrow type. Return None if it holds neither numbers nor text."""
    from pyarrow import types

    kind = getattr(kind, "storage_type", kind)
    width = getattr(kind, "list_size", None) if types.is_nested(kind) else 1
    while hasattr(kind, "value_type"):
        kind = kind.value_type
    if is_number_type(kind):
        return Column(True, width, is_discrete=types.is_integer(kind) or types.is_boolean(kind))
    return Column(False) if width == 1 and "string" in str(kind) else None


def _record_columns(path: Path, encoding: str) -> dict[str, Column]:
    records = [record for record in first_records(path, encoding) if isinstance(record, Mapping)]
    cells = [(key, value) for record in records for key, value in record.items() if not isinstance(value, dict | None)]
    return {str(key): Column(not isinstance(value, str)) for key, value in cells}


def _number_columns(path: Path, encoding: str, header: bool | None) -> dict[str, Column]:
    """List the columns of a delimited file as a table of numbers. There are none if it cannot be read as one."""
    try:
        table = read_delimited(path, encoding, lambda name: False, holds_numbers=True, header=header)
    except ValueError:
        return _number_columns(path, encoding, False) if header is None else {}  # Its top row may have been in doubt.
    found = {}
    for at, name in enumerate(names_in_header(table.header, table.width)):
        cells = [row[at] for row in table.head if at < len(row) and row[at].strip()]
        is_numeric = bool(cells) and all(map(NUMBER.fullmatch, cells))
        found[name] = Column(is_numeric, is_discrete=not is_numeric or not any(map(_FRACTION.search, cells)))
    return found


def _text_columns(path: Path, encoding: str) -> dict[str, Column]:
    """List the columns of a delimited file as a table of text. One column that starts with a sentence has no name."""
    table = read_delimited(path, encoding, lambda name: plain(name) in TEXT_NAMES)
    names = names_in_header(table.header, table.width)
    return {name: Column(False) for name in names if len(names) > 1 or looks_like_name(name)}


class TypedTable(NamedTuple):
    """An open Parquet or Arrow file. Its rows can be counted or streamed, once."""

    schema: "Schema"
    count_rows: Callable[[], int]
    batches: Callable[[Sequence[str], Span | None], Iterator["RecordBatch"]]
    """Stream a span of the rows, or all, in batches that have at least the named columns."""


@contextmanager
def open_parquet(path: Path) -> Iterator["ParquetFile"]:
    """Open a Parquet file. Damage that shows only while the caller reads is reported with its name too."""
    import pyarrow.parquet

    with open_stored(path) as file, reporting_damage(path, "Parquet", pyarrow.ArrowException, *_DAMAGE):
        yield pyarrow.parquet.ParquetFile(file, buffer_size=_BUFFER_BYTES, pre_buffer=False)


@contextmanager
def open_typed(path: Path, format: str) -> Iterator[TypedTable]:
    """Open Parquet, or Arrow in its file format, as Feather has it, or its stream format, as `datasets` has it."""
    import pyarrow

    if format == "parquet":
        with open_parquet(path) as table:
            yield TypedTable(table.schema_arrow, lambda: table.metadata.num_rows, partial(_parquet_batches, table))
        return
    with open_stored(path) as file, reporting_damage(path, "Arrow", pyarrow.ArrowException, *_DAMAGE):
        is_stream = not file.peek().startswith(_FEATHER_START)
        reader = pyarrow.ipc.open_stream(file) if is_stream else pyarrow.ipc.open_file(file)
        batches = map(_validated, reader if is_stream else map(reader.get_batch, range(reader.num_record_batches)))
        yield TypedTable(reader.schema, lambda: sum(map(len, batches)), lambda _, rows: _within(rows, batches, 0))


def _parquet_batches(table: "ParquetFile", names: Sequence[str], rows: Span | None) -> Iterator["RecordBatch"]:
    first_row = 0
    for at in range(table.num_row_groups):
        group = table.metadata.row_group(at)
        if rows is None or (rows[0] < first_row + group.num_rows and first_row < rows[1]):
            n_rows = min(group.num_rows * _BATCH_BYTES // (group.total_byte_size + 1) + 1, _MAX_BATCH_ROWS)
            batches = table.iter_batches(n_rows, row_groups=[at], columns=names, use_threads=False)
            yield from _within(rows, batches, first_row)
        first_row += group.num_rows


def _within(rows: Span | None, batches: Iterable["RecordBatch"], first_row: int) -> Iterator["RecordBatch"]:
    """Cut consecutive batches, which start at `first_row` of their file, down to a span of its rows."""
    if rows is None:
        yield from batches
        return
    start, stop = rows
    for batch in batches:
        if first_row + len(batch) > start:
            yield batch[max(start - first_row, 0) : stop - first_row]
        first_row += len(batch)
        if first_row >= stop:
            return


def _validated(batch: "RecordBatch") -> "RecordBatch":
    """Check a batch's offsets, since Arrow trusts them and would read outside its buffers."""
    batch.validate(full=True)
    return batch
