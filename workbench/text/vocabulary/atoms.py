"""The kernel that turns the bytes of pieces into atoms."""

from workbench.kernels.jit import int64, kernel
from workbench.kernels.utf8 import decode_at
from workbench.support.arrays import Array


@kernel
def to_atoms(data: Array, ends: Array, byte_ids: Array, char_ids: Array, whole_ids: Array, atoms: Array) -> int:
    """Fills in `atoms`. Returns their number, or -1 - byte for a byte that has no id.

    data       uint8[bytes]   the pieces, joined
    ends       int64[pieces]  updated from bytes to atoms
    byte_ids   int32[256]     here and below, -1 means no id
    char_ids   int32          by code point, as far as the last admitted character
    whole_ids  int32[pieces]  for pieces that are read as one token; or empty
    atoms      int32[bytes]
    """
    at = int64(0)
    n_atoms = 0
    for piece in range(len(ends)):
        stop = ends[piece]
        while at < stop:
            id = -1
            end = stop
            if len(whole_ids) and whole_ids[piece] >= 0:
                id = whole_ids[piece]
            elif len(char_ids) and data[at] >= 0xC2:
                code, end = decode_at(data, at, stop)
                if 0 <= code < len(char_ids):
                    id = char_ids[code]
            if id < 0:
                id = byte_ids[data[at]]
                end = at + 1
            if id < 0:
                return -1 - int64(data[at])
            atoms[n_atoms] = id
            n_atoms += 1
            at = end
        ends[piece] = n_atoms
    return n_atoms
