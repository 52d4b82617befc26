"""The hash table that kernels share: from a pair of integers to the number of its record.

`slots` is int32[a power of two], holds numbers of records, and is at most half full. 0 marks a free slot,
so record 0 is never used. `records` belongs to the caller, and has the fields "left" and "right" among its own.
Keys are not stored twice, so a slot costs four bytes. A collision moves on to the next slot.
"""

import numpy as np

from workbench.kernels.jit import inlined, int64, kernel, uint64
from workbench.support.arrays import Array

MIX = 0x2545F4914F6CDD1D
"""An odd multiplier with well-spread bits. Saved fingerprints depend on it, and on `stir`."""

SECOND_MIX = 0x1C69B3F74AC4AE35


def empty_slots(n_records: int, sparseness: int = 2) -> Array:
    """Make a table with over `sparseness` slots for each record, a power of two. A sparser table misses sooner."""
    return np.zeros(sparseness << n_records.bit_length(), np.int32)


@inlined
def stir(value: int) -> int:
    """Spread each bit of a value over the whole word."""
    mixed = int64(value * MIX)
    return mixed ^ mixed >> 29


@inlined
def find_slot(slots: Array, records: Array, left: int, right: int) -> int:
    """Return the slot that holds the pair's number, or else the free one where it belongs."""
    mask = uint64(len(slots) - 1)
    key = left * 0x9E3779B1 + right
    slot = uint64(key * MIX >> 32) & mask
    while slots[slot]:
        record = records[uint64(slots[slot])]
        if record["left"] == left and record["right"] == right:
            break
        slot = (slot + uint64(1)) & mask
    return slot


@kernel
def index_records(slots: Array, records: Array) -> None:
    """Enter each record but the first into empty slots. Of equal pairs, the last stays."""
    for number in range(1, len(records)):
        record = records[number]
        slot = find_slot(slots, records, int64(record["left"]), int64(record["right"]))
        slots[slot] = number
