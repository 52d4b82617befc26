"""Streams of ids back to cells.

The active cells of a chunk are numbered row by row, as *places*. Each token is laid at the first place that is still
uncovered, which is the *cursor*.

columns  [dimensions]  each dimension's place within a row, or -1 if it is inactive
width                  the number of active dimensions
owners   [places]      the position of the token that covers each place, or -1
"""

from collections.abc import Iterable, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from workbench.actions.cells.atoms import ABSENT, Dims, checked_dims
from workbench.actions.cells.vocabulary import CellVocabulary, Footprints
from workbench.kernels.jit import inlined, int64, kernel
from workbench.support.arrays import Array, ends_of
from workbench.support.threads import batched, map_on_cores

Ids = Iterable[int] | Array
"""A stream of ids, as a list, an array or a tensor."""

FITS, INACTIVE, OUT_OF_ORDER, OVERLAPS, TOO_LONG = range(5)
_MISFITS = {
    INACTIVE: "covers an inactive dimension",
    OUT_OF_ORDER: "does not go on in dimension order from the earliest incomplete step",
    OVERLAPS: "covers a cell twice",
    TOO_LONG: "reaches past the end: the stream leaves a step incomplete, or exceeds the horizon",
}
_STREAMS_PER_BLOCK = 1024


class _Laid(NamedTuple):
    """Some streams, laid out one after another."""

    owners: Array
    values: Array  # [places]
    cursor: int
    row_ends: Array  # [streams]


class Decoder:
    """Lays a vocabulary's tokens out over some active dimensions. It checks every stream that it is given."""

    def __init__(self, vocabulary: CellVocabulary, active_dims: Dims = None) -> None:
        self._vocabulary = vocabulary
        n_dims = len(vocabulary.bins)
        dims = checked_dims(active_dims, n_dims)
        if dims is None:
            self._width = n_dims
            self._columns = np.arange(n_dims)
        else:
            self._width = len(dims)
            self._columns = np.full(n_dims, -1)
            self._columns[sorted(dims)] = range(len(dims))

    def decode(self, stream: Ids) -> Array:
        return self._full_width(self._lay([stream], [""]).values)

    def decode_batch(self, streams: Iterable[Ids]) -> list[Array]:
        """Decode on all cores."""

        def decode(block: list[tuple[int, Ids]]) -> list[Array]:
            laid = self._lay([stream for _, stream in block], [f"stream {number}, " for number, _ in block])
            cells = self._full_width(laid.values)
            return [cells[start:stop] for start, stop in pairwise([0, *laid.row_ends.tolist()])]

        blocks = batched(enumerate(streams), lambda _: 1, _STREAMS_PER_BLOCK)
        return list(chain.from_iterable(map_on_cores(decode, blocks)))

    def whole_rows(self, prefix: Ids, n_rows: int) -> Array:
        """Return the cells of the rows that a prefix completes. A chunk of `n_rows` must be able to begin with it."""
        laid = self._lay([prefix], [""], np.array([n_rows]))
        return self._full_width(laid.values[: laid.cursor - laid.cursor % self._width])

    def owners(self, stream: Ids) -> Array:
        """Return `[rows, active dimensions]`, with the position of the token that covers each cell."""
        return self._lay([stream], [""]).owners.reshape(-1, self._width)

    def _lay(self, streams: Sequence[Ids], names: Sequence[str], row_ends: Array | None = None) -> _Laid:
        """Lay streams out, by default each over as many whole rows as it has cells for. Errors begin with `names`."""
        lists = list(map(self._vocabulary.checked_ids, streams, names))
        ids = np.fromiter(chain.from_iterable(lists), np.int64)
        id_ends = ends_of(map(len, lists))
        if row_ends is None:
            if not all(lists):
                raise ValueError(f"{names[lists.index([])]}there are no ids to decode")
            cell_ends = np.cumsum(self._vocabulary.lengths[ids])[id_ends - 1]
            row_ends = np.cumsum(np.diff(cell_ends, prepend=0) // self._width)
        place_ends = row_ends * self._width
        owners = np.full(place_ends[-1], -1)
        values = np.empty(place_ends[-1], np.int64)
        footprints = self._vocabulary.footprints
        misfit, at = _place(footprints, ids, id_ends, self._columns, self._width, owners, values, place_ends)
        if misfit:
            number = int(np.searchsorted(id_ends, at, "right"))
            position = at - (id_ends[number - 1] if number else 0)
            raise ValueError(f"{names[number]}position {position}: token {ids[at]} {_MISFITS[misfit]}")
        return _Laid(owners, values, at, row_ends)

    def _full_width(self, values: Array) -> Array:
        cells = np.full((len(values) // self._width, len(self._columns)), ABSENT, np.int64)
        cells[:, self._columns >= 0] = values.reshape(-1, self._width)
        return cells


def stacked(arrays: list[Array]) -> Array | list[Array]:
    """Return the arrays as one if they are equally long, and else as they are."""
    lengths = {len(array) for array in arrays}
    return np.array(arrays) if len(lengths) == 1 else arrays


@inlined
def _misfit(footprints: Footprints, token: int, columns: Array, width: int, owners: Array, cursor: int) -> int:
    """Return why a token cannot go at the cursor, or FITS."""
    start = footprints.edges[token]
    row_start = cursor - cursor % width
    for at in range(start, footprints.edges[token + 1]):
        cell = footprints.cells[at]
        column = columns[cell["dim"]]
        if column < 0:
            return INACTIVE
        place = row_start + cell["time"] * width + column
        must_come_next = at == start or footprints.is_flat
        if must_come_next and place != cursor + at - start:
            return OUT_OF_ORDER
        if place >= len(owners):
            return TOO_LONG
        if owners[place] >= 0:
            return OVERLAPS
    return FITS


@kernel
def _place(
    footprints: Footprints,
    ids: Array,
    id_ends: Array,
    columns: Array,
    width: int,
    owners: Array,
    values: Array,
    ends: Array,
) -> tuple[int, int]:
    """Decode streams, each into its own places, filling in `owners` (all -1 at first) and `values` by place.

    `ids` has the streams, joined. Each ends at one of `id_ends` among the ids, and at one of `ends` among the places.
    Return (misfit, position of the token in `ids`), or (FITS, the first uncovered place).
    """
    edges = footprints.edges
    position = int64(0)
    cursor = int64(0)
    for stream in range(len(id_ends)):
        own = owners[: ends[stream]]
        while position < id_ends[stream]:
            token = ids[position]
            misfit = _misfit(footprints, token, columns, width, own, cursor)
            if misfit != FITS:
                return misfit, position
            row_start = cursor - cursor % width
            for cell in footprints.cells[edges[token] : edges[token + 1]]:
                at = row_start + cell["time"] * width + columns[cell["dim"]]
                owners[at] = position
                values[at] = cell["value"]
            while cursor < len(own) and own[cursor] >= 0:
                cursor += 1
            position += 1
    return FITS, cursor
