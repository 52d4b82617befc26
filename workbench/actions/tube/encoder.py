"""The encoder of the tube scheme, which chooses a chunk's cells and its tokens together."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from workbench.actions.cells.masks import ESCAPE_RANK, TOKEN, Grammar, Table
from workbench.actions.cells.vocabulary import CellVocabulary, with_repeats_counted
from workbench.actions.encoder import ActionEncoder, Encoded
from workbench.actions.tube.search import HALF_WIDTH
from workbench.actions.tube.shapes import Shapes
from workbench.support.arrays import Array
from workbench.support.messages import ConfigError

if TYPE_CHECKING:
    from workbench.actions.tube.quantizer import TubeQuantizer

_VALUES_PER_STACK = 1 << 20


class TubeEncoder(ActionEncoder):
    """Searches for the fewest tokens that stay within the error bound."""

    atom_name = "move"
    has_fixed_cells = False
    is_nested = False
    quantizer: "TubeQuantizer"

    def __init__(self, quantizer: "TubeQuantizer", cells: CellVocabulary) -> None:
        super().__init__(quantizer, cells)
        self._alphabet = quantizer.alphabet
        unmergeable = np.flatnonzero(self._alphabet.ranks)
        is_bad = np.isin(self.rules["left"], unmergeable) | np.isin(self.rules["right"], unmergeable)
        if is_bad.any():
            raise ConfigError(f"merges[{is_bad.argmax()}] joins a carry or the escape, but only moves are merged")

    @cached_property
    def _shapes(self) -> Shapes:
        return Shapes(self._alphabet, self.rules[["left", "right"]].tolist())

    def encode(self, chunks: Sequence[Array], starts: Sequence[Array]) -> Encoded:
        """Search the chunks of each length in stacks, and return the outcomes in the chunks' own order."""
        by_size: dict[int, list[int]] = defaultdict(list)
        for number, chunk in enumerate(chunks):
            by_size[chunk.size].append(number)
        outcomes: dict[int, tuple[list[int], Array]] = {}
        for size, alike in by_size.items():
            n_stacked = _VALUES_PER_STACK // size + 1
            for first in range(0, len(alike), n_stacked):
                numbers = alike[first : first + n_stacked]
                stack = np.array([chunks[number] for number in numbers])
                found = self.quantizer.search(self._shapes, stack, np.array([starts[number] for number in numbers]))
                outcomes.update(zip(numbers, zip(*found, strict=True), strict=True))
        in_order = [outcomes[number] for number in range(len(chunks))]
        return [stream for stream, _ in in_order], [overflows for _, overflows in in_order]

    @cached_property
    def wild_ids(self) -> frozenset[int]:
        """The carries for jumps beyond the recording's. The search takes one only for over half of its size."""
        longest_move = self.quantizer.habits.longest_move
        if longest_move is None:
            return frozenset()
        is_wild = (self._alphabet.ranks > 0) & (np.abs(self._alphabet.levels) > 2 * HALF_WIDTH * longest_move)
        return frozenset(np.flatnonzero(is_wild).tolist())

    def grammar(self, n_steps: int) -> Grammar:
        n_escaped_places = n_steps * len(self.quantizer.full) if self.quantizer.has_escape else 0
        return Grammar(self._mask_table, self.quantizer.n_rows(n_steps), n_escaped_places)

    @cached_property
    def _mask_table(self) -> Table:
        escape = self._alphabet.escape
        tokens = np.zeros(len(self._shapes.ranks), TOKEN)
        tokens["n_places"] = self._shapes.n_places
        tokens["extent"] = np.maximum(self._shapes.n_places, 1)
        tokens["rank"] = self._shapes.ranks
        tokens["rank"][escape] = ESCAPE_RANK
        is_offered = ~np.isin(np.arange(len(tokens)), [escape, *self.wild_ids])
        return Table.of(tokens, np.zeros(0, np.int64), 1, is_offered)

    def _hold(self, prefix: Array, start: Array | None, n_steps: int) -> Array:
        """Hold each track from where the prefix ends, or from its first move that is faster than the robot ever was.

        One wrong token shifts all later moves into other tracks and steps, where they can be far too large.
        A track that loses its first move opens in the middle of the range, and only a start can show that.
        """
        quantizer = self.quantizer
        tracks, known = quantizer.moves_of(self._shapes.atoms_of(prefix))
        here = self._place_to_hold(start, tracks.dims)
        base = quantizer.base(here)
        moves = np.zeros((len(tracks), n_steps))
        moves.flat[: len(known)] = known
        still = tracks.levels(quantizer.robot.held(here)[None], base)
        moves[:, :1] -= still
        speeds = quantizer.speeds[tracks.dims, None] / tracks.units
        speeds[tracks.is_switch] = np.inf  # A switch may always change.
        is_bad = np.abs(moves) > speeds
        is_bad.reshape(-1)[len(known) :] = True
        moves[np.logical_or.accumulate(is_bad, axis=1)] = 0
        return tracks.actions(still + np.cumsum(moves, axis=1), base)

    def _owners(self, stream: list[int]) -> tuple[list[int], Array]:
        tracks = self.quantizer.tracks_of(stream)
        positions = np.repeat(np.arange(len(stream)), self._shapes.n_places[stream])
        return tracks.dims, positions.reshape(len(tracks), -1).T

    def labels(self, ids: Iterable[int]) -> list[str]:
        return [self._label(self._cells.footprint(id)["value"]) for id in ids]

    def _label(self, atoms: Array) -> str:
        """Spell a token's moves, in levels."""
        if atoms[0] == self._alphabet.escape:
            return "escape"
        moves = [f"{level:+}" if level else "0" for level in self._alphabet.levels[atoms].tolist()]
        return f"carry {moves[0]}" if self._alphabet.ranks[atoms[0]] else ",".join(with_repeats_counted(moves))

    def _find_unreachable(self) -> list[int]:
        return self._shapes.shadowed()
