"""The encoding kernel for merges of neighbours: the lowest rank first, then the leftmost."""

import numpy as np

from workbench.core.merges import are_nested
from workbench.kernels.jit import helper, inlined, int64, kernel, prefetch
from workbench.support.checks import Array

_BITS = 21  # a slot of the table packs left, right and rank
_EMPTY = 2**63 - 1
_NO_RULE = (1 << _BITS) - 1
_SHORT = 64  # up to here, scanning for the lowest rank beats a heap
_RULES_PER_ATOM = 2  # with more, a queue per rule costs more to clear than it saves


@inlined
def _slots(table: Array, key: int) -> tuple[int, int]:
    """A key lives in one of two slots (cuckoo hashing), so finding it takes no branch."""
    mixed, mask = (key ^ key >> 17) * 0x2545F4914F6CDD1D, len(table) - 1
    return mixed >> 36 & mask, (mixed ^ mixed >> 29) * 0x1C69B3F74AC4AE35 >> 36 & mask


@inlined
def _rank(table: Array, left: int, right: int) -> int:
    key = int64(left) << _BITS | right
    one, other = _slots(table, key)
    # Only a matching slot differs from the key by so little; an empty one holds a key that no pair has.
    return min(table[one] ^ key << _BITS, table[other] ^ key << _BITS, _NO_RULE)


@kernel
def _fill(table: Array, entries: Array) -> bool:
    """Returns False if the table is too small."""
    for entry in entries:
        slot, n_moves = _slots(table, entry >> _BITS)[0], 0
        while entry != _EMPTY:
            entry, table[slot] = table[slot], entry
            one, other = _slots(table, entry >> _BITS)
            slot, n_moves = other if slot == one else one, n_moves + 1
            if n_moves > 500:
                return False
    return True


@inlined
def _join(tokens: Array, lengths: Array, at: int, token: int) -> tuple[int, int]:
    """Merge the token at `at` with the next. Returns where the one before starts (or `at`), and the one after.

    A token keeps its length in the first and the last of its cells, and -1 in `tokens` after its first.
    """
    second = at + lengths[at]
    after = second + lengths[second]
    tokens[at], tokens[second] = token, -1
    lengths[at] = lengths[after - 1] = after - at
    return max(at - lengths[max(at - 1, 0)], 0), after


@inlined
def _close_gaps(tokens: Array, size: int) -> int:
    n_kept = 0
    for at in range(size):
        tokens[n_kept] = tokens[at]
        n_kept += tokens[at] >= 0
    return n_kept


@inlined
def _merge_short(tokens: Array, size: int, table: Array, made: Array, scratch: Array) -> int:
    """Nothing moves until the end, so the search for the lowest rank has one length, which the processor learns."""
    keys, lengths = scratch[:_SHORT], scratch[_SHORT:]  # a key is a rank above its position
    for at in range(size):
        keys[at] = (_rank(table, tokens[at], tokens[at + 1]) if at + 1 < size else _NO_RULE) << 8 | at
        lengths[at] = 1
    while True:
        lowest = _NO_RULE << 8
        for at in range(size - 1):
            lowest = min(lowest, keys[at])
        if lowest >> 8 == _NO_RULE:
            return _close_gaps(tokens, size)
        at = lowest & 255
        second = at + lengths[at]
        before, after = _join(tokens, lengths, at, made[lowest >> 8])
        keys[second] = _NO_RULE << 8
        keys[before] = _rank(table, tokens[before], tokens[at]) << 8 | before
        rank = _rank(table, tokens[at], tokens[min(after, size - 1)])
        keys[at] = (rank if after < size else _NO_RULE) << 8 | at


@inlined
def _push(heap: Array, size: int, rank: int, position: int) -> int:
    if rank == _NO_RULE:
        return size
    at, entry = size, rank << 40 | position
    while at and heap[(at - 1) >> 1] > entry:
        heap[at] = heap[(at - 1) >> 1]
        at = (at - 1) >> 1
    heap[at] = entry
    return size + 1


@inlined
def _drop_top(heap: Array, size: int) -> int:
    size -= 1
    at, entry = 0, heap[size]
    while 2 * at + 1 < size:
        child = 2 * at + 1
        child += heap[child + 1] < heap[child]  # heap[size] is `entry`, so reading it is harmless
        if entry <= heap[child]:
            break
        heap[at] = heap[child]
        at = child
    heap[at] = entry
    return size


