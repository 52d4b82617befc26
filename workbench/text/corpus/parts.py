"""Cutting one large source into consecutive parts, for several workers."""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from workbench.files.finding import compression_of
from workbench.files.opening import Span, codec_name
from workbench.files.tables import open_arrow, open_parquet
from workbench.text.corpus.columns import settled_by
from workbench.text.corpus.sources import File, Rows, Source, Strings
from workbench.text.corpus.tables import json_records

CutFinder = Callable[[bytes], tuple[int, int]]
"""Gets some bytes from within a file. Says where a part can end and where the next can start, or gives zeros."""

_WINDOW_BYTES = (1 << 14, 1 << 22)  # in which a cut is looked for, in turn
_RECORD_END = re.compile(rb"\}[ \r]*\n(?=\{)")  # no JSON value has this inside it
_ONE_BYTE_CODECS = ("ascii", "iso8859-", "cp125", "koi8-", "mac-")


def parts_of(source: Source, n: int, cut_document: CutFinder | None) -> list[Source]:
    """At most `n`. Compressed files, delimited ones, JSON arrays and streams can be read only from their start."""
    if n < 2:
        return [source]
    if isinstance(source, Strings):
        return [_some_strings(source, slice(*span)) for span in _even_spans(len(source.documents), n)]
    if isinstance(source, Rows):
        return [_some_rows(source, range(*span)) for span in _even_spans(len(source.table), n)]
    if not isinstance(source, File):
        return [source]
    if source.layout in ("parquet", "arrow"):
        return _with_spans(source, _even_spans(_count_rows(source), n))
    find_cut = _cut_finder(source, cut_document)
    if find_cut is None:
        return [source]
    if source.layout == "json":
        columns = settled_by(source.columns, json_records(source.path, source.encoding))
        source = replace(
            source, column=columns.column, group_column=columns.group_column, is_column_assumed=columns.is_assumed
        )
    return _with_spans(source, _byte_spans(source, n, find_cut))


def _even_spans(length: int, n: int) -> list[Span]:
    n = max(min(n, length), 1)
    return list(pairwise(length * at // n for at in range(n + 1)))


def _some_strings(source: Strings, wanted: slice) -> Strings:
    return Strings(source.documents[wanted], source.group, source.row_groups and source.row_groups[wanted])


def _some_rows(source: Rows, wanted: range) -> Rows:
    """Rows that are in memory are copied, since a pickle of a slice would hold them all."""
    table = source.table
    if source.is_dataset and table.cache_files:
        return replace(source, table=table.select(wanted))
    rows = (table.with_format("arrow") if source.is_dataset else table)[wanted.start : wanted.stop]
    return replace(source, table=rows.take(np.arange(len(rows))))


def _with_spans(file: File, spans: list[Span]) -> list[Source]:
    length = max(spans[-1][1], 1)
    return [replace(file, span=span, share=(span[1] - span[0]) / length) for span in spans]


def _count_rows(file: File) -> int:
    if file.layout == "parquet":
        with open_parquet(file.path) as table:
            return table.metadata.num_rows
    with open_arrow(file.path) as (_, batches):
        return sum(map(len, batches))


def _cut_finder(file: File, cut_document: CutFinder | None) -> CutFinder | None:
    codec = codec_name(file.encoding)
    if compression_of(file.path) or not (codec == "utf-8" or codec.startswith(_ONE_BYTE_CODECS)):
        return None
    if file.layout == "json":
        return _after_record
    if file.layout != "plain":
        return None
    if file.lines:
        return _after_line
    return cut_document if codec in ("utf-8", "ascii") else None


def _after_line(window: bytes) -> tuple[int, int]:
    place = window.find(b"\n") + 1
    return place, place


def _after_record(window: bytes) -> tuple[int, int]:
    found = _RECORD_END.search(window)
    return (found.end(), found.end()) if found else (0, 0)


def _byte_spans(source: File, n: int, find_cut: CutFinder) -> list[Span]:
    size = source.size
    spans = []
    start = 0
    with source.path.open("rb") as file:
        for place, limit in _even_spans(size, n)[1:]:
            for n_bytes in _WINDOW_BYTES:
                file.seek(place)
                end, rest = find_cut(file.read(min(n_bytes, limit - place)))
                if end:
                    spans.append((start, place + end))
                    start = place + rest
                    break
    return [*spans, (start, size)]
