"""Which way tokens read, for figures that place each token themselves and so cannot leave that to the browser."""

import re
import unicodedata
from collections.abc import Sequence

from workbench.support.visible import bytes_of

_IS_LEFTWARD = {"R": True, "AL": True, "L": False, "EN": False, "AN": False}  # by Unicode's bidirectional class
_LEFTWARD_FIRST_BYTE = re.compile("[\udcd7-\udcdf]")  # These lone bytes begin the letters from Hebrew to N'Ko.
_LATER_BYTE = re.compile(rb"[\x80-\xbf]")
_ESCAPES = re.compile(r"(?:\\x[0-9a-f]{2}|\\u[0-9a-f]{4})+")
_RIGHTWARD, _LEFTWARD, _END = "\u2066", "\u2067", "\u2069"  # Unseen marks, which set a text apart with its direction.


def reads_leftward(*labels: str) -> bool | None:
    """Tell whether a token, or several in a row, read from right to left.

    Spaces, punctuation and most lone bytes do not say.
    """
    data = b"".join(map(bytes_of, labels))
    for char in data.decode(errors="ignore"):
        if (is_leftward := _IS_LEFTWARD.get(unicodedata.bidirectional(char))) is not None:
            return is_leftward
    return True if _LEFTWARD_FIRST_BYTE.search(data.decode(errors="surrogateescape")) else None


def directions(labels: Sequence[str], is_line_leftward: bool) -> list[bool]:
    """Tell whether each token of a line reads from right to left.

    The rest of a character goes as its start does. Any other token that does not say goes as both of its neighbours
    do, or else as the line does.
    """
    own: list[bool | None] = []
    for label in labels:
        said = reads_leftward(label)
        own.append(own[-1] if said is None and own and _LATER_BYTE.match(bytes_of(label)) else said)
    before = _carried_on(own, is_line_leftward)
    after = reversed(_carried_on(own[::-1], is_line_leftward))
    return [one if one == other else is_line_leftward for one, other in zip(before, after, strict=True)]


def _carried_on(directions: Sequence[bool | None], latest: bool) -> list[bool]:
    return [latest := latest if each is None else each for each in directions]


def leftward(shown: str) -> str:
    """Mark a visible label to be written from right to left, so that its ␣ is at its start and its escapes whole."""
    return _LEFTWARD + _ESCAPES.sub(rf"{_RIGHTWARD}\g<0>{_END}", shown) + _END
