"""Set-BPE: any two tokens of a time step may merge, and then tokens of different steps."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from workbench.actions.cells import checked_shape
from workbench.actions.serializer import MergeList, Serializer
from workbench.actions.serializers.encoder import CellEncoder
from workbench.actions.serializers.numbering import ABSENT
from workbench.actions.serializers.vocabulary import CellVocabulary, uncounted_rules
from workbench.actions.set_bpe.vocabulary import SetEncoder
from workbench.core.saved_form import checked_merges
from workbench.support.arrays import Array
from workbench.support.limits import MAX_SET_DIMENSIONS
from workbench.support.messages import ConfigError

Pattern = tuple[tuple[int, int], ...]


def count_spatial(rules: Array) -> int:
    """The spatial rules, which have no offset, come before the temporal ones."""
    return int(np.count_nonzero(rules["offset"] == 0))


class SetVocabulary(CellVocabulary):
    is_flat = False

    @cached_property
    def _n_spatial(self) -> int:
        return count_spatial(self.rules)

    def _place(self, rank: int) -> str:
        if rank < self._n_spatial:
            return f"spatial_merges[{rank}]"
        return f"temporal_merges[{rank - self._n_spatial}]"


class _SetCellEncoder(CellEncoder):
    @cached_property
    def _tables(self) -> SetEncoder:
        return SetEncoder(self.vocabulary.rules, self.vocabulary.size)

    def _encode_atoms(self, atoms: Array, ends: Array) -> tuple[Array, Array]:
        return self._tables.encode(atoms, ends)

    def _encode_footprints(self) -> tuple[Array, Array]:
        vocabulary = self.vocabulary
        cells = vocabulary.footprints.cells
        last_cells = vocabulary.footprints.edges[1:] - 1
        spans = cells["time"][last_cells] + 1
        ends = np.cumsum(spans, dtype=np.int64)
        rows = np.repeat(ends - spans, vocabulary.lengths) + cells["time"]
        atoms = np.full((ends[-1], len(vocabulary.bins)), ABSENT, np.int32)
        atoms[rows, cells["dim"]] = vocabulary.footprint_atoms()
        return self._encode_atoms(atoms, ends)


class SetBPESerializer(Serializer):
    """Integer cells to ids and back, by Set-BPE. Reads and writes ActionCodec2's `bpe.json`.

    `bins` counts each dimension's values, which are the first ids, in turn. Each merge makes the next id: a spatial
    one is two tokens of one step, and a temporal one is (left, right, the steps from left to right).
    A token spans at most `lookahead` steps. `SetBPETrainer` learns one.

    >>> serializer = wb.SetBPESerializer(
    ...     bins=[2, 2], lookahead=4, spatial_merges=[[0, 3]], temporal_merges=[[4, 4, 2]]
    ... )
    >>> serializer.encode([[0, 1], [1, 0], [0, 1]])
    [5, 1, 2]
    """

    scheme = "set_bpe"
    _keys = ("spatial_merges", "temporal_merges")
    _encoder_kind = _SetCellEncoder

    def __init__(
        self, *, bins: Sequence[int], lookahead: int, spatial_merges: MergeList = (), temporal_merges: MergeList = ()
    ) -> None:
        bins, lookahead = checked_shape(bins, lookahead, MAX_SET_DIMENSIONS)
        n_atoms = sum(bins)
        spatial = checked_merges("spatial_merges", spatial_merges, n_atoms)
        _refuse_swapped_repeats(spatial)
        temporal = checked_merges("temporal_merges", temporal_merges, n_atoms + len(spatial), lookahead)
        pairs = [(left, right, 0) for left, right in spatial]
        super().__init__(SetVocabulary(bins, lookahead, uncounted_rules([*pairs, *temporal], n_atoms)))

    @cached_property
    def spatial_merges(self) -> tuple[tuple[int, int], ...]:
        """Each spatial rule's (left, right), in rank order."""
        rules = self.vocabulary.rules
        spatial = rules[: count_spatial(rules)]
        return tuple(spatial[["left", "right"]].tolist())

    @cached_property
    def temporal_merges(self) -> tuple[tuple[int, int, int], ...]:
        """Each temporal rule's (left, right, offset), in rank order."""
        rules = self.vocabulary.rules
        temporal = rules[count_spatial(rules) :]
        return tuple(temporal[["left", "right", "offset"]].tolist())

    @cached_property
    def patterns(self) -> tuple[Pattern, ...]:
        """For each token, its (time offset, spatial token) pairs, sorted."""
        n_spatial_tokens = self.vocab_size - len(self.temporal_merges)
        patterns: list[Pattern] = [((0, id),) for id in range(n_spatial_tokens)]
        for left, right, offset in self.temporal_merges:
            shifted = [(time + offset, id) for time, id in patterns[right]]
            joined = sorted([*patterns[left], *shifted])
            patterns.append(tuple(joined))
        return tuple(patterns)

    @cached_property
    def root(self) -> tuple[int, ...]:
        """For each token, its spatial token at offset 0."""
        return tuple(pattern[0][1] for pattern in self.patterns)

    def _merge_lists(self) -> Sequence[Sequence[tuple[int, ...]]]:
        return [self.spatial_merges, self.temporal_merges]


def _refuse_swapped_repeats(spatial_merges: Sequence[tuple[int, ...]]) -> None:
    """Within a step, a pair has no order."""
    ranks: dict[frozenset[int], int] = {}
    for rank, rule in enumerate(spatial_merges):
        pair = frozenset(rule)
        if pair in ranks:
            raise ConfigError(f"spatial_merges[{rank}] repeats spatial_merges[{ranks[pair]}]")
        ranks[pair] = rank
