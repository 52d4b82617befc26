"""The sources of a corpus: strings, a table in memory, a stream or a file.

A source streams its text, cuts itself into parts for workers, and turns into plain data for a pickle. It can be read
any number of times, unless it is a stream over an iterator.
"""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from itertools import chain, islice, pairwise, repeat
from pathlib import Path
from typing import Any, Literal

import numpy as np

from workbench.files.column_names import plain
from workbench.files.delimited import DelimitedTable, read_delimited
from workbench.files.finding import compression_of
from workbench.files.json_values import json_records, place_of
from workbench.files.opening import Span, codec_name, open_text
from workbench.files.spark import partition_value
from workbench.files.tables import TYPED_FORMATS, TableFormat, open_typed
from workbench.support.messages import Setting, parts_of
from workbench.text.corpus.columns import Columns, Fragment, NoTextColumn, arrow_texts, record_texts

Layout = TableFormat | Literal["plain", "headless"]
"""How a file holds its text. A "headless" file is a delimited one with a single column that has no name."""

CutFinder = Callable[[bytes], tuple[int, int]]
"""A function that says where in some bytes of a file a part can end and the next can start, or else gives zeros."""

READ_CHARS = 1 << 18
_DATASET_BATCH_ROWS = 64
_WINDOW_BYTES = (1 << 14, 1 << 22)  # A cut is looked for in the small window first.
_LINE_END = re.compile(rb"\n")
_RECORD_END = re.compile(rb"\}[ \r]*\n(?=\{)")  # No JSON value has this inside it.
_ONE_BYTE_CODECS = ("ascii", "iso8859-", "cp125", "koi8-", "mac-")
_REMEDIES: dict[Any, str] = {
    os.PathLike: "load_text reads files",
    bytes: "decode it first",
    type(None) | float: "leave out the missing texts, or give their whole table to TextCorpus",
    object: "give the texts one by one, each as a str",
}


@dataclass(eq=False)
class Source(ABC):
    """Some documents of a corpus.

    Its `number` is its position in the whole corpus. It keeps that number in a group or a shard of the corpus, so
    that those hold out the same passages as the whole does.
    """

    columns: Columns
    number: int = field(default=0, kw_only=True)

    @property
    def group(self) -> str:
        """The group of all its documents, unless a column names the group of each."""
        return self.columns.group

    @property
    def name(self) -> str:
        """What a message calls it."""
        return f"the texts of {self.group!r}"

    @property
    def has_group_column(self) -> bool:
        return bool(self.columns.group_column)

    @property
    def size(self) -> int:
        """Roughly its number of bytes, or 0 if that is not known."""
        return 0

    @property
    def identity(self) -> Hashable:
        """A value that is the same for the same documents, as far as that shows without reading them."""
        return id(self)

    @property
    def stamp(self) -> object:
        """A value that changes when its text does. Only a file's can."""
        return None

    @property
    def is_cut_short(self) -> bool:
        """Whether it is a part of a file whose last document goes on in the next part."""
        return False

    @abstractmethod
    def fragments(self) -> Iterator[Fragment]:
        """Stream its text, in order."""

    def parts(self, n: int, cut_document: CutFinder | None) -> Sequence["Source"]:
        """Cut it into at most `n` consecutive parts. `cut_document` says where a long document may be cut."""
        return [self]

    @abstractmethod
    def to_data(self) -> dict[str, Any]:
        """Return the plain data that `source_from_data` takes. Pickles hold it, so its keys never change."""


@dataclass
class Strings(Source):
    """Documents in memory. They are all of one group, unless `row_groups` names the group of each."""

    documents: Sequence[str]
    row_groups: Sequence[str] | None = None

    @property
    def has_group_column(self) -> bool:
        return self.row_groups is not None

    @property
    def size(self) -> int:
        return sum(map(len, self.documents))

    @property
    def identity(self) -> Hashable:
        return hash(tuple(self.documents))

    def fragments(self) -> Iterator[Fragment]:
        if self.row_groups is None:
            return _in_fragments(self.group, self.documents)
        return zip(self.row_groups, self.documents, repeat(True))

    def parts(self, n: int, cut_document: CutFinder | None) -> Sequence[Source]:
        slices = [slice(*span) for span in _even_spans(len(self.documents), n)]
        groups = self.row_groups
        return [replace(self, documents=self.documents[rows], row_groups=groups and groups[rows]) for rows in slices]

    def to_data(self) -> dict[str, Any]:
        return {"number": self.number, "group": self.group, "documents": self.documents, "row_groups": self.row_groups}


