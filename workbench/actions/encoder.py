"""Whole episodes to ids, in chunks, for measuring. What lies beyond the quantizer's range is clipped."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from numpy.typing import ArrayLike

from workbench.actions.chunks import Trip, chunks_for, trip_of
from workbench.actions.codecs.cell_codec import CellCodec, Encoded
from workbench.actions.episodes import Chunk
from workbench.actions.robot.robot import Robot
from workbench.actions.vocabulary import ActionVocabulary
from workbench.core.vocabulary import Encoder, Usage
from workbench.support.arrays import Array


class EpisodeEncoder(Encoder):
    def __init__(self, vocabulary: ActionVocabulary, codec: CellCodec) -> None:
        self.vocabulary = vocabulary
        self.codec = codec
        if not codec.has_fixed_cells:
            self.is_nested = False

    def usage(self, corpus: object) -> Usage:
        chunks, (streams, _) = self._encode(corpus)
        counts = np.bincount(np.fromiter(chain.from_iterable(streams), np.int64), minlength=self.vocabulary.size)
        return Usage(
            counts,
            n_tokens=int(counts.sum()),
            n_atoms=int(counts @ self.vocabulary.lengths),
            n_steps=sum(chunk.n_steps for chunk in chunks),
        )

    def round_trip(self, corpus: object, robot: Robot | None = None) -> Trip:
        """Measured by the kinds of `robot`, or else by its own."""
        chunks, (streams, overflows) = self._encode(corpus)
        decoded = self.codec.decode_batch(streams, [chunk.start for chunk in chunks])
        return trip_of(robot or self.codec.grid.robot, zip(chunks, decoded, overflows, strict=True))

    def sample_ids(self, sample: ArrayLike) -> list[int]:
        return [id for stream in self.episode_streams(sample) for id in stream]

    def episode_streams(self, episode: ArrayLike) -> list[list[int]]:
        """The ids of each chunk of one episode."""
        return self._encode([episode])[1].streams

    def cell_owners(self, streams: Sequence[Sequence[int]]) -> Array:
        """For each step and dimension in turn, the position in the joined streams of its token, or -1 for none."""
        return self.codec.owners(streams).reshape(-1)

    def _encode(self, corpus: object) -> tuple[list[Chunk], Encoded]:
        grid = self.codec.grid
        chunks = list(chunks_for(grid, corpus))
        grid.checked_chunk(chunks[0].actions)  # all are as wide
        return chunks, self.codec.encode([chunk.actions for chunk in chunks], [chunk.start for chunk in chunks])

    def _find_unreachable(self) -> list[int]:
        return self.codec.unreachable()
