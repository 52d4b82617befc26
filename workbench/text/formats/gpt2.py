"""`vocab.json` and `merges.txt`."""

from collections.abc import Iterator
from pathlib import Path

from workbench.core.artifact import json_bytes, read_json
from workbench.text.bpe.tokenizer import BPETokenizer
from workbench.text.formats import reading as common
from workbench.text.pipeline.gpt2_alphabet import spell, unspell

FILES = (r"merges\.txt", r"vocab\.json")


def write(tokenizer: BPETokenizer, name: str) -> common.Written:
    common.refuse_characters(tokenizer)
    lines = "".join(f"{left} {right}\n" for left, right, _ in common.spelled_merges(tokenizer, spell))
    table = json_bytes(common.full_table(tokenizer, spell))
    return {"merges.txt": f"#version: 0.2\n{lines}".encode(), "vocab.json": table}, common.left_out(tokenizer)


def _merges(path: Path) -> Iterator[common.SpelledMerge]:
    for at, (place, line) in enumerate(common.numbered_lines(path)):
        if at or not line.startswith("#version"):  # real merges start with "#" too
            parts = line.split()
            if len(parts) != 2:
                raise ValueError(f"{place}: expected two tokens with a space between them, not {line!r:.80}")
            yield place, parts[0], parts[1], 0


def read(path: Path, given: common.Given) -> BPETokenizer:
    def unspell_any(text: str) -> bytes:  # some writers leave special tokens as they are
        return text.encode() if text in given.special_tokens else unspell(text)

    tokens = common.token_table(read_json(common.sibling(path, "vocab.json")).items(), unspell_any)
    return common.assemble(
        tokens, common.ranked_rules(tokens, _merges(common.sibling(path, "merges.txt")), unspell), given
    )
