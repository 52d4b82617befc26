"""The two ways in which `hold_out` cuts a corpus into passages and draws those that it holds out.

Saved runs were trained on these draws, so they must never change. A draw gives each source's `passages`, and it
`select`s the text of one side. There, `moves` overrule the draw for some passages, by their numbers in the source.
"""

import hashlib
import math
import random
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import count, groupby
from operator import itemgetter
from typing import Any, NamedTuple

from workbench.support.progress import progress
from workbench.text.corpus.columns import Fragment
from workbench.text.corpus.sources import READ_CHARS

GOLDEN = 0.6180339887498949  # Its multiples spread evenly, so even a short corpus gives its share.

_WHOLE_PASSAGE_CHARS = (64, 1 << 16)  # the least and the most that `WholeDraw` aims at
_MAX_STRETCH = 8  # Such a passage may grow to this many times its size, to end with a line.

_MIN_PASSAGES = 100  # A group gets this many passages if it has as many lines.
_MIN_PASSAGES_OF_A_SIDE = 8
_MAX_PASSAGE_LINES = 2048
_MIN_PASSAGE_CHARS = 256
_MAX_PASSAGE_CHARS = READ_CHARS // 4  # The end of such a passage is looked for within one fragment.
_LONG_LINE_CHARS = 4096
_MANY_DOCUMENTS_PER_PASSAGE = 16
_MAX_SURVEYED_CHARS = 1 << 26
_SPACE = re.compile(r"\s")

Drawn = tuple[str, str, bool]
"""The group of a passage, its text, and whether the draw holds it out."""

SourceMoves = Mapping[int, bool | None]
"""The passages of a source that go against the draw: True is held out, False is training, and None is neither."""


