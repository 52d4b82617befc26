"""Starting a run of the tube scheme, and drawing the samples that its rounds are worked out on."""

import hashlib
from collections.abc import Sequence

import numpy as np

from workbench.actions.episodes import Episodes
from workbench.actions.flat_bpe import BPESerializer
from workbench.actions.fleet import Fleet
from workbench.actions.trainer import ActionTask
from workbench.actions.tube.engine import TubeEngine
from workbench.actions.tube.quantizer import TubeQuantizer
from workbench.core.saved_form import SavedForm
from workbench.core.task import Engine
from workbench.core.tokenizer import Tokenizer
from workbench.support.arrays import Array, ends_of
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_TRAINING_ATOMS
from workbench.support.messages import ConfigError

_GOLDEN_RATIO = (5**0.5 - 1) / 2  # It spreads the rounds' samples evenly between each other.
_MAX_SAMPLED_STEPS = 1024  # A longer chunk would teach nothing that a token can hold.


class TubeTask(ActionTask):
    """Recordings, prepared for the tube scheme. They stay floats, since the cells depend on the merges."""

    quantizer_class = TubeQuantizer
    serializer_class = BPESerializer
    fleet: Fleet[TubeQuantizer]

    def __init__(self, corpus: Fleet[TubeQuantizer], bins: Sequence[int], lookahead: int) -> None:
        super().__init__(corpus, bins, lookahead)
        self._episodes = [episode for episodes in corpus.recordings.values() for episode in episodes]
        whole_number("the number of values", sum(episode.size for episode in self._episodes), 1, MAX_TRAINING_ATOMS)

    @property
    def prepared(self) -> object:
        return self.fleet.corpus

    @classmethod
    def restore(cls, saved: SavedForm) -> Tokenizer:
        tokenizer = super().restore(saved)
        if isinstance(tokenizer, BPESerializer):
            raise ConfigError("a tokenizer of the scheme tube needs its quantizer")
        return tokenizer

    def new_engine(self) -> Engine:
        robots = list(map(_Windows, self.fleet.recordings.values(), self.fleet.quantizers.values()))
        n_places = sum(windows.n_places for windows in robots)

        def sample(n_wanted: int, seed: int) -> tuple[list[Array], float]:
            samples = [levels for windows in robots for levels in windows.sample(n_wanted / n_places, seed)]
            return samples, n_places / sum(levels.size for levels in samples)

        return TubeEngine(self.fleet.first.alphabet, sample)

    def _hash_corpus(self) -> str:
        """Digest the episodes in their order, since the samples follow it."""
        digest = hashlib.sha256()
        for episode in self._episodes:
            digest.update(repr(episode.shape).encode())
            digest.update(episode.astype("<f8", copy=False).data)
        return digest.hexdigest()[:16]


class _Windows:
    """The chunks of one robot that start at any step and fit their episode. A shorter episode gives one, filled up."""

    def __init__(self, episodes: Episodes, quantizer: TubeQuantizer) -> None:
        self._quantizer = quantizer
        self._frames = np.concatenate(episodes)
        lengths = np.array([len(episode) for episode in episodes])
        self._edges = ends_of([0, *lengths])
        self._n_steps = min(quantizer.horizon, _MAX_SAMPLED_STEPS)
        self._window_edges = ends_of([0, *np.maximum(lengths - self._n_steps + 1, 1)])
        self.n_places = len(self._frames) * len(quantizer.brief)
        self._latest: tuple[Array, list[Array]] = np.zeros(0), []  # A small recording is taken whole in each round.

    def sample(self, share: float, seed: int) -> list[Array]:
        """Return the levels of evenly spread chunks with about that share of the recording's places, none twice."""
        n_windows = int(self._window_edges[-1])
        n_taken = min(max(round(share * len(self._frames) / self._n_steps), 1), n_windows)
        numbers = ((np.arange(n_taken) + seed * _GOLDEN_RATIO % 1) * (n_windows / n_taken)).astype(np.int64)
        if not np.array_equal(numbers, self._latest[0]):
            self._latest = numbers, self._levels(numbers)
        return self._latest[1]

    def _levels(self, numbers: Array) -> list[Array]:
        episodes = np.searchsorted(self._window_edges, numbers, "right") - 1
        first, stop = self._edges[episodes, None], self._edges[episodes + 1, None]
        steps = first + (numbers - self._window_edges[episodes])[:, None] + np.arange(-1, self._n_steps)
        frames = self._frames[np.clip(steps, first, stop - 1)]
        found, _ = self._quantizer.targets(frames[:, 1:], frames[:, 0])
        return [levels for _, _, levels in found]
