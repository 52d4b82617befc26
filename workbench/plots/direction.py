"""Which way tokens read, for figures that place each token themselves and so cannot leave that to the browser."""

import re
import unicodedata
from collections.abc import Sequence

STRAY_BYTE = re.compile(r"\\x[89a-f][0-9a-f]")
_IS_LEFTWARD = {"R": True, "AL": True, "L": False, "EN": False, "AN": False}  # by Unicode's bidirectional class
_LEFTWARD_FIRST_BYTE = re.compile(r"\\xd[7-9a-f]")  # These begin the letters from Hebrew to N'Ko.
_LATER_BYTE = re.compile(r"\\x[89ab][0-9a-f]")
_ESCAPES = re.compile(r"(?:\\x[0-9a-f]{2}|\\u[0-9a-f]{4})+")
_RIGHTWARD, _LEFTWARD, _END = "\u2066", "\u2067", "\u2069"  # Unseen marks, which set a text apart with its direction.


def reads_leftward(label: str) -> bool | None:
    """Tell whether a token reads from right to left. Spaces, punctuation and most lone bytes do not say."""
    for char in STRAY_BYTE.sub("", label):
        if (is_leftward := _IS_LEFTWARD.get(unicodedata.bidirectional(char))) is not None:
            return is_leftward
    return True if _LEFTWARD_FIRST_BYTE.search(label) else None


def directions(labels: Sequence[str], is_line_leftward: bool) -> list[bool]:
    """Tell whether each token of a line reads from right to left.

    The rest of a character goes as its start does. Any other token that does not say goes as both of its neighbours
    do, or else as the line does.
    """
    own: list[bool | None] = []
    for label in labels:
        said = reads_leftward(label)
        own.append(own[-1] if said is None and own and _LATER_BYTE.match(label) else said)
    before = _carried_on(own, is_line_leftward)
    after = reversed(_carried_on(own[::-1], is_line_leftward))
    return [one if one == other else is_line_leftward for one, other in zip(before, after, strict=True)]


def _carried_on(directions: Sequence[bool | None], latest: bool) -> list[bool]:
    return [latest := latest if each is None else each for each in directions]


def leftward(shown: str) -> str:
    """Mark a visible label to be written from right to left, so that its ␣ is at its start and its escapes whole."""
    return _LEFTWARD + _ESCAPES.sub(rf"{_RIGHTWARD}\g<0>{_END}", shown) + _END
