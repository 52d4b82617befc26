"""Running kernels as Python, under NUMBA_DISABLE_JIT=1, with the results that they give when compiled.

Compiled code widens each integer that it reads to 64 bits, whereas NumPy computes in the array's own width.
So a kernel gets views that hand out Python integers. Those never wrap around, unless passed through `int64`.
"""

from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any, SupportsInt

import numpy as np


def as_uint64(value: SupportsInt) -> int:
    return int(value) % 2**64


def as_int64(value: SupportsInt) -> int:
    return (int(value) + 2**63) % 2**64 - 2**63


class _Record:
    """One element of a structured array. Writes go through to the array."""

    def __init__(self, fields: np.void) -> None:
        self.fields = fields

    def __getitem__(self, name: str) -> object:
        return _widened(self.fields[name])

    def __setitem__(self, name: str, value: int) -> None:
        self.fields[name] = value

    def __repr__(self) -> str:
        return repr(self.fields)


class _WideningArray(np.ndarray[Any, Any]):
    def __getitem__(self, index: Any) -> Any:
        return _widened(super().__getitem__(index))

    def __setitem__(self, index: Any, value: Any) -> None:
        if isinstance(value, _Record):
            value = value.fields
        super().__setitem__(index, value)

    def __iter__(self) -> Iterator[Any]:
        for index in range(len(self)):
            yield self[index]

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __str__(self) -> str:
        return str(np.asarray(self))


def _widened(value: object) -> object:
    if isinstance(value, np.integer | np.bool_):
        return value.item()
    if isinstance(value, np.void):
        return _Record(value)
    if type(value) is np.ndarray or isinstance(value, np.memmap):
        return value.view(_WideningArray)
    if isinstance(value, tuple):
        return tuple.__new__(type(value), map(_widened, value))  # a named tuple keeps its class
    return value


def interpreted(function: Callable[..., object]) -> Callable[..., object]:
    """Wrap a function so that it reads its arrays as compiled code does."""

    @wraps(function)
    def run(*arguments: object, **named: object) -> object:
        widened = {name: _widened(value) for name, value in named.items()}
        with np.errstate(all="ignore"):  # compiled code overflows to infinity in silence
            return function(*map(_widened, arguments), **widened)

    return run
