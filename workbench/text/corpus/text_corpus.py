"""A text corpus, as users hold it: its documents, groups, summary and held-out part."""

import html
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import workbench
from workbench.core.run import HoldOut
from workbench.support.progress import progress
from workbench.support.utf8 import utf8
from workbench.text.corpus.columns import NoTextColumn
from workbench.text.corpus.contents import Contents
from workbench.text.corpus.folders import describe_files
from workbench.text.corpus.in_memory import sources_of
from workbench.text.corpus.plain_form import contents_from_data, contents_to_data
from workbench.text.corpus.sources import File, Stream, Strings

_Table = Any  # of pandas, Arrow or datasets, none of which is imported
_Items = Iterable[str] | Iterable[Mapping[str, Any]]
Documents = _Items | Mapping[str, _Items]

_SPLIT_DIFFERENTLY = (
    "this run was trained on the split that hold_out(..., {option}) makes, and goes on with that. "
    "Measure on the held-out part of that call: the run has seen most of the other"
)
_READ_DIFFERENTLY = (
    "this run was trained on {files} as an earlier release read and split them, and goes on with that text. "
    "It may have seen any part of these files, so measure on others. A new run would read them as they are meant"
)
_PREVIEW_STYLE = "display:block;white-space:pre-wrap;background:none;opacity:.7;margin-top:4px"


class TextCorpus:
    """Text to train on or to measure with. Iterating gives its documents. For files, use `load_text`.

    Args:
        documents: Any iterable of strings or of records, a DataFrame, an Arrow table, a `Dataset` or an
            `IterableDataset`; or a mapping from a group's name to any of these. An iterator is read now, and held.
        column: The column that holds the text. By default `text` or `content`, or the only one.
        group_by: A column that names each row's group.

    Attributes:
        skipped: The files that `load_text` found and passed over.

    >>> corpus = wb.TextCorpus({"en": ["one", "two"], "de": ["eins"]})
    >>> list(corpus)
    ['one', 'two', 'eins']
    >>> list(corpus.groups["de"])
    ['eins']
    >>> list(wb.TextCorpus([{"lang": "en", "body": "one"}], column="body", group_by="lang").groups)
    ['en']
    """

    domain: ClassVar[str] = "text"
    held_out_by = HoldOut()

    def __init__(
        self, documents: Documents | _Table, *, column: str | None = None, group_by: str | None = None
    ) -> None:
        column, group_by = (None if name is None else str(name) for name in (column, group_by))  # pandas has numbers
        self.contents = Contents(tuple(enumerate(sources_of(documents, column, group_by, is_read_once=False))))
        self.skipped: Sequence[Path] = ()

    @property
    def files(self) -> list[Path]:
        """The files that are read. `skipped` lists those that were found and passed over."""
        return [source.path for _, source in self.contents.sources if isinstance(source, File)]

    def __iter__(self) -> Iterator[str]:
        parts: list[str] = []
        for _, text, is_last in self.contents.fragments():
            parts.append(text)
            if is_last:
                yield "".join(parts)
                parts = []

    @cached_property
    def groups(self) -> dict[str, "TextCorpus"]:
        """The corpus by group: by file, unless `group_by=` named a column."""
        return {name: corpus_of(part, self.skipped) for name, part in self.contents.groups().items()}

    def hold_out(
        self, share: float = 0.1, *, seed: int = 0, by_group: bool = True, keep_repeats: bool = False
    ) -> tuple["TextCorpus", "TextCorpus"]:
        """Split into (training, held-out). Every group gives its share, and parallel groups give the same lines.

        Documents stay whole unless they are a large part of their group.

        Args:
            share: About how much to hold out, above 0 and below 1.
            seed: The same seed gives the same split.
            by_group: If False, the share is of the corpus as a whole, so that small files stay whole.
            keep_repeats: Split by position alone. By default, text that is also on the training side is left out
                of the held-out one; if nothing would be left, all copies of a text go to one side instead.

        >>> corpus = wb.TextCorpus(f"line {number}" for number in range(100))
        >>> training, held_out = corpus.hold_out(0.2)
        >>> len(list(training)), len(list(held_out))
        (80, 20)
        """
        if not 0 < share < 1:
            raise ValueError(f"the held-out share is {share}; it must be above 0 and below 1")
        training, held_out = self.contents.split(share, seed, by_group=by_group, keep_repeats=keep_repeats)
        parts = corpus_of(training, self.skipped), corpus_of(held_out, self.skipped)
        if not self.contents.selections:
            parts[0].held_out_by = HoldOut(float(share), seed, by_group, keep_repeats)
        return parts

    def preview(self, n_chars: int = 500) -> str:
        r"""The first `n_chars` characters of the text, a document to a line.

        >>> wb.TextCorpus(["one", "two", "three"]).preview(10)
        'one\ntwo\nth'
        """
        text = ""
        for _, fragment, is_last in self.contents.fragments():
            text += fragment[:n_chars]
            if is_last and not fragment.endswith("\n"):
                text += "\n"
            if len(text) >= n_chars:
                break
        return utf8(text[:n_chars]).decode()  # lone surrogates cannot be shown

    def summary(self) -> dict[str, int]:
        """Counts of files, documents, groups, characters and UTF-8 bytes. Reads the corpus once.

        >>> wb.TextCorpus(["tea", "café"]).summary()
        {'files': 0, 'skipped': 0, 'documents': 2, 'groups': 1, 'characters': 7, 'bytes': 8}
        """
        return dict(self._summary)

    @cached_property
    def _summary(self) -> dict[str, int]:
        n_documents = 0
        n_chars = 0
        n_bytes = 0
        groups = set()
        with progress("Reading", self.contents.size, "B") as advance:
            for group, text, is_last in self.contents.fragments():
                size = len(utf8(text))
                n_bytes += size
                n_chars += len(text)
                if is_last:
                    n_documents += 1
                groups.add(group)
                advance(size)
        return {
            "files": len(self.files),
            "skipped": len(self.skipped),
            "documents": n_documents,
            "groups": len(groups),
            "characters": n_chars,
            "bytes": n_bytes,
        }

    def __repr__(self) -> str:
        if self.files:
            description = f"read from {describe_files(self.files)}, {self.contents.size:,} bytes"
        elif any(isinstance(source, Stream) for _, source in self.contents.sources):
            description = "read from a stream"
        elif all(isinstance(source, Strings) for _, source in self.contents.sources):
            description = f"{self.contents.size:,} characters"
        else:
            description = f"read from a table, {self.contents.size:,} bytes"
        for side in self.contents.selections:
            part = f"held-out {side.share:.0%}" if side.held_out else f"training {1 - side.share:.0%}"
            description = f"the {part} of {description}"
        if self.skipped:
            description += f"; passed over {describe_files(self.skipped)}"
        return f"<TextCorpus: {description}>"

    def _repr_html_(self) -> str:
        title = html.escape(repr(self)[1:-1])
        start = html.escape(self.preview(300))
        return f'<code>{title}</code><code style="{_PREVIEW_STYLE}">{start}…</code>'

    def __reduce__(self) -> tuple[Callable[..., object], tuple[str, dict[str, Any]]]:
        data = contents_to_data(self.contents)
        data["skipped"] = [str(path) for path in self.skipped]
        return workbench.unpickle, ("corpus", data)


