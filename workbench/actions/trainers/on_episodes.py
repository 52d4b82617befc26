"""Training from recorded floats, of one robot or several, in any action scheme."""

from typing import Any, Self, TypeVar, cast

from workbench.actions.fleet import Fleet
from workbench.actions.quantizers.base import BaseQuantizer
from workbench.actions.sharing import SharedTokenizer
from workbench.actions.tokenizer import ActionTokenizer
from workbench.actions.trainers.tasks import EpisodeTask
from workbench.core.task import Task
from workbench.core.trainer import Trainer

Made = TypeVar("Made", ActionTokenizer, SharedTokenizer)


class EpisodeTrainer(Trainer[Made]):
    def __init__(self, task: EpisodeTask) -> None:
        super().__init__(cast(Task[Any], task))

    @property
    def _fleet(self) -> Fleet:
        return cast(EpisodeTask, self.run_history.task).fleet

    def train(self, vocab_size: int) -> Self:
        """Step until the vocabulary has this size, atoms included. Warns if it has to stop short.

        If Set-BPE was given no plan, the first call is its plan: it turns temporal halfway to this size.

        >>> trainer = wb.make_trainer(wb.load_actions([[[0.0], [1.0]] * 4]), "bpe")
        >>> trainer.train(4).n_merges
        2
        """
        self._fleet.check_room("vocab_size", vocab_size)
        return super().train(vocab_size)


class ActionTrainer(EpisodeTrainer[ActionTokenizer]):
    """Quantizes episodes, in chunks of the quantizer's horizon if it has one, and trains a scheme on them.

    Made by `make_trainer` and `resume`; its constructor is not public. Set-BPE's `spatial_vocab_size` defaults
    to halfway between the atoms and `planned_vocab_size`, or else the size of the first `train`. In FAST and tube a
    token may span a whole chunk.

    >>> trainer = wb.make_trainer(wb.load_actions([[[0.0], [1.0]] * 4]), "bpe")
    >>> isinstance(trainer, wb.ActionTrainer), trainer.quantizer.bins
    (True, (2,))
    """

    @property
    def quantizer(self) -> BaseQuantizer:
        """The first stage of every tokenizer that this makes."""
        (quantizer,) = self._fleet.quantizers.values()
        return quantizer


class SharedTrainer(EpisodeTrainer[SharedTokenizer]):
    """Trains one vocabulary on several robots, each weighing as much as it has data.

    Made by `make_trainer` and `resume` from a mapping of recordings; its constructor is not public.

    >>> list(wb.make_trainer({"arm": wb.load_sample("actions")}, "tube").quantizers)
    ['arm']
    """

    @property
    def quantizers(self) -> dict[str, BaseQuantizer]:
        """By robot, the first stage of its tokenizers."""
        return dict(self._fleet.quantizers)


def trainer_kind(fleet: Fleet) -> type[EpisodeTrainer[Any]]:
    return SharedTrainer if fleet.is_shared else ActionTrainer
