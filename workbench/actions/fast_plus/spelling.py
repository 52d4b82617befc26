"""How FAST+ spells coefficients: each as one character, in UTF-8, whose bytes are the atoms.

A coefficient's *code* is the number of its character, which is the coefficient less `min_token`.
"""

import sys
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from workbench.actions.cells.vocabulary import with_repeats_counted
from workbench.support.arrays import Array, byte_array
from workbench.support.checks import whole_number
from workbench.support.messages import ConfigError
from workbench.text.pipeline.gpt2_alphabet import BYTE_OF_CHAR

_SURROGATES = range(0xD800, 0xE000)  # These are no characters.
_LOOSE_BYTES = range(0xDC80, 0xDD00)  # what "surrogateescape" makes of a byte that is no whole character
_CONTINUATIONS = range(0x80, 0xC0)
_LEADS = (  # the first bytes of the characters of 2, 3 and 4 bytes, and their codes
    (range(0xC2, 0xE0), range(0x80, 0x800)),
    (range(0xE0, 0xF0), range(0x800, 0x10000)),
    (range(0xF0, 0xF5), range(0x10000, sys.maxunicode + 1)),
)


class Spelling:
    """An alphabet, which has each atom as `tokenizer.json` writes it, and the coefficient of the code zero.

    FAST's fitting leaves out the bytes that it never saw. It also adds atoms that are whole characters, and no bytes
    in GPT-2's spelling. Encoding never gives those, but they decode.
    """

    def __init__(self, alphabet: Iterable[str], min_token: int) -> None:
        self.alphabet = list(alphabet)
        self.min_token = whole_number("min_token", min_token, -sys.maxunicode, sys.maxunicode, ConfigError)
        if any(not isinstance(atom, str) or len(atom) != 1 for atom in self.alphabet):
            raise ConfigError("each token that no merge makes must be one character")
        self.atom_of_byte = np.full(256, -1, np.int32)
        self.atom_bytes = [char.encode() for char in self.alphabet]
        for atom, char in enumerate(self.alphabet):
            if (byte := BYTE_OF_CHAR.get(char)) is not None:
                self.atom_of_byte[byte] = atom
                self.atom_bytes[atom] = bytes([byte])
        self._n_unbroken = self._count_unbroken()

    def _count_unbroken(self) -> int:
        """Count some codes from zero on that can all be written, so that usual chunks need no search."""
        lacking = np.flatnonzero(self.atom_of_byte < 0)
        return min(int(lacking[0]), _CONTINUATIONS.start) if len(lacking) else _SURROGATES.start

    @cached_property
    def _is_writable(self) -> Array:
        """Whether the alphabet has all the bytes of each code's character."""
        codes = np.delete(np.arange(sys.maxunicode + 1), _SURROGATES)
        data = utf8_of(codes)
        is_writable = np.zeros(sys.maxunicode + 1, bool)
        is_writable[codes] = np.logical_and.reduceat(self.atom_of_byte[data] >= 0, np.flatnonzero(begins_char(data)))
        if not is_writable.any():
            raise ConfigError("the alphabet has the bytes of no character")
        return is_writable

    def nearest_codes(self, wanted: Array) -> Array:
        """Return the codes that can be written for some whole floats. Those below zero are clamped, as in FAST."""
        codes = np.fmin(np.maximum(wanted, 0), sys.maxunicode).astype(np.int32)  # What overflowed to NaN is too large.
        if codes.max() < self._n_unbroken or self._is_writable.take(codes).all():
            return codes
        writable = np.flatnonzero(self._is_writable)
        return writable[np.searchsorted((writable[:-1] + writable[1:]) / 2, codes)]

    def bytes_of(self, atoms: Array) -> bytes:
        return b"".join(map(self.atom_bytes.__getitem__, atoms.tolist()))

    def coefficients(self, data: bytes) -> Array:
        """Return the coefficients of a whole stream's bytes. Raise unless those are whole characters."""
        try:
            return np.frombuffer(data.decode().encode("utf-32-le"), "<i4") + self.min_token
        except UnicodeDecodeError as error:
            n_whole = len(data[: error.start].decode())
            raise ValueError(f"the bytes of coefficient {n_whole} are cut or out of order") from None

    def parts(self, data: bytes) -> list[int | bytes]:
        """Return a token's coefficients, and one by one any bytes of those that it shares with its neighbours."""
        codes = map(ord, data.decode(errors="surrogateescape"))
        return [bytes([code & 0xFF]) if code in _LOOSE_BYTES else code + self.min_token for code in codes]

    def label(self, data: bytes) -> str:
        words = [str(part) if isinstance(part, int) else self._byte_label(*part) for part in self.parts(data)]
        return ",".join(with_repeats_counted(words))

    def _byte_label(self, byte: int) -> str:
        """A coefficient's first byte gives a range, and each further one picks one of its 64 parts."""
        if byte in _CONTINUATIONS:
            return f"[#{byte - _CONTINUATIONS.start}]"
        for n_further, (leads, codes) in enumerate(_LEADS, 1):
            if byte in leads:
                size = len(_CONTINUATIONS) ** n_further
                first = (byte & 0x3F >> n_further) * size
                least, greatest = max(first, codes[0]), min(first + size - 1, codes[-1])
                return f"[{least + self.min_token}…{greatest + self.min_token}]"
        return f"[byte {byte}]"


def utf8_of(codes: Array) -> Array:
    """Return the bytes of the characters that have these codes."""
    return byte_array(codes.astype("<u4").tobytes().decode("utf-32-le").encode())


def begins_char(data: Array) -> Array:
    return data & 0xC0 != _CONTINUATIONS.start
