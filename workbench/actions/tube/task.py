"""Recordings, prepared for the tube scheme."""

import hashlib
from collections.abc import Sequence

import numpy as np

from workbench.actions.episodes import Episodes
from workbench.actions.quantizers.tube_grid import TubeGrid
from workbench.actions.serializer import assembled
from workbench.actions.serializers.flat import BPESerializer, FlatVocabulary
from workbench.actions.tube.engine import TubeEngine
from workbench.actions.tube.rounds import MAX_PLACES
from workbench.core.run import Run
from workbench.core.task import Engine, Task
from workbench.support.arrays import Array, ends_of
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_TRAINING_ATOMS

_GOLDEN_RATIO = (5**0.5 - 1) / 2  # spreads the rounds' samples evenly between each other
_MAX_SAMPLED_STEPS = 1024  # of a chunk; more would teach nothing that a token can hold


class _Windows:
    """The chunks of one robot that start at any step and fit their episode. A shorter episode gives one, filled up."""

    def __init__(self, episodes: Episodes, grid: TubeGrid) -> None:
        self._grid = grid
        self._frames = np.concatenate(episodes)
        lengths = np.array([len(episode) for episode in episodes])
        self._edges = ends_of([0, *lengths])
        self._n_steps = min(grid.horizon, _MAX_SAMPLED_STEPS)
        self._window_edges = ends_of([0, *np.maximum(lengths - self._n_steps + 1, 1)])
        self.n_places = len(self._frames) * len(grid.brief)

    def sample(self, share: float, seed: int) -> list[Array]:
        """About that many times the recording's places, evenly spread, but no chunk twice."""
        n_windows = int(self._window_edges[-1])
        n_taken = min(max(round(share * len(self._frames) / self._n_steps), 1), n_windows)
        numbers = ((np.arange(n_taken) + seed * _GOLDEN_RATIO % 1) * (n_windows / n_taken)).astype(np.int64)
        episodes = np.searchsorted(self._window_edges, numbers, "right") - 1
        first, stop = self._edges[episodes, None], self._edges[episodes + 1, None]
        steps = first + (numbers - self._window_edges[episodes])[:, None] + np.arange(-1, self._n_steps)
        frames = self._frames[np.clip(steps, first, stop - 1)]
        found, _ = self._grid.targets(frames[:, 1:], frames[:, 0])
        return [targets.levels for targets in found]


class TubeTask(Task[BPESerializer]):
    def __init__(self, recordings: Sequence[tuple[Episodes, TubeGrid]]) -> None:
        """The grids have one alphabet."""
        self.settings = {}
        self._recordings = recordings
        self._alphabet = recordings[0][1].alphabet
        self.initial_vocab_size = self._alphabet.size
        n_values = sum(episode.size for episodes, _ in recordings for episode in episodes)
        whole_number("the number of values", n_values, 1, MAX_TRAINING_ATOMS)

    @property
    def corpus(self) -> None:
        return None

    @property
    def prepared(self) -> None:
        """It only serves within a task that knows the robots."""
        return None

    def new_engine(self) -> Engine:
        robots = [_Windows(episodes, grid) for episodes, grid in self._recordings]
        n_places = sum(windows.n_places for windows in robots)

        def sample(n_wanted: int, seed: int) -> tuple[list[Array], float]:
            samples = [levels for windows in robots for levels in windows.sample(n_wanted / n_places, seed)]
            return samples, n_places / sum(levels.size for levels in samples)

        return TubeEngine(self._alphabet, sample)

    def build(self, rules: Array, run: Run) -> BPESerializer:
        return assembled(BPESerializer, FlatVocabulary((self._alphabet.size,), MAX_PLACES, rules), run)

    def _hash_corpus(self) -> str:
        """Samples follow the order of the episodes, so that matters."""
        digest = hashlib.sha256()
        for episodes, _ in self._recordings:
            for episode in episodes:
                digest.update(repr(episode.shape).encode())
                digest.update(episode.astype("<f8", copy=False).data)
        return digest.hexdigest()[:16]
