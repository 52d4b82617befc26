"""`vocab.json` and `merges.txt`."""

import re
from collections.abc import Iterator
from pathlib import Path

from workbench.files.definitions import json_bytes, parsing, read_json
from workbench.files.saving import settled
from workbench.text.definition import Definition
from workbench.text.formats import beside, reading, sniffing, writing
from workbench.text.formats.sniffing import sibling
from workbench.text.pipeline.gpt2_alphabet import spell, unspell

FILES = (r"merges\.txt",)  # a vocab.json on its own is for longest match

check = writing.check_bare_bytes


def looks_like(head: bytes) -> bool:
    """Without a header, the first merge is told by its joining two single characters."""
    lines = sniffing.first_lines(head)
    if lines and re.match(r"#version: ?[0-9]", lines[0]):
        return True
    return sniffing.lines_match(r"\S \S", lines[:1]) and sniffing.lines_match(r"\S+ \S+", lines)


_MERGES = sniffing.Part("merges.txt", "the merges", looks_like)
_TABLE = sniffing.Part("vocab.json", "the tokens' ids", sniffing.is_token_table)
_PARTS = (_MERGES, _TABLE)


def claims(path: Path) -> bool:
    if path.name.lower() == _TABLE.usual_name and settled(sibling(path, _MERGES.usual_name)).is_file():
        return True
    head = sniffing.head_of(path)
    return _TABLE.looks_like(head) and sniffing.goes_with(path, _MERGES, needs_like_name=not is_byte_level(head))


def is_byte_level(table_head: bytes) -> bool:
    """Whether the tokens spell the space as GPT-2 does."""
    return b'" ":' not in table_head and any(key in table_head for key in ('"Ġ'.encode(), rb'"\u0120'))


def write(definition: Definition, name: str) -> writing.Written:
    merges = writing.spelled_merges(definition.vocabulary, spell)
    lines = "".join(f"{left} {right}\n" for left, right, _ in merges)
    contents = {
        "merges.txt": f"#version: 0.2\n{lines}".encode(),
        "vocab.json": json_bytes(writing.full_table(definition.vocabulary, spell)),
    }
    return writing.Written(contents, writing.left_out_of_bare(definition))


def read(path: Path, given: reading.Given) -> Definition:
    special_texts = set(given.special_tokens.texts)

    def unspell_any(text: str) -> bytes:  # some writers leave special tokens as they are
        return text.encode() if text in special_texts else unspell(text)

    merges_path, table_path = (sniffing.find_part(path, part, _PARTS) for part in _PARTS)
    with parsing(table_path):
        tokens = reading.token_table(read_json(table_path).items(), unspell_any)
    with parsing(merges_path):
        rules = reading.ranked_rules(tokens, _merges(merges_path), unspell)
    return reading.assemble(tokens, rules, given, amend=lambda bare: beside.amended(bare, path, given))


def _merges(path: Path) -> Iterator[reading.SpelledMerge]:
    for number, (place, line) in enumerate(reading.numbered_lines(path)):
        if number == 0 and line.startswith("#version"):  # real merges start with "#" too
            continue
        parts = line.split()
        if len(parts) != 2:
            raise ValueError(f"{place}: expected two tokens with a space between them, not {line!r:.80}")
        yield reading.SpelledMerge(place, parts[0], parts[1])
