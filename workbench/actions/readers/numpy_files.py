"""`.npy` and `.npz` files."""

from pathlib import Path

import numpy as np

from workbench.actions.readers.arrays import from_named_arrays
from workbench.actions.readers.episode_groups import UNNAMED
from workbench.actions.readers.recording import Recording, Request
from workbench.files.stored_arrays import StoredNpz, in_memory, open_arrays


def read_numpy(path: Path, request: Request) -> Recording:
    """A single array, an array per episode, or an array per column."""
    with open_arrays(path) as loaded:
        if not isinstance(loaded, np.ndarray):
            return from_named_arrays(path, StoredNpz(loaded), request)
        if request.column is not None:
            raise ValueError(f"{path} is a single array, so it has no column {request.column!r}; leave column= out")
        return from_named_arrays(path, {UNNAMED: in_memory(loaded)}, request)
