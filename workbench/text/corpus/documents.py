"""A text corpus: its documents, groups, summary and held-out part."""

import copy
import html
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from workbench.files.opening import Location, find_files, kind_of, short_names
from workbench.support.progress import progress
from workbench.text.corpus.sources import TABLE_KINDS, File, Fragment, Strings
from workbench.text.pipeline.added_tokens import utf8

_NOT_TEXT = frozenset(
    ".png .jpg .jpeg .gif .bmp .ico .webp .tif .tiff .heic .svg .psd .mp3 .wav .flac .ogg .m4a .mp4 .mov .avi .mkv "
    ".webm .pdf .doc .docx .xls .xlsx .ppt .pptx .odt .ods .epub .zip .tar .tgz .bz2 .xz .zst .7z .rar .jar .whl "
    ".pyc .pyo .so .o .a .dll .dylib .exe .bin .class .wasm .mo .db .sqlite .ttf .otf .woff .woff2 .npy .npz .h5 "
    ".hdf5 .pkl .pickle .pt .pth .safetensors .onnx .arrow .feather".split()
)
_GOLDEN = 0.6180339887498949  # its multiples spread evenly, so even a short corpus gives its share


class _Selection(NamedTuple):
    """One side of a held-out split."""

    share: float
    phase: float
    passage_chars: int
    held_out: bool

    def filter(self, fragments: Iterator[Fragment], source_number: int) -> Iterator[Fragment]:
        for number, (group, text) in enumerate(self._passages(fragments), source_number):
            if ((self.phase + number * _GOLDEN) % 1 < self.share) == self.held_out:
                yield group, text, True

    def _passages(self, fragments: Iterator[Fragment]) -> Iterator[tuple[str, str]]:
        """Long documents are cut after a line end, or failing that before a space."""
        held, size = "", self.passage_chars
        for group, text, is_last in fragments:
            held, start = held + text, 0
            while len(held) - start > (size if is_last else 8 * size):
                cut = held.find("\n", start + size, start + 8 * size) + 1
                if not cut and len(held) - start <= 8 * size:
                    break
                cut = cut or max(held.find(" ", start + size, start + 8 * size), start + size)
                yield group, held[start:cut]
                start = cut
            held = held[start:]
            if is_last and held:
                yield group, held
                held = ""


