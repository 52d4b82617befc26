"""The stages that rewrite text before it is split."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import regex

from workbench.kernels.jit import int64, kernel
from workbench.support.arrays import Array
from workbench.support.checks import one_of
from workbench.text.pipeline import old_unicode
from workbench.text.pipeline.block import Block
from workbench.text.pipeline.characters import N_CODES, after_spaces, before_spaces, char_end, codes_in, decode_before
from workbench.text.pipeline.charsmap import apply_charsmap
from workbench.text.pipeline.clusters import ATTACHES, CHANGES, INERT, PLAIN, map_clusters
from workbench.text.pipeline.stage import Sought, TextStage


@dataclass(frozen=True)
class _Form(TextStage):
    """One of Unicode's four normal forms, which the class is named after."""

    def apply(self, block: Block) -> Block:
        form: Any = self.kind
        return map_clusters(block, _form_roles(form), lambda text: unicodedata.normalize(form, text))

    def quickly(self, text: bytes) -> bytes | None:
        form: Any = self.kind
        is_normal = text.isascii() or unicodedata.is_normalized(form, text.decode(errors="surrogateescape"))
        return text if is_normal else None


class NFC(_Form): ...


class NFD(_Form): ...


class NFKC(_Form): ...


class NFKD(_Form): ...


@cache
def _form_roles(form: str) -> Array:
    roles = np.full(N_CODES, PLAIN, np.uint8)
    changing = codes_in(rf"\P{{{form}_QC=Yes}}")
    roles[changing] = CHANGES
    roles[codes_in(r"[\P{ccc=0}\p{NFC_QC=Maybe}]" if form.endswith("C") else r"\P{ccc=0}")] = ATTACHES
    decomposed: Any = form[:-1] + "D"
    firsts = [ord(unicodedata.normalize(decomposed, chr(code))[0]) for code in changing.tolist()]
    roles[changing[roles[firsts] == ATTACHES]] = ATTACHES
    roles[codes_in(rf"[\0\ud800-\udfff{old_unicode.NOT_NORMALIZED}]")] = INERT
    return roles


@cache
def _changing(members: str) -> Array:
    roles = np.full(N_CODES, INERT, np.uint8)
    roles[codes_in(members)] = CHANGES
    return roles


@dataclass(frozen=True)
class Lowercase(TextStage):
    """Each character on its own, so a sigma never becomes the final one."""

    def apply(self, block: Block) -> Block:
        return map_clusters(block, _changing(r"\p{Changes_When_Lowercased}"), str.lower)


@dataclass(frozen=True)
class StripAccents(TextStage):
    """Drops combining marks. An accent that is part of its letter stays, unless NFD comes first."""

    def apply(self, block: Block) -> Block:
        marks = rf"(?:(?![{old_unicode.LATER_MARKS}])[\p{{M}}{old_unicode.FORMER_MARKS}])"
        return map_clusters(block, _changing(marks), lambda text: "\0" * text.count("\0"))


@dataclass(frozen=True)
class Strip(TextStage):
    strip_left: bool = True
    strip_right: bool = True

    def apply(self, block: Block) -> Block:
        starts = np.column_stack([block.starts, block.ends]).ravel()  # for each segment, a span at either end
        stops = starts.copy()
        _widen_over_spaces(block.data, starts, stops, self.strip_left, self.strip_right)
        return block.without((starts, stops))


@kernel
def _widen_over_spaces(data: Array, starts: Array, stops: Array, strips_left: bool, strips_right: bool) -> None:
    for left in range(0, len(starts), 2):
        right = left + 1
        if strips_left:
            stops[left] = after_spaces(data, starts[left], stops[right])
        if strips_right:
            starts[right] = before_spaces(data, stops[left], stops[right])


@dataclass(frozen=True)
class Prepend(TextStage):
    prepend: str

    def apply(self, block: Block) -> Block:
        return prepended(block, np.arange(len(block.ends)), self.prepend)

    def quickly(self, text: bytes) -> bytes | None:
        return self.prepend.encode() + text


def prepended(block: Block, segments: Array, text: str) -> Block:
    """With a text before these segments. It stands for the character that follows it."""
    starts = block.starts[segments]
    first_ends = block.ends[segments]
    _to_first_ends(block.data, starts, first_ends)
    return block.replacing((starts, starts), segments, text.encode(), origins=(starts, first_ends))


@kernel
def _to_first_ends(data: Array, starts: Array, stops: Array) -> None:
    """Shortens each span to its first character."""
    for span in range(len(starts)):
        stops[span] = char_end(data, starts[span], stops[span])


@dataclass(frozen=True)
class Replace(TextStage):
    """The content stands for the last character that it replaces."""

    pattern: Sought
    content: str

    def apply(self, block: Block) -> Block:
        starts, stops, segments = self.pattern.matches(block)
        origin_starts = block.starts[segments]
        origin_stops = np.array(stops)
        _to_last_characters(block.data, origin_starts, origin_stops)
        return block.replacing((starts, stops), segments, self.content.encode(), (origin_starts, origin_stops))

    def quickly(self, text: bytes) -> bytes | None:
        what = self.pattern.what
        return text.replace(what.encode(), self.content.encode()) if isinstance(what, str) and what else None


@kernel
def _to_last_characters(data: Array, starts: Array, stops: Array) -> None:
    """Shortens each span to its last character. An empty one gets the character after it."""
    for span in range(len(starts)):
        if starts[span] < stops[span]:
            starts[span] = decode_before(data, starts[span], stops[span])[1]
        else:
            stops[span] = char_end(data, starts[span], int64(len(data)))


@dataclass(frozen=True)
class Precompiled(TextStage):
    """A SentencePiece model's own rules, in base64, applied by its library. `kept` lists texts to spare, in JSON."""

    precompiled_charsmap: str
    kept: str = "[]"

    def apply(self, block: Block) -> Block:
        return apply_charsmap(block, self.precompiled_charsmap, self.kept)

    def __str__(self) -> str:
        return self.kind


FOREIGN_KINDS = (NFC, NFD, NFKC, NFKD, Lowercase, StripAccents, Strip, Prepend, Replace)
KINDS = (*FOREIGN_KINDS, Precompiled)

NAMED: dict[str, TextStage] = {
    "nfc": NFC(),
    "nfd": NFD(),
    "nfkc": NFKC(),
    "nfkd": NFKD(),
    "lowercase": Lowercase(),
    "strip_accents": StripAccents(),
    "strip": Strip(),
}


Normalizer = str | Sequence[str | TextStage] | None
"""As a caller gives it: a name, several in a list or joined by "+", another tokenizer's `normalizer`, or None."""


def normalizers_of(normalizer: object) -> tuple[TextStage, ...]:
    """From a caller's `normalizer=`, checked."""
    if normalizer is None:
        return ()
    names = regex.split(r"\s*[+,]\s*", normalizer.strip()) if isinstance(normalizer, str) else normalizer
    if not isinstance(names, list | tuple):
        names = [names]
    return tuple(name if isinstance(name, TextStage) else _named(name) for name in names)


def _named(name: object) -> TextStage:
    return NAMED[one_of("normalizer", name.lower() if isinstance(name, str) else name, NAMED)]


def as_argument(normalizers: tuple[TextStage, ...]) -> str | tuple[TextStage, ...] | None:
    """The inverse of `normalizers_of`: names where all have one."""
    names = {stage: name for name, stage in NAMED.items()}
    if not names.keys() >= set(normalizers):
        return normalizers
    return "+".join(names[stage] for stage in normalizers) or None
