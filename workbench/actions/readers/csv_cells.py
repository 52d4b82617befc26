"""The cells of a table as Arrow columns. A regular file is parsed by Arrow, and any other row by row."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from workbench.actions.readers.csv_layout import Layout
from workbench.files.opening import open_text

if TYPE_CHECKING:
    import pyarrow

_BLOCK_CHARS = 1 << 22
_THREAD_BYTES = 1 << 19
_BATCH_CELLS = 1 << 16


def read_cells(path: Path, encoding: str, layout: Layout, are_numbers: Sequence[bool]) -> list["pyarrow.ChunkedArray"]:
    """Columns of strings. Those that `are_numbers` may come as floats, with null for an empty cell."""
    import pyarrow

    try:
        table = _parse_regular(path, encoding, layout, are_numbers)
    except pyarrow.ArrowInvalid:
        table = None
    if table is None:
        table = _parse_rows(layout, len(are_numbers))
    return table.columns


def _parse_regular(path: Path, encoding: str, layout: Layout, are_numbers: Sequence[bool]) -> "pyarrow.Table | None":
    """None if Arrow might read it otherwise than `layout.rows` does."""
    import pyarrow
    import pyarrow.csv

    if layout.separator is None:
        return None
    types = {str(at): "float64" if is_number else "string" for at, is_number in enumerate(are_numbers)}
    options = (
        pyarrow.csv.ReadOptions(column_names=list(types), block_size=_THREAD_BYTES),
        pyarrow.csv.ParseOptions(delimiter=layout.separator),
        pyarrow.csv.ConvertOptions(column_types=types, null_values=[""], check_utf8=False),
    )
    tables = []
    with open_text(path, encoding) as file:
        for _ in range(layout.first_line - 1):
            file.readline()
        while block := file.read(_BLOCK_CHARS) + file.readline():
            table = pyarrow.csv.read_csv(pyarrow.BufferReader(block.encode()), *options)
            if _is_irregular(block, layout.separator, table):
                return None
            tables.append(table)
    return _without_empty_rows(pyarrow.concat_tables(tables))


def _is_irregular(block: str, separator: str, table: "pyarrow.Table") -> bool:
    """Arrow knows no comments and no space before a quote, and lets an unclosed quote swallow rows."""
    if "#" in block and (block.startswith("#") or "\n#" in block):
        return True
    if '"' not in block:
        return False
    n_lines = sum(1 for line in block.splitlines() if line)
    return f'{separator} "' in block or block.count('"') % 2 == 1 or n_lines != table.num_rows


def _without_empty_rows(table: "pyarrow.Table") -> "pyarrow.Table":
    import pyarrow.compute as pc

    floats = [column for column in table.columns if column.type == "float64"]
    if any(column.null_count == 0 for column in floats):
        return table
    is_filled = None
    for column in table.columns:
        own = column.is_valid() if column.type == "float64" else pc.match_substring_regex(column, r"\S")
        is_filled = own if is_filled is None else pc.or_(is_filled, own)
        if pc.all(is_filled).as_py():
            return table
    return table.filter(is_filled)


def _parse_rows(layout: Layout, width: int) -> "pyarrow.Table":
    import pyarrow

    names = [str(at) for at in range(width)]
    rows = (row for _, row in layout.rows())
    batches = []
    while batch := list(islice(rows, _BATCH_CELLS // width + 1)):
        columns = [pyarrow.array(cells, pyarrow.string()) for cells in zip(*batch, strict=True)]
        batches.append(pyarrow.record_batch(columns, names))
    return pyarrow.Table.from_batches(batches)
