"""Flat BPE: the active cells row by row, merged as text is."""

from collections.abc import Sequence
from functools import cached_property

from workbench.actions.cells import checked_shape, flattened
from workbench.actions.serializer import MergeList, Serializer
from workbench.actions.serializers.encoder import CellEncoder
from workbench.actions.serializers.vocabulary import CellVocabulary, uncounted_rules
from workbench.core.saved_form import checked_merges
from workbench.kernels.pair_encoding import RankedRules
from workbench.support.arrays import Array


class FlatVocabulary(CellVocabulary):
    is_flat = True

    def _place(self, rank: int) -> str:
        return f"merges[{rank}]"


class _FlatCellEncoder(CellEncoder):
    @cached_property
    def _ranked(self) -> RankedRules:
        return RankedRules(self.vocabulary.rules)

    def _encode_atoms(self, atoms: Array, ends: Array) -> tuple[Array, Array]:
        tokens, token_ends = flattened(atoms, ends)
        return self._merge(tokens, token_ends)

    def _encode_footprints(self) -> tuple[Array, Array]:
        ends = self.vocabulary.footprints.edges[1:].copy()
        return self._merge(self.vocabulary.footprint_atoms(), ends)

    def _merge(self, tokens: Array, ends: Array) -> tuple[Array, Array]:
        ids = self._ranked.merge(tokens, ends)  # which moves the ends
        return ids, ends


class BPESerializer(Serializer):
    """Integer cells to ids and back, by merges of neighbours. Reads and writes ActionCodec2's `bpe.json`.

    `bins` counts each dimension's values, which are the first ids, in turn. Each of `merges` is (left, right),
    and makes the next id. A token has at most the cells of `lookahead` steps. `FlatBPETrainer` learns one.

    >>> serializer = wb.BPESerializer(bins=[2, 2], lookahead=4, merges=[[0, 3], [4, 4]])
    >>> serializer.encode([[0, 1], [0, 1], [1, 0]])
    [5, 1, 2]
    """

    scheme = "bpe"
    _keys = ("merges",)
    _encoder_kind = _FlatCellEncoder

    def __init__(self, *, bins: Sequence[int], lookahead: int, merges: MergeList = ()) -> None:
        bins, lookahead = checked_shape(bins, lookahead)
        n_atoms = sum(bins)
        pairs = [(left, right, 0) for left, right in checked_merges("merges", merges, n_atoms)]
        super().__init__(FlatVocabulary(bins, lookahead, uncounted_rules(pairs, n_atoms)))

    @cached_property
    def merges(self) -> tuple[tuple[int, int], ...]:
        """Each rule's (left, right), in rank order."""
        return tuple(self.vocabulary.rules[["left", "right"]].tolist())

    @property
    def max_token_cells(self) -> int:
        """The most cells that a token may cover: those of `lookahead` full steps."""
        return self.lookahead * len(self.bins)

    def _merge_lists(self) -> Sequence[Sequence[tuple[int, ...]]]:
        return [self.merges]
