"""Set-BPE: any two tokens of a time step may merge, and then tokens of different steps."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from workbench.actions.serializers.base import Serializer
from workbench.actions.serializers.cells import ABSENT, checked_shape
from workbench.actions.serializers.set_encoding import SetEncoder
from workbench.core.artifact import checked_merges
from workbench.support.checks import MAX_SET_DIMENSIONS, Array, ConfigError


class SetBPESerializer(Serializer):
    """Integer cells to ids and back, by Set-BPE. Reads and writes ActionCodec2's `bpe.json`."""

    scheme = "set_bpe"
    _keys = ("spatial_merges", "temporal_merges")

    def __init__(
        self, *, bins: Sequence[int], lookahead: int, spatial_merges: Any = (), temporal_merges: Any = ()
    ) -> None:
        bins, lookahead = checked_shape(bins, lookahead, MAX_SET_DIMENSIONS)
        self.spatial_merges = tuple(checked_merges("spatial_merges", spatial_merges, sum(bins)))
        ranks: dict[frozenset[int], int] = {}
        for rank, rule in enumerate(self.spatial_merges):
            if (first := ranks.setdefault(frozenset(rule), rank)) != rank:
                raise ConfigError(f"spatial_merges[{rank}] repeats spatial_merges[{first}]")
        n_spatial = sum(bins) + len(self.spatial_merges)
        self.temporal_merges = tuple(checked_merges("temporal_merges", temporal_merges, n_spatial, lookahead))
        super().__init__(
            bins, lookahead, dict(zip(self._keys, (self.spatial_merges, self.temporal_merges), strict=True))
        )

    @cached_property
    def patterns(self) -> tuple[tuple[tuple[int, int], ...], ...]:
        """For each token, its (time offset, spatial token) pairs, sorted."""
        patterns: list[tuple[tuple[int, int], ...]] = [
            ((0, id),) for id in range(self.vocab_size - len(self.temporal_merges))
        ]
        for left, right, offset in self.temporal_merges:
            patterns.append(tuple(sorted([*patterns[left], *((time + offset, id) for time, id in patterns[right])])))
        return tuple(patterns)

    @cached_property
    def root(self) -> tuple[int, ...]:
        """For each token, its spatial token at offset 0."""
        return tuple(pattern[0][1] for pattern in self.patterns)

    @cached_property
    def _encoder(self) -> SetEncoder:
        return SetEncoder(self._rules, self.vocab_size)

    def _encode_atoms(self, atoms: Array, ends: Array) -> tuple[Array, Array]:
        return self._encoder.encode(atoms, ends)

    def _unreachable(self) -> list[int]:
        cells, edges, _ = self._footprints
        spans = cells["time"][edges[1:] - 1] + 1
        ends = np.cumsum(spans, dtype=np.int64)
        atoms = np.full((ends[-1], len(self.bins)), ABSENT, np.int32)
        rows = np.repeat(ends - spans, self._lengths) + cells["time"]
        atoms[rows, cells["dim"]] = np.cumsum([0, *self.bins])[cells["dim"]] + cells["value"]
        ids, id_ends = self._encoder.encode(atoms, ends)
        return np.flatnonzero(ids[id_ends - 1] != np.arange(self.vocab_size)).tolist()
