"""Flat BPE: the active cells are written row by row, and neighbours are merged as in text.

FAST and tube keep their merges in its vocabulary too.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from workbench.actions.cells.atoms import ABSENT
from workbench.actions.cells.serializer import MergeList, Serializer, checked_shape, uncounted_rules
from workbench.actions.cells.vocabulary import CellVocabulary
from workbench.actions.quantizer import DEFAULT_LOOKAHEAD
from workbench.actions.trainer import CellTask
from workbench.core.saved_form import checked_merges
from workbench.core.task import Engine
from workbench.core.trainer import Trainer
from workbench.kernels.pair_encoding import RankedRules
from workbench.kernels.pair_state import Sequences
from workbench.kernels.pair_training import PairEngine, Symbols
from workbench.support.arrays import Array
from workbench.support.caching import cached_property
from workbench.support.limits import MAX_DIMENSIONS


def _flattened(atoms: Array, ends: Array) -> tuple[Array, Array]:
    """Return the active atoms row by row, and where each episode ends among them."""
    is_active = atoms != ABSENT
    n_steps = np.diff(ends, prepend=0)
    widths = is_active[ends - 1].sum(axis=1)
    return atoms[is_active], np.cumsum(n_steps * widths)


class FlatVocabulary(CellVocabulary):
    """A vocabulary whose tokens are runs of neighbouring cells."""

    is_flat = True

    @cached_property
    def _ranked(self) -> RankedRules:
        return RankedRules(self.rules)

    def _encode_atoms(self, atoms: Array, ends: Array) -> tuple[Array, Array]:
        return self._merge(*_flattened(atoms, ends))

    def _encode_footprints(self) -> tuple[Array, Array]:
        return self._merge(self.footprint_atoms(), self.footprints.edges[1:].copy())

    def _merge(self, tokens: Array, ends: Array) -> tuple[Array, Array]:
        ids = self._ranked.merge(tokens, ends)  # This moves the ends.
        return ids, ends

    def _name_of_rule(self, rank: int) -> str:
        return f"merges[{rank}]"


class BPESerializer(Serializer):
    """Turns integer cells into ids and back, by merges of neighbours. It reads and writes ActionCodec2's `bpe.json`.

    `bins` counts each dimension's values, which are the first ids, in turn. Each of `merges` is (left, right),
    and makes the next id. A token has at most the cells of `lookahead` steps. `FlatBPETrainer` learns one.

    >>> serializer = wb.BPESerializer(bins=[2, 2], lookahead=4, merges=[[0, 3], [4, 4]])
    >>> serializer.encode([[0, 1], [0, 1], [1, 0]])
    [5, 1, 2]
    """

    scheme = "bpe"
    _keys = ("merges",)

    def __init__(self, *, bins: Sequence[int], lookahead: int, merges: MergeList = ()) -> None:
        bins, lookahead = checked_shape(bins, lookahead, MAX_DIMENSIONS)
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


class FlatBPETrainer(Trainer[BPESerializer]):
    """Trains flat BPE on full-width episodes of cells, with -1 in absent dimensions.

    `bins` counts each dimension's values. A token has at most the cells of `lookahead` steps.

    >>> trainer = wb.FlatBPETrainer([[[0, 1], [0, 1], [1, 0]]], bins=[2, 2])
    >>> trainer.train(5).tokenizer().merges
    ((0, 3),)
    """

    def __init__(
        self, episodes: Iterable[ArrayLike], *, bins: Sequence[int], lookahead: int = DEFAULT_LOOKAHEAD
    ) -> None:
        task = FlatTask(episodes, bins, lookahead)
        super().__init__(task)
        self.bins = task.bins
        self.lookahead = task.lookahead


class FlatTask(CellTask):
    """Cells, prepared for flat BPE, which the engine of text trains."""

    serializer_class = BPESerializer
    cell_trainer_class = FlatBPETrainer

    def new_engine(self) -> Engine:
        tokens, ends = _flattened(self.atoms, self.ends)
        sizes = np.ones(self.initial_vocab_size, np.int64)
        sequences = Sequences(len(tokens))
        sequences.add(tokens, ends, np.ones(len(ends), np.int64))
        return PairEngine(sequences, Symbols(sizes, max_size=self.lookahead * len(self.bins)))
