"""Three tab-separated files, with no header and no quoting."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from workbench.text.definition import Definition
from workbench.text.formats import reading, sniffing, writing
from workbench.text.pipeline.gpt2_alphabet import CHAR_OF_BYTE, spell

FILES = (r"gpt2-bpe-merges\.tsv", r"gpt2-bpe-(vocab|bytechars)\.tsv")

check = writing.check_bare_bytes


class _Row(NamedTuple):
    place: str
    number: int
    cells: list[str]


def looks_like(head: bytes) -> bool:
    lines = sniffing.first_lines(head)
    return sniffing.lines_match(r"[0-9]+\t\S\t\S", lines[:1]) and sniffing.lines_match(r"[0-9]+(\t\S+){2}", lines)


def _is_numbered_list(head: bytes) -> bool:
    return sniffing.lines_match(r"[0-9]+\t\S+", sniffing.first_lines(head))


def _looks_like_bytechars(head: bytes) -> bool:
    return _is_numbered_list(head) and all(len(cell) == 1 for cell in head.decode(errors="replace").split()[1::2])


def _looks_like_vocab(head: bytes) -> bool:
    return _is_numbered_list(head) and not _looks_like_bytechars(head)


_MERGES = sniffing.Part("gpt2-bpe-merges.tsv", "the merges", looks_like)
_BYTECHARS = sniffing.Part("gpt2-bpe-bytechars.tsv", "the bytes' characters", _looks_like_bytechars)
_VOCAB = sniffing.Part("gpt2-bpe-vocab.tsv", "the tokens' ids", _looks_like_vocab)
_PARTS = (_MERGES, _BYTECHARS, _VOCAB)


def claims(path: Path) -> bool:
    return _is_numbered_list(sniffing.head_of(path)) and sniffing.goes_with(path, _MERGES, needs_like_name=False)


def write(definition: Definition, name: str) -> writing.Written:
    merges = writing.spelled_merges(definition.vocabulary, spell)
    table = writing.full_table(definition.vocabulary, spell)
    contents = {
        "gpt2-bpe-merges.tsv": _lines((rank, left, right) for rank, (left, right, _) in enumerate(merges)),
        "gpt2-bpe-vocab.tsv": _lines((id, text) for text, id in table.items()),
        "gpt2-bpe-bytechars.tsv": _lines(sorted(CHAR_OF_BYTE.items())),
    }
    return writing.Written(contents, writing.left_out_of_bare(definition))


def read(path: Path, given: reading.Given) -> Definition:
    bytechars_path = sniffing.find_part(path, _BYTECHARS, _PARTS)
    byte_of_char = {row.cells[0]: row.number for row in _rows(bytechars_path, "bytechars", 1)}

    def unspell(text: str) -> bytes:
        if not byte_of_char.keys() >= set(text):
            raise ValueError(f"the token {text!r:.60} has a character that {bytechars_path.name} does not list")
        return bytes(byte_of_char[char] for char in text)

    entries = _rows(sniffing.find_part(path, _VOCAB, _PARTS), "vocab", 1)
    tokens = reading.token_table(((row.cells[0], row.number) for row in entries), unspell)
    rows = sorted(_rows(sniffing.find_part(path, _MERGES, _PARTS), "merges", 2), key=lambda row: row.number)
    if len({row.number for row in rows}) < len(rows):
        raise ValueError("a merge's rank is repeated")
    merges = (reading.SpelledMerge(row.place, row.cells[0], row.cells[1]) for row in rows)
    return reading.assemble(tokens, reading.ranked_rules(tokens, merges, unspell), given)


def _lines(rows: Iterable[tuple[object, ...]]) -> bytes:
    return "".join("\t".join(map(str, row)) + "\n" for row in rows).encode()


def _rows(path: Path, part: str, width: int) -> Iterator[_Row]:
    for place, line in reading.numbered_lines(path):
        number, *cells = line.strip(" \t").split("\t")
        if len(cells) != width or not number.isdecimal():
            raise ValueError(
                f"{part}, {place}: expected a number and {width} more cells between tabs, not {line!r:.80}"
            )
        yield _Row(f"{part}, {place}", int(number), cells)
