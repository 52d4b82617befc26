"""`TextCorpus`: some sources, narrowed by held-out splits and by deduplication, and perhaps to one group."""

import html
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, TypeVar, cast

import workbench
from workbench.core.run import HoldOut
from workbench.files.finding import describe_files
from workbench.support.caching import cached_property
from workbench.support.checks import as_plain
from workbench.support.messages import InputError, parts_of
from workbench.support.progress import progress
from workbench.support.utf8 import utf8
from workbench.text.corpus.columns import Fragment, NoTextColumn
from workbench.text.corpus.copies import Copies
from workbench.text.corpus.holding_out import Draw, GroupDraw, WholeDraw, draw_from_data
from workbench.text.corpus.in_memory import sources_of
from workbench.text.corpus.parallel import are_aligned, find_translations
from workbench.text.corpus.repeats import Moves, Passage, find_moves
from workbench.text.corpus.sources import CutFinder, File, Source, Stream, Strings, source_from_data

_Found = TypeVar("_Found")
_Table = Any  # a table of pandas, Arrow or datasets, none of which is imported
_Items = Iterable[str] | Iterable[Mapping[str, Any]]
Documents = _Items | Mapping[str, _Items]

_MIN_PART_BYTES = 1 << 16
_PREVIEW_STYLE = "display:block;white-space:pre-wrap;background:none;opacity:.7;margin-top:4px"


