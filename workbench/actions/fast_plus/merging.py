"""From the codes of many chunks to their ids. FAST+ cuts the characters with GPT-2's split, and merges their bytes.

All pieces are merged as one sequence, which is several times as fast. *Marks*, which no rule has, keep them apart.
"""

from itertools import pairwise

import numpy as np

from workbench.actions.fast_plus.spelling import Spelling, utf8_of
from workbench.kernels.jit import kernel, uint64
from workbench.kernels.pair_encoding import RankedRules
from workbench.support.arrays import Array

RIGHT, MADE = range(2)  # the columns of the eager rules


class Merger:
    """A vocabulary, ready to apply. Threads may share one."""

    def __init__(self, spelling: Spelling, rules: Array) -> None:
        from workbench.text.split.pattern import Pattern  # A robot that only decodes has no use for it.

        self._split = Pattern.named("gpt2")
        self._atom_of_byte = spelling.atom_of_byte
        self._mark = len(spelling.alphabet) + len(rules)
        self._eager = _eager_rules(rules, self._mark + 2)
        self._rules = RankedRules(rules)

    def streams(self, codes: Array) -> list[list[int]]:
        """Return the ids of each row of codes, all of which can be written."""
        data = utf8_of(codes)
        ends = np.empty(len(codes), np.int64)
        _find_ends(codes, ends)
        piece_ends = self._split.piece_ends(data, ends)
        tokens = np.empty(len(data) + len(piece_ends) + 1, np.int32)
        n_tokens = _read(data, piece_ends, ends, self._atom_of_byte, self._eager, self._mark, tokens)
        merged = self._rules.merge(tokens[:n_tokens], np.array([n_tokens]))
        ids = merged[: _drop_marks(merged, self._mark, ends)].tolist()
        return [ids[start:stop] for start, stop in pairwise([0, *ends.tolist()])]


def _eager_rules(rules: Array, n_ids: int) -> Array:
    """Table the first rules by their left token, for as long as each may be applied as soon as its pair is read.

    That holds if no earlier rule could take its right token away. Those rules join zeros, which most coefficients are.
    """
    eager = np.full((n_ids, 2), -1, np.int32)
    lefts = set()
    for left, right, id in rules[["left", "right", "id"]].tolist():
        if left in lefts or right in lefts:
            break
        lefts.add(left)
        eager[left] = right, id
    return eager


@kernel
def _find_ends(codes: Array, ends: Array) -> None:
    """Set where each row of codes ends in UTF-8."""
    n_bytes = 0
    for row in range(len(codes)):
        for at in range(codes.shape[1]):
            code = codes[row, at]
            n_bytes += 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)
        ends[row] = n_bytes


@kernel
def _read(
    data: Array, piece_ends: Array, chunk_ends: Array, atom_of_byte: Array, eager: Array, mark: int, tokens: Array
) -> int:
    """Fill `tokens` with the atoms of the bytes, joined by the eager rules. Return how many they are.

    A `mark` stands first and after each piece, but one more than it after each chunk.
    """
    tokens[0] = mark
    n_tokens = 1
    start = 0
    chunk = 0
    for stop in piece_ends:
        for at in range(start, stop):
            token = atom_of_byte[data[uint64(at)]]
            while eager[uint64(tokens[uint64(n_tokens - 1)]), RIGHT] == token:
                n_tokens -= 1
                token = eager[uint64(tokens[uint64(n_tokens)]), MADE]
            tokens[uint64(n_tokens)] = token
            n_tokens += 1
        ends_chunk = stop == chunk_ends[chunk]
        tokens[n_tokens] = mark + ends_chunk
        n_tokens += 1
        chunk += ends_chunk
        start = stop
    return n_tokens


@kernel
def _drop_marks(tokens: Array, mark: int, chunk_ends: Array) -> int:
    """Move the ids together, and set where each chunk ends among them. Return how many there are."""
    n_ids = 0
    chunk = 0
    for token in tokens:
        if token < mark:
            tokens[n_ids] = token
            n_ids += 1
        elif token > mark:
            chunk_ends[chunk] = n_ids
            chunk += 1
    return n_ids
