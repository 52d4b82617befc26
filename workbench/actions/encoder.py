"""A quantizer and a vocabulary of cells at work together: chunks of actions to streams of ids, and back."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import chain, takewhile
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from workbench.actions.cells.decoding import Decoder, Ids
from workbench.actions.cells.grammar import Grammar
from workbench.actions.cells.masks import CellGrammar, Table
from workbench.actions.cells.vocabulary import CellVocabulary, spell
from workbench.actions.episodes import Chunk
from workbench.actions.quantizer import BaseQuantizer, Starts, Trip
from workbench.actions.robot.robot import Robot
from workbench.core.vocabulary import Encoder, Usage, Vocabulary
from workbench.support.arrays import Array
from workbench.support.caching import cached_property
from workbench.support.checks import id_list, whole_number
from workbench.support.limits import MAX_HORIZON
from workbench.support.messages import InputError, parts_of, warn

WHOSE_CHUNK = "a shared vocabulary does not know whose chunk this is; take for_robot(name) first"
_MAX_NAMED_STREAMS = 5

Result = TypeVar("Result")
Encoded = tuple[list[list[int]], list[Array]]
"""The ids of each chunk, and for each `[steps, dimensions]` that marks what had to be clipped."""


class ActionEncoder(Encoder, Vocabulary):
    """Rounds a chunk to cells, and then merges those. A scheme that does otherwise has a subclass.

    It is also its tokenizer's vocabulary, since it takes the quantizer to say what a token of cells means.
    Chunks and starts have passed the quantizer's checks, unless a method says otherwise. Streams are checked here.
    """

    atom_name = "cell"
    has_fixed_cells = True  # whether a chunk's cells, and so its error, are the same under any merges
    is_shared = False  # whether it stands for several robots, and so only says what tokens mean
    whose_chunk = WHOSE_CHUNK  # what it then answers to a chunk

    def __init__(self, quantizer: BaseQuantizer, cells: CellVocabulary) -> None:
        self.quantizer = quantizer
        self.rules = cells.rules
        self._cells = cells
        self._decoder = Decoder(cells, quantizer.active_columns)

    @property
    def vocabulary(self) -> "ActionEncoder":  # type: ignore[override]
        return self

    # Chunks to streams, and back

    def encode(self, chunks: Sequence[Array], starts: Sequence[Array]) -> Encoded:
        quantized = list(self.quantizer.each_to_cells(chunks, starts))
        streams = self._cells.encode_batch([cells for cells, _ in quantized])
        return streams, [overflows for _, overflows in quantized]

    def decode(self, stream: Ids, start: Array, horizon: int | None) -> Array:
        """Decode a stream, which is to have `horizon` steps, or else the fitted ones."""
        actions = self.quantizer.dequantize(self._decoder.decode(stream), start)
        self._check_lengths([len(actions)], horizon, "the stream")
        return actions

    def decode_batch(self, streams: Sequence[Ids], starts: Sequence[Array], horizon: int | None) -> list[Array]:
        chunks = for_each_stream(self.quantizer.dequantize, self._decoder.decode_batch(streams), starts)
        self._check_lengths(list(map(len, chunks)), horizon)
        return chunks

    def decode_prefix(self, prefix: Ids, start: Array, horizon: int | None) -> Array:
        """Return the first steps of a chunk, as far as they are the same after any further tokens."""
        quantizer = self.quantizer
        has_end = horizon is not None or quantizer.horizon is not None
        n_rows = quantizer.n_rows(self.checked_horizon(horizon)) if has_end else None
        cells = self._decoder.whole_rows(self._cells.checked_ids(prefix), n_rows)
        has_steps = len(cells) > quantizer.n_lead_rows if quantizer.rows_are_steps else len(cells) == n_rows
        return quantizer.to_actions(quantizer.within_limits(cells), start) if has_steps else np.empty((0, len(start)))

    def checked_horizon(self, horizon: int | None) -> int:
        """Return the steps of a chunk, which by default are the fitted ones."""
        n_steps = self.quantizer.horizon if horizon is None else horizon
        if n_steps is None:
            raise ValueError("the quantizer was fitted without a horizon, so pass horizon=")
        return whole_number("horizon", n_steps, 1, MAX_HORIZON)

    def _check_lengths(self, lengths: list[int], horizon: int | None, name: str = "stream {}") -> None:
        """Check the steps of some streams against the `horizon` that was asked for, or else the fitted one."""
        expected = self.quantizer.horizon if horizon is None else horizon
        for n_steps in dict.fromkeys(lengths):
            if expected in (None, n_steps):
                continue
            stream = name.format(lengths.index(n_steps))
            if horizon is not None:
                raise ValueError(f"{stream} holds {n_steps} steps, not {horizon=}")
            problem = (
                f"{stream} holds {n_steps} steps, but the tokenizer was fitted for {expected}; "
                f"if that is meant, pass horizon={n_steps}"
            )
            if not self.quantizer.rows_are_steps:  # A stream that was cut would put its cells in other dimensions.
                raise ValueError(problem)
            warn(problem)

    # Streams that a policy wrote

    @cached_property
    def wild_ids(self) -> frozenset[int]:
        """The tokens that decode, but go much further than the recording did. No mask offers them."""
        return frozenset()

    def grammar(self, n_steps: int, reach: float | None = None) -> Grammar:
        """Return the grammar for values within ±`reach`. A scheme that was fitted keeps to its recording anyway."""
        return CellGrammar(self._mask_table, self.quantizer.n_rows(n_steps))

    @cached_property
    def _mask_table(self) -> Table:
        quantizer = self.quantizer
        atoms = self._cells.footprints.cells[: self._cells.n_atoms]
        is_usable = quantizer.is_usable(atoms["dim"], atoms["value"])
        is_offered = is_usable.copy()
        is_offered[quantizer.zero_atoms[list(quantizer.habits.unused_zeros)]] = False
        return self._cells.mask_table(is_usable, is_offered)

    def whole_chunk(self, ids: list[int], start: Array, n_steps: int | None) -> Array | None:
        """Decode a stream if it is one whole chunk of that many steps, or of any number if none were fitted."""
        try:
            return self.decode(ids, start, n_steps)
        except ValueError:
            return None

    def decode_or_hold(self, streams: Sequence[Ids], given: Starts, n_steps: int) -> tuple[Array, list[int]]:
        """Decode every stream to a chunk, from a caller's starts. Also return the numbers of those that were held."""
        starts = self.quantizer.checked_starts(given, len(streams))
        chunks = np.empty((len(streams), n_steps, len(self.quantizer.names)))
        held = []
        for number, (ids, start) in enumerate(zip(map(id_list, streams), starts, strict=True)):
            actions = self.whole_chunk(ids, start, n_steps) if self.wild_ids.isdisjoint(ids) else None
            if actions is None:
                held.append(number)
                try:
                    actions = self._hold(self._sound_prefix(ids, n_steps), None if given is None else start, n_steps)
                except ValueError as error:
                    problem = f"stream {number} is not one whole chunk, and cannot be held: "
                    raise InputError(problem, *parts_of(error)) from None
            chunks[number] = actions
        return chunks, held

    def _sound_prefix(self, ids: list[int], n_steps: int) -> list[int]:
        """Return the longest prefix that a chunk can begin with, and that has no wild token."""
        tame = list(takewhile(lambda id: 0 <= id < self.size and id not in self.wild_ids, ids))
        return tame[: self.grammar(n_steps).follow(np.array(tame, np.int64))[0]]

    def _hold(self, prefix: list[int], start: Array | None, n_steps: int) -> Array:
        """Make a whole chunk from a sound prefix. It stays at `start` where the prefix says nothing."""
        quantizer = self.quantizer
        cells = self._decoder.whole_rows(prefix, quantizer.n_rows(n_steps))
        if len(cells) <= quantizer.n_lead_rows:
            here = self._place_to_hold(start, range(len(quantizer.names)))
            return np.tile(quantizer.robot.held(here), (n_steps, 1))
        actions = quantizer.dequantize(cells, start)
        return np.concatenate([actions, np.tile(quantizer.robot.held(actions[-1]), (n_steps - len(actions), 1))])

    def _place_to_hold(self, start: Array | None, dims: Iterable[int]) -> Array:
        """Return where dimensions of which nothing is known hold still. Only deltas and padding can without a start."""
        if start is not None:
            return start
        for dim in dims:
            if dim not in self.quantizer.robot.deltas and dim not in self.quantizer.padding_dims:
                raise ValueError(
                    f"it does not say for sure where {self.quantizer.name_of(dim)} is, so there is no place to hold; "
                    "pass start=, the robot's present action"
                )
        return self.quantizer.middle

    # Measuring on whole episodes, in which whatever lies beyond the fitted range is clipped

    def usage(self, corpus: object) -> Usage:
        chunks, (streams, _) = self._encode_episodes(corpus)
        counts = np.bincount(np.fromiter(chain.from_iterable(streams), np.int64), minlength=self.size)
        return self._cells.usage_of(counts, sum(chunk.n_steps for chunk in chunks))

    def round_trip(self, episodes: object, robot: Robot | None = None) -> Trip:
        """Encode and decode, and measure the distances by the kinds of `robot`, or else by the quantizer's own."""
        chunks, (streams, overflows) = self._encode_episodes(episodes)
        decoded = self.decode_batch(streams, [chunk.start for chunk in chunks], None)
        return Trip.measure(robot or self.quantizer.robot, list(zip(chunks, decoded, overflows, strict=True)))

    def episode_streams(self, episode: ArrayLike) -> list[list[int]]:
        """Return the ids of each chunk of one episode."""
        _, (streams, _) = self._encode_episodes([episode])
        return streams

    def sample_ids(self, sample: ArrayLike) -> list[int]:
        return list(chain.from_iterable(self.episode_streams(sample)))

    def cell_owners(self, streams: Sequence[list[int]]) -> Array:
        """Return the position in the joined streams of the token of each step and dimension in turn, or -1."""
        blocks = []
        n_before = 0
        for stream in streams:
            dims, positions = self._owners(stream)
            block = np.full((len(positions), len(self.quantizer.names)), -1)
            block[:, dims] = np.where(positions < 0, -1, positions + n_before)
            blocks.append(block)
            n_before += len(stream)
        return np.concatenate(blocks).reshape(-1)

    def _owners(self, stream: list[int]) -> tuple[list[int], Array]:
        """Return the dimensions that a stream spells, and `[steps, those]` with the position of each one's token."""
        dims = self.quantizer.active_columns or list(range(len(self.quantizer.names)))
        return dims, self._decoder.owners(stream).reshape(-1, len(dims))[self.quantizer.n_lead_rows :]

    def _encode_episodes(self, episodes: object) -> tuple[list[Chunk], Encoded]:
        if self.is_shared:
            raise ValueError(self.whose_chunk)
        chunks = list(self.quantizer.chunks_of(episodes))
        return chunks, self.encode([chunk.actions for chunk in chunks], [chunk.start for chunk in chunks])

    # What tokens mean

    @property
    def lengths(self) -> Array:
        return self._cells.lengths

    @property
    def n_cells(self) -> Array:
        """How many of a chunk's values each token stands for, by id."""
        return self.lengths

    def labels(self, ids: Iterable[int]) -> list[str]:
        return [spell(self._cells.footprint(id), self.quantizer.column_names, self.quantizer.zeros) for id in ids]

    def identity(self, id: int) -> Hashable:
        return self.quantizer.identity(self._cells.token_cells(id))

    def _find_unreachable(self) -> list[int]:
        return self._cells.unreachable


def for_each_stream(work: Callable[..., Result], *columns: Sequence[Any]) -> list[Result]:
    """Do as `map` does, over arguments that have an entry for each stream. An error says which stream it was."""
    results = []
    for number, arguments in enumerate(zip(*columns, strict=True)):
        try:
            results.append(work(*arguments))
        except ValueError as error:
            raise InputError(f"stream {number}, ", *parts_of(error)) from None
    return results


def describe_held(held: Sequence[int], chunks: Array) -> str:
    """Write the warning for what `decode_or_hold` returned."""
    named = ", ".join(map(str, held[:_MAX_NAMED_STREAMS])) + (", …" if len(held) > _MAX_NAMED_STREAMS else "")
    return (
        f"{len(held):,} of {len(chunks):,} streams ({named}) are not one whole chunk of {chunks.shape[1]} steps, or "
        "jump further than the recording ever did, and hold still after what decodes. A logits_processor prevents this"
    )
