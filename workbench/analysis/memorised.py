"""Finding memorised tokens: those that owe their place in a vocabulary to copies of one text.

A token's *distinct* uses are those that are no copies. They are the number of contexts that it has, a context being
the tokens near it in its line, as long as those are few. Beyond that they are its uses outside repeated documents.
As in `TextCorpus.deduplicated`, a short line within a document is never a copy.
"""

import re
from typing import NamedTuple

import numpy as np

from workbench.analysis.usage import formed_from
from workbench.kernels.hashing import stir
from workbench.kernels.jit import helper, int64, kernel, uint64
from workbench.support.arrays import Array
from workbench.text.corpus.copies import MIN_LINE_CHARS
from workbench.text.corpus.text_corpus import TextCorpus
from workbench.text.streaming import EncodedBlock, map_encoded
from workbench.text.tokenizer import TextTokenizer

MIN_COPIES = 20
"""A memorised token has at least so many uses for each distinct one."""

_PART_OF_A_WORD = re.compile(rb"[0-9A-Za-z\x80-\xff]")  # The rules of tables repeat in any corpus.
_FEW_USES = 3  # So few distinct uses earn no token, however small the corpus.
_BAR_QUANTILE = 0.05
_ENDS_LINE = -1
_MAX_CONTEXTS = 8
_REACH = 8  # the tokens on either side that make a context
_LONG_CHUNK_IDS = 128  # The copies of a shorter one show in its tokens' contexts, so its hash need not be held.


class Memorised(NamedTuple):
    """The memorised tokens, and whether the corpus could have taught the vocabulary at all."""

    ids: list[int]
    is_judged: bool


def find_memorised(tokenizer: TextTokenizer, corpus: TextCorpus) -> Memorised:
    """Find the tokens that are mostly formed in copies, and without those would be rarer than nearly all others.

    Where some merges record their counts, as those of an extension do, only their tokens are judged.
    """
    vocabulary = tokenizer.vocabulary
    uses, distinct_uses = _count_uses(tokenizer, corpus)
    formed = formed_from(vocabulary, uses)
    distinct = formed_from(vocabulary, distinct_uses)

    rules = vocabulary.rules
    is_counted = rules["count"] > 0
    ids = np.unique(rules["id"][is_counted] if is_counted.any() else rules["id"])
    bar = np.quantile(formed[ids], _BAR_QUANTILE, method="lower") if len(ids) else 1
    if not bar and not is_counted.any():  # Training forms every token, so this is other text.
        return Memorised([], False)
    is_rare = (distinct[ids] > 0) & (distinct[ids] <= max(bar, _FEW_USES))
    copied = ids[is_rare & (formed[ids] >= MIN_COPIES * distinct[ids])].tolist()
    return Memorised([id for id in copied if _PART_OF_A_WORD.search(vocabulary.bytes_by_id[id])], True)


def _count_uses(tokenizer: TextTokenizer, corpus: TextCorpus) -> tuple[Array, Array]:
    """Return, by id, all uses and the distinct ones."""
    vocabulary = tokenizer.vocabulary
    size = vocabulary.size
    widths = vocabulary.lengths.copy()
    widths[[id for id, token in vocabulary.bytes_by_id.items() if b"\n" in token]] = _ENDS_LINE
    uses = np.zeros((2, size), np.int64)
    n_contexts = np.zeros(size, np.uint8)
    contexts = np.zeros((size, _MAX_CONTEXTS), np.int64)
    seen: set[int] = set()
    blocks = map_encoded(_with_hashes, tokenizer.encoder, corpus, left_out=vocabulary.missing_bytes)
    for block, hashes in blocks:
        is_copy = np.zeros(len(block.ends), np.uint8)
        for number, key in hashes.items():
            is_copy[number] = key in seen
            seen.add(key)
        _tally(block.ids, block.ends, is_copy, widths, uses, n_contexts, contexts, MIN_LINE_CHARS)
    outside_copies, in_copies = uses
    return outside_copies + in_copies, np.where(n_contexts > _MAX_CONTEXTS, outside_copies, n_contexts)


def _with_hashes(block: EncodedBlock) -> tuple[EncodedBlock, dict[int, int]]:
    """Hash each long chunk, by its number in the block."""
    long_ones = np.flatnonzero(np.diff(block.ends, prepend=0) >= _LONG_CHUNK_IDS).tolist()
    return block, {number: hash(block.texts[number]) for number in long_ones}


@helper
def _context(ids: Array, at: int, start: int, stop: int, widths: Array, min_width: int) -> tuple[int, bool]:
    """Hash the tokens around the one at `at`, within its line and its chunk, and tell if that is a short line."""
    key = int64(0)
    width = max(widths[ids[at]], 0)
    n_line_ends = 0
    n_chunk_ends = 0
    for step in (-1, 1):
        near = at + step
        while start <= near < stop and abs(near - at) <= _REACH and widths[max(ids[near], 0)] != _ENDS_LINE:
            key = stir(key + ids[near])
            width += widths[max(ids[near], 0)]
            near += step
        key = stir(key + step)
        n_line_ends += abs(near - at) <= _REACH
        n_chunk_ends += near < start or near >= stop - 1
    return key, width < min_width and n_line_ends == 2 and n_chunk_ends < 2


@kernel
def _tally(
    ids: Array,
    ends: Array,
    is_copy: Array,
    widths: Array,
    uses: Array,
    n_contexts: Array,
    contexts: Array,
    min_width: int,
) -> None:
    """Count the uses of a block's tokens, and note their new contexts. A negative id is a special token's.

    ids         int32[ids]
    ends        int64[chunks]                 where each chunk's ids end
    is_copy     uint8[chunks]
    widths      int64[vocab]                  each token's bytes, or _ENDS_LINE
    uses        int64[2, vocab]               outside copies, and in them
    n_contexts  uint8[vocab]                  at most _MAX_CONTEXTS + 1, which stands for any more
    contexts    int64[vocab, _MAX_CONTEXTS]   their hashes
    min_width                                 the bytes from which a line can be a copy
    """
    start = int64(0)
    for chunk in range(len(ends)):
        for at in range(start, ends[chunk]):
            if ids[uint64(at)] < 0:
                continue
            id = uint64(ids[uint64(at)])
            uses[is_copy[chunk], id] += 1
            n_known = int64(n_contexts[id])
            if n_known > _MAX_CONTEXTS:
                continue
            key, is_short_line = _context(ids, at, start, ends[chunk], widths, min_width)
            place = n_known if is_short_line else int64(0)
            while place < n_known and contexts[id, place] != key:
                place += 1
            if place == n_known:
                n_contexts[id] += 1
                contexts[id, min(place, _MAX_CONTEXTS - 1)] = key
        start = ends[chunk]
