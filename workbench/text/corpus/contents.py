"""What a corpus holds, as the rest of the library reads it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, cast

from workbench.support.progress import progress
from workbench.text.corpus import parallel
from workbench.text.corpus.group_split import GroupSplit, split_groups
from workbench.text.corpus.held_out import Selection, split_whole
from workbench.text.corpus.parts import CutFinder, parts_of
from workbench.text.corpus.repeats import Moves, Passage, find_moves
from workbench.text.corpus.sources import File, Fragment, Source, Stream

NumberedSource = tuple[int, Source]
"""A source and its position in the whole corpus, so that a group or a shard holds out the same passages."""

_MIN_PART_BYTES = 1 << 16


@dataclass(eq=False, repr=False)
class Repeats:
    """What a split does about text that would be on both sides. The first side that is read finds it for both."""

    whole: "Contents"
    split: Selection | GroupSplit
    seed: int

    @cached_property
    def moves(self) -> Moves:
        return find_moves(self._passages, self.split.share, self.seed, lambda: self.whole.parallel_groups)

    def _passages(self) -> Iterator[Passage]:
        with progress("Looking for repeated text", self.whole.size, "B") as advance:
            for number, source in self.whole.sources:
                passages = self.split.passages(self.whole.fragments_of(number, source), number)
                for at, (group, text, is_held_out) in enumerate(passages):
                    yield Passage(number, at, group, text, is_held_out)
                advance(source.size)


@dataclass(frozen=True, eq=False, repr=False)
class Contents:
    """Sources, narrowed by each selection in turn, and then to one group if `group` names it.

    `repeats` has, by a selection's place, what overrules its draw. A worker is sent the moves themselves.
    `former` are what the same calls gave in earlier releases, where that differs, for resuming their runs.
    What is cached stays with this object: neither a pickle nor `dataclasses.replace` takes it along.
    """

    sources: tuple[NumberedSource, ...]
    selections: tuple[Selection | GroupSplit, ...] = ()
    group: str | None = None
    repeats: Mapping[int, Repeats | Moves] = field(default_factory=dict)
    former: tuple["Contents", ...] = ()

    def fragments(self) -> Iterator[Fragment]:
        """Read all the text, in order."""
        for number, source in self.sources:
            yield from self.fragments_of(number, source)

    def by_source(self) -> Iterator[tuple[Iterator[Fragment], bool]]:
        """Each source's fragments, and whether its document goes on in the next part of its file."""
        for number, source in self.sources:
            yield self.fragments_of(number, source), isinstance(source, File) and source.is_cut_short

    def fragments_of(self, number: int, source: Source) -> Iterator[Fragment]:
        fragments = source.fragments()
        for place, selection in enumerate(self.selections):
            fragments = selection.filter(fragments, number, self._moves(place).get(number, {}))
        return fragments if self.group is None else _of_group(self.group, fragments)

    def _moves(self, place: int) -> Moves:
        repeats = self.repeats.get(place, {})
        return repeats.moves if isinstance(repeats, Repeats) else repeats

    @cached_property
    def size(self) -> int:
        """Roughly, in bytes, before any held-out split."""
        return sum(source.size for _, source in self.sources)

    @cached_property
    def counted(self) -> dict[str, Any]:
        """The latest piece counts, by their settings, so that measuring does not read the corpus again."""
        return {}

    @property
    def has_group_column(self) -> bool:
        """Whether groups come from a column, so that only reading can tell them apart."""
        return any(source.has_group_column for _, source in self.sources)

    @property
    def is_read_once(self) -> bool:
        """Whether it streams an iterator, so that it can be neither read again nor sent to a worker."""
        return any(isinstance(source, Stream) and source.is_read_once for _, source in self.sources)

    @property
    def is_split_by_group(self) -> bool:
        return any(isinstance(selection, GroupSplit) for selection in self.selections)

    @cached_property
    def parallel_groups(self) -> list[str]:
        """The groups that say the same thing. A part may be too short to tell, so its whole corpus decides."""
        has_groups = self.group is None and (len(self.sources) > 1 or self.has_group_column)
        if not has_groups or not all(isinstance(selection, GroupSplit) for selection in self.selections):
            return []
        if not self.selections:
            return max(map(parallel.translations, parallel.units_of(self.fragments())), key=len)
        groups = Contents(self.sources).parallel_groups
        is_aligned = groups and any(
            parallel.are_equally_long(groups, own) for own in parallel.units_of(self.fragments())
        )
        return groups if is_aligned else []

    def groups(self) -> dict[str, "Contents"]:
        if self.has_group_column:
            names = dict.fromkeys(group for group, _, _ in self.fragments())
            return {name: self._narrowed_to(name) for name in names}
        former = [{_identity(each[1]): replace(old, sources=(each,)) for each in old.sources} for old in self.former]
        groups = {}
        for number, source in self.sources:
            own_former = tuple(parts[_identity(source)] for parts in former if _identity(source) in parts)
            groups[source.group] = replace(self, sources=((number, source),), former=own_former)
        return groups

    def renamed(self, names: Mapping[str, str]) -> "Contents":
        """The same text, with another name for the group of each file."""
        sources = tuple((number, replace(cast(File, file), group=names[file.group])) for number, file in self.sources)
        selections = tuple(each.renamed(names) if isinstance(each, GroupSplit) else each for each in self.selections)
        return replace(self, sources=sources, selections=selections, former=())

    def _narrowed_to(self, group: str) -> "Contents":
        return replace(self, group=group, former=tuple(replace(old, group=group) for old in self.former))

    def split(self, share: float, seed: int, *, by_group: bool, keep_repeats: bool) -> tuple["Contents", "Contents"]:
        """(training, held-out)."""
        former = self.former
        side: Selection | GroupSplit
        if by_group:
            sources = ((number, self.fragments_of(number, source)) for number, source in self.sources)
            side = split_groups(sources, share, f"{seed} {len(self.selections)}", self.has_group_column)
            if not self.is_split_by_group:
                former = (replace(self, former=()), *former)
        else:
            side = split_whole(share, seed, corpus_size=self.size, n_earlier_splits=len(self.selections))
        former = tuple(old.split(share, seed, by_group=False, keep_repeats=True)[0] for old in former)
        training = replace(self, selections=(*self.selections, side), former=former)
        if not keep_repeats:
            repeats = {**self.repeats, len(self.selections): Repeats(self, side, seed)}
            training = replace(training, repeats=repeats, former=(*former, replace(training, former=())))
        return training, training.other_side()

    def other_side(self) -> "Contents":
        """What the last split left out."""
        *earlier, last = self.selections
        other = last._replace(held_out=not last.held_out)
        return replace(self, selections=(*earlier, other), former=tuple(old.other_side() for old in self.former))

    def shards(self, n: int, cut_document: CutFinder | None = None) -> list["Contents"]:
        """At least one and at most `n` consecutive parts of about one size, that can be pickled to workers.

        Their fragments, joined in order, are those of the corpus, except that a plain file ends early wherever
        `cut_document` allows a cut. A split numbers passages from a source's start, so it cuts none.
        """
        part_size = max(self.size // n, _MIN_PART_BYTES)
        parts = []
        for number, source in self.sources:
            n_parts = 1 if self.selections else min(round(source.size / part_size), n)
            parts += [(number, part) for part in parts_of(source, n_parts, cut_document)]
        shards: dict[int, list[NumberedSource]] = {}
        weights = [source.size + 1 for _, source in parts]
        total = sum(weights)
        for part, weight, stop in zip(parts, weights, accumulate(weights), strict=True):
            shards.setdefault((2 * stop - weight) * n // (2 * total), []).append(part)
        return [replace(self, sources=tuple(sources), former=()) for sources in shards.values() or [()]]

    @cached_property
    def n_words(self) -> int:
        """Words are parted by white space."""
        n_words = 0
        is_in_word = False
        for _, text, is_last in self.fragments():
            n_words += len(text.split())
            if is_in_word and text[:1].strip():
                n_words -= 1  # it began in the fragment before
            is_in_word = not is_last and bool(text[-1:].strip())
        return n_words

    def __reduce__(self) -> tuple[type["Contents"], tuple[object, ...]]:
        numbers = {number for number, _ in self.sources}
        moves = {place: {n: own for n, own in self._moves(place).items() if n in numbers} for place in self.repeats}
        return Contents, (self.sources, self.selections, self.group, moves)


def _identity(source: Source) -> object:
    """A file's group is named by its path below the folder that all share, so it depends on the others."""
    return source.path if isinstance(source, File) else source.group


def _of_group(wanted: str, fragments: Iterator[Fragment]) -> Iterator[Fragment]:
    for group, text, is_last in fragments:
        if group == wanted:
            yield group, text, is_last
