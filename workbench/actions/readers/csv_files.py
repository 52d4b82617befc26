"""CSV and TSV tables: a row per step, with an optional header and columns that mark the episodes."""

import re
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from workbench.actions.readers.axes import EPISODES_FIRST, STEPS_LAST
from workbench.actions.readers.boundaries import Labels, Marks, cut_table
from workbench.actions.readers.columns import (
    Markers,
    action_columns,
    find_markers,
    has_words,
    is_bookkeeping,
    is_step_counter,
)
from workbench.actions.readers.csv_cells import read_cells
from workbench.actions.readers.csv_layout import NUMBER, PLAIN_NUMBER, Layout, find_layout, transposed
from workbench.actions.readers.recording import Recording, Request
from workbench.files.column_names import bare, listed, plain
from workbench.support.arrays import Array
from workbench.support.messages import warn

if TYPE_CHECKING:
    import pyarrow

_ANY_NUMBER = f"^(?:{NUMBER.pattern})$"
_ONE_NUMBER = r"^[-+]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[-+]?[0-9]+)?|nan|inf(inity)?)$"
_SPELLED_NUMBER = r"^[\s\p{Sc}(+−-]*\p{Nd}[\p{Nd}\p{Zs}.,']*[^\p{Nd}]{0,6}$"
_WITH_COMMA = r"^\s*[-+−]?[0-9.]*,[0-9]"
_MAYBE_THOUSANDS = r"^[^,]*$|^\s*[-+−]?[1-9][0-9]{0,2},[0-9]{3}\s*$"
_SPELLINGS = {",": ".", "−": "-", "^true$": "1", "^false$": "0"}
_NO_FRACTION = re.compile(r"(?<=[0-9])\.0*$")


class _Table(NamedTuple):
    path: Path
    layout: Layout
    columns: dict[str, "pyarrow.ChunkedArray"]

    def place(self, row: int) -> str:
        """Lines are counted only when there is something to say of one."""
        with closing(self.layout.rows()) as rows:
            line, _ = next(islice(rows, row, None))
        return f"{self.path}, {self.layout.unit} {line}"


def read_csv(path: Path, request: Request) -> Recording:
    if request.axes == EPISODES_FIRST:
        raise ValueError(f"{path} has one number in each cell, so a row is no episode; leave axes= out")
    layout = find_layout(path, request.encoding, request.header)
    if layout.unclear_comment and request.column is None and request.header is None:
        raise ValueError(
            f"{path}: the comment {layout.unclear_comment!r:.80} does not name its {len(layout.head[0])} columns. "
            "If all are actions, pass header=False; otherwise choose among d0, d1, … with column="
        )
    if request.axes == STEPS_LAST:
        layout = transposed(layout)
    made_up_names = [f"d{at}" for at in range(len(layout.head[0]))]
    header = [name.strip() for name in layout.header or made_up_names]
    markers = find_markers(path, request, header)
    are_numbers = [name not in markers.labels and _starts_plainly(layout, at) for at, name in enumerate(header)]
    cells = read_cells(path, request.encoding, layout, are_numbers)
    table = _Table(path, layout, dict(zip(header, cells, strict=True)))

    chosen = _chosen(table, request, header, markers.episode)
    values = _as_actions(table, chosen)
    names = [bare(name) for name in chosen] if layout.header else None
    recording = cut_table(path, request, values, names, markers, _marks(table, markers))
    is_marked = markers.episode or len(recording.episodes) > 1 or any(map(is_step_counter, markers.counters))
    if layout.inner_comments and request.cut_at is None and not is_marked:
        raise ValueError(
            f"{path}, line {layout.inner_comments[0]}: a comment among the rows may start another episode. If the file "
            "is one episode, pass cut_at='files'; otherwise number them in a column and name it as episode_column="
        )
    return recording._replace(is_by_step=recording.is_by_step or has_words(names or []))


def _starts_plainly(layout: Layout, at: int) -> bool:
    cells = [row[at] for row in layout.head if at < len(row) and row[at]]
    return bool(cells) and all(map(PLAIN_NUMBER.fullmatch, cells))


def _chosen(table: _Table, request: Request, header: list[str], episode: str | None) -> list[str]:
    if request.column is not None:
        return action_columns(table.path, request.column, header)
    others = [name for name in header if name != episode and not is_bookkeeping(name)]
    numeric = {name for name in others if _has_a_number(table.columns[name])}
    chosen = action_columns(table.path, None, header, numeric)
    unread = [name for name in others if name not in numeric]
    if unread and not plain(chosen[0]).startswith("action"):
        _refuse_spelled_numbers(table, unread)
        warn(f"{table.path}: passed over {listed(unread)}, with no numbers; column= names what to read")
    first_named = next(at for at, name in enumerate(header) if name in chosen)
    nameless = [
        at + 1 for at in range(first_named, len(header)) if not header[at] and _starts_plainly(table.layout, at)
    ]
    if nameless:
        raise ValueError(
            f"{table.path}: column {nameless[0]} has numbers but no name in the header. "
            f"Give it one, or leave it out by passing column= with {listed(chosen)}"
        )
    return chosen


