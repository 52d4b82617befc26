"""The stages that cut text into the pieces that merges stay inside."""

import re
from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import regex

from workbench.support.arrays import Array
from workbench.support.checks import one_of
from workbench.text.pipeline import gpt2_alphabet, unicode
from workbench.text.pipeline.block import Block
from workbench.text.pipeline.normalizers import Replace, prepended
from workbench.text.pipeline.stage import TextStage, apply_stages, as_pattern, find_matches, read_stage, regex_pattern
from workbench.text.pipeline.unicode import N_CODES, codes_in
from workbench.text.split.pattern import PATTERNS, Pattern

_BEHAVIORS = ("Isolated", "Removed", "MergedWithPrevious", "MergedWithNext", "Contiguous")


@dataclass(frozen=True)
class Split(TextStage):
    """`behavior` says what becomes of the matches or, with `invert`, of the stretches between them."""

    pattern: str | Pattern
    behavior: str = "Isolated"
    invert: bool = False

    def __post_init__(self) -> None:
        one_of("a split's behavior", self.behavior, _BEHAVIORS)

    def apply(self, block: Block) -> Block:
        if self.behavior == "Isolated":
            return block._replace(ends=as_pattern(self.pattern).piece_ends(block.data, block.ends))
        edges, is_match = _stretches(block, *find_matches(self.pattern, block))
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
        return Split(regex_pattern(r"\p{N}" if self.individual_digits else r"\p{N}+"))


@dataclass(frozen=True)
class Punctuation(Shorthand):
    behavior: str = "Isolated"

    def __post_init__(self) -> None:
        one_of("Punctuation's behavior", self.behavior, _BEHAVIORS)

    def as_split(self) -> Split:
        members = rf"\p{{P}}!-/:-@\[-`{{-~{unicode.FORMER_PUNCTUATION}"
        return Split(regex_pattern(rf"(?V1)[[{members}]--[{unicode.LATER_PUNCTUATION}]]"), self.behavior)


@dataclass(frozen=True)
class Whitespace(Shorthand):
    def as_split(self) -> Split:
        return Split(regex_pattern(r"\w+|[^\w\s]+"), "Removed", invert=True)


@dataclass(frozen=True)
class WhitespaceSplit(Shorthand):
    def as_split(self) -> Split:
        return Split(regex_pattern(r"\s+"), "Removed")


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
            block = Replace(" ", self.replacement).apply(block)
        if self.prepend_scheme != "never":
            is_due = ~_starts_with(block, self.replacement.encode())
            if self.prepend_scheme == "first":
                is_due &= block.opens_text()
            block = prepended(block, np.flatnonzero(is_due), self.replacement)
        if not self.split:
            return block
        starts, _, _ = find_matches(self.replacement, block)
        return block.cut_at(starts)

    def apply_short(self, text: bytes) -> bytes | None:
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
        spelled = apply_stages(self.steps, spelled)
        starts, stops = np.searchsorted(places, spelled.original(spelled.starts, spelled.ends))
        block = block.cut_at(starts).cut_at(stops)
        is_removed = ~np.isin(block.starts, starts)
        return block.without((block.starts[is_removed], block.ends[is_removed]))


FOREIGN_KINDS = (Split, Digits, Punctuation, Whitespace, WhitespaceSplit, Metaspace)
KINDS = (*FOREIGN_KINDS, Spelled)


SPACE_MARK = "▁"

# Each class of characters has a sign.
_CLASSES = {
    ".": rf"[^\p{{L}}\p{{M}}\p{{N}}\s{SPACE_MARK}]",
    "a": r"[\p{L}\p{M}]",
    "0": r"\p{N}",
    "n": r"[^\S ]",
    "_": f"[ {SPACE_MARK}]",
}
_PAIRS = [left + right for left in _CLASSES for right in _CLASSES]
_NEVER_CUT = ("..", "aa", "nn", "_a")  # where a small vocabulary merely happens to have no token


