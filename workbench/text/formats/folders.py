"""Finding a tokenizer's files in a folder: by name, by their first bytes, and as the companions of one another."""

import codecs
import filecmp
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from workbench.files.manifest import kept_ending
from workbench.files.saving import file_names, settled

_HEAD_BYTES = 2**16
_N_TELLING_LINES = 4  # they are few, so that a file that is damaged further on gets its own reader's message
_ENTRY = rb'\s*"(?:[^"\\]|\\.)*+"\s*:\s*-?[0-9]+\s*'
_TOKEN_TABLE = re.compile(rb"\s*\{(?:(?:%b,){8}|(?:%b,)*+%b\})" % (_ENTRY, _ENTRY, _ENTRY))
_ROLE_WORDS = re.compile(r"vocab(ulary)?|encoder|merges|codes|bytechars|[\W_]")


def file_named(folder: Path, name: str) -> Path | None:
    """Return the folder's file of that name, in any letter case, if there is one."""
    names = file_names(folder)
    if name in names:
        return folder / name
    return next((folder / each for each in names if each.lower() == name.lower()), None)


def head_of(path: Path) -> bytes:
    """Return a file's first 64 KB, less any byte order mark."""
    with settled(path).open("rb") as file:
        return file.read(_HEAD_BYTES).removeprefix(codecs.BOM_UTF8)


def heads_in(folder: Path, ending: str = "") -> Iterator[tuple[Path, bytes]]:
    """Yield each file that may be a tokenizer's own, with its head. Kept files count only if `ending` is theirs."""
    for name in file_names(folder):
        is_added_tokens = name.lower() == "added_tokens.json"  # it is a table of tokens, but never the vocabulary
        if kept_ending(name) == ending and not is_added_tokens:
            with suppress(PermissionError):
                yield folder / name, head_of(folder / name)


def first_lines(head: bytes) -> list[str]:
    """Return the first few lines that are not empty, without the spaces around them."""
    if len(head) >= _HEAD_BYTES - len(codecs.BOM_UTF8):
        head = head.rpartition(b"\n")[0]
    lines = (line.strip(b" \t") for line in head.splitlines())
    return [line.decode(errors="replace") for line in list(filter(None, lines))[:_N_TELLING_LINES]]


def lines_match(pattern: str, lines: Sequence[str]) -> bool:
    return bool(lines) and all(re.fullmatch(pattern, line) for line in lines)


def is_token_table(head: bytes) -> bool:
    """Tell whether the head starts a JSON object from text to whole numbers."""
    return bool(_TOKEN_TABLE.match(head))


def are_copies(paths: Sequence[Path]) -> bool:
    """Tell whether the files, if there are several, have the same bytes. Empty files tell nothing, so they differ."""
    return all(head_of(path) and filecmp.cmp(settled(path), settled(paths[0]), shallow=False) for path in paths[1:])


class FileKind(NamedTuple):
    """One of the files of a format that has several."""

    usual_name: str
    content: str  # the words for what it holds, as in "the merges"
    looks_like: Callable[[bytes], bool]

    def lies_beside(self, path: Path, *, needs_like_name: bool) -> bool:
        """Tell whether the folder of that file has a file of this kind."""
        others = _files_of(self, path)
        return bool(_named_like(path, others) if needs_like_name else others)


def find_files(path: Path, kinds: Sequence[FileKind]) -> list[Path]:
    """Return a tokenizer's file of each of its format's kinds, given any one of them.

    Usual names go together. So do names that differ only in a word such as "vocab" or "merges".
    Other files do only where the folder has one of each kind.
    """
    named = next((kind for kind in kinds if kind.usual_name.lower() == path.name.lower()), None)
    own = named or next(kind for kind in kinds if kind.looks_like(head_of(path)))
    usual = {kind: file_named(path.parent, kind.usual_name) for kind in kinds} if named else {}
    return [path if kind is own else usual.get(kind) or _companion(path, own, kind) for kind in kinds]


def _companion(path: Path, own: FileKind, wanted: FileKind) -> Path:
    others = _files_of(wanted, path)
    if not others:
        raise FileNotFoundError(
            f"{path} holds only {own.content}; put the file of {wanted.content}, "
            f"usually {wanted.usual_name}, in the same folder"
        )
    alike = _named_like(path, others)
    if alike and are_copies(alike):
        return alike[0]
    if are_copies(others) and are_copies(_files_of(own, path)):
        return others[0]
    names = ", ".join(other.name for other in (alike or others)[:20])
    raise ValueError(
        f"its name does not tell which file holds {wanted.content} that go with it: {names}; "
        "put each tokenizer's files in a folder of their own"
    )


def _files_of(kind: FileKind, neighbour: Path) -> list[Path]:
    heads = heads_in(neighbour.parent, kept_ending(neighbour.name))
    return [path for path, head in heads if kind.looks_like(head)]


def _named_like(path: Path, others: Iterable[Path]) -> list[Path]:
    def rest(file: Path) -> str:
        return _ROLE_WORDS.sub("", file.stem.lower())

    return [other for other in others if rest(other) == rest(path)]
