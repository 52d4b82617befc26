"""The names of a table's columns: finding the one that a user means, and finding the row of a file that has them.

Above text, only a known name gives a header away. Above numbers, it is the row that holds none.
"""

import csv
import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path

from workbench.support.messages import InputError, Setting

TEXT_NAMES = ("text", "content")
"""The usual names of a column of text."""

Row = list[str]
NameTest = Callable[[str], bool]

NUMBER = re.compile(r"(?i)\s*([-+−]?(([0-9][0-9.,]*|[.,][0-9]+)(e[-+−]?[0-9]+)?|nan|inf(inity)?)|true|false)\s*")
"""A number or a truth value in any spelling that we read, such as `−1,5`."""

PLAIN_NUMBER = re.compile(r"(?i) *[-+]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[-+]?[0-9]+)?|nan|inf) *")
"""A number as programs write it."""

LOG_SEPARATORS = ",\t;| "

_MAX_LISTED = 60
_COMMENT_MARK = re.compile(r"\A(#+|%+|//)\s*(?=\w)")
_NAME = re.compile(r"[A-Za-z0-9_.-]{1,40}")
_WHOLE_NUMBER = re.compile(r"\s*[-+−]?[0-9]+\s*")
_COLUMN_NUMBER = re.compile(r"0|[1-9][0-9]{0,3}")


def bare(name: str) -> str:
    """Return a column's name without padding, and without the mark of a header that is written as a comment."""
    return _COMMENT_MARK.sub("", name.strip())


def plain(name: str) -> str:
    """Return the form in which names are compared: bare, and in one letter case."""
    return bare(name).casefold()


def looks_like_name(text: str) -> bool:
    """Tell whether a text is a single short word, as a column's name is and a sentence is not."""
    return _NAME.fullmatch(text) is not None


def listed(names: Sequence[object]) -> str:
    """Quote names for a message, and cut them short if they are long or many."""
    quoted = ", ".join(f"{name!r:.50}" for name in names[:_MAX_LISTED])
    return quoted if len(names) <= _MAX_LISTED else f"{quoted}, …"


def find_column(place: Path | str, wanted: str, names: Sequence[str], keyword: str = "column") -> str:
    """Return the name of the one column that `keyword` asks for. An exact match wins over one in another case."""
    found = [name for name in names if name == wanted] or [name for name in names if plain(name) == plain(wanted)]
    if len(found) != 1:
        problem = "several columns named" if found else "no column"
        raise InputError(
            f"{place} has {problem} {wanted!r}; pass ", Setting(keyword, ...), f" with one of {listed(names)}"
        )
    return found[0]


def names_in_header(header: Row | None, width: int) -> list[str]:
    """Return the names in a header, or `d0`, `d1`, … for a table that has none."""
    return [name.strip() for name in header] if header else [f"d{at}" for at in range(width)]


def filled_cells(row: Row) -> list[str]:
    """Return the cells that hold more than white space, stripped."""
    return [cell.strip() for cell in row if cell.strip()]


def is_data(row: Row) -> bool:
    """Tell whether at least half of a row's filled cells are numbers."""
    return 2 * len(_numbers_in(row)) >= len(filled_cells(row))


def top_row_by_name(rows: list[Row], is_known: NameTest) -> int | None:
    """Find the row that has a known name.

    Only narrower title lines may come before it, and below those it must not be half numbers. Otherwise a cell of data
    that says "text" would pass for a header.
    """
    widest = 0
    for at, row in enumerate(rows):
        width = len(filled_cells(row))
        follows_only_titles = widest == 0 or (widest < max(width, 2) and not is_data(row))
        if follows_only_titles and any(map(is_known, row)):
            return at
        widest = max(widest, width)
    return None


def top_row_of_numbers(rows: list[Row]) -> int | None:
    """Find the first of the fullest rows above the numbers, or the first row of numbers if only titles are above."""
    n_filled = [len(filled_cells(row)) for row in rows]
    for at, row in enumerate(rows):
        is_full_enough = 2 * n_filled[at] > n_filled[-1]
        is_wide_enough = len(row) >= len(rows[len(rows) // 2])
        if is_full_enough and is_wide_enough and is_data(row):
            fullest = max(range(at), key=lambda above: n_filled[above], default=at)
            is_only_a_title = 2 * n_filled[fullest] < n_filled[at]
            return _first_step(rows, at) if is_only_a_title else fullest
    return None


def _first_step(rows: list[Row], at: int) -> int:
    """Go up from a full row of numbers over those with empty cells, as a sensor that starts late leaves them."""
    while at and len(rows[at - 1]) == len(rows[at]) and _numbers_in(rows[at - 1]) == filled_cells(rows[at - 1]):
        at -= 1
    return at


def heads_numbers(path: Path, row: Row, below: list[Row]) -> bool:
    """Tell whether the top row of a table of numbers is its header, and refuse a row that could be either.

    A header may itself be numbers: pandas writes `0,1,2` for columns without names, and a selection leaves `1,2`.
    """
    if not is_data(row):
        return True
    if not _is_numbering(row):
        return False
    labels = [int(cell) for cell in _numbers_in(row)]
    if len(labels) > 1 and labels == list(range(len(labels))):
        return True
    if not below:
        return False
    columns = zip(row, zip(*below, strict=False), strict=False)
    if any(not NUMBER.fullmatch(top) and all(map(NUMBER.fullmatch, cells)) for top, cells in columns):
        return True
    if len(labels) < len(row):
        return False

    has_whole_numbers = any(_WHOLE_NUMBER.fullmatch(cell) for cells in below for cell in cells)
    are_consecutive = len(labels) > 1 and labels[-1] - labels[0] == len(labels) - 1
    if are_consecutive and not has_whole_numbers:
        return True
    if are_consecutive or not has_whole_numbers:
        raise InputError(
            f"{path}: its first row, {listed(row)}, may be a header or a step; pass ",
            Setting("header", True),
            " or ",
            Setting("header", False),
        )
    return False


def header_in_line(line: str, comments: list[str], width: int, is_known: NameTest) -> Row | None:
    """Return the names in the line of words above a log's numbers, unless it may be a title or a row of units.

    It may be the units if a comment above it has a name for each column too, and one of those is known.
    """
    names = _names_in(line, width)
    has_rival = any(name and is_known(name) for comment in comments for name in _names_in(comment, width) or [])
    return None if names is None or is_data(names) or not all(names) or has_rival else names


def header_in_comments(comments: list[str], width: int) -> Row | None:
    """Return the names in the last comment that has one for each of a log's columns."""
    for comment in reversed(comments):
        names = _names_in(comment, width) if width > 1 or " " not in comment else None
        is_prose = comment != comments[-1] and names == comment.split()
        if names and not is_prose and (not is_data(names) or _is_numbering(names)):
            return names
    return None


def _names_in(line: str, width: int) -> Row | None:
    """Split a line into `width` names. A log's header is typed by hand, so it may have a separator of its own."""
    for separator in LOG_SEPARATORS:
        names = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        if len(names) == width:
            return names
    return None


def _numbers_in(row: Row) -> list[str]:
    return [cell.strip() for cell in row if NUMBER.fullmatch(cell)]


def _is_numbering(row: Row) -> bool:
    """Tell whether a row's numbers are whole and rising, as the labels of columns without names are."""
    numbers = _numbers_in(row)
    if not numbers or not all(map(_COLUMN_NUMBER.fullmatch, numbers)):
        return False
    return all(int(left) < int(right) for left, right in pairwise(numbers))
