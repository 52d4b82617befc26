"""The reader of CSV and TSV files as people and programs save them, for text and numbers alike.

`read_delimited` finds the separator, the titles and the header from the start of a file. The table that it returns
streams the rows, or reads them all as Arrow columns. The sniffers of pandas and DuckDB are not used, because both
misread ordinary files in silence.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

from workbench.files.column_names import (
    LOG_SEPARATORS,
    PLAIN_NUMBER,
    NameTest,
    Row,
    header_in_comments,
    header_in_line,
    heads_numbers,
    top_row_by_name,
    top_row_of_numbers,
)
from workbench.files.finding import kind_of
from workbench.files.opening import open_text
from workbench.support.caching import cached_property
from workbench.support.messages import InputError, Setting

if TYPE_CHECKING:
    import pyarrow

NumberedRows = Generator[tuple[int, Row], None, None]
"""The rows that are not empty, each after the number of its last line."""

N_HEAD_ROWS = 60

_SEPARATORS = "\t;,|"  # Of those that fit equally well, the first wins.
_STATED_SEPARATOR = re.compile(r"sep=(.)\r?\n")  # Excel reads this as a first line.
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])|%|//")  # A spreadsheet's error, such as #DIV/0!, is no comment.
_N_SNIFFED_CHARS = 1 << 18
_N_SNIFFED_ROWS = 40
_BLOCK_CHARS = 1 << 22
_THREAD_BYTES = 1 << 19
_BATCH_CELLS = 1 << 16


@dataclass
class DelimitedTable:
    """A delimited file whose layout is known.

    A *log* is what `np.savetxt` writes: nothing but numbers, with comments around them or with spaces between them.
    """

    path: Path
    encoding: str
    separator: str
    titles: list[str]  # the lines above the header or the first row, less the empty ones
    is_spaced: bool = False  # whether a space follows each separator, as in `a, b`
    is_log: bool = False
    holds_numbers: bool = False
    quoted: bool | None = None  # whether quotes between tabs follow the rules of CSV, if the caller says
    header: Row | None = None
    header_line: int = 0  # the last line above the rows, which is the header's unless this is a log
    width: int = 0
    head: list[Row] = field(default_factory=list)  # the first rows, which only a table of numbers keeps
    inner_comment: int | None = None  # the line of a comment between two of a log's rows, once they have been read

    def rows(self) -> NumberedRows:
        """Stream the rows below the header, all of one width."""
        for line, row in self._rows_below(self.header_line):
            yield line, self._fitted(line, row)

    def read_columns(self, are_numbers: Sequence[bool]) -> list["pyarrow.ChunkedArray"]:
        """Read all rows as columns of strings. Those that `are_numbers` may come as floats, with null for no value.

        Arrow parses a regular file many times faster. Any other file is read row by row.
        """
        import pyarrow

        with suppress(pyarrow.ArrowInvalid):
            if (parsed := self._parsed_by_arrow(are_numbers)) is not None:
                return _without_empty_rows(parsed).columns
        return as_columns(row for _, row in self.rows())

    def _rows_below(self, n_lines: int) -> NumberedRows:
        """Stream the rows after so many lines, whatever their widths."""
        with open_text(self.path, self.encoding) as file:
            lines = islice(file, n_lines, None)
            if self.is_log:
                yield from self._log_rows(lines, n_lines)
            elif self.separator == "\t" and not self.quoted:
                yield from self._tabbed_rows(lines, n_lines)
            else:
                yield from self._quoted_rows(lines, n_lines)

    def _quoted_rows(self, lines: Iterable[str], n_above: int) -> NumberedRows:
        """Split lines by the rules of CSV."""
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=self.is_spaced, strict=True)
        n_read = n_above
        try:
            for row in reader:
                n_read = n_above + reader.line_num
                if _is_filled(row):
                    yield n_read, row
        except csv.Error as error:
            raise ValueError(
                f"{self.path}, line {n_above + reader.line_num}: {error}, in the row from line {n_read + 1} on; "
                'a cell that starts with a quote must end with one, and have "" for each quote inside it'
            ) from None

    def _tabbed_rows(self, lines: Iterator[str], n_above: int) -> NumberedRows:
        """Split lines at tabs. Some programs quote there and others never do, which matters from the first quote on."""
        for number, line in enumerate(lines, n_above + 1):
            row = self._split_at_tabs(line)
            if '"' in line and any(cell.startswith('"') for cell in row) and not self._quotes_are_text:
                yield from self._quoted_rows(chain([line], lines), number - 1)
                return
            if _is_filled(row):
                yield number, row

    def _log_rows(self, lines: Iterable[str], n_above: int) -> NumberedRows:
        """Split the lines of a log, and note the first comment that has rows above and below it."""
        comment_line = self.inner_comment = None
        has_rows = False
        for number, line in enumerate(map(str.strip, lines), n_above + 1):
            if _COMMENT.match(line):
                comment_line = number if has_rows else None
            elif line.strip(self.separator):
                has_rows = True
                self.inner_comment = self.inner_comment or comment_line
                yield number, _split_log_line(line, self.separator)

    def _split_at_tabs(self, line: str) -> Row:
        cells = line.rstrip("\r\n").split("\t")
        return [cell.lstrip(" ") for cell in cells] if self.is_spaced else cells

    @cached_property
    def _quotes_are_text(self) -> bool:
        """Whether every line between tabs is a whole row, while the rules of CSV would fail or would join some."""
        if self.quoted is not None:
            return not self.quoted
        with open_text(self.path, self.encoding) as file:
            rows = filter(_is_filled, map(self._split_at_tabs, file))
            widths = map(len, islice(rows, len(self.titles), None))
            width = next(widths, 0)
            if any(other != width for other in widths):
                return False
        with open_text(self.path, self.encoding) as file:
            try:
                joined = [line for line, row in self._quoted_rows(file, 0) if "\n" in "".join(row)]
            except ValueError:
                return True
        if joined and not self.holds_numbers:
            raise InputError(
                f"{self.path}, line {joined[0]}: a quoted cell of several lines may end here, but each line is a whole "
                "row too. If they are one cell, pass ",
                Setting("quoted", True),
                "; if the quotes are text, ",
                Setting("quoted", False),
            )
        return bool(joined)

    def _fitted(self, line: int, row: Row) -> Row:
        """Add or drop empty cells at the end of a row. A log has none, so there nothing says which cell is missing."""
        if len(row) == self.width:
            return row
        problem = f"{self.path}, line {line}: {len(row)} cells"
        if self.is_log:
            raise ValueError(f"{problem}, but the first rows have {self.width}")
        if _is_filled(row[self.width :]):
            raise ValueError(f"{problem}, but the header has {self.width}; quote cells that hold {self.separator!r}")
        return row[: self.width] + [""] * (self.width - len(row))

    def _parsed_by_arrow(self, are_numbers: Sequence[bool]) -> "pyarrow.Table | None":
        """Parse the rows a block at a time. Return None if Arrow might read them otherwise than `rows` does."""
        import pyarrow
        import pyarrow.csv

        if self.separator not in LOG_SEPARATORS:
            return None
        types = {str(at): "float64" if is_number else "string" for at, is_number in enumerate(are_numbers)}
        options = (
            pyarrow.csv.ReadOptions(column_names=list(types), block_size=_THREAD_BYTES),
            pyarrow.csv.ParseOptions(delimiter=self.separator),
            pyarrow.csv.ConvertOptions(column_types=types, null_values=[""], check_utf8=False),
        )
        tables = []
        with open_text(self.path, self.encoding) as file:
            for _ in range(self.header_line):
                file.readline()
            while block := file.read(_BLOCK_CHARS) + file.readline():
                tables.append(pyarrow.csv.read_csv(pyarrow.BufferReader(block.encode()), *options))
                if self._is_irregular(block, tables[-1].num_rows):
                    return None
        return pyarrow.concat_tables(tables)

    def _is_irregular(self, block: str, n_rows: int) -> bool:
        """Arrow knows no comments and no space before a quote, and it lets an unclosed quote swallow rows."""
        if "#" in block and (block.startswith("#") or "\n#" in block):
            return True
        if '"' not in block:
            return False
        n_lines = sum(1 for line in block.splitlines() if line)
        if f'{self.separator} "' in block or block.count('"') % 2 == 1 or n_lines != n_rows:
            return True
        return self.separator == "\t" and self._quotes_are_text

    def read_top(self, has_header: bool | None) -> None:
        """Pass over the titles, take the width from the next row, and take that row as the header if it is one."""
        n_titles = 0 if self.is_log else len(self.titles)  # A log's titles are comments, and so are no rows.
        with closing(self._rows_below(self.header_line)) as rows:
            for line, _ in islice(rows, n_titles):
                self.header_line = line
            top_line, top = next(rows, (0, []))
            self.width = len(top)
            if self.holds_numbers:
                self.head = [self._fitted(line, row) for line, row in islice(rows, N_HEAD_ROWS - 1)]
        if not top:
            return
        if has_header is None:
            has_header = not self.holds_numbers or heads_numbers(self.path, top, self.head)
        if has_header:
            self.header, self.header_line = top, top_line
        elif self.holds_numbers:
            self.head.insert(0, top)


def read_delimited(
    path: Path,
    encoding: str,
    is_known: NameTest,
    *,
    holds_numbers: bool = False,
    header: bool | None = None,
    quoted: bool | None = None,
) -> DelimitedTable:
    """Find the layout of a delimited file from its start.

    Args:
        path: The file, which may be compressed.
        encoding: The file's encoding.
        is_known: Tells the names that the caller expects in a header.
        holds_numbers: Look for the header above the rows of numbers, and not by its names. The file may then be a log.
        header: Whether the first row below any titles is a header. Above text it is by default.
        quoted: Whether quotes between tabs follow the rules of CSV, or are text. By default the file must show it.
    """
    csv.field_size_limit(2**31 - 1)
    if holds_numbers:
        table = _as_log(path, encoding, is_known, header) or _sniffed(path, encoding, top_row_of_numbers)
    else:
        table = _sniffed(path, encoding, partial(top_row_by_name, is_known=is_known))
    table.holds_numbers, table.quoted = holds_numbers, quoted
    table.read_top(has_header=False if table.header else header)
    return table


def as_columns(rows: Iterator[Row]) -> list["pyarrow.ChunkedArray"]:
    """Gather rows of one width as Arrow columns of strings. Only a batch of them is held as Python objects."""
    import pyarrow

    batches = []
    for first in rows:
        batch = [first, *islice(rows, _BATCH_CELLS // len(first))]
        batches.append([pyarrow.array(cells, pyarrow.string()) for cells in zip(*batch, strict=True)])
    return [pyarrow.chunked_array(chunks) for chunks in zip(*batches, strict=True)]


def _sniffed(path: Path, encoding: str, find_top: Callable[[list[Row]], int | None]) -> DelimitedTable:
    """Return the table under the separator that best explains the start of a file.

    A separator under which the top row is found beats one with more regular rows, which beats the usual one.
    """
    with open_text(path, encoding) as file:
        start = file.read(_N_SNIFFED_CHARS)
    stated = _STATED_SEPARATOR.match(start)
    n_stated = 1 if stated else 0
    usual = "," if kind_of(path) == ".csv" else "\t"

    def reading(separator: str) -> tuple[tuple[bool, int, bool], DelimitedTable]:
        rows = _first_rows(start, separator)
        found = find_top(rows[n_stated:])
        top_at = n_stated + (found or 0)
        top = rows[top_at] if top_at < len(rows) else []
        n_rows_by_width = Counter(len(row) for row in rows[top_at:] if len(row) > 1)
        n_regular = max(n_rows_by_width.values(), default=0)
        is_one_column = 2 * n_regular <= len(rows) if found is None else len(top) <= 1
        fit = (found is not None, 0 if is_one_column else n_regular, is_one_column and separator == usual)
        titles = [separator.join(row).strip(' \t",;') for row in rows[:top_at]]
        is_spaced = len(top) > 1 and all(name.startswith(" ") for name in top[1:])
        return fit, DelimitedTable(path, encoding, separator, titles, is_spaced)

    _, table = max(map(reading, stated[1] if stated else _SEPARATORS), key=lambda each: each[0])
    return table


def _first_rows(start: str, separator: str) -> list[Row]:
    """Return the first rows that are not empty, as far as they can be parsed."""
    rows: list[Row] = []
    with suppress(csv.Error):
        reader = csv.reader(io.StringIO(start, newline=""), delimiter=separator)
        rows.extend(islice(filter(_is_filled, reader), _N_SNIFFED_ROWS))  # The rows before an error stay.
    return rows


def _as_log(path: Path, encoding: str, is_known: NameTest, has_header: bool | None) -> DelimitedTable | None:
    """Return the table if the file is a log, with its header if that is a line of words or a comment."""
    with open_text(path, encoding) as file:
        lines = {number: line.strip() for number, line in enumerate(islice(file, N_HEAD_ROWS), 1) if line.strip()}
    data = {number: line for number, line in lines.items() if not _COMMENT.match(line)}
    separator = next((each for each in LOG_SEPARATORS if data and each in data[max(data)]), ",")
    if separator != " " and len(data) == len(lines):
        return None
    rows = {number: _split_log_line(line, separator) for number, line in data.items()}
    numbers = [number for number, row in rows.items() if all(map(PLAIN_NUMBER.fullmatch, row))]
    words = [number for number in rows if number not in numbers]
    if not numbers or words not in ([], [min(rows)]):
        return None

    width = len(rows[numbers[0]])
    comments = [line.lstrip("#%/ ") for number, line in lines.items() if number < numbers[0] and number not in data]
    if words:
        header = header_in_line(data[words[0]], comments, width, is_known)
        if header is None:
            return None
    else:
        header = None if has_header is False else header_in_comments(comments, width)
    return DelimitedTable(path, encoding, separator, comments, is_log=True, header=header, header_line=numbers[0] - 1)


def _split_log_line(line: str, separator: str) -> Row:
    return line.split() if separator == " " else line.split(separator)


def _is_filled(row: Row) -> bool:
    return any(cell.strip() for cell in row)


def _without_empty_rows(table: "pyarrow.Table") -> "pyarrow.Table":
    """Drop the rows that have only separators, as spreadsheets save them. Most tables show at once that none has."""
    import pyarrow.compute as pc

    if any(column.type == "float64" and column.null_count == 0 for column in table.columns):
        return table
    is_filled = None
    for column in table.columns:
        own = column.is_valid() if column.type == "float64" else pc.match_substring_regex(column, r"\S")
        is_filled = own if is_filled is None else pc.or_(is_filled, own)
        if pc.all(is_filled).as_py():
            return table
    return table.filter(is_filled)
