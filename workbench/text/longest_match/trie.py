"""Encoding by longest match, over a trie of the tokens' bytes."""

import numpy as np

from workbench.kernels.jit import inlined, int64, kernel
from workbench.support.checks import Array
from workbench.text.bpe.encoder import joined
from workbench.text.pipeline.splitting import byte_array

_EDGE = np.dtype([("key", np.int64), ("child", np.int32), ("id", np.int32)])  # child 0 marks a free slot


@inlined
def _slot(edges: Array, key: int) -> int:
    mask = len(edges) - 1
    slot = (key * 0x2545F4914F6CDD1D >> 32) & mask
    while edges[slot]["child"] and edges[slot]["key"] != key:
        slot = (slot + 1) & mask
    return slot


@kernel
def _insert(edges: Array, data: Array, ends: Array, ids: Array) -> bool:
    """Returns False if the table is too small."""
    start = n_nodes = 0
    for token in range(len(ends)):
        node = slot = 0
        for at in range(start, ends[token]):
            key = node << 8 | int64(data[at])
            slot = _slot(edges, key)
            if edges[slot]["child"] == 0:
                n_nodes += 1
                if 2 * n_nodes > len(edges):
                    return False
                edges[slot]["key"], edges[slot]["child"] = key, n_nodes
            node = edges[slot]["child"]
        edges[slot]["id"], start = ids[token], ends[token]
    return True


@kernel
def _match(edges: Array, data: Array, unknown_id: int, ids: Array) -> int:
    start = n_ids = 0
    while start < len(data):
        node, id, stop = 0, unknown_id, start + 1
        while stop < len(data) and data[stop] & 0xC0 == 0x80:
            stop += 1
        for at in range(start, len(data)):
            edge = edges[_slot(edges, node << 8 | int64(data[at]))]
            node = edge["child"]
            if node == 0:
                break
            if edge["id"]:
                id, stop = edge["id"], at + 1
        ids[n_ids] = id
        start, n_ids = stop, n_ids + 1
    return n_ids


class Trie:
    """Ids are above zero. A character that starts no token becomes one `unknown_id`."""

    def __init__(self, tokens: dict[int, bytes], unknown_id: int) -> None:
        self._unknown_id, self._edges = unknown_id, np.zeros(4 << len(tokens).bit_length(), _EDGE)
        while not _insert(self._edges, *joined(list(tokens.values())), np.array(list(tokens))):
            self._edges = np.zeros(4 * len(self._edges), _EDGE)

    def encode(self, text: bytes) -> Array:
        ids = np.empty(len(text), np.int32)
        return ids[: _match(self._edges, byte_array(text), self._unknown_id, ids)]
