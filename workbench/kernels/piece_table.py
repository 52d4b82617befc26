"""Numbering distinct pieces without making a Python object of any.

This is not the shared hash table: a slot holds the piece's own bytes, so that most look-ups touch memory once.
`data` is uint8[bytes], the pieces joined, and `ends` is int64[pieces], in bytes.
"""

import numpy as np

from workbench.kernels.hashing import MIX, SECOND_MIX, stir
from workbench.kernels.intrinsics import load_word, prefetch
from workbench.kernels.jit import helper, inlined, int64, kernel, uint64
from workbench.support.arrays import Array, frozen, grown

_SLOT = np.dtype([(name, np.int64) for name in ("head", "tail", "value", "number")])  # tail 0 marks a free slot
_KEY = np.dtype([(name, np.int64) for name in ("head", "tail", "slot", "unsettled")])  # The last is a list of its own.
_AHEAD = 256  # pieces whose slots are fetched from memory together
_REHASH_AHEAD = 16
_SIGN_BIT = -(2**63)
_MASKS = np.frombuffer(
    b"".join((b"\xff" * size).ljust(16, b"\0") for size in range(16)), "<i8"
)  # by size, for head and tail
_BYTES_PER_SLOT = 8  # the least room in the pool
_LARGE = 1 << 20  # Tables of fewer slots are outgrown at once, so they grow fourfold.


@helper
def _bytes_at(data: Array, at: int, size: int) -> int:
    word = 0
    for byte in range(size):
        word |= int64(data[at + byte]) << 8 * byte
    return int64(word)


@helper
def _long_tail(data: Array, start: int, stop: int) -> int:
    tail = stop - start + load_word(data, stop - 8)
    for at in range(start + 8, stop - 8, 8):
        tail = stir(tail) + load_word(data, at)
    return int64(tail) | _SIGN_BIT


@inlined
def _key(data: Array, start: int, stop: int) -> tuple[int, int]:
    """Up to 15 bytes are their own key, with their number on top. A longer piece's tail is a hash, and negative."""
    size = stop - start
    if size > 15:
        return load_word(data, start), _long_tail(data, start, stop)
    if start + 16 > len(data):
        head = _bytes_at(data, start, min(size, 8))
        tail = _bytes_at(data, start + 8, max(size - 8, 0))
        return head, tail | size << 56
    head = load_word(data, start) & _MASKS[uint64(2 * size)]
    tail = load_word(data, start + 8) & _MASKS[uint64(2 * size + 1)]
    return head, tail | size << 56


@inlined
def _first_slot(slots: Array, head: int, tail: int) -> int:
    """The top bits of a product depend on all of the key."""
    mixed = uint64((head ^ int64(tail * SECOND_MIX)) * MIX) >> uint64(32)
    return mixed * uint64(len(slots)) >> uint64(32)


@helper
def _is_stored_as(data: Array, start: int, stop: int, pool: Array, pool_start: int, pool_stop: int) -> bool:
    """Compare two long pieces whose first eight bytes are equal."""
    if stop - start != pool_stop - pool_start:
        return False
    for at in range(8, stop - start - 8, 8):
        if load_word(data, start + at) != load_word(pool, pool_start + at):
            return False
    return load_word(data, stop - 8) == load_word(pool, pool_stop - 8)


@kernel
def look_up(data: Array, ends: Array, values: Array, table: tuple[Array, ...], start: int, add: bool) -> int:
    """Fill in the values of the pieces from byte `start` on, while there is room. Return how many are done.

    Most pieces are short and in their first slot. They are settled with no branch, and the others afterwards.
    """
    slots, _, _, _, _, keys = table
    for first in range(0, len(ends), _AHEAD):
        n_ahead = min(len(ends) - first, _AHEAD)
        first_start = start
        for at in range(n_ahead):  # Their slots are on their way from memory while the next keys are made.
            key = keys[uint64(at)]
            stop = ends[uint64(first + at)]
            head, tail = _key(data, start, stop)
            key["head"] = head
            key["tail"] = tail
            key["slot"] = slot = _first_slot(slots, head, tail)
            prefetch(slots, slot)
            start = stop

        n_unsettled = 0
        for at in range(n_ahead):
            key = keys[uint64(at)]
            entry = slots[uint64(key["slot"])]
            is_unsettled = (entry["head"] ^ key["head"]) | (entry["tail"] ^ key["tail"]) | key["tail"] >> 63 != 0
            values[uint64(first + at)] = entry["value"]
            keys[uint64(n_unsettled)]["unsettled"] = at
            n_unsettled += is_unsettled

        for number in range(n_unsettled):
            at = keys[uint64(number)]["unsettled"]
            own_start = ends[uint64(first + at - 1)] if at else first_start
            slot = _probe(data, own_start, ends[uint64(first + at)], table, at)
            if slots[slot]["tail"] == 0 and add and not _enter(data, own_start, ends[first + at], table, at, slot):
                return first + at
            values[uint64(first + at)] = slots[slot]["value"] if slots[slot]["tail"] else -1
    return len(ends)


