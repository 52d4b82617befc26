"""The cells that each token covers: building them from rules, decoding with them, and masking with them.

Both schemes share this. A footprint is a run of (time, atom), in order of time and then of dimension,
so its first cell is the lowest of its root. A flat token differs in having to leave no gap.
While decoding, the active cells of a chunk are numbered row by row, as *places*.
"""

from typing import NamedTuple

import numpy as np

from workbench.kernels.jit import inlined, int64, kernel
from workbench.support.checks import Array

FITS, INACTIVE, OUT_OF_ORDER, OVERLAPS, TOO_LONG = range(5)
CELL = np.dtype([("time", np.int32), ("dim", np.int16), ("value", np.uint16)])


class Footprints(NamedTuple):
    cells: Array
    edges: Array  # token t has cells[edges[t]:edges[t + 1]]
    is_flat: bool


@kernel
def expand(footprints: Footprints, rules: Array) -> int:
    """Fill in the cells of merged tokens. Returns the rank of a rule whose parts overlap, or -1."""
    cells, edges = footprints.cells, footprints.edges
    for rank in range(len(rules)):
        left, right, offset = rules[rank]["left"], rules[rank]["right"], rules[rank]["offset"]
        one, other = edges[left], edges[right]
        if footprints.is_flat:
            last = cells[edges[left + 1] - 1]
            offset = last["time"] + (cells[other]["dim"] <= last["dim"])
        for at in range(edges[rules[rank]["id"]], edges[rules[rank]["id"] + 1]):
            lead = -1 if other == edges[right + 1] else 1
            if one < edges[left + 1] and other < edges[right + 1]:
                lead = (
                    (cells[one]["time"] - cells[other]["time"] - offset) * 65536
                    + cells[one]["dim"]
                    - cells[other]["dim"]
                )
            if lead == 0:
                return rank
            cells[at] = cells[one if lead < 0 else other]
            cells[at]["time"] += 0 if lead < 0 else offset
            one, other = one + (lead < 0), other + (lead > 0)
    return -1


@inlined
def _misfit(footprints: Footprints, token: int, columns: Array, width: int, owners: Array, cursor: int) -> int:
    """Why a token cannot go at the first uncovered place, or FITS. `columns` is -1 for inactive dimensions."""
    start = footprints.edges[token]
    for at in range(start, footprints.edges[token + 1]):
        column = columns[footprints.cells[at]["dim"]]
        place = cursor - cursor % width + footprints.cells[at]["time"] * width + column
        if column < 0:
            return INACTIVE
        if (at == start or footprints.is_flat) and place != cursor + at - start:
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
    """Decode streams, each into its own places up to `ends`. `owners` starts as -1, and gets positions in `ids`.

    Returns (misfit, position of the token), or (FITS, the first uncovered place).
    """
    position = cursor = int64(0)
    for stream in range(len(id_ends)):
        own = owners[: ends[stream]]
        while position < id_ends[stream]:
            misfit = _misfit(footprints, ids[position], columns, width, own, cursor)
            if misfit != FITS:
                return misfit, position
            for cell in footprints.cells[footprints.edges[ids[position]] : footprints.edges[ids[position] + 1]]:
                at = cursor - cursor % width + cell["time"] * width + columns[cell["dim"]]
                owners[at], values[at] = position, cell["value"]
            while cursor < len(own) and own[cursor] >= 0:
                cursor += 1
            position += 1
    return FITS, cursor


@kernel
def mark_legal(footprints: Footprints, columns: Array, width: int, owners: Array, cursor: int, legal: Array) -> None:
    dim = 0
    while columns[dim] != cursor % width:
        dim += 1
    for token in range(len(legal)):
        starts_here = footprints.cells[footprints.edges[token]]["dim"] == dim
        legal[token] = starts_here and _misfit(footprints, token, columns, width, owners, cursor) == FITS
