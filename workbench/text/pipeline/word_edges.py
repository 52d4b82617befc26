"""A split for vocabularies that state none, as SentencePiece's do: it cuts only where no token could reach across.

So it changes no id. It lets words be counted and cached, and keeps an extension's tokens within words.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np

from workbench.support.arrays import Array
from workbench.support.checks import one_of
from workbench.text.pipeline.characters import N_CODES, codes_in
from workbench.text.pipeline.splits import Shorthand, Split, sought_as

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
        return Split(sought_as(f"(?:{'|'.join(joining)})*(?s:.)"))


@cache
def _classes() -> Array:
    """By code point, the number of its class."""
    classes = np.zeros(N_CODES, np.uint8)
    for number, members in list(enumerate(_CLASSES.values()))[1:]:
        classes[codes_in(members)] = number
    return classes
