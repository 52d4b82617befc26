"""Finding the header and the rows of a table of numbers, from the start of its file."""

import csv
import re
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

from workbench.actions.readers.columns import is_bookkeeping
from workbench.files.column_names import listed
from workbench.files.delimited import Row, read_delimited
from workbench.files.opening import open_text

NUMBER = re.compile(
    r"(?i)\s*([-+−]?(([0-9][0-9.,]*|[.,][0-9]+)(e[-+−]?[0-9]+)?|nan|inf(inity)?)|true|false)\s*",
)
PLAIN_NUMBER = re.compile(r"(?i) *[-+]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[-+]?[0-9]+)?|nan|inf) *")
_WHOLE_NUMBER = re.compile(r"\s*[-+−]?[0-9]+\s*")
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])|%|//")  # but not a spreadsheet's error, such as #DIV/0!
_SEPARATORS = ",\t;| "
_N_HEAD_LINES = 60

NumberedRows = Generator[tuple[int, Row], None, None]
"""Each row that is not empty, after its line's number."""


class Layout(NamedTuple):
    header: Row | None
    head: list[Row]  # the first rows below it
    first_line: int  # that of the first of them
    separator: str | None  # if that line is simply its cells with this between them
    rows: Callable[[], NumberedRows]  # reads them all, and refuses those of another width
    unclear_comment: str | None = None  # one that reads like a header, but has another number of names
    inner_comments: Sequence[int] = ()  # the lines of comments among the rows, once `rows` has read them all
    unit: str = "line"  # what the numbers of `rows` count


def find_layout(path: Path, encoding: str, has_header: bool | None = None) -> Layout:
    """`has_header` is None where the file has to show it."""
    with open_text(path, encoding) as file:
        lines = list(islice(file, _N_HEAD_LINES))
    return _log_layout(path, encoding, lines, has_header) or _table_layout(path, encoding, lines, has_header)


def transposed(layout: Layout) -> Layout:
    """Return the layout of a table with a column for each step. Its first column may name the rows."""
    rows = [row for _, row in layout.rows()]
    is_labelled = not _is_data([row[0] for row in rows])
    columns = [(number, list(cells)) for number, cells in enumerate(zip(*rows, strict=True), 1)]
    has_index = layout.header is not None and not layout.header[0].strip()
    steps = [(number, cells) for number, cells in columns[is_labelled or has_index :] if _filled_cells(cells)]
    header = columns[0][1] if is_labelled else None
    head = [cells for _, cells in steps[:_N_HEAD_LINES]]
    return Layout(header, head or [[""] * len(rows)], 1, None, lambda: (step for step in steps), unit="column")


def _log_layout(path: Path, encoding: str, lines: list[str], has_header: bool | None) -> Layout | None:
    """As `np.savetxt` writes: only numbers, with spaces between them or comments above. The last may be the header."""
    filled = [(number, line.strip()) for number, line in enumerate(lines, 1) if line.strip()]
    comments = [(number, line) for number, line in filled if _COMMENT.match(line)]
    data = [(number, line) for number, line in filled if not _COMMENT.match(line)]
    if not data:
        return None
    separator = next((each for each in _SEPARATORS if each in data[-1][1]), ",")
    if not comments and separator != " ":
        return None
    head = [_split(line, separator) for _, line in data]
    is_numbers = [all(map(PLAIN_NUMBER.fullmatch, row)) for row in head]
    if not is_numbers[-1] or not all(is_numbers[1:]):
        return None

    width = len(head[-1])
    n_header_rows = 0 if is_numbers[0] else 1
    above = [line.lstrip("#%/ ") for number, line in comments if number < data[n_header_rows][0]]
    header = None
    if n_header_rows:
        header = _names_in(data[0][1], width)
        rivals = [name for text in above for name in _names_in(text, width) or [] if name and is_bookkeeping(name)]
        if header is None or _is_data(header) or not all(header) or rivals:  # it may be a title, or a row of units
            return None
    elif above and has_header is not False:
        header = _commented_header(above, width)
    if header is None and _is_header(path, head[0], head[1:], has_header):
        header, n_header_rows = head[0], 1
    if len(data) == n_header_rows:
        return None
    first_line = data[n_header_rows][0]
    is_unclear = above and header is None and any(map(is_bookkeeping, re.findall(r"\w+", above[-1])))
    inner_comments: list[int] = []
    rows = partial(_log_rows, path, encoding, first_line, separator, width, inner_comments)
    unclear_comment = above[-1] if is_unclear else None
    return Layout(header, head[n_header_rows:], first_line, separator, rows, unclear_comment, inner_comments)


def _split(line: str, separator: str) -> Row:
    return line.split() if separator == " " else line.split(separator)


def _names_in(line: str, width: int) -> Row | None:
    """A header is typed apart from the numbers, so it may have another separator."""
    for separator in _SEPARATORS:
        names = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        if len(names) == width:
            return names
    return None


