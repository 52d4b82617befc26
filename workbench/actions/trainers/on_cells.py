"""Training Set-BPE and flat BPE on integer cells."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from workbench.actions.serializers.base import Serializer
from workbench.actions.serializers.cells import ABSENT, as_atoms, checked_shape, flattened
from workbench.actions.serializers.flat import BPESerializer
from workbench.actions.serializers.set_bpe import SetBPESerializer
from workbench.actions.trainers.set_engine import SetEngine
from workbench.core.run import Run
from workbench.core.trainer import Engine, Trainer
from workbench.kernels.pair_training import PairEngine
from workbench.support.checks import MAX_SET_DIMENSIONS, MAX_TRAINING_ATOMS, MAX_VOCAB_SIZE, Array, whole_number

Made = TypeVar("Made", bound=Serializer)


class _CellTrainer(Trainer[Made]):
    def __init__(self, episodes: Iterable[Any], bins: tuple[int, ...], lookahead: int, **settings: Any) -> None:
        super().__init__(sum(bins), settings)
        self.bins, self.lookahead = bins, lookahead
        self._atoms, self._ends = as_atoms(episodes, bins, narrow=False)
        if len(self._ends) == 0:
            raise ValueError("the corpus is empty: there are no episodes to train on")
        whole_number("the number of cells", self._atoms.size, 1, MAX_TRAINING_ATOMS)

    def _corpus(self) -> Any:
        cells = self._atoms - np.cumsum([0, *self.bins[:-1]])
        return None if (self._atoms == ABSENT).any() else np.split(cells, self._ends[:-1])

    def _hash_corpus(self) -> str:
        """A sum over episodes, so their order does not matter."""
        episodes = np.split(self._atoms.astype("<i4", copy=False), self._ends[:-1])
        return f"{sum(int.from_bytes(hashlib.sha256(each.data).digest()) for each in episodes) % 2**64:016x}"


class FlatBPETrainer(_CellTrainer[BPESerializer]):
    """Trains flat BPE on full-width episodes of cells, with -1 in absent dimensions."""

    def __init__(self, episodes: Iterable[Any], *, bins: Sequence[int], lookahead: int = 8) -> None:
        super().__init__(episodes, *checked_shape(bins, lookahead))

    def _new_engine(self) -> Engine:
        weights, sizes = np.ones(len(self._ends), np.int64), np.ones(sum(self.bins), np.int64)
        return PairEngine(*flattened(self._atoms, self._ends), weights, sizes, max_size=self.lookahead * len(self.bins))

    def _build(self, rules: Array, run: Run) -> BPESerializer:
        return BPESerializer._from_rules(self.bins, self.lookahead, rules, run)


class SetBPETrainer(_CellTrainer[SetBPESerializer]):
    """Trains Set-BPE on full-width episodes of cells, with -1 in absent dimensions.

    Merges are spatial (their `offset` is 0) until the vocabulary, atoms included,
    has `spatial_vocab_size` tokens or no pair is left, and temporal from then on.
    """

    def __init__(
        self, episodes: Iterable[Any], *, bins: Sequence[int], lookahead: int = 8, spatial_vocab_size: int = 2048
    ) -> None:
        bins, lookahead = checked_shape(bins, lookahead, MAX_SET_DIMENSIONS)
        self.spatial_vocab_size = whole_number("spatial_vocab_size", spatial_vocab_size, 0, MAX_VOCAB_SIZE)
        if spatial_vocab_size < sum(bins):
            raise ValueError(f"{spatial_vocab_size=} is smaller than the alphabet; ask for at least {sum(bins)}")
        super().__init__(episodes, bins, lookahead, spatial_vocab_size=self.spatial_vocab_size)

    def _new_engine(self) -> Engine:
        return SetEngine(self._atoms, self._ends, self.bins, self.lookahead, self.spatial_vocab_size)

    def _as_rule(self, left: int, right: int, offset: int) -> tuple[int, int, int]:
        offset = whole_number("offset", offset, 0, self.lookahead - 1)
        return (left, right, offset) if offset or left < right else (right, left, 0)

    def _build(self, rules: Array, run: Run) -> SetBPESerializer:
        return SetBPESerializer._from_rules(self.bins, self.lookahead, rules, run)
