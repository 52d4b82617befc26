"""Tables of any format: telling which one a file has, listing its columns, and reading Parquet and Arrow.

`delimited.py` reads the rows of CSV and TSV, and `json_values.py` the records of JSON.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from workbench.files.column_names import NUMBER, TEXT_NAMES, looks_like_name, names_in_header, plain
from workbench.files.delimited import read_delimited
from workbench.files.finding import kind_of
from workbench.files.json_values import BrokenJSON, json_records
from workbench.files.opening import ARROW_START, PARQUET_START, Span, binary_kind, first_bytes, refuse_lfs_pointer
from workbench.support.messages import InputError

if TYPE_CHECKING:
    from pyarrow import DataType, RecordBatch, Schema
    from pyarrow.parquet import ParquetFile

TableFormat = Literal["delimited", "json", "parquet", "arrow"]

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
_N_SIGNATURE_BYTES = 16
_FEATHER_START = b"ARROW1"
_BUFFER_BYTES = 1 << 16  # Without a buffer, a row group's whole column is read at once.
_BATCH_BYTES = 1 << 20
_MAX_BATCH_ROWS = 64  # Rows may be far larger than their mean, or than a dictionary makes them look.
_N_RECORDS_SEEN = 32
_MAX_RECORD_CHARS = 1 << 24
_FRACTION = re.compile(r"(?i)[.,]0*[1-9](?![0-9]*e\+)")


class Column(NamedTuple):
    """What the start of a table shows of one column."""

    is_numeric: bool
    width: int | None = 1  # the numbers in each row, where that is known
    is_discrete: bool = True  # whether it seems to have no fractions


def table_format(path: Path) -> TableFormat | None:
    """Return the format of a table, or None if neither its first bytes nor its suffix says that a file is one."""
    refuse_lfs_pointer(path)
    with path.open("rb") as file:
        start = file.read(_N_SIGNATURE_BYTES)
    if re.match(PARQUET_START, start):
        return "parquet"
    if re.match(ARROW_START, start, re.DOTALL):
        return "arrow"
    return _BY_SUFFIX.get(kind_of(path))


def columns(path: Path, *, encoding: str = "utf-8", header: bool | None = None) -> dict[str, Column]:
    """List the columns of text and of numbers in a table, from its start alone. Plain text has none."""
    format = table_format(path)
    if format in ("parquet", "arrow"):
        described = {field.name: _typed_column(field.type) for field in read_schema(path)}
        return {name: column for name, column in described.items() if column}
    if kind := binary_kind(path, first_bytes(path)):
        raise ValueError(f"{path} is {kind[0]}, which is not read as text; {kind[1]}")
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
    values = islice(json_records(path, encoding, max_chars=_MAX_RECORD_CHARS), _N_RECORDS_SEEN)
    records = [record for _, record in values if isinstance(record, Mapping)]
    return {str(key): Column(not isinstance(value, str)) for record in records for key, value in record.items()}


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


def read_schema(path: Path) -> "Schema":
    """Return the names and types of the columns of a Parquet or Arrow file."""
    if table_format(path) == "parquet":
        with open_parquet(path) as table:
            return table.schema_arrow
    with _open_arrow(path) as (schema, _):
        return schema


def count_rows(path: Path) -> int:
    """Count the rows of a Parquet or Arrow file."""
    if table_format(path) == "parquet":
        with open_parquet(path) as table:
            return table.metadata.num_rows
    with _open_arrow(path) as (_, batches):
        return sum(map(len, batches))


def read_batches(path: Path, names: Sequence[str], rows: Span | None = None) -> Iterator["RecordBatch"]:
    """Stream a Parquet or Arrow file, or a span of its rows, in batches that have at least the named columns."""
    if table_format(path) != "parquet":
        with _open_arrow(path) as (_, batches):
            yield from _within(rows, batches, 0)
        return
    with open_parquet(path) as table:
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


@contextmanager
def open_parquet(path: Path) -> Iterator["ParquetFile"]:
    """Open a Parquet file. Damage that shows only while the caller reads is reported with its name too."""
    import pyarrow.parquet

    refuse_lfs_pointer(path)
    with path.open("rb") as file, reporting_damage(path, "Parquet"):
        yield pyarrow.parquet.ParquetFile(file, buffer_size=_BUFFER_BYTES, pre_buffer=False)


@contextmanager
def _open_arrow(path: Path) -> Iterator[tuple["Schema", Iterator["RecordBatch"]]]:
    """Open an Arrow file in the file format, as Feather has it, or in the stream format, as `datasets` has it."""
    import pyarrow

    with path.open("rb") as file, reporting_damage(path, "Arrow"):
        is_stream = file.read(len(_FEATHER_START)) != _FEATHER_START
        file.seek(0)
        reader = pyarrow.ipc.open_stream(file) if is_stream else pyarrow.ipc.open_file(file)
        batches = reader if is_stream else map(reader.get_batch, range(reader.num_record_batches))
        yield reader.schema, map(_validated, batches)


def _validated(batch: "RecordBatch") -> "RecordBatch":
    """Check a batch's offsets, since Arrow trusts them and would read outside its buffers."""
    batch.validate(full=True)
    return batch


@contextmanager
def reporting_damage(path: Path, format_name: str) -> Iterator[None]:
    import pyarrow

    try:
        yield
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        raise InputError(path, f" is a truncated or damaged {format_name} file ({error})") from None