@dataclass(frozen=True)
class WordEdges(Shorthand):
    """`between` lists the neighbours to cut between, as in "a_ a0": a letter before a space, or before a digit."""

    between: str

    def __post_init__(self) -> None:
        for pair in self.between.split():
            one_of("a word edge", pair, _PAIRS)

    @classmethod
    def of(cls, tokens: Iterable[bytes], *, only_at_spaces: bool) -> "WordEdges":
        """Between all the classes that are neighbours in none of these tokens."""
        texts = [token.decode() for token in tokens]
        classes = _classes()[np.frombuffer("".join(texts).encode("utf-32-le"), "<u4")]
        neighbours = np.append(classes[:-1] * len(_CLASSES) + classes[1:], 0)[: len(classes)]
        neighbours[np.cumsum(list(map(len, texts)), dtype=np.int64) - 1] = len(_PAIRS)  # these are of two tokens
        n_met = np.bincount(neighbours, minlength=len(_PAIRS))
        pairs = [pair for pair, n in zip(_PAIRS, n_met, strict=False) if not n and pair not in _NEVER_CUT]
        return cls(" ".join(pair for pair in pairs if pair.endswith("_") or not only_at_spaces))

    def as_split(self) -> Split:
        """A piece is characters that join the next one, and then one that does not."""
        joining = []
        for left, members in _CLASSES.items():
            followers = [others for right, others in _CLASSES.items() if left + right not in self.between.split()]
            if followers:
                joining.append(f"{members}(?={'|'.join(followers)})")
        return Split(regex_pattern(f"(?:{'|'.join(joining)})*(?s:.)"))


@cache
def _classes() -> Array:
    """By code point, the number of its class."""
    classes = np.zeros(N_CODES, np.uint8)
    for number, members in list(enumerate(_CLASSES.values()))[1:]:
        classes[codes_in(members)] = number
    return classes


@dataclass(frozen=True, repr=False)
class PreTokenizer:
    """Splits that are apply_stages one after another."""

    steps: tuple[TextStage, ...] = ()

    @classmethod
    def by(cls, pattern: Pattern) -> "PreTokenizer":
        return cls((Split(pattern),))

    @classmethod
    def of(cls, split: object) -> "PreTokenizer":
        """From a caller's `split=`, checked."""
        if split is None:
            return cls()
        if isinstance(split, PreTokenizer):
            return split
        if isinstance(split, str) and split in PATTERNS:
            return cls.by(Pattern.named(split))
        if isinstance(split, re.Pattern | regex.Pattern) and isinstance(split.pattern, str):
            return cls.by(Pattern.of(split))
        raise ValueError(
            f"split is {split!r:.60}; choose one of {', '.join(PATTERNS)}, None, or a regex.compile(...) pattern"
        )

    @cached_property
    def pattern(self) -> Pattern | None:
        """The pattern, if all that happens is that its matches become pieces."""
        match self.steps:
            case [Split(pattern=sought, behavior="Isolated")]:
                return as_pattern(sought)
        return None

    @cached_property
    def last_pattern(self) -> Pattern | None:
        """Likewise of the last step alone, under whatever name it goes."""
        last = self.steps[-1] if self.steps else None
        if isinstance(last, Shorthand):
            last = last.as_split()
        return PreTokenizer((last,)).pattern if last else None

    @property
    def split(self) -> "SplitLike":
        """As a caller would give it."""
        if self.pattern is not None:
            return self.pattern.name or self.pattern.compiled
        return self if self.steps else None

    def to_json(self) -> Any:
        if self.pattern is not None:
            return self.pattern.to_json()
        return [step.to_json() for step in self.steps] or None

    @classmethod
    def from_json(cls, saved: Any) -> "PreTokenizer":
        if isinstance(saved, list):
            return cls(tuple(read_stage(step, (*KINDS, WordEdges), "split") for step in saved))
        if isinstance(saved, dict):
            return cls.by(Pattern.from_json(saved))
        return cls.of(saved)

    @property
    def format_version(self) -> int:
        """The first version of our files that can hold `to_json`."""
        if self.pattern is not None:
            return self.pattern.format_version
        return 2 if self.steps else 1

    def __repr__(self) -> str:
        return f"<{' → '.join(map(str, self.steps))}>"


SplitLike = str | regex.Pattern[str] | re.Pattern[str] | PreTokenizer | None
"""As a caller gives it: a name, a compiled pattern, another tokenizer's `split`, or None for no splitting."""
