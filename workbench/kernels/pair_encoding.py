"""The encoding kernel for merges of neighbours: the lowest rank first, then the leftmost.

Rules are not in the shared hash table: here a key lives in one of two slots (cuckoo hashing),
so that finding it, which is most of the work, takes no branch.

tokens   int32[atoms]           merged in place
table    int64[a power of two]  each slot packs a rule's left, right and rank
made     int32[rules]           by rank: the token that the rule makes
turns    int32[rules]           by rank, if rules that share a turn go from left to right; or empty
scratch  int64, from `scratch_for`
"""

import numpy as np

from workbench.core.merges import are_nested, are_pairs
from workbench.kernels.hashing import MIX, SECOND_MIX, stir
from workbench.kernels.heap import drop_lowest, push
from workbench.kernels.intrinsics import lowest_of_16, prefetch
from workbench.kernels.jit import helper, inlined, int64, kernel, uint64
from workbench.support.arrays import Array

_BITS = 21  # the width of an id or a rank
_EMPTY = 2**63 - 1
_NO_RULE = (1 << _BITS) - 1
_NO_KEY = _NO_RULE << 8
_MAX_MOVES = 500  # After so many entries have pushed each other out, the table counts as too small.
_SHORT = 64  # Up to this many atoms, scanning for the lowest rank beats a heap.
_WORD = 16  # Most pieces have no more atoms than this.
_LANES = 64  # the number of short sequences that are merged side by side
_FEW_ATOMS = 1024
_RULES_PER_ATOM = 2  # With more rules, a queue for each costs more to clear than it saves.
_POSITION_BITS = 40  # an entry of the heap is a rank above a position
_POSITION_MASK = (1 << _POSITION_BITS) - 1

CHANCE_BITS = 32
"""A chance is a whole number out of two to this power."""

_CHANCE_MASK = (1 << CHANCE_BITS) - 1


@inlined
def _slots(table: Array, key: int) -> tuple[int, int]:
    mask = len(table) - 1
    mixed = int64((key ^ key >> 17) * MIX)
    remixed = int64((mixed ^ mixed >> 29) * SECOND_MIX)
    return mixed >> 36 & mask, remixed >> 36 & mask


@inlined
def _rank(table: Array, left: int, right: int) -> int:
    key = int64(left) << _BITS | right
    one, other = _slots(table, key)
    wanted = key << _BITS
    # Only a matching slot differs from the key by so little; an empty one holds a key that no pair has.
    return min(table[uint64(one)] ^ wanted, table[uint64(other)] ^ wanted, _NO_RULE)


@kernel
def _fill(table: Array, entries: Array) -> bool:
    """Enter the rules, or return False if the table is too small. Of two rules for one pair, the first counts."""
    for entry in entries:
        if _rank(table, entry >> 2 * _BITS, entry >> _BITS & _NO_RULE) != _NO_RULE:
            continue
        slot, _ = _slots(table, entry >> _BITS)
        n_moves = 0
        while entry != _EMPTY:
            entry, table[slot] = table[slot], entry
            one, other = _slots(table, entry >> _BITS)
            slot = other if slot == one else one
            n_moves += 1
            if n_moves > _MAX_MOVES:
                return False
    return True


@inlined
def _join(tokens: Array, lengths: Array, at: int, token: int) -> tuple[int, int]:
    """Merge the token at `at` with the next. Returns where the one before starts (or `at`), and the one after.

    A token keeps its length in the first and the last of its cells, and -1 in `tokens` after its first.
    """
    second = at + lengths[uint64(at)]
    after = second + lengths[uint64(second)]
    tokens[uint64(at)] = token
    tokens[uint64(second)] = -1
    lengths[uint64(at)] = after - at
    lengths[uint64(after - 1)] = after - at
    length_before = lengths[uint64(max(at - 1, 0))]
    return max(at - length_before, 0), after


