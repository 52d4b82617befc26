"""Three tab-separated files, with no header and no quoting."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from workbench.text.bpe.tokenizer import BPETokenizer
from workbench.text.formats import reading as common
from workbench.text.pipeline.gpt2_alphabet import CHAR_OF_BYTE, spell

FILES = (r"gpt2-bpe-merges\.tsv", r"gpt2-bpe-(vocab|bytechars)\.tsv")


def write(tokenizer: BPETokenizer, name: str) -> common.Written:
    common.refuse_characters(tokenizer)
    tables: dict[str, Iterable[Any]] = {
        "merges": ((rank, *merge[:2]) for rank, merge in enumerate(common.spelled_merges(tokenizer, spell))),
        "vocab": ((id, text) for text, id in common.full_table(tokenizer, spell).items()),
        "bytechars": sorted(CHAR_OF_BYTE.items()),
    }
    lines = {part: "".join("\t".join(map(str, row)) + "\n" for row in rows) for part, rows in tables.items()}
    return {f"gpt2-bpe-{part}.tsv": text.encode() for part, text in lines.items()}, common.left_out(tokenizer)


def _rows(path: Path, part: str, width: int) -> Iterator[tuple[str, int, list[str]]]:
    for place, line in common.numbered_lines(common.sibling(path, f"gpt2-bpe-{part}.tsv")):
        number, *cells = line.strip(" ").split("\t")
        if len(cells) != width or not number.isdecimal():
            raise ValueError(
                f"{part}, {place}: expected a number and {width} more cells between tabs, not {line!r:.80}"
            )
        yield f"{part}, {place}", int(number), cells


def read(path: Path, given: common.Given) -> BPETokenizer:
    byte_of_char = {cells[0]: byte for _, byte, cells in _rows(path, "bytechars", 1)}

    def unspell(text: str) -> bytes:
        return bytes(map(byte_of_char.__getitem__, text))

    tokens = common.token_table(((cells[0], id) for _, id, cells in _rows(path, "vocab", 1)), unspell)
    rows = sorted(_rows(path, "merges", 2), key=lambda row: row[1])
    if len({rank for _, rank, _ in rows}) < len(rows):
        raise ValueError("a merge's rank is repeated")
    merges = ((place, cells[0], cells[1], 0) for place, _, cells in rows)
    return common.assemble(tokens, common.ranked_rules(tokens, merges, unspell), given)
