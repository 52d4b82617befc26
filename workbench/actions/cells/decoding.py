"""Streams of ids back to cells.

The active cells of a chunk are numbered row by row, as *places*. Each token is laid at the first place that is still
uncovered, which is the *cursor*.

columns  [dimensions]  each dimension's place within a row, or -1 if it is inactive
width                  the number of active dimensions
owners   [places]      the position of the token that covers each place, or -1
"""

from collections.abc import Iterable, Sequence
from itertools import chain, pairwise

import numpy as np

from workbench.actions.cells.atoms import ABSENT, Dims, checked_dims
from workbench.actions.cells.grammar import FITS, FOREIGN, OUT_OF_ORDER, OVERLAPS, TOO_LONG, describe_misfit
from workbench.actions.cells.vocabulary import CellVocabulary, Footprints
from workbench.kernels.jit import inlined, int64, kernel
from workbench.support.arrays import Array, ends_of
from workbench.support.threads import batched, map_on_cores

Ids = Iterable[int] | Array
"""A stream of ids, as a list, an array or a tensor."""

_STREAMS_PER_BLOCK = 1024


class Decoder:
    """Lays a vocabulary's tokens out over some active dimensions. It checks every stream that it is given."""

    def __init__(self, vocabulary: CellVocabulary, active_dims: Dims = None) -> None:
        self._vocabulary = vocabulary
        self._width = len(vocabulary.bins)
        self._columns = np.arange(self._width)
        if dims := checked_dims(active_dims, len(vocabulary.bins)):
            self._width = len(dims)
            self._columns[:] = -1
            self._columns[sorted(dims)] = range(len(dims))

    def decode(self, stream: Ids) -> Array:
        cells, _, _ = self._lay([stream], [""])
        return cells

    def decode_batch(self, streams: Iterable[Ids]) -> list[Array]:
        """Decode on all cores."""

        def decode(block: list[tuple[int, Ids]]) -> list[Array]:
            cells, _, ends = self._lay([stream for _, stream in block], [f"stream {number}, " for number, _ in block])
            return [cells[start:stop] for start, stop in pairwise([0, *ends.tolist()])]

        blocks = batched(enumerate(streams), lambda _: 1, _STREAMS_PER_BLOCK)
        return list(chain.from_iterable(map_on_cores(decode, blocks)))

    def whole_rows(self, prefix: list[int], n_rows: int | None) -> Array:
        """Return the cells of the rows that some ids complete. Raise unless a chunk of `n_rows` can begin with them.

        The ids must exist. With None, a chunk may have any number of rows.
        """
        ids = np.array(prefix, np.int64)
        if n_rows is None:
            n_rows = self._vocabulary.lengths[ids].sum() // self._width + self._vocabulary.lookahead + 1
        cells, _, misfit, at, cursor = self._placed(ids, np.array([len(ids)]), np.array([n_rows]))
        if misfit:
            raise ValueError(describe_misfit(at, ids[at], misfit))
        return cells[: cursor // self._width]

    def owners(self, stream: Ids) -> Array:
        """Return `[rows, active dimensions]`, with the position of the token that covers each cell."""
        _, owners, _ = self._lay([stream], [""])
        return owners.reshape(-1, self._width)

    def _lay(self, streams: Sequence[Ids], names: Sequence[str]) -> tuple[Array, Array, Array]:
        """Lay streams out one after another, and return the cells, the owners and the row where each stream ends.

        Each has as many whole rows as it has cells for. Errors begin with `names`.
        """
        lists = list(map(self._vocabulary.checked_ids, streams, names))
        if not all(lists):
            raise ValueError(f"{names[lists.index([])]}there are no ids to decode")
        ids = np.fromiter(chain.from_iterable(lists), np.int64)
        id_ends = ends_of(map(len, lists))
        cell_ends = np.cumsum(self._vocabulary.lengths[ids])[id_ends - 1]
        row_ends = np.cumsum(np.diff(cell_ends, prepend=0) // self._width)
        cells, owners, misfit, at, _ = self._placed(ids, id_ends, row_ends)
        if misfit:
            number = int(np.searchsorted(id_ends, at, "right"))
            position = at - (id_ends[number - 1] if number else 0)
            raise ValueError(names[number] + describe_misfit(position, ids[at], misfit))
        return cells, owners, row_ends

    def _placed(self, ids: Array, id_ends: Array, row_ends: Array) -> tuple[Array, Array, int, int, int]:
        """Return the cells and the owners that `_place` fills in, and what it returns."""
        n_rows = int(row_ends[-1])
        owners = np.full(n_rows * self._width, -1)
        cells = np.full((n_rows, len(self._columns)), ABSENT, np.int64)
        footprints = self._vocabulary.footprints
        return cells, owners, *_place(footprints, ids, id_ends, self._columns, self._width, owners, cells, row_ends)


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
            return FOREIGN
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
    cells: Array,
    row_ends: Array,
) -> tuple[int, int, int]:
    """Decode streams, each into its own places, filling in `owners` (all -1 at first) and the full-width `cells`.

    `ids` has the streams, joined. Each ends at one of `id_ends` among the ids, and at one of `row_ends`.
    Return why a token does not fit, or FITS, that token's position in `ids`, and the cursor before it.
    """
    edges = footprints.edges
    position = int64(0)
    cursor = int64(0)
    for stream in range(len(id_ends)):
        own = owners[: row_ends[stream] * width]
        while position < id_ends[stream]:
            token = ids[position]
            misfit = _misfit(footprints, token, columns, width, own, cursor)
            if misfit != FITS:
                return misfit, position, cursor
            first_row = cursor // width
            for cell in footprints.cells[edges[token] : edges[token + 1]]:
                row = first_row + cell["time"]
                owners[row * width + columns[cell["dim"]]] = position
                cells[row, cell["dim"]] = cell["value"]
            while cursor < len(own) and own[cursor] >= 0:
                cursor += 1
            position += 1
    return FITS, position, cursor
