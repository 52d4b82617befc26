"""BPE-dropout (Provilkov et al., 2020): in each round, each possible merge is passed over by chance.

In the details it follows tokenizers, so that a chance means here what it means there.
The arrays are those of `pair_encoding.py`. A sequence's draws depend on its key alone.
"""

from workbench.kernels.hashing import MIX, stir
from workbench.kernels.heap import drop_lowest, push
from workbench.kernels.jit import helper, int64, kernel
from workbench.kernels.pair_encoding import POSITION_BITS, POSITION_MASK, close_gaps, join, offer, rank_at, turn_of
from workbench.support.arrays import Array

CHANCE_BITS = 32
"""A chance is a whole number out of two to this power."""

_CHANCE_MASK = (1 << CHANCE_BITS) - 1


@helper
def _merge(tokens: Array, table: Array, made: Array, turns: Array, scratch: Array, chance: int, key: int) -> None:
    """The best offer that is not passed over ends a round, even if it has lapsed. A round without one ends the work."""
    size = len(tokens)
    lengths = scratch[:size]
    passed = scratch[size : 4 * size]
    heap = scratch[4 * size :]
    for at in range(size):
        lengths[at] = 1
    n_entries = int64(0)
    for at in range(size - 1):
        n_entries = offer(heap, n_entries, turns, rank_at(tokens, lengths, table, at), at)
    n_passed = 0
    while n_entries:
        entry = heap[0]
        n_entries = drop_lowest(heap, n_entries)
        key = int64(key + MIX)
        if stir(stir(key)) >> 8 & _CHANCE_MASK < chance:
            passed[n_passed] = entry
            n_passed += 1
            continue
        for number in range(n_passed):
            n_entries = push(heap, n_entries, passed[number])
        n_passed = 0
        at = entry & POSITION_MASK
        rank = rank_at(tokens, lengths, table, at)
        if turn_of(turns, rank) != entry >> POSITION_BITS:
            continue
        before, _ = join(tokens, lengths, at, made[rank])
        if before < at:
            n_entries = offer(heap, n_entries, turns, rank_at(tokens, lengths, table, before), before)
        n_entries = offer(heap, n_entries, turns, rank_at(tokens, lengths, table, at), at)


@kernel
def merge_with_dropout(
    tokens: Array, ends: Array, table: Array, made: Array, turns: Array, scratch: Array, chance: int, keys: Array
) -> int:
    """Merge as `merge_all` does, but pass over merges by chance. `keys` is int64[sequences]."""
    start = 0
    for sequence, stop in enumerate(ends):
        _merge(tokens[start:stop], table, made, turns, scratch, chance, stir(stir(keys[sequence])))
        start = stop
    return close_gaps(tokens, ends)
