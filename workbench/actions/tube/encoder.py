"""The encoder of the tube scheme, which chooses a chunk's cells and its tokens together."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING

import numpy as np

from workbench.actions.cells.decoding import Ids
from workbench.actions.cells.vocabulary import CellVocabulary, with_repeats_counted
from workbench.actions.encoder import ActionEncoder, Encoded, for_each_stream
from workbench.actions.tube.alphabet import CARRY, DIGIT, ESCAPE, HALF_WIDTH, MIN_REACH, MOVES, NO_NAME, STARTS
from workbench.actions.tube.grammar import TubeGrammar
from workbench.actions.tube.shapes import Shapes
from workbench.support.arrays import Array
from workbench.support.caching import cached_property
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_HORIZON

if TYPE_CHECKING:
    from workbench.actions.tube.quantizer import Tracks, TubeQuantizer

_VALUES_PER_STACK = 1 << 20
_MAX_DIGITS = len(str(MAX_HORIZON))


class TubeEncoder(ActionEncoder):
    """Searches for the fewest tokens that stay within the error bound."""

    atom_name = "atom"
    has_fixed_cells = False
    is_nested = False
    quantizer: "TubeQuantizer"

    def __init__(self, quantizer: "TubeQuantizer", cells: CellVocabulary) -> None:
        super().__init__(quantizer, cells)
        self._alphabet = quantizer.alphabet
        self.shapes = Shapes(self._alphabet, self.rules[["left", "right"]].tolist())

    # Chunks to streams, and back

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
                found = self.quantizer.search(self.shapes, stack, np.array([starts[number] for number in numbers]))
                outcomes.update(zip(numbers, zip(*found, strict=True), strict=True))
        in_order = [outcomes[number] for number in range(len(chunks))]
        return [stream for stream, _ in in_order], [overflows for _, overflows in in_order]

    def decode(self, stream: Ids, start: Array, horizon: int | None) -> Array:
        ids = self._cells.checked_ids(stream)
        n_steps = self.n_steps_of(ids)
        self._check_lengths([n_steps], horizon, "the stream")
        return self._decode_whole(ids, n_steps, start)

    def decode_batch(self, streams: Sequence[Ids], starts: Sequence[Array], horizon: int | None) -> list[Array]:
        lists = for_each_stream(self._cells.checked_ids, streams)
        lengths = for_each_stream(self.n_steps_of, lists)
        self._check_lengths(lengths, horizon)
        return for_each_stream(self._decode_whole, lists, lengths, starts)

    def decode_prefix(self, prefix: Ids, start: Array, horizon: int | None) -> Array:
        ids = self._cells.checked_ids(prefix)
        moves, _, n_settled, _ = self.grammar(self.checked_horizon(horizon)).read(ids)
        return self._actions(ids, moves[:, :n_settled], start)

    def n_steps_of(self, ids: list[int]) -> int:
        """Return the steps of the chunk that a whole stream spells."""
        if not ids:
            raise ValueError("there are no ids to decode")
        if self._alphabet.n_names:
            digits = self._alphabet.digits
            stated = "".join(str(digits.index(id)) for id in takewhile(digits.__contains__, ids[:_MAX_DIGITS]))
            return whole_number("the stream's length", int(stated or self.quantizer.horizon), 1, MAX_HORIZON)
        tokens = self.shapes.tokens[ids]
        n_moves, n_tracks = int(tokens["number"][tokens["kind"] == MOVES].sum()), len(self._tracks_of(ids))
        if not n_moves or n_moves % n_tracks:
            raise ValueError(f"the stream holds {n_moves:,} moves, which {n_tracks} tracks cannot share evenly")
        return n_moves // n_tracks

    def _decode_whole(self, ids: list[int], n_steps: int, start: Array) -> Array:
        reading = self.grammar(n_steps).read(ids)
        if not reading.is_whole:
            raise ValueError("the stream is cut short: it lacks the token that ends a chunk")
        return self._actions(ids, reading.moves, start)

    def _actions(self, ids: list[int], moves: Array, start: Array) -> Array:
        return self._tracks_of(ids).actions(moves.cumsum(axis=1), self.quantizer.base(start))

    def _tracks_of(self, ids: list[int]) -> "Tracks":
        return self.quantizer.full if self._alphabet.escape in ids else self.quantizer.brief

    # Streams that a policy wrote

    @cached_property
    def wild_ids(self) -> frozenset[int]:
        """The tokens that add over twice the recording's longest move at once. No carry is taken for less than half.

        Without names, only carries count.
        """
        longest_move = self.quantizer.habits.longest_move
        if longest_move is None:
            return frozenset()
        is_far = np.abs(self.shapes.levels) > HALF_WIDTH * max(2 * longest_move, MIN_REACH)
        is_wild = np.logical_or.reduceat(is_far, self.shapes.edges[:-1])
        if not self._alphabet.n_names:
            is_wild &= self.shapes.tokens["kind"] == CARRY
        return frozenset(np.flatnonzero(is_wild).tolist())

    def grammar(self, n_steps: int, reach: float | None = None) -> TubeGrammar:
        return TubeGrammar(self.shapes, self.quantizer.frame(n_steps), self._offered)

    @cached_property
    def _offered(self) -> Array:
        return np.delete(np.arange(self.size), [self._alphabet.escape, *self.wild_ids])

    def _hold(self, prefix: list[int], start: Array | None, n_steps: int) -> Array:
        """Hold each track from where the prefix ends, or from its first move that is faster than the robot ever was.

        A wrong token can shift starts or moves into other tracks, where they are far too large.
        A track that loses its first step opens in the middle of the range, and only a start can show that.
        """
        quantizer = self.quantizer
        tracks = self._tracks_of(prefix)
        reading = self.grammar(n_steps).read(prefix)
        here = self._place_to_hold(start, tracks.dims)
        base = quantizer.base(here)
        moves = reading.moves.astype(np.float64)
        still = tracks.levels(quantizer.robot.held(here)[None], base)
        moves[:, :1] -= still
        speeds = quantizer.speeds[tracks.dims, None] / tracks.units
        speeds[tracks.is_switch] = np.inf  # A switch may always change.
        is_bad = (np.abs(moves) > speeds) | (reading.owners < 0)
        moves[np.logical_or.accumulate(is_bad, axis=1)] = 0
        return tracks.actions(still + np.cumsum(moves, axis=1), base)

    def _owners(self, stream: list[int]) -> tuple[list[int], Array]:
        return self._tracks_of(stream).dims, self.grammar(self.n_steps_of(stream)).read(stream).owners.T

    # What tokens mean

    def labels(self, ids: Iterable[int]) -> list[str]:
        return list(map(self._label, ids))

    def _label(self, id: int) -> str:
        """Spell a token's moves or starts, in levels, and then the dimension that it leads to."""
        kind, number, name = self.shapes.tokens[id].tolist()
        if kind in (ESCAPE, DIGIT):
            return "escape" if kind == ESCAPE else f"digit {number}"
        levels = self.shapes.levels[self.shapes.edges[id] : self.shapes.edges[id + 1]][:number].tolist()
        spelled = ",".join(with_repeats_counted([f"{level:+}" if level else "0" for level in levels]))
        if name != NO_NAME:
            return f"{spelled}→{self._dimension_named(name)}"
        return {CARRY: "carry ", STARTS: "start "}.get(kind, "") + spelled

    def _dimension_named(self, name: int) -> str:
        dims = self.quantizer.full.dims
        if name == self._alphabet.n_names:
            return "end"
        stands_for_one = name < len(dims) <= self._alphabet.n_names and not self.is_shared
        return self.quantizer.names[dims[name]] if stands_for_one else f"track {name}"

    def _find_unreachable(self) -> list[int]:
        return self.shapes.shadowed()
