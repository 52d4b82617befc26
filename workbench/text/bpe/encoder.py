"""Encoding texts by BPE: the pipeline makes pieces, and each distinct piece is merged once.

The way to the kernel is `Pipeline.pieces`, then a `PieceCache`, and for a piece that is new to it the vocabulary's
`PieceEncoder`. A short text takes a shortcut round all three, where its stages allow that. The ids are the same.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property, partial

import numpy as np

from workbench.core.merges import are_nested
from workbench.core.vocabulary import Usage
from workbench.support.arrays import Array, byte_array
from workbench.text.bpe.short_texts import SHORT_BYTES, ShortEncoder
from workbench.text.corpus.text_corpus import TextCorpus
from workbench.text.counts.counting import counts_for
from workbench.text.counts.piece_counts import PieceCounts
from workbench.text.encoder import BlockEncoder, TextEncoder
from workbench.text.piece_encoder import PieceCache
from workbench.text.pipeline.block import Block
from workbench.text.pipeline.pipeline import BLOCK_BYTES
from workbench.text.pipeline.stage import TextStage


class BPEEncoder(TextEncoder):
    """The encoder of byte-level and character-level BPE."""

    _block_bytes = 4 * BLOCK_BYTES

    def encode(self, text: bytes, special: bool) -> list[int]:
        if len(text) <= SHORT_BYTES:
            if self._direct:
                may_have_added_tokens, encode = self._direct
                if not may_have_added_tokens(text):
                    return encode(text)
            if self._short_encoder and (ids := self._encode_short(text, special)) is not None:
                return ids
        return self.block_encoder(special, len(text))([text])[0].tolist()

    def block_encoder(self, special: bool, n_bytes: int) -> BlockEncoder:
        caches: dict[int, PieceCache] = defaultdict(partial(PieceCache, self.definition.piece_encoder, n_bytes))

        def encode(texts: list[bytes]) -> list[Array]:
            block = self.pipeline.pieces(texts, special=special)
            cache = caches[threading.get_ident()]
            return self.rows(block, *cache.encode(block.data, block.ends))

        return encode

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
    def _short_encoder(self) -> ShortEncoder | None:
        """The kernel that does the last split and the merging in one call, or None if the pipeline rules it out."""
        pre_tokenizer = self.pipeline.pre_tokenizer
        pattern = pre_tokenizer.last_pattern
        piece_encoder = self.definition.piece_encoder
        if pattern is None or pattern.automaton is None or piece_encoder.ids_per_byte > 1:
            return None
        _, in_normalized = self.pipeline.token_matchers
        if in_normalized.longest and len(pre_tokenizer.steps) > 1:  # Those tokens are cut out between the stages.
            return None
        return ShortEncoder(piece_encoder, pattern.automaton)

    @cached_property
    def _rewriting(self) -> tuple[TextStage, ...]:
        """All the stages before the last split."""
        return self.pipeline.normalizers + self.pipeline.pre_tokenizer.steps[:-1]

    @cached_property
    def _direct(self) -> tuple[Callable[[bytes], object], Callable[[bytes], list[int]]] | None:
        """All that a short text needs if no stage rewrites it: a look for added tokens, and the kernel."""
        matchers = self.pipeline.token_matchers
        in_use = [matcher for matcher in matchers if matcher.longest] or [matchers[0]]
        if self._short_encoder is None or self._rewriting or len(in_use) > 1:
            return None
        return in_use[0].may_find, self._short_encoder.encode

    def _encode_short(self, text: bytes, special: bool) -> list[int] | None:
        """Encode a short text stretch by stretch, around its added tokens. Return None if it needs the long way."""
        matcher = self.pipeline.token_matchers[0]
        if not matcher.may_find(text):
            return self._encode_stretch(text)
        found = matcher.find(byte_array(text), np.array([len(text)]), special)
        added_ids = self.definition.added_ids[found.numbers].tolist()
        starts = [0, *found.cut_stops.tolist()]
        stops = [*found.cut_starts.tolist(), len(text)]
        ids: list[int] = []
        for number, (start, stop) in enumerate(zip(starts, stops, strict=True)):
            own = self._encode_stretch(text[start:stop])
            if own is None:
                return None
            ids += own + added_ids[number : number + 1]
        return ids

    def _encode_stretch(self, text: bytes) -> list[int] | None:
        """Encode a short text that has no added tokens. Return None if it needs the long way."""
        for stage in self._rewriting:
            rewritten = text and stage.apply_short(text)
            if rewritten is None or len(rewritten) > SHORT_BYTES:
                return None
            text = rewritten
        if self._short_encoder is None or self.pipeline.token_matchers[1].may_find(text):
            return None
        return self._short_encoder.encode(text)
