"""Holding out a share of a corpus as a whole, without reading it first.

Saved runs were trained on these splits, so they must never change.
"""

import random
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from workbench.text.corpus.sources import Fragment

GOLDEN = 0.6180339887498949  # its multiples spread evenly, so even a short corpus gives its share
_MIN_PASSAGE_CHARS = 64
_MAX_PASSAGE_CHARS = 1 << 16
_MAX_STRETCH = 8  # a passage may grow to this many times its size, to end with a line


class Selection(NamedTuple):
    """One side of a held-out split."""

    share: float  # of the held-out side
    phase: float
    passage_chars: int
    held_out: bool

    def filter(
        self, fragments: Iterator[Fragment], source_number: int, moves: Mapping[int, bool | None]
    ) -> Iterator[Fragment]:
        """The passages on this side, each as a whole document. `moves` overrule the draw, by a passage's number."""
        for number, (group, text, is_held_out) in enumerate(self.passages(fragments, source_number)):
            if moves.get(number, is_held_out) == self.held_out:
                yield group, text, True

    def passages(self, fragments: Iterator[Fragment], source_number: int) -> Iterator[tuple[str, str, bool]]:
        """Each passage's group and text, and whether the draw holds it out."""
        for number, (group, text) in enumerate(_passages(fragments, self.passage_chars), source_number):
            position = (self.phase + number * GOLDEN) % 1
            yield group, text, position < self.share


def split_whole(share: float, seed: int, *, corpus_size: int, n_earlier_splits: int) -> Selection:
    """The training side. A passage is about a hundredth of the corpus, within limits."""
    power_of_two = 1 << (corpus_size // 100).bit_length()
    passage_chars = min(max(power_of_two, _MIN_PASSAGE_CHARS), _MAX_PASSAGE_CHARS)
    phase = random.Random(f"{seed} {n_earlier_splits}").random()
    return Selection(share, phase, passage_chars, held_out=False)


def _passages(fragments: Iterator[Fragment], n_chars: int) -> Iterator[tuple[str, str]]:
    """(group, text) for each document, with long ones cut into passages of at least `n_chars`."""
    pending = ""
    for group, text, is_last in fragments:
        pending += text
        # Where more text follows, wait for all that a passage can hold, so that cuts do not depend on reading.
        n_chars_kept = n_chars if is_last else _MAX_STRETCH * n_chars
        start = 0
        while len(pending) - start > n_chars_kept:
            end = _passage_end(pending, start, n_chars)
            yield group, pending[start:end]
            start = end
        pending = pending[start:]
        if is_last and pending:
            yield group, pending
            pending = ""


def _passage_end(text: str, start: int, n_chars: int) -> int:
    """After a line end; failing that at the end of the text, before a space, or anywhere."""
    earliest = start + n_chars
    latest = start + _MAX_STRETCH * n_chars
    line_end = text.find("\n", earliest, latest)
    if line_end >= 0:
        return line_end + 1
    if len(text) <= latest:
        return len(text)
    space = text.find(" ", earliest, latest)
    if space >= 0:
        return space
    return earliest
