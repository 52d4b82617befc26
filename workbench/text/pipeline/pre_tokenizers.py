"""Pre-tokenizers: the steps that cut text into the pieces that merges stay inside, and `PreTokenizer`, their list."""

import re
from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import numpy as np
import regex

from workbench.support.arrays import Array
from workbench.support.caching import cached_property
from workbench.support.checks import one_of
from workbench.support.messages import InputError, Setting
from workbench.text.pipeline import gpt2_alphabet, unicode
from workbench.text.pipeline.block import Block
from workbench.text.pipeline.normalizers import Prepend, Replace
from workbench.text.pipeline.stage import PatternStage, ShortRewrite, TextStage, apply_stages, read_stage
from workbench.text.split.charsets import N_CODES, matched_by
from workbench.text.split.pattern import PATTERNS, Pattern

SPACE_MARK = "▁"
"""The character that SentencePiece writes for a space."""

Behavior = Literal["Isolated", "Removed", "MergedWithPrevious", "MergedWithNext", "Contiguous"]
PrependScheme = Literal["always", "first", "never"]


@dataclass(frozen=True)
class Split(PatternStage):
    """A step that cuts at a pattern. `behavior` says what becomes of the matches or, with `invert`, of the gaps."""

    behavior: Behavior = "Isolated"
    invert: bool = False

    def apply(self, block: Block) -> Block:
        if self.behavior == "Isolated":
            return block._replace(ends=self.expression.piece_ends(block.data, block.ends))
        edges, is_match = _matches_and_gaps(block, *self.matches(block))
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


def _matches_and_gaps(block: Block, starts: Array, stops: Array, segments: Array) -> tuple[Array, Array]:
    """Return the edges of the matches and of the gaps between them, from 0 on, and which of the spans are matches."""
    n_matches = np.cumsum(np.bincount(segments, minlength=len(block.ends)))  # a running count, by segment
    match_places = 2 * np.arange(len(starts)) + segments + 1  # A gap precedes each match, and one ends each segment.
    edges = np.zeros(2 * len(starts) + len(block.ends) + 1, np.int64)
    edges[match_places] = starts
    edges[match_places + 1] = stops
    edges[2 * n_matches + np.arange(len(block.ends)) + 1] = block.ends
    is_match = np.zeros(len(edges) - 1, bool)
    is_match[match_places] = True
    is_real = is_match | (edges[1:] > edges[:-1])
    return np.concatenate([[0], edges[1:][is_real]]), is_match[is_real]


@cache
def _pattern(text: str) -> Pattern:
    """Compile a pattern that one of these steps is built on, once."""
    return Pattern.of(regex.compile(text))


@dataclass(frozen=True)
class Shorthand(TextStage):
    """A step that is a `Split` under a name of its own."""

    @abstractmethod
    def as_split(self) -> Split: ...

    def apply(self, block: Block) -> Block:
        return self.as_split().apply(block)


@dataclass(frozen=True)
class Digits(Shorthand):
    """A step that cuts out each number, or each digit."""

    individual_digits: bool = False

    def as_split(self) -> Split:
        return Split(_pattern(r"\p{N}" if self.individual_digits else r"\p{N}+"))


@dataclass(frozen=True)
class Punctuation(Shorthand):
    """A step that cuts at each punctuation character, which includes all of ASCII's signs."""

    behavior: Behavior = "Isolated"

    def as_split(self) -> Split:
        members = rf"\p{{P}}!-/:-@\[-`{{-~{unicode.FORMER_PUNCTUATION}"
        return Split(_pattern(rf"(?V1)[[{members}]--[{unicode.LATER_PUNCTUATION}]]"), self.behavior)


@dataclass(frozen=True)
class Whitespace(Shorthand):
    """A step that keeps words and runs of other signs, and drops the white space."""

    def as_split(self) -> Split:
        return Split(_pattern(r"\w+|[^\w\s]+"), "Removed", invert=True)


@dataclass(frozen=True)
class WhitespaceSplit(Shorthand):
    """A step that cuts at white space, and drops it."""

    def as_split(self) -> Split:
        return Split(_pattern(r"\s+"), "Removed")


