"""Splitting text into the pieces that merges stay inside."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import regex

from workbench.support.checks import MAX_PATTERN_REPEATS, Array, ends_of, whole_number
from workbench.text.corpus.sources import Fragment
from workbench.text.patterns import scanning as scanner
from workbench.text.pipeline.added_tokens import SpecialCutter, utf8

Split = str | regex.Pattern[str] | re.Pattern[str] | None

_O200K_UPPER, _O200K_LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_O200K_PREFIX, _O200K_SUFFIX = r"[^\r\n\p{L}\p{N}]?", r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"

# In the order of the scanner's modes, and written so that every regex engine reads them alike.
PATTERNS = {
    "gpt2": r"'(?:[sdmt]|ll|ve|re)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
    "gpt2-digits": r"'(?:[sdmt]|ll|ve|re)| ?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+|\s+(?![^\s\p{N}])|\s",
    "cl100k": r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}| ?[^\s\p{L}\p{N}]++[\r\n]*+"
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s",
    "o200k": rf"{_O200K_PREFIX}{_O200K_UPPER}*{_O200K_LOWER}+{_O200K_SUFFIX}"
    rf"|{_O200K_PREFIX}{_O200K_UPPER}+{_O200K_LOWER}*{_O200K_SUFFIX}"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    "ascii": r"'(?:[sSdDmMtT]|[lL][lL]|[vVrR][eE])| *[0-9A-Za-z\P{ASCII}]+| *[^ 0-9A-Za-z\P{ASCII}]+| +",
}
BLOCK_BYTES = 1 << 18
INHERITED: Any = type("Inherited", (), {"__repr__": lambda self: "<inherited>"})()
"""The default of an argument for which None has a meaning of its own."""


def byte_array(data: bytes) -> Array:
    """Always read-only, so that each kernel is compiled once."""
    return np.frombuffer(data, np.uint8)


class Splitter:
    def __init__(self, split: Split) -> None:
        if isinstance(split, re.Pattern):
            split = regex.compile(
                split.pattern, sum(getattr(regex, flag.name or "") for flag in re.RegexFlag(split.flags))
            )
        if not (split is None or split in list(PATTERNS) or isinstance(getattr(split, "pattern", None), str)):
            raise ValueError(
                f"split is {split!r:.60}; choose one of {', '.join(PATTERNS)}, None, or a regex.compile(...) pattern"
            )
        if isinstance(split, regex.Pattern):
            _check_repeats(split.pattern)  # or it could be saved, and not loaded
            if split.flags & regex.REVERSE:
                raise ValueError("a split pattern cannot search in reverse")
        self.split = split
        self._mode = list(PATTERNS).index(split) if isinstance(split, str) else None

    def to_json(self) -> Any:
        custom = isinstance(self.split, regex.Pattern)
        return {"pattern": self.split.pattern, "flags": int(self.split.flags)} if custom else self.split  # type: ignore[union-attr]

    @classmethod
    def from_json(cls, saved: Any) -> "Splitter":
        if isinstance(saved, dict):
            return cls(compile_pattern(saved["pattern"], whole_number("split.flags", saved["flags"], 0, 2**31)))
        return cls(saved)

    def pieces(self, segments: Sequence[bytes]) -> tuple[Array, Array, Array]:
        """The segments joined, where each piece ends, and where each segment ends."""
        data, segment_ends = byte_array(b"".join(segments)), ends_of(map(len, segments))
        return data, self.piece_ends(data, segment_ends), segment_ends

    def piece_ends(self, data: Array, segment_ends: Array) -> Array:
        """No piece is empty or crosses the end of a segment."""
        if self._mode is not None:
            ends = np.empty(len(data) + 1, np.int64)
            return ends[: scanner.scan(data, segment_ends, scanner.character_classes(), self._mode, ends)]
        found = [segment_ends]
        if isinstance(self.split, regex.Pattern):
            for start, stop in zip([0, *segment_ends.tolist()], segment_ends.tolist(), strict=False):
                found.append(start + _match_edges(self.split, data[start:stop]))
        ends = np.unique(np.concatenate(found))
        return ends[ends > 0]

    def blocks(self, fragments: Iterable[Fragment], specials: SpecialCutter) -> Iterator[tuple[str, bytes]]:
        """Rejoin fragments into (group, text) blocks that split as their whole documents would."""
        held, n_searched = bytearray(), 0
        for group, text, is_last in fragments:
            if is_last and not held:
                yield group, utf8(text)
                continue
            held += utf8(text)
            cut = len(held) if is_last else self._safe_cut(held, n_searched, specials)
            if cut:
                yield group, bytes(memoryview(held)[:cut])
                del held[:cut]
            n_searched = max(len(held) - specials.longest - 2, 0)

    def _safe_cut(self, held: bytearray, low: int, specials: SpecialCutter) -> int:
        if self._mode is None:
            return 0
        with memoryview(held) as view:
            data, cut = np.frombuffer(view.toreadonly(), np.uint8), len(held) - specials.longest
            while cut := scanner.last_safe_cut(data, low, cut - 1, scanner.character_classes(), self._mode):
                if not specials.is_near(held, cut):  # type: ignore[arg-type]
                    break
            del data
        return cut


def compile_pattern(pattern: str, flags: int = 0) -> regex.Pattern[str]:
    _check_repeats(pattern)
    try:
        return regex.compile(pattern, flags)
    except regex.error as error:
        raise ValueError(f"the split pattern {pattern!r:.200} is not a valid regex: {error}") from None


def _check_repeats(pattern: str) -> None:
    """Any repeated group may enclose the others, so their least counts multiply."""
    repeats = [(bool(group), max(int(n), 1)) for group, n in re.findall(r"(\)?)\{([0-9]+)[,}]", pattern)]
    n_repeats = math.prod(n for is_group, n in repeats if is_group) * max(
        (n for is_group, n in repeats if not is_group), default=1
    )
    if n_repeats > MAX_PATTERN_REPEATS:
        raise ValueError(f"the split pattern {pattern!r:.200} counts out more than {MAX_PATTERN_REPEATS:,} repeats")


def _match_edges(pattern: regex.Pattern[str], data: Array) -> Array:
    """The byte offsets at which matches start and stop, so that text between them is kept too."""
    text = data.tobytes().decode(errors="surrogateescape")
    edges = np.fromiter((edge for match in pattern.finditer(text) for edge in match.span()), np.int64)
    if len(text) == len(data):
        return edges
    codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
    widths = np.searchsorted([0, 0x80, 0x800, 0x10000], codes, "right")
    widths[(codes >= 0xDC80) & (codes <= 0xDCFF)] = 1  # an escaped stray byte
    return np.concatenate([[0], np.cumsum(widths)])[edges]
