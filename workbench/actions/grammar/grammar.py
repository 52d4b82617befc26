"""A vocabulary's tokens, compiled for the cursors."""

import numpy as np

from workbench.actions import masks as cursors
from workbench.support.arrays import Array

_MISFITS = {
    cursors.FOREIGN: "covers an inactive dimension, or a level that its dimension lacks",
    cursors.OUT_OF_ORDER: "is out of order: it does not go on from where the tokens before it stop",
    cursors.OVERLAPS: "covers a cell twice",
    cursors.TOO_LONG: "reaches past the end: the stream exceeds the horizon",
}


class Grammar:
    def __init__(self, tokens: Array, bits: Array, width: int, is_offered: Array) -> None:
        """`tokens` and `bits` are as in `Table`. A token that is not offered may stand in a stream, but in no mask."""
        offered = np.flatnonzero(is_offered & (tokens["column"] >= 0))
        offered = offered[np.argsort(tokens["column"][offered], kind="stable")]
        edges = np.searchsorted(tokens["column"][offered], np.arange(width + 1))
        self.table = cursors.Table(tokens, bits, offered, edges, 0)
        self.width = width
        self._n_rows_in_reach = int(tokens["n_bits"].max())

    def chunk(self, n_rows: int, n_escaped_places: int = 0) -> "ChunkGrammar":
        first = np.zeros(cursors.TAKEN + self._n_rows_in_reach, np.int64)
        first[cursors.N_LEFT] = n_rows * self.width
        first[cursors.CEILING] = cursors.ESCAPE_RANK + (n_escaped_places > 0)
        return ChunkGrammar(self.table._replace(n_escaped_places=n_escaped_places), first)


class ChunkGrammar:
    """Of chunks of one length."""

    def __init__(self, table: cursors.Table, first: Array) -> None:
        self.table = table
        self.first = first  # the cursor before any token

    def n_fitting(self, ids: Array) -> int:
        """The length of the longest prefix that a chunk can begin with."""
        return cursors.follow(self.table, self.first.copy(), ids)[0]

    def cursor_after(self, ids: Array) -> Array:
        cursor = self.first.copy()
        position, misfit = cursors.follow(self.table, cursor, ids)
        if misfit:
            raise ValueError(f"position {position}: token {ids[position]} {_MISFITS[misfit]}")
        return cursor

    def mask(self, prefix: Array) -> Array:
        legal = np.zeros(len(self.table.tokens), bool)
        cursors.mark(self.table, self.cursor_after(prefix), legal)
        return legal
