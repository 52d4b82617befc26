"""`*.tiktoken`: a token in base64 and its rank on each line. The merges follow from the ranks."""

import base64
import binascii
from itertools import groupby
from pathlib import Path

import numpy as np
import regex

from workbench.core.merges import as_rules
from workbench.kernels.pair_encoding import RankedRules
from workbench.support.checks import check_vocab_atoms
from workbench.text.bpe.tokenizer import BPETokenizer
from workbench.text.formats import reading as common
from workbench.text.pipeline.splitting import PATTERNS

FILES = (r".*\.tiktoken",)


def _recover_rules(tokens: dict[int, bytes]) -> list[tuple[int, int, int, int, int]]:
    """For each token, the two parts that tiktoken holds just before it forms the token from its bytes.

    A stretch of text that ends up as one token is merged as it would be alone, so no other pair
    ever forms it. Tokens go by length, because only the rules of shorter ones can take part.
    """
    byte_ids, rules = np.full(256, max(tokens, default=0) + 1, np.int32), as_rules()
    for size, group in groupby(sorted(tokens, key=lambda id: len(tokens[id])), lambda id: len(tokens[id])):
        ids = np.array(list(group))
        data = np.frombuffer(b"".join(tokens[id] for id in ids.tolist()), np.uint8)
        if size <= 1:
            byte_ids[data] = ids[: len(data)]
            continue
        ends = np.arange(1, len(ids) + 1) * size
        parts = RankedRules(rules).merge(byte_ids[data], ends)
        pairs = np.diff(ends, prepend=0) == 2
        found = zip(parts[ends[pairs] - 2].tolist(), parts[ends[pairs] - 1].tolist(), ids[pairs].tolist(), strict=True)
        new = as_rules((left, right, 0, 0, id) for left, right, id in found if left in tokens and right in tokens)
        rules = np.concatenate([rules, new])
        rules = rules[np.argsort(rules["id"], kind="stable")]
    return rules.tolist()


def write(tokenizer: BPETokenizer, name: str) -> common.Written:
    common.refuse_characters(tokenizer)
    tokens, notes = tokenizer._vocabulary.tokens, common.left_out(tokenizer, holds_whole_pieces=True)
    common.full_table(tokenizer, bytes.hex)
    if unreachable := tokenizer._unreachable():
        raise ValueError(
            f"tiktoken would use {len(unreachable):,} tokens that this tokenizer never does, such as "
            f'{tokenizer.token_label(unreachable[0])!r:.60}, so ids would change; use format="huggingface"'
        )
    recovered = [rule[:2] for rule in _recover_rules(tokens)]
    firing = set(recovered)
    if [pair for pair in tokenizer._rules[["left", "right"]].tolist() if pair in firing] != recovered or (
        not tokenizer._encoder.has_shortcuts and len(recovered) < sum(len(token) > 1 for token in tokens.values())
    ):
        raise ValueError(
            "tiktoken merges in the order of the ids, which is not this tokenizer's merge order, "
            'so ids would change; use format="huggingface"'
        )
    if isinstance(tokenizer.split, regex.Pattern):
        notes.append("is read by a library that drops any text that your pattern misses")
    else:
        notes[0] += f" (for tiktoken, pat_str={PATTERNS[tokenizer.split] if tokenizer.split else '(?s).+'!r})"  # type: ignore[index]
    lines = b"".join(b"%b %d\n" % (base64.b64encode(token), id) for id, token in sorted(tokens.items()))
    return {f"{name}.tiktoken": lines}, notes


def read(path: Path, given: common.Given) -> BPETokenizer:
    ranks = []
    for place, line in common.numbered_lines(path):
        try:
            text, rank = line.split()
            ranks.append((base64.b64decode(text, validate=True).decode("latin-1"), int(rank)))
        except (ValueError, binascii.Error):
            raise ValueError(f"{place}: expected a token in base64, a space and a rank, not {line!r:.80}") from None
    tokens = common.token_table(ranks, lambda text: text.encode("latin-1"))
    check_vocab_atoms(sum(map(len, tokens.values())), "the vocabulary")
    rules = _recover_rules(tokens)
    # tiktoken reads a piece that is a token as that token, even if merging would not reach it.
    whole_pieces = len(rules) < sum(len(token) > 1 for token in tokens.values())
    return common.assemble(tokens, rules, given, ignore_merges=whole_pieces)
