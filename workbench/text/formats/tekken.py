"""Mistral's Tekken: ranks, a pattern and sizes in one JSON file. The special tokens take the first ids."""

import binascii
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from workbench.files.definitions import read_json
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_VOCAB_SIZE
from workbench.text.definition import Definition
from workbench.text.formats.format import Format, Supplied, finish
from workbench.text.formats.tiktoken import has_unmade, recover_rules
from workbench.text.pipeline.added_tokens import AddedToken
from workbench.text.pipeline.pipeline import Pipeline
from workbench.text.pipeline.pre_tokenizers import PreTokenizer, Split
from workbench.text.split.pattern import Pattern
from workbench.text.vocabulary import TextVocabulary

_ROLES = {"unk": "<unk>", "bos": "<s>", "eos": "</s>", "pad": "<pad>"}
_VERSIONS_WITHOUT_NAMES = ("v1", "v2", "v3", "v7")
_FIRST_NAMES = """<unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_RESULTS] [/TOOL_RESULTS]
    [TOOL_CALLS] [IMG] <pad> [IMG_BREAK] [IMG_END] [PREFIX] [MIDDLE] [SUFFIX] [SYSTEM_PROMPT] [/SYSTEM_PROMPT]
    [TOOL_CONTENT]""".split()


def _looks_like(head: bytes) -> bool:
    key = rb'"(default_num_special_tokens"\s*:\s*[0-9]|(token_bytes|token_str)"\s*:\s*")'
    return head.lstrip().startswith(b"{") and bool(re.search(key, head))


def _read(path: Path, supplied: Supplied) -> Definition:
    payload = read_json(path)
    config = payload["config"]
    size = whole_number("default_vocab_size", config["default_vocab_size"], 1, MAX_VOCAB_SIZE)
    n_special = whole_number("default_num_special_tokens", config["default_num_special_tokens"], 0, size - 1)
    entries = _entries(payload["vocab"], size - n_special)
    tokens = {n_special + rank: token for rank, token in enumerate(entries)}
    if len(set(tokens.values())) < len(tokens):
        raise ValueError("a token is repeated under two ranks")
    rules = recover_rules(tokens)
    names = _special_names(payload, n_special)
    ids = {text: id for id, text in enumerate(names)}
    vocabulary = TextVocabulary(tokens, rules, ids, ignore_merges=has_unmade(tokens, rules))
    roles = {role: text for role, text in _ROLES.items() if text in ids}
    added = tuple(AddedToken(text, matched=False) for text in names)
    pipeline = Pipeline(_pre_tokenizer(config["pattern"]), added, roles)
    return finish(Definition("byte", vocabulary, pipeline.wrapping_in(bos=roles.get("bos"), eos=None)))


def _entries(vocab: list[Any], n_used: int) -> Iterator[bytes]:
    """Yield the tokens that the model uses. The file ranks more."""
    if len(vocab) < n_used:
        raise ValueError(f"its sizes ask for {n_used:,} ordinary tokens, but vocab has {len(vocab):,}")
    for rank, entry in enumerate(vocab[:n_used]):
        if entry["rank"] != rank:
            raise ValueError(f"vocab[{rank}] has the rank {entry['rank']!r:.60}; ranks must count up from 0")
        try:
            yield binascii.a2b_base64(entry["token_bytes"], strict_mode=True)
        except ValueError:
            raise ValueError(f"vocab[{rank}] must be in base64, not {entry['token_bytes']!r:.60}") from None


def _special_names(payload: dict[str, Any], n_special: int) -> list[str]:
    """List the special tokens in order of id. Early files name none, and all leave the last ones unnamed."""
    entries = payload.get("special_tokens")
    if entries is not None:
        if [entry["rank"] for entry in entries] != list(range(len(entries))):
            raise ValueError("the ranks of special_tokens must count up from 0")
        names = [entry["token_str"] for entry in entries]
    elif payload["config"]["version"] in _VERSIONS_WITHOUT_NAMES:
        names = _FIRST_NAMES
    else:
        raise ValueError(f"version {payload['config']['version']!r:.60} must list its special_tokens")
    if len(names) > n_special:
        raise ValueError(f"it has {len(names):,} special tokens, but default_num_special_tokens is {n_special:,}")
    return [*names, *(f"<SPECIAL_{id}>" for id in range(len(names), n_special))]


def _pre_tokenizer(text: str) -> PreTokenizer:
    """The pattern runs in tiktoken, which drops the text that it misses. The named ones miss none."""
    pattern = Pattern.from_tokenizers(text, "fancy_regex")
    return PreTokenizer.by(pattern) if pattern.name else PreTokenizer((Split(pattern, "Removed", invert=True),))


FORMAT = Format(name="tekken", looks_like=_looks_like, read=_read)
"""It lists no usual name, because its files' names carry dates."""
