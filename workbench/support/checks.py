"""The stated limits, and the checks that enforce them before any kernel runs."""

from collections.abc import Collection
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Dtypes are fixed where arrays enter a kernel, not in annotations.
Array = NDArray[Any]

MAX_VOCAB_SIZE = 2_000_000  # ids and ranks are packed in 21 bits
MAX_VOCAB_ATOMS = 2**27  # all tokens of a vocabulary, expanded
MAX_TRAINING_ATOMS = 500_000_000  # positions and pairs are numbered in 31 bits
MAX_COUNT = 2**61
MAX_BINS = 65_536
MAX_DIMENSIONS = 4_096
MAX_SET_DIMENSIONS = 63
MAX_LOOKAHEAD = 65_536
MAX_HORIZON = 1_000_000
MAX_PATTERN_REPEATS = 100_000  # compiling a split pattern writes its counted repeats out
MAX_FILE_BYTES = 2**28  # a tokenizer's file; corpora have no limit


class ConfigError(ValueError):
    """A tokenizer's definition or file is broken, inconsistent or past a limit."""


def whole_number(name: str, value: Any, low: int, high: int, error: type[ValueError] = ValueError) -> int:
    """Return `value` as an int within `low`..`high`. Booleans and floats are refused, NumPy integers are not."""
    if type(value) is not int and (isinstance(value, bool) or not isinstance(value, Integral)):
        raise error(f"{name} must be a whole number, not {value!r:.60}")
    if not low <= int(value) <= high:
        raise error(f"{name} is {int(value):,}, outside {low:,}–{high:,}")
    return int(value)


def one_of(name: str, value: Any, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} is {value!r:.60}; choose one of {', '.join(options)}")
    return value


def check_vocab_atoms(n_atoms: int, place: str) -> None:
    if n_atoms > MAX_VOCAB_ATOMS:
        raise ConfigError(f"{place}: the tokens expand to more than the limit of {MAX_VOCAB_ATOMS:,} atoms")


def id_list(ids: Any) -> list[int]:
    """Token ids from a list, array or tensor, as Python ints."""
    values = ids.tolist() if hasattr(ids, "tolist") else ids
    if isinstance(values, str | bytes) or not hasattr(values, "__iter__"):
        raise ValueError(f"expected a sequence of token ids, not {ids!r:.60}")
    values = list(values)
    if set(map(type, values)) <= {int}:
        return values
    values = [id.tolist() if hasattr(id, "tolist") else id for id in values]  # such as the elements of a tensor
    return [whole_number(f"the id at position {at}", id, -(2**62), 2**62) for at, id in enumerate(values)]


def frozen(array: Array) -> Array:
    array.flags.writeable = False
    return array


def ends_of(lengths: Any) -> Array:
    """Where each of some consecutive parts ends."""
    return np.cumsum(np.fromiter(lengths, np.int64))
