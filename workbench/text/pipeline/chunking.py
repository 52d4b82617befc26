"""Cutting a long document into stream_chunks that give the pieces of the whole, so that it is never held."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from workbench.support.utf8 import utf8
from workbench.text.pipeline.pipeline import Pipeline

_LONE_SPACE = re.compile(rb"(?<=\S) (?=\S)")
_WINDOW_BYTES = 256  # on either side of a cut that is tried out, beyond the longest added token
_LONGEST_CHAR_BYTES = 4
_MAX_TRIALS = 8  # for each fragment that is read


class TextChunk(NamedTuple):
    text: bytes
    n_bytes: int  # of the document, with a space that was dropped because the pipeline puts it back
    group: str
    is_last: bool  # of its document


def stream_chunks(pipeline: Pipeline, fragments: Iterable[tuple[str, str | bytes, bool]]) -> Iterator[TextChunk]:
    held = bytearray()
    n_searched = 0
    margin = _margin(pipeline)
    for group, text, is_last in fragments:
        data = utf8(text)
        if is_last and not held:
            yield TextChunk(data, len(data), group, True)
            continue
        held += data
        cut, rest = (len(held), len(held)) if is_last else _safe_cut(pipeline, held, n_searched, len(held) - margin)
        if cut:
            yield TextChunk(bytes(memoryview(held)[:cut]), rest, group, is_last)
            del held[:rest]
        n_searched = max(len(held) - margin - 1, 0)


def find_safe_cut(pipeline: Pipeline, window: bytes) -> tuple[int, int]:
    """For some bytes from anywhere in a document: where a portion can end and the rest can start, or zeros."""
    margin = _margin(pipeline) + _LONGEST_CHAR_BYTES
    return _safe_cut(pipeline, bytearray(window), margin, len(window) - margin)


def _is_proven(pipeline: Pipeline) -> bool:
    """Whether the pattern's own word on a cut is enough."""
    return not pipeline.normalizers and pipeline.pre_tokenizer.pattern is not None


def _margin(pipeline: Pipeline) -> int:
    longest = max(cutter.longest for cutter in pipeline.token_matchers)
    return longest + (1 if _is_proven(pipeline) else _WINDOW_BYTES)


def _safe_cut(pipeline: Pipeline, held: bytearray, low: int, high: int) -> tuple[int, int]:
    """Where a portion can end and the rest can start, or zeros."""
    places = (place for place in _candidates(pipeline, held, low, high) if _spares_tokens(pipeline, held, place))
    if _is_proven(pipeline):
        place = next(places, 0)
        return place, place
    for place in islice(places, _MAX_TRIALS):
        for rest in (place, place + 1) if held[place] == ord(" ") else (place,):
            if _changes_nothing(pipeline, held, place, rest):
                return place, rest
    return 0, 0


def _candidates(pipeline: Pipeline, held: bytearray, low: int, high: int) -> Iterator[int]:
    """Places in (low, high], the last first."""
    pattern = pipeline.pre_tokenizer.pattern
    if pattern is None:
        if pipeline.pre_tokenizer.steps and high > low:
            yield from reversed([space.start() for space in _LONE_SPACE.finditer(held, max(low, high - 4096), high)])
        return
    while place := pattern.last_safe_cut(np.frombuffer(memoryview(held).toreadonly(), np.uint8), low, high):
        yield place
        high = place - 1


def _spares_tokens(pipeline: Pipeline, held: bytearray, place: int) -> bool:
    if pipeline.strips_spaces:
        last_char = held[max(place - 4, 0) : place].decode(errors="ignore")[-1:]
        if last_char.isspace():
            return False
    return not any(cutter.is_near(held, place) for cutter in pipeline.token_matchers)


def _changes_nothing(pipeline: Pipeline, held: bytearray, place: int, rest: int) -> bool:
    """Tried on two windows, so that a stage that counts characters from the start does not pass by luck."""
    margin = _margin(pipeline)
    after = bytes(held[place : place + margin])
    for start in (place - margin, place - margin + 1):
        before = bytes(held[max(start, 0) : place])
        whole = pipeline.pieces([before + after])
        parts = pipeline.pieces([before, after[rest - place :]])
        if whole.segments() != parts.segments() or whole.n_added != parts.n_added:
            return False
    return True