@helper
def _close_gaps(tokens: Array, ends: Array) -> int:
    """Move the merged sequences together, update `ends`, and return how many tokens are left."""
    n_kept = 0
    start = 0
    for sequence in range(len(ends)):
        for at in range(start, ends[sequence]):
            token = tokens[uint64(at)]
            tokens[uint64(n_kept)] = token
            n_kept += token >= 0
        start = ends[sequence]
        ends[sequence] = n_kept
    return n_kept


@inlined
def _merge_side_by_side(
    tokens: Array, start: int, ends: Array, table: Array, made: Array, scratch: Array, longer_than: int, width: int
) -> None:
    """Merge the sequences whose size is in (`longer_than`, `width`], taking one merge of each in turn.

    No branch depends on the tokens, so while one merge waits for memory the processor gets on with the next ones.
    """
    cells = scratch.view(np.int32)
    keys = cells[: _LANES * _SHORT]  # `width` for each lane; a key is a rank above eight bits of position
    lengths = cells[_LANES * _SHORT : 2 * _LANES * _SHORT]  # laid out as `keys` is
    starts = scratch[_LANES * _SHORT :]  # by lane
    sizes = starts[_LANES:]
    working = sizes[_LANES:]  # for each lane that is still at work, its lowest key above eight bits of its number
    n_lanes = 0
    for stop in ends:
        starts[uint64(n_lanes)] = start
        sizes[uint64(n_lanes)] = stop - start
        n_lanes += (longer_than < stop - start) & (stop - start <= width)
        start = stop
    for lane in range(n_lanes):
        working[uint64(lane)] = lane
        for at in range(width):
            keys[uint64(lane * width + at)] = _NO_KEY
            lengths[uint64(lane * width + at)] = 1
        first = starts[uint64(lane)]
        for at in range(sizes[uint64(lane)] - 1):
            rank = _rank(table, tokens[uint64(first + at)], tokens[uint64(first + at + 1)])
            keys[uint64(lane * width + at)] = rank << 8 | at
    while n_lanes:
        n_lanes = _find_lowest(keys, width, working, n_lanes)
        for place in range(n_lanes):
            entry = working[uint64(place)]
            lane = uint64(entry & 255)
            cells_start = (entry & 255) * width
            token = made[uint64(entry >> 16)]
            _merge_at(tokens, starts[lane], sizes[lane], lengths, keys, cells_start, table, entry >> 8 & 255, token)


@inlined
def _find_lowest(keys: Array, width: int, working: Array, n_lanes: int) -> int:
    """Keep the lanes that have a rule left, each with its lowest key. Returns how many they are."""
    n_kept = 0
    for place in range(n_lanes):
        lane = working[uint64(place)] & 255
        lowest = lowest_of_16(keys, lane * width)
        for at in range(16, width, 16):
            lowest = min(lowest, lowest_of_16(keys, lane * width + at))
        working[uint64(n_kept)] = lowest << 8 | lane
        n_kept += lowest < _NO_KEY
    return n_kept


@inlined
def _merge_at(
    tokens: Array, start: int, size: int, lengths: Array, keys: Array, base: int, table: Array, at: int, token: int
) -> None:
    """Do as `_join` does, and set the new keys, in a lane with tokens from `start` and cells from `base`.

    It takes offsets, since slices would cost more.
    """
    second = at + lengths[uint64(base + at)]
    after = second + lengths[uint64(base + second)]
    before = max(at - lengths[uint64(base + max(at - 1, 0))], 0)
    tokens[uint64(start + at)] = token
    tokens[uint64(start + second)] = -1
    lengths[uint64(base + at)] = after - at
    lengths[uint64(base + after - 1)] = after - at
    keys[uint64(base + second)] = _NO_KEY
    keys[uint64(base + before)] = _rank(table, tokens[uint64(start + before)], token) << 8 | before
    following = tokens[uint64(start + min(after, size - 1))]  # It is read even at the end, to save a branch.
    rank_after = _rank(table, token, following)
    keys[uint64(base + at)] = (rank_after if after < size else _NO_RULE) << 8 | at


