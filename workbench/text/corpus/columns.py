"""Choosing the columns of a table that hold its text and its groups, and streaming the text in them."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, tee
from typing import Any

from workbench.files.column_names import TEXT_NAMES, find_column, listed, plain
from workbench.support.messages import InputError, Setting, warn

_MAX_RECORDS_SEARCHED = 1000  # So many records are searched for the keys that are wanted.
_N_RECORDS_OF_ONE_KEY = 32  # So many records with a single key show that there is no other.
_SLICE_BYTES = 1 << 20
_MAX_SLICE_ROWS = 1024

Fragment = tuple[str, str, bool]
"""The name of a group, some text of one of its documents, and whether the document ends there."""

Records = Iterable[tuple[int, object]]
"""The records of a table, each after the number by which a message calls it."""


class NoTextColumn(InputError):
    """The caller named no column of text, and none is obvious."""


@dataclass(frozen=True)
class Columns:
    """The columns of a source that hold its text and its groups. Without a `group_column`, all text is in `group`."""

    group: str
    place: str = ""  # what messages call the source
    column: str | None = None
    group_column: str | None = None
    is_assumed: bool = False  # whether we chose `column`, and the caller did not

    @property
    def names(self) -> list[str]:
        """The names of the columns that are asked for."""
        return [name for name in dict.fromkeys([self.column, self.group_column]) if name is not None]

    def is_text_name(self, name: object) -> bool:
        """Tell whether a column with this name would be the text."""
        wanted = (plain(self.column),) if self.column else TEXT_NAMES
        return plain(str(name)) in wanted

    def among(self, names: Sequence[str]) -> "Columns":
        """Return the columns spelled exactly as a table with these names spells them."""
        column = find_column(self.place, self.column or self._obvious_column(names), names)
        group_column = find_column(self.place, self.group_column, names, "group_by") if self.group_column else None
        return replace(self, column=column, group_column=group_column, is_assumed=self.is_assumed or not self.column)

    def among_keys(self, records: Records) -> "Columns":
        """Return the columns spelled as the first records spell them. A record need not have every key."""
        names: dict[str, None] = {}
        for n_seen, (_, record) in enumerate(islice(records, _MAX_RECORDS_SEARCHED), 1):
            if isinstance(record, Mapping):
                names |= dict.fromkeys(map(str, record))
            elif record is not None and not names:
                names[self.column or "text"] = None  # The record is a text itself.
            is_alone = not self.column and len(names) == 1 and n_seen >= _N_RECORDS_OF_ONE_KEY
            has_group = not self.group_column or plain(self.group_column) in map(plain, names)
            if is_alone or (has_group and any(map(self.is_text_name, names))):
                break
        return self.among(list(names)) if names else self

    def _obvious_column(self, names: Sequence[str]) -> str:
        usual = [name for name in names if plain(name) in TEXT_NAMES]
        others = [name for name in names if not name.startswith("__index_level_")]  # pandas saves its index so.
        for candidates in (usual, others):
            if len(candidates) == 1:
                return candidates[0]
        raise NoTextColumn(
            f"{self.place}: which column holds the text? Pass ", Setting("column", ...), f" with one of {listed(names)}"
        )


def arrow_texts(columns: Columns, batches: Iterable[Any]) -> Iterator[Fragment]:
    """Stream the texts of Arrow batches or tables, about a megabyte at a time. The columns are spelled exactly."""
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
                    raise _not_text(f"{columns.place}, column {columns.column!r}", text)
                if text:
                    yield str(group), text, True


def record_texts(columns: Columns, records: Records, unit: str, *, is_spelled: bool = False) -> Iterator[Fragment]:
    """Stream the texts of records, which may also be bare texts or null. A message calls each record a `unit`.

    Unless each column `is_spelled` exactly, the first records settle that. A record that lacks the text's key is
    passed over if the caller named that key, and is refused otherwise.
    """
    if not is_spelled:
        head, records = tee(records)
        columns = columns.among_keys(head)
        del head  # It would otherwise hold every record.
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
                    raise InputError(
                        f"{columns.place}, {unit} {number} has {listed(list(record))}, but no {columns.column!r}. "
                        "Pass ",
                        Setting("column", columns.column),
                        " to pass over such records, or give their text that key",
                    )
                n_lacking += 1
                first_lacking = first_lacking or f"{unit} {number}, which has {listed(list(record)) or 'no keys'}"
                continue
        if isinstance(text, str):
            if text:
                yield str(None if _is_nan(group) else group), text, True
        elif text is not None and not _is_nan(text):
            raise _not_text(f"{columns.place}, {unit} {number}", text)
    if n_lacking:
        warn(f"{columns.place}: passed over {n_lacking:,} without {columns.column!r}, first {first_lacking}")


def _is_nan(value: object) -> bool:
    """Tell whether a value is what pandas leaves for null."""
    return isinstance(value, float) and math.isnan(value)


def _value(record: Mapping[Any, Any], name: str, default: object) -> Any:
    """Look up a key, in any letter case."""
    if name in record:
        return record[name]
    return next((value for key, value in record.items() if plain(str(key)) == plain(name)), default)


def _not_text(place: str, value: object) -> InputError:
    return InputError(
        f"{place}: expected text, not {value!r:.60}. If another column has the text, pass that as ",
        Setting("column", ...),
        "; if not, pick the texts out in Python and give them to wb.TextCorpus",
    )
