"""Tokens that come with ranks and no merges, as tiktoken takes them."""

from collections.abc import Mapping

import numpy as np

from workbench.core.merges import as_rules
from workbench.kernels.pair_encoding import RankedRules
from workbench.support.arrays import Array
from workbench.support.checks import check_vocab_atoms


def has_unmade(tokens: Mapping[int, bytes], rules: Array) -> bool:
    """Whether a token lacks a rule. tiktoken reads a piece that is a token as that token all the same."""
    return len(rules) < sum(len(token) > 1 for token in tokens.values())


def recover_rules(tokens: Mapping[int, bytes]) -> Array:
    """For each token, the two parts that tiktoken holds just before it forms the token from its bytes.

    A stretch of text that ends up as one token is merged as it would be alone, so no other pair
    ever forms it. Tokens go by length, because only the rules of shorter ones can take part.
    """
    ids = np.array(sorted(tokens), np.int64)
    spellings = [tokens[id] for id in ids.tolist()]
    sizes = np.fromiter(map(len, spellings), np.int64)
    check_vocab_atoms(int(sizes.sum()), "the vocabulary")
    data = np.frombuffer(b"".join(spellings), np.uint8)
    starts = np.cumsum(sizes) - sizes
    no_token = max(tokens, default=0) + 1
    byte_ids = np.full(256, no_token, np.int32)
    byte_ids[data[starts[sizes == 1]]] = ids[sizes == 1]

    rules = np.zeros(len(ids), as_rules().dtype)
    rules["id"] = ids
    has_rule = np.zeros(len(ids), bool)
    substrings = _SubstringFilter(data, starts, sizes)
    for size in np.unique(sizes[sizes > 1]).tolist():
        group = np.flatnonzero(sizes == size)
        group_data = np.lib.stride_tricks.sliding_window_view(data, size)[starts[group]].ravel()
        usable = np.flatnonzero(has_rule & substrings.may_occur_in(group_data))
        ends = np.arange(1, len(group) + 1) * size
        parts = RankedRules(rules.take(usable)).merge(byte_ids[group_data], ends)
        has_two_parts = np.diff(ends, prepend=0) == 2
        lefts = parts[ends[has_two_parts] - 2]
        rights = parts[ends[has_two_parts] - 1]
        formed = group[has_two_parts]
        rules["left"][formed] = lefts
        rules["right"][formed] = rights
        has_rule[formed] = (lefts != no_token) & (rights != no_token)
    return rules[has_rule]


class _SubstringFilter:
    """Rules out most tokens by their first and last three bytes, so that few rules are compiled for each length."""

    def __init__(self, data: Array, starts: Array, sizes: Array) -> None:
        self._is_short = sizes < 3
        trigrams = _trigrams(np.concatenate([data, np.zeros(3, np.uint8)]))
        self._firsts = trigrams[starts]
        self._lasts = trigrams[np.maximum(starts + sizes - 3, 0)]

    def may_occur_in(self, data: Array) -> Array:
        occurs = np.zeros(1 << 24, bool)
        occurs[_trigrams(data)] = True
        return self._is_short | (occurs[self._firsts] & occurs[self._lasts])


def _trigrams(data: Array) -> Array:
    wide = data.astype(np.int32)
    return wide[:-2] << 16 | wide[1:-1] << 8 | wide[2:]
