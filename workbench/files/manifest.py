"""The manifest that says which files of a folder are ours, and the names under which others are kept.

A folder that we write into gets a hidden manifest of our files, their checksums, and the tokenizer that each is of.
By it a save tells our earlier output from files that it must not lose, and a corpus tells our output from text.
A file that must not be lost is *kept*: it is renamed to end in `~kept`.
"""

import hashlib
import json
import os
import re
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

MANIFEST = ".workbench-manifest"

_KEPT_ENDING = re.compile(r"~kept[0-9]*\Z")


class Entry(NamedTuple):
    """What a manifest says of one file."""

    sha256: str  # the checksum of the file as we wrote it, or "" where that is not known
    tokenizer: str | None = None  # the identity of the tokenizer that the file belongs to


def read_manifest(path: Path) -> dict[str, Entry]:
    """Return the entries by file name. A missing or damaged manifest vouches for no file, so that all are kept."""
    try:
        files = json.loads(path.read_bytes())["files"]
        return {
            name: Entry(str(entry["sha256"]), entry["tokenizer"] and str(entry["tokenizer"]))
            for name, entry in files.items()
            if Path(name).name == name
        }
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return {}


def manifest_bytes(entries: Mapping[str, Entry]) -> bytes:
    files = {name: entries[name]._asdict() for name in sorted(entries)}
    return json.dumps({"format_version": 1, "files": files}, indent=2).encode() + b"\n"


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_unchanged(path: Path, entries: Mapping[str, Entry]) -> bool:
    """Tell whether this is a file that we wrote, as we left it."""
    entry = entries.get(path.name)
    return entry is not None and path.is_file() and os.access(path, os.R_OK) and checksum(path) == entry.sha256


def kept_names(folder: Path, names: Sequence[str]) -> dict[str, str]:
    """Map each name to a free one to keep the file under. All get one ending, so that they still go together.

    The ending fits no reader's pattern, such as `*.json` or `tokenizer.model.*`.
    """
    endings = (f"~kept{number if number > 1 else ''}" for number in count(1))
    free = next(ending for ending in endings if not any(os.path.lexists(folder / (name + ending)) for name in names))
    return {name: name + free for name in names}


def kept_ending(name: str) -> str:
    """Return the ending that `kept_names` gave this name, or "" if it is no name of a kept file."""
    found = _KEPT_ENDING.search(name)
    return found[0] if found else ""