@inlined
def _turn_of(turns: Array, rank: int) -> int:
    return int64(turns[rank]) if len(turns) and rank != _NO_RULE else rank


@inlined
def _offer(heap: Array, size: int, turns: Array, rank: int, position: int) -> int:
    if rank == _NO_RULE:
        return size
    return push(heap, size, _turn_of(turns, rank) << _POSITION_BITS | position)


@inlined
def _rank_at(tokens: Array, lengths: Array, table: Array, at: int) -> int:
    """Return the rank of the pair that now starts at this position."""
    second = at + lengths[at]
    if tokens[at] < 0 or second >= len(tokens):
        return _NO_RULE
    return _rank(table, tokens[at], tokens[second])


@helper
def _merge_by_heap(tokens: Array, table: Array, made: Array, turns: Array, scratch: Array) -> None:
    size = len(tokens)
    lengths = scratch[:size]
    heap = scratch[size:]
    n_entries = int64(0)
    for at in range(size):
        lengths[at] = 1
        if at + 1 < size:
            n_entries = _offer(heap, n_entries, turns, _rank(table, tokens[at], tokens[at + 1]), at)
    while n_entries:
        turn = heap[0] >> _POSITION_BITS
        at = heap[0] & _POSITION_MASK
        n_entries = drop_lowest(heap, n_entries)
        rank = _rank_at(tokens, lengths, table, at)
        if _turn_of(turns, rank) == turn:
            before, after = _join(tokens, lengths, at, made[rank])
            if before < at:
                n_entries = _offer(heap, n_entries, turns, _rank(table, tokens[before], tokens[at]), before)
            if after < size:
                n_entries = _offer(heap, n_entries, turns, _rank(table, tokens[at], tokens[after]), at)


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
def _merge_by_queues(tokens: Array, table: Array, made: Array, scratch: Array) -> None:
    """Merge by nested rules in linear time: a rule gets all its positions, in order, before its turn comes."""
    size = len(tokens)
    n_rules = len(made)
    lengths = scratch[:size]
    lasts = scratch[size : size + n_rules]  # by rank: the last link of its queue
    links = scratch[size + n_rules :]
    for rank in range(n_rules):
        links[rank] = 0
        lasts[rank] = rank
    n_links = n_rules
    for at in range(size):
        lengths[at] = 1
        if at + 1 < size:
            n_links = _enqueue(links, lasts, n_links, _rank(table, tokens[at], tokens[at + 1]), at)
    for rank in range(n_rules):
        link = links[rank]
        while link:
            at = links[link] >> 32
            link = links[link] & 0xFFFFFFFF
            prefetch(links, link)
            if _rank_at(tokens, lengths, table, at) == rank:
                before, after = _join(tokens, lengths, at, made[rank])
                if before < at:
                    n_links = _enqueue(links, lasts, n_links, _rank(table, tokens[before], tokens[at]), before)
                if after < size:
                    n_links = _enqueue(links, lasts, n_links, _rank(table, tokens[at], tokens[after]), at)


@kernel
def merge_all(
    tokens: Array, ends: Array, table: Array, made: Array, turns: Array, is_nested: bool, scratch: Array
) -> int:
    """Merge within each sequence, and update `ends`, int64[sequences]. Returns how many tokens are left."""
    longest_in_lanes = 0 if len(turns) else _SHORT  # Only the heap knows of turns.
    start = int64(0)
    for first in range(0, len(ends), _LANES):
        own_ends = ends[first : first + _LANES]
        if longest_in_lanes:
            _merge_side_by_side(tokens, start, own_ends, table, made, scratch, 1, _WORD)
            _merge_side_by_side(tokens, start, own_ends, table, made, scratch, _WORD, _SHORT)
        for stop in own_ends:
            size = stop - start
            if size > _SHORT and is_nested and len(made) <= _RULES_PER_ATOM * size and size < 2**30:
                _merge_by_queues(tokens[start:stop], table, made, scratch)
            elif size > longest_in_lanes:
                _merge_by_heap(tokens[start:stop], table, made, turns, scratch)
            start = stop
    return _close_gaps(tokens, ends)


