"""Encoding by longest match, over a trie of the tokens' bytes.

The trie is a hash table of its nodes. A node's "left" is its parent, its "right" is the byte that leads to it,
and its "id" is that of the token which ends there, or 0. Node 0 is the root.
"""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from functools import partial

import numpy as np

from workbench.core.vocabulary import Usage
from workbench.kernels.hashing import empty_slots, find_slot
from workbench.kernels.jit import inlined, int64, kernel, uint64
from workbench.support.arrays import Array, byte_array, joined
from workbench.support.caching import cached_property
from workbench.support.progress import progress
from workbench.support.threads import batched, map_on_cores
from workbench.support.utf8 import utf8_texts
from workbench.text.corpus.text_corpus import TextCorpus, as_corpus
from workbench.text.encoder import BlockEncoder, JoinedIds, TextEncoder
from workbench.text.pipeline.block import Block
from workbench.text.pipeline.pipeline import BLOCK_BYTES
from workbench.text.vocabulary import UNK

_NODE = np.dtype([("left", np.int32), ("right", np.int32), ("id", np.int32)])
_SPARSENESS = 4  # Every token ends with a look-up that misses.


@kernel
def _insert(slots: Array, nodes: Array, data: Array, ends: Array, ids: Array) -> bool:
    """Fill the trie, or return False if it has too few nodes. `ends` and `ids` are int64[tokens]."""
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


@inlined
def _longest_at(slots: Array, nodes: Array, data: Array, start: int, end: int, unknown_id: int) -> tuple[int, int]:
    """Return the id of the longest token at `start`, in a segment that stops at `end`, and where the token stops."""
    id = unknown_id
    stop = start + 1
    while stop < end and data[stop] & 0xC0 == 0x80:  # Stray tail bytes join an unknown character.
        stop += 1
    node = int64(0)
    for at in range(start, end):
        slot = find_slot(slots, nodes, node, int64(data[uint64(at)]))
        node = int64(slots[slot])
        if node == 0:
            break
        token = nodes[uint64(node)]["id"]
        if token:
            id = token
            stop = at + 1
    return id, stop


@kernel
def _match(slots: Array, nodes: Array, data: Array, ends: Array, unknown_id: int, ids: Array) -> int:
    """Fill in `ids`, int32[bytes], and return their number. `ends` are the segments', updated from bytes to ids."""
    start = int64(0)
    n_ids = 0
    for segment in range(len(ends)):
        while start < ends[segment]:
            ids[n_ids], start = _longest_at(slots, nodes, data, start, ends[segment], unknown_id)
            n_ids += 1
        ends[segment] = n_ids
    return n_ids


class LongestMatchEncoder(TextEncoder):
    """The encoder of longest match. A character that starts no token becomes one UNK."""

    is_nested = False

    def encode(self, text: bytes, special: bool) -> list[int]:
        if self.pipeline.token_matchers[0].may_find(text):
            return self._encode_block([text], special).ids.tolist()
        return self._match(byte_array(text), np.array([len(text)]))[0].tolist()

    def block_encoder(self, special: bool) -> AbstractContextManager[BlockEncoder]:
        return nullcontext(partial(self._encode_block, special=special))

    def usage(self, corpus: TextCorpus | Iterable[str]) -> Usage:
        def encode(texts: list[bytes]) -> tuple[Array, int]:
            return self._encode_block(texts, True).ids, sum(map(len, texts))

        corpus = as_corpus(corpus)
        uses = np.zeros(self.vocabulary.size, np.int64)
        n_tokens = n_bytes = n_unknown = 0
        with progress("Encoding", corpus.size, "B") as advance:
            for ids, size in map_on_cores(encode, batched(utf8_texts(corpus), len, BLOCK_BYTES)):
                uses += np.bincount(ids[ids > 0], minlength=len(uses))
                n_tokens += len(ids)
                n_bytes += size
                n_unknown += int((ids == self.vocabulary.added[UNK]).sum())
                advance(size)
        uses[self.vocabulary.lengths == 0] = 0
        return Usage(uses, n_tokens, n_bytes, n_unknown=n_unknown)

    def foreign_shares(self, usage: Usage) -> dict[str, float]:
        """Return the share of tokens that are unknown characters."""
        return {"unknown": usage.n_unknown / usage.n_tokens}

    @cached_property
    def _trie(self) -> tuple[Array, Array, int]:
        """The slots and nodes of the trie, and the id of UNK."""
        tokens = self.vocabulary.tokens
        data, ends = joined(list(tokens.values()))
        ids = np.array(list(tokens), np.int64)
        n_nodes = 2 << len(tokens).bit_length()
        while True:
            slots = empty_slots(n_nodes - 1, _SPARSENESS)
            nodes = np.zeros(n_nodes, _NODE)
            if _insert(slots, nodes, data, ends, ids):
                return slots, nodes, self.vocabulary.added[UNK]
            n_nodes *= 4

    def _match(self, data: Array, ends: Array) -> tuple[Array, Array]:
        """Return the ids of some segments, which have no special tokens, and where those of each end."""
        slots, nodes, unknown_id = self._trie
        ids = np.empty(len(data), np.int32)
        id_ends = ends.copy()
        ids.resize(_match(slots, nodes, data, id_ends, unknown_id, ids), refcheck=False)
        return ids, id_ends

    def _encode_block(self, texts: list[bytes], special: bool) -> JoinedIds:
        block = self.pipeline.pieces(texts, special=special)
        return JoinedIds.of(block, *self._match(block.data, block.ends), self.definition.added_ids)

    def _encode_pieces(self, block: Block) -> tuple[Array, Array, Array]:
        ids, id_ends = self._match(block.data, block.ends)
        text = block.data.tobytes()
        edges = [0]
        for id in ids.tolist():
            edges.append(self._token_end(text, edges[-1], id))
        return ids, id_ends, np.column_stack([edges, np.roll(edges, -1)])[:-1]

    def _find_unreachable(self) -> list[int]:
        tokens = self.vocabulary.tokens
        rows = JoinedIds(*self._match(*joined(list(tokens.values())))).rows()
        return [id for id, row in zip(tokens, rows, strict=True) if row.tolist() != [id]]

    def _token_end(self, text: bytes, start: int, id: int) -> int:
        if id in self.vocabulary.tokens:
            return start + len(self.vocabulary.tokens[id])
        end = start + 1  # The token is an unknown character.
        while end < len(text) and text[end] & 0xC0 == 0x80:
            end += 1
        return end
