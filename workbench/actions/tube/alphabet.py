"""The atoms of the tube scheme, and how a stream spells a chunk with them.

move     goes up or down by some levels, and takes one step of the open track
name     opens a later track. The one that was open stays where it is, and so do any between the two.
end      closes the chunk, as a name would that came after the last
start    is a track's first step. A chunk that is given no start opens with one for each track, in turn.
carry    adds a power of two times `2 * reach` to the next move or start. Several come largest first.
digit    Some open a chunk that has another length than the fitted one, and state it.
escape   may follow those, and says that the chunk is written in full, as `quantizer.py` explains

So a stream says whose each move is, and a policy need not count. It loses little if it miscounts all the same: moves
beyond a track's last step are dropped. A robot with more tracks than there are names uses them again, in order.

A token is a run of starts, or a run of moves that may close with a name or the end. So it serves any dimension.

Formats 2 to 4 hold alphabets of moves, carries and the escape alone. In those each track is spelled to its last step,
and the next one follows at once.
"""

import math
from typing import NamedTuple

import numpy as np

from workbench.kernels.jit import inlined
from workbench.support.arrays import Array, frozen
from workbench.support.caching import cached_property
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_DIMENSIONS

HALF_WIDTH = 3  # An error bound is this many levels. Finer levels gained nothing, and coarser ones lost up to a tenth.
_START_SPACING = 2 * HALF_WIDTH
MAX_BOUNDS = 10**8  # A value may lie this far from zero and from its base. Further out, rounding breaks the bound.
MAX_ATOMS = 512  # Training makes no longer token.
START_KEYS, NAME_KEYS = 1 << 40, 1 << 41  # The keys of starts and names count from here, far above those of any move.
_MAX_REACH = 4096  # error bounds
_FINE_BOUNDS = 4  # Up to here every level has a move, and beyond it just enough have one to meet any tube.
MIN_REACH = 2 * _FINE_BOUNDS

MOVES, STARTS, CARRY, DIGIT, ESCAPE = range(5)
NO_NAME = -1
TOKEN = np.dtype(
    [
        ("kind", np.int32),  # A name or the end alone is of the kind MOVES.
        ("number", np.int32),  # its moves or starts, a carry's rank by size from 1, or a digit's value
        ("name", np.int32),  # the name that closes it, or NO_NAME. The end has the number after the last name's.
    ]
)


class Reaches(NamedTuple):
    """What the kernels need to know of an alphabet."""

    move: int  # the longest move, in levels
    start: int  # the furthest start, in levels, or 0 if there are none
    n_names: int
    least_carry_down: int  # the id of the least carry down. Larger carries have lower ids.
    least_carry_up: int  # the id of the least carry up. Larger carries have higher ids.


class Alphabet:
    """The atoms, which are the same for every robot. Carries and moves come first, by the levels that they add."""

    def __init__(self, reach: int, start_reach: int, n_names: int) -> None:
        """`reach` is the longest single move and `start_reach` the furthest start, in error bounds."""
        self.reach = _even("reach", reach, MIN_REACH, _MAX_REACH)
        self.n_names = whole_number("n_names", n_names, 0, MAX_DIMENSIONS)
        self.start_reach = _even("start_reach", start_reach, reach if start_reach else 0, _MAX_REACH if n_names else 0)
        self.n_lead_steps = int(start_reach > 0)  # the steps that starts spell
        self.n_carries = (2 * MAX_BOUNDS // reach).bit_length()  # the carries of one sign

        fine = np.arange(1, _FINE_BOUNDS * HALF_WIDTH)
        rising = np.concatenate([fine, np.arange(_FINE_BOUNDS, reach + 1, 2) * HALF_WIDTH]).tolist()
        moves = [-level for level in reversed(rising)] + [0] + rising
        carries = [(rank, reach * HALF_WIDTH << rank) for rank in range(1, self.n_carries + 1)]
        starts = range(-start_reach * HALF_WIDTH, start_reach * HALF_WIDTH + 1, _START_SPACING) if start_reach else ()
        atoms = [
            *((-level, (CARRY, rank, NO_NAME)) for rank, level in reversed(carries)),
            *((level, (MOVES, 1, NO_NAME)) for level in moves),
            *((level, (CARRY, rank, NO_NAME)) for rank, level in carries),
            (0, (ESCAPE, 0, NO_NAME)),
            *((level, (STARTS, 1, NO_NAME)) for level in starts),
            *((0, (MOVES, 0, name)) for name in range(n_names + 1) if n_names),
            *((0, (DIGIT, digit, NO_NAME)) for digit in range(10) if n_names),
        ]
        self.levels = frozen(np.array([level for level, _ in atoms], np.int64))  # the levels that each atom adds
        self.tokens = frozen(np.array([token for _, token in atoms], TOKEN))
        self.size = len(atoms)
        self.still = self.n_carries + len(rising)
        self.escape = 2 * self.still + 1
        self.digits = np.flatnonzero(self.tokens["kind"] == DIGIT).tolist()
        least_carries = self.n_carries - 1, self.n_carries + len(moves)
        self.reaches = Reaches(reach * HALF_WIDTH, start_reach * HALF_WIDTH, self.n_names, *least_carries)

    @cached_property
    def keys(self) -> Array:
        """The number by which the search knows each atom. Among those that merge, keys rise with the ids."""
        kinds, numbers, names = (self.tokens[field].astype(np.int64) for field in ("kind", "number", "name"))
        choices = [START_KEYS + self.levels, NAME_KEYS + names, numbers]
        return np.select([kinds == STARTS, names != NO_NAME, kinds == DIGIT], choices, self.levels)


@inlined
def nearest_start(level: float) -> int:
    return _START_SPACING * math.floor(level / _START_SPACING + 0.5)


def can_join(lefts: Array, rights: Array) -> Array:
    """Tell for each two tokens, as entries of TOKEN, whether they make a token."""
    kinds = lefts["kind"]
    return (kinds == rights["kind"]) & ((kinds == MOVES) | (kinds == STARTS)) & (lefts["name"] == NO_NAME)


def _even(name: str, value: int, low: int, high: int) -> int:
    if whole_number(name, value, low, high) % 2:
        raise ValueError(f"{name} is {value}, but must be even")
    return int(value)
