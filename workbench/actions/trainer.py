"""What every action scheme does to start a run, to restore a tokenizer and to resume, and the trainers that result.

A run is on the recordings of a `Fleet`, and makes tokenizers. Set-BPE and flat BPE can also run on a caller's own
cells, and then make serializers.
"""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from workbench.actions.actioncodec2.quantizer import ComponentQuantizer
from workbench.actions.cells.atoms import ABSENT, as_atoms, as_cells
from workbench.actions.cells.serializer import AnySerializer, Serializer, with_rules
from workbench.actions.fleet import Fleet
from workbench.actions.levels.quantizer import Quantizer
from workbench.actions.processor_folder import OPTIONS_KEY
from workbench.actions.quantizer import BaseQuantizer, Habits
from workbench.actions.sharing import SharedTokenizer
from workbench.actions.tokenizer import ActionTokenizer
from workbench.core.run import Phase, Run, Settings, hold_out_of, single_phase
from workbench.core.saved_form import SavedForm, saved_counts
from workbench.core.task import Task
from workbench.core.tokenizer import Tokenizer
from workbench.core.trainer import Trainer
from workbench.support.arrays import Array
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_TRAINING_ATOMS
from workbench.support.messages import ConfigError

DEFAULT_LOOKAHEAD = 8

Corpus = Fleet | Iterable[ArrayLike]
"""Robots with their recordings, or full-width episodes of cells."""

_Made = TypeVar("_Made", ActionTokenizer, SharedTokenizer)


class ActionTask(Task[Any]):
    """A corpus, prepared for an action scheme. A subclass's constructor takes its `run_settings` as keywords."""

    quantizer_class: ClassVar[type[BaseQuantizer]]
    serializer_class: ClassVar[type[Serializer]]
    cell_trainer_class: ClassVar[Callable[..., Trainer[Any]]]  # the public trainer on cells, if the scheme has one
    run_settings: ClassVar[tuple[str, ...]] = ()  # The other options are saved with the quantizer and the serializer.

    def __init__(self, corpus: Corpus, bins: Sequence[int], lookahead: int) -> None:
        self.fleet = corpus if isinstance(corpus, Fleet) else None
        self.unmerged = self.serializer_class(bins=bins, lookahead=lookahead)  # type: ignore[call-arg]
        self.initial_vocab_size = self.unmerged.vocab_size
        self.settings = {}
        self.hold_out = hold_out_of(self.fleet.corpus if self.fleet else corpus)

    @property
    def corpus(self) -> object:
        return self.prepared

    @property
    def prepared(self) -> object:
        return cast(Fleet, self.fleet).corpus

    def build(self, rules: Array, run: Run) -> Tokenizer:
        serializer = with_rules(self.unmerged, rules, run)
        return self.fleet.tokenizer(serializer) if self.fleet else serializer

    def phases(self, rules: Array) -> tuple[Phase, ...]:
        return self.phases_of(self.settings, rules)

    @staticmethod
    def phases_of(settings: Settings, rules: Array) -> tuple[Phase, ...]:
        """Divide the rules of a run that has these settings, which may come from a file."""
        return single_phase(settings, rules)

    def trainer(self) -> Trainer[Any]:
        """Make a trainer for this task's fleet that has taken no step."""
        return SharedTrainer(self) if cast(Fleet, self.fleet).is_shared else ActionTrainer(self)

    @classmethod
    def restore(cls, saved: SavedForm) -> Tokenizer:
        """Make the tokenizer that was saved. It is a serializer alone if it was saved without a quantizer."""
        details = saved.details
        serializer = cls._restore_serializer(saved)
        if details.get("robots"):
            quantizers: Any = {name: cls._restore_quantizer(own) for name, own in details["robots"].items()}
            return SharedTokenizer(quantizers, serializer)
        if details["quantizer"] is None:
            return serializer
        tokenizer = ActionTokenizer(cls._restore_quantizer(details), serializer)
        tokenizer.export_options = dict(details.get(OPTIONS_KEY, {}))
        return tokenizer

    @classmethod
    def _restore_serializer(cls, saved: SavedForm) -> Serializer:
        merges, details = saved
        uncounted = cls.serializer_class.from_dict(merges, bins=details["bins"], lookahead=details["lookahead"])
        rules = uncounted.vocabulary.rules.copy()
        rules["count"] = saved_counts(details, len(rules))
        run = Run.from_json(details["run"], rules, cls.phases_of)
        if run is not None and run.n_base_merges is not None:
            raise ConfigError("the saved run extends another tokenizer, which only a run on text can")
        return with_rules(uncounted, rules, run)

    @classmethod
    def _restore_quantizer(cls, saved: Mapping[str, Any]) -> BaseQuantizer:
        return make_quantizer(cls.quantizer_class, saved["quantizer"], saved["habits"])

    @classmethod
    def resume(cls, tokenizer: Any, run: Run, corpus: Any, **unsaved: Any) -> Trainer[Any]:
        """Go on from a run. A serializer alone takes episodes of cells, and any other tokenizer takes actions."""
        if unknown := sorted(run.settings.keys() - cls.run_settings):
            raise ConfigError(f"the saved run has settings that its scheme lacks: {', '.join(unknown)}")
        if missing := sorted(cls.run_settings - run.settings.keys()):
            raise ConfigError(f"the saved run lacks the setting {', '.join(missing)}")
        if isinstance(tokenizer, Serializer):
            trainer = cls.cell_trainer_class(corpus, bins=tokenizer.bins, lookahead=tokenizer.lookahead, **run.settings)
        else:
            fleet = Fleet.of_tokenizer(tokenizer, corpus)
            trainer = cls(fleet, fleet.bins, tokenizer.serializer.lookahead, **run.settings).trainer()
        trainer.run_history.take_over(tokenizer.vocabulary.rules, run)
        return trainer


