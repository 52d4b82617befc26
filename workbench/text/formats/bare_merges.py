"""A byte-level `bpe.json` on its own."""

import re
from pathlib import Path

from workbench.files.definitions import read_json
from workbench.text.definition import Definition
from workbench.text.formats import reading
from workbench.text.saved_form import read_merges, spell_merges
from workbench.text.vocabulary import BYTE_TOKENS

FILES = ()  # `bpe.json` is first of all one of our two files


def looks_like(head: bytes) -> bool:
    return bool(re.match(rb'\s*\{\s*"merges"\s*:\s*\[\s*(\[\s*[0-9]|\])', head))


def read(path: Path, given: reading.Given) -> Definition:
    merges = read_merges(read_json(path), len(BYTE_TOKENS))
    tokens = dict(enumerate(spell_merges(BYTE_TOKENS, merges)))
    rules = [(left, right, 0, 0, id) for id, (left, right) in enumerate(merges, len(BYTE_TOKENS))]
    return reading.assemble(tokens, rules, given)
