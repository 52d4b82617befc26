"""GPT-2's pair of files: `vocab.json` maps tokens to ids, and `merges.txt` has a merge on each line."""

import re
from pathlib import Path

from workbench.files.definitions import json_bytes, read_json
from workbench.text.definition import Definition
from workbench.text.formats import bare, model_folder
from workbench.text.formats.folders import (
    FileKind,
    file_named,
    find_files,
    first_lines,
    head_of,
    is_token_table,
    lines_match,
)
from workbench.text.formats.format import Format, Supplied
from workbench.text.pipeline.gpt2_alphabet import spell, unspell


def _looks_like_merges(head: bytes) -> bool:
    """Without a header, the first merge is told by its joining two single characters."""
    lines = first_lines(head)
    if lines and re.match(r"#version: ?[0-9]", lines[0]):
        return True
    return lines_match(r"\S \S", lines[:1]) and lines_match(r"\S+ \S+", lines)


_MERGES = FileKind("merges.txt", "the merges", _looks_like_merges)
_TABLE = FileKind("vocab.json", "the tokens' ids", is_token_table)


def _is_table_of_merges(path: Path) -> bool:
    """Tell whether the file is the table that goes with merges beside it, and no table of counts for longest match."""
    if path.name.lower() == _TABLE.usual_name and file_named(path.parent, _MERGES.usual_name):
        return True
    head = head_of(path)
    return is_token_table(head) and _MERGES.lies_beside(path, needs_like_name=not is_byte_level(head))


def is_byte_level(table_head: bytes) -> bool:
    """Tell whether the tokens of a table spell the space as GPT-2 does."""
    return b'" ":' not in table_head and any(key in table_head for key in ('"Ġ'.encode(), rb'"\u0120'))


def _read(path: Path, supplied: Supplied) -> Definition:
    special_texts = supplied.special_texts

    def unspell_any(text: str) -> bytes:  # some writers leave special tokens as they are
        return text.encode() if text in special_texts else unspell(text)

    merges_path, table_path = find_files(path, [_MERGES, _TABLE])
    tokens = bare.read_tokens(table_path, read_json(table_path).items(), unspell_any)
    lines = bare.read_lines(merges_path, r"\s*(\S+)\s+(\S+)\s*", "two tokens with a space between them", ("#version",))
    draft = bare.draft(tokens, bare.read_rules(merges_path, lines, tokens, unspell), supplied)
    return bare.finish_draft(model_folder.completed(draft, path, supplied))


def _write(definition: Definition, name: str) -> dict[str, bytes]:
    lines = "".join(f"{left} {right}\n" for left, right, _ in bare.spelled_merges(definition.vocabulary, spell))
    return {
        _MERGES.usual_name: f"#version: 0.2\n{lines}".encode(),
        _TABLE.usual_name: json_bytes(bare.spelled_tokens(definition.vocabulary, spell)),
    }


FORMAT = Format(
    name="gpt2",
    usual_names=(r"merges\.txt",),  # a vocab.json on its own is for longest match
    looks_like=_looks_like_merges,
    is_companion=_is_table_of_merges,
    read=_read,
    check=bare.check_merges,
    write=_write,
    caveats=bare.caveats,
)
