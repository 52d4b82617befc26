"""What a scheme supplies so that it can be trained, stepped and steered."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from workbench.core.merges import RULE, as_rules
from workbench.core.run import HoldOut, Phase, Run, Settings, single_phase
from workbench.core.saved_form import SavedForm
from workbench.core.tokenizer import Tokenizer
from workbench.support.arrays import Array
from workbench.support.caching import cached_property
from workbench.support.checks import whole_number
from workbench.support.messages import InputError, Setting

if TYPE_CHECKING:
    from workbench.core.trainer import Trainer

Made = TypeVar("Made", bound=Tokenizer, covariant=True)
Pair = tuple[int, int, int]
"""A rule's left, right and offset."""


class Engine(Protocol):
    """A corpus after some steps. Every call does a bounded amount of work, so it may take fewer steps than asked."""

    def advance(self, n_steps: int, min_count: int) -> Array:
        """Take the best steps and return them. Returns none only if none can be taken."""

    def apply(self, rules: Array) -> Array:
        """Take the given steps and return them, counted. Returns none if the first cannot be taken."""

    def best(self, n: int) -> Array:
        """Return the best next steps, best first."""

    def ban(self, left: int, right: int, offset: int) -> None:
        """Pass over this pair from now on."""

    def retreat(self, n_steps: int) -> bool:
        """Lift all bans and take back the latest steps. Returns False if it cannot, and is then of no more use."""


class Task(ABC, Generic[Made]):
    """A corpus, prepared for one scheme with its settings. It never changes.

    The class is all that the table of schemes knows of a scheme: it starts a run, restores a tokenizer and resumes.
    `n_base_merges`, `groups` and `hold_out` become the fields of its `Run`.
    """

    initial_vocab_size: int
    settings: Settings
    min_count = 1
    n_base_merges: int | None = None
    step_type = RULE  # RULE or STEP: what its engines return, and are given to replay
    groups: tuple[str, ...] = ()
    hold_out: HoldOut | None = None  # `hold_out_of` reads it from the caller's corpus.

    @classmethod
    @abstractmethod
    def make_trainer(cls, scheme: str, corpus: Any, planned_vocab_size: int | None, **settings: Any) -> "Trainer[Any]":
        """Make a trainer that has taken no step. The `settings` are among the options of the scheme's row."""

    @classmethod
    @abstractmethod
    def restore(cls, saved: SavedForm) -> Tokenizer:
        """Make the tokenizer that was saved, from the newest format. Nothing in the files is trusted."""

    @classmethod
    @abstractmethod
    def resume(cls, tokenizer: Any, run: Run, corpus: Any, **unsaved: Any) -> "Trainer[Any]":
        """Make a trainer where the tokenizer's run stopped. The `unsaved` settings hold text, so are given again."""

    @abstractmethod
    def new_engine(self) -> Engine:
        """Make an engine for the corpus before any step."""

    @abstractmethod
    def build(self, rules: Array, run: Run) -> Made:
        """Return the tokenizer that these steps make."""

    @property
    def corpus(self) -> object:
        """What is trained on, in a form that the tokenizer can be measured on, or None if there is none."""
        return self.prepared

    @property
    @abstractmethod
    def prepared(self) -> object:
        """What is trained on, in memory and in a form that `resume` takes. A pickle holds it."""

    @abstractmethod
    def _hash_corpus(self) -> str: ...

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the corpus. Saved runs hold it, so it must never change for the same corpus."""
        return self._hash_corpus()

    def phases(self, rules: Array) -> tuple[Phase, ...]:
        return self.phases_of(self.settings, rules)

    @staticmethod
    def phases_of(settings: Settings, rules: Array) -> tuple[Phase, ...]:
        """Divide the rules of a run that has these settings, which may come from a file."""
        return single_phase(settings, rules)

    def check_room(self, name: str, size: int) -> None:
        """Raise if `size`, the value of the setting `name`, leaves no room for the tokens that a run starts with."""
        if size < self.initial_vocab_size:
            problem = f" {size:,} is smaller than the alphabet and special tokens"
            raise InputError(Setting(name), f"{problem}; ask for at least {self.initial_vocab_size:,}")

    def planned_for(self, vocab_size: int, rules: Array) -> "Task[Made]":
        """Return the task of a run that has taken these steps and aims at that size. A task with a plan keeps it."""
        return self

    @property
    def extras(self) -> Mapping[str, Any]:
        """What the run must store beside its settings, in order to resume."""
        return {}

    @property
    def base_rules(self) -> Array:
        """The rules of the tokenizer that it extends."""
        return as_rules()

    def last_id(self, n_merges: int) -> int:
        """Return the highest id that can be part of a pair after that many steps."""
        return self.initial_vocab_size + n_merges - 1

    def as_pair(self, left: int, right: int, offset: int) -> Pair:
        """Return a user's pair as the engine writes it."""
        return left, right, whole_number("offset, which only Set-BPE has,", offset, 0, 0)