def restore_corpus(data: dict[str, Any]) -> TextCorpus:
    """The corpus that was pickled or copied as this plain data."""
    contents = contents_from_data(data)
    skipped = [Path(name) for name in data["skipped"]]
    if any(isinstance(source, File) for _, source in contents.sources):
        return corpus_of(contents, skipped)
    return corpus_of(contents, tuple(skipped))  # as `TextCorpus(...)` has it


def corpus_of(contents: Contents, skipped: Sequence[Path] = ()) -> TextCorpus:
    corpus = TextCorpus({})
    corpus.contents = contents
    corpus.skipped = skipped
    return corpus


def former_readings(corpus: object) -> Iterator[tuple[TextCorpus, str]]:
    """What the calls that made this corpus gave in earlier releases, each with a warning for a run that had it."""
    if not isinstance(corpus, TextCorpus):
        return
    for former in corpus.contents.former:
        reading = corpus_of(former)
        if former.sources == corpus.contents.sources:
            is_same_draw = former.selections == corpus.contents.selections
            yield reading, _SPLIT_DIFFERENTLY.format(option="keep_repeats=True" if is_same_draw else "by_group=False")
        else:
            yield reading, _READ_DIFFERENTLY.format(files=describe_files(reading.files))


def as_corpus(corpus: object, *, is_read_once: bool = False) -> TextCorpus:
    """A corpus as it is, or one made of documents. A single string or path is refused.

    A caller that says it `is_read_once` gets iterators streamed, not held. It must not keep such a corpus.
    """
    if isinstance(corpus, TextCorpus):
        return corpus
    if isinstance(corpus, str | Path):
        raise TypeError(f"expected a corpus, not {corpus!r:.60}; use load_text(path) or TextCorpus([text])")
    if getattr(type(corpus), "domain", None) in ("text", "actions"):  # piece counts, episodes or a tokenizer
        raise TypeError(f"this needs the documents of a text corpus, not {corpus!r:.100}")
    try:
        return corpus_of(Contents(tuple(enumerate(sources_of(corpus, None, None, is_read_once=is_read_once)))))
    except NoTextColumn as error:
        raise ValueError(f"{error}, as in wb.TextCorpus(table, column=...)") from None
