"""The names of a table's columns: comparing them, listing them in a message, and finding the one that a user means."""

import re
from collections.abc import Sequence
from pathlib import Path

from workbench.support.messages import InputError, Setting

TEXT_NAMES = ("text", "content")
"""The usual names of a column of text."""

_MAX_LISTED = 60
_COMMENT_MARK = re.compile(r"\A(#+|%+|//)\s*(?=\w)")
_NAME = re.compile(r"[A-Za-z0-9_.-]{1,40}")


def bare(name: str) -> str:
    """Return a column's name without padding, and without the mark of a header that is written as a comment."""
    return _COMMENT_MARK.sub("", name.strip())


def plain(name: str) -> str:
    """Return the form in which names are compared: bare, and in one letter case."""
    return bare(name).casefold()


def looks_like_name(text: str) -> bool:
    """Tell whether a text is a single short word, as a column's name is and a sentence is not."""
    return _NAME.fullmatch(text) is not None


def listed(names: Sequence[str]) -> str:
    """Quote names for a message, and cut them short if they are long or many."""
    quoted = [f"{name!r:.50}" for name in names[:_MAX_LISTED]]
    if len(names) > _MAX_LISTED:
        quoted.append("…")
    return ", ".join(quoted)


def find_column(place: Path | str, wanted: str, names: Sequence[str], keyword: str = "column") -> int:
    """Return the position of the column that `keyword` asks for. An exact match wins over one in another case."""
    found = [at for at, name in enumerate(names) if name == wanted]
    if not found:
        found = [at for at, name in enumerate(names) if plain(name) == plain(wanted)]
    if len(found) != 1:
        problem = "several columns named" if found else "no column"
        raise InputError(
            f"{place} has {problem} {wanted!r}; pass ", Setting(keyword, ...), f" with one of {listed(names)}"
        )
    return found[0]
