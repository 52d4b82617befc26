"""Recordings in CSV and TSV files: choosing the columns that hold numbers, and reading numbers as people spell them."""

import re
from collections.abc import Callable
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from workbench.actions.recordings.clocks import clocks_among
from workbench.actions.recordings.columns import (
    action_columns,
    find_markers,
    has_words,
    is_bookkeeping,
    is_step_counter,
    says_action,
)
from workbench.actions.recordings.cutting import Labels, MarkedTable
from workbench.actions.recordings.recording import (
    COLUMN,
    EPISODE_COLUMN,
    EPISODES_FIRST,
    STEPS_LAST,
    Recording,
    Request,
)
from workbench.files.column_names import NUMBER, PLAIN_NUMBER, Row, bare, filled_cells, is_data, listed, names_in_header
from workbench.files.delimited import N_HEAD_ROWS, DelimitedTable, as_columns, read_delimited
from workbench.support.arrays import Array
from workbench.support.messages import InputError, Setting, warn

if TYPE_CHECKING:
    import pyarrow

# Arrow matches these patterns, which are in the syntax of RE2, against whole columns.
_ANY_NUMBER = f"^(?:{NUMBER.pattern})$"
_ONE_NUMBER = r"^[-+]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[-+]?[0-9]+)?|nan|inf(inity)?)$"
_NEARLY_A_NUMBER = r"^[\s\p{Sc}(+−-]*\p{Nd}([\p{Nd}\p{Zs}.,']|\s[+−-]?)*[^\p{Nd}]{0,6}$"
"""A cell such as `1.5 mm`, `(0.3)` or `46 -0`, which is no text that may be passed over."""
_WITH_COMMA = r"^\s*[-+−]?[0-9.]*,[0-9]"
_MAYBE_THOUSANDS = r"^[^,]*$|^\s*[-+−]?[1-9][0-9]{0,2},[0-9]{3}\s*$"
_SPELLINGS = {",": ".", "−": "-", "^true$": "1", "^false$": "0"}

_NO_FRACTION = re.compile(r"(?<=[0-9])\.0*$")


class _Sheet(NamedTuple):
    """The cells of a file, turned so that a row is a step."""

    header: Row | None
    head: list[Row]  # the first steps
    read_columns: Callable[[list[bool]], list["pyarrow.ChunkedArray"]]  # is told which columns start with numbers
    place: Callable[[int], str]  # names a step in a message

    def starts_plainly(self, at: int) -> bool:
        """Tell whether a column starts with numbers that need no respelling."""
        cells = [row[at] for row in self.head if at < len(row) and row[at]]
        return bool(cells) and all(map(PLAIN_NUMBER.fullmatch, cells))


_Columns = dict[str, "pyarrow.ChunkedArray"]


def read_csv(path: Path, request: Request) -> Recording:
    """Read a delimited file that has a row for each step, or a column for each if `axes` says so."""
    table = _table_of_numbers(path, request)
    sheet = _transposed(table) if request.axes == STEPS_LAST else _upright(table)
    names = names_in_header(sheet.header, len(sheet.head[0]))
    markers = find_markers(path, request, names)
    are_numbers = [name not in markers.labels and sheet.starts_plainly(at) for at, name in enumerate(names)]
    columns = dict(zip(names, sheet.read_columns(are_numbers), strict=True))

    if request.column is None:
        chosen = _default_columns(path, sheet, names, columns, markers.episode)
    else:
        chosen = action_columns(path, request.column, names)
    actions = _as_actions(sheet, {name: columns[name] for name in chosen})
    labels = {name: _as_labels(columns[name], str.strip) for name in markers.labels if name != markers.episode}
    if markers.episode is not None:
        labels[markers.episode] = _episode_numbers(sheet, markers.episode, columns[markers.episode])
    floats = {name: _as_floats(columns[name]) for name in markers.numbers}
    numbers = {name: _with_nan(own) for name, own in floats.items() if own.null_count < len(own)}
    numbers |= clocks_among({name: columns[name] for name in markers.counters if name not in numbers})
    recording = MarkedTable(path, request, actions, markers, labels, numbers).cut()

    is_marked = markers.episode or len(recording.episodes) > 1 or any(map(is_step_counter, markers.counters))
    if table.inner_comment and request.cut_at is None and request.axes != STEPS_LAST and not is_marked:
        raise InputError(
            f"{path}, line {table.inner_comment}: a comment among the rows may start another episode. If the file "
            "is one episode, pass ",
            Setting("cut_at", "files"),
            "; otherwise number them in a column and name it as ",
            EPISODE_COLUMN,
        )
    if sheet.header is None:
        return recording
    return recording._replace(names=list(map(bare, chosen)), is_by_step=recording.is_by_step or has_words(chosen))


