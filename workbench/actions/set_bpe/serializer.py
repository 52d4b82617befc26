"""`SetBPESerializer`, the public face of Set-BPE's vocabulary."""

from collections.abc import Sequence
from functools import cached_property

from workbench.actions.cells.serializer import MergeList, Serializer, checked_shape, uncounted_rules
from workbench.actions.set_bpe.vocabulary import SetVocabulary
from workbench.core.saved_form import checked_merges
from workbench.support.limits import MAX_SET_DIMENSIONS
from workbench.support.messages import ConfigError

Pattern = tuple[tuple[int, int], ...]


class SetBPESerializer(Serializer):
    """Turns integer cells into ids and back, by Set-BPE. It reads and writes ActionCodec2's `bpe.json`.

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
    vocabulary: SetVocabulary
    _keys = ("spatial_merges", "temporal_merges")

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
        spatial = self.vocabulary.rules[: self.vocabulary.n_spatial]
        return tuple(spatial[["left", "right"]].tolist())

    @cached_property
    def temporal_merges(self) -> tuple[tuple[int, int, int], ...]:
        """Each temporal rule's (left, right, offset), in rank order."""
        temporal = self.vocabulary.rules[self.vocabulary.n_spatial :]
        return tuple(temporal[["left", "right", "offset"]].tolist())

    @cached_property
    def patterns(self) -> tuple[Pattern, ...]:
        """Each token's sorted pairs of (time offset, spatial token)."""
        n_spatial_tokens = self.vocab_size - len(self.temporal_merges)
        patterns: list[Pattern] = [((0, id),) for id in range(n_spatial_tokens)]
        for left, right, offset in self.temporal_merges:
            shifted = [(time + offset, id) for time, id in patterns[right]]
            joined = sorted([*patterns[left], *shifted])
            patterns.append(tuple(joined))
        return tuple(patterns)

    @cached_property
    def root(self) -> tuple[int, ...]:
        """Each token's spatial token at offset 0."""
        return tuple(pattern[0][1] for pattern in self.patterns)


def _refuse_swapped_repeats(spatial_merges: Sequence[tuple[int, ...]]) -> None:
    """Refuse a spatial rule that is an earlier one the other way round, since within a step a pair has no order."""
    ranks: dict[frozenset[int], int] = {}
    for rank, rule in enumerate(spatial_merges):
        pair = frozenset(rule)
        if pair in ranks:
            raise ConfigError(f"spatial_merges[{rank}] repeats spatial_merges[{ranks[pair]}]")
        ranks[pair] = rank
