"""Encoding texts by BPE: the pipeline makes pieces, and each piece is merged."""

import threading
from collections.abc import Callable, Iterable
from functools import cached_property
from operator import length_hint

import numpy as np

from workbench.core.merges import are_nested
from workbench.core.vocabulary import Usage
from workbench.support.arrays import Array, byte_array
from workbench.support.progress import progress
from workbench.support.threads import batched, map_on_cores
from workbench.support.utf8 import utf8_texts
from workbench.text.bpe.short_texts import SHORT_BYTES, ShortEncoder
from workbench.text.corpus.documents import TextCorpus
from workbench.text.encoder import TextEncoder
from workbench.text.piece_encoder import PieceCache
from workbench.text.pieces.counting import counts_for
from workbench.text.pieces.counts import PieceCounts
from workbench.text.pipeline.block import Block
from workbench.text.pipeline.cutter import Cutter
from workbench.text.pipeline.pipeline import BLOCK_BYTES
from workbench.text.pipeline.stage import TextStage


class BPEEncoder(TextEncoder):
    def encode(self, text: bytes, special: bool) -> list[int]:
        ids = None
        if len(text) <= SHORT_BYTES and self._direct:
            may_find, encode = self._direct
            if not may_find(text):
                return encode(text)
        if len(text) <= SHORT_BYTES and self._short_encoder:
            has_tokens = self._first_cutter.may_find(text)
            ids = self._encode_around_tokens(text, special) if has_tokens else self._encode_stretch(text)
        if ids is None:
            return self.block_encoder(special, len(text))([text])[0].tolist()
        return ids

    def encode_batch(self, texts: Iterable[str | bytes], special: bool) -> list[Array]:
        local = threading.local()
        n_texts = len(texts) if isinstance(texts, list) else None
        n_bytes = sum(map(length_hint, texts)) if isinstance(texts, list) else 0

        def encode(batch: list[bytes]) -> list[Array]:
            if not hasattr(local, "encode"):
                local.encode = self.block_encoder(special, n_bytes)
            return local.encode(batch)

        rows: list[Array] = []
        with progress("Encoding", n_texts, " texts") as advance:
            for done in map_on_cores(encode, batched(utf8_texts(texts), len, 4 * BLOCK_BYTES)):
                rows += done
                advance(len(done))
        return rows

    def block_encoder(self, special: bool, n_bytes: int) -> Callable[[list[bytes]], list[Array]]:
        cache = PieceCache(self.definition.piece_encoder, n_bytes)

        def encode(texts: list[bytes]) -> list[Array]:
            block = self.pipeline.pieces(texts, special=special)
            return self.rows(block, *cache.encode(block.data, block.ends))

        return encode

    def usage(self, corpus: TextCorpus | PieceCounts | Iterable[str]) -> Usage:
        pieces = counts_for(corpus, self.pipeline, reuse=True)
        counted = pieces.counted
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
        return Usage(uses, n_tokens, pieces.n_bytes, n_unknown=n_unknown)

    @cached_property
    def is_nested(self) -> bool:
        return not self.vocabulary.ignore_merges and are_nested(self.vocabulary.rules)

    def foreign_shares(self, usage: Usage) -> dict[str, float]:
        """The share of tokens that are one byte of a longer character, and of those that are unknown."""
        ids = self.vocabulary.byte_ids[128:]
        shares = {"byte_fallback": float(usage.counts[ids[ids >= 0]].sum() / usage.n_tokens)}
        if self.vocabulary.unknown_id is not None:
            shares["unknown"] = usage.n_unknown / usage.n_tokens
        return shares

    def _find_unreachable(self) -> list[int]:
        return self.definition.piece_encoder.unreachable()

    @cached_property
    def _rewriting(self) -> tuple[TextStage, ...]:
        """All the stages before the last split."""
        return self.pipeline.normalizers + self.pipeline.splitter.steps[:-1]

    @cached_property
    def _short_encoder(self) -> ShortEncoder | None:
        """None where that shortcut does not apply."""
        pattern = self.pipeline.splitter.last_pattern
        piece_encoder = self.definition.piece_encoder
        if pattern is None or pattern.automaton is None or piece_encoder.ids_per_byte > 1:
            return None
        if self._second_cutter.longest and len(self.pipeline.splitter.steps) > 1:  # they come between the stages
            return None
        return ShortEncoder(piece_encoder, pattern.automaton)

    @cached_property
    def _direct(self) -> tuple[Callable[[bytes], object], Callable[[bytes], list[int]]] | None:
        """If nothing rewrites the text, a look for added tokens and the encoder."""
        cutters = [cutter for cutter in self.pipeline.cutters if cutter.longest] or [self._first_cutter]
        if self._short_encoder is None or self._rewriting or len(cutters) > 1:
            return None
        return cutters[0].may_find, self._short_encoder.encode

    def _encode_stretch(self, text: bytes) -> list[int] | None:
        """A short text without added tokens, or None if it must take the long way."""
        for stage in self._rewriting:
            rewritten = text and stage.quickly(text)
            if rewritten is None or len(rewritten) > SHORT_BYTES:
                return None
            text = rewritten
        if self._short_encoder is None or self._second_cutter.may_find(text):
            return None
        return self._short_encoder.encode(text)

    def _encode_around_tokens(self, text: bytes, special: bool) -> list[int] | None:
        found = self._first_cutter.find(byte_array(text), np.array([len(text)]), special)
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

    @cached_property
    def _first_cutter(self) -> Cutter:
        return self.pipeline.cutters[0]

    @cached_property
    def _second_cutter(self) -> Cutter:
        return self.pipeline.cutters[1]

    def _encode_pieces(self, block: Block) -> tuple[Array, Array, Array]:
        id_ends = block.ends.copy()
        ids, spans = self.definition.piece_encoder.encode_with_spans(block.data, id_ends)
        return ids, id_ends, spans
