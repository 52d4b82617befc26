"""The codec that first rounds a chunk to cells, and then merges them."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from workbench.actions.cells import first_atoms
from workbench.actions.grammar.grammar import ChunkGrammar, Grammar
from workbench.actions.quantizers.base import BaseQuantizer
from workbench.actions.serializer import Serializer
from workbench.actions.serializers.cell_grammar import cell_grammar
from workbench.actions.serializers.decoding import Decoder
from workbench.support.arrays import Array


class Encoded(NamedTuple):
    """By chunk."""

    streams: list[list[int]]
    overflows: list[Array]  # [steps, dimensions]: what had to be clipped


class CellCodec:
    """Chunks and starts have passed the grid's checks. Streams have not."""

    has_fixed_cells = True  # whether a chunk's cells, and so its error, are the same under any merges

    def __init__(self, quantizer: BaseQuantizer, serializer: Serializer) -> None:
        self.grid = quantizer.grid
        self._habits = quantizer.habits
        self._serializer = serializer
        self._decoder = Decoder(serializer.vocabulary, self.grid.active_columns)

    def encode(self, chunks: Sequence[Array], starts: Sequence[Array]) -> Encoded:
        quantized = [self.grid.quantize_checked(chunk, start) for chunk, start in zip(chunks, starts, strict=True)]
        streams = self._serializer.encode_batch([cells for cells, _ in quantized])
        return Encoded(streams, [overflows for _, overflows in quantized])

    def decode(self, stream: object, start: Array) -> Array:
        return self.grid.dequantize(self._decoder.decode(stream), start)

    def decode_batch(self, streams: Sequence[object], starts: Sequence[Array]) -> list[Array]:
        chunks = []
        for number, (cells, start) in enumerate(zip(self._decoder.decode_batch(streams), starts, strict=True)):
            try:
                chunks.append(self.grid.dequantize(cells, start))
            except ValueError as error:
                raise ValueError(f"stream {number}, {error}") from None
        return chunks

    def grammar(self, n_steps: int) -> ChunkGrammar:
        return self._grammar.chunk(self.grid.n_rows(n_steps))

    def salvage(self, ids: Array, start: Array | None, n_steps: int) -> Array:
        """A whole chunk from the ids that a chunk can begin with. `start` is where to stay if there is no step."""
        cells = self._decoder.whole_rows(ids, self.grid.n_rows(n_steps))
        return self.grid.completed(cells, start, n_steps)

    def owners(self, streams: Sequence[Sequence[int]]) -> Array:
        """By step of the joined chunks and by dimension, the position of the token that covers it, or -1."""
        n_dims = len(self.grid.names)
        dims = self.grid.active_columns or list(range(n_dims))
        blocks = []
        n_before = 0
        for stream in streams:
            rows = self._decoder.owners([stream]).reshape(-1, len(dims))[self.grid.n_lead_rows :]
            block = np.full((len(rows), n_dims), -1)
            block[:, dims] = rows + n_before
            blocks.append(block)
            n_before += len(stream)
        return np.concatenate(blocks)

    @cached_property
    def wild_ids(self) -> frozenset[int]:
        """Those that decode, but go much further than the recording did. No mask offers them."""
        return frozenset()

    def unreachable(self) -> list[int]:
        return self._serializer.encoder.unreachable

    @cached_property
    def _grammar(self) -> Grammar:
        bins = self.grid.bins
        firsts = first_atoms(bins)[:-1]
        lowest, highest = (np.repeat(firsts + cells, bins) for cells in self.grid.usable_cells())
        atoms = np.arange(sum(bins))
        is_usable = (lowest <= atoms) & (atoms <= highest)
        is_offered = is_usable.copy()
        for dim in self._habits.unused_zeros:
            is_offered[firsts[dim] + self.grid.zeros[dim]] = False
        return cell_grammar(self._serializer.vocabulary, is_usable, is_offered)