def make_quantizer(
    kind: type[BaseQuantizer], arguments: Mapping[str, Any], habits: Mapping[str, Any] | None
) -> BaseQuantizer:
    """Make a quantizer from its saved arguments and habits. One that came from ActionCodec2 has its own class."""
    if kind is Quantizer and "components" in (arguments.get("layout") or ()):
        kind = ComponentQuantizer
    quantizer = kind(**arguments)
    if habits is not None:
        quantizer.habits = Habits.from_json(habits, len(quantizer.bins))
    return quantizer


class CellTask(ActionTask):
    """The task of a scheme that quantizes the corpus once, and then merges its cells."""

    quantizer_class: ClassVar[type[BaseQuantizer]] = Quantizer

    def __init__(self, corpus: Corpus, bins: Sequence[int], lookahead: int) -> None:
        super().__init__(corpus, bins, lookahead)
        self.bins = self.unmerged.bins
        self.lookahead = self.unmerged.lookahead
        episodes = corpus.cells() if isinstance(corpus, Fleet) else corpus
        self.atoms, self.ends = as_atoms(episodes, self.bins, narrow=False)
        if len(self.ends) == 0:
            raise ValueError("the corpus is empty: there are no episodes to train on")
        whole_number("the number of cells", self.atoms.size, 1, MAX_TRAINING_ATOMS)

    @property
    def corpus(self) -> object:
        """What is trained on, or None for a caller's cells with absent dimensions, which cannot be shown."""
        return self.prepared if self.fleet or not (self.atoms == ABSENT).any() else None

    @property
    def prepared(self) -> object:
        return self.fleet.corpus if self.fleet else as_cells(self.atoms, self.ends, self.bins)

    def _hash_corpus(self) -> str:
        """Sum the digests of the episodes, so that their order does not matter."""
        total = 0
        for episode in np.split(self.atoms.astype("<i4", copy=False), self.ends[:-1]):
            total += int.from_bytes(hashlib.sha256(episode.data).digest())
        return f"{total % 2**64:016x}"


class CellTrainer(Trainer[AnySerializer]):
    """A trainer on a caller's own cells."""

    @property
    def bins(self) -> tuple[int, ...]:
        """The number of values in each dimension."""
        return cast(CellTask, self.run_history.task).bins

    @property
    def lookahead(self) -> int:
        """The limit of a token's size, in steps."""
        return cast(CellTask, self.run_history.task).lookahead


class _FleetTrainer(Trainer[_Made]):
    """A trainer on recorded actions."""

    @property
    def _fleet(self) -> Fleet:
        return cast(Fleet, cast(ActionTask, self.run_history.task).fleet)

    def train(self, vocab_size: int) -> Self:
        """Step until the vocabulary has this size, atoms included. Warns if it has to stop short.

        If Set-BPE was given no plan, the first call is its plan: it turns temporal halfway to this size.

        >>> trainer = wb.make_trainer(wb.load_actions([[[0.0], [1.0]] * 4]), "bpe")
        >>> trainer.train(4).n_merges
        2
        """
        self._fleet.check_room("vocab_size", vocab_size)
        return super().train(vocab_size)


class ActionTrainer(_FleetTrainer[ActionTokenizer]):
    """Quantizes episodes, in chunks of the quantizer's horizon if it has one, and trains a scheme on them.

    `make_trainer` and `resume` give one, and its constructor is not public. Set-BPE's `spatial_vocab_size` defaults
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


class SharedTrainer(_FleetTrainer[SharedTokenizer]):
    """Trains one vocabulary on several robots, each weighing as much as it has data.

    `make_trainer` and `resume` give one for a mapping of recordings. Its constructor is not public.

    >>> list(wb.make_trainer({"arm": wb.load_sample("actions")}, "tube").quantizers)
    ['arm']
    """

    @property
    def quantizers(self) -> dict[str, BaseQuantizer]:
        """The quantizer of each robot, by its name."""
        return dict(self._fleet.quantizers)