@helper
def _merge_by_chance(
    tokens: Array, table: Array, made: Array, turns: Array, scratch: Array, chance: int, key: int
) -> None:
    """Merge with BPE-dropout (Provilkov et al., 2020), as tokenizers does, so that a chance means the same here.

    In each round, each possible merge is passed over by chance. The best offer that is not ends the round, even if it
    has lapsed, and a round without one ends the work. The draws depend on the `key` alone.
    """
    size = len(tokens)
    lengths = scratch[:size]
    passed = scratch[size : 4 * size]
    heap = scratch[4 * size :]
    for at in range(size):
        lengths[at] = 1
    n_entries = int64(0)
    for at in range(size - 1):
        n_entries = _offer(heap, n_entries, turns, _rank_at(tokens, lengths, table, at), at)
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
        at = entry & _POSITION_MASK
        rank = _rank_at(tokens, lengths, table, at)
        if _turn_of(turns, rank) != entry >> _POSITION_BITS:
            continue
        before, _ = _join(tokens, lengths, at, made[rank])
        if before < at:
            n_entries = _offer(heap, n_entries, turns, _rank_at(tokens, lengths, table, before), before)
        n_entries = _offer(heap, n_entries, turns, _rank_at(tokens, lengths, table, at), at)


@kernel
def merge_with_dropout(
    tokens: Array, ends: Array, table: Array, made: Array, turns: Array, scratch: Array, chance: int, keys: Array
) -> int:
    """Merge as `merge_all` does, but pass over merges by chance. `keys` is int64[sequences]."""
    start = 0
    for sequence, stop in enumerate(ends):
        _merge_by_chance(tokens[start:stop], table, made, turns, scratch, chance, stir(stir(keys[sequence])))
        start = stop
    return _close_gaps(tokens, ends)


def scratch_for(n_atoms: int) -> Array:
    """Allocate the room to merge sequences of up to `n_atoms`."""
    return np.empty((4 + 2 * _RULES_PER_ATOM) * n_atoms + _LANES * (_SHORT + 3), np.int64)


def _table_of(lefts: Array, rights: Array) -> Array:
    keys = lefts << _BITS | rights
    entries = keys << _BITS | np.arange(len(keys))
    n_slots = 1 << int(2.2 * len(keys)).bit_length()
    while True:
        table = np.full(n_slots, _EMPTY)
        if _fill(table, entries):
            return table
        n_slots *= 2


class RankedRules:
    """Rules ready to apply. Threads may share one."""

    def __init__(self, rules: Array, turns: Array | None = None) -> None:
        """The `turns` rise with the ranks. Among rules that share one, the leftmost pair is merged first."""
        is_pair = are_pairs(rules)
        self.turns = np.zeros(0, np.int32) if turns is None else turns[is_pair].astype(np.int32)
        self.table = _table_of(rules["left"][is_pair], rules["right"][is_pair])
        self.made = rules["id"][is_pair].astype(np.int32)
        self._is_nested = turns is None and are_nested(rules)

    def merge(self, tokens: Array, ends: Array) -> Array:
        """Merge within each sequence of int32 `tokens`. Overwrites `tokens`, and updates `ends`."""
        if len(self.made) == 0:
            return tokens
        longest = len(tokens)  # a bound will do for a few, and is quicker to get
        if longest > _FEW_ATOMS:
            longest = int(np.diff(ends, prepend=0).max(initial=0))
        n_tokens = merge_all(tokens, ends, self.table, self.made, self.turns, self._is_nested, scratch_for(longest))
        return tokens[:n_tokens]
