"""How FAST+ spells coefficients: each as one character, in UTF-8, whose bytes are the atoms.

A coefficient's *code* is the number of its character, which is the coefficient less `min_token`.
"""

import sys
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from workbench.actions.cells.vocabulary import with_repeats_counted
from workbench.support.arrays import Array, byte_array
from workbench.support.caching import cached_property
from workbench.support.checks import whole_number
from workbench.support.messages import ConfigError
from workbench.text.pipeline.gpt2_alphabet import BYTE_OF_CHAR

CODES = range(sys.maxunicode + 1)
CONTINUATIONS = range(0x80, 0xC0)  # the bytes of a character after its first
_SURROGATES = range(0xD800, 0xE000)  # These are no characters.
_FIRST_OF_SURROGATES = 0xED  # They would be the upper half of what this byte begins.
_LOOSE_BYTES = range(0xDC80, 0xDD00)  # what "surrogateescape" makes of a byte that is no whole character
_FORMS = (  # for characters of 1, 2, 3 and 4 bytes: the byte from which their first ones count, and their codes
    (0x00, range(0x80)),
    (0xC0, range(0x80, 0x800)),
    (0xE0, range(0x800, 0x10000)),
    (0xF0, range(0x10000, CODES.stop)),
)


class Opening(NamedTuple):
    """What the bytes of a character so far leave open."""

    n_further: int  # bytes
    first: int  # the code that it has if those are all the lowest
    codes: range  # those that it may still have

    @classmethod
    def by(cls, byte: int, allowed: range = CODES) -> "Opening":
        """Begin a character with a byte, which leaves no code if it begins none of the allowed ones."""
        n_further = sum(byte >= lowest for lowest, _ in _FORMS) - 1
        lowest, of_form = _FORMS[n_further]
        first = (byte - lowest) * len(CONTINUATIONS) ** n_further
        no_surrogates = range(_SURROGATES.start) if byte == _FIRST_OF_SURROGATES else CODES
        return cls._within(n_further, first, allowed, of_form, no_surrogates)

    def then(self, byte: int) -> "Opening":
        """Go on with a continuation byte, which picks one of 64 parts."""
        part = len(CONTINUATIONS) ** (self.n_further - 1)
        return self._within(self.n_further - 1, self.first + (byte - CONTINUATIONS.start) * part, self.codes)

    @classmethod
    def _within(cls, n_further: int, first: int, *limits: range) -> "Opening":
        ranges = range(first, first + len(CONTINUATIONS) ** n_further), *limits
        return cls(n_further, first, range(max(own.start for own in ranges), min(own.stop for own in ranges)))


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
        """Count some codes from zero on that can all be written, so that usual chunks need no table."""
        lacking = np.flatnonzero(self.atom_of_byte < 0)
        return min(int(lacking[0]), CONTINUATIONS.start) if len(lacking) else _SURROGATES.start

    @cached_property
    def _nearest(self) -> Array:
        """For each code, the nearest one whose character the alphabet has all the bytes of."""
        characters = np.delete(np.arange(len(CODES), dtype=np.int32), _SURROGATES)
        data = utf8_of(characters)
        writable = characters[np.logical_and.reduceat(self.atom_of_byte[data] >= 0, np.flatnonzero(begins_char(data)))]
        if not len(writable):
            raise ConfigError("the alphabet has the bytes of no character")
        return writable[np.searchsorted((writable[:-1] + writable[1:]) / 2, np.arange(len(CODES)))]

    def nearest_codes(self, wanted: Array) -> Array:
        """Return the codes that can be written for some whole floats. Those below zero are clamped, as in FAST."""
        codes = np.fmin(np.maximum(wanted, 0), sys.maxunicode).astype(np.int32)  # What overflowed to NaN is too large.
        return codes if codes.max() < self._n_unbroken else self._nearest.take(codes)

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
        if byte in CONTINUATIONS:
            return f"[+{byte - CONTINUATIONS.start}]"
        codes = Opening.by(byte).codes
        return f"[{codes[0] + self.min_token}…{codes[-1] + self.min_token}]" if codes else f"[byte {byte}]"


def utf8_of(codes: Array) -> Array:
    """Return the bytes of the characters that have these codes."""
    return byte_array(codes.astype("<u4").tobytes().decode("utf-32-le").encode())


def begins_char(data: Array) -> Array:
    return data & 0xC0 != CONTINUATIONS.start
