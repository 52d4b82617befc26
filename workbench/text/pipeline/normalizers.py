"""The stages that rewrite text before it is split."""

import base64
import json
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np
import regex

from workbench.kernels.intrinsics import load_word
from workbench.kernels.jit import int64, kernel
from workbench.kernels.utf8 import decode_at
from workbench.support.arrays import Array, byte_array
from workbench.support.checks import one_of
from workbench.support.extras import import_extra
from workbench.text.pipeline import unicode
from workbench.text.pipeline.block import Block
from workbench.text.pipeline.stage import TextStage, find_matches
from workbench.text.pipeline.unicode import (
    N_CODES,
    after_spaces,
    before_spaces,
    char_end,
    codes_in,
    decode_before,
    look_up,
)
from workbench.text.split.pattern import Pattern


@dataclass(frozen=True)
class _Form(TextStage):
    """One of Unicode's four normal forms, which the class is named after."""

    def apply(self, block: Block) -> Block:
        form: Any = self.kind
        return map_clusters(block, _form_roles(form), lambda text: unicodedata.normalize(form, text))

    def apply_short(self, text: bytes) -> bytes | None:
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
    roles[codes_in(rf"[\0\ud800-\udfff{unicode.NOT_NORMALIZED}]")] = INERT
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
        marks = rf"(?:(?![{unicode.LATER_MARKS}])[\p{{M}}{unicode.FORMER_MARKS}])"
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

    def apply_short(self, text: bytes) -> bytes | None:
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

    pattern: str | Pattern
    content: str

    def apply(self, block: Block) -> Block:
        starts, stops, segments = find_matches(self.pattern, block)
        origin_starts = block.starts[segments]
        origin_stops = np.array(stops)
        _to_last_characters(block.data, origin_starts, origin_stops)
        return block.replacing((starts, stops), segments, self.content.encode(), (origin_starts, origin_stops))

    def apply_short(self, text: bytes) -> bytes | None:
        what = self.pattern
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
    """A SentencePiece model's own rules, in base64, apply_stages by its library. `kept` lists texts to spare, in JSON."""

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


NormalizerLike = str | Sequence[str | TextStage] | None
"""As a caller gives it: a name, several in a list or joined by "+", another tokenizer's `normalizer`, or None."""


def parse_normalizer(normalizer: object) -> tuple[TextStage, ...]:
    """From a caller's `normalizer=`, checked."""
    if normalizer is None:
        return ()
    names = regex.split(r"\s*[+,]\s*", normalizer.strip()) if isinstance(normalizer, str) else normalizer
    if not isinstance(names, list | tuple):
        names = [names]
    return tuple(name if isinstance(name, TextStage) else _named(name) for name in names)


def _named(name: object) -> TextStage:
    return NAMED[one_of("normalizer", name.lower() if isinstance(name, str) else name, NAMED)]


def normalizer_argument(normalizers: tuple[TextStage, ...]) -> str | tuple[TextStage, ...] | None:
    """The inverse of `parse_normalizer`: names where all have one."""
    names = {stage: name for name, stage in NAMED.items()}
    if not names.keys() >= set(normalizers):
        return normalizers
    return "+".join(names[stage] for stage in normalizers) or None


# A table gives each code point one of these roles. A stray byte is inert.
INERT = 0  # is never part of a cluster
PLAIN = 1  # stays as it is, unless something attaches to it
CHANGES = 2
ATTACHES = 3  # belongs to the cluster of the character before it

_HIGH_BITS = ~0x7F7F7F7F7F7F7F7F  # of a word's eight bytes


def map_clusters(block: Block, roles: Array, mapping: Callable[[str], str]) -> Block:
    """`mapping` is given the clusters with a NUL after each, and must keep those."""
    starts = np.empty(len(block.data), np.int64)
    stops = np.empty(len(block.data), np.int64)
    n_clusters = _find_clusters(block.data, block.ends, roles, starts, stops)
    if n_clusters == 0:
        return block
    starts = starts[:n_clusters]
    stops = stops[:n_clusters]
    listed = np.zeros((stops - starts).sum() + n_clusters, np.uint8)
    _list_clusters(block.data, starts, stops, listed)
    text = listed.tobytes().decode()
    mapped_text = mapping(text)
    if mapped_text == text:
        return block
    mapped = byte_array(mapped_text.encode())
    sizes = np.diff(np.flatnonzero(mapped == 0), prepend=-1) - 1
    is_changed = sizes != stops - starts
    _compare_clusters(block.data, starts, mapped, sizes, is_changed)
    contents = byte_array(mapped[np.repeat(is_changed, sizes + 1) & (mapped != 0)].tobytes())
    starts = starts[is_changed]
    return block.edited((starts, stops[is_changed]), block.segments_at(starts), contents, sizes[is_changed])


