"""The cells that each token covers: building them from rules, and decoding with them.

Both schemes share this. A footprint is a run of (time, atom), in order of time and then of dimension,
so its first cell is the lowest of its root. A flat token differs in having to leave no gap.
While decoding, the active cells of a chunk are numbered row by row, as *places*.

columns  [dimensions]  each one's place within a row, or -1 if it is inactive
width                  how many dimensions are active
owners   [places]      the position of the token that covers each, or -1
cursor                 the first uncovered place
"""

from typing import NamedTuple

import numpy as np

from workbench.kernels.jit import inlined, int64, kernel
from workbench.support.arrays import Array

FITS, INACTIVE, OUT_OF_ORDER, OVERLAPS, TOO_LONG = range(5)
CELL = np.dtype([("time", np.int32), ("dim", np.int16), ("value", np.uint16)])  # time is in steps from the root
_ABOVE_ANY_DIM = 1 << 16


class Footprints(NamedTuple):
    cells: Array  # CELL[the cells of all tokens]
    edges: Array  # int64[tokens + 1]: token t has cells[edges[t]:edges[t + 1]]
    is_flat: bool


@kernel
def expand(footprints: Footprints, rules: Array) -> int:
    """Fill in the cells of merged tokens. Returns the rank of a rule whose parts overlap, or -1."""
    cells = footprints.cells
    edges = footprints.edges
    for rank in range(len(rules)):
        rule = rules[rank]
        left, left_stop = edges[rule["left"]], edges[rule["left"] + 1]
        right, right_stop = edges[rule["right"]], edges[rule["right"] + 1]
        offset = rule["offset"]
        if footprints.is_flat:
            last = cells[left_stop - 1]
            starts_new_step = cells[right]["dim"] <= last["dim"]
            offset = last["time"] + starts_new_step
        for at in range(edges[rule["id"]], edges[rule["id"] + 1]):
            if right == right_stop:
                order = -1  # negative if the left part's next cell comes first
            elif left == left_stop:
                order = 1
            else:
                steps_apart = cells[left]["time"] - cells[right]["time"] - offset
                dims_apart = cells[left]["dim"] - cells[right]["dim"]
                order = steps_apart * _ABOVE_ANY_DIM + dims_apart
            if order == 0:
                return rank
            if order < 0:
                cells[at] = cells[left]
                left += 1
            else:
                cells[at] = cells[right]
                cells[at]["time"] += offset
                right += 1
    return -1


@inlined
def _misfit(footprints: Footprints, token: int, columns: Array, width: int, owners: Array, cursor: int) -> int:
    """Why a token cannot go at the cursor, or FITS."""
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
def place(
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

    `ids` has the streams, joined. By stream, `id_ends` counts ids and `ends` counts places.
    Returns (misfit, position of the token in `ids`), or (FITS, the first uncovered place).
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
