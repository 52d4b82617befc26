"""Reading text files. A source can be read many times, and pickled to a worker that reads it there."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workbench.files.delimited import Row, find_column, listed, open_parquet, plain, read_delimited
from workbench.files.opening import kind_of, open_text

Fragment = tuple[str, str, bool]
"""A group's name, some text of a document, and whether the document ends there."""

TABLE_KINDS = (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet")
READ_CHARS = 1 << 18
_USUAL_COLUMNS = ("text", "content")


@dataclass(frozen=True)
class Strings:
    documents: Sequence[str]
    group: str
    group_column = None

    @property
    def size(self) -> int:
        return sum(map(len, self.documents))

    def fragments(self) -> Iterator[Fragment]:
        for document in self.documents:
            n_before_last = max(len(document) - 1, 0) // READ_CHARS * READ_CHARS
            for start in range(0, n_before_last, READ_CHARS):
                yield self.group, document[start : start + READ_CHARS], False
            yield self.group, document[n_before_last:], True


@dataclass(frozen=True)
class File:
    path: Path
    group: str
    encoding: str
    lines: bool
    column: str | None
    group_column: str | None

    @property
    def size(self) -> int:
        return self.path.stat().st_size

    def fragments(self) -> Iterator[Fragment]:
        if kind_of(self.path) in TABLE_KINDS:
            for place, text, group in self._cells():
                if text is not None and not isinstance(text, str):
                    raise ValueError(f"{self.path}, {place}: expected text, not {text!r:.60}; pass another column=")
                documents = [text] if not (text and self.lines) else text.replace("\r\n", "\n").split("\n")
                yield from ((str(group), document, True) for document in documents if document)
            return
        with open_text(self.path, self.encoding) as file:
            if self.lines:
                yield from ((self.group, text, True) for line in file if (text := line.rstrip("\r\n")))
                return
            text = file.read(READ_CHARS)
            while text:
                following = file.read(READ_CHARS)
                yield self.group, text, not following
                text = following

    def _cells(self) -> Iterator[tuple[str, Any, Any]]:
        """(place, text, group) for each row."""
        kind = kind_of(self.path)
        return self._parquet() if kind == ".parquet" else self._csv() if kind in (".csv", ".tsv") else self._jsonl()

    def _choose(self, names: Sequence[str], where: str = "", chosen: str | None = None) -> tuple[int, int | None]:
        """The positions of the text column and of the group column."""
        place = f"{self.path}{where}"
        usual = [name for name in names if plain(name) in _USUAL_COLUMNS]
        wanted = self.column or chosen or (usual[0] if len(usual) == 1 else names[0] if len(names) == 1 else None)
        if wanted is None:
            raise ValueError(f"{place}: which column holds the text? Pass column= with one of {listed(names)}")
        group = find_column(place, self.group_column, names) if self.group_column else None
        return find_column(place, wanted, names), group

    def _find_header(self, rows: list[Row]) -> int | None:
        """Only narrower title lines may come before it, or a cell of data that says "text" would pass for it."""
        wanted, widest = (plain(self.column),) if self.column else _USUAL_COLUMNS, 0
        for at, row in enumerate(rows):
            width = sum(bool(cell.strip()) for cell in row)
            if widest < max(width, 2) and any(plain(cell) in wanted for cell in row):
                return at
            widest = max(widest, width)
        return None

    def _csv(self) -> Iterator[tuple[str, Any, Any]]:
        rows = read_delimited(self.path, self.encoding, self._find_header)
        for _, header in rows:
            text, group = self._choose(header)
            yield from (("", row[text], self.group if group is None else row[group].strip()) for _, row in rows)

    def _parquet(self) -> Iterator[tuple[str, Any, Any]]:
        with open_parquet(self.path) as table:
            names = table.schema_arrow.names
            text, group = (None if at is None else names[at] for at in self._choose(names))
            for batch in table.iter_batches(1024, columns=list({text, group or text})):
                groups = batch[group].to_pylist() if group else [self.group] * len(batch)
                yield from zip([f"column {text!r}"] * len(batch), batch[text].to_pylist(), groups, strict=True)

    def _jsonl(self) -> Iterator[tuple[str, Any, Any]]:
        names: list[str] | None = None
        chosen = None  # the first line settles the column for all
        with open_text(self.path, self.encoding) as file:
            for number, line in enumerate(file, 1):
                if not line.strip():
                    continue
                try:
                    record = json.loads(line)
                except (ValueError, RecursionError) as error:
                    raise ValueError(
                        f"{self.path}, line {number}: broken JSON ({getattr(error, 'msg', error)})"
                    ) from None
                record = record if isinstance(record, dict) else {self.column or chosen or "text": record}
                if list(record) != names:
                    names = list(record)
                    text, group = self._choose(names, f", line {number}", chosen)
                    chosen = names[text]
                yield f"line {number}", record[names[text]], self.group if group is None else record[names[group]]
