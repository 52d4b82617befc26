"""`load_text`: finding the files of a corpus, and telling from each one's name and start how it holds its text."""

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from workbench.files.column_names import looks_like_name
from workbench.files.finding import (
    Location,
    describe_files,
    expanded,
    find_files,
    kind_of,
    n_bytes,
    names_within,
    natural_order,
)
from workbench.files.json_values import BrokenJSON, first_records
from workbench.files.opening import UnreadableFile, WrongEncoding, codec_name
from workbench.files.spark import in_working_folders
from workbench.files.tables import identify
from workbench.support.messages import InputError, Setting, warn
from workbench.text.corpus import folders
from workbench.text.corpus.columns import Columns, NoTextColumn
from workbench.text.corpus.sources import File, Layout
from workbench.text.corpus.text_corpus import TextCorpus, from_sources

_NOTABLE_SHARE = 0.1
_MAY_BE_DELIMITED = (".txt", ".tab", ".psv", ".dat", "")
_BYTE_ORDER_MARKS = (b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff")
_JSON_START = re.compile(r"[\s\ufeff]*(\[\s*)?\{")
_TEXT_KEY = re.compile(r'"(text|content)"\s*:\s*[\[{"]|"columns"\s*:\s*\[[^\]]*"(text|content)"')

_Content = Layout | Literal["raw json"]
"""A layout, or else records in JSON that have no text, and so are read as a plain file."""


def load_text(
    source: Location | Iterable[Location],
    *,
    column: str | None = None,
    encoding: str = "utf-8",
    lines: bool = False,
    group_by: str | None = None,
    quoted: bool | None = None,
) -> TextCorpus:
    r"""Open files, folders or globs of plain text, JSON, CSV, TSV, Parquet or Arrow.

    A plain file is one document, and a table has one per row. Files are read when they are used.
    Text may be compressed with gzip, zstd, bz2 or xz.

    Args:
        source: A file, a folder or a glob, or several. Of the files that are found, hidden and binary ones are
            passed over, as are saved tokenizers, the README beside shards, and a dataset's test and validation
            splits.
        column: The column that holds the text. By default `text` or `content`, or the only one.
        encoding: That of the files, such as "utf-16" or "latin-1".
        lines: Make each line that is not empty a document, without its line end.
        group_by: A column that names each row's group. By default each file is a group.
        quoted: Whether quotes between tabs follow the rules of CSV, or are text. By default the file must show it.

    >>> from pathlib import Path
    >>> _ = Path("words.csv").write_text("lang,text\nen,one\nde,eins\nen,two\n")
    >>> corpus = wb.load_text("words.csv", group_by="lang")
    >>> list(corpus.groups["en"])
    ['one', 'two']
    """
    codec_name(encoding)  # An unknown encoding is refused before any file is opened.
    for option, name in (("column", column), ("group_by", group_by)):
        if not isinstance(name, str | None):
            raise InputError("for text, ", Setting(option, ...), f" is the name of one column, not {name!r:.100}")
    locations = [source] if isinstance(source, str | os.PathLike) else list(source)
    found, hidden = find_files(locations, lambda path: True)
    folders.refuse_broken_links(hidden)
    as_found = {path.absolute(): path for path in found}
    named = {expanded(location).absolute() for location in locations}

    candidates = folders.without_clutter(list(as_found), named)
    working = in_working_folders([path for path in candidates if path not in named], named)
    wanted = Columns(group="", column=column, group_column=group_by)  # Groups are named once the files are known.
    files = [
        File(replace(wanted, place=str(path)), path, "plain", encoding, lines, quoted)
        for path in candidates
        if path not in working
    ]
    files = _with_layouts(files, named)
    papers = folders.paperwork(files) - named
    files = _with_text([file for file in files if file.path not in papers], named, str(source))

    read = [file.path for file in files]
    skipped = sorted([*hidden, *(as_found[path] for path in as_found.keys() - read)], key=natural_order)
    if not files:
        kind = f"tables with {' and '.join(map(repr, wanted.names))}" if wanted.names else "text files"
        passed_over = f"; passed over {describe_files(skipped)}" if skipped else ""
        raise ValueError(f"the corpus is empty: found no {kind} in {source!s:.200}{passed_over}")
    folders.warn_of_unread([*hidden, *(set(candidates) - set(read) - papers)], read)
    for number, (file, name) in enumerate(zip(files, names_within(read, locations), strict=True)):
        file.number, file.columns = number, replace(file.columns, group=name)
    return from_sources(files, skipped)


def _with_layouts(files: Sequence[File], named: Collection[Path]) -> list[File]:
    """Return the files that can be read, each with its layout. A file that is named must be one of them."""
    readable = []
    raw_json = []
    for file in files:
        is_named = file.path in named
        if not file.path.is_file():
            raise ValueError(
                f"{file.path} is a pipe or a device, and a corpus is read more than once; save it as a file"
            )
        if not is_named and not folders.may_be_text(file.path):
            continue
        try:
            content = _content_of(file, is_named)
        except UnreadableFile:
            if is_named:
                raise
            continue
        if content == "raw json":
            raw_json.append(file.path)
        else:
            file.layout = content
        readable.append(file)
    _check_raw_json(raw_json, readable)
    return readable


def _share(part: Collection[Path], files: Sequence[File]) -> float:
    """Return the share that some files have of the bytes of all."""
    return n_bytes(part) / max(sum(file.size for file in files), 1) if part else 0


def _check_raw_json(raw_json: Sequence[Path], files: Sequence[File]) -> None:
    """Refuse a corpus that is mostly records read as plain text, and warn of many. A few are normal among code."""
    share = _share(raw_json, files)
    if share > 0.5:
        raise InputError(
            f"most of the corpus is JSON without a text under 'text' or 'content': {describe_files(raw_json)}. "
            "Pass the key of its records' text as ",
            Setting("column", ...),
            ". To train on the JSON itself, braces and all, give each file's read_text() to wb.TextCorpus",
        )
    if share > _NOTABLE_SHARE:
        warn(f"JSON without texts is read whole, as any other file: {describe_files(raw_json)}")


def _with_text(files: list[File], named: Collection[Path], source: str) -> list[File]:
    """Read the start of each file, so that a wrong column or encoding shows at once.

    A few stray tables without a text column are passed over. One that is of the same kind as a table that is read is
    no stray, but a shard with another name for its text.
    """
    errors: dict[Path, NoTextColumn] = {}
    has_text = False
    for file in files:
        try:
            has_text |= next(file.fragments(), None) is not None
        except NoTextColumn as error:
            errors[file.path] = error
    others = [file for file in files if file.path not in errors]
    if errors:
        are_few = _share(errors, files) <= _NOTABLE_SHARE
        kinds_read = {kind_of(file.path) for file in others if file.layout != "plain"}
        for path, refusal in errors.items():
            if path in named or not are_few or kind_of(path) in kinds_read:
                raise refusal
        warn(f"passed over tables with no column 'text' or 'content': {describe_files(list(errors))}")
    if files and not has_text:
        raise ValueError(f"the corpus is empty: {source:.200} holds no text")
    return others


def _content_of(file: File, is_named: bool) -> _Content:
    format, start = identify(file.path)
    if format:
        return _delimited_layout(file) if format == "delimited" else format
    if _is_binary(start, file.encoding):
        remedy = ("if it is text, pass its ", Setting("encoding", ...), ", such as 'utf-16-le'")
        raise UnreadableFile(f"{file.path} is a binary file; ", *remedy)
    return _content_by_start(file, start.decode(file.encoding, "ignore"), is_named)


def _is_binary(start: bytes, encoding: str) -> bool:
    """Tell whether a file is binary. Text in another encoding is not, since its error must show."""
    if b"\0" not in start or start.startswith(_BYTE_ORDER_MARKS) or codec_name(encoding) != "utf-8":
        return False
    return "\ufffd" in start.decode(errors="replace").rstrip("\ufffd")


def _content_by_start(file: File, start: str, is_named: bool) -> _Content:
    """Look into a file whose suffix is no table's. If a column is asked for, plain text is unreadable."""
    wanted = file.columns.names
    suffix = kind_of(file.path)
    n_records = 0
    if _JSON_START.match(start):
        n_records, has_text = _count_records(file)
        if has_text or (is_named and wanted and (n_records or suffix == ".json")):
            return "json"
    if not wanted:
        return "raw json" if n_records > 1 or (suffix == ".json" and _TEXT_KEY.search(start)) else "plain"
    if suffix == ".json" and not start.strip():  # It is an empty shard.
        return "json"
    if (is_named or suffix in _MAY_BE_DELIMITED) and _has_header(file):
        return "delimited"
    first_line = start.lstrip("\ufeff").partition("\n")[0]
    raise UnreadableFile(
        f"{file.path} has no columns, or lacks {' or '.join(map(repr, wanted))}: it starts with {first_line!r:.200}. "
        "To read it as plain text, leave out ",
        Setting("column", ...),
        " and ",
        Setting("group_by", ...),
    )


def _count_records(file: File) -> tuple[int, bool]:
    """Count the records that a file starts with, and tell whether they have text.

    A single record that other text follows, as in source code, does not count.
    """
    n_records = 0
    has_text = False
    has_nested = False
    try:
        for record in first_records(file.path, file.encoding):
            if record is None:
                continue
            if not isinstance(record, Mapping):
                return 0, False
            n_records += 1
            cells = [value for key, value in record.items() if file.columns.is_text_name(key)]
            if any(isinstance(cell, str) for cell in cells):
                has_text = True
            elif not file.columns.names and any(isinstance(cell, list | Mapping) for cell in cells):
                has_nested = True  # The content of a chat may be like this.
            if has_text and n_records > 1:
                break
    except BrokenJSON:
        if n_records < 2 and kind_of(file.path) != ".json":
            return 0, False
    return n_records, has_text and not has_nested


def _has_header(file: File) -> bool:
    """Tell whether a header names the text's column. A line that has only that name must be the file's first."""
    try:
        table = file.as_delimited()
    except WrongEncoding:
        raise
    except ValueError:
        return False
    header = table.header or []
    return any(map(file.columns.is_text_name, header)) and (len(header) > 1 or table.header_line == 1)


def _delimited_layout(file: File) -> Layout:
    """Tell whether a single column has a header. That looks like a short text, so it must be named or beyond doubt."""
    table = file.as_delimited()
    if not table.header or len(table.header) > 1 or file.columns.names:
        return "delimited"
    name = table.header[0].strip()
    if not looks_like_name(name):
        return "headless"
    if not file.columns.is_text_name(name) or any(map(looks_like_name, table.titles)):  # It may be a list of words.
        raise InputError(
            f"{file.path}: {name!r} in line {table.header_line} may be the header or a text. "
            "If it is the header, pass ",
            Setting("column", name),
            ". If every line is a text, put a line that says text above them",
        )
    if any(table.titles):
        warn(f"{file.path}: the title above the header in line {table.header_line} is passed over")
    return "delimited"