@dataclass(frozen=True)
class Metaspace(TextStage):
    """A step that writes spaces as a mark, puts one before a segment that lacks it, and starts a piece at each."""

    replacement: str = SPACE_MARK
    prepend_scheme: PrependScheme = "always"
    split: bool = True

    def __post_init__(self) -> None:
        if len(self.replacement) != 1:
            raise ValueError(f"Metaspace's replacement must be one character, not {self.replacement!r:.60}")

    def apply(self, block: Block) -> Block:
        if self.replacement != " ":
            block = Replace(" ", self.replacement).apply(block)
        if self.prepend_scheme != "never":
            is_due = ~_starts_with(block, self.replacement.encode())
            if self.prepend_scheme == "first":
                is_due &= block.opens_text()
            block = Prepend(self.replacement).apply_to(block, np.flatnonzero(is_due))
        if not self.split:
            return block
        starts, _, _ = _pattern(regex.escape(self.replacement)).matches(block.data, block.ends)
        return block.cut_at(starts)

    def on_short_text(self) -> ShortRewrite | None:
        if self.split or self.prepend_scheme == "first":  # "first" depends on where the text came from.
            return None
        mark = self.replacement.encode()

        def rewrite(text: bytes) -> bytes:
            marked = text.replace(b" ", mark)
            return marked if self.prepend_scheme == "never" or marked.startswith(mark) else mark + marked

        return rewrite


PREFIX_SPACE = Metaspace(" ", "always", split=False)
"""The stage that byte-level tokenizers call `add_prefix_space`."""


def _starts_with(block: Block, prefix: bytes) -> Array:
    """Tell for each segment whether it starts with these bytes."""
    starts = block.starts
    is_found = block.ends - starts >= len(prefix)
    for at, byte in enumerate(prefix):
        is_found &= block.data.take(starts + at, mode="clip") == byte
    return is_found


@dataclass(frozen=True)
class Spelled(TextStage):
    """Steps that come after `ByteLevel`, and so see each byte as its character in GPT-2's alphabet.

    They may cut and remove text, but not insert any.
    """

    steps: tuple[TextStage, ...]

    def __post_init__(self) -> None:
        for step in self.steps:
            if not isinstance(step, Split | Shorthand):
                raise ValueError(f"the pre-tokenizer {step.kind} after ByteLevel is not supported")

    def apply(self, block: Block) -> Block:
        spelled = Block.of([gpt2_alphabet.spell(segment).encode() for segment in block.segments()])
        char_starts = np.append(np.flatnonzero(spelled.data & 0xC0 != 0x80), len(spelled.data))  # one for each byte
        spelled = apply_stages(self.steps, spelled)
        starts, stops = np.searchsorted(char_starts, spelled.original(spelled.starts, spelled.ends))
        block = block.cut_at(starts).cut_at(stops)
        is_removed = ~np.isin(block.starts, starts)
        return block.without((block.starts[is_removed], block.ends[is_removed]))


# `WordEdges` knows these classes of characters, each by a sign.
_EDGE_CLASSES = {
    ".": rf"[^\p{{L}}\p{{M}}\p{{N}}\s{SPACE_MARK}]",
    "a": r"[\p{L}\p{M}]",
    "0": r"\p{N}",
    "n": r"[^\S ]",
    "_": f"[ {SPACE_MARK}]",
}
_PAIRS = [left + right for left in _EDGE_CLASSES for right in _EDGE_CLASSES]
_NEVER_CUT = ("..", "aa", "nn", "_a")  # the pairs that only a small vocabulary happens not to join


