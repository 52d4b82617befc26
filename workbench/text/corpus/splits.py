"""Holding out a share of every group.

A group is a row of numbered passages, and the number alone decides the side. Passages are measured in lines, so groups
that are translations of each other, line for line, hold out the same lines.
"""

import hashlib
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from workbench.support.progress import progress
from workbench.text.corpus.sources import READ_CHARS, Fragment

_MIN_PASSAGES = 100  # of a group that has as many lines
_MIN_PASSAGES_OF_A_SIDE = 8
_MAX_PASSAGE_LINES = 2048
_MIN_PASSAGE_CHARS = 256
_MAX_PASSAGE_CHARS = READ_CHARS // 4  # such passages are looked for within a fragment
_LONG_LINE_CHARS = 4096
_MANY_DOCUMENTS = 16  # times the passages that are wanted
_MAX_SURVEYED_CHARS = 1 << 26
_SPACE = re.compile(r"\s")


class Cut(NamedTuple):
    """How a group is cut in one source. A passage also ends where its document does."""

    first: int = 0  # the number of its first passage
    n_lines: int = _MAX_PASSAGE_LINES
    n_chars: int = 0  # if not 0, this is a passage's size, for a group that lines would not divide


class GroupSplit(NamedTuple):
    """One side of a held-out split."""

    share: float  # of the held-out side
    seed: str
    cuts: Mapping[int, Mapping[str, Cut]]  # by the source's number, and the group
    held_out: bool

    def filter(
        self, fragments: Iterator[Fragment], source_number: int, moves: Mapping[int, bool | None]
    ) -> Iterator[Fragment]:
        """The text on this side. Passages that follow each other in a document stay one document.

        `moves` overrule the draw, by a passage's number.
        """
        cuts = self.cuts.get(source_number, {})
        draw = self._draws(cuts)
        numbers = count()
        held: list[str] = []
        n_held = 0
        is_ours = False
        for group, text, is_first, is_last in _stretches(fragments, cuts):
            if is_first:
                is_ours = moves.get(next(numbers), draw(group)) == self.held_out
            if held and (not is_ours or n_held > READ_CHARS):
                yield group, "".join(held), not is_ours
                held = []
                n_held = 0
            if is_ours:
                held.append(text)
                n_held += len(text)
                if is_last:
                    yield group, "".join(held), True
                    held = []
                    n_held = 0

    def passages(self, fragments: Iterator[Fragment], source_number: int) -> Iterator[tuple[str, str, bool]]:
        """Each passage's group and text, and whether the draw holds it out."""
        cuts = self.cuts.get(source_number, {})
        draw = self._draws(cuts)
        parts: list[str] = []
        owner = ""
        for group, text, is_first, _ in _stretches(fragments, cuts):
            if is_first and parts:
                yield owner, "".join(parts), draw(owner)
                parts = []
            owner = group
            parts.append(text)
        if parts:
            yield owner, "".join(parts), draw(owner)

    def renamed(self, names: Mapping[str, str]) -> "GroupSplit":
        cuts = {
            number: {names.get(group, group): cut for group, cut in own.items()} for number, own in self.cuts.items()
        }
        return self._replace(cuts=cuts)

    def _draws(self, cuts: Mapping[str, Cut]) -> Callable[[str], bool]:
        """A function that says whether the next passage of a group is held out."""
        sides: dict[str, Iterator[bool]] = {}

        def draw(group: str) -> bool:
            if group not in sides:
                sides[group] = self._sides(cuts.get(group, _WHOLE).first)
            return next(sides[group])

        return draw

    def _sides(self, first: int) -> Iterator[bool]:
        """Whether each passage is held out. The smaller side draws one from every so many in a row."""
        smaller = min(self.share, 1 - self.share)
        is_smaller = self.share <= 0.5
        for turn in count(max(math.floor(first * smaller) - 1, 0)):
            start = round(turn / smaller)
            stop = round((turn + 1) / smaller)
            digest = hashlib.blake2b(f"{self.seed} {turn}".encode(), digest_size=8).digest()
            drawn = start + int.from_bytes(digest) % (stop - start)
            for number in range(max(start, first), stop):
                yield (number == drawn) == is_smaller


_WHOLE = Cut()


def _stretches(fragments: Iterator[Fragment], cuts: Mapping[str, Cut]) -> Iterator[tuple[str, str, bool, bool]]:
    """(group, text, whether it starts a passage, whether it ends a document). No text is in two passages."""
    is_first = True
    n_taken = 0  # lines or characters, that the passage has from earlier fragments
    for group, text, is_last in fragments:
        cut = cuts.get(group, _WHOLE)
        start = 0
        n_ends_left = text.count("\n")
        while True:
            if cut.n_chars:
                end = _end_by_chars(text, start - n_taken, cut.n_chars, is_last)
                n_taken = n_taken + len(text) - start if end is None else 0
            else:
                n_wanted = cut.n_lines - n_taken
                end = _end_by_lines(text, start, n_wanted) if n_ends_left >= n_wanted else None
                n_taken = n_taken + n_ends_left if end is None else 0
                n_ends_left -= n_wanted
            is_rest = end is None or end == len(text)
            yield group, text[start:end], is_first, is_rest and is_last
            is_first = end is not None
            if end is None or is_rest:
                break
            start = end
        if is_last:
            is_first = True
            n_taken = 0


