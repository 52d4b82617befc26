"""What every action scheme does to start a run, to restore a tokenizer and to resume, and the trainers that result.

A run is on the recordings of a `Fleet`, and makes tokenizers. Set-BPE and flat BPE can also run on a caller's own
cells, and then make serializers.
"""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from workbench.actions.actioncodec2.quantizer import ComponentQuantizer
from workbench.actions.cells.atoms import ABSENT, as_atoms, as_cells
from workbench.actions.cells.serializer import Serializer, with_rules
from workbench.actions.fleet import Fleet
from workbench.actions.habits import Habits
from workbench.actions.levels.quantizer import Quantizer
from workbench.actions.processor_folder import OPTIONS_KEY
from workbench.actions.quantizer import BaseQuantizer
from workbench.actions.sharing import SharedTokenizer
from workbench.actions.tokenizer import ActionTokenizer
from workbench.core.run import Run, hold_out_of
from workbench.core.saved_form import SavedForm, saved_counts
from workbench.core.task import Task
from workbench.core.tokenizer import Tokenizer
from workbench.core.trainer import Trainer
from workbench.support.arrays import Array, frozen
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_HORIZON, MAX_TRAINING_ATOMS
from workbench.support.messages import ConfigError, InputError, Setting

Corpus = Fleet[Any] | Iterable[ArrayLike]
"""Robots with their recordings, or full-width episodes of cells."""


class ActionTrainer(Trainer[ActionTokenizer]):
    """Quantizes episodes, in overlapping chunks of the quantizer's horizon if it has one, and trains a scheme on them.

    Its `quantizer` is the first stage of every tokenizer that it makes. `make_trainer` and `resume` give one, and its
    constructor is not public. Set-BPE's `spatial_vocab_size` defaults to halfway between the atoms and
    `planned_vocab_size`, or else the size of the first `train`. In FAST and tube a token may span a whole chunk.

    >>> trainer = wb.make_trainer(wb.load_actions([[[0.0], [1.0]] * 4]), "bpe")
    >>> isinstance(trainer, wb.ActionTrainer), trainer.quantizer.bins
    (True, (2,))
    """

    def __init__(self, task: "ActionTask", quantizer: BaseQuantizer) -> None:
        super().__init__(task)
        self.quantizer = quantizer


class SharedTrainer(Trainer[SharedTokenizer]):
    """Trains one vocabulary on several robots, each weighing as much as it has data. `quantizers` has theirs, by name.

    `make_trainer` and `resume` give one for a mapping of recordings. Its constructor is not public.

    >>> list(wb.make_trainer({"arm": wb.load_sample("actions")}, "tube").quantizers)
    ['arm']
    """

    def __init__(self, task: "ActionTask", quantizers: Mapping[str, BaseQuantizer]) -> None:
        super().__init__(task)
        self.quantizers = dict(quantizers)


