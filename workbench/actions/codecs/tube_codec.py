"""The codec that searches for the fewest tokens within the error bound."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from workbench.actions.codecs.cell_codec import CellCodec, Encoded
from workbench.actions.grammar.grammar import ChunkGrammar, Grammar
from workbench.actions.masks import ESCAPE_RANK, TOKEN
from workbench.actions.quantizers.base import BaseQuantizer
from workbench.actions.quantizers.tube_grid import TubeGrid
from workbench.actions.serializer import Serializer
from workbench.actions.tube.search import HALF_WIDTH
from workbench.actions.tube.shapes import Shapes
from workbench.actions.tube.tracks import Tracks
from workbench.support.arrays import Array

_VALUES_PER_STACK = 1 << 20


class TubeCodec(CellCodec):
    has_fixed_cells = False
    grid: TubeGrid

    def __init__(self, quantizer: BaseQuantizer, serializer: Serializer) -> None:
        super().__init__(quantizer, serializer)
        self._shapes = Shapes(self.grid.alphabet, serializer.vocabulary.rules[["left", "right"]].tolist())

    def encode(self, chunks: Sequence[Array], starts: Sequence[Array]) -> Encoded:
        by_size: dict[int, list[int]] = defaultdict(list)
        for number, chunk in enumerate(chunks):
            by_size[chunk.size].append(number)
        outcomes: dict[int, tuple[list[int], Array]] = {}
        for size, alike in by_size.items():
            n_stacked = _VALUES_PER_STACK // size + 1
            for first in range(0, len(alike), n_stacked):
                numbers = alike[first : first + n_stacked]
                stack = np.array([chunks[number] for number in numbers])
                found = self.grid.search(self._shapes, stack, np.array([starts[number] for number in numbers]))
                outcomes.update(zip(numbers, zip(*found, strict=True), strict=True))
        in_order = [outcomes[number] for number in range(len(chunks))]
        return Encoded([stream for stream, _ in in_order], [overflows for _, overflows in in_order])

    def grammar(self, n_steps: int) -> ChunkGrammar:
        n_escaped_places = n_steps * len(self.grid.full) if self.grid.has_escape else 0
        return self._grammar.chunk(self.grid.n_rows(n_steps), n_escaped_places)

    def salvage(self, ids: Array, start: Array | None, n_steps: int) -> Array:
        """Each track holds from where the ids end, or from its first move that is faster than the robot ever was.

        One wrong token shifts all later moves into other tracks and steps, where they can be far too large.
        A track that loses its first move opens in the middle of the range, and only a start can show that.
        """
        grid = self.grid
        tracks, known = grid.moves_of(self._shapes.atoms_of(ids))
        if start is None:
            grid.check_holds_unaided(tracks.dims)
        here = grid.middle if start is None else start
        base = grid.base(here)
        moves = np.zeros((len(tracks), n_steps))
        moves.flat[: len(known)] = known
        still = tracks.levels(grid.robot.held(here)[None], base)
        moves[:, :1] -= still
        is_bad = np.abs(moves) > self._speeds(tracks)
        is_bad.reshape(-1)[len(known) :] = True
        moves[np.logical_or.accumulate(is_bad, axis=1)] = 0
        return tracks.actions(still + np.cumsum(moves, axis=1), base)

    def owners(self, streams: Sequence[Sequence[int]]) -> Array:
        blocks = []
        n_before = 0
        for stream in streams:
            tracks = self.grid.full if stream[0] == self.grid.alphabet.escape else self.grid.brief
            positions = np.repeat(np.arange(len(stream)) + n_before, self._shapes.n_places[stream])
            block = np.full((len(positions) // len(tracks), len(self.grid.names)), -1)
            block[:, tracks.dims] = positions.reshape(len(tracks), -1).T
            blocks.append(block)
            n_before += len(stream)
        return np.concatenate(blocks)

    @cached_property
    def wild_ids(self) -> frozenset[int]:
        """The search takes a carry only for a move of more than half its size."""
        if self._habits.longest_move is None:
            return frozenset()
        alphabet = self.grid.alphabet
        is_wild = (alphabet.ranks > 0) & (np.abs(alphabet.levels) > 2 * HALF_WIDTH * self._habits.longest_move)
        return frozenset(np.flatnonzero(is_wild).tolist())

    def unreachable(self) -> list[int]:
        return self._shapes.shadowed()

    def _speeds(self, tracks: Tracks) -> Array:
        """By track, in levels. A switch may always change."""
        speeds = self.grid.speeds[tracks.dims, None] / tracks.units
        speeds[np.isin(tracks.dims, [switch.dim for switch in tracks.robot.switches])] = np.inf
        return speeds

    @cached_property
    def _grammar(self) -> Grammar:
        escape = self.grid.alphabet.escape
        tokens = np.zeros(len(self._shapes.ranks), TOKEN)
        tokens["n_places"] = self._shapes.n_places
        tokens["extent"] = np.maximum(self._shapes.n_places, 1)
        tokens["rank"] = self._shapes.ranks
        tokens["rank"][escape] = ESCAPE_RANK
        is_offered = ~np.isin(np.arange(len(tokens)), [escape, *self.wild_ids])
        return Grammar(tokens, np.zeros(0, np.int64), 1, is_offered)
