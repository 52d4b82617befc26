"""What stages ask of characters. `data` is uint8[bytes] or `bytes`, and places are offsets into it."""

from collections.abc import Iterator

import numpy as np
import regex

from workbench.kernels.jit import helper, inlined, int64, uint64
from workbench.kernels.utf8 import INVALID, char_start, decode_at
from workbench.support.arrays import Array

N_CODES = 0x110000

_ASSIGNED = ((0, 0x40000), (0xE0000, 0xE1000))  # the rest is unassigned or private


def codes_in(members: str) -> Array:
    """The code points that a class of the `regex` package holds, such as `[\\p{L}_]`."""
    return np.concatenate([np.zeros(0, np.int64), *_runs(members)])


def _runs(members: str) -> Iterator[Array]:
    for first, stop in _ASSIGNED:
        text = np.arange(first, stop, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
        for run in regex.finditer(f"{members}+", text):
            yield np.arange(first + run.start(), first + run.end())


@inlined
def look_up(table: Array, code: int) -> int:
    """A character's entry in a uint8 table by code point. It is 0 past the table's end, and for a stray byte."""
    if 0 <= code < len(table):
        return int64(table[uint64(code)])
    return 0


@helper
def decode_before(data: Array, low: int, end: int) -> tuple[int, int]:
    """The code point that ends at `end`, which is above `low`, and where it starts."""
    start = max(char_start(data, end), low)
    code, own_end = decode_at(data, start, end)
    if own_end != end:
        return int64(INVALID), end - 1
    return code, start


@helper
def _is_space(code: int) -> bool:
    """Unicode's White_Space."""
    if code < 0x1680:
        return 9 <= code <= 13 or code in (0x20, 0x85, 0xA0)
    return 0x2000 <= code <= 0x200A or code in (0x1680, 0x2028, 0x2029, 0x202F, 0x205F, 0x3000)


@helper
def after_spaces(data: Array, at: int, stop: int) -> int:
    """Where the white space ends that starts at `at`."""
    while at < stop:
        code, end = decode_at(data, at, stop)
        if not _is_space(code):
            break
        at = end
    return at


@helper
def before_spaces(data: Array, low: int, at: int) -> int:
    """Where the white space starts that ends at `at`."""
    while at > low:
        code, start = decode_before(data, low, at)
        if not _is_space(code):
            break
        at = start
    return at


@inlined
def char_end(data: Array, at: int, stop: int) -> int:
    return decode_at(data, at, stop)[1]
