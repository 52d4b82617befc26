"""A quantizer and a serializer as one: floats to ids and back."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np

from workbench.actions.episodes import Chunk, as_episodes
from workbench.actions.formats import actioncodec2
from workbench.actions.quantizers.fast import FastQuantizer
from workbench.actions.quantizers.levels import BaseQuantizer, Quantizer
from workbench.actions.serializers.base import Serializer, stacked
from workbench.actions.serializers.flat import BPESerializer
from workbench.actions.serializers.set_bpe import SetBPESerializer
from workbench.core.artifact import saved_counts
from workbench.core.run import Run
from workbench.core.tokenizer import Tokenizer, Usage
from workbench.support.checks import MAX_HORIZON, Array, ConfigError, one_of, whole_number
from workbench.support.chips import Tokens


def quantized_chunks(quantizer: BaseQuantizer, episodes: Any) -> Iterator[tuple[Chunk, Array, Array]]:
    """Each chunk at the quantizer's horizon, its cells, and how many had to be clipped in each dimension."""
    for chunk in as_episodes(episodes).chunks(quantizer.horizon):
        cells, overflows = quantizer._quantize(quantizer._checked(chunk.actions), quantizer._start(chunk.start))
        yield chunk, cells, overflows.sum(0)


class ActionTokenizer(Tokenizer):
    """`start` is the action before a chunk, or its first. Decoding needs the same one as encoding."""

    _atom_name = "cell"

    def __init__(self, quantizer: BaseQuantizer, serializer: Serializer) -> None:
        if not isinstance(quantizer, BaseQuantizer) or not isinstance(serializer, Serializer):
            raise TypeError("expected a quantizer and a serializer, such as trainer.tokenizer() returns")
        if quantizer.bins != serializer.bins:
            raise ConfigError(f"the quantizer has the bins {quantizer.bins}, but the serializer {serializer.bins}")
        is_fast = isinstance(quantizer, FastQuantizer)
        if is_fast and not isinstance(serializer, BPESerializer):
            raise ConfigError("FAST merges neighbouring coefficients, so it takes a BPESerializer")
        super().__init__(serializer._rules, serializer._run)
        self.quantizer, self.serializer, self._lengths = quantizer, serializer, serializer._lengths
        self.scheme, self.export_formats = ("fast", ()) if is_fast else (serializer.scheme, ("actioncodec2",))

    @property
    def vocab_size(self) -> int:
        return self.serializer.vocab_size

    def encode(self, chunk: Any, start: Any = None, *, on_overflow: str = "raise") -> list[int]:
        return self.serializer.encode(self.quantizer.quantize(chunk, start, on_overflow=on_overflow))

    def decode(self, ids: Any, start: Any = None, *, horizon: int | None = None) -> Array:
        """The actions. Given a `horizon`, a stream of any other length is refused."""
        actions = self.quantizer.dequantize(self.serializer.decode(ids), start)
        if horizon not in (None, len(actions)):
            raise ValueError(f"the stream holds {len(actions)} steps, not {horizon=}")
        return actions

    def encode_batch(self, chunks: Iterable[Any], start: Any = None, *, on_overflow: str = "raise") -> list[list[int]]:
        """`start` has one action per chunk."""
        pairs = _with_starts(chunks, start)
        return self.serializer.encode_batch([self.quantizer.quantize(*pair, on_overflow=on_overflow) for pair in pairs])

    def decode_batch(self, streams: Iterable[Any], start: Any = None) -> Any:
        pairs = _with_starts(self.serializer.decode_batch(streams), start)
        return stacked([self.quantizer.dequantize(*pair) for pair in pairs])

    def next_token_mask(self, prefix: Any, horizon: int | None = None) -> Array:
        """Which tokens may follow `prefix`. The horizon defaults to the quantizer's."""
        if (n_steps := self.quantizer.horizon if horizon is None else horizon) is None:
            raise ValueError("the quantizer was fitted without a horizon, so pass horizon=")
        if whole_number("horizon", n_steps, 1, MAX_HORIZON) != self.quantizer.horizon and self.scheme == "fast":
            raise ValueError(f"FAST takes chunks of exactly {self.quantizer.horizon} steps, not {horizon=}")
        return self.serializer.next_token_mask(prefix, n_steps * len(self.quantizer.order) // len(self.quantizer.bins))

    def token_label(self, id: int) -> str:
        """As a serializer spells it, with the dimensions' names, and with bins counted from the level zero."""
        return self.serializer._spell(id, self.quantizer.names[: len(self.quantizer.bins)], self.quantizer._zeros)

    def tokenize(self, chunk: Any, start: Any = None, *, on_overflow: str = "raise") -> Tokens:
        ids = self.encode(chunk, start, on_overflow=on_overflow)
        return Tokens(self._labels(ids), ids)

    def export(self, directory: str | os.PathLike[str], format: str) -> Path:
        if not isinstance(self.quantizer, Quantizer):
            return super().export(directory, format)
        one_of("format", format, self.export_formats)
        return actioncodec2.write(Path(directory).expanduser(), self.quantizer, self.serializer)

    def _truncated(self, n_merges: int, run: Run | None) -> Self:
        return type(self)(self.quantizer, self.serializer._truncated(n_merges, run))

    def _describe(self) -> tuple[dict[str, Any], dict[str, Any]]:
        merges, details = self.serializer._describe()
        return merges, details | {"quantizer": self.quantizer._to_dict()}

    def _usage(self, corpus: Any) -> Usage:
        episodes = as_episodes(corpus)
        usage = self.serializer._usage(cells for _, cells, _ in quantized_chunks(self.quantizer, episodes))
        return usage._replace(n_steps=sum(map(len, episodes)))

    def _unreachable(self) -> list[int]:
        return self.serializer._unreachable()

    def _identity(self, id: int) -> tuple[Any, ...]:
        cells = self.serializer.token_cells(id).tolist()
        if not isinstance(self.quantizer, Quantizer):
            return tuple(value - self.quantizer._zeros[0] for *_, value in cells)
        return tuple(
            (time, dim, self.quantizer.order[dim], self.quantizer.levels[dim][value]) for time, dim, value in cells
        )


def _with_starts(items: Iterable[Any], starts: Any) -> Iterable[tuple[Any, Any]]:
    items = list(items)
    if starts is not None and (np.ndim(starts) != 2 or len(starts) != len(items)):
        raise ValueError(f"start must hold one action for each of the {len(items):,} chunks")
    return zip(items, [None] * len(items) if starts is None else starts, strict=True)


def restore_actions(merges: Mapping[str, Any], details: Mapping[str, Any]) -> Serializer | ActionTokenizer:
    kind: type[Serializer] = SetBPESerializer if details["scheme"] == "set_bpe" else BPESerializer
    serializer = kind.from_dict(merges, bins=details["bins"], lookahead=details["lookahead"])
    serializer._trained(saved_counts(details, serializer.n_merges), Run.from_dict(details["run"], serializer.n_merges))
    if details["quantizer"] is None:
        return serializer
    return ActionTokenizer(
        (FastQuantizer if details["scheme"] == "fast" else Quantizer)(**details["quantizer"]), serializer
    )