def _commented_header(texts: list[str], width: int) -> Row | None:
    for text in reversed(texts):
        names = _names_in(text, width) if width > 1 or " " not in text else None
        is_prose = names is not None and text != texts[-1] and names == text.split()
        if names and not is_prose and (not _is_data(names) or _is_numbering(names)):
            return names
    return None


def _log_rows(
    path: Path, encoding: str, first_line: int, separator: str, width: int, inner_comments: list[int]
) -> NumberedRows:
    """The first comment that has a row below it is added to `inner_comments`."""
    comment_line = None
    with open_text(path, encoding) as file:
        for number, line in islice(enumerate(file, 1), first_line - 1, None):
            text = line.strip()
            if _COMMENT.match(text):
                comment_line = number
            elif text.strip(separator):
                row = _split(text, separator)
                if len(row) != width:
                    raise ValueError(f"{path}, line {number}: {len(row)} cells, but the first rows have {width}")
                if comment_line and not inner_comments:
                    inner_comments.append(comment_line)
                yield number, row


def _table_layout(path: Path, encoding: str, lines: list[str], has_header: bool | None) -> Layout:
    def rows_from(first: int) -> NumberedRows:
        yield from islice(read_delimited(path, encoding, _find_header, holds_numbers=True), first, None)

    with closing(rows_from(0)) as rows:
        numbered = list(islice(rows, _N_HEAD_LINES))
    head = [row for _, row in numbered]
    n_header_rows = 1 if head and _is_header(path, head[0], head[1:], has_header) else 0
    if len(head) == n_header_rows:
        raise ValueError(f"{path} has no rows of numbers")
    first_line, first_row = numbered[n_header_rows]
    separator = _separator_in(lines[first_line - 1], first_row) if first_line <= len(lines) else None
    header = head[0] if n_header_rows else None
    return Layout(header, head[n_header_rows:], first_line, separator, lambda: rows_from(n_header_rows))


def _separator_in(line: str, row: Row) -> str | None:
    for separator in _SEPARATORS.strip(" "):
        cells = next(csv.reader([line], delimiter=separator))
        if [cell.strip() for cell in cells] == [cell.strip() for cell in row]:
            return separator
    return None


def _find_header(rows: list[Row]) -> int | None:
    """The first of the fullest rows above the data, or else the data's first."""
    n_filled = [len(_filled_cells(row)) for row in rows]
    for at, row in enumerate(rows):
        is_full_enough = 2 * n_filled[at] > n_filled[-1]
        is_wide_enough = len(row) >= len(rows[len(rows) // 2])
        if is_full_enough and is_wide_enough and _is_data(row):
            fullest = max(range(at), key=lambda above: n_filled[above], default=at)
            is_only_a_title = 2 * n_filled[fullest] < n_filled[at]
            return at if is_only_a_title else fullest
    return None


def _filled_cells(row: Row) -> list[str]:
    return [cell.strip() for cell in row if cell.strip()]


def _is_data(row: Row) -> bool:
    """Whether at least half of its filled cells are numbers."""
    n_numbers = sum(1 for cell in row if NUMBER.fullmatch(cell))
    return 2 * n_numbers >= len(_filled_cells(row))


def _numbers_in(row: Row) -> list[str]:
    return [cell for cell in _filled_cells(row) if NUMBER.fullmatch(cell)]


def _is_numbering(row: Row) -> bool:
    """Whether its numbers are whole and rising, as the labels of unnamed columns are."""
    numbers = _numbers_in(row)
    if not numbers or not all(re.fullmatch(r"0|[1-9][0-9]{0,3}", cell) for cell in numbers):
        return False
    return all(int(left) < int(right) for left, right in pairwise(numbers))


def _is_header(path: Path, row: Row, below: list[Row], has_header: bool | None) -> bool:
    """A first row of numbers may be pandas's `0,1,2`, or what is left of it, such as `1,2`."""
    if has_header is not None:
        return has_header
    if not _is_data(row):
        return True
    if not _is_numbering(row):
        return False
    labels = [int(cell) for cell in _numbers_in(row)]
    if len(labels) > 1 and labels == list(range(len(labels))):
        return True
    if not below:
        return False
    columns = list(zip(row, zip(*below, strict=False), strict=False))
    if any(not NUMBER.fullmatch(top) and all(map(NUMBER.fullmatch, cells)) for top, cells in columns):
        return True
    if len(labels) < len(row):
        return False

    has_whole_numbers = any(_WHOLE_NUMBER.fullmatch(cell) for cells in below for cell in cells)
    are_consecutive = len(labels) > 1 and labels[-1] - labels[0] == len(labels) - 1
    if are_consecutive and not has_whole_numbers:
        return True
    if are_consecutive or not has_whole_numbers:
        raise ValueError(
            f"{path}: its first row, {listed(row)}, may be a header or a step; pass header=True or header=False"
        )
    return False
