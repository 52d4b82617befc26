"""The grammar of a vocabulary of cells, which masks the tokens that may come next with constant work for each token.

A chunk has *places*, in rows of some width. A cursor holds the places that are left, and then for the current row and
each later one that a token can reach, a bit for each place that is taken.
"""

from typing import NamedTuple

import numpy as np

from workbench.actions.cells.grammar import FITS, FOREIGN, OUT_OF_ORDER, OVERLAPS, TOO_LONG, Grammar, go_on_by
from workbench.kernels.jit import inlined, kernel, uint64
from workbench.support.arrays import Array

TOKEN = np.dtype(
    [
        ("column", np.int32),  # the column of its first place, or -1 if it fits nowhere
        ("extent", np.int32),  # the places from its first to its last
        ("n_places", np.int32),
        ("first_bits", np.int32),
        ("n_bits", np.int32),  # the number of its rows of bits, which is 0 unless tokens may leave gaps
    ]
)

N_LEFT, TAKEN = range(2)


class Table(NamedTuple):
    """A vocabulary's tokens, compiled for the cursors."""

    tokens: Array  # TOKEN[ids]
    bits: Array
    offered: Array  # the ids that a mask may allow, sorted by column
    edges: Array  # Column c has offered[edges[c]:edges[c + 1]].
    n_rows_in_reach: int  # the most rows of bits that a token has

    @classmethod
    def of(cls, tokens: Array, bits: Array, width: int, is_offered: Array) -> "Table":
        """Compile tokens for rows of that width. A token that is not offered may stand in a stream, but in no mask."""
        offered = np.flatnonzero(is_offered & (tokens["column"] >= 0))
        offered = offered[np.argsort(tokens["column"][offered], kind="stable")]
        edges = np.searchsorted(tokens["column"][offered], np.arange(width + 1))
        return cls(tokens, bits, offered, edges, int(tokens["n_bits"].max()))


class CellGrammar(Grammar):
    """The streams that fill `n_rows` rows of cells."""

    def __init__(self, table: Table, n_rows: int) -> None:
        self._table = table
        self.n_tokens = len(table.tokens)
        self.first = np.zeros(TAKEN + table.n_rows_in_reach, np.int64)
        self.first[N_LEFT] = n_rows * (len(table.edges) - 1)

    def go_on(self, cursors: Array, n_read: Array, streams: Array, legal: Array) -> int:
        return _go_on(self._table, cursors, n_read, streams, legal)


@inlined
def _column(table: Table, cursor: Array) -> int:
    return -cursor[N_LEFT] % (len(table.edges) - 1)


@inlined
def _obstacle(table: Table, cursor: Array, id: int) -> int:
    """Return why a token that starts in the cursor's column cannot go there, or FITS."""
    token = table.tokens[uint64(id)]
    if token["extent"] > cursor[N_LEFT]:
        return TOO_LONG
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
def _go_on(table: Table, cursors: Array, n_read: Array, streams: Array, legal: Array) -> int:
    return go_on_by(_take, _mark, table, cursors, n_read, streams, legal)
