"""Telling our own earlier output from files that a save must not lose.

Other libraries' formats have no room for a mark, and a rank file of ours has the same bytes as anyone's. So the mark is
in the time of a file's last change: it is set back by under 0.1 s, to a tick that follows from the content. An edit
removes the mark. So do most ways of copying, and then the caller's test of the content decides.
"""

import os
import re
import zlib
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path

IsOurs = Callable[[Path], bool]

HEAD_BYTES = 2**16

_TICK_NS = 100  # the finest that Windows keeps
_N_TICKS = 1_000_003  # a prime, so that times in whole seconds fit no more often than others
_KEPT_ENDING = re.compile(r"~kept[0-9]*\Z")


def first_bytes(path: Path) -> bytes:
    """Up to 64 KB."""
    with path.open("rb") as file:
        return file.read(HEAD_BYTES)


def mark(path: Path) -> None:
    status = path.stat()
    marked_ns = (status.st_mtime_ns // _TICK_NS - _ticks_past_mark(path)) * _TICK_NS
    try:
        os.utime(path, ns=(status.st_atime_ns, marked_ns))
    except OSError:  # some mounted drives let no one set a time
        return


def is_marked(path: Path) -> bool:
    return path.is_file() and os.access(path, os.R_OK) and _ticks_past_mark(path) == 0


def _ticks_past_mark(path: Path) -> int:
    status = path.stat()
    return (status.st_mtime_ns // _TICK_NS - status.st_size - zlib.crc32(first_bytes(path))) % _N_TICKS


def foreign_files(folder: Path, names: Sequence[str], is_ours: IsOurs | None) -> list[str]:
    """Those of the names under which something lies that we did not write, or that was changed since."""
    paths = [folder / name for name in names if os.path.lexists(folder / name)]
    marked = [path for path in paths if is_marked(path)]
    saved_at = max((path.stat().st_mtime_ns for path in marked), default=None)
    return [path.name for path in paths if path not in marked and not _passes_for_ours(path, is_ours, saved_at)]


def _passes_for_ours(path: Path, is_ours: IsOurs | None, saved_at: int | None) -> bool:
    if is_ours is None or not path.is_file():
        return False
    if saved_at is not None and path.stat().st_mtime_ns > saved_at:  # it was edited after that save
        return False
    try:
        return is_ours(path)
    except Exception:  # noqa: BLE001 - it may hold anything, and what cannot be read is not ours
        return False


def kept_names(folder: Path, names: Sequence[str]) -> dict[str, str]:
    """A free name for each, all with one ending. No reader's pattern, such as `*.json` or `tokenizer.model.*`, fits."""
    endings = (f"~kept{number if number > 1 else ''}" for number in count(1))
    free = next(ending for ending in endings if not any(os.path.lexists(folder / (name + ending)) for name in names))
    return {name: name + free for name in names}


def kept_ending(name: str) -> str:
    """That of a name from `kept_names`. Any other has none."""
    found = _KEPT_ENDING.search(name)
    return found[0] if found else ""