@inlined
def _still_fires(tokens: Array, lengths: Array, table: Array, at: int, rank: int) -> bool:
    second = at + lengths[at]
    return tokens[at] >= 0 and second < len(tokens) and _rank(table, tokens[at], tokens[second]) == rank


@helper
def _merge_by_heap(tokens: Array, table: Array, made: Array, scratch: Array) -> int:
    size = len(tokens)
    lengths, heap, n_entries = scratch[:size], scratch[size:], int64(0)
    for at in range(size):
        lengths[at] = 1
        if at + 1 < size:
            n_entries = _push(heap, n_entries, _rank(table, tokens[at], tokens[at + 1]), at)
    while n_entries:
        rank, at = heap[0] >> 40, heap[0] & ((1 << 40) - 1)
        n_entries = _drop_top(heap, n_entries)
        if _still_fires(tokens, lengths, table, at, rank):
            before, after = _join(tokens, lengths, at, made[rank])
            if before < at:
                n_entries = _push(heap, n_entries, _rank(table, tokens[before], tokens[at]), before)
            if after < size:
                n_entries = _push(heap, n_entries, _rank(table, tokens[at], tokens[after]), at)
    return _close_gaps(tokens, size)


@inlined
def _enqueue(links: Array, lasts: Array, n_links: int, rank: int, position: int) -> int:
    """A link packs a position and the next link. Link r is the head of rank r's queue."""
    if rank == _NO_RULE:
        return n_links
    links[n_links] = position << 32
    links[lasts[rank]] |= n_links
    lasts[rank] = n_links
    return n_links + 1


@helper
def _merge_by_queues(tokens: Array, table: Array, made: Array, scratch: Array) -> int:
    """Linear, for nested rules: a rule gets all its positions, in order, before its turn comes."""
    size, n_links = len(tokens), len(made)
    lengths, lasts, links = scratch[:size], scratch[size : size + n_links], scratch[size + n_links :]
    for rank in range(len(made)):
        links[rank], lasts[rank] = 0, rank
    for at in range(size):
        lengths[at] = 1
        if at + 1 < size:
            n_links = _enqueue(links, lasts, n_links, _rank(table, tokens[at], tokens[at + 1]), at)
    for rank in range(len(made)):
        link = links[rank]
        while link:
            at, link = links[link] >> 32, links[link] & 0xFFFFFFFF
            prefetch(links, link)
            if _still_fires(tokens, lengths, table, at, rank):
                before, after = _join(tokens, lengths, at, made[rank])
                if before < at:
                    n_links = _enqueue(links, lasts, n_links, _rank(table, tokens[before], tokens[at]), before)
                if after < size:
                    n_links = _enqueue(links, lasts, n_links, _rank(table, tokens[at], tokens[after]), at)
    return _close_gaps(tokens, size)


@kernel
def merge_all(tokens: Array, ends: Array, table: Array, made: Array, is_nested: bool, scratch: Array) -> int:
    start = n_done = 0
    for sequence in range(len(ends)):
        own = tokens[n_done : n_done + ends[sequence] - start]
        for at in range(len(own)):
            own[at] = tokens[start + at]
        start += len(own)
        if len(own) <= _SHORT:
            n_done += _merge_short(own, len(own), table, made, scratch)
        elif is_nested and len(made) <= _RULES_PER_ATOM * len(own) and len(own) < 2**30:
            n_done += _merge_by_queues(own, table, made, scratch)
        else:
            n_done += _merge_by_heap(own, table, made, scratch)
        ends[sequence] = n_done
    return n_done


def scratch_for(n_atoms: int) -> Array:
    return np.empty((4 + 2 * _RULES_PER_ATOM) * n_atoms + 2 * _SHORT, np.int64)


class RankedRules:
    """Rules ready to apply. Threads may share one."""

    def __init__(self, rules: Array) -> None:
        merges = rules[rules["left"] >= 0]
        keys, ranks = np.unique(merges["left"] << _BITS | merges["right"], return_index=True)
        table = np.full(1 << int(2.2 * len(merges)).bit_length(), _EMPTY)
        while not _fill(table, keys << _BITS | ranks):
            table = np.full(2 * len(table), _EMPTY)
        self.tables = table, merges["id"].astype(np.int32), are_nested(rules)

    def merge(self, tokens: Array, ends: Array) -> Array:
        """Merge within each sequence of int32 `tokens`. Overwrites `tokens`, and updates `ends`."""
        if len(self.tables[1]) == 0:
            return tokens
        scratch = scratch_for(int(np.diff(ends, prepend=0).max(initial=0)))
        return tokens[: merge_all(tokens, ends, *self.tables, scratch)]