def _end_by_lines(text: str, start: int, n_lines: int) -> int:
    for _ in range(n_lines):
        start = text.index("\n", start) + 1
    return start


def _end_by_chars(text: str, start: int, n_chars: int, is_last: bool) -> int | None:
    """Before white space, if there is any near. `start` is negative if the passage began before this text."""
    earliest = max(start + n_chars, 0)
    latest = start + 2 * n_chars
    if is_last and len(text) < latest:
        return None
    space = _SPACE.search(text, earliest, latest)
    if space:
        return space.start()
    return earliest if latest <= len(text) else None


@dataclass
class _Size:
    """Of a group, as far as it was read."""

    n_documents: int = 0
    n_lines: int = 0
    n_chars: int = 0
    longest_line: int = 0  # in characters; short ones may go unmeasured
    longest_document: int = 0  # in lines
    _n_lines_before: int = 0  # this document
    _n_open_chars: int = 0  # of a line that has not ended yet

    def add(self, text: str, is_last: bool) -> None:
        self.n_chars += len(text)
        self.n_lines += text.count("\n")
        if not is_last or self._n_open_chars + len(text) > _LONG_LINE_CHARS:
            lengths = list(map(len, text.split("\n")))
            lengths[0] += self._n_open_chars
            self.longest_line = max(self.longest_line, *lengths)
            self._n_open_chars = lengths[-1]
        if is_last:
            self.n_documents += 1
            self.n_lines += not text.endswith("\n")
            self.longest_document = max(self.longest_document, self.n_lines - self._n_lines_before)
            self._n_lines_before = self.n_lines
            self._n_open_chars = 0

    def is_ample(self, n_passages: int) -> bool:
        """Whether reading on would not change how it is cut."""
        has_many_lines = self.n_lines >= _MAX_PASSAGE_LINES * n_passages
        return has_many_lines or self.n_documents >= _MANY_DOCUMENTS * n_passages

    def cut(self, smaller_share: float, n_passages: int) -> Cut:
        n_for_one = round(1 / smaller_share)  # passages, of which the smaller side gets one
        is_even = self.longest_document * self.n_documents <= 3 * self.n_lines
        is_mostly_one_line = self.longest_line > max(self.n_chars // 4, _LONG_LINE_CHARS)
        if self.is_ample(n_passages):
            return _WHOLE
        if self.n_lines < n_for_one or is_mostly_one_line:
            return Cut(n_chars=min(max(self.n_chars // n_passages, _MIN_PASSAGE_CHARS), _MAX_PASSAGE_CHARS))
        if is_even and self.n_documents >= 2 * n_for_one:
            return _WHOLE
        return Cut(n_lines=max(self.n_lines // n_passages, 1))


def split_groups(
    sources: Iterable[tuple[int, Iterator[Fragment]]], share: float, seed: str, has_group_column: bool
) -> GroupSplit:
    """The training side. It reads the start of each source, or all of it if any row may begin a new group."""
    smaller = min(share, 1 - share)
    n_passages = max(_MIN_PASSAGES, round(_MIN_PASSAGES_OF_A_SIDE / smaller))
    sizes: dict[str, _Size] = defaultdict(_Size)
    n_documents_before: dict[int, dict[str, int]] = defaultdict(dict)
    with progress("Measuring groups", None, "B") as advance:
        for number, fragments in sources:
            before = n_documents_before[number]
            for group, text, is_last in fragments:
                size = sizes[group]
                before.setdefault(group, size.n_documents)
                size.add(text, is_last)
                advance(len(text))
                if not has_group_column and (size.is_ample(n_passages) or size.n_chars > _MAX_SURVEYED_CHARS):
                    break

    by_group = {}
    n_taking_turns = 0  # groups that are too small to give a share are numbered on from each other
    for group, size in sizes.items():
        by_group[group] = size.cut(smaller, n_passages)
        if by_group[group].n_chars:
            by_group[group] = by_group[group]._replace(first=n_taking_turns)
            n_taking_turns += max(size.n_documents, size.n_chars // by_group[group].n_chars)
    cuts = {
        number: {group: by_group[group]._replace(first=by_group[group].first + n) for group, n in before.items()}
        for number, before in n_documents_before.items()
    }
    return GroupSplit(share, seed, cuts, held_out=False)
