"""Normalizers: the stages that rewrite text before it is split.

Python does the Unicode mappings, but a kernel first picks out the few *clusters* that may change. A cluster is a
character together with the combining characters that attach to it.
"""

import base64
import json
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from operator import add, methodcaller
from typing import Any

import numpy as np
import regex

from workbench.kernels.intrinsics import load_word
from workbench.kernels.jit import int64, kernel
from workbench.kernels.utf8 import decode_at
from workbench.support.arrays import Array, byte_array
from workbench.support.checks import one_of
from workbench.support.extras import import_extra
from workbench.support.messages import Setting
from workbench.text.pipeline import unicode
from workbench.text.pipeline.block import Block
from workbench.text.pipeline.stage import PatternStage, ShortRewrite, TextStage
from workbench.text.pipeline.unicode import after_spaces, before_spaces, decode_before, look_up
from workbench.text.split.charsets import N_CODES, matched_by

# A table of uint8[N_CODES] gives each code point one of these roles in a mapping. A stray byte is inert.
_INERT = 0  # It is never part of a cluster.
_PLAIN = 1  # It stays as it is, unless something attaches to it.
_CHANGES = 2  # It may change.
_ATTACHES = 3  # It belongs to the cluster of the character before it.

_HIGH_BITS = ~0x7F7F7F7F7F7F7F7F  # the top bit of each of a word's eight bytes


@dataclass(frozen=True)
class _NormalForm(TextStage):
    """One of Unicode's four normal forms. Each subclass is named after its form."""

    spares_ascii = True

    def apply(self, block: Block) -> Block:
        form: Any = self.kind
        return _map_clusters(block, _roles_in_form(form), lambda text: unicodedata.normalize(form, text))

    def on_short_text(self) -> ShortRewrite:
        form: Any = self.kind
        return lambda text: text if unicodedata.is_normalized(form, text.decode(errors="surrogateescape")) else None


class NFC(_NormalForm): ...


class NFD(_NormalForm): ...


class NFKC(_NormalForm): ...


class NFKD(_NormalForm): ...


@dataclass(frozen=True)
class Lowercase(TextStage):
    """A normalizer that lowers each character on its own, so that a sigma never becomes the final one."""

    def apply(self, block: Block) -> Block:
        return _map_clusters(block, _roles_changing(r"\p{Changes_When_Lowercased}"), str.lower)


@dataclass(frozen=True)
class StripAccents(TextStage):
    """A normalizer that drops combining marks. An accent that is part of its letter stays, unless NFD comes first."""

    def apply(self, block: Block) -> Block:
        marks = rf"(?:(?![{unicode.LATER_MARKS}])[\p{{M}}{unicode.FORMER_MARKS}])"
        return _map_clusters(block, _roles_changing(marks), lambda text: "\0" * text.count("\0"))


@dataclass(frozen=True)
class Strip(TextStage):
    """A normalizer that drops the white space at the ends of each segment."""

    strip_left: bool = True
    strip_right: bool = True

    def apply(self, block: Block) -> Block:
        starts = np.column_stack([block.starts, block.ends]).ravel()  # an empty span at either end of each segment
        stops = starts.copy()
        _widen_over_spaces(block.data, starts, stops, self.strip_left, self.strip_right)
        return block.without((starts, stops))


@kernel
def _widen_over_spaces(data: Array, starts: Array, stops: Array, strips_left: bool, strips_right: bool) -> None:
    """Widen the empty spans at the two ends of each segment over its white space."""
    for left in range(0, len(starts), 2):
        right = left + 1
        if strips_left:
            stops[left] = after_spaces(data, starts[left], stops[right])
        if strips_right:
            starts[right] = before_spaces(data, stops[left], stops[right])


@dataclass(frozen=True)
class Prepend(TextStage):
    """A normalizer that puts a text before each segment. That has the offsets of the character after it."""

    prepend: str

    def apply(self, block: Block) -> Block:
        return self.apply_to(block, np.arange(len(block.ends)))

    def apply_to(self, block: Block, segments: Array) -> Block:
        """Put the text before these segments only."""
        starts = block.starts[segments]
        first_ends = block.ends[segments]
        _to_first_characters(block.data, starts, first_ends)
        return block.replacing((starts, starts), segments, self.prepend.encode(), origins=(starts, first_ends))

    def on_short_text(self) -> ShortRewrite:
        return partial(add, self.prepend.encode())


