"""Cells, prepared for flat BPE."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from workbench.actions.cells import checked_shape, flattened
from workbench.actions.serializer import assembled
from workbench.actions.serializers.flat import BPESerializer, FlatVocabulary
from workbench.actions.trainers.tasks import CellTask
from workbench.core.run import Run
from workbench.core.task import Engine
from workbench.kernels.pair_sequences import Sequences
from workbench.kernels.pair_training import PairEngine, Symbols
from workbench.support.arrays import Array


class FlatTask(CellTask[BPESerializer]):
    def __init__(self, episodes: Iterable[ArrayLike], bins: Sequence[int], lookahead: int) -> None:
        bins, lookahead = checked_shape(bins, lookahead)
        super().__init__(episodes, bins, lookahead, {})

    def new_engine(self) -> Engine:
        tokens, ends = flattened(self.atoms, self.ends)
        weights = np.ones(len(ends), np.int64)
        sizes = np.ones(self.initial_vocab_size, np.int64)
        sequences = Sequences(len(tokens))
        sequences.add(tokens, ends, weights)
        return PairEngine(sequences, Symbols(sizes, max_size=self.lookahead * len(self.bins)))

    def build(self, rules: Array, run: Run) -> BPESerializer:
        return assembled(BPESerializer, FlatVocabulary(self.bins, self.lookahead, rules), run)
