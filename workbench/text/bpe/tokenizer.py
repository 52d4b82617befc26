"""Byte-level and character-level BPE tokenizers."""

import threading
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np

from workbench.core.merges import ADMIT, as_rules
from workbench.core.run import Run
from workbench.core.tokenizer import Usage
from workbench.support.checks import Array, whole_number
from workbench.support.progress import progress
from workbench.support.threads import batched, map_on_cores
from workbench.text.bpe.encoder import PieceCache, PieceEncoder
from workbench.text.bpe.short_texts import SHORT_BYTES, ShortEncoder
from workbench.text.pieces.counting import counts_for
from workbench.text.pipeline.added_tokens import numbered, utf8, utf8_texts
from workbench.text.pipeline.splitting import BLOCK_BYTES, Split, Splitter
from workbench.text.tokenizer import TextTokenizer
from workbench.text.vocabulary.table import BYTES, Vocabulary, describe, restore


def bytes_only(special_tokens: Iterable[str] = ()) -> Vocabulary:
    return Vocabulary(dict(enumerate(BYTES)), as_rules(), numbered(special_tokens, 256))


class BPETokenizer(TextTokenizer):
    """Made by `TextTrainer.tokenizer` and `load_tokenizer`."""

    export_formats = ("huggingface", "gpt2", "tiktoken", "uni", "uni-gpt2", "tsv")

    def __init__(
        self,
        vocabulary: Vocabulary,
        splitter: Splitter,
        scheme: str,
        ignore_merges: bool = False,
        run: Run | None = None,
    ) -> None:
        super().__init__(vocabulary, run)
        self.scheme, self._splitter, self._ignore_merges = scheme, splitter, ignore_merges

    @property
    def split(self) -> Split:
        return self._splitter.split

    @cached_property
    def missing_bytes(self) -> bytes:
        """The bytes that an imported vocabulary has no token for. Encoding one raises."""
        return bytes(
            sorted({*range(256)} - {token[0] for token in self._vocabulary.tokens.values() if len(token) == 1})
        )

    def encode(self, text: str | bytes, *, special: bool = True) -> list[int]:
        data = utf8(text)
        if len(data) > SHORT_BYTES:
            return self._encode_texts([data], special, PieceCache(self._encoder))[0].tolist()
        segments, found = self._cutters[special].cut(data)
        ids = self._encode_segment(segments[0])
        for at, token in enumerate(found, 1):
            ids += [token.id, *self._encode_segment(segments[at])]
        return ids

    def encode_batch(self, texts: Iterable[str | bytes], *, special: bool = True) -> list[Array]:
        encoder, local = self._encoder, threading.local()

        def encode(batch: list[bytes]) -> list[Array]:
            if not hasattr(local, "cache"):
                local.cache = PieceCache(encoder)
            return self._encode_texts(batch, special, local.cache)

        rows: list[Array] = []
        with progress("Encoding", len(texts) if isinstance(texts, list) else None, " texts") as advance:
            for done in map_on_cores(encode, batched(utf8_texts(texts), len, 4 * BLOCK_BYTES)):
                rows += done
                advance(len(done))
        return rows

    @cached_property
    def _encoder(self) -> PieceEncoder:
        return PieceEncoder(self._vocabulary, self._ignore_merges)

    @cached_property
    def _short_encoder(self) -> ShortEncoder | None:
        mode = self._splitter._mode
        return None if mode is None or self._encoder.has_shortcuts else ShortEncoder(self._encoder, mode)

    def _encode_segment(self, segment: bytes) -> list[int]:
        ids = self._short_encoder.encode(segment) if self._short_encoder else None
        return self._encoder.encode(*self._splitter.pieces([segment])[:2]).tolist() if ids is None else ids

    def _encode_texts(self, texts: list[bytes], special: bool, cache: PieceCache) -> list[Array]:
        cut = [self._cutters[special].cut(text) for text in texts]
        data, ends, segment_ends = self._splitter.pieces([segment for segments, _ in cut for segment in segments])
        n_pieces = np.searchsorted(ends, segment_ends, "right")
        ids = cache.encode(data, ends)
        edges = [0, *np.where(n_pieces, ends[n_pieces - 1] if len(ends) else 0, 0).tolist()]
        rows, first = [], 0
        for segments, found in cut:
            start, *between, stop = edges[first : first + len(segments) + 1]
            first += len(segments)
            places = [edge - start for edge in between]
            rows.append(np.insert(ids[start:stop], places, [each.id for each in found]) if found else ids[start:stop])
        return rows

    def _encode_pieces(self, data: Array, ends: Array) -> Iterable[tuple[Array, Array]]:
        """The ids and the number of ids of each piece, a block of pieces at a time, on all cores."""
        encoder = self._encoder

        def encode(span: tuple[int, int]) -> tuple[Array, Array]:
            start = ends[span[0] - 1] if span[0] else 0
            own_ends = ends[span[0] : span[1]] - start
            return encoder.encode(data[start : start + own_ends[-1]], own_ends), np.diff(own_ends, prepend=0)

        edges = np.unique([*np.searchsorted(ends, range(0, len(data), BLOCK_BYTES)), len(ends)]).tolist()
        return map_on_cores(encode, zip(edges, edges[1:], strict=False))

    def _usage(self, corpus: Any) -> Usage:
        pieces = counts_for(corpus, self._splitter, self._vocabulary.added, reuse=True)
        counts, n_done = np.zeros(self.vocab_size, np.int64), 0
        for ids, lengths in self._encode_pieces(pieces._data, pieces._ends):
            np.add.at(counts, ids, np.repeat(pieces._counts[n_done : n_done + len(lengths)], lengths))
            n_done += len(lengths)
        return Usage(counts, int(counts.sum()) + pieces._n_special, pieces.n_bytes)

    def _unreachable(self) -> list[int]:
        return sorted({*self._encoder.unreachable()} - {token.id for token in self._vocabulary.added})

    @cached_property
    def _is_nested(self) -> bool:
        return not self._ignore_merges and super()._is_nested

    def _char_parts(self, char: str) -> tuple[int, ...]:
        return tuple(id for id in self._encoder.byte_ids[list(char.encode())].tolist() if id >= 0)

    def _with(self, vocabulary: Vocabulary, run: Run | None = None) -> Self:
        return type(self)(vocabulary, self._splitter, self.scheme, self._ignore_merges, run)

    def _describe(self) -> tuple[dict[str, Any], dict[str, Any]]:
        merges, details = describe(self._vocabulary, BYTES)
        settings = {"ignore_merges": self._ignore_merges, "max_seq_len": self._max_length}
        return merges, {"split": self._splitter.to_json(), **settings, **details}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if not name.endswith("_encoder")}

    def __repr__(self) -> str:
        n_admitted, n_missing = int((self._rules["left"] == ADMIT).sum()), len(self.missing_bytes)
        notes = f" ({n_admitted:,} admit a character)" * bool(n_admitted)
        notes += f", lacks {n_missing} bytes" * bool(n_missing)
        return f"{super().__repr__()[:-1]}{notes}>"


class ByteTokenizer(BPETokenizer):
    """No merges: the bytes are ids 0–255, then come PAD, BOS, EOS and MASK."""

    def __init__(self, max_seq_len: int = 512) -> None:
        super().__init__(bytes_only(["<|PAD|>", "<|BOS|>", "<|EOS|>", "<|MASK|>"]), Splitter("gpt2"), "byte")
        self._max_length = whole_number("max_seq_len", max_seq_len, 2, 2**62)

    @property
    def max_seq_len(self) -> int | None:
        """The default `max_length` of `batch`."""
        return self._max_length

    def _with(self, vocabulary: Vocabulary, run: Run | None = None) -> Any:
        return BPETokenizer(vocabulary, self._splitter, self.scheme, run=run)


def restore_bpe(merges: Mapping[str, Any], details: Mapping[str, Any]) -> BPETokenizer:
    vocabulary = restore(merges, details, BYTES).checked()
    if details["max_seq_len"] is not None:
        return ByteTokenizer(details["max_seq_len"])
    splitter, run = Splitter.from_json(details["split"]), Run.from_dict(details["run"], len(vocabulary.rules))
    return BPETokenizer(vocabulary, splitter, details["scheme"], bool(details["ignore_merges"]), run)
