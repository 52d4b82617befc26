"""Patterns in the `regex` package: compiling them within limits, and running those that no automaton can."""

import pickle
import re
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from itertools import product

import numpy as np
import regex

from workbench.support.arrays import Array
from workbench.support.limits import MAX_PATTERN_REPEATS, MAX_PATTERN_SIZE
from workbench.text.split import tree
from workbench.text.split.automaton import Matches
from workbench.text.split.charsets import Chars
from workbench.text.split.regex_dialect import parse_regex
from workbench.text.split.tree import Node, Repeat

_LEAST_SECONDS = 1.0
_SECONDS_PER_BYTE = 1e-5  # some fifty times what an ordinary pattern takes
_SCOPED_FLAGS = {"i": regex.I, "m": regex.M, "s": regex.S, "x": regex.X, "f": regex.F, "w": regex.W}


def compile_pattern(
    text: str, flags: int = 0, lists: Mapping[str, Collection[str]] | None = None
) -> regex.Pattern[str]:
    """Compile a pattern with `regex`. Raise ValueError if it is invalid, or would take too much memory."""
    check_size(text, parse_regex(text, flags))
    try:
        return regex.compile(text, flags, **(lists or {}))  # type: ignore[arg-type]
    except Exception as error:  # noqa: BLE001  # Its parser lets KeyError, AttributeError and others through.
        raise ValueError(f"the split pattern {text!r:.200} is not a valid regex: {error}") from None


def check_size(text: str, root: Node) -> None:
    """Refuse a pattern that is too large once `regex` has written out its repeats.

    It makes as many copies as a repeat's least count, and one more for the rest.
    """
    if _n_repeats(root) > MAX_PATTERN_REPEATS:
        raise ValueError(
            f"the split pattern {text!r:.200} counts out more than {MAX_PATTERN_REPEATS:,} repeats; use lower counts"
        )
    if _size(root) > MAX_PATTERN_SIZE:
        raise ValueError(
            f"the split pattern {text!r:.200} is longer than {MAX_PATTERN_SIZE:,} characters with its repeats "
            "written out; use lower counts, or nest fewer repeats"
        )


def _n_repeats(node: Node) -> int:
    inner = max(map(_n_repeats, tree.children(node)), default=1)
    return inner * max(node.least, 1) if isinstance(node, Repeat) else inner


def _size(node: Node) -> int:
    if isinstance(node, Chars):
        return 1 + min(len(node.spelling), len(node.edges) // 2) // 8  # The members of a class are cheaper.
    inner = sum(map(_size, tree.children(node)))
    return 4 + (inner * (node.least + 1) if isinstance(node, Repeat) else inner)


def initial_flags(compiled: regex.Pattern[str]) -> int:
    """Return the flags that a pattern was compiled with. It reports those in force at its end: `a(?i)b` reports I."""
    reported = int(compiled.flags)
    letters = "".join(re.findall(r"(?!^)\(\?([\w\s-]+)\)", compiled.pattern))
    changed = [flag for letter, flag in _SCOPED_FLAGS.items() if letter in letters]
    if not changed:
        return reported
    fingerprint = _fingerprint(compiled)
    for toggled in product(*((0, flag) for flag in changed)):
        flags = int(reported ^ sum(toggled))
        for stated in (flags & ~(regex.UNICODE | regex.ASCII), flags):
            with suppress(ValueError):
                if _fingerprint(compile_pattern(compiled.pattern, stated, compiled.named_lists)) == fingerprint:
                    return flags
    raise ValueError(
        f"the split pattern {compiled.pattern!r:.200} changes flags midway; give each a group, as in (?i:...)"
    )


def _fingerprint(compiled: regex.Pattern[str]) -> list[int]:
    """Return something that stands for a pattern's compiled code, whose order varies."""
    return sorted(pickle.dumps(compiled))


def find_matches(compiled: regex.Pattern[str], shown: str, data: Array, segment_ends: Array) -> Matches:
    """Find the matches in each segment. If that takes too long, raise a ValueError that names the pattern `shown`."""
    allowed = _LEAST_SECONDS + _SECONDS_PER_BYTE * len(data)
    deadline = time.thread_time() + allowed
    found = [np.zeros((0, 3), np.int64)]
    start = 0
    for segment, stop in enumerate(segment_ends.tolist()):
        if start == stop:
            continue
        text = data[start:stop].tobytes().decode(errors="surrogateescape")
        spans = _spans(compiled, text, deadline)
        if spans is None:
            raise ValueError(
                f"the split pattern {shown!r:.200} needs more than {allowed:.0f} s, or all memory, for {len(data):,} "
                f"bytes of text, and was stopped in {text!r:.60}; make its repeats possessive, as in (a|aa)++"
            )
        spans = _without_touching_empties(spans)
        if len(text) < stop - start:
            spans = _byte_offsets(text)[spans]
        found.append(np.column_stack([start + spans, np.full(len(spans), segment)]))
        start = stop
    starts, stops, segments = np.concatenate(found).T.copy()
    return starts, stops, segments


def _spans(compiled: regex.Pattern[str], text: str, deadline: float) -> Array | None:
    """Return the matches' spans as int64[matches, 2], or None if time or memory runs out.

    The deadline is in this thread's time. The timeout of `regex` counts that of all threads, so it may come too soon.
    """
    patience = 1
    while (seconds := deadline - time.thread_time()) > 0:
        matches = compiled.finditer(text, concurrent=False, timeout=seconds * patience)
        started = time.thread_time()
        try:
            return np.fromiter((edge for match in matches for edge in match.span()), np.int64).reshape(-1, 2)
        except MemoryError:
            return None
        except TimeoutError:
            spent = time.thread_time() - started
            if spent > seconds / 2:
                return None
            deadline += spent
            patience *= 2
    return None


def _without_touching_empties(spans: Array) -> Array:
    starts, stops = spans.T
    touches = np.zeros(len(spans), np.bool_)
    touches[1:] |= starts[1:] == stops[:-1]
    touches[:-1] |= stops[:-1] == starts[1:]
    return spans[(starts < stops) | ~touches]


def _byte_offsets(text: str) -> Array:
    """Return the offset in UTF-8 of each character of a text, and of its end."""
    codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
    widths = np.searchsorted([0, 0x80, 0x800, 0x10000], codes, "right")
    widths[(codes >= 0xDC80) & (codes <= 0xDCFF)] = 1  # an escaped stray byte
    return np.concatenate([[0], np.cumsum(widths)])
