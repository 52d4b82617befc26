"""Where documents come from. A source can be pickled to a worker that reads it there, and read many times.

Only a `Stream` over an iterator can do neither.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any, Literal

from workbench.files.opening import Span, open_text
from workbench.text.corpus import tables
from workbench.text.corpus.columns import Cell, Columns, arrow_cells, record_cells

Fragment = tuple[str, str, bool]
"""A group's name, some text of a document, and whether the document ends there."""

Layout = Literal["plain", "delimited", "headless", "always_quoted", "json", "parquet", "arrow"]
"""A delimited file is "headless" if it is one column without a name. "always_quoted" is for former readings."""

READ_CHARS = 1 << 18
_DATASET_BATCH_ROWS = 64
_REMEDIES: dict[Any, str] = {
    os.PathLike: "load_text reads files",
    bytes: "decode it first",
    type(None) | float: "leave out the missing texts, or give their whole table to TextCorpus",
    object: "give the texts one by one, each as a str",
}


@dataclass(frozen=True)
class Strings:
    """Documents in memory. They are all of one group, unless `row_groups` names that of each."""

    documents: Sequence[str]
    group: str
    row_groups: Sequence[str] | None = None

    @property
    def size(self) -> int:
        """In characters."""
        return sum(map(len, self.documents))

    @property
    def has_group_column(self) -> bool:
        return self.row_groups is not None

    def fragments(self) -> Iterator[Fragment]:
        if self.row_groups is not None:
            return _of_cells(zip(self.row_groups, self.documents, strict=True))
        return _in_fragments(zip(repeat(self.group), self.documents))


@dataclass(frozen=True, eq=False)
class Rows:
    """An Arrow table or a `datasets.Dataset`, which may be mapped from the disk, so it is not copied."""

    table: Any
    columns: Columns  # named exactly

    @property
    def group(self) -> str:
        return self.columns.group

    @property
    def is_dataset(self) -> bool:
        return hasattr(self.table, "with_format")

    @property
    def size(self) -> int:
        """In bytes. A dataset may be a selection of the rows that it stores."""
        stored = (self.table.data if self.is_dataset else self.table).column(self.columns.column)
        return stored.nbytes * len(self.table) // max(len(stored), 1)

    @property
    def has_group_column(self) -> bool:
        return self.columns.group_column is not None

    def fragments(self) -> Iterator[Fragment]:
        batches = self.table.with_format("arrow").iter(_DATASET_BATCH_ROWS) if self.is_dataset else [self.table]
        return _of_cells(arrow_cells(self.columns, batches))


@dataclass(eq=False)
class Stream:
    """Texts or records that are made as they are read, such as those of an `IterableDataset`."""

    items: Iterable[Any]
    columns: Columns
    is_read_once: bool = False
    size = 0  # it is not known
    _has_given = False

    @property
    def group(self) -> str:
        return self.columns.group

    @property
    def has_group_column(self) -> bool:
        return self.columns.group_column is not None

    def fragments(self) -> Iterator[Fragment]:
        is_spent = self.is_read_once and self._has_given
        items = iter(() if is_spent else self.items)
        first = list(islice(items, 1))
        if self._has_given and not first:
            raise ValueError(f"{self.columns.place} can be read only once; wb.TextCorpus(list(...)) keeps its texts")
        if not first:
            raise spent(self.columns.place)
        self._has_given = True
        if isinstance(first[0], Mapping) or self.columns.names:
            yield from _of_cells(record_cells(self.columns, enumerate(chain(first, items)), "record"))
        else:
            yield from _in_fragments(zip(repeat(self.group), checked_texts(chain(first, items))))


@dataclass(frozen=True)
class File:
    """A plain file or a table. With `lines`, each line that is not empty is a document.

    A `span` narrows it to some rows of a Parquet or Arrow file, or to some bytes of another.
    """

    path: Path
    group: str
    layout: Layout
    encoding: str
    lines: bool
    column: str | None
    group_column: str | None
    span: Span | None = None
    share: float = 1  # of the file, that the span is
    quoted: bool | None = None
    is_column_assumed: bool = False  # whether `column` was found at the start of the file, and not named

    @property
    def size(self) -> int:
        """In bytes on the disk."""
        return round(self.path.stat().st_size * self.share)

    @property
    def has_group_column(self) -> bool:
        return bool(self.group_column)

    @property
    def is_cut_short(self) -> bool:
        """Whether the span ends within a document."""
        is_one_document = self.layout == "plain" and not self.lines
        return is_one_document and self.span is not None and self.span[1] < self.path.stat().st_size

    @property
    def columns(self) -> Columns:
        place = tables.place_of(self.path, self.span if self.layout == "json" else None)
        return Columns(place, self.column, self.group_column, self.group, self.is_column_assumed)

    def fragments(self) -> Iterator[Fragment]:
        if self.layout == "plain":
            return self._lines() if self.lines else self._one_document()
        return _lines_of_cells(self._cells()) if self.lines else _of_cells(self._cells())

    def _cells(self) -> Iterator[Cell]:
        if self.layout == "parquet":
            return tables.parquet_cells(self.path, self.columns, self.span)
        if self.layout == "arrow":
            return tables.arrow_file_cells(self.path, self.columns, self.span)
        if self.layout == "json":
            return tables.json_cells(self.path, self.encoding, self.columns, self.span)
        quoted = True if self.layout == "always_quoted" else self.quoted
        rows = tables.delimited_rows(self.path, self.encoding, self.columns, quoted=quoted)
        return tables.delimited_cells(self.columns, rows, has_header=self.layout != "headless")

    def _lines(self) -> Iterator[Fragment]:
        with open_text(self.path, self.encoding, self.span) as file:
            for line in file:
                text = line.rstrip("\r\n")
                if text:
                    yield self.group, text, True

    def _one_document(self) -> Iterator[Fragment]:
        with open_text(self.path, self.encoding, self.span) as file:
            text = file.read(READ_CHARS)
            while text:
                following = file.read(READ_CHARS)
                yield self.group, text, not following
                text = following


Source = Strings | Rows | Stream | File


def checked_texts(texts: Iterable[object]) -> Iterator[str]:
    for at, text in enumerate(texts):
        if not isinstance(text, str):
            remedy = next(remedy for kind, remedy in _REMEDIES.items() if isinstance(text, kind))
            raise TypeError(f"document {at} is a {type(text).__name__}, not a str; {remedy}")
        yield text


def spent(place: str) -> ValueError:
    return ValueError(f"{place} gave no documents; an iterator is empty once it has been read, so make it again")


def _in_fragments(documents: Iterable[tuple[str, str]]) -> Iterator[Fragment]:
    for group, document in documents:
        start = 0
        while len(document) - start > READ_CHARS:
            yield group, document[start : start + READ_CHARS], False
            start += READ_CHARS
        yield group, document[start:], True


def _of_cells(cells: Iterable[Cell]) -> Iterator[Fragment]:
    return ((group, text, True) for group, text in cells if text)


def _lines_of_cells(cells: Iterable[Cell]) -> Iterator[Fragment]:
    for group, text in cells:
        for line in (text or "").replace("\r\n", "\n").split("\n"):
            if line:
                yield group, line, True
