"""Streams of ids back to cells."""

from collections.abc import Iterable, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from workbench.actions.cells import Dims, checked_dims
from workbench.actions import footprints
from workbench.actions.serializers.numbering import ABSENT
from workbench.actions.serializers.vocabulary import CellVocabulary
from workbench.support.arrays import Array, ends_of
from workbench.support.checks import id_list
from workbench.support.threads import batched, map_on_cores

_STREAMS_PER_BLOCK = 1024
_MISFITS = {
    footprints.INACTIVE: "covers an inactive dimension",
    footprints.OUT_OF_ORDER: "does not go on in dimension order from the earliest incomplete step",
    footprints.OVERLAPS: "covers a cell twice",
    footprints.TOO_LONG: "reaches past the end: the stream leaves a step incomplete, or exceeds the horizon",
}


class _Streams(NamedTuple):
    ids: Array  # of all streams, joined
    ends: Array
    first_number: int | None  # for errors to count from; None for a stream on its own


class _Layout(NamedTuple):
    """By place, which is an active cell, row by row."""

    owners: Array  # the position of the token that covers it, or -1
    values: Array
    cursor: int  # the first place that is uncovered


class Decoder:
    """Lays tokens out over some active dimensions. A stream is any sequence of ids, and is checked."""

    def __init__(self, vocabulary: CellVocabulary, active_dims: Dims = None) -> None:
        self._vocabulary = vocabulary
        n_dims = len(vocabulary.bins)
        dims = checked_dims(active_dims, n_dims)
        if dims is None:
            self._width = n_dims
            self._columns = np.arange(n_dims)  # by dimension, its position among the active ones, or -1
        else:
            self._width = len(dims)
            self._columns = np.full(n_dims, -1)
            self._columns[sorted(dims)] = range(len(dims))

    def decode(self, stream: object) -> Array:
        return self._decode_block([stream], None)[0]

    def decode_batch(self, streams: Iterable[object]) -> list[Array]:
        """On all cores."""

        def decode(numbered: list[tuple[int, object]]) -> list[Array]:
            first_number = numbered[0][0]
            return self._decode_block([stream for _, stream in numbered], first_number)

        blocks = batched(enumerate(streams), lambda _: 1, _STREAMS_PER_BLOCK)
        return list(chain.from_iterable(map_on_cores(decode, blocks)))

    def owners(self, streams: Sequence[object]) -> Array:
        """For each active cell, row by row, the position in the joined streams of the token that covers it."""
        joined = self._checked(streams, None)
        return self._lay(joined, self._step_ends(joined)).owners

    def whole_rows(self, prefix: Array, n_rows: int) -> Array:
        """The cells of the rows that a prefix completes. A chunk of `n_rows` must be able to begin with it."""
        layout = self._lay(_Streams(prefix, np.array([len(prefix)]), None), np.array([n_rows]))
        return self._cells(layout.values[: layout.cursor - layout.cursor % self._width])

    def checked_ids(self, stream: object) -> Array:
        return self._checked([stream], None).ids

    def _cells(self, values: Array) -> Array:
        cells = np.full((len(values) // self._width, len(self._columns)), ABSENT, np.int64)
        cells[:, self._columns >= 0] = values.reshape(-1, self._width)
        return cells

    def _decode_block(self, streams: Sequence[object], first_number: int | None) -> list[Array]:
        joined = self._checked(streams, first_number)
        step_ends = self._step_ends(joined)
        cells = self._cells(self._lay(joined, step_ends).values)
        return [cells[start:stop] for start, stop in pairwise([0, *step_ends.tolist()])]

    def _checked(self, streams: Sequence[object], first_number: int | None) -> _Streams:
        size = self._vocabulary.size
        lists = [id_list(stream) for stream in streams]
        for number, ids in enumerate(lists):
            if ids and not 0 <= min(ids) <= max(ids) < size:
                at = next(at for at, id in enumerate(ids) if not 0 <= id < size)
                raise ValueError(f"{_stream(first_number, number)}position {at}: id {ids[at]} is outside 0–{size - 1}")
        joined = np.fromiter(chain.from_iterable(lists), np.int64)
        return _Streams(joined, ends_of(map(len, lists)), first_number)

    def _step_ends(self, streams: _Streams) -> Array:
        """Where each stream ends among all rows, if it fills as many whole steps as it has cells for."""
        is_empty = np.diff(streams.ends, prepend=0) == 0
        if is_empty.any():
            number = int(is_empty.argmax())
            raise ValueError(f"{_stream(streams.first_number, number)}there are no ids to decode")
        cell_ends = np.cumsum(self._vocabulary.lengths[streams.ids])[streams.ends - 1]
        n_steps = np.diff(cell_ends, prepend=0) // self._width
        return np.cumsum(n_steps)

    def _lay(self, streams: _Streams, step_ends: Array) -> _Layout:
        ids, id_ends, first_number = streams
        place_ends = step_ends * self._width
        owners = np.full(place_ends[-1], -1)
        values = np.empty(place_ends[-1], np.int64)
        table = self._vocabulary.footprints
        misfit, at = footprints.place(table, ids, id_ends, self._columns, self._width, owners, values, place_ends)
        if misfit:
            number = int(np.searchsorted(id_ends, at, "right"))
            stream_start = id_ends[number - 1] if number else 0
            raise ValueError(
                f"{_stream(first_number, number)}position {at - stream_start}: token {ids[at]} {_MISFITS[misfit]}"
            )
        return _Layout(owners, values, at)


def stacked(arrays: list[Array]) -> Array | list[Array]:
    """One array, if they are equally long."""
    lengths = {len(array) for array in arrays}
    return np.array(arrays) if len(lengths) == 1 else arrays


def _stream(first_number: int | None, number: int) -> str:
    """How an error about one stream of a batch begins."""
    return "" if first_number is None else f"stream {first_number + number}, "
