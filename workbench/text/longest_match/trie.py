"""Encoding by longest match, over a trie of the tokens' bytes.

The trie is a hash table of its nodes. A node's "left" is its parent, its "right" is the byte that leads to it,
and its "id" is that of the token which ends there, or 0. Node 0 is the root.
"""

import numpy as np

from workbench.kernels.hashing import empty_slots, find_slot
from workbench.kernels.jit import int64, kernel, uint64
from workbench.support.arrays import Array, byte_array, joined

_NODE = np.dtype([("left", np.int32), ("right", np.int32), ("id", np.int32)])
_SPARSENESS = 4  # every token ends with a look-up that misses


@kernel
def _insert(slots: Array, nodes: Array, data: Array, ends: Array, ids: Array) -> bool:
    """Returns False if there are too few nodes. `data` has the tokens, joined; `ends` and `ids` are int64[tokens]."""
    start = 0
    n_nodes = 1
    for token in range(len(ends)):
        node = int64(0)
        for at in range(start, ends[token]):
            byte = int64(data[at])
            slot = find_slot(slots, nodes, node, byte)
            if slots[slot] == 0:
                if n_nodes == len(nodes):
                    return False
                nodes[n_nodes]["left"] = node
                nodes[n_nodes]["right"] = byte
                slots[slot] = n_nodes
                n_nodes += 1
            node = int64(slots[slot])
        nodes[node]["id"] = ids[token]
        start = ends[token]
    return True


@kernel
def _match(slots: Array, nodes: Array, data: Array, unknown_id: int, ids: Array) -> int:
    """Fills in `ids`, int32[bytes], and returns their number."""
    start = 0
    n_ids = 0
    while start < len(data):
        id = unknown_id
        stop = start + 1
        while stop < len(data) and data[stop] & 0xC0 == 0x80:  # no decoding: stray tail bytes join the unknown
            stop += 1
        node = int64(0)
        for at in range(start, len(data)):
            slot = find_slot(slots, nodes, node, int64(data[uint64(at)]))
            node = int64(slots[slot])
            if node == 0:
                break
            token = nodes[uint64(node)]["id"]
            if token:
                id = token
                stop = at + 1
        ids[n_ids] = id
        n_ids += 1
        start = stop
    return n_ids


class Trie:
    """Ids are above zero. A character that starts no token becomes one `unknown_id`."""

    def __init__(self, tokens: dict[int, bytes], unknown_id: int) -> None:
        self._unknown_id = unknown_id
        data, ends = joined(list(tokens.values()))
        ids = np.array(list(tokens), np.int64)
        n_nodes = 2 << len(tokens).bit_length()
        while True:
            self._slots = empty_slots(n_nodes - 1, _SPARSENESS)
            self._nodes = np.zeros(n_nodes, _NODE)
            if _insert(self._slots, self._nodes, data, ends, ids):
                break
            n_nodes *= 4

    def encode(self, text: bytes) -> Array:
        ids = np.empty(len(text), np.int32)
        n_ids = _match(self._slots, self._nodes, byte_array(text), self._unknown_id, ids)
        return ids[:n_ids]
