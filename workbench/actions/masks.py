"""The kernels that move cursors and mark what may follow them.

A cursor is a row of int64: the places that are left, the rank that the next token must stay below, and then for
the current row and each later one that a token can reach, a bit for each place that is taken.
"""

from typing import NamedTuple

import numpy as np

from workbench.kernels.jit import inlined, int64, kernel, uint64
from workbench.support.arrays import Array

N_LEFT, CEILING, TAKEN = range(3)
FITS, FOREIGN, OUT_OF_ORDER, OVERLAPS, TOO_LONG = range(5)
ESCAPE_RANK = 1 << 20
TOKEN = np.dtype(
    [
        ("column", np.int32),  # of its first place, or -1 if it fits nowhere
        ("extent", np.int32),  # from its first place to its last, and at least 1
        ("n_places", np.int32),
        ("rank", np.int32),  # 0, or else it takes no place, and the next token's must be lower
        ("first_bits", np.int32),
        ("n_bits", np.int32),  # how many rows of bits it has: none, unless tokens may leave gaps
    ]
)


class Table(NamedTuple):
    tokens: Array  # TOKEN, by id
    bits: Array
    offered: Array  # the ids that a mask may allow, by column
    edges: Array  # column c has offered[edges[c]:edges[c + 1]]
    n_escaped_places: int  # of a chunk that opens with the escape


@inlined
def _column(table: Table, cursor: Array) -> int:
    column: int = -cursor[N_LEFT] % (len(table.edges) - 1)
    return column


@inlined
def _obstacle(table: Table, cursor: Array, id: int) -> int:
    """Why a token that starts in the cursor's column cannot go there, or FITS."""
    token = table.tokens[uint64(id)]
    if token["extent"] > cursor[N_LEFT]:
        return TOO_LONG
    if token["rank"] >= cursor[CEILING]:
        return OUT_OF_ORDER
    for row in range(token["n_bits"]):
        if table.bits[uint64(token["first_bits"] + row)] & cursor[uint64(TAKEN + row)]:
            return OVERLAPS
    return FITS


@inlined
def _take(table: Table, cursor: Array, id: int) -> int:
    """Move the cursor past a token, or else return why it cannot go there."""
    if not 0 <= id < len(table.tokens) or table.tokens[id]["column"] < 0:
        return FOREIGN
    token = table.tokens[id]
    column = _column(table, cursor)
    misfit = _obstacle(table, cursor, id) if token["column"] == column else OUT_OF_ORDER
    if misfit != FITS:
        return misfit
    cursor[CEILING] = token["rank"] or ESCAPE_RANK
    if token["rank"] == ESCAPE_RANK:
        cursor[N_LEFT] = table.n_escaped_places
    if token["n_bits"] == 0:
        cursor[N_LEFT] -= token["n_places"]
        return FITS
    for row in range(token["n_bits"]):
        cursor[TAKEN + row] |= table.bits[token["first_bits"] + row]
    while cursor[TAKEN] >> column & 1:
        cursor[N_LEFT] -= 1
        column = _column(table, cursor)
        if column == 0:
            for row in range(TAKEN, len(cursor) - 1):
                cursor[row] = cursor[row + 1]
            cursor[-1] = 0
    return FITS


@inlined
def _mark(table: Table, cursor: Array, legal: Array) -> None:
    column = _column(table, cursor)
    for at in range(table.edges[column], table.edges[column + 1]):
        id = table.offered[uint64(at)]
        legal[uint64(id)] = _obstacle(table, cursor, id) == FITS


@kernel
def follow(table: Table, cursor: Array, ids: Array) -> tuple[int, int]:
    """Move the cursor as far as the ids fit. Returns how many did, and why the next does not, or FITS."""
    for position in range(len(ids)):
        misfit = _take(table, cursor, ids[position])
        if misfit != FITS:
            return position, misfit
    return len(ids), FITS


@kernel
def mark(table: Table, cursor: Array, legal: Array) -> None:
    """Set `legal`, which is all False, for the ids that may come next."""
    _mark(table, cursor, legal)


@inlined
def _parent(streams: Array, row: int, earlier: Array) -> int:
    """A row of `earlier` that this stream begins with, or -1. Beams change places, but most rows keep theirs."""
    if earlier.shape[1] > streams.shape[1]:
        return -1
    for distance in range(len(earlier)):
        parent = (row + distance) % len(earlier)
        at = earlier.shape[1] - 1
        while at >= 0 and earlier[parent, at] == streams[row, at]:
            at -= 1
        if at < 0:
            return parent
    return -1


@kernel
def go_on(
    table: Table,
    first: Array,
    own_ids: Array,
    earlier: Array,
    earlier_cursors: Array,
    streams: Array,
    cursors: Array,
    legal: Array,
) -> None:
    """Fill in `cursors` and `legal` for `streams` of a model's ids, from the cursors of `earlier` streams.

    `own_ids` has our id for each of the model's. After a token that does not fit, no place is left.
    """
    for row in range(len(streams)):
        cursor = cursors[row]
        parent = _parent(streams, row, earlier)
        source = first if parent < 0 else earlier_cursors[parent]
        for at in range(len(cursor)):
            cursor[at] = source[at]
        for position in range(int64(0) if parent < 0 else earlier.shape[1], streams.shape[1]):
            model_id = streams[row, position]
            id = own_ids[model_id] if 0 <= model_id < len(own_ids) else -1
            if _take(table, cursor, id) != FITS:
                cursor[N_LEFT] = 0
        _mark(table, cursor, legal[row])