@kernel
def _find_clusters(data: Array, ends: Array, roles: Array, starts: Array, stops: Array) -> int:
    """Fills in `starts` and `stops`, and returns how many there are."""
    ascii_stays = True
    for byte in range(0x80):
        ascii_stays &= roles[byte] < CHANGES
    n_found = 0
    at = int64(0)
    for stop in ends:
        base = -1  # where the cluster would start that the next character may attach to
        while at < stop:
            while ascii_stays and at + 8 <= stop and load_word(data, at) & _HIGH_BITS == 0:
                at += 7  # the eighth may be a cluster's base
            code, end = decode_at(data, at, stop)
            role = look_up(roles, code)
            if role != ATTACHES or base < 0:
                base = -1 if role == INERT else at
            if role >= CHANGES:
                if n_found == 0 or starts[n_found - 1] != base:
                    starts[n_found] = base
                    n_found += 1
                stops[n_found - 1] = end
            at = end
    return n_found


@kernel
def _list_clusters(data: Array, starts: Array, stops: Array, listed: Array) -> None:
    n_written = 0
    for cluster in range(len(starts)):
        for at in range(starts[cluster], stops[cluster]):
            listed[n_written] = data[at]
            n_written += 1
        n_written += 1


@kernel
def _compare_clusters(data: Array, starts: Array, mapped: Array, sizes: Array, is_changed: Array) -> None:
    """Sets `is_changed` for the clusters that kept their size, but not their bytes."""
    mapped_start = 0
    for cluster in range(len(starts)):
        if not is_changed[cluster]:
            for at in range(sizes[cluster]):
                is_changed[cluster] |= data[starts[cluster] + at] != mapped[mapped_start + at]
        mapped_start += sizes[cluster] + 1


def apply_charsmap(block: Block, charsmap: str, kept: str) -> Block:
    normalizer = _normalizer(charsmap, kept)
    texts = []
    origins = [np.zeros(0, np.int64)]  # by new byte, where the old text starts that it replaces
    for start, segment in zip(block.starts.tolist(), block.segments(), strict=True):
        text = normalizer.normalize(segment)
        texts.append(text)
        own = range(len(text)) if text == segment else normalizer.normalize(segment, with_offsets=True)[1][: len(text)]
        origins.append(start + np.array(own, np.int64))
    return _edited(block, byte_array(b"".join(texts)), np.concatenate(origins))


def _edited(block: Block, new: Array, origins: Array) -> Block:
    """Each stretch from one origin to the next is an edit, unless it is as it was."""
    starts = np.union1d(origins, block.starts)
    stops = np.append(starts[1:], len(block.data))[: len(starts)]
    stretches = np.searchsorted(starts, origins)  # by new byte
    sizes = np.bincount(stretches, minlength=len(starts))
    old_places = origins + np.arange(len(new)) - np.searchsorted(origins, origins)
    is_changed = sizes != stops - starts
    is_changed[stretches[new != block.data.take(old_places, mode="clip")]] = True
    starts = starts[is_changed]
    contents = byte_array(new[is_changed[stretches]].tobytes())
    return block.edited((starts, stops[is_changed]), block.segments_at(starts), contents, sizes[is_changed])


@lru_cache(maxsize=4)
def _normalizer(charsmap: str, kept: str) -> Any:
    """A model that has these rules, and leaves white space to the stages that follow."""
    model = import_extra("sentencepiece.sentencepiece_model_pb2", "sentencepiece").ModelProto()
    model.trainer_spec.model_type = model.trainer_spec.BPE
    model.pieces.add(piece="\ufffd<unk>", type="UNKNOWN")
    for text in json.loads(kept):
        model.pieces.add(piece=text, type="USER_DEFINED")
    spec = model.normalizer_spec
    spec.precompiled_charsmap = base64.b64decode(charsmap)
    spec.add_dummy_prefix = spec.remove_extra_whitespaces = spec.escape_whitespaces = False
    return import_extra("sentencepiece", "sentencepiece").SentencePieceProcessor(model_proto=model.SerializeToString())


from workbench.text.pipeline.normalizers import NormalizerLike as Normalizer  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.text.pipeline.normalizers import normalizer_argument as as_argument  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.text.pipeline.normalizers import parse_normalizer as normalizers_of  # MOVED  # noqa  # fmt: skip  # isort: skip