@kernel
def _to_first_characters(data: Array, starts: Array, stops: Array) -> None:
    """Shorten each span to its first character."""
    for span in range(len(starts)):
        stops[span] = decode_at(data, starts[span], stops[span])[1]


@dataclass(frozen=True)
class Replace(PatternStage):
    """A normalizer that puts `content` in place of each match. That has the offsets of the match's last character."""

    content: str

    def apply(self, block: Block) -> Block:
        starts, stops, segments = self.matches(block)
        origin_starts = block.starts[segments]
        origin_stops = np.array(stops)
        _to_last_characters(block.data, origin_starts, origin_stops)
        return block.replacing((starts, stops), segments, self.content.encode(), (origin_starts, origin_stops))

    def on_short_text(self) -> ShortRewrite | None:
        if isinstance(self.pattern, str) and self.pattern:
            return methodcaller("replace", self.pattern.encode(), self.content.encode())
        return None


@kernel
def _to_last_characters(data: Array, starts: Array, stops: Array) -> None:
    """Shorten each span to its last character. An empty one gets the character after it."""
    for span in range(len(starts)):
        if starts[span] < stops[span]:
            starts[span] = decode_before(data, starts[span], stops[span])[1]
        else:
            stops[span] = decode_at(data, starts[span], int64(len(data)))[1]


@dataclass(frozen=True)
class Precompiled(TextStage):
    """A SentencePiece model's own normalization rules, which its library applies for us."""

    precompiled_charsmap: str  # the rules, in base64
    kept: str = "[]"  # a JSON list of the texts that the rules must spare

    def apply(self, block: Block) -> Block:
        normalize = _sentencepiece_normalizer(self.precompiled_charsmap, self.kept).normalize
        texts = []
        origins = [np.zeros(0, np.int64)]
        for start, segment in zip(block.starts.tolist(), block.segments(), strict=True):
            text = normalize(segment)
            offsets = range(len(text)) if text == segment else normalize(segment, with_offsets=True)[1][: len(text)]
            texts.append(text)
            origins.append(start + np.array(offsets, np.int64))
        return _with_data(block, byte_array(b"".join(texts)), np.concatenate(origins))

    def __str__(self) -> str:
        return self.kind


@lru_cache(maxsize=4)
def _sentencepiece_normalizer(charsmap: str, kept: str) -> Any:
    """Make a model that has these rules, and leaves white space to the stages that follow."""
    model = import_extra("sentencepiece.sentencepiece_model_pb2", "sentencepiece").ModelProto()
    model.trainer_spec.model_type = model.trainer_spec.BPE
    model.pieces.add(piece="\ufffd<unk>", type="UNKNOWN")
    for text in json.loads(kept):
        model.pieces.add(piece=text, type="USER_DEFINED")
    spec = model.normalizer_spec
    spec.precompiled_charsmap = base64.b64decode(charsmap)
    spec.add_dummy_prefix = spec.remove_extra_whitespaces = spec.escape_whitespaces = False
    return import_extra("sentencepiece", "sentencepiece").SentencePieceProcessor(model_proto=model.SerializeToString())


def _with_data(block: Block, new: Array, origins: Array) -> Block:
    """Return the block with `new` as its data. `origins` gives the start of the old text that each new byte replaces.

    Each stretch from one origin to the next is an edit, unless it is as it was.
    """
    starts = np.union1d(origins, block.starts)
    stops = np.append(starts[1:], len(block.data))[: len(starts)]
    stretches = np.searchsorted(starts, origins)  # the stretch of each new byte
    sizes = np.bincount(stretches, minlength=len(starts))
    old_places = origins + np.arange(len(new)) - np.searchsorted(origins, origins)
    is_changed = sizes != stops - starts
    is_changed[stretches[new != block.data.take(old_places, mode="clip")]] = True
    starts = starts[is_changed]
    contents = byte_array(new[is_changed[stretches]].tobytes())
    return block.edited((starts, stops[is_changed]), block.segments_at(starts), contents, sizes[is_changed])


KINDS = (NFC, NFD, NFKC, NFKD, Lowercase, StripAccents, Strip, Prepend, Replace, Precompiled)

NAMED: dict[str, TextStage] = {
    "nfc": NFC(),
    "nfd": NFD(),
    "nfkc": NFKC(),
    "nfkd": NFKD(),
    "lowercase": Lowercase(),
    "strip_accents": StripAccents(),
    "strip": Strip(),
}
"""The normalizers that a caller can ask for by name."""

