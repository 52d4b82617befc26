"""Telling how a file holds its text, from its name and its start."""

import re
from collections.abc import Mapping
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, cast

from workbench.files.finding import compression_of, kind_of
from workbench.files.json_values import BrokenJSON, json_values
from workbench.files.opening import (
    ARROW,
    N_START_BYTES,
    PARQUET,
    binary_kind,
    codec_name,
    open_bytes,
    open_text,
    refuse_lfs_pointer,
)
from workbench.support.messages import warn
from workbench.text.corpus.columns import Columns
from workbench.text.corpus.sources import Layout
from workbench.text.corpus.tables import delimited_rows

_LAYOUTS: dict[str, Layout] = {
    ".csv": "delimited",
    ".tsv": "delimited",
    ".jsonl": "json",
    ".ndjson": "json",
    ".jsonlines": "json",
    ".ldjson": "json",
    ".parquet": "parquet",
    ".arrow": "arrow",
    ".feather": "arrow",
}
_BINARY_TABLES: dict[str, Layout] = {PARQUET: "parquet", ARROW: "arrow"}
_MAY_BE_DELIMITED = (".txt", ".tab", ".psv", ".dat", "")
_BYTE_ORDER_MARKS = (b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff")
_JSON_START = re.compile(r"[\s\ufeff]*(\[\s*)?\{")
_TEXT_KEY = re.compile(r'"(text|content)"\s*:\s*[\[{"]|"columns"\s*:\s*\[[^\]]*"(text|content)"')
_COLUMN_NAME = re.compile(r"[A-Za-z0-9_.-]{1,40}")
_N_RECORDS_TRIED = 32
_MAX_RECORD_CHARS = 1 << 24


class Recognised(NamedTuple):
    layout: Layout | None  # None if it cannot be read
    refusal: str = ""  # why not
    hides_records: bool = False  # whether it is read as plain text, though it looks like a table in JSON


def recognise(path: Path, encoding: str, columns: Columns, *, is_named: bool, quoted: bool | None = None) -> Recognised:
    """If any column is asked for, only a table that may have it can be read."""
    refuse_lfs_pointer(path)
    with path.open("rb") as file:
        start = file.read(N_START_BYTES)
    kind = binary_kind(path, start)
    if kind and kind[0] in _BINARY_TABLES:
        return Recognised(_BINARY_TABLES[kind[0]])
    if compression_of(path):
        with open_bytes(path) as file:
            start = file.read(N_START_BYTES)
        kind = binary_kind(path, start)
    layout = _LAYOUTS.get(kind_of(path))
    if kind:
        refusal = f"{path} is {kind[0]}, which is not read as text; {kind[1]}"
        if layout:  # it is meant as a part of the corpus, so it must not be passed over
            raise ValueError(refusal)
        return Recognised(None, refusal)
    if layout == "delimited":
        return Recognised(_delimited_layout(path, encoding, columns, quoted))
    if layout:
        return Recognised(layout)
    if _is_binary(start, encoding):
        return Recognised(None, f"{path} is a binary file; if it is text, pass its encoding=, such as 'utf-16-le'")
    return _by_content(path, encoding, columns, start.decode(encoding, "ignore"), is_named, quoted)


def _is_binary(start: bytes, encoding: str) -> bool:
    """Text in another encoding is no such file: its error must show."""
    if b"\0" not in start or start.startswith(_BYTE_ORDER_MARKS) or codec_name(encoding) != "utf-8":
        return False
    return "\ufffd" in start.decode(errors="replace").rstrip("\ufffd")


def _by_content(
    path: Path, encoding: str, columns: Columns, start: str, is_named: bool, quoted: bool | None
) -> Recognised:
    is_called_json = kind_of(path) == ".json"
    n_records = 0
    if _JSON_START.match(start):
        n_records, has_text = _first_records(path, encoding, columns)
        if has_text or (is_named and columns.names and (n_records or is_called_json)):
            return Recognised("json")
    if not columns.names:
        return Recognised("plain", hides_records=n_records > 1 or bool(is_called_json and _TEXT_KEY.search(start)))
    if is_called_json and not start.strip():  # an empty shard
        return Recognised("json")
    if (is_named or kind_of(path) in _MAY_BE_DELIMITED) and _has_header(path, encoding, columns, quoted):
        return Recognised("delimited")
    first_line = start.lstrip("\ufeff").partition("\n")[0]
    return Recognised(
        None,
        f"{path} has no columns, or lacks {' or '.join(map(repr, columns.names))}: it starts with {first_line!r:.200}. "
        "To read it as plain text, leave out column= and group_by=",
    )


def _first_records(path: Path, encoding: str, columns: Columns) -> tuple[int, bool]:
    """How many records the file starts with, and whether they have text. One before other text does not count."""
    n_records = 0
    has_text = False
    has_nested = False
    with open_text(path, encoding) as file:
        try:
            for _, record in islice(json_values(file, _MAX_RECORD_CHARS), _N_RECORDS_TRIED):
                if record is None:
                    continue
                if not isinstance(record, Mapping):
                    return 0, False
                n_records += 1
                cells = [value for key, value in record.items() if columns.is_text_name(key)]
                if any(isinstance(cell, str) for cell in cells):
                    has_text = True
                elif not columns.names and any(isinstance(cell, list | Mapping) for cell in cells):
                    has_nested = True  # as a chat's content may be
                if has_text and n_records > 1:
                    break
        except BrokenJSON:
            if n_records < 2 and kind_of(path) != ".json":
                return 0, False
    return n_records, has_text and not has_nested


def _first_row(path: Path, encoding: str, columns: Columns, quoted: bool | None) -> tuple[int, list[str]]:
    with closing(cast(Any, delimited_rows(path, encoding, columns, quoted=quoted))) as rows:
        return next(rows, (1, []))


def _has_header(path: Path, encoding: str, columns: Columns, quoted: bool | None) -> bool:
    """A line that only says "text" heads a table if it is the first."""
    try:
        line, header = _first_row(path, encoding, columns, quoted)
    except ValueError as error:
        if "encoding=" in str(error):
            raise
        return False
    return any(map(columns.is_text_name, header)) and (len(header) > 1 or line == 1)


def _delimited_layout(path: Path, encoding: str, columns: Columns, quoted: bool | None) -> Layout:
    """In a single column, a header looks like a short text. Unless the caller named it, it must be beyond doubt."""
    line, row = _first_row(path, encoding, columns, quoted)
    if len(row) != 1 or columns.names:
        return "delimited"
    name = row[0].strip()
    if not _COLUMN_NAME.fullmatch(name):
        return "headless"
    above = _lines_above(path, encoding, line)
    if not columns.is_text_name(name) or any(map(_COLUMN_NAME.fullmatch, above)):  # it may be a list of words
        raise ValueError(
            f"{path}: {name!r} in line {line} may be the header or a text. If it is the header, pass column={name!r}. "
            "If every line is a text, put a line that says text above them"
        )
    if above:
        warn(f"{path}: the title above the header in line {line} is passed over")
    return "delimited"


def _lines_above(path: Path, encoding: str, line: int) -> list[str]:
    """Those that are not empty."""
    with open_text(path, encoding) as file:
        return [text for each in islice(file, line - 1) if (text := each.strip(' \t\r\n",;'))]