@dataclass(frozen=True)
class WordEdges(Shorthand):
    """A step for vocabularies that state no split, as SentencePiece's do. It cuts only where no token reaches across.

    So it changes no id. It lets words be counted and cached, and keeps an extension's tokens within words.
    `between` lists the neighbours to cut between, as in "a_ a0": a letter before a space, or before a digit.
    """

    between: str

    def __post_init__(self) -> None:
        for pair in self.between.split():
            one_of("a word edge", pair, _PAIRS)

    @classmethod
    def of(cls, tokens: Iterable[bytes], *, only_at_spaces: bool) -> "WordEdges":
        """Make the step that cuts between all the classes that are neighbours in none of these tokens."""
        texts = [token.decode() for token in tokens]
        classes = _class_numbers()[np.frombuffer("".join(texts).encode("utf-32-le"), "<u4")]
        neighbours = np.append(classes[:-1] * len(_EDGE_CLASSES) + classes[1:], 0)[: len(classes)]
        neighbours[np.cumsum(list(map(len, texts)), dtype=np.int64) - 1] = len(_PAIRS)  # These lie in two tokens.
        n_met = np.bincount(neighbours, minlength=len(_PAIRS))
        pairs = [pair for pair, n in zip(_PAIRS, n_met, strict=False) if not n and pair not in _NEVER_CUT]
        return cls(" ".join(pair for pair in pairs if pair.endswith("_") or not only_at_spaces))

    def as_split(self) -> Split:
        """Match any characters that join the next one, and then one that does not."""
        joining = []
        for left, members in _EDGE_CLASSES.items():
            followers = [others for right, others in _EDGE_CLASSES.items() if left + right not in self.between.split()]
            if followers:
                joining.append(f"{members}(?={'|'.join(followers)})")
        return Split(_pattern(f"(?:{'|'.join(joining)})*(?s:.)"))


@cache
def _class_numbers() -> Array:
    """Return the number of each code point's class, as uint8[N_CODES]."""
    classes = np.zeros(N_CODES, np.uint8)
    for number, members in list(enumerate(_EDGE_CLASSES.values()))[1:]:
        classes[matched_by(members).mask()] = number
    return classes


KINDS = (Split, Digits, Punctuation, Whitespace, WhitespaceSplit, Metaspace, Spelled, WordEdges)


@dataclass(frozen=True, repr=False)
class PreTokenizer:
    """All the steps that cut a pipeline's text, in order. Callers give it and get it as `split`."""

    steps: tuple[TextStage, ...] = ()

    @classmethod
    def by(cls, pattern: Pattern) -> "PreTokenizer":
        """Make the pre-tokenizer whose pieces are a pattern's matches and the gaps between them."""
        return cls((Split(pattern),))

    @classmethod
    def of(cls, split: object) -> "PreTokenizer":
        """Check a caller's `split=`, and return its pre-tokenizer."""
        if split is None:
            return cls()
        if isinstance(split, PreTokenizer):
            return split
        if isinstance(split, str) and split in PATTERNS:
            return cls.by(Pattern.named(split))
        if isinstance(split, re.Pattern | regex.Pattern) and isinstance(split.pattern, str):
            return cls.by(Pattern.of(split))
        raise InputError(
            Setting("split"),
            f" is {split!r:.60}; choose one of {', '.join(PATTERNS)}, None, or a regex.compile(...) pattern",
        )

    @property
    def split(self) -> "SplitLike":
        """The simplest `split=` that gives this pre-tokenizer."""
        if self.pattern is not None:
            return self.pattern.name or self.pattern.compiled
        return self if self.steps else None

    @cached_property
    def pattern(self) -> Pattern | None:
        """The pattern, if there is one step and it only cuts at that pattern's matches."""
        return _plain_pattern(self.steps[0]) if len(self.steps) == 1 else None

    @cached_property
    def last_pattern(self) -> Pattern | None:
        """The pattern of the last step, if that only cuts at its matches. A shorthand counts too."""
        last = self.steps[-1] if self.steps else None
        return _plain_pattern(last.as_split() if isinstance(last, Shorthand) else last)

    def to_json(self) -> Any:
        """Return a lone pattern's JSON, a list of steps, or None if there are none."""
        if self.pattern is not None:
            return self.pattern.to_json()
        return [step.to_json() for step in self.steps] or None

    @classmethod
    def from_json(cls, saved: Any) -> "PreTokenizer":
        if isinstance(saved, list):
            return cls(tuple(read_stage(step, KINDS, "split") for step in saved))
        return cls() if saved is None else cls.by(Pattern.from_json(saved))

    def __repr__(self) -> str:
        return f"<{' → '.join(map(str, self.steps))}>"


def _plain_pattern(step: TextStage | None) -> Pattern | None:
    return step.expression if isinstance(step, Split) and step.behavior == "Isolated" else None


SplitLike = str | regex.Pattern[str] | re.Pattern[str] | PreTokenizer | None
"""A caller's `split=`: a name, a compiled pattern, another tokenizer's `split`, or None for no splitting."""
