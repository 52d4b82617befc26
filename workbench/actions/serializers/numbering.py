"""The kernel that checks cells and numbers them as atoms."""

from workbench.kernels.jit import kernel
from workbench.support.arrays import Array

ABSENT = -1


@kernel
def to_atoms(cells: Array, ends: Array, first_atoms: Array, atoms: Array) -> int:
    """Fill `atoms` from `cells`, both `[steps, dimensions]`. Returns the flat index of the first bad cell, or -1.

    `ends` are the rows where episodes end. Dimension d has the atoms from `first_atoms[d]` to `first_atoms[d + 1]`.
    """
    n_dims = cells.shape[1]
    start = 0
    for stop in ends:
        for row in range(start, stop):
            n_active = 0
            for dim in range(n_dims):
                cell = cells[row, dim]
                n_bins = first_atoms[dim + 1] - first_atoms[dim]
                is_absent = cell == ABSENT
                began_absent = cells[start, dim] == ABSENT
                if not ABSENT <= cell < n_bins or is_absent != began_absent:
                    return row * n_dims + dim
                if is_absent:
                    atoms[row, dim] = ABSENT
                else:
                    atoms[row, dim] = first_atoms[dim] + cell
                    n_active += 1
            if n_active == 0:
                return row * n_dims
        start = stop
    return -1
