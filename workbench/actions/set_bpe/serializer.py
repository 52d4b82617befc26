"""`SetBPESerializer`, the public face of Set-BPE's vocabulary."""

from collections.abc import Sequence

from workbench.actions.cells.serializer import MergeList, Serializer, checked_shape, uncounted_rules
from workbench.actions.set_bpe.vocabulary import SetVocabulary
from workbench.core.saved_form import checked_merges
from workbench.support.caching import cached_property
from workbench.support.limits import MAX_SET_DIMENSIONS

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
        checked_merges("spatial_merges", list(map(sorted, spatial)), n_atoms)  # A pair that is swapped repeats too.
        temporal = checked_merges("temporal_merges", temporal_merges, n_atoms + len(spatial), lookahead)
        pairs = [(left, right, 0) for left, right in spatial]
        super().__init__(SetVocabulary(bins, lookahead, uncounted_rules([*pairs, *temporal], n_atoms)))

    @cached_property
    def spatial_merges(self) -> tuple[tuple[int, int], ...]:
        """Each spatial rule's (left, right), in rank order."""
        return tuple(self.vocabulary.rules[["left", "right"]][: self.vocabulary.n_spatial].tolist())

    @cached_property
    def temporal_merges(self) -> tuple[tuple[int, int, int], ...]:
        """Each temporal rule's (left, right, offset), in rank order."""
        return tuple(self.vocabulary.rules[["left", "right", "offset"]][self.vocabulary.n_spatial :].tolist())

    @cached_property
    def patterns(self) -> tuple[Pattern, ...]:
        """Each token's sorted pairs of (time offset, spatial token)."""
        n_spatial_tokens = self.vocab_size - len(self.temporal_merges)
        patterns: list[Pattern] = [((0, id),) for id in range(n_spatial_tokens)]
        for left, right, offset in self.temporal_merges:
            shifted = [(time + offset, id) for time, id in patterns[right]]
            patterns.append(tuple(sorted([*patterns[left], *shifted])))
        return tuple(patterns)

    @cached_property
    def root(self) -> tuple[int, ...]:
        """Each token's spatial token at offset 0."""
        return tuple(pattern[0][1] for pattern in self.patterns)
