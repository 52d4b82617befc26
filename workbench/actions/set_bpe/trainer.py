"""Starting a run of Set-BPE, and planning where its spatial phase gives way to the temporal one.

On recorded actions, `make_trainer` wraps `SetTask` in an `ActionTrainer`. `SetBPETrainer` is for a caller's own cells.
"""

import copy
from collections.abc import Iterable, Sequence
from typing import Self, cast

from numpy.typing import ArrayLike

from workbench.actions.quantizer import DEFAULT_LOOKAHEAD
from workbench.actions.set_bpe.engine import SetEngine
from workbench.actions.set_bpe.serializer import SetBPESerializer
from workbench.actions.set_bpe.vocabulary import count_spatial
from workbench.actions.trainer import CellTask, Corpus
from workbench.core.run import Phase, Settings
from workbench.core.task import Engine, Pair
from workbench.core.trainer import Trainer
from workbench.support.arrays import Array
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_VOCAB_SIZE
from workbench.support.messages import Setting

_USUAL_PLAN = 4096


class SetBPETrainer(Trainer[SetBPESerializer]):
    """Trains Set-BPE on full-width episodes of cells, with -1 in absent dimensions.

    `bins` counts each dimension's values. A token spans at most `lookahead` steps.
    Merges are spatial (their `offset` is 0) until the vocabulary, atoms included,
    has `spatial_vocab_size` tokens or no pair is left, and temporal from then on.

    >>> trainer = wb.SetBPETrainer([[[0, 1]] * 4], bins=[2, 2], spatial_vocab_size=5)
    >>> trainer.train(6).tokenizer().to_dict()
    {'spatial_merges': [[0, 3]], 'temporal_merges': [[4, 4, 1]]}
    """

    def __init__(
        self,
        episodes: Iterable[ArrayLike],
        *,
        bins: Sequence[int],
        lookahead: int = DEFAULT_LOOKAHEAD,
        spatial_vocab_size: int = 2048,
    ) -> None:
        task = SetTask(episodes, bins, lookahead, spatial_vocab_size)
        super().__init__(task)
        self.bins = task.bins
        self.lookahead = task.lookahead

    @property
    def spatial_vocab_size(self) -> int:
        """The size, atoms included, at which merges turn temporal at the latest."""
        return cast(SetTask, self.run_history.task).spatial_vocab_size


class SetTask(CellTask):
    """Cells, prepared for Set-BPE.

    A run whose `spatial_vocab_size` is None has no plan yet. Until it has, it steps as if it aimed at 4,096 tokens.
    """

    serializer_class = SetBPESerializer
    cell_trainer_class = SetBPETrainer
    run_settings = ("spatial_vocab_size",)

    def __init__(
        self, corpus: Corpus, bins: Sequence[int], lookahead: int, spatial_vocab_size: int | None = None
    ) -> None:
        super().__init__(corpus, bins, lookahead)
        if spatial_vocab_size is not None:
            spatial_vocab_size = whole_number(Setting("spatial_vocab_size"), spatial_vocab_size, 0, MAX_VOCAB_SIZE)
            self.check_room("spatial_vocab_size", spatial_vocab_size)
        self.settings = {"spatial_vocab_size": spatial_vocab_size}

    def new_engine(self) -> Engine:
        return SetEngine(self.atoms, self.ends, self.bins, self.lookahead, self.spatial_vocab_size)

    @property
    def spatial_vocab_size(self) -> int:
        size: int | None = self.settings["spatial_vocab_size"]
        return size or self._turn_for(_USUAL_PLAN)

    def planned_for(self, vocab_size: int, rules: Array) -> Self:
        """Plan to turn temporal halfway to that size, unless there is a plan.

        The spatial phase keeps the steps that it has taken, and is not opened again once it has ended.
        """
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

    @staticmethod
    def phases_of(settings: Settings, rules: Array) -> tuple[Phase, ...]:
        n_spatial = count_spatial(rules)
        size = settings.get("spatial_vocab_size")
        planned_size = size if type(size) is int else None  # A file's settings are checked only when it is resumed.
        return Phase("spatial", n_spatial, settings), Phase("temporal", len(rules) - n_spatial, {}, planned_size)

    def as_pair(self, left: int, right: int, offset: int) -> Pair:
        offset = whole_number("offset", offset, 0, self.lookahead - 1)
        if offset == 0:  # Within a step, the lower id is the left.
            return min(left, right), max(left, right), 0
        return left, right, offset
