"""Episodes of cells to ids, one at a time or in blocks on all cores."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from workbench.actions.cells import Dims, as_atoms, checked_dims, is_stack
from workbench.actions.serializers.vocabulary import CellVocabulary
from workbench.core.vocabulary import Encoder, Usage
from workbench.support.arrays import Array
from workbench.support.threads import batched, map_on_cores

_STEPS_PER_BLOCK = 1 << 14

_Block = tuple[int, Iterable[ArrayLike]]
"""The number of an episode, and the episodes from it on."""


class CellEncoder(Encoder):
    vocabulary: CellVocabulary

    def __init__(self, vocabulary: CellVocabulary) -> None:
        self.vocabulary = vocabulary

    def encode(self, cells: ArrayLike, active_dims: Dims = None) -> list[int]:
        atoms, ends = as_atoms([cells], self.vocabulary.bins, active_dims)
        ids, _ = self._encode_atoms(atoms, ends)
        stream: list[int] = ids.tolist()
        return stream

    def encode_batch(self, episodes: Iterable[ArrayLike], active_dims: Dims = None) -> list[list[int]]:
        streams: list[list[int]] = []
        for ids, ends in self._encode_blocks(episodes, active_dims):
            joined = ids.tolist()
            streams += [joined[start:stop] for start, stop in pairwise([0, *ends.tolist()])]
        return streams

    def sample_ids(self, sample: ArrayLike) -> list[int]:
        return self.encode(sample)

    def usage(self, corpus: Iterable[ArrayLike]) -> Usage:
        episodes = list(corpus)
        counts = np.zeros(self.vocabulary.size, np.int64)
        for ids, _ in self._encode_blocks(episodes, None):
            counts += np.bincount(ids, minlength=len(counts))
        return Usage(
            counts,
            n_tokens=int(counts.sum()),
            n_atoms=int(counts @ self.vocabulary.lengths),
            n_steps=sum(map(_n_steps, episodes)),
        )

    @abstractmethod
    def _encode_atoms(self, atoms: Array, ends: Array) -> tuple[Array, Array]:
        """From what `as_atoms` gives: the ids of all episodes, and where each episode's end."""

    @abstractmethod
    def _encode_footprints(self) -> tuple[Array, Array]:
        """Likewise, with each token's own cells as an episode."""

    def _find_unreachable(self) -> list[int]:
        ids, ends = self._encode_footprints()
        last_ids = ids[ends - 1]
        unreachable: list[int] = np.flatnonzero(last_ids != np.arange(self.vocabulary.size)).tolist()
        return unreachable

    def _encode_blocks(self, episodes: Iterable[ArrayLike], active_dims: Dims) -> Iterator[tuple[Array, Array]]:
        bins = self.vocabulary.bins
        dims = checked_dims(active_dims, len(bins))

        def encode(block: _Block) -> tuple[Array, Array]:
            first_number, members = block
            atoms, ends = as_atoms(members, bins, dims, first_number=first_number)
            return self._encode_atoms(atoms, ends)

        return map_on_cores(encode, _blocks(episodes))


def _blocks(episodes: Iterable[ArrayLike]) -> list[_Block]:
    if is_stack(episodes):
        size = _STEPS_PER_BLOCK // episodes.shape[1] + 1
        return [(first, episodes[first : first + size]) for first in range(0, len(episodes), size)]
    blocks: list[_Block] = []
    first_number = 0
    for members in batched(episodes, _n_steps, _STEPS_PER_BLOCK):
        blocks.append((first_number, members))
        first_number += len(members)
    return blocks


def _n_steps(episode: object) -> int:
    """Of an episode that may not have been checked yet."""
    return len(episode) if hasattr(episode, "__len__") else 1
