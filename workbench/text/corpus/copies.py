"""Leaving the later copies of a document, or of a line, out of a corpus."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from workbench.support.utf8 import utf8
from workbench.text.corpus.columns import Fragment

MIN_LINE_CHARS = 20
"""A shorter line, such as `else:`, is never a copy."""

_DIGEST_BYTES = 16

Advance = Callable[[int], None]


class Copies(NamedTuple):
    """Which units of a corpus repeat an earlier one. A unit is a document, or with `of_lines` a line."""

    of_lines: bool
    flags: Mapping[int, bytes]  # by the number of a source, a byte for each of its units, which is 1 for a copy
    stamps: Mapping[int, object] = {}

    @classmethod
    def find(
        cls, sources: Mapping[int, Iterator[Fragment]], of_lines: bool, only: str | None, advance: Advance
    ) -> "Copies":
        """Read the sources once, and hold a digest of each unit. If `only` names a group, no other's units count."""
        digests = bytearray()
        may_be_copy = bytearray()
        spans = {}
        for number, fragments in sources.items():
            start = len(may_be_copy)
            for group, digest, n_chars in _digests(fragments, of_lines, advance):
                digests += digest
                may_be_copy.append(only in (None, group) and (n_chars >= MIN_LINE_CHARS or not of_lines))
            spans[number] = slice(start, len(may_be_copy))
        is_copy = np.frombuffer(may_be_copy, bool)
        places = np.flatnonzero(is_copy)
        _, firsts = np.unique(np.frombuffer(digests, f"S{_DIGEST_BYTES}")[places], return_index=True)
        is_copy[places[firsts]] = False
        return cls(of_lines, {number: is_copy[span].tobytes() for number, span in spans.items()})

    def select(self, fragments: Iterator[Fragment], source_number: int) -> Iterator[Fragment]:
        """Stream a source without its copies. A document that is nothing but copies is left out."""
        flags = self.flags[source_number]
        n_ended = 0
        is_open = False  # whether some of the present document has been given
        for group, text, is_last in fragments:
            parts = _parts(text, self.of_lines)
            own = flags[n_ended : n_ended + len(parts)]
            if len(own) < len(parts):
                raise ValueError("the corpus has grown since it was deduplicated; call deduplicated() again")
            n_ended += len(parts) - (not is_last)
            kept = "".join([part for part, is_copy in zip(parts, own, strict=True) if not is_copy])
            if kept or (is_last and (is_open or not any(own))):
                yield group, kept, is_last
                is_open = not is_last

    def within(self, source_numbers: Iterable[int]) -> "Copies":
        return self._replace(flags={number: self.flags[number] for number in source_numbers})

    def to_data(self) -> dict[str, Any]:
        return {"of_lines": self.of_lines, "flags": self.flags}

    def __str__(self) -> str:
        return "the distinct lines" if self.of_lines else "the distinct documents"


def _parts(text: str, of_lines: bool) -> list[str]:
    """Cut a fragment where its units end. The last part ends one only if the document ends there."""
    if not of_lines:
        return [text]
    *lines, rest = text.split("\n")
    return [*(f"{line}\n" for line in lines), rest]


def _digests(fragments: Iterator[Fragment], of_lines: bool, advance: Advance) -> Iterator[tuple[str, bytes, int]]:
    """Yield the group, the digest and the length of each unit, without holding a long one whole."""
    digest = hashlib.blake2b(digest_size=_DIGEST_BYTES)
    n_chars = 0
    for group, text, is_last in fragments:
        advance(len(text))
        parts = text.split("\n") if of_lines else [text]
        for n_seen, part in enumerate(parts, 1):
            digest.update(utf8(part))
            n_chars += len(part)
            if is_last or n_seen < len(parts):
                yield group, digest.digest(), n_chars
                digest = hashlib.blake2b(digest_size=_DIGEST_BYTES)
                n_chars = 0
