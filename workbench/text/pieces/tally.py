"""Adding up pieces in compiled code.

`data` is uint8[bytes], the pieces joined. `ends` (in bytes) and `counts` are int64[pieces].
"""

import numpy as np

from workbench.kernels.hashing import stir
from workbench.kernels.jit import int64, kernel, uint64
from workbench.kernels.piece_table import PieceTable
from workbench.support.arrays import Array, grown


@kernel
def _count_each(counts: Array, numbers: Array) -> None:
    for number in numbers:
        counts[uint64(number)] += 1


@kernel
def fingerprint(data: Array, ends: Array, counts: Array) -> int:
    """A signed 64-bit sum over pieces, so their order does not matter. Saved runs hold it: it must never change."""
    total = 0
    start = 0
    for piece in range(len(ends)):
        stop = ends[piece]
        value = stop - start
        for at in range(start, stop):
            value = stir(value + int64(data[uint64(at)]) + 1)
        total = int64(total + stir(value) * counts[piece])
        start = stop
    return total


class Tally:
    """Counts under construction."""

    def __init__(self) -> None:
        self.table = PieceTable()
        self.counts = np.zeros(0, np.int64)  # by the table's numbers, with room to spare

    def add(self, data: Array, ends: Array, counts: Array | None = None) -> None:
        """Without `counts`, each piece counts once."""
        numbers = self.table.number(data, ends)
        self.counts = grown(self.counts, self.table.size)
        if counts is None:
            _count_each(self.counts, numbers)
        else:
            np.add.at(self.counts, numbers, counts)

    def result(self) -> tuple[Array, Array, Array]:
        """`data`, `ends` and `counts` of the distinct pieces."""
        data, ends = self.table.pieces()
        return data, ends, self.counts[: self.table.size]