class TextCorpus:
    """Documents, as any iterable of strings, or as a mapping from a group's name to its documents."""

    def __init__(self, documents: Iterable[str] | Mapping[str, Iterable[str]]) -> None:
        groups = documents if isinstance(documents, Mapping) else {"text": documents}
        self._sources: list[tuple[int, Strings | File]] = []
        self._selections: tuple[_Selection, ...] = ()
        self._group: str | None = None
        self.skipped: Sequence[Path] = ()
        for number, (name, texts) in enumerate(groups.items()):
            texts = [texts] if isinstance(texts, str) else list(texts)
            for at, text in enumerate(texts):
                if not isinstance(text, str):
                    raise TypeError(f"document {at} is a {type(text).__name__}, not a str; load_text reads files")
            self._sources.append((number, Strings(texts, str(name))))

    @property
    def files(self) -> list[Path]:
        """The files that are read. `skipped` lists those that were found and passed over."""
        return [source.path for _, source in self._sources if isinstance(source, File)]

    def __iter__(self) -> Iterator[str]:
        parts: list[str] = []
        for _, text, is_last in self._fragments():
            parts.append(text)
            if is_last:
                yield "".join(parts)
                parts = []

    @cached_property
    def groups(self) -> dict[str, "TextCorpus"]:
        """The corpus by group: by file, unless `group_by=` named a column."""
        if any(source.group_column for _, source in self._sources):
            return {name: self._with(_group=name) for name in dict.fromkeys(group for group, *_ in self._fragments())}
        return {source.group: self._with(_sources=[(number, source)]) for number, source in self._sources}

    def hold_out(self, share: float = 0.1, *, seed: int = 0) -> tuple["TextCorpus", "TextCorpus"]:
        """Split into (training, held-out). Documents stay whole unless they are a large part of the corpus."""
        if not 0 < share < 1:
            raise ValueError(f"the held-out share is {share}; it must be above 0 and below 1")
        passage_chars = min(max(1 << (self._size // 100).bit_length(), 64), 1 << 16)
        phase = random.Random(f"{seed} {len(self._selections)}").random()
        training, held_out = (
            self._with(_selections=(*self._selections, _Selection(share, phase, passage_chars, side)))
            for side in (False, True)
        )
        return training, held_out

    def preview(self, n_chars: int = 500) -> str:
        """The start of the text, a document to a line."""
        text = ""
        for _, fragment, is_last in self._fragments():
            text += fragment[:n_chars] + "\n" * (is_last and not fragment.endswith("\n"))
            if len(text) >= n_chars:
                break
        return utf8(text[:n_chars]).decode()

    def summary(self) -> dict[str, int]:
        """Counts of files, documents, groups, characters and UTF-8 bytes. Reads the corpus once."""
        return dict(self._summary)

    @cached_property
    def _summary(self) -> dict[str, int]:
        n_documents = n_chars = n_bytes = 0
        groups = set()
        with progress("Reading", self._size, "B") as advance:
            for group, text, is_last in self._fragments():
                size = len(utf8(text))
                n_documents, n_chars, n_bytes = n_documents + is_last, n_chars + len(text), n_bytes + size
                groups.add(group)
                advance(size)
        counts = {"documents": n_documents, "groups": len(groups), "characters": n_chars, "bytes": n_bytes}
        return {"files": len(self.files), "skipped": len(self.skipped), **counts}

    def __repr__(self) -> str:
        def named(verb: str, paths: Sequence[Path]) -> str:
            names = ", ".join(path.name for path in paths[:5]) + ", …" * (len(paths) > 5)
            return f"{verb} {len(paths):,} {'file' if len(paths) == 1 else 'files'} ({names})"

        what = f"{named('read from', self.files)}, {self._size:,} bytes" if self.files else f"{self._size:,} characters"
        parts = "".join(
            f"the held-out {s.share:.0%} of " if s.held_out else f"the training {1 - s.share:.0%} of "
            for s in reversed(self._selections)
        )
        return f"<TextCorpus: {parts}{what}{'; ' + named('passed over', self.skipped) if self.skipped else ''}>"

    def _repr_html_(self) -> str:
        style = "display:block;white-space:pre-wrap;background:none;opacity:.7;margin-top:4px"
        title, start = html.escape(repr(self)[1:-1]), html.escape(self.preview(300))
        return f'<code>{title}</code><code style="{style}">{start}…</code>'

    @cached_property
    def _size(self) -> int:
        """Roughly, in bytes, before any held-out split."""
        return sum(source.size for _, source in self._sources)

    @cached_property
    def _counted(self) -> dict[str, Any]:
        """The latest piece counts, by their settings, so that measuring does not read the corpus again."""
        return {}

    def _fragments(self) -> Iterator[Fragment]:
        for number, source in self._sources:
            fragments = source.fragments()
            for selection in self._selections:
                fragments = selection.filter(fragments, number)
            yield from fragments if self._group is None else (each for each in fragments if each[0] == self._group)

    def _shards(self, n_shards: int) -> list["TextCorpus"]:
        return [
            self._with(_sources=self._sources[at::n_shards]) for at in range(min(n_shards, len(self._sources)) or 1)
        ]

    def _with(self, **changes: Any) -> "TextCorpus":
        changed = copy.copy(self)
        changed.__dict__.update(changes)
        return changed

    def __getstate__(self) -> dict[str, Any]:
        return {name: self.__dict__[name] for name in ("_sources", "_selections", "_group", "skipped")}


def as_corpus(corpus: Any) -> TextCorpus:
    if isinstance(corpus, str | Path):
        raise TypeError(f"expected a corpus, not {corpus!r:.60}; use load_text(path) or TextCorpus([text])")
    return corpus if isinstance(corpus, TextCorpus) else TextCorpus(corpus)


def load_text(
    source: Location | Iterable[Location],
    *,
    column: str | None = None,
    encoding: str = "utf-8",
    lines: bool = False,
    group_by: str | None = None,
) -> TextCorpus:
    """Open files, folders or globs of plain text, JSON Lines, CSV, TSV or Parquet, gzipped or not.

    A plain file is one document, and a table has one per row, in `column`. With `lines=True` each
    line that is not empty is a document, without its line end. Files are read when they are used.
    """
    tables_only = column is not None or group_by is not None

    def wanted(path: Path) -> bool:
        if tables_only:
            return kind_of(path) in TABLE_KINDS
        return kind_of(path) not in _NOT_TEXT and path.name.lower() != "desktop.ini"

    paths, skipped = find_files(source, wanted)
    if not paths:
        kind = "tables" if tables_only else "text files"
        raise ValueError(f"the corpus is empty: found no {kind} in {source!s:.200} ({len(skipped)} passed over)")
    corpus = TextCorpus({})
    corpus.skipped, has_text = skipped, False
    for number, (path, name) in enumerate(zip(paths, short_names(paths), strict=True)):
        if tables_only and not wanted(path):
            raise ValueError(f"{path} has no columns; they are read from {', '.join(TABLE_KINDS)} files")
        file = File(path.absolute(), name, encoding, lines, column, group_by)
        has_text |= next(file.fragments(), None) is not None  # a wrong column or encoding shows at once
        corpus._sources.append((number, file))
    if not has_text:
        raise ValueError(f"the corpus is empty: {source!s:.200} holds no text")
    return corpus
