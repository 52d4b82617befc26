"""Encoding texts by BPE: the pipeline makes pieces, and each distinct piece is merged once.

The way to the kernel is `Pipeline.pieces`, then a `PieceCache`, and for a piece that is new to it the vocabulary's
`PieceEncoder`. A short text gets to the same cache and kernels with fewer calls, where its stages allow that.
"""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial

import numpy as np

from workbench.core.merges import are_nested
from workbench.core.vocabulary import Usage
from workbench.support.arrays import Array
from workbench.support.caching import cached_property
from workbench.text.bpe.short_texts import Encode, with_short_way
from workbench.text.corpus.text_corpus import TextCorpus
from workbench.text.counts.counting import counts_for
from workbench.text.counts.piece_counts import PieceCounts
from workbench.text.definition import Definition
from workbench.text.encoder import BlockEncoder, JoinedIds, TextEncoder
from workbench.text.piece_cache import CachePool, PieceCache
from workbench.text.pipeline.block import Block
from workbench.text.pipeline.pipeline import BLOCK_BYTES


class BPEEncoder(TextEncoder):
    """The encoder of byte-level and character-level BPE."""

    _block_bytes = 2 * BLOCK_BYTES

    @cached_property
    def encode(self) -> Encode:  # type: ignore[override]
        """The function that encodes one text. It is chosen once, since choosing would add a tenth to a sentence."""
        return with_short_way(partial(_encode_alone, self.definition, self._caches), self.definition, self._caches)

    def block_encoder(self, special: bool) -> AbstractContextManager[BlockEncoder]:
        return _with_caches(self.definition, self._caches, special)

    def _encode_pieces(self, block: Block) -> tuple[Array, Array, Array]:
        id_ends = block.ends.copy()
        ids, spans = self.definition.piece_encoder.encode_with_spans(block.data, id_ends)
        return ids, id_ends, spans

    def usage(self, corpus: TextCorpus | PieceCounts | Iterable[str]) -> Usage:
        counted = counts_for(corpus, self.pipeline, reuse=True)
        uses = np.zeros(self.vocabulary.size, np.int64)
        n_done = 0
        for ids, lengths in self.definition.piece_encoder.encode_on_cores(counted.data, counted.ends):
            piece_counts = counted.counts[n_done : n_done + len(lengths)]
            np.add.at(uses, ids, np.repeat(piece_counts, lengths))
            n_done += len(lengths)
        n_tokens = int(uses.sum()) + counted.n_special
        unknown_id = self.vocabulary.unknown_id
        n_unknown = 0 if unknown_id is None else int(uses[unknown_id])
        uses[self.vocabulary.lengths == 0] = 0
        return Usage(uses, n_tokens, counted.n_bytes, n_unknown=n_unknown)

    @cached_property
    def is_nested(self) -> bool:
        return not self.vocabulary.ignore_merges and are_nested(self.vocabulary.rules)

    def foreign_shares(self, usage: Usage) -> dict[str, float]:
        """Return the share of tokens that are one byte of a longer character, and of those that are unknown."""
        ids = self.vocabulary.byte_ids[128:]
        shares = {"byte_fallback": float(usage.counts[ids[ids >= 0]].sum() / usage.n_tokens)}
        if self.vocabulary.unknown_id is not None:
            shares["unknown"] = usage.n_unknown / usage.n_tokens
        return shares

    def _find_unreachable(self) -> list[int]:
        return self.definition.piece_encoder.unreachable()

    @cached_property
    def _caches(self) -> CachePool:
        return CachePool(self.definition.piece_encoder)


@contextmanager
def _with_caches(definition: Definition, pool: CachePool, special: bool) -> Iterator[BlockEncoder]:
    """Lend a function that encodes blocks. Each thread that calls it keeps a cache until the job is done."""
    caches = defaultdict[int, PieceCache](pool.take)

    def encode(texts: list[bytes]) -> JoinedIds:
        block = definition.pipeline.pieces(texts, special=special)
        cache = caches[threading.get_ident()]
        return JoinedIds.of(block, *cache.encode(block.data, block.ends), definition.added_ids)

    yield encode
    pool.put_back(caches.values())


def _encode_alone(definition: Definition, pool: CachePool, text: bytes, special: bool) -> list[int]:
    with _with_caches(definition, pool, special) as encode:
        return encode([text]).ids.tolist()
