"""Telling an export of ours by its content, for a copy or for one that the first release wrote.

Only what other programs do not write counts. Nothing tells a rank file, a SentencePiece model or a table of counts.
"""

from pathlib import Path

from workbench.files.definitions import json_bytes, read_bytes, read_json, read_text
from workbench.files.ownership import first_bytes
from workbench.text.formats import tsv, uni
from workbench.text.formats.huggingface.config import CONFIG_FILE
from workbench.text.pipeline.gpt2_alphabet import CHAR_OF_BYTE

_BYTES_IN_ORDER = [CHAR_OF_BYTE[byte] for byte in range(256)]  # as we number them; others start at "!"
_FIRST_SETTINGS = ["tokenizer_class", "clean_up_tokenization_spaces"]  # transformers sorts its keys
_FIRST_RELEASE_ROLES = {"pad_token", "bos_token", "eos_token"}


def is_export(paths: list[Path]) -> bool:
    """Whether these files, the main one first, are all of one export."""
    main = paths[0]
    if main.name == "tokenizer.json":
        return _is_huggingface(main)
    if main.name.startswith("merges."):
        return _is_table_with_merges(*paths)
    if main.suffix == ".tsv":
        return _is_tsv(*paths)
    return False


def _has_our_layout(path: Path) -> bool:
    return first_bytes(path).startswith(b'{\n  "') and json_bytes(read_json(path)) == read_bytes(path)


def _is_huggingface(path: Path) -> bool:
    config_path = path.with_name(CONFIG_FILE)
    keys = list(read_json(config_path))
    ends_as_ours = keys[-1] == "added_tokens_decoder" or _FIRST_RELEASE_ROLES.issuperset(keys[2:])
    if keys[:2] != _FIRST_SETTINGS or not ends_as_ours or not _has_our_layout(config_path):
        return False
    content = read_bytes(path)
    ends_its_line = content.endswith(b"]\n  }\n}\n")  # as a file from tokenizers does not
    return content.startswith(b'{\n  "version": "1.0",\n') and ends_its_line


def _is_table_with_merges(merges_path: Path, table_path: Path) -> bool:
    if not _has_our_layout(table_path):
        return False
    table = read_json(table_path)
    lines = read_text(merges_path).split("\n")[:-1]
    if lines[:1] == ["#version: 0.2"]:
        del lines[0]
    pairs = [line.split(" ")[:2] for line in lines]
    starts_as_ours = list(table)[:256] == _BYTES_IN_ORDER or (uni.claims(table_path) and table.get("{u0000}") == 0)
    return starts_as_ours and all(left in table and right in table for left, right in pairs)


def _is_tsv(merges_path: Path, table_path: Path, characters_path: Path) -> bool:
    numbered = "".join(f"{byte}\t{char}\n" for byte, char in enumerate(_BYTES_IN_ORDER)).encode()
    merges = first_bytes(merges_path)
    starts_as_ours = first_bytes(table_path).startswith(numbered) and first_bytes(characters_path) == numbered
    return starts_as_ours and (not merges or tsv.looks_like(merges))
