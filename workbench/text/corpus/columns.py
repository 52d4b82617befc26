"""Choosing a table's text column, and taking its cells from records or from Arrow, in a file or in memory."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, tee
from typing import Any

from workbench.files.column_names import find_column, listed, plain
from workbench.support.messages import warn

USUAL_COLUMNS = ("text", "content")
_MAX_RECORDS_SEARCHED = 1000  # for the keys that are wanted
_N_RECORDS_OF_ONE_KEY = 32  # that show it to be the only one
_SLICE_BYTES = 1 << 20
_MAX_SLICE_ROWS = 1024

Cell = tuple[str, str | None]
"""A row's group, and its text if it has any."""

Records = Iterable[tuple[int, object]]
"""Each with its number, for messages."""


class NoTextColumn(ValueError):
    """None was named, and none is obvious."""


@dataclass(frozen=True)
class Columns:
    """What is wanted of a table. Without a `group_column`, every row belongs to `group`."""

    place: str  # the table, as messages call it
    column: str | None
    group_column: str | None
    group: str
    is_assumed: bool = False  # whether we chose `column`, and the caller did not

    def is_text_name(self, name: object) -> bool:
        wanted = (plain(self.column),) if self.column else USUAL_COLUMNS
        return plain(str(name)) in wanted

    def positions(self, names: Sequence[str]) -> tuple[int, int | None]:
        """Of the text column and of the group column."""
        text_at = find_column(self.place, self.column or self._obvious_column(names), names)
        group_at = find_column(self.place, self.group_column, names, "group_by") if self.group_column else None
        return text_at, group_at

    def among(self, names: Sequence[str]) -> "Columns":
        """With both columns named exactly as the table names them."""
        text_at, group_at = self.positions(names)
        group_column = None if group_at is None else names[group_at]
        is_assumed = self.is_assumed or not self.column
        return replace(self, column=names[text_at], group_column=group_column, is_assumed=is_assumed)

    @property
    def names(self) -> list[str]:
        return [name for name in dict.fromkeys([self.column, self.group_column]) if name is not None]

    def not_text(self, where: str, value: object) -> ValueError:
        return ValueError(
            f"{self.place}, {where}: expected text, not {value!r:.60}. If another column has the text, pass that as "
            "column=; if not, pick the texts out in Python and give them to wb.TextCorpus"
        )

    def _obvious_column(self, names: Sequence[str]) -> str:
        usual = [name for name in names if plain(name) in USUAL_COLUMNS]
        if len(usual) == 1:
            return usual[0]
        others = [name for name in names if not name.startswith("__index_level_")]  # as pandas saves its index
        if len(others) == 1:
            return others[0]
        raise NoTextColumn(f"{self.place}: which column holds the text? Pass column= with one of {listed(names)}")


def arrow_cells(columns: Columns, batches: Iterable[Any]) -> Iterator[Cell]:
    """From batches or tables that have exactly these columns, a megabyte or so at a time."""
    for batch in batches:
        texts = batch[columns.column]
        n_rows = min(len(texts) * _SLICE_BYTES // (texts.nbytes + 1) + 1, _MAX_SLICE_ROWS)
        for start in range(0, len(texts), n_rows):
            values = texts.slice(start, n_rows).to_pylist()
            if columns.group_column is None:
                groups = [columns.group] * len(values)
            else:
                groups = batch[columns.group_column].slice(start, n_rows).to_pylist()
            for group, text in zip(groups, values, strict=True):
                if text is not None and not isinstance(text, str):
                    raise columns.not_text(f"column {columns.column!r}", text)
                yield str(group), text


def settled_by(columns: Columns, records: Records) -> Columns:
    """The columns as the first records name them. A record need not have every key."""
    names: dict[str, None] = {}
    for n_seen, (_, record) in enumerate(islice(records, _MAX_RECORDS_SEARCHED), 1):
        if isinstance(record, Mapping):
            names |= dict.fromkeys(map(str, record))
        elif record is not None and not names:
            names[columns.column or "text"] = None  # it is a text itself
        is_alone = not columns.column and len(names) == 1 and n_seen >= _N_RECORDS_OF_ONE_KEY
        has_group = not columns.group_column or plain(columns.group_column) in map(plain, names)
        if is_alone or (has_group and any(map(columns.is_text_name, names))):
            break
    return columns.among(list(names)) if names else columns


def record_cells(columns: Columns, records: Records, unit: str, *, is_settled: bool = False) -> Iterator[Cell]:
    """A record may also be a text, or null. One that lacks the text's key is passed over if the caller named it."""
    if not is_settled:
        head, records = tee(records)
        columns = settled_by(columns, head)
        del head  # or it would hold every record
    lacking = object()
    n_lacking = 0
    first_lacking = ""
    for number, record in records:
        text = record
        group = None if columns.group_column else columns.group
        if isinstance(record, dict | Mapping):
            text = _value(record, columns.column or "text", lacking)
            if columns.group_column:
                group = _value(record, columns.group_column, None)
            if text is lacking:
                if columns.is_assumed and record:
                    raise ValueError(
                        f"{columns.place}, {unit} {number} has {listed(list(record))}, but no {columns.column!r}. "
                        f"Pass column={columns.column!r} to pass over such records, or give their text that key"
                    )
                n_lacking += 1
                first_lacking = first_lacking or f"{unit} {number}, which has {listed(list(record)) or 'no keys'}"
                continue
        if isinstance(text, str):
            yield str(group), text
        elif not _is_null(text):
            raise columns.not_text(f"{unit} {number}", text)
    if n_lacking:
        warn(f"{columns.place}: passed over {n_lacking:,} without {columns.column!r}, first {first_lacking}")


def refuse_stray_groups(names: Collection[str]) -> None:
    """Under a temperature or a balance, a group of a few mislabelled rows would weigh nearly as much as any."""
    as_they_are = "or train on corpus.groups to take them as they are"
    if str(None) in names:
        raise ValueError(f"some rows name no group; fill in the group_by= column, {as_they_are}")
    spellings = defaultdict(list)
    for name in names:
        spellings[unicodedata.normalize("NFKC", name).casefold().strip().rstrip(".")].append(name)
    alike = [name for same in spellings.values() if len(same) > 1 for name in same]
    if alike:
        raise ValueError(
            f"the groups {listed(alike)} are nearly alike; spell them alike in the group_by= column, {as_they_are}"
        )


def _value(record: Mapping[Any, Any], name: str, default: object) -> Any:
    if name in record:
        return record[name]
    return next((value for key, value in record.items() if plain(str(key)) == plain(name)), default)


def _is_null(value: object) -> bool:
    """pandas leaves NaN for a missing text."""
    return value is None or (isinstance(value, float) and value != value)
