"""The encoder of FAST+, which takes a batch at once, and whose tokens are counted in bytes."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from workbench.actions.cells.decoding import Ids
from workbench.actions.cells.grammar import Grammar
from workbench.actions.encoder import Encoded, for_each_stream
from workbench.actions.fast import FastEncoder
from workbench.actions.fast_plus.grammar import CharacterGrammar, Transitions
from workbench.actions.fast_plus.merging import Merger
from workbench.actions.fast_plus.spelling import begins_char
from workbench.support.arrays import Array, byte_array
from workbench.support.caching import cached_property

if TYPE_CHECKING:
    from workbench.actions.fast_plus.quantizer import FastPlusQuantizer

NO_ROBOT = "FAST+ encodes a robot's actions, and has no robot yet; take for_robot(chunks or episodes) first"
_VALUES_PER_BLOCK = 1 << 14


class FastPlusEncoder(FastEncoder):
    """Gives the original's ids and actions. For a broken stream the original makes up a chunk, and this raises."""

    atom_name = "byte"
    whose_chunk = NO_ROBOT
    quantizer: "FastPlusQuantizer"

    def encode(self, chunks: Sequence[Array], starts: Sequence[Array]) -> Encoded:
        size = _VALUES_PER_BLOCK // self.quantizer.n_rows(self.quantizer.horizon) + 1
        streams: list[list[int]] = []
        overflows: list[Array] = []
        for first in range(0, len(chunks), size):
            codes, clipped = self.quantizer.to_codes(chunks[first : first + size])
            streams += self._merger.streams(codes)
            overflows.extend(clipped)
        return streams, overflows

    @cached_property
    def _merger(self) -> Merger:
        return Merger(self.quantizer.spelling, self.rules)

    def decode(self, stream: Ids, start: Array, horizon: int | None) -> Array:
        self.checked_horizon(horizon)
        data = b"".join(map(self._token_bytes.__getitem__, self._cells.checked_ids(stream)))
        return self.quantizer.actions_of(data)

    def decode_batch(self, streams: Sequence[Ids], starts: Sequence[Array], horizon: int | None) -> list[Array]:
        return for_each_stream(self.decode, streams, starts, [horizon] * len(streams))

    def decode_prefix(self, prefix: Ids, start: Array, horizon: int | None) -> Array:
        ids = self._cells.checked_ids(prefix)
        goes_on = self.grammar(self.checked_horizon(horizon)).mask(ids).any()
        return np.empty((0, len(start))) if goes_on else self.decode(ids, start, horizon)

    # Streams that a policy wrote

    def grammar(self, n_steps: int, reach: float | None = None) -> Grammar:
        codes = self.quantizer.codes_within(reach)
        if codes not in self._transitions:
            self._transitions[codes] = Transitions.of(self.quantizer.spelling.atom_bytes, self.rules, codes)
        return CharacterGrammar(self._transitions[codes], self.quantizer.n_rows(n_steps))

    @cached_property
    def _transitions(self) -> dict[range, Transitions]:
        return {}

    def _hold(self, prefix: list[int], start: Array | None, n_steps: int) -> Array:
        """Keep nothing of the stream. Its fault may lie anywhere, and one wrong coefficient can be of any size."""
        return super()._hold([], start, n_steps)

    # What tokens mean

    @cached_property
    def _token_bytes(self) -> list[bytes]:
        tokens = list(self.quantizer.spelling.atom_bytes)
        for left, right in self.rules[["left", "right"]].tolist():
            tokens.append(tokens[left] + tokens[right])
        return tokens

    @cached_property
    def n_cells(self) -> Array:
        """A coefficient belongs to the token that has its first byte."""
        return np.array([np.count_nonzero(begins_char(byte_array(token))) for token in self._token_bytes])

    def _owners(self, stream: list[int]) -> tuple[list[int], Array]:
        dims = list(range(len(self.quantizer.names)))
        return dims, np.repeat(np.arange(len(stream)), self.n_cells[stream]).reshape(-1, len(dims))

    def labels(self, ids: Iterable[int]) -> list[str]:
        return [self.quantizer.spelling.label(self._token_bytes[id]) for id in ids]
