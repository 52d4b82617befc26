"""Cutting a long document into chunks that give the pieces of the whole, so that it is never held in memory.

A lone split pattern can prove that a cut is safe. With other stages, a cut is tried out on the text around it.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from workbench.support.threads import batched
from workbench.support.utf8 import utf8
from workbench.text.pipeline.pipeline import Pipeline

_LONE_SPACE = re.compile(rb"(?<=\S) (?=\S)")
_SEARCHED_BYTES = 4096  # how far back a lone space is looked for
_WINDOW_BYTES = 256  # the text on either side of a cut that is tried out, beyond the longest added token
_LONGEST_CHAR_BYTES = 4
_MAX_TRIALS = 8  # the cuts that are tried out for each fragment that is read


TextChunk = tuple[str, bytes, bool, int]
"""A document, or a part of one that can go through the pipeline on its own. There may be millions, so it is plain.

It has a group, a text, whether that ends a document, and how many spaces were dropped after it, since the pipeline
puts them back.
"""


def stream_chunks(pipeline: Pipeline, fragments: Iterable[tuple[str, str, bool]]) -> Iterator[TextChunk]:
    """Regroup text, as it was read, into chunks. A fragment is a group, some text, and whether that ends a document."""
    held = bytearray()
    n_searched = 0
    margin = _margin(pipeline)
    for group, text, is_last in fragments:
        data = utf8(text)
        if is_last and not held:
            yield group, data, True, 0
            continue
        held += data
        cut, rest = (len(held), len(held)) if is_last else _safe_cut(pipeline, held, n_searched, len(held) - margin)
        if cut:
            yield group, bytes(memoryview(held)[:cut]), is_last, rest - cut
            del held[:rest]
        n_searched = max(len(held) - margin - 1, 0)


def chunk_batches(
    pipeline: Pipeline, fragments: Iterable[tuple[str, str, bool]], size: int
) -> Iterator[list[TextChunk]]:
    """Yield the chunks in lists of about so many bytes."""
    return batched(stream_chunks(pipeline, fragments), lambda chunk: len(chunk[1]), size)


def find_safe_cut(pipeline: Pipeline, window: bytes) -> tuple[int, int]:
    """Given some bytes from anywhere in a document, return where a chunk can end and the rest can start, or zeros."""
    margin = _margin(pipeline) + _LONGEST_CHAR_BYTES
    return _safe_cut(pipeline, bytearray(window), margin, len(window) - margin)


def _is_proven(pipeline: Pipeline) -> bool:
    """Tell whether a cut that the split pattern calls safe needs no trial."""
    return not pipeline.normalizers and pipeline.pre_tokenizer.pattern is not None


def _margin(pipeline: Pipeline) -> int:
    """Return how many bytes must be known after a place to judge a cut there."""
    longest = max(matcher.longest for matcher in pipeline.token_matchers)
    return longest + (1 if _is_proven(pipeline) else _WINDOW_BYTES)


def _safe_cut(pipeline: Pipeline, held: bytearray, low: int, high: int) -> tuple[int, int]:
    """Return a place in (low, high] where a chunk can end, and where the rest then starts; or zeros."""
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
    """Yield the places in (low, high] that may be safe, the last first."""
    pattern = pipeline.pre_tokenizer.pattern
    if pattern is None:
        if pipeline.pre_tokenizer.steps and high > low:
            spaces = _LONE_SPACE.finditer(held, max(low, high - _SEARCHED_BYTES), high)
            yield from reversed([space.start() for space in spaces])
        return
    while place := pattern.last_safe_cut(np.frombuffer(memoryview(held).toreadonly(), np.uint8), low, high):
        yield place
        high = place - 1


def _spares_tokens(pipeline: Pipeline, held: bytearray, place: int) -> bool:
    """Tell whether a cut keeps clear of every added token, and of the white space that one may swallow."""
    if pipeline.strips_spaces:
        last_char = held[max(place - _LONGEST_CHAR_BYTES, 0) : place].decode(errors="ignore")[-1:]
        if last_char.isspace():
            return False
    return not any(matcher.is_near(held, place) for matcher in pipeline.token_matchers)


def _changes_nothing(pipeline: Pipeline, held: bytearray, place: int, rest: int) -> bool:
    """Try out a cut on two windows, so that a stage that counts characters from the start does not pass by luck."""
    margin = _margin(pipeline)
    after = bytes(held[place : place + margin])
    for start in (place - margin, place - margin + 1):
        before = bytes(held[max(start, 0) : place])
        whole = pipeline.pieces([before + after])
        parts = pipeline.pieces([before, after[rest - place :]])
        if whole.segments() != parts.segments() or whole.n_added != parts.n_added:
            return False
    return True
