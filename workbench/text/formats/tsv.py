"""Three tab-separated files with no header and no quoting: the merges, the bytes' characters, and the tokens."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from workbench.text.definition import Definition
from workbench.text.formats import bare
from workbench.text.formats.folders import FileKind, find_file, first_lines, head_of, lines_match
from workbench.text.formats.format import Supplied, WritableFormat
from workbench.text.pipeline.gpt2_alphabet import CHAR_OF_BYTE, spell


class _Row(NamedTuple):
    place: str
    number: int  # the first cell: a rank, a byte or an id
    cells: list[str]


def _looks_like_merges(head: bytes) -> bool:
    lines = first_lines(head)
    return lines_match(r"[0-9]+\t\S\t\S", lines[:1]) and lines_match(r"[0-9]+(\t\S+){2}", lines)


def _is_numbered_list(head: bytes) -> bool:
    return lines_match(r"[0-9]+\t\S+", first_lines(head))


def _looks_like_bytechars(head: bytes) -> bool:
    return _is_numbered_list(head) and all(len(cell) == 1 for cell in head.decode(errors="replace").split()[1::2])


def _looks_like_vocab(head: bytes) -> bool:
    return _is_numbered_list(head) and not _looks_like_bytechars(head)


_MERGES = FileKind("gpt2-bpe-merges.tsv", "the merges", _looks_like_merges)
_BYTECHARS = FileKind("gpt2-bpe-bytechars.tsv", "the bytes' characters", _looks_like_bytechars)
_VOCAB = FileKind("gpt2-bpe-vocab.tsv", "the tokens' ids", _looks_like_vocab)
_KINDS = (_MERGES, _BYTECHARS, _VOCAB)


def _is_list_beside_merges(path: Path) -> bool:
    return _is_numbered_list(head_of(path)) and _MERGES.lies_beside(path, needs_like_name=False)


def _read(path: Path, supplied: Supplied) -> Definition:
    bytechars_path = find_file(path, _BYTECHARS, _KINDS)
    byte_of_char = {row.cells[0]: row.number for row in _rows(bytechars_path, "bytechars", 1)}

    def unspell(text: str) -> bytes:
        if not byte_of_char.keys() >= set(text):
            raise ValueError(f"the token {text!r:.60} has a character that {bytechars_path.name} does not list")
        return bytes(byte_of_char[char] for char in text)

    entries = _rows(find_file(path, _VOCAB, _KINDS), "vocab", 1)
    tokens = bare.read_tokens(((row.cells[0], row.number) for row in entries), unspell)
    rows = sorted(_rows(find_file(path, _MERGES, _KINDS), "merges", 2), key=lambda row: row.number)
    if len({row.number for row in rows}) < len(rows):
        raise ValueError("a merge's rank is repeated")
    merges = (bare.SpelledMerge(row.place, row.cells[0], row.cells[1]) for row in rows)
    return bare.definition_of(tokens, bare.read_rules(tokens, merges, unspell), supplied)


def _rows(path: Path, label: str, width: int) -> Iterator[_Row]:
    for line_place, line in bare.numbered_lines(path):
        place = f"{label}, {line_place}"
        number, *cells = line.strip(" \t").split("\t")
        if len(cells) != width or not number.isdecimal():
            raise ValueError(f"{place}: expected a number and {width} more cells between tabs, not {line!r:.80}")
        yield _Row(place, int(number), cells)


def _write(definition: Definition, name: str) -> dict[str, bytes]:
    merges = bare.spelled_merges(definition.vocabulary, spell)
    table = bare.spelled_tokens(definition.vocabulary, spell)
    return {
        _MERGES.usual_name: _lines((rank, left, right) for rank, (left, right, _) in enumerate(merges)),
        _VOCAB.usual_name: _lines((id, text) for text, id in table.items()),
        _BYTECHARS.usual_name: _lines(sorted(CHAR_OF_BYTE.items())),
    }


def _lines(rows: Iterable[tuple[object, ...]]) -> bytes:
    return "".join("\t".join(map(str, row)) + "\n" for row in rows).encode()


FORMAT = WritableFormat(
    name="tsv",
    usual_names=(r"gpt2-bpe-merges\.tsv", r"gpt2-bpe-(vocab|bytechars)\.tsv"),
    looks_like=_looks_like_merges,
    is_companion=_is_list_beside_merges,
    read=_read,
    check=bare.check_byte_merges,
    write=_write,
    caveats=bare.caveats,
)
