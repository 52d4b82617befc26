"""The atoms of the tube scheme. They are the same for every dimension of every robot.

move     goes up or down by some levels, and takes one place
carry    adds a power of two times `2 * reach` to the next move, and takes no place. Several come largest first.
escape   may only open a stream, and says that the chunk is written in full: see `Tracks`

Ids rise with the levels that atoms add, and the escape is last. Only moves are merged.
"""

import numpy as np

from workbench.actions.tube.search import HALF_WIDTH
from workbench.support.arrays import frozen
from workbench.support.checks import whole_number

MAX_BOUNDS = 10**8  # how far a value may lie from zero and from its base; beyond it, rounding would break the bound
MAX_REACH = 4096  # in error bounds
_FINE_BOUNDS = 4  # up to here every level has a move, and beyond it just enough to meet any tube


class Alphabet:
    def __init__(self, reach: int) -> None:
        """`reach` is the longest single move, in error bounds."""
        self.reach = whole_number("reach", reach, 2 * _FINE_BOUNDS, MAX_REACH)
        if reach % 2:
            raise ValueError(f"reach is {reach}, but must be even")
        fine = np.arange(1, _FINE_BOUNDS * HALF_WIDTH)
        coarse = np.arange(_FINE_BOUNDS, reach + 1, 2) * HALF_WIDTH
        self.n_carries = (2 * MAX_BOUNDS // reach).bit_length()  # of one sign
        carries = 2 * reach * HALF_WIDTH << np.arange(self.n_carries, dtype=np.int64)
        rising = np.concatenate([fine, coarse, carries])
        self.levels = frozen(np.concatenate([-rising[::-1], [0], rising, [0]]))  # by atom, what it adds
        self.size = len(self.levels)
        self.still = len(rising)
        self.escape = self.size - 1
        self.moves = range(self.n_carries, self.escape - self.n_carries)
        ranks = np.zeros(self.size, np.int64)
        ranks[: self.moves.start] = np.arange(self.n_carries, 0, -1)
        ranks[self.moves.stop :] = np.arange(1, self.n_carries + 2)
        self.ranks = frozen(ranks)  # by atom: 0 for a move, from 1 for carries by size, and highest for the escape
