"""A byte-level `bpe.json` without its `workbench.json`."""

import re
from pathlib import Path

from workbench.core.merges import as_rules
from workbench.files.definitions import read_json
from workbench.text.definition import Definition
from workbench.text.formats import bare
from workbench.text.formats.format import Format, Supplied
from workbench.text.saved_form import read_merges, spell_merges
from workbench.text.vocabulary import BYTE_TOKENS


def _looks_like(head: bytes) -> bool:
    return bool(re.match(rb'\s*\{\s*"merges"\s*:\s*\[\s*(\[\s*[0-9]|\])', head))


def _read(path: Path, supplied: Supplied) -> Definition:
    merges = read_merges(read_json(path), len(BYTE_TOKENS))
    tokens = dict(enumerate(spell_merges(BYTE_TOKENS, merges)))
    rules = [(left, right, 0, 0, id) for id, (left, right) in enumerate(merges, len(BYTE_TOKENS))]
    return bare.definition_of(tokens, as_rules(rules), supplied)


FORMAT = Format(name="bare", looks_like=_looks_like, read=_read)
"""It lists no usual name, because `bpe.json` is first of all one of our own two files."""
