"""The heap that kernels share: the lowest integer first.

`heap` is int64[room], and its first `size` entries are in use. The caller keeps the size, and sees to the room.
An entry usually packs a rank above a position.
"""

from workbench.kernels.jit import inlined, uint64
from workbench.support.arrays import Array


@inlined
def push(heap: Array, size: int, entry: int) -> int:
    """Add an entry, and return the new size."""
    at = size
    while at:
        parent = (at - 1) >> 1
        above = heap[uint64(parent)]
        if above <= entry:
            break
        heap[uint64(at)] = above
        at = parent
    heap[uint64(at)] = entry
    return size + 1


@inlined
def drop_lowest(heap: Array, size: int) -> int:
    """Remove `heap[0]`, and return the new size."""
    last = size - 1
    entry = heap[uint64(last)]
    at = 0
    while 2 * at + 1 < last:
        child = 2 * at + 1
        child += heap[uint64(child + 1)] < heap[uint64(child)]  # heap[last] is `entry`, so reading it is harmless
        below = heap[uint64(child)]
        if entry <= below:
            break
        heap[uint64(at)] = below
        at = child
    heap[uint64(at)] = entry
    return last
