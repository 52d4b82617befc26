"""Training from recorded floats, of one robot or several, in any action scheme."""

from typing import Any, Self, TypeVar, cast

from workbench.actions.quantizers.base import BaseQuantizer
from workbench.actions.sharing import SharedTokenizer
from workbench.actions.tokenizer import ActionTokenizer
from workbench.actions.trainers.fleet import Fleet
from workbench.actions.trainers.tasks import EpisodeTask
from workbench.core.task import Task
from workbench.core.trainer import Trainer
from workbench.support.warnings import warn

Made = TypeVar("Made", ActionTokenizer, SharedTokenizer)


class EpisodeTrainer(Trainer[Made]):
    _has_default_phases = False  # a resumed run's are settled

    def __init__(self, task: EpisodeTask, *, has_default_phases: bool = False) -> None:
        super().__init__(cast(Task[Any], task))
        self._has_default_phases = has_default_phases

    @property
    def _fleet(self) -> Fleet:
        return cast(EpisodeTask, self.run_history.task).fleet

    def train(self, vocab_size: int) -> Self:
        """Step until the vocabulary has this size, atoms included. Warns if it has to stop short.

        It also warns if Set-BPE, left to plan its phases, has made only spatial merges by then.

        >>> trainer = wb.make_trainer(wb.load_actions([[[0.0], [1.0]] * 4]), "bpe")
        >>> trainer.train(4).n_merges
        2
        """
        super().train(vocab_size)
        if self._has_default_phases:
            self._warn_if_in_first_phase(vocab_size)
        return self

    def __reduce__(self) -> tuple[object, ...]:
        restorer, arguments, state = super().__reduce__()
        return restorer, arguments, {**cast(dict[str, object], state), "_has_default_phases": self._has_default_phases}

    def _warn_if_in_first_phase(self, vocab_size: int) -> None:
        with self.run_history.lock:
            first, second, *_ = self.run_history.task.phases(self.run_history.rules)
        if first.n_merges and not second.n_merges:
            warn(
                f"no merge is {second.name} yet: the {first.name} phase lasts up to {second.planned_size:,} "
                f"tokens. To stop at {vocab_size:,}, pass planned_vocab_size={vocab_size}"
            )


class ActionTrainer(EpisodeTrainer[ActionTokenizer]):
    """Quantizes episodes, in chunks of the quantizer's horizon if it has one, and trains a scheme on them.

    Made by `make_trainer` and `resume`; its constructor is not public. Set-BPE's `spatial_vocab_size` defaults
    to halfway between the atoms and `planned_vocab_size`. In FAST and tube a token may span a whole chunk.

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
