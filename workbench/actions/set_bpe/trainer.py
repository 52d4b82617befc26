"""Cells, prepared for Set-BPE."""

import copy
from collections.abc import Iterable, Sequence

from numpy.typing import ArrayLike

from workbench.actions.cells import checked_shape
from workbench.actions.serializer import assembled
from workbench.actions.set_bpe.engine import SetEngine
from workbench.actions.set_bpe.serializer import SetBPESerializer, SetVocabulary, count_spatial
from workbench.actions.trainers.tasks import CellTask
from workbench.core.run import Phase, Run, Settings
from workbench.core.task import Engine, Pair
from workbench.support.arrays import Array
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_SET_DIMENSIONS, MAX_VOCAB_SIZE

_USUAL_PLAN = 4096


def set_phases(settings: Settings, rules: Array) -> tuple[Phase, ...]:
    """The settings may come from a file. They are checked when the run is resumed."""
    n_spatial = count_spatial(rules)
    size = settings.get("spatial_vocab_size")
    planned_size = size if type(size) is int else None
    spatial = Phase("spatial", n_spatial, settings)
    temporal = Phase("temporal", len(rules) - n_spatial, {}, planned_size=planned_size)
    return spatial, temporal


class SetTask(CellTask[SetBPESerializer]):
    """A run whose `spatial_vocab_size` is None has no plan yet. Until it has, it steps as if it aimed at 4,096."""

    def __init__(
        self, episodes: Iterable[ArrayLike], bins: Sequence[int], lookahead: int, spatial_vocab_size: int | None
    ) -> None:
        bins, lookahead = checked_shape(bins, lookahead, MAX_SET_DIMENSIONS)
        if spatial_vocab_size is not None:
            spatial_vocab_size = whole_number("spatial_vocab_size", spatial_vocab_size, 0, MAX_VOCAB_SIZE)
            if spatial_vocab_size < sum(bins):
                raise ValueError(f"{spatial_vocab_size=} is smaller than the alphabet; ask for at least {sum(bins)}")
        super().__init__(episodes, bins, lookahead, {"spatial_vocab_size": spatial_vocab_size})

    @property
    def spatial_vocab_size(self) -> int:
        size: int | None = self.settings["spatial_vocab_size"]
        return size or self._turn_for(_USUAL_PLAN)

    def planned_for(self, vocab_size: int, rules: Array) -> "SetTask":
        """The spatial phase keeps the steps that it has taken, and is not opened again once it has ended."""
        if self.settings["spatial_vocab_size"] is not None:
            return self
        size = self.initial_vocab_size + count_spatial(rules)
        if len(rules) == 0 or size < self.spatial_vocab_size:
            size = max(size, self._turn_for(vocab_size))
        planned = copy.copy(self)
        planned.settings = {"spatial_vocab_size": size}
        return planned

    def _turn_for(self, vocab_size: int) -> int:
        halfway = (self.initial_vocab_size + vocab_size) // 2
        return max(halfway, self.initial_vocab_size)

    def new_engine(self) -> Engine:
        return SetEngine(self.atoms, self.ends, self.bins, self.lookahead, self.spatial_vocab_size)

    def build(self, rules: Array, run: Run) -> SetBPESerializer:
        return assembled(SetBPESerializer, SetVocabulary(self.bins, self.lookahead, rules), run)

    def phases(self, rules: Array) -> tuple[Phase, ...]:
        return set_phases(self.settings, rules)

    def as_pair(self, left: int, right: int, offset: int) -> Pair:
        offset = whole_number("offset", offset, 0, self.lookahead - 1)
        if offset == 0:  # within a step, the lower id is the left
            return min(left, right), max(left, right), 0
        return left, right, offset
