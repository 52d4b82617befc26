"""Users' text with its white space and control characters shown."""

import unicodedata

import workbench

_SIGNS = {" ": "␣", "\n": "↵", "\t": "⇥", "\r": "␍"}
_JOINERS = "\u200c\u200d"


class CutLabel(str):
    """The label of bytes that are not all whole characters. Text may read the same, so it keeps those bytes."""

    data: bytes

    def __reduce_ex__(self, protocol: object) -> tuple[object, ...]:
        return workbench.unpickle, ("label", self.data)


def label_of(data: bytes) -> str:
    """Spell bytes as text, with an escape for each one that is not part of a whole character."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        label = CutLabel(data.decode(errors="backslashreplace"))
        label.data = data
        return label


def bytes_of(label: str) -> bytes:
    """Return the bytes that `label_of` was given. Any other string is text, whatever escapes it seems to hold."""
    return label.data if isinstance(label, CutLabel) else label.encode(errors="replace")


def visible(text: str, max_length: int = 40) -> str:
    """Put text on one line, with white space and control characters shown, and cut it with an ellipsis."""
    shown = text[:max_length].replace(" ", "␣")
    if not shown.isprintable():
        shown = "".join(map(visible_char, shown))
    if len(text) > max_length:
        shown += "…"
    return shown


def from_signs(text: str) -> str:
    """Put white space back in place of the signs that `visible` writes for it."""
    return text.translate({ord(sign): char for char, sign in _SIGNS.items()})


def visible_char(char: str) -> str:
    """Show one character. An unassigned one may be newer than this Python, and a joiner belongs to its emoji."""
    if char in _SIGNS:
        return _SIGNS[char]
    if char.isprintable() or char in _JOINERS or unicodedata.category(char) == "Cn":
        return char
    return char.encode("unicode_escape").decode()


def char_width(char: str) -> int:
    """Return a character's width in the columns of a monospaced font."""
    if char in _JOINERS or unicodedata.category(char) in ("Mn", "Me"):
        return 0
    return 2 if unicodedata.east_asian_width(char) in ("W", "F") else 1
