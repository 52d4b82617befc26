"""Encoding a corpus to a file, as a person asks for it and is told of it."""

from pathlib import Path

import numpy as np

from workbench.text.token_files import offsets_path


# TEMPORARY
def describe_ids(path: Path) -> str:
    """What `encode_to_file` wrote."""
    offsets = np.load(offsets_path(path), mmap_mode="r")
    n_ids = int(offsets[-1])
    kind = f" as uint{8 * path.stat().st_size // n_ids}" if n_ids else ""
    documents = "1 document" if len(offsets) == 2 else f"{len(offsets) - 1:,} documents"
    return f"Wrote {n_ids:,} ids{kind} to {path}, and the offsets of {documents} to {offsets_path(path).name}"