def _table_of_numbers(path: Path, request: Request) -> DelimitedTable:
    if request.axes == EPISODES_FIRST:
        raise InputError(
            f"{path} has one number in each cell, so a row is no episode; leave ", Setting("axes", ...), " out"
        )
    table = read_delimited(path, request.encoding, is_bookkeeping, holds_numbers=True, header=request.header)
    if not table.head:
        raise ValueError(f"{path} has no rows of numbers")
    comment = table.titles[-1] if table.is_log and table.titles and table.header is None else ""
    if request.column is None and request.header is None and any(map(is_bookkeeping, re.findall(r"\w+", comment))):
        raise InputError(
            f"{path}: the comment {comment!r:.80} does not name its {table.width} columns. If all are actions, pass ",
            Setting("header", False),
            "; otherwise choose among d0, d1, … with ",
            COLUMN,
        )
    return table


def _upright(table: DelimitedTable) -> _Sheet:
    def place(step: int) -> str:
        """Count the lines, which is worth doing only when there is something to say of one."""
        with closing(table.rows()) as rows:
            line, _ = next(islice(rows, step, None))
        return f"{table.path}, line {line}"

    return _Sheet(table.header, table.head, table.read_columns, place)


def _transposed(table: DelimitedTable) -> _Sheet:
    """Turn a table that has a column for each step. Its first column may name the rows, or be pandas's index."""
    columns = [list(cells) for cells in zip(*(row for _, row in table.rows()), strict=True)]
    header = None if is_data(columns[0]) else columns[0]
    has_index = table.header is not None and not table.header[0].strip()
    first = 1 if header or has_index else 0
    filled = [at for at in range(first, len(columns)) if filled_cells(columns[at])]
    if not filled:
        raise ValueError(f"{table.path} has no columns of numbers")
    steps = [columns[at] for at in filled]
    return _Sheet(
        header,
        head=steps[:N_HEAD_ROWS],
        read_columns=lambda _: as_columns(iter(steps)),
        place=lambda step: f"{table.path}, column {filled[step] + 1}",
    )


def _default_columns(path: Path, sheet: _Sheet, names: list[str], columns: _Columns, episode: str | None) -> list[str]:
    """Choose the actions where the caller names none. No column of numbers is left out in silence."""
    others = [name for name in names if name != episode and not is_bookkeeping(name)]
    numeric = {name for name in others if _has_a_number(columns[name])}
    chosen = action_columns(path, None, names, numeric)
    unread = [name for name in others if name not in numeric]
    if unread and not says_action(chosen[0]):
        for name in unread:
            if _first(columns[name], _NEARLY_A_NUMBER, fits=False) is None:
                raise InputError(
                    f"{_not_a_number(sheet, 0, name, columns[name])}. "
                    "Write plain numbers there, or name the other columns as ",
                    COLUMN,
                )
        warn(f"{path}: passed over {listed(unread)}, with no numbers; ", COLUMN, " names what to read")
    for at in range(min(map(names.index, chosen)), len(names)):
        if not names[at] and sheet.starts_plainly(at):
            raise InputError(
                f"{path}: column {at + 1} has numbers but no name in the header. "
                "Give it one, or leave it out by passing ",
                COLUMN,
                f" with {listed(chosen)}",
            )
    return chosen


def _has_a_number(cells: "pyarrow.ChunkedArray") -> bool:
    return cells.type == "float64" or any(_first(chunk, _ANY_NUMBER) is not None for chunk in cells.chunks)


def _first(cells: "pyarrow.ChunkedArray", pattern: str, *, fits: bool = True) -> int | None:
    """Find the first row whose text fits the pattern, or the first whose text does not."""
    import pyarrow.compute as pc

    is_match = pc.match_substring_regex(cells, pattern)
    rows = pc.indices_nonzero(is_match if fits else pc.invert(is_match))
    return rows[0].as_py() if len(rows) else None