@inlined
def _probe(data: Array, start: int, stop: int, table: tuple[Array, ...], at: int) -> int:
    """Return the slot of the piece that has key `at`, or else the free one where it belongs."""
    slots, _, pool, edges, _, keys = table
    key = keys[uint64(at)]
    slot = uint64(key["slot"])
    while slots[slot]["tail"] != 0:
        entry = slots[slot]
        if (entry["head"] ^ key["head"]) | (entry["tail"] ^ key["tail"]) == 0:
            number = entry["number"]
            if key["tail"] > 0 or _is_stored_as(data, start, stop, pool, edges[number], edges[number + 1]):
                break
        slot = (slot + uint64(1)) & uint64(len(slots) - 1)
    return slot


@inlined
def _enter(data: Array, start: int, stop: int, table: tuple[Array, ...], at: int, slot: int) -> bool:
    """Put the piece that has key `at` in a free slot, or return False if there is no room."""
    slots, places, pool, edges, n_pieces, keys = table
    number = n_pieces[0]
    if number == len(places) or edges[number] + stop - start > len(pool):
        return False
    _store(data, start, stop, pool, edges, number)
    entry = slots[slot]
    entry["head"] = keys[at]["head"]
    entry["tail"] = keys[at]["tail"]
    entry["value"] = entry["number"] = number
    places[number] = slot
    n_pieces[0] += 1
    return True


@helper
def _store(data: Array, start: int, stop: int, pool: Array, edges: Array, number: int) -> None:
    pool_start = edges[number]
    for at in range(stop - start):
        pool[uint64(pool_start + at)] = data[uint64(start + at)]
    edges[number + 1] = pool_start + stop - start


@kernel
def _rehash(old: Array, places: Array, slots: Array) -> None:
    """Enter the pieces by number, so that the common ones, which come early, stay in their first slots."""
    mask = uint64(len(slots) - 1)
    for number in range(len(places)):
        if number + 2 * _REHASH_AHEAD < len(places):
            prefetch(old, places[number + 2 * _REHASH_AHEAD])
            soon = old[places[number + _REHASH_AHEAD]]
            prefetch(slots, _first_slot(slots, soon["head"], soon["tail"]))
        entry = old[places[number]]
        slot = _first_slot(slots, entry["head"], entry["tail"])
        while slots[slot]["tail"] != 0:
            slot = (slot + uint64(1)) & mask
        slots[slot] = entry
        places[number] = slot


def _empty_slots(n_slots: int) -> Array:
    """Allocate slots so that none lies across two lines of the processor's cache.

    The zeros are written here, since a fresh page that is read before it is written faults twice.
    """
    memory = np.full((n_slots + 1) * _SLOT.itemsize, 0, np.uint8)
    start = -memory.ctypes.data % _SLOT.itemsize
    return memory[start : start + n_slots * _SLOT.itemsize].view(_SLOT)


class PieceTable:
    """Distinct pieces, numbered as they are first met. Each has a value, which is its number until it is set.

    Only `add=False` may be shared by threads.
    """

    def __init__(self, n_slots: int = 1 << 8) -> None:
        """`n_slots` is a power of two."""
        self.slots = _empty_slots(n_slots)
        self.places = np.zeros(n_slots * 5 // 8, np.int32)  # by number, its slot
        self.edges = np.zeros(len(self.places) + 1, np.int64)  # piece n is pool[edges[n]:edges[n + 1]]
        self.pool = np.zeros(_BYTES_PER_SLOT * n_slots, np.uint8)
        self._n_pieces = np.zeros(1, np.int64)

    @property
    def size(self) -> int:
        return int(self._n_pieces[0])

    @property
    def n_piece_bytes(self) -> int:
        return int(self.edges[self.size])

    def arrays(self) -> tuple[Array, ...]:
        """Return the table as `look_up` takes it, with room of its own to work in."""
        return self.slots, self.places, self.pool, self.edges, self._n_pieces, np.empty(_AHEAD, _KEY)

    def number(self, data: Array, ends: Array, *, add: bool = True) -> Array:
        """Return int64[pieces]: the value of each piece, or -1 for a new one that is not added."""
        values = np.empty(len(ends), np.int64)
        n_done = 0
        while True:
            start = int(ends[n_done - 1]) if n_done else 0
            n_done += look_up(data, ends[n_done:], values[n_done:], self.arrays(), start, add)
            if n_done == len(ends):
                return values
            self._make_room(len(data))

    def _make_room(self, n_bytes: int) -> None:
        if self.size == len(self.places):
            old_slots = self.slots
            self.slots = _empty_slots(max(min(4 * len(old_slots), _LARGE), 2 * len(old_slots)))
            self.places = grown(self.places, len(self.slots) * 5 // 8)
            self.edges = grown(self.edges, len(self.places) + 1)
            _rehash(old_slots, self.places[: self.size], self.slots)
        self.pool = grown(self.pool, max(self.n_piece_bytes + n_bytes, _BYTES_PER_SLOT * len(self.slots)))

    def pieces(self, first: int = 0) -> tuple[Array, Array]:
        """Return the pieces from number `first` on, joined, and their ends."""
        edges = self.edges[first : self.size + 1]
        data = frozen(self.pool[edges[0] : edges[-1]])
        return data, edges[1:] - edges[0]