@dataclass(eq=False)
class Rows(Source):
    """An Arrow table or a `datasets.Dataset`. It may be mapped from the disk, so it is not copied."""

    table: Any

    @property
    def _is_dataset(self) -> bool:
        return hasattr(self.table, "with_format")

    @property
    def size(self) -> int:
        stored = (self.table.data if self._is_dataset else self.table).column(self.columns.column)
        return stored.nbytes * len(self.table) // max(len(stored), 1)  # A dataset may select from its stored rows.

    def fragments(self) -> Iterator[Fragment]:
        batches = self.table.with_format("arrow").iter(_DATASET_BATCH_ROWS) if self._is_dataset else [self.table]
        return arrow_texts(self.columns, batches)

    def parts(self, n: int, cut_document: CutFinder | None) -> Sequence[Source]:
        return [replace(self, table=self._rows(*span)) for span in _even_spans(len(self.table), n)]

    def _rows(self, start: int, stop: int) -> Any:
        """Return some rows. Those in memory are copied, since a pickle of a slice would hold the whole table."""
        if self._is_dataset and self.table.cache_files:
            return self.table.select(range(start, stop))
        rows = (self.table.with_format("arrow") if self._is_dataset else self.table)[start:stop]
        return rows.take(np.arange(len(rows)))

    def to_data(self) -> dict[str, Any]:
        return {"number": self.number, "table": self.table, "columns": asdict(self.columns)}


@dataclass(eq=False)
class Stream(Source):
    """Texts or records that are made as they are read, such as those of an `IterableDataset`."""

    items: Iterable[Any]
    is_read_once: bool = False
    _was_read = False

    def fragments(self) -> Iterator[Fragment]:
        items = iter(() if self.is_read_once and self._was_read else self.items)
        first = list(islice(items, 1))
        if not first and self._was_read:
            raise ValueError(f"{self.columns.place} can be read only once; wb.TextCorpus(list(...)) keeps its texts")
        if not first:
            raise spent_iterator(self.columns.place)
        self._was_read = True
        if isinstance(first[0], Mapping) or self.columns.names:
            yield from record_texts(self.columns, enumerate(chain(first, items)), "record")
        else:
            yield from _in_fragments(self.group, checked_texts(chain(first, items)))

    def to_data(self) -> dict[str, Any]:
        return {"number": self.number, "items": self.items, "columns": asdict(self.columns)}


@dataclass
class File(Source):
    """A plain file or a table on the disk, or a part of one. The options are those of `load_text`."""

    path: Path
    layout: Layout
    encoding: str
    lines: bool
    quoted: bool | None
    span: Span | None = None  # the rows of a Parquet or Arrow file that are read, or the bytes of any other
    share: float = 1  # how much of the file the span is

    @property
    def name(self) -> str:
        return str(self.path)

    @property
    def size(self) -> int:
        return round(self.path.stat().st_size * self.share)

    @property
    def identity(self) -> Hashable:
        return self.path.resolve()

    @property
    def stamp(self) -> object:
        with suppress(OSError):  # Reading it will say what is wrong.
            status = self.path.stat()
            return status.st_size, status.st_mtime_ns
        return None

    @property
    def is_cut_short(self) -> bool:
        is_one_document = self.layout == "plain" and not self.lines
        return is_one_document and self.span is not None and self.span[1] < self.path.stat().st_size

    def fragments(self) -> Iterator[Fragment]:
        if self.layout == "plain":
            return self._lines() if self.lines else self._one_document()
        return _in_lines(self._cells()) if self.lines else self._cells()

    def _lines(self) -> Iterator[Fragment]:
        group = self.group
        with open_text(self.path, self.encoding, self.span) as file:
            for line in file:
                if text := line.rstrip("\r\n"):
                    yield group, text, True

    def _one_document(self) -> Iterator[Fragment]:
        with open_text(self.path, self.encoding, self.span) as file:
            text = file.read(READ_CHARS)
            while text:
                following = file.read(READ_CHARS)
                yield self.group, text, not following
                text = following

    def _cells(self) -> Iterator[Fragment]:
        if self.layout == "json":
            records = json_records(self.path, self.encoding, self.span)
            columns = replace(self.columns, place=place_of(self.path, self.span))
            return record_texts(columns, records, "line", is_spelled=self.span is not None)
        return self._typed_cells() if self.layout in TYPED_FORMATS else self._delimited_cells()

    def _typed_cells(self) -> Iterator[Fragment]:
        """Read a Parquet or Arrow file. A folder such as `lang=de` may state a Parquet file's group."""
        columns = self.columns
        with open_typed(self.path, self.layout) as table:
            names = table.schema.names
            group_by = columns.group_column
            if self.layout == "parquet" and group_by and plain(group_by) not in map(plain, names):
                group = partition_value(self.path, group_by)
                columns = columns if group is None else replace(columns, group=group, group_column=None)
            columns = columns.among(names)
            yield from arrow_texts(columns, table.batches(columns.names, self.span))

    def as_delimited(self) -> DelimitedTable:
        """Open the file as CSV or TSV, whose header is the row that names the text's column."""
        has_header = self.layout != "headless"
        return read_delimited(
            self.path, self.encoding, self.columns.is_text_name, header=has_header, quoted=self.quoted
        )

    def _delimited_cells(self) -> Iterator[Fragment]:
        table = self.as_delimited()
        header = table.header or []
        try:
            columns = self.columns.among(header) if header else Columns(self.group)
        except NoTextColumn as error:
            remedy = ". If each line is a text, name the file .txt and pass "
            raise NoTextColumn(*parts_of(error), remedy, Setting("lines", True)) from None
        text_at = 0 if columns.column is None else header.index(columns.column)
        group_at = None if columns.group_column is None else header.index(columns.group_column)
        for _, row in table.rows():
            if text := row[text_at]:
                yield columns.group if group_at is None else row[group_at].strip(), text, True

    def parts(self, n: int, cut_document: CutFinder | None) -> Sequence[Source]:
        """Cut the file into spans. A compressed or delimited file, or a JSON array, is read only from its start."""
        columns = self.columns
        if self.layout in TYPED_FORMATS:
            with open_typed(self.path, self.layout) as table:
                spans = _even_spans(table.count_rows(), n)
        elif find_cut := self._cut_finder(cut_document):
            if self.layout == "json":  # Only the start of the file settles its columns.
                columns = columns.among_keys(json_records(self.path, self.encoding))
            spans = self._byte_spans(n, find_cut)
        else:
            return [self]
        length = max(spans[-1][1], 1)
        return [replace(self, columns=columns, span=span, share=(span[1] - span[0]) / length) for span in spans]

    def _cut_finder(self, cut_document: CutFinder | None) -> CutFinder | None:
        codec = codec_name(self.encoding)
        if compression_of(self.path) or not (codec == "utf-8" or codec.startswith(_ONE_BYTE_CODECS)):
            return None
        if self.layout == "json":
            return partial(_after, _RECORD_END)
        if self.layout != "plain":
            return None
        if self.lines:
            return partial(_after, _LINE_END)
        return cut_document if codec in ("utf-8", "ascii") else None

    def _byte_spans(self, n: int, find_cut: CutFinder) -> list[Span]:
        size = self.size
        spans = []
        start = 0
        with self.path.open("rb") as file:
            for place, limit in _even_spans(size, n)[1:]:
                for n_bytes in _WINDOW_BYTES:
                    file.seek(place)
                    end, rest = find_cut(file.read(min(n_bytes, limit - place)))
                    if end:
                        spans.append((start, place + end))
                        start = place + rest
                        break
        return [*spans, (start, size)]

    def to_data(self) -> dict[str, Any]:
        data = asdict(self)
        return data.pop("columns") | data | {"path": str(self.path)}