def _not_a_number(sheet: _Sheet, step: int, name: str, cells: "pyarrow.ChunkedArray") -> str:
    return f"{sheet.place(step)}, column {name!r}: {cells[step].as_py() or ''!r:.40} is not a number"


def _as_actions(sheet: _Sheet, columns: _Columns) -> Array:
    """Return the columns as floats `[steps, dimensions]`, and refuse any cell that is no number."""
    import pyarrow.compute as pc

    _refuse_unclear_commas(sheet, columns)
    actions = np.empty((len(columns), max(map(len, columns.values()))))
    for (name, cells), dimension in zip(columns.items(), actions, strict=True):
        floats = _as_floats(cells)
        if floats.null_count:
            raise ValueError(_not_a_number(sheet, pc.indices_nonzero(floats.is_null())[0].as_py(), name, cells))
        np.concatenate(_views(floats), out=dimension)
    return actions.T


def _refuse_unclear_commas(sheet: _Sheet, columns: _Columns) -> None:
    """Take a comma for a decimal mark only if no cell has a point, and some comma cannot be parting thousands."""
    texts = [cells for cells in columns.values() if cells.type == "string"]
    for cells in texts:
        step = _first(cells, _WITH_COMMA)
        if step is not None:
            break
    else:
        return
    floats = [part for own in columns.values() if own.type != "string" for part in _views(own.drop_null())]
    has_points = any((part % 1).any() for part in floats) or any(_first(own, r"\.") is not None for own in texts)
    may_be_thousands = all(_first(own, _MAYBE_THOUSANDS, fits=False) is None for own in texts)
    if has_points or may_be_thousands:
        raise ValueError(
            f"{sheet.place(step)}: {cells[step].as_py()!r:.40} may have a decimal comma or a thousands "
            "separator; write the numbers with a decimal point alone"
        )


def _as_floats(cells: "pyarrow.ChunkedArray") -> "pyarrow.ChunkedArray":
    """Convert cells in any spelling that we read. A cell that is no number becomes null."""
    import pyarrow
    import pyarrow.compute as pc

    with suppress(pyarrow.ArrowInvalid):
        return cells.cast("float64")
    cells = pc.ascii_lower(pc.utf8_trim_whitespace(cells))
    for spelling, usual in _SPELLINGS.items():
        replace = pc.replace_substring if len(spelling) == 1 else pc.replace_substring_regex
        cells = replace(cells, spelling, usual)
    return pc.if_else(pc.match_substring_regex(cells, _ONE_NUMBER), cells, None).cast("float64")


def _view(numbers: "pyarrow.Array", dtype: type) -> Array:
    """View numbers without nulls as an array. `to_numpy` would import pandas, which takes longer than most files."""
    return np.frombuffer(numbers.buffers()[1], dtype, numbers.offset + len(numbers))[numbers.offset :]


def _views(floats: "pyarrow.ChunkedArray") -> list[Array]:
    return [_view(chunk, np.float64) for chunk in floats.chunks if len(chunk)]


def _with_nan(floats: "pyarrow.ChunkedArray") -> Array:
    """Return floats as one array, with NaN for each null."""
    return np.concatenate(_views(floats.fill_null(np.nan) if floats.null_count else floats))


def _as_labels(cells: "pyarrow.ChunkedArray", spelling: Callable[[str], str]) -> Labels:
    """Give one code to the cells that are equal in this spelling."""
    coded = cells.dictionary_encode().combine_chunks()
    codes: dict[str, int] = {}
    merged = [codes.setdefault(spelling(text), len(codes)) for text in coded.dictionary.to_pylist()]
    return Labels(np.array(merged)[_view(coded.indices, np.int32)], list(codes))


def _episode_numbers(sheet: _Sheet, name: str, cells: "pyarrow.ChunkedArray") -> Labels:
    """Make one episode of `A` and `a`, and of `1` and `1.0`. Refuse a step that belongs to none."""
    labels = _as_labels(cells, lambda text: _NO_FRACTION.sub("", text.strip().casefold()))
    if "" in labels.texts:
        step = int(np.argmax(labels.codes == labels.texts.index("")))
        raise ValueError(f"{sheet.place(step)}: the {name!r} column is empty")
    return labels