@dataclass(eq=False)
class Edition:
    """A corpus for as long as none of its files changes, and what has been found out about it in that time."""

    stamps: Mapping[int, object]  # by the number of the source
    found: dict[str, Any] = field(default_factory=dict)
    counted: dict[str, Any] = field(default_factory=dict)  # the latest piece counts, by their pipeline's key

    def once(self, name: str, find: Callable[[], _Found]) -> _Found:
        if name not in self.found:
            self.found[name] = find()
        return self.found[name]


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
    held_out_by = HoldOut()  # the call that made it, if it is a training part; a run stores it

    def __init__(
        self, documents: Documents | _Table, *, column: str | None = None, group_by: str | None = None
    ) -> None:
        column, group_by = (None if name is None else str(name) for name in (column, group_by))  # pandas has numbers.
        self.sources = sources_of(documents, column, group_by, is_read_once=False)
        self.skipped: Sequence[Path] = ()
        self.sieves: tuple[Sieve, ...] = ()  # Each of these narrows the text of the sources in turn.
        self.group: str | None = None  # the one group of a column that is read, after the sieves
        self._edition = Edition({})

    def __iter__(self) -> Iterator[str]:
        parts: list[str] = []
        for _, text, is_last in self.fragments():
            parts.append(text)
            if is_last:
                yield "".join(parts)
                parts = []

    def fragments(self) -> Iterator[Fragment]:
        """Stream all the text in order, without holding a long document whole."""
        for source in self.sources:
            yield from self.fragments_of(source)

    def fragments_of(self, source: Source) -> Iterator[Fragment]:
        """Stream the text that one of the sources gives to this corpus."""
        fragments = _sieved(source, self.sieves)
        return fragments if self.group is None else (fragment for fragment in fragments if fragment[0] == self.group)

    @property
    def sides(self) -> list["Side"]:
        """The side that it has of each held-out split."""
        return [sieve for sieve in self.sieves if isinstance(sieve, Side)]

    @property
    def files(self) -> list[Path]:
        """The files that are read. `skipped` lists those that were found and passed over."""
        return [source.path for source in self.sources if isinstance(source, File)]

    @property
    def edition(self) -> Edition:
        """The corpus as its files are now. Whatever is remembered of the corpus is remembered of this."""
        stamps = {source.number: source.stamp for source in self.sources}
        if stamps != self._edition.stamps:
            self._edition = Edition(stamps)
        return self._edition

    @property
    def size(self) -> int:
        """Roughly the number of bytes in the sources, before any held-out split. Nothing is read to find it."""
        return self.edition.once("size", lambda: sum(source.size for source in self.sources))

    @property
    def is_read_once(self) -> bool:
        """Whether the corpus streams an iterator, so that it can be neither read again nor sent to a worker."""
        return any(isinstance(source, Stream) and source.is_read_once for source in self.sources)

    @property
    def has_group_column(self) -> bool:
        """Whether the groups come from a column, so that only reading can tell them apart."""
        return any(source.has_group_column for source in self.sources)

    @property
    def groups(self) -> dict[str, "TextCorpus"]:
        """The corpus by group: by file, unless `group_by=` named a column."""
        return self._by_source or self.edition.once("groups", self._by_column)

    @cached_property
    def _by_source(self) -> dict[str, "TextCorpus"]:
        """The groups that no change to a file can alter. Looking one up then costs no pass over the sources."""
        sources = () if self.has_group_column else self.sources
        return {source.group: from_sources([source], self.skipped, self.sieves) for source in sources}

    def _by_column(self) -> dict[str, "TextCorpus"]:
        names = dict.fromkeys(group for group, _, _ in self.fragments())
        return {name: from_sources(self.sources, self.skipped, self.sieves, name) for name in names}

    @property
    def parallel_groups(self) -> list[str]:
        """The groups that say the same thing. A split part may be too short to tell, so its whole corpus decides."""
        return self.edition.once("parallel groups", self._find_parallel_groups)

    def _find_parallel_groups(self) -> list[str]:
        has_groups = self.group is None and (len(self.sources) > 1 or self.has_group_column)
        if not has_groups or not all(isinstance(division.draw, GroupDraw) for division, _ in self.sides):
            return []
        if not self.sides:
            return find_translations(self.fragments())
        groups = self.sides[0].division.whole.parallel_groups
        return groups if groups and are_aligned(groups, self.fragments()) else []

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
        seed = cast(int, as_plain(seed))
        own_seed = f"{seed} {len(self.sides)}"  # A second split must not repeat the first one's draw.
        draw: Draw
        if by_group:
            sources = ((source.number, self.fragments_of(source)) for source in self.sources)
            draw = GroupDraw.of(sources, share, own_seed, self.has_group_column)
        else:
            draw = WholeDraw.of(self.size, share, own_seed)
        division = Division(self, draw, seed, {} if keep_repeats else None, self.edition.stamps)
        training = from_sources(self.sources, self.skipped, [*self.sieves, Side(division, False)], self.group)
        held_out = from_sources(self.sources, self.skipped, [*self.sieves, Side(division, True)], self.group)
        training.held_out_by = HoldOut.of(share, seed, by_group, keep_repeats)
        return training, held_out

    def deduplicated(self, *, lines: bool = False) -> "TextCorpus":
        """Return the corpus with only the first of any documents that are exactly alike, whatever their groups.

        With `lines`, it also has only the first of any lines of 20 characters or more, as footers need, or a corpus
        that is one long file. The corpus is read now to find the copies, and its text is never held.

        >>> list(wb.TextCorpus(["spam", "eggs", "spam"]).deduplicated())
        ['spam', 'eggs']
        """
        sieves = list(self.sieves)
        stamps = self.edition.stamps
        for of_lines in (False, True) if lines else (False,):
            sources = {source.number: _sieved(source, sieves) for source in self.sources}
            with progress("Looking for copies", self.size, "B") as advance:
                sieves.append(Copies.find(sources, of_lines, self.group, advance)._replace(stamps=stamps))
        return from_sources(self.sources, self.skipped, sieves, self.group)

    def shards(self, n: int, cut_document: CutFinder | None = None) -> list["TextCorpus"]:
        """Cut the corpus into at least one and at most `n` consecutive parts of about one size, for workers.

        Their fragments, joined in order, are those of the corpus, except that a plain file ends early wherever
        `cut_document` allows a cut. A sieve numbers its passages from a source's start, so it keeps sources whole.
        """
        part_size = max(self.size // n, _MIN_PART_BYTES)
        parts: list[Source] = []
        for source in self.sources:
            n_parts = 1 if self.sieves else min(round(source.size / part_size), n)
            parts += source.parts(n_parts, cut_document) if n_parts > 1 else [source]
        shards: dict[int, list[Source]] = {}
        weights = [part.size + 1 for part in parts]
        total = sum(weights)
        for part, weight, stop in zip(parts, weights, accumulate(weights), strict=True):
            shards.setdefault((2 * stop - weight) * n // (2 * total), []).append(part)  # Its middle decides.
        return [self._shard(sources) for sources in shards.values() or [[]]]

    def _shard(self, sources: Sequence[Source]) -> "TextCorpus":
        """Return a corpus of some sources whose repeats are already found, so that a worker reads no others."""
        numbers = [source.number for source in sources]
        return from_sources(sources, (), [sieve.within(numbers) for sieve in self.sieves], self.group)

    def preview(self, n_chars: int = 500) -> str:
        r"""The first `n_chars` characters of the text, a document to a line.

        >>> wb.TextCorpus(["one", "two", "three"]).preview(10)
        'one\ntwo\nth'
        """
        text = ""
        for _, fragment, is_last in self.fragments():
            text += fragment[:n_chars]
            if is_last and not fragment.endswith("\n"):
                text += "\n"
            if len(text) >= n_chars:
                break
        return utf8(text[:n_chars]).decode()  # A lone surrogate cannot be shown.

    def summary(self) -> dict[str, int]:
        """Counts of files, documents, groups, characters and UTF-8 bytes. Reads the corpus once.

        >>> wb.TextCorpus(["tea", "café"]).summary()
        {'files': 0, 'skipped': 0, 'documents': 2, 'groups': 1, 'characters': 7, 'bytes': 8}
        """
        return dict(self.edition.once("summary", self._summarize))

    def _summarize(self) -> dict[str, int]:
        n_documents = n_chars = n_bytes = 0
        groups = set()
        with progress("Reading", self.size, "B") as advance:
            for group, text, is_last in self.fragments():
                size = len(utf8(text))
                n_documents += is_last
                n_chars += len(text)
                n_bytes += size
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

    @property
    def n_words(self) -> int:
        """The number of words, which white space parts from each other."""
        return self.edition.once("words", self._count_words)

    def _count_words(self) -> int:
        n_words = 0
        is_in_word = False
        for _, text, is_last in self.fragments():
            n_words += len(text.split())
            if is_in_word and text[:1].strip():
                n_words -= 1  # The first word began in the fragment before.
            is_in_word = not is_last and bool(text[-1:].strip())
        return n_words

    def __repr__(self) -> str:
        if self.files:
            description = f"read from {describe_files(self.files)}, {self.size:,} bytes"
        elif any(isinstance(source, Stream) for source in self.sources):
            description = "read from a stream"
        elif all(isinstance(source, Strings) for source in self.sources):
            description = f"{self.size:,} characters"
        else:
            description = f"read from a table, {self.size:,} bytes"
        for sieve in self.sieves:
            description = f"{sieve} of {description}"
        if self.skipped:
            description += f"; passed over {describe_files(self.skipped)}"
        return f"<TextCorpus: {description}>"

    def _repr_html_(self) -> str:
        title = html.escape(repr(self)[1:-1])
        start = html.escape(self.preview(300))
        return f'<code>{title}</code><code style="{_PREVIEW_STYLE}">{start}…</code>'

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle the corpus without its counts. Files are named and not read, and tables pickle themselves."""
        data = {
            "sources": [source.to_data() for source in self.sources],
            "selections": [sieve.to_data() for sieve in self.sieves],
            "group": self.group,
            "skipped": [str(path) for path in self.skipped],
        }
        return workbench.unpickle, ("corpus", data), {"held_out_by": self.held_out_by}


@dataclass(eq=False, repr=False)
class Division:
    """One call of `hold_out`. Its two sides share it, so the first that is read finds the repeats for both."""

    whole: TextCorpus
    draw: Draw
    seed: int
    moves: Moves | None  # It is None until the repeats have been looked for.
    stamps: Mapping[int, object] = field(default_factory=dict)

    def moves_in(self, source_number: int) -> dict[int, bool | None]:
        """Return the passages of a source that go against the draw because their text is repeated."""
        if self.moves is None:
            self.moves = find_moves(self._passages, self.draw.share, self.seed, lambda: self.whole.parallel_groups)
        return self.moves.get(source_number, {})

    def _passages(self) -> Iterator[Passage]:
        """Stream the passages of the whole. They are numbered before other groups are left out, as `select` does."""
        whole = self.whole
        with progress("Looking for repeated text", whole.size, "B") as advance:
            for source in whole.sources:
                passages = self.draw.passages(_sieved(source, whole.sieves), source.number)
                for number, (group, text, is_held_out) in enumerate(passages):
                    if whole.group is None or group == whole.group:
                        yield source.number, number, group, text, is_held_out
                advance(source.size)

    def to_data(self) -> dict[str, Any]:
        """Return the draw with its moves, or with all that it takes to find them."""
        repeats = {"whole": self.whole, "moves": None} if self.moves is None else {"moves": self.moves}
        return self.draw.to_data() | repeats | {"moves_seed": self.seed}


class Side(NamedTuple):
    """One of the two parts that a division makes."""

    division: Division
    is_held_out: bool

    @property
    def stamps(self) -> Mapping[int, object]:
        return self.division.stamps

    def select(self, fragments: Iterator[Fragment], source_number: int) -> Iterator[Fragment]:
        moves = self.division.moves_in(source_number)
        return self.division.draw.select(fragments, source_number, self.is_held_out, moves)

    def within(self, source_numbers: Iterable[int]) -> "Side":
        moves = {number: self.division.moves_in(number) for number in source_numbers}
        return self._replace(division=replace(self.division, moves=moves))

    def to_data(self) -> dict[str, Any]:
        return self.division.to_data() | {"held_out": self.is_held_out}

    def __str__(self) -> str:
        share = self.division.draw.share
        return f"the held-out {100 * share:.3g}%" if self.is_held_out else f"the training {100 - 100 * share:.3g}%"


Sieve = Side | Copies
"""A step that `select`s some of each source's text. `within` gives it with all that it needs for some sources.

It selects by position, so it has the `stamps` that the sources had when it was made. A pickle has none, since another
machine's copy of a file has another time.
"""


def _sieved(source: Source, sieves: Sequence[Sieve]) -> Iterator[Fragment]:
    fragments = source.fragments()
    for sieve in sieves:
        if source.number in sieve.stamps and sieve.stamps[source.number] != source.stamp:
            raise ValueError(f"{source.name} has changed since it was split or deduplicated; load the corpus again")
        fragments = sieve.select(fragments, source.number)
    return fragments


def are_apart(one: TextCorpus, other: TextCorpus) -> bool:
    """Tell whether two corpora were narrowed alike, up to a split of which they have opposite sides."""
    for own, theirs in zip(one.sieves, other.sieves, strict=False):
        if isinstance(own, Side) and isinstance(theirs, Side) and own.division.draw == theirs.division.draw:
            if own.is_held_out != theirs.is_held_out:
                return True
        elif own != theirs:
            break
    return False


def from_sources(
    sources: Iterable[Source], skipped: Sequence[Path] = (), sieves: Iterable[Sieve] = (), group: str | None = None
) -> TextCorpus:
    """Make a corpus of sources that are already numbered."""
    corpus = TextCorpus({})
    corpus.sources = tuple(sources)
    corpus.skipped = skipped
    corpus.sieves = tuple(sieves)
    corpus.group = group
    return corpus


def restore_corpus(data: dict[str, Any]) -> TextCorpus:
    """Make the corpus that was pickled or copied as this data."""
    sources = list(map(source_from_data, data["sources"]))
    sieves: list[Sieve] = []
    for saved in data["selections"]:
        if "flags" in saved:
            sieves.append(Copies(**saved))
        else:
            whole = saved.get("whole", from_sources(sources, sieves=sieves))
            division = Division(whole, draw_from_data(saved), saved.get("moves_seed", 0), saved.get("moves", {}))
            sieves.append(Side(division, saved["held_out"]))
    skipped = [Path(name) for name in data["skipped"]]
    has_files = any(isinstance(source, File) for source in sources)
    return from_sources(sources, skipped if has_files else (), sieves, data["group"])


def as_corpus(corpus: object, *, is_read_once: bool = False) -> TextCorpus:
    """Return a corpus as it is, or make one of documents. A single string or path is refused.

    A caller that says it `is_read_once` gets iterators streamed, not held. It must not keep such a corpus.
    """
    if isinstance(corpus, TextCorpus):
        return corpus
    if isinstance(corpus, str | Path):
        raise TypeError(f"expected a corpus, not {corpus!r:.60}; use load_text(path) or TextCorpus([text])")
    if getattr(type(corpus), "domain", None) in ("text", "actions"):  # It is piece counts, episodes or a tokenizer.
        raise TypeError(f"this needs the documents of a text corpus, not {corpus!r:.100}")
    try:
        return from_sources(sources_of(corpus, None, None, is_read_once=is_read_once))
    except NoTextColumn as error:
        raise InputError(*parts_of(error), ", as in wb.TextCorpus(table, column=...)") from None