class ActionTask(Task[Any]):
    """A corpus, prepared for an action scheme. A subclass's constructor also takes its `run_settings`, as keywords.

    A scheme that only finds its merges in another way subclasses `FlatTask` or `SetTask`, and overrides `new_engine`.
    """

    quantizer_class: ClassVar[type[BaseQuantizer]]
    serializer_class: ClassVar[type[Serializer]]
    cell_trainer_class: ClassVar[Callable[..., Trainer[Any]]]  # the public trainer on cells, if the scheme has one
    run_settings: ClassVar[tuple[str, ...]] = ()  # The other options are saved with the quantizer and the serializer.

    def __init__(self, corpus: Corpus, bins: Sequence[int], lookahead: int) -> None:
        self.fleet = corpus if isinstance(corpus, Fleet) else None
        self.unmerged = self.serializer_class(bins=bins, lookahead=lookahead)  # type: ignore[call-arg]
        self.bins = self.unmerged.bins
        self.lookahead = self.unmerged.lookahead
        self.initial_vocab_size = self.unmerged.vocab_size
        self.settings = {}
        self.hold_out = hold_out_of(self.fleet.corpus if self.fleet else corpus)

    @classmethod
    def make_trainer(cls, scheme: str, corpus: Any, planned_vocab_size: int | None, **settings: Any) -> Trainer[Any]:
        own = {name: settings.pop(name) for name in ("lookahead", *cls.run_settings) if name in settings}
        fleet = Fleet.fit(cls.quantizer_class, corpus, settings)
        own.setdefault("lookahead", fleet.first.lookahead)
        trainer = cls._start(scheme, fleet, bins=fleet.first.bins, **own)
        if planned_vocab_size is not None:
            trainer.run_history.plan(planned_vocab_size)
        return trainer

    @classmethod
    def resume(cls, tokenizer: Any, run: Run, corpus: Any, **unsaved: Any) -> Trainer[Any]:
        """Go on from a run. A serializer alone takes episodes of cells, and any other tokenizer takes actions."""
        if run.settings.keys() != set(cls.run_settings):
            raise ConfigError(f"the saved run must have the settings {[*cls.run_settings]}, not {[*run.settings]}")
        if not isinstance(tokenizer, Serializer):
            corpus = Fleet.of_tokenizer(tokenizer, corpus, _saved_overlap(run))
        serializer = getattr(tokenizer, "serializer", tokenizer)
        settings = {"bins": serializer.bins, "lookahead": serializer.lookahead, **run.settings}
        trainer = cls._start(tokenizer.scheme, corpus, **settings)
        trainer.run_history.take_over(tokenizer.vocabulary.rules, run)
        return trainer

    @classmethod
    def _start(cls, scheme: str, corpus: Corpus, **settings: Any) -> Trainer[Any]:
        """Make the trainer for this kind of corpus. A scheme without a public trainer on cells gets a plain one."""
        if not isinstance(corpus, Fleet) and scheme == cls.serializer_class.scheme:
            return cls.cell_trainer_class(corpus, **settings)
        task = cls(corpus, **settings)
        cls._name(task.unmerged, scheme)
        if not task.fleet:
            return Trainer(task)
        if task.fleet.is_shared:
            return SharedTrainer(task, task.fleet.quantizers)
        return ActionTrainer(task, task.fleet.first)

    @classmethod
    def _name(cls, serializer: Serializer, scheme: str) -> None:
        """Have a new serializer carry the scheme's name, unless the quantizer does, as in FAST and tube."""
        if scheme != cls.quantizer_class.scheme:
            serializer.scheme = scheme

    @classmethod
    def restore(cls, saved: SavedForm) -> Tokenizer:
        """Make the tokenizer that was saved. It is a serializer alone if it was saved without a quantizer."""
        merges, details = saved
        serializer = cls.serializer_class.from_dict(merges, bins=details["bins"], lookahead=details["lookahead"])
        cls._name(serializer, details["scheme"])
        rules = serializer.vocabulary.rules.copy()
        rules["count"] = saved_counts(details, len(rules))
        serializer.vocabulary.rules = frozen(rules)
        serializer.run = Run.from_json(details["run"], rules, cls.phases_of)
        if serializer.run and serializer.run.n_base_merges is not None:
            raise ConfigError("the saved run extends another tokenizer, which only a run on text can")

        def quantizer_in(own: Mapping[str, Any]) -> Any:
            return make_quantizer(cls.quantizer_class, own["quantizer"], own["habits"])

        if details.get("robots"):
            return SharedTokenizer({name: quantizer_in(own) for name, own in details["robots"].items()}, serializer)
        if details["quantizer"] is None:
            return serializer
        tokenizer = ActionTokenizer(quantizer_in(details), serializer)
        tokenizer.export_options = dict(details.get(OPTIONS_KEY, {}))
        return tokenizer

    def build(self, rules: Array, run: Run) -> Tokenizer:
        serializer = with_rules(self.unmerged, rules, run)
        return self.fleet.tokenizer(serializer) if self.fleet else serializer

    def check_room(self, name: str, size: int) -> None:
        """Raise if the setting `name` is too small a size for the atoms, and name the setting that made so many."""
        if size < self.initial_vocab_size:
            problem = f" is smaller than the alphabet; ask for at least {self.initial_vocab_size:,}"
            raise InputError(Setting(name, size), problem, *(self.fleet.cause_of_atoms() if self.fleet else ()))


def _saved_overlap(run: Run) -> int:
    """A run on consecutive chunks stores none."""
    return whole_number("the saved run's overlap", run.extras.get("overlap", 1), 1, MAX_HORIZON, ConfigError)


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

    @property
    def extras(self) -> Mapping[str, Any]:
        return {"overlap": self.fleet.overlap} if self.fleet and self.fleet.overlap > 1 else {}

    def _hash_corpus(self) -> str:
        """Sum the digests of the episodes, so that their order does not matter."""
        total = 0
        for episode in np.split(self.atoms.astype("<i4", copy=False), self.ends[:-1]):
            total += int.from_bytes(hashlib.sha256(episode.data).digest())
        return f"{total % 2**64:016x}"
