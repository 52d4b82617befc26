"""Episodes of cells, or of actions, prepared for training in any scheme."""

import hashlib
from collections.abc import Iterable
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from workbench.actions.cells import as_atoms, as_cells
from workbench.actions.episodes import Episodes
from workbench.actions.fleet import Fleet
from workbench.actions.serializer import Serializer
from workbench.actions.serializers.numbering import ABSENT
from workbench.actions.sharing import SharedTokenizer
from workbench.actions.tokenizer import ActionTokenizer
from workbench.core.run import Phase, Run, Settings
from workbench.core.task import Engine, Pair, Task
from workbench.support.arrays import Array
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_TRAINING_ATOMS

MadeSerializer = TypeVar("MadeSerializer", bound=Serializer, covariant=True)


class CellTask(Task[MadeSerializer]):
    def __init__(
        self, episodes: Iterable[ArrayLike], bins: tuple[int, ...], lookahead: int, settings: Settings
    ) -> None:
        """`bins` and `lookahead` have passed `checked_shape`."""
        self.bins = bins
        self.lookahead = lookahead
        self.settings = settings
        self.initial_vocab_size = sum(bins)
        self.atoms, self.ends = as_atoms(episodes, bins, narrow=False)
        if len(self.ends) == 0:
            raise ValueError("the corpus is empty: there are no episodes to train on")
        whole_number("the number of cells", self.atoms.size, 1, MAX_TRAINING_ATOMS)

    @property
    def corpus(self) -> list[Array] | None:
        """Cells with absent dimensions cannot be shown as actions."""
        if (self.atoms == ABSENT).any():
            return None
        return self.prepared

    @property
    def prepared(self) -> list[Array]:
        return as_cells(self.atoms, self.ends, self.bins)

    def _hash_corpus(self) -> str:
        """A sum over episodes, so their order does not matter."""
        total = 0
        for episode in np.split(self.atoms.astype("<i4", copy=False), self.ends[:-1]):
            total += int.from_bytes(hashlib.sha256(episode.data).digest())
        return f"{total % 2**64:016x}"


class EpisodeTask(Task[ActionTokenizer | SharedTokenizer]):
    """A task that makes a serializer, and the robots whose quantizers go before it."""

    def __init__(self, fleet: Fleet, on_cells: Task[Serializer]) -> None:
        self.fleet = fleet
        self.settings = on_cells.settings
        self.initial_vocab_size = on_cells.initial_vocab_size
        self._on_cells = on_cells
        self._corpus = fleet.corpus

    @property
    def corpus(self) -> Episodes | dict[str, Episodes]:
        return self._corpus

    @property
    def prepared(self) -> Episodes | dict[str, Episodes]:
        return self._corpus

    def new_engine(self) -> Engine:
        return self._on_cells.new_engine()

    def build(self, rules: Array, run: Run) -> ActionTokenizer | SharedTokenizer:
        return self.fleet.tokenizer(self._on_cells.build(rules, run))

    def phases(self, rules: Array) -> tuple[Phase, ...]:
        return self._on_cells.phases(rules)

    def planned_for(self, vocab_size: int, rules: Array) -> "EpisodeTask":
        planned = self._on_cells.planned_for(vocab_size, rules)
        return self if planned is self._on_cells else EpisodeTask(self.fleet, planned)

    def as_pair(self, left: int, right: int, offset: int) -> Pair:
        return self._on_cells.as_pair(left, right, offset)

    def _hash_corpus(self) -> str:
        return self._on_cells.fingerprint