NormalizerLike = str | Sequence[str | TextStage] | None
"""A caller's `normalizer=`: a name, several in a list or joined by "+", another tokenizer's `normalizer`, or None."""


def parse_normalizer(normalizer: object) -> tuple[TextStage, ...]:
    """Check a caller's `normalizer=`, and return its stages."""
    if normalizer is None:
        return ()
    names = regex.split(r"\s*[+,]\s*", normalizer.strip()) if isinstance(normalizer, str) else normalizer
    if not isinstance(names, list | tuple):
        names = [names]
    return tuple(name if isinstance(name, TextStage) else _named(name) for name in names)


def _named(name: object) -> TextStage:
    return NAMED[one_of(Setting("normalizer"), name.lower() if isinstance(name, str) else name, NAMED)]


def normalizer_argument(normalizers: tuple[TextStage, ...]) -> str | tuple[TextStage, ...] | None:
    """Return the `normalizer=` that gives these stages: their names, if they all have one."""
    names = {stage: name for name, stage in NAMED.items()}
    if not names.keys() >= set(normalizers):
        return normalizers
    return "+".join(names[stage] for stage in normalizers) or None


@cache
def _roles_in_form(form: str) -> Array:
    """Return the table of roles for a normal form."""
    roles = np.full(N_CODES, _PLAIN, np.uint8)
    changing = np.flatnonzero(matched_by(rf"\P{{{form}_QC=Yes}}").mask())
    roles[changing] = _CHANGES
    combining = r"[\P{ccc=0}\p{NFC_QC=Maybe}]" if form.endswith("C") else r"\P{ccc=0}"
    roles[matched_by(combining).mask()] = _ATTACHES
    decomposed: Any = form[:-1] + "D"
    firsts = [ord(unicodedata.normalize(decomposed, chr(code))[0]) for code in changing.tolist()]
    roles[changing[roles[firsts] == _ATTACHES]] = _ATTACHES  # These decompose to something that attaches.
    roles[matched_by(rf"[\0\ud800-\udfff{unicode.NOT_NORMALIZED}]").mask()] = _INERT
    return roles


@cache
def _roles_changing(members: str) -> Array:
    """Return the table of roles for a mapping that changes each member of a class on its own."""
    roles = np.full(N_CODES, _INERT, np.uint8)
    roles[matched_by(members).mask()] = _CHANGES
    return roles


def _map_clusters(block: Block, roles: Array, mapping: Callable[[str], str]) -> Block:
    """Map the clusters that may change. `mapping` is given them all with a NUL after each, and must keep the NULs."""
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
    """Fill `starts` and `stops` with the clusters that may change, and return their number."""
    ascii_stays = True
    for byte in range(0x80):
        ascii_stays &= roles[byte] < _CHANGES
    n_found = 0
    at = int64(0)
    for stop in ends:
        base = -1  # the start of the cluster that the next character may attach to
        while at < stop:
            while ascii_stays and at + 8 <= stop and load_word(data, at) & _HIGH_BITS == 0:
                at += 7  # The eighth may be a cluster's base.
            code, end = decode_at(data, at, stop)
            role = look_up(roles, code)
            if role != _ATTACHES or base < 0:
                base = -1 if role == _INERT else at
            if role >= _CHANGES:
                if n_found == 0 or starts[n_found - 1] != base:
                    starts[n_found] = base
                    n_found += 1
                stops[n_found - 1] = end
            at = end
    return n_found


@kernel
def _list_clusters(data: Array, starts: Array, stops: Array, listed: Array) -> None:
    """Copy the clusters to `listed`, which is all zeros, leaving a NUL after each."""
    n_written = 0
    for cluster in range(len(starts)):
        for at in range(starts[cluster], stops[cluster]):
            listed[n_written] = data[at]
            n_written += 1
        n_written += 1


@kernel
def _compare_clusters(data: Array, starts: Array, mapped: Array, sizes: Array, is_changed: Array) -> None:
    """Set `is_changed` for the clusters that kept their size, but not their bytes."""
    mapped_start = 0
    for cluster in range(len(starts)):
        if not is_changed[cluster]:
            for at in range(sizes[cluster]):
                is_changed[cluster] |= data[starts[cluster] + at] != mapped[mapped_start + at]
        mapped_start += sizes[cluster] + 1
