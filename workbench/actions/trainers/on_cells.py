"""Training Set-BPE and flat BPE on integer cells."""

from collections.abc import Iterable, Sequence
from typing import cast

from numpy.typing import ArrayLike

from workbench.actions.serializers.flat import BPESerializer
from workbench.actions.set_bpe.serializer import SetBPESerializer
from workbench.actions.set_bpe.trainer import SetTask
from workbench.actions.trainers.flat_task import FlatTask
from workbench.actions.trainers.tasks import CellTask, MadeSerializer
from workbench.core.trainer import Trainer

DEFAULT_LOOKAHEAD = 8


class CellTrainer(Trainer[MadeSerializer]):
    """What the trainers of serializers share."""

    @property
    def bins(self) -> tuple[int, ...]:
        """The number of values in each dimension."""
        return self._task.bins

    @property
    def lookahead(self) -> int:
        """The limit of a token's size, in steps."""
        return self._task.lookahead

    @property
    def _task(self) -> CellTask[MadeSerializer]:
        return cast(CellTask[MadeSerializer], self.run_history.task)


class FlatBPETrainer(CellTrainer[BPESerializer]):
    """Trains flat BPE on full-width episodes of cells, with -1 in absent dimensions.

    `bins` counts each dimension's values. A token has at most the cells of `lookahead` steps.

    >>> trainer = wb.FlatBPETrainer([[[0, 1], [0, 1], [1, 0]]], bins=[2, 2])
    >>> trainer.train(5).tokenizer().merges
    ((0, 3),)
    """

    def __init__(
        self, episodes: Iterable[ArrayLike], *, bins: Sequence[int], lookahead: int = DEFAULT_LOOKAHEAD
    ) -> None:
        super().__init__(FlatTask(episodes, bins, lookahead))


class SetBPETrainer(CellTrainer[SetBPESerializer]):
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
        super().__init__(SetTask(episodes, bins, lookahead, spatial_vocab_size))

    @property
    def spatial_vocab_size(self) -> int:
        """The size, atoms included, at which merges turn temporal at the latest."""
        return cast(SetTask, self._task).spatial_vocab_size
