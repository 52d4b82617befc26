"""Finding a table's column by the name that a user gives."""

import re
from collections.abc import Sequence
from pathlib import Path

_MAX_LISTED = 60
_COMMENT_MARK = re.compile(r"\A(#+|%+|//)\s*(?=\w)")


def bare(name: str) -> str:
    """A column's name without padding, or the mark that makes a header a comment, as `np.savetxt` writes it."""
    return _COMMENT_MARK.sub("", name.strip())


def plain(name: str) -> str:
    """The bare name, ignoring letter case."""
    return bare(name).casefold()


def listed(names: Sequence[str]) -> str:
    """The names for a message: quoted, and cut short if they are long or many."""
    quoted = [f"{name!r:.50}" for name in names[:_MAX_LISTED]]
    if len(names) > _MAX_LISTED:
        quoted.append("…")
    return ", ".join(quoted)


def find_column(place: Path | str, wanted: str, names: Sequence[str], keyword: str = "column") -> int:
    """The position of the column that `keyword` asks for. An exact match wins over one in another letter case."""
    found = [at for at, name in enumerate(names) if name == wanted]
    if not found:
        found = [at for at, name in enumerate(names) if plain(name) == plain(wanted)]
    if len(found) != 1:
        problem = "several columns named" if found else "no column"
        raise ValueError(f"{place} has {problem} {wanted!r}; pass {keyword}= with one of {listed(names)}")
    return found[0]
