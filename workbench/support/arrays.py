"""Arrays as kernels take them."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Dtypes are fixed where arrays enter a kernel, not in annotations.
Array = NDArray[Any]


def frozen(array: Array) -> Array:
    array.flags.writeable = False
    return array


def ends_of(lengths: Any) -> Array:
    """Return where each of some consecutive parts ends."""
    return np.cumsum(np.fromiter(lengths, np.int64))


def byte_array(data: bytes) -> Array:
    """View bytes as an array. It is always read-only, so that each kernel is compiled once."""
    return np.frombuffer(data, np.uint8)


def grown(array: Array, size: int) -> Array:
    """Return the array if it has this size, or else a larger copy that is padded with zeros."""
    if size <= len(array):
        return array
    larger = np.zeros(max(size, 2 * len(array)), array.dtype)
    larger[: len(array)] = array
    return larger


def joined(tokens: Sequence[bytes]) -> tuple[Array, Array]:
    return byte_array(b"".join(tokens)), ends_of(map(len, tokens))


def parted(data: Array, ends: Array) -> list[bytes]:
    """Cut the bytes at `ends`, which undoes `joined`."""
    whole = data.tobytes()
    return [whole[start:stop] for start, stop in pairwise([0, *ends.tolist()])]


def is_among(wanted: Array, known: Array) -> Array:
    """Do as `np.isin` does, which is several times slower on many large numbers."""
    if len(known) == 0:
        return np.zeros(len(wanted), bool)
    known = np.sort(known)
    return known[np.minimum(np.searchsorted(known, wanted), len(known) - 1)] == wanted
