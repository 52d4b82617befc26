"""Gathering weighted sequences, a part at a time, in the array that training then works in."""

import numpy as np

from workbench.kernels.jit import kernel, uint64
from workbench.support.arrays import Array, grown
from workbench.support.limits import MAX_TRAINING_ATOMS


class Sequences:
    """Weighted sequences, gathered a part at a time in the array that one engine then takes over.

    Sequences of a single atom hold no pair, and are only counted.

    cells    int32: a spare cell, then the atoms. The last of each sequence is stored as `~atom`.
    runs     by part, (ends, weights) of the stretches of cells that have one weight
    """

    def __init__(self, room: int = 0) -> None:
        """`room` is a guess at the number of atoms. It costs memory only as it is used."""
        self.cells = np.zeros(min(room, MAX_TRAINING_ATOMS) + 1, np.int32)
        self.n_cells = 1
        self.runs: list[tuple[Array, Array]] = [(np.zeros(0, np.int64), np.zeros(0, np.int64))]
        self.n_weighted_atoms = 0

    def add(self, atoms: Array, ends: Array, weights: Array) -> None:
        """`atoms` has some sequences of integers, joined. `ends` (in atoms) and `weights` are int64[sequences]."""
        lengths = np.diff(ends, prepend=0)
        self.n_weighted_atoms += int(np.dot(lengths, weights))
        # A radix sort, which leaves the few heaviest sequences unsorted: each is then a run of its own.
        order = np.argsort(np.minimum(weights, 0xFFFF).astype(np.uint16), kind="stable")
        order = order[lengths[order] > 1]
        cell_ends = self.n_cells + np.cumsum(lengths[order])
        n_cells = int(cell_ends.max(initial=self.n_cells))
        if n_cells - 1 > MAX_TRAINING_ATOMS:
            raise ValueError(
                f"the distinct sequences hold {n_cells - 1:,} atoms or more, and the limit is "
                f"{MAX_TRAINING_ATOMS:,}; train on a part of the corpus"
            )
        self.cells = grown(self.cells, n_cells)
        _append(self.cells[self.n_cells :], atoms, ends, order)
        run_lasts = np.flatnonzero(np.diff(weights[order], append=0))
        self.runs.append((cell_ends[run_lasts], weights[order[run_lasts]]))
        self.n_cells = n_cells


@kernel
def _append(cells: Array, atoms: Array, ends: Array, order: Array) -> None:
    position = 0
    for sequence in order:
        for at in range(ends[sequence - 1] if sequence else 0, ends[sequence]):
            cells[uint64(position)] = atoms[uint64(at)]
            position += 1
        cells[position - 1] = ~cells[position - 1]
