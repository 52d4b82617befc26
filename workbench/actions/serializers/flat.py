"""Flat BPE: the active cells row by row, merged as text is."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from workbench.actions.serializers.base import Serializer
from workbench.actions.serializers.cells import checked_shape, flattened
from workbench.core.artifact import checked_merges
from workbench.kernels.pair_encoding import RankedRules
from workbench.support.checks import Array


class BPESerializer(Serializer):
    """Integer cells to ids and back, by merges of neighbours. Reads and writes ActionCodec2's `bpe.json`."""

    scheme = "bpe"
    _keys = ("merges",)

    def __init__(self, *, bins: Sequence[int], lookahead: int, merges: Any = ()) -> None:
        bins, lookahead = checked_shape(bins, lookahead)
        self.merges = tuple(checked_merges("merges", merges, sum(bins)))
        self.max_token_cells = lookahead * len(bins)
        super().__init__(bins, lookahead, {"merges": self.merges})

    @cached_property
    def _ranked(self) -> RankedRules:
        return RankedRules(self._rules)

    def _encode_atoms(self, atoms: Array, ends: Array) -> tuple[Array, Array]:
        tokens, ends = flattened(atoms, ends)
        return self._ranked.merge(tokens, ends), ends

    def _unreachable(self) -> list[int]:
        cells, edges, _ = self._footprints
        ends = edges[1:].copy()
        ids = self._ranked.merge((np.cumsum([0, *self.bins])[cells["dim"]] + cells["value"]).astype(np.int32), ends)
        return np.flatnonzero(ids[ends - 1] != np.arange(self.vocab_size)).tolist()