def source_from_data(data: Mapping[str, Any]) -> Source:
    """Make the source whose `to_data` gave this."""
    number = data["number"]
    if "documents" in data:
        return Strings(Columns(data["group"]), data["documents"], data["row_groups"], number=number)
    if "table" in data:
        return Rows(Columns(**data["columns"]), data["table"], number=number)
    if "items" in data:
        return Stream(Columns(**data["columns"]), data["items"], number=number)
    columns = Columns(data["group"], data["path"], data["column"], data["group_column"], data.get("is_assumed", False))
    layout, quoted = data["layout"], data.get("quoted")
    if layout == "always_quoted":  # Pickles from before there was `quoted` say it so.
        layout, quoted = "delimited", True
    span, share = data.get("span"), data.get("share", 1)
    return File(
        columns, Path(data["path"]), layout, data["encoding"], data["lines"], quoted, span, share, number=number
    )


def checked_texts(texts: Iterable[object]) -> Iterator[str]:
    """Pass strings on, and refuse anything else with the remedy that fits its type."""
    for at, text in enumerate(texts):
        if not isinstance(text, str):
            remedy = next(remedy for kind, remedy in _REMEDIES.items() if isinstance(text, kind))
            raise TypeError(f"document {at} is a {type(text).__name__}, not a str; {remedy}")
        yield text


def spent_iterator(place: str) -> ValueError:
    """Return the error for an iterator that is empty, most likely because it has been read before."""
    return ValueError(f"{place} gave no documents; an iterator is empty once it has been read, so make it again")


def _in_fragments(group: str, documents: Iterable[str]) -> Iterator[Fragment]:
    for document in documents:
        start = 0
        while len(document) - start > READ_CHARS:
            yield group, document[start : start + READ_CHARS], False
            start += READ_CHARS
        yield group, document[start:], True


def _in_lines(cells: Iterable[Fragment]) -> Iterator[Fragment]:
    for group, text, _ in cells:
        for line in filter(None, text.replace("\r\n", "\n").split("\n")):
            yield group, line, True


def _even_spans(length: int, n: int) -> list[Span]:
    n = max(min(n, length), 1)
    return list(pairwise(length * at // n for at in range(n + 1)))


def _after(ending: re.Pattern[bytes], window: bytes) -> tuple[int, int]:
    found = ending.search(window)
    return (found.end(), found.end()) if found else (0, 0)
