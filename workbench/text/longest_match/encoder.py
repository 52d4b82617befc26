"""Encoding texts by longest match."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from workbench.core.vocabulary import Usage
from workbench.support.arrays import Array, ends_of
from workbench.support.progress import progress
from workbench.support.threads import batched, map_on_cores
from workbench.support.utf8 import utf8_texts
from workbench.text.corpus.documents import TextCorpus, as_corpus
from workbench.text.encoder import TextEncoder
from workbench.text.longest_match.trie import Trie
from workbench.text.pipeline.block import Block
from workbench.text.pipeline.pipeline import BLOCK_BYTES
from workbench.text.vocabulary import UNK


class LongestMatchEncoder(TextEncoder):
    is_nested = False

    def encode(self, text: bytes, special: bool) -> list[int]:
        return self._encode(text, special).tolist()

    def encode_batch(self, texts: Iterable[str | bytes], special: bool) -> list[Array]:
        def encode(batch: list[bytes]) -> list[Array]:
            return [self._encode(text, special) for text in batch]

        batches = batched(utf8_texts(texts), len, BLOCK_BYTES)
        return [row for rows in map_on_cores(encode, batches) for row in rows]

    def usage(self, corpus: TextCorpus | Iterable[str]) -> Usage:
        def encode(texts: list[bytes]) -> tuple[Array, int]:
            rows = [self._encode(text, True) for text in texts]
            return np.concatenate(rows), sum(map(len, texts))

        corpus = as_corpus(corpus)
        uses = np.zeros(self.vocabulary.size, np.int64)
        n_tokens = n_bytes = n_unknown = 0
        with progress("Encoding", corpus.contents.size, "B") as advance:
            for ids, size in map_on_cores(encode, batched(utf8_texts(corpus), len, BLOCK_BYTES)):
                uses += np.bincount(ids[ids > 0], minlength=len(uses))
                n_tokens += len(ids)
                n_bytes += size
                n_unknown += int((ids == self.vocabulary.added[UNK]).sum())
                advance(size)
        uses[self.vocabulary.lengths == 0] = 0
        return Usage(uses, n_tokens, n_bytes, n_unknown=n_unknown)

    def foreign_shares(self, usage: Usage) -> dict[str, float]:
        """The share of tokens that are unknown characters."""
        return {"unknown": usage.n_unknown / usage.n_tokens}

    @cached_property
    def _trie(self) -> Trie:
        return Trie(dict(self.vocabulary.tokens), self.vocabulary.added[UNK])

    def _encode(self, text: bytes, special: bool) -> Array:
        if not self.pipeline.cutters[0].may_find(text):
            return self._trie.encode(text)
        block = self.pipeline.pieces([text], special=special)
        return self.rows(block, *self._encode_segments(block))[0]

    def _encode_segments(self, block: Block) -> tuple[Array, Array]:
        parts = [self._trie.encode(segment) for segment in block.segments()]
        return np.concatenate([np.zeros(0, np.int32), *parts]), ends_of(map(len, parts))

    def _encode_pieces(self, block: Block) -> tuple[Array, Array, Array]:
        ids, id_ends = self._encode_segments(block)
        text = block.data.tobytes()
        edges = [0]
        for id in ids.tolist():
            edges.append(self._token_end(text, edges[-1], id))
        return ids, id_ends, np.column_stack([edges, np.roll(edges, -1)])[:-1]

    def _find_unreachable(self) -> list[int]:
        return [id for id, token in self.vocabulary.tokens.items() if self._trie.encode(token).tolist() != [id]]

    def _token_end(self, text: bytes, start: int, id: int) -> int:
        if id in self.vocabulary.tokens:
            return start + len(self.vocabulary.tokens[id])
        end = start + 1  # an unknown character
        while end < len(text) and text[end] & 0xC0 == 0x80:
            end += 1
        return end
