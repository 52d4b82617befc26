"""Telling files by their first bytes, and finding those that make one tokenizer together."""

import codecs
import filecmp
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from workbench.files.manifest import kept_ending
from workbench.files.saving import file_names, settled

_HEAD_BYTES = 2**16
_N_TELLING_LINES = 4  # few, so that a file that is damaged further on gets its own reader's message
_ENTRY = rb'\s*"(?:[^"\\]|\\.)*+"\s*:\s*-?[0-9]+\s*'
_TOKEN_TABLE = re.compile(rb"\s*\{(?:(?:%b,){8}|(?:%b,)*+%b\})" % (_ENTRY, _ENTRY, _ENTRY))
_PART_WORDS = re.compile(r"vocab(ulary)?|encoder|merges|codes|bytechars|[\W_]")


class Part(NamedTuple):
    """One of the files of a format that has several."""

    usual_name: str
    content: str  # in words
    looks_like: Callable[[bytes], bool]


def sibling(path: Path, name: str) -> Path:
    """The file of that name beside `path`, in any letter case."""
    names = file_names(path.parent)
    if name not in names:
        name = next((each for each in names if each.lower() == name.lower()), name)
    return path.parent / name


def head_of(path: Path) -> bytes:
    """The first 64 KB, less any byte order mark."""
    with settled(path).open("rb") as file:
        return file.read(_HEAD_BYTES).removeprefix(codecs.BOM_UTF8)


def heads_in(folder: Path, ending: str = "") -> Iterable[tuple[Path, bytes]]:
    """Each file that may be a tokenizer's own, with its head. Those that a save kept count only by their `ending`."""
    for name in file_names(folder):
        if kept_ending(name) != ending:
            continue
        if name.lower() == "added_tokens.json":  # a table of tokens, but never the vocabulary
            continue
        try:
            yield folder / name, head_of(folder / name)
        except PermissionError:
            continue


def first_lines(head: bytes) -> list[str]:
    """The first few that are not empty, without the spaces around them."""
    if len(head) >= _HEAD_BYTES - len(codecs.BOM_UTF8):
        head = head.rpartition(b"\n")[0]
    lines = (line.strip(b" \t") for line in head.splitlines())
    return [line.decode(errors="replace") for line in list(filter(None, lines))[:_N_TELLING_LINES]]


def lines_match(pattern: str, lines: Sequence[str]) -> bool:
    return bool(lines) and all(re.fullmatch(pattern, line) for line in lines)


def is_token_table(head: bytes) -> bool:
    """Whether it starts a JSON object from text to whole numbers."""
    return bool(_TOKEN_TABLE.match(head))


def without_copies(paths: Iterable[Path]) -> list[Path]:
    """The first of each group of files with the same bytes. Empty files tell nothing, and all stay."""
    kept: list[Path] = []
    for path in paths:
        is_copy = any(filecmp.cmp(settled(path), settled(other), shallow=False) for other in kept)
        if not is_copy or not head_of(path):
            kept.append(path)
    return kept


def goes_with(path: Path, part: Part, *, needs_like_name: bool) -> bool:
    """Whether a file of that part lies beside this one."""
    others = _files_of(part, path)
    return bool(_named_like(path, others) if needs_like_name else others)


def find_part(path: Path, wanted: Part, parts: Sequence[Part]) -> Path:
    """The file of one part, given that of any of the parts.

    Usual names go together. So do names that differ only in a word such as "vocab" or "merges".
    Other files do only where the folder has one of each part.
    """
    named = next((part for part in parts if part.usual_name.lower() == path.name.lower()), None)
    own = named or next(part for part in parts if part.looks_like(head_of(path)))
    if own is wanted:
        return path
    usual = sibling(path, wanted.usual_name)
    return usual if named and settled(usual).is_file() else _partner(path, own, wanted)


def _partner(path: Path, own: Part, wanted: Part) -> Path:
    others = _files_of(wanted, path)
    if not others:
        raise FileNotFoundError(
            f"{path} holds only {own.content}; put the file of {wanted.content}, "
            f"usually {wanted.usual_name}, in the same folder"
        )
    alike = without_copies(_named_like(path, others))
    if len(alike) == 1:
        return alike[0]
    if len(without_copies(others)) == 1 and len(without_copies(_files_of(own, path))) <= 1:
        return others[0]
    names = ", ".join(other.name for other in (alike or others)[:20])
    raise ValueError(
        f"its name does not tell which file holds {wanted.content} that go with it: {names}; "
        "put each tokenizer's files in a folder of their own"
    )


def _files_of(part: Part, beside: Path) -> list[Path]:
    return [path for path, head in heads_in(beside.parent, kept_ending(beside.name)) if part.looks_like(head)]


def _named_like(path: Path, others: Iterable[Path]) -> list[Path]:
    def rest(file: Path) -> str:
        return _PART_WORDS.sub("", file.stem.lower())

    return [other for other in others if rest(other) == rest(path)]
