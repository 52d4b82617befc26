"""The UTF-8 decoder that kernels share. `data` is uint8[bytes], or `bytes`."""

from workbench.kernels.jit import inlined, int64, uint64
from workbench.support.arrays import Array

INVALID = -1


@inlined
def decode_at(data: Array, at: int, stop: int) -> tuple[int, int]:
    """Return the code point at `at`, which is before `stop`, and where it ends.

    A byte that starts no character within `stop` gives INVALID, and ends after itself.
    An encoded surrogate is a character, as with Python's "surrogatepass".
    """
    lead = int64(data[uint64(at)])
    if lead < 0x80:
        return lead, at + 1
    width = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    end = at + width
    if lead < 0xC2 or lead > 0xF4 or end > stop:
        return INVALID, at + 1
    code = lead & (0x7F >> width)
    for tail in range(at + 1, end):
        byte = int64(data[uint64(tail)])
        if byte & 0xC0 != 0x80:
            return INVALID, at + 1
        code = code << 6 | byte & 0x3F
    if width == 3 and code < 0x800:
        return INVALID, at + 1
    if width == 4 and (code < 0x10000 or code > 0x10FFFF):
        return INVALID, at + 1
    return code, end


@inlined
def char_start(data: Array, end: int) -> int:
    """Return where the character starts that ends at `end`, in valid UTF-8."""
    start = end - 1
    while start > 0 and data[start] & 0xC0 == 0x80:
        start -= 1
    return start