class WholeDraw(NamedTuple):
    """The draw of `by_group=False`, which holds out a share of the corpus as a whole without reading it first."""

    share: float
    phase: float
    passage_chars: int

    @classmethod
    def of(cls, corpus_size: int, share: float, seed: str) -> "WholeDraw":
        """Make a draw whose passages are about a hundredth of the corpus, within limits."""
        least, most = _WHOLE_PASSAGE_CHARS
        power_of_two = 1 << (corpus_size // 100).bit_length()
        return cls(share, random.Random(seed).random(), min(max(power_of_two, least), most))

    def passages(self, fragments: Iterator[Fragment], source_number: int) -> Iterator[Drawn]:
        for number, (group, text) in enumerate(self._cut(fragments), source_number):
            position = (self.phase + number * GOLDEN) % 1
            yield group, text, position < self.share

    def select(
        self, fragments: Iterator[Fragment], source_number: int, held_out: bool, moves: SourceMoves
    ) -> Iterator[Fragment]:
        """Stream the passages of one side, each as a whole document."""
        for number, (group, text, is_held_out) in enumerate(self.passages(fragments, source_number)):
            if moves.get(number, is_held_out) == held_out:
                yield group, text, True

    def _cut(self, fragments: Iterator[Fragment]) -> Iterator[tuple[str, str]]:
        """Stream the group and text of each document, cutting long ones into passages of at least `passage_chars`."""
        pending = ""
        for group, text, is_last in fragments:
            pending += text
            # Where more text follows, wait for all that a passage can hold, so that cuts do not depend on reading.
            n_chars_left = self.passage_chars if is_last else _MAX_STRETCH * self.passage_chars
            start = 0
            while len(pending) - start > n_chars_left:
                end = self._passage_end(pending, start)
                yield group, pending[start:end]
                start = end
            pending = pending[start:]
            if is_last and pending:
                yield group, pending
                pending = ""

    def _passage_end(self, text: str, start: int) -> int:
        """End a passage after a line; failing that at the end of the text, before a space, or anywhere."""
        earliest = start + self.passage_chars
        latest = start + _MAX_STRETCH * self.passage_chars
        line_end = text.find("\n", earliest, latest)
        if line_end >= 0:
            return line_end + 1
        if len(text) <= latest:
            return len(text)
        space = text.find(" ", earliest, latest)
        return space if space >= 0 else earliest

    def to_data(self) -> dict[str, Any]:
        return self._asdict()


class Cut(NamedTuple):
    """How a group is cut into passages within one source. A passage also ends where its document does."""

    first: int = 0  # the number of its first passage
    n_lines: int = _MAX_PASSAGE_LINES
    n_chars: int = 0  # a passage's size in a group that lines would not divide, and otherwise 0


_BY_DOCUMENT = Cut()


class GroupDraw(NamedTuple):
    """The usual draw, which holds out a share of every group.

    A group is a row of numbered passages, and the number alone decides the side. Passages are measured in lines, so
    groups that are translations of each other, line for line, hold out the same lines.
    """

    share: float
    seed: str
    cuts: Mapping[int, Mapping[str, Cut]]  # by the number of the source, and then by group

    @classmethod
    def of(
        cls, sources: Iterable[tuple[int, Iterator[Fragment]]], share: float, seed: str, has_group_column: bool
    ) -> "GroupDraw":
        """Survey the groups to choose their cuts. The start of a source is enough, unless a column names groups."""
        smaller = min(share, 1 - share)
        n_passages = max(_MIN_PASSAGES, round(_MIN_PASSAGES_OF_A_SIDE / smaller))
        surveys = defaultdict[str, _Survey](_Survey)
        n_documents_before = defaultdict[int, dict[str, int]](dict)
        with progress("Measuring groups", None, "B") as advance:
            for number, fragments in sources:
                before = n_documents_before[number]
                for group, text, is_last in fragments:
                    survey = surveys[group]
                    before.setdefault(group, survey.n_documents)
                    survey.add(text, is_last)
                    advance(len(text))
                    if not has_group_column and (survey.is_ample(n_passages) or survey.n_chars > _MAX_SURVEYED_CHARS):
                        break
        chosen = _chosen_cuts(surveys, smaller, n_passages)
        cuts = {
            number: {group: chosen[group]._replace(first=chosen[group].first + n) for group, n in before.items()}
            for number, before in n_documents_before.items()
        }
        return cls(share, seed, cuts)

    def passages(self, fragments: Iterator[Fragment], source_number: int) -> Iterator[Drawn]:
        for (_, group, is_held_out), stretches in groupby(self._stretches(fragments, source_number), itemgetter(0)):
            yield group, "".join([text for _, text, _ in stretches]), is_held_out

    def select(
        self, fragments: Iterator[Fragment], source_number: int, held_out: bool, moves: SourceMoves
    ) -> Iterator[Fragment]:
        """Stream the text of one side. Passages that follow each other in a document stay one document."""
        pending: list[str] = []
        n_pending = 0
        for (number, group, is_held_out), text, is_last in self._stretches(fragments, source_number):
            is_ours = moves.get(number, is_held_out) == held_out
            if pending and (not is_ours or n_pending > READ_CHARS):
                yield group, "".join(pending), not is_ours
                pending, n_pending = [], 0
            if is_ours:
                pending.append(text)
                n_pending += len(text)
                if is_last:
                    yield group, "".join(pending), True
                    pending, n_pending = [], 0

    def _stretches(
        self, fragments: Iterator[Fragment], source_number: int
    ) -> Iterator[tuple[tuple[int, str, bool], str, bool]]:
        """Cut fragments where passages end, and say of each stretch whether its document ends there.

        Each comes after its passage: the number in the source, the group, and whether the draw holds it out.
        """
        cuts = self.cuts.get(source_number, {})
        sides: dict[str, Iterator[bool]] = {}
        numbers = count()
        passage = None
        n_taken = 0  # the lines or characters that the passage has from earlier fragments
        for group, text, is_last in fragments:
            cut = cuts.get(group, _BY_DOCUMENT)
            if group not in sides:
                sides[group] = self._sides(cut.first)
            start = 0
            n_ends_left = text.count("\n")
            while True:
                passage = passage or (next(numbers), group, next(sides[group]))
                if cut.n_chars:
                    end = _end_by_chars(text, start - n_taken, cut.n_chars, is_last)
                    n_taken += len(text) - start
                else:
                    n_wanted = cut.n_lines - n_taken
                    lines = _pattern_of_lines(n_wanted).match(text, start) if n_ends_left >= n_wanted else None
                    end = lines.end() if lines else None
                    n_taken += n_ends_left
                    n_ends_left -= n_wanted
                is_rest = end is None or end == len(text)
                yield passage, text[start:end], is_rest and is_last
                if end is not None or is_last:
                    passage, n_taken = None, 0
                if end is None or is_rest:
                    break
                start = end

    def _sides(self, first: int) -> Iterator[bool]:
        """Say of each passage from `first` on whether it is held out. The smaller side gets one of every so many."""
        smaller = min(self.share, 1 - self.share)
        is_smaller = self.share <= 0.5
        for turn in count(max(math.floor(first * smaller) - 1, 0)):
            start = round(turn / smaller)
            stop = round((turn + 1) / smaller)
            digest = hashlib.blake2b(f"{self.seed} {turn}".encode(), digest_size=8).digest()
            drawn = start + int.from_bytes(digest) % (stop - start)
            for number in range(max(start, first), stop):
                yield (number == drawn) == is_smaller

    def to_data(self) -> dict[str, Any]:
        cuts = [[number, group, *cut] for number, own in self.cuts.items() for group, cut in own.items()]
        return {"share": self.share, "seed": self.seed, "cuts": cuts}


Draw = WholeDraw | GroupDraw


def draw_from_data(data: Mapping[str, Any]) -> Draw:
    """Make the draw whose `to_data` gave this. Pickles hold that data, so its keys never change."""
    if "cuts" not in data:
        return WholeDraw(data["share"], data["phase"], data["passage_chars"])
    cuts: dict[int, dict[str, Cut]] = {}
    for number, group, *cut in data["cuts"]:
        cuts.setdefault(number, {})[group] = Cut(*cut)
    return GroupDraw(data["share"], data["seed"], cuts)


@lru_cache(_MAX_PASSAGE_LINES)
def _pattern_of_lines(n_lines: int) -> re.Pattern[str]:
    """Return a pattern for so many lines, which skips them in half the time that a loop takes."""
    return re.compile(rf"(?:.*\n){{{n_lines}}}")


def _end_by_chars(text: str, start: int, n_chars: int, is_last: bool) -> int | None:
    """End a passage before white space, if any is near. `start` is negative if it began before this text."""
    earliest = max(start + n_chars, 0)
    latest = start + 2 * n_chars
    if is_last and len(text) < latest:
        return None
    space = _SPACE.search(text, earliest, latest)
    if space:
        return space.start()
    return earliest if latest <= len(text) else None


@dataclass
class _Survey:
    """The size and shape of a group, as far as it has been read."""

    n_documents: int = 0
    n_lines: int = 0
    n_chars: int = 0
    longest_line: int = 0  # This is in characters, and short lines may go unmeasured.
    longest_document: int = 0  # This is in lines.
    _n_lines_before: int = 0  # the lines before the present document
    _n_open_chars: int = 0  # the length so far of a line that has not ended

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
        """Tell whether the group is so large that reading on would not change its cut."""
        has_many_lines = self.n_lines >= _MAX_PASSAGE_LINES * n_passages
        return has_many_lines or self.n_documents >= _MANY_DOCUMENTS_PER_PASSAGE * n_passages

    def cut(self, smaller_share: float, n_passages: int) -> Cut:
        """Keep documents whole if there are enough. Otherwise cut by lines, or by characters if lines are too few."""
        n_for_one = round(1 / smaller_share)  # The smaller side gets one of so many passages.
        is_even = self.longest_document * self.n_documents <= 3 * self.n_lines
        is_mostly_one_line = self.longest_line > max(self.n_chars // 4, _LONG_LINE_CHARS)
        if self.is_ample(n_passages):
            return _BY_DOCUMENT
        if self.n_lines < n_for_one or is_mostly_one_line:
            return Cut(n_chars=min(max(self.n_chars // n_passages, _MIN_PASSAGE_CHARS), _MAX_PASSAGE_CHARS))
        if is_even and self.n_documents >= 2 * n_for_one:
            return _BY_DOCUMENT
        return Cut(n_lines=max(self.n_lines // n_passages, 1))


def _chosen_cuts(surveys: Mapping[str, _Survey], smaller_share: float, n_passages: int) -> dict[str, Cut]:
    """Choose each group's cut. Groups too small to give a share take turns, by numbering on from each other."""
    cuts = {}
    n_taking_turns = 0
    for group, survey in surveys.items():
        cut = survey.cut(smaller_share, n_passages)
        if cut.n_chars:
            cut = cut._replace(first=n_taking_turns)
            n_taking_turns += max(survey.n_documents, survey.n_chars // cut.n_chars)
        cuts[group] = cut
    return cuts