def _refuse_spelled_numbers(table: _Table, unread: list[str]) -> None:
    """A column of cells such as `1.5 mm` or `(0.3)` is no text that may be passed over."""
    for name in unread:
        cells = table.columns[name]
        if _first(cells, _SPELLED_NUMBER, fits=False) is None:
            raise ValueError(
                f"{table.place(0)}, column {name!r}: {cells[0].as_py()!r:.40} is not a number. "
                "Write plain numbers there, or name the other columns as column="
            )


def _has_a_number(column: "pyarrow.ChunkedArray") -> bool:
    return column.type == "float64" or any(_first(chunk, _ANY_NUMBER) is not None for chunk in column.chunks)


def _first(cells: "pyarrow.ChunkedArray", pattern: str, *, fits: bool = True) -> int | None:
    """The first row whose text fits the pattern, or does not."""
    import pyarrow.compute as pc

    is_match = pc.match_substring_regex(cells, pattern)
    rows = pc.indices_nonzero(is_match if fits else pc.invert(is_match))
    return rows[0].as_py() if len(rows) else None


def _as_actions(table: _Table, chosen: list[str]) -> Array:
    """`[steps, dimensions]`."""
    import pyarrow.compute as pc

    _refuse_unclear_commas(table, chosen)
    values = np.empty((len(chosen), len(table.columns[chosen[0]])))
    for name, own in zip(chosen, values, strict=True):
        cells = table.columns[name]
        numbers = _as_floats(cells)
        if numbers.null_count:
            row = pc.indices_nonzero(numbers.is_null())[0].as_py()
            raise ValueError(f"{table.place(row)}, column {name!r}: {cells[row].as_py() or ''!r:.40} is not a number")
        np.concatenate(_views(numbers), out=own)
    return values.T


def _view(numbers: "pyarrow.Array", dtype: type) -> Array:
    """Of numbers without nulls. `to_numpy` would import pandas, which takes longer than most files do."""
    return np.frombuffer(numbers.buffers()[1], dtype, numbers.offset + len(numbers))[numbers.offset :]


def _views(floats: "pyarrow.ChunkedArray") -> list[Array]:
    return [_view(chunk, np.float64) for chunk in floats.chunks if len(chunk)]


def _as_floats(cells: "pyarrow.ChunkedArray") -> "pyarrow.ChunkedArray":
    """Null for what is no number."""
    import pyarrow
    import pyarrow.compute as pc

    with suppress(pyarrow.ArrowInvalid):
        return cells.cast("float64")
    cells = pc.ascii_lower(pc.utf8_trim_whitespace(cells))
    for spelling, usual in _SPELLINGS.items():
        replace = pc.replace_substring if len(spelling) == 1 else pc.replace_substring_regex
        cells = replace(cells, spelling, usual)
    return pc.if_else(pc.match_substring_regex(cells, _ONE_NUMBER), cells, None).cast("float64")


def _refuse_unclear_commas(table: _Table, chosen: list[str]) -> None:
    """A comma is a decimal mark only if no cell has a point, and some comma cannot be parting thousands."""
    texts = {name: table.columns[name] for name in chosen if table.columns[name].type == "string"}
    firsts = ((cells, _first(cells, _WITH_COMMA)) for cells in texts.values())
    cells, row = next(((cells, row) for cells, row in firsts if row is not None), (None, None))
    if cells is None or row is None:
        return
    has_fractions = any((part % 1).any() for name in chosen if name not in texts for part in _floats(table, name))
    has_points = has_fractions or any(_first(own, r"\.") is not None for own in texts.values())
    may_be_thousands = all(_first(own, _MAYBE_THOUSANDS, fits=False) is None for own in texts.values())
    if has_points or may_be_thousands:
        raise ValueError(
            f"{table.place(row)}: {cells[row].as_py()!r:.40} may have a decimal comma or a thousands "
            "separator; write the numbers with a decimal point alone"
        )


def _floats(table: _Table, name: str) -> list[Array]:
    return _views(table.columns[name].drop_null())


def _marks(table: _Table, markers: Markers) -> Marks:
    labels = {name: _as_labels(table.columns[name]) for name in markers.labels}
    if markers.episode is not None:
        labels[markers.episode] = _episode_labels(table, markers.episode, labels[markers.episode])
    numbers = {name: _as_floats(table.columns[name]) for name in markers.numbers}
    return Marks(labels, {name: np.concatenate(_views(own)) for name, own in numbers.items() if not own.null_count})


def _as_labels(cells: "pyarrow.ChunkedArray") -> Labels:
    coded = cells.dictionary_encode().combine_chunks()
    return _merged(_view(coded.indices, np.int32), [text.strip() for text in coded.dictionary.to_pylist()])


def _merged(codes: Array, texts: list[str]) -> Labels:
    """With one code for equal texts."""
    new_codes = {text: code for code, text in enumerate(dict.fromkeys(texts))}
    return Labels(np.array([new_codes[text] for text in texts])[codes], list(new_codes))


def _episode_labels(table: _Table, name: str, labels: Labels) -> Labels:
    """`A` and `a` are one episode, and so are `1` and `1.0`."""
    keys = [_NO_FRACTION.sub("", text.casefold()) for text in labels.texts]
    if "" in keys:
        row = int(np.argmax(labels.codes == keys.index("")))
        raise ValueError(f"{table.place(row)}: the {name!r} column is empty")
    return _merged(labels.codes, keys)
