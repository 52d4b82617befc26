"""CSV and TSV files as people save them: finding the separator and the header, then reading the rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from workbench.files.finding import kind_of
from workbench.files.opening import open_text

Row = list[str]

HeaderFinder = Callable[[list[Row]], int | None]
"""Gets the first rows under some separator, and says which of them is the header, if any."""

_SEPARATORS = "\t;,|"  # of those that fit equally well, the first wins
_STATED_SEPARATOR = re.compile(r"sep=(.)\r?\n")  # Excel's first line
_N_HEAD_CHARS = 1 << 18
_N_HEAD_ROWS = 40


class _BadQuotes(ValueError):
    """A file breaks the rules of CSV."""


class _Fit(NamedTuple):
    """How well a separator explains the start of a file. Greater is better, field by field."""

    has_header: bool
    n_regular_rows: int
    is_usual_for_one_column: bool


class _Layout(NamedTuple):
    separator: str
    n_rows_before_header: int  # empty rows do not count
    is_spaced: bool  # as typed: `a, b`
    fit: _Fit


def read_delimited(
    path: Path, encoding: str, find_header: HeaderFinder, *, quoted: bool | None = None, holds_numbers: bool = False
) -> Iterator[tuple[int, Row]]:
    """Yield (line number, cells) for the header and each row that is not empty, all of one width.

    Between tabs, `quoted` says whether quotes follow the rules of CSV or are ordinary characters. If it is None, the
    file must show it. In a table that `holds_numbers`, a line that is a whole row is never a part of a cell.
    """
    csv.field_size_limit(2**31 - 1)
    usual_separator = "," if kind_of(path) == ".csv" else "\t"
    with open_text(path, encoding) as file:
        layout = _find_layout(file.read(_N_HEAD_CHARS), usual_separator, find_header)
    with open_text(path, encoding) as file:
        if layout.separator == "\t" and not quoted:
            rows = _tabbed_rows(path, encoding, file, layout, is_unquoted=quoted is False, holds_numbers=holds_numbers)
        else:
            rows = _quoted_rows(path, file, layout)
        width = 0
        for line, row in islice(rows, layout.n_rows_before_header, None):
            if not width:
                width = len(row)
            if len(row) != width:
                row = _in_width(f"{path}, line {line}", row, width, layout.separator)
            yield line, row


def _quoted_rows(path: Path, lines: Iterable[str], layout: _Layout, n_before: int = 0) -> Iterator[tuple[int, Row]]:
    """By the rules of CSV. `n_before` lines have been read already."""
    reader = csv.reader(lines, delimiter=layout.separator, skipinitialspace=layout.is_spaced, strict=True)
    n_read = n_before
    try:
        for row in reader:
            n_read = n_before + reader.line_num
            if _is_filled(row):
                yield n_read, row
    except csv.Error as error:
        raise _BadQuotes(
            f"{path}, line {n_before + reader.line_num}: {error}, in the row from line {n_read + 1} on; "
            'a cell that starts with a quote must end with one, and have "" for each quote inside it'
        ) from None


def _tabbed_rows(
    path: Path, encoding: str, lines: Iterator[str], layout: _Layout, *, is_unquoted: bool, holds_numbers: bool
) -> Iterator[tuple[int, Row]]:
    """Some programs quote as in CSV, and others never do. It matters from the first cell that starts with a quote."""
    for number, line in enumerate(lines, 1):
        row = _split_at_tabs(line, layout)
        if not is_unquoted and '"' in line and any(cell.startswith('"') for cell in row):
            is_unquoted = _is_unquoted(path, encoding, layout, holds_numbers)
            if not is_unquoted:
                yield from _quoted_rows(path, chain([line], lines), layout, number - 1)
                return
        if _is_filled(row):
            yield number, row


def _split_at_tabs(line: str, layout: _Layout) -> Row:
    cells = line.rstrip("\r\n").split("\t")
    return [cell.lstrip(" ") for cell in cells] if layout.is_spaced else cells


def _is_unquoted(path: Path, encoding: str, layout: _Layout, holds_numbers: bool) -> bool:
    """Whether every line is a whole row, while the rules of CSV would fail. Raises if those would join some."""
    with open_text(path, encoding) as file:
        rows = filter(_is_filled, (_split_at_tabs(line, layout) for line in file))
        widths = map(len, islice(rows, layout.n_rows_before_header, None))
        width = next(widths, 0)
        if any(other != width for other in widths):
            return False
    with open_text(path, encoding) as file:
        try:
            joined = [line for line, row in _quoted_rows(path, file, layout) if "\n" in "".join(row)]
        except _BadQuotes:
            return True
    if joined and not holds_numbers:
        raise ValueError(
            f"{path}, line {joined[0]}: a quoted cell of several lines may end here, but each line is a whole row too. "
            "If they are one cell, pass quoted=True; if the quotes are text, quoted=False"
        )
    return bool(joined)


def _in_width(place: str, row: Row, width: int, separator: str) -> Row:
    """The row with empty cells added or dropped at its end."""
    if _is_filled(row[width:]):
        raise ValueError(f"{place}: {len(row)} cells, but the header has {width}; quote cells that hold {separator!r}")
    padding = [""] * (width - len(row))
    return row[:width] + padding


def _find_layout(head: str, usual_separator: str, find_header: HeaderFinder) -> _Layout:
    stated = _STATED_SEPARATOR.match(head)
    if stated:
        return _layout_under(stated[1], head, find_header, is_usual=True, n_skipped=1)
    layouts = [
        _layout_under(separator, head, find_header, is_usual=separator == usual_separator, n_skipped=0)
        for separator in _SEPARATORS
    ]
    return max(layouts, key=lambda layout: layout.fit)


def _layout_under(separator: str, head: str, find_header: HeaderFinder, *, is_usual: bool, n_skipped: int) -> _Layout:
    rows = _first_rows(head, separator)[n_skipped:]
    found = find_header(rows)
    has_header = found is not None
    header_at = found or 0
    header = rows[header_at] if rows else []

    is_one_column = has_header and len(header) <= 1
    n_regular_rows = 0 if is_one_column else _count_regular(rows[header_at:])
    if not has_header and 2 * n_regular_rows <= len(rows):  # it only occurs in some texts of one column
        n_regular_rows = 0
    fit = _Fit(has_header, n_regular_rows, is_usual and n_regular_rows == 0)

    is_spaced = len(header) > 1 and all(name.startswith(" ") for name in header[1:])
    return _Layout(separator, n_skipped + header_at, is_spaced, fit)


def _first_rows(head: str, separator: str) -> list[Row]:
    """Those that are not empty, as far as they can be parsed."""
    rows: list[Row] = []
    with suppress(csv.Error):
        reader = csv.reader(io.StringIO(head, newline=""), delimiter=separator)
        for row in islice(filter(_is_filled, reader), _N_HEAD_ROWS):
            rows.append(row)
    return rows


def _count_regular(rows: list[Row]) -> int:
    """How many rows have the commonest width above one."""
    n_rows_by_width = Counter(len(row) for row in rows if len(row) > 1)
    return max(n_rows_by_width.values(), default=0)


def _is_filled(row: Row) -> bool:
    return any(cell.strip() for cell in row)
