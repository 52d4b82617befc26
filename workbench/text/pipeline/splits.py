"""The stages that cut text into the pieces that merges stay inside."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cache

import numpy as np
import regex

from workbench.support.arrays import Array
from workbench.support.checks import one_of
from workbench.text.patterns.pattern import Pattern
from workbench.text.pipeline import gpt2_alphabet, old_unicode
from workbench.text.pipeline.block import Block
from workbench.text.pipeline.normalizers import Replace, prepended
from workbench.text.pipeline.stage import Sought, TextStage, applied

_BEHAVIORS = ("Isolated", "Removed", "MergedWithPrevious", "MergedWithNext", "Contiguous")


@dataclass(frozen=True)
class Split(TextStage):
    """`behavior` says what becomes of the matches or, with `invert`, of the stretches between them."""

    pattern: Sought
    behavior: str = "Isolated"
    invert: bool = False

    def __post_init__(self) -> None:
        one_of("a split's behavior", self.behavior, _BEHAVIORS)

    def apply(self, block: Block) -> Block:
        if self.behavior == "Isolated":
            return block._replace(ends=self.pattern.pattern.piece_ends(block.data, block.ends))
        edges, is_match = _stretches(block, *self.pattern.matches(block))
        is_chosen = is_match != self.invert
        if self.behavior == "Removed":
            return block.cut_at(edges).without((edges[:-1][is_chosen], edges[1:][is_chosen]))
        before = is_chosen[:-1]
        after = is_chosen[1:]
        if self.behavior == "Contiguous":
            is_joined = before == after
        elif self.behavior == "MergedWithPrevious":
            is_joined = after & ~before
        else:
            is_joined = before & ~after
        return block.cut_at(edges[1:-1][~is_joined])


def _stretches(block: Block, starts: Array, stops: Array, segments: Array) -> tuple[Array, Array]:
    """The edges of the matches and of the stretches between them, from 0 on, and which are matches."""
    n_matches = np.cumsum(np.bincount(segments, minlength=len(block.ends)))  # up to the end of each segment
    match_places = 2 * np.arange(len(starts)) + segments + 1  # a stretch precedes each, and one ends each segment
    edges = np.zeros(2 * len(starts) + len(block.ends) + 1, np.int64)
    edges[match_places] = starts
    edges[match_places + 1] = stops
    edges[2 * n_matches + np.arange(len(block.ends)) + 1] = block.ends
    is_match = np.zeros(len(edges) - 1, bool)
    is_match[match_places] = True
    is_real = is_match | (edges[1:] > edges[:-1])
    return np.concatenate([[0], edges[1:][is_real]]), is_match[is_real]


@cache
def sought_as(pattern: str) -> Sought:
    return Sought(Pattern.of(regex.compile(pattern)))


@dataclass(frozen=True)
class Shorthand(TextStage):
    """A `Split` that has a name of its own."""

    @abstractmethod
    def as_split(self) -> Split: ...

    def apply(self, block: Block) -> Block:
        return self.as_split().apply(block)


@dataclass(frozen=True)
class Digits(Shorthand):
    individual_digits: bool = False

    def as_split(self) -> Split:
        return Split(sought_as(r"\p{N}" if self.individual_digits else r"\p{N}+"))


@dataclass(frozen=True)
class Punctuation(Shorthand):
    behavior: str = "Isolated"

    def __post_init__(self) -> None:
        one_of("Punctuation's behavior", self.behavior, _BEHAVIORS)

    def as_split(self) -> Split:
        members = rf"\p{{P}}!-/:-@\[-`{{-~{old_unicode.FORMER_PUNCTUATION}"
        return Split(sought_as(rf"(?V1)[[{members}]--[{old_unicode.LATER_PUNCTUATION}]]"), self.behavior)


@dataclass(frozen=True)
class Whitespace(Shorthand):
    def as_split(self) -> Split:
        return Split(sought_as(r"\w+|[^\w\s]+"), "Removed", invert=True)


@dataclass(frozen=True)
class WhitespaceSplit(Shorthand):
    def as_split(self) -> Split:
        return Split(sought_as(r"\s+"), "Removed")


@dataclass(frozen=True)
class Metaspace(TextStage):
    """Writes spaces as a mark, puts one before a segment that lacks it, and starts a piece at each."""

    replacement: str = "▁"
    prepend_scheme: str = "always"
    split: bool = True

    def __post_init__(self) -> None:
        one_of("Metaspace's prepend_scheme", self.prepend_scheme, ("always", "first", "never"))
        if len(self.replacement) != 1:
            raise ValueError(f"Metaspace's replacement must be one character, not {self.replacement!r:.60}")

    def apply(self, block: Block) -> Block:
        if self.replacement != " ":
            block = Replace(Sought(" "), self.replacement).apply(block)
        if self.prepend_scheme != "never":
            is_due = ~_starts_with(block, self.replacement.encode())
            if self.prepend_scheme == "first":
                is_due &= block.opens_text()
            block = prepended(block, np.flatnonzero(is_due), self.replacement)
        if not self.split:
            return block
        starts, _, _ = sought_as(regex.escape(self.replacement)).matches(block)
        return block.cut_at(starts)

    def quickly(self, text: bytes) -> bytes | None:
        if self.split or self.prepend_scheme == "first":  # which depends on where the text came from
            return None
        mark = self.replacement.encode()
        marked = text.replace(b" ", mark)
        return marked if self.prepend_scheme == "never" or marked.startswith(mark) else mark + marked


PREFIX_SPACE = Metaspace(" ", "always", split=False)
"""What byte-level tokenizers call `add_prefix_space`."""


def _starts_with(block: Block, prefix: bytes) -> Array:
    starts = block.starts
    is_found = block.ends - starts >= len(prefix)
    for at, byte in enumerate(prefix):
        is_found &= block.data.take(starts + at, mode="clip") == byte
    return is_found


@dataclass(frozen=True)
class Spelled(TextStage):
    """Splits that see each byte as its character in GPT-2's alphabet. They cut and remove, and insert nothing."""

    steps: tuple[TextStage, ...]

    def __post_init__(self) -> None:
        for step in self.steps:
            if not isinstance(step, Split | Shorthand):
                raise ValueError(f"the pre-tokenizer {step.kind} after ByteLevel is not supported")

    def apply(self, block: Block) -> Block:
        spelled = Block.of([gpt2_alphabet.spell(segment).encode() for segment in block.segments()])
        places = np.append(np.flatnonzero(spelled.data & 0xC0 != 0x80), len(spelled.data))  # by byte, its spelling's
        spelled = applied(self.steps, spelled)
        starts, stops = np.searchsorted(places, spelled.original(spelled.starts, spelled.ends))
        block = block.cut_at(starts).cut_at(stops)
        is_removed = ~np.isin(block.starts, starts)
        return block.without((block.starts[is_removed], block.ends[is_removed]))


FOREIGN_KINDS = (Split, Digits, Punctuation, Whitespace, WhitespaceSplit, Metaspace)
KINDS = (*FOREIGN_KINDS, Spelled)
