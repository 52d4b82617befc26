"""The kernels that turn the bytes of pieces into atoms, which is the step before merging.

`to_atoms` serves a plain alphabet. `to_spelled_atoms` serves one with characters, affixes, byte pieces or an unknown
token. It does what tokenizers does, down to letting byte pieces overtake an unknown token that is still open.
"""

from typing import NamedTuple

import numpy as np

from workbench.kernels.jit import helper, inlined, int64, kernel, uint64
from workbench.kernels.utf8 import decode_at
from workbench.support.arrays import Array
from workbench.text.vocabulary import TextVocabulary


@kernel
def to_atoms(data: Array, ends: Array, byte_ids: Array, char_ids: Array, whole_ids: Array, atoms: Array) -> int:
    """Fill in `atoms`. Return their number, or -1 - byte for a byte that has no id. An id of -1 means none.

    data       uint8[bytes]   the pieces, joined
    ends       int64[pieces]  where each piece ends, updated from bytes to atoms
    byte_ids   int32[256]     the id of each byte
    char_ids   int32          the id of each code point, as far as the last admitted character
    whole_ids  int32[pieces]  the id of each piece that is read as one token; may be empty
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


class AtomTables(NamedTuple):
    """An alphabet as `to_spelled_atoms` reads it. A unit is a byte or a code point. Ids are int32, or -1 for none."""

    ids: Array  # [rows, units]; row 0 is for a unit with no affix
    prefix_row: int  # These two rows add up for a unit that has both affixes.
    suffix_row: int
    byte_pieces: Array  # [256]
    prefix_pieces: Array  # the prefix in byte pieces, since a unit falls back with its affixes
    suffix_pieces: Array
    unknown: int
    fuses_unknown: bool
    is_byte_level: bool

    @classmethod
    def of(cls, vocabulary: TextVocabulary) -> "AtomTables":
        alphabet = vocabulary.alphabet
        prefix = alphabet.token(alphabet.prefix)
        suffix = alphabet.token(alphabet.suffix)
        rows = [(before, after) for after in dict.fromkeys([b"", suffix]) for before in dict.fromkeys([b"", prefix])]
        found = [_unit_ids(vocabulary, *affixes) for affixes in rows]
        ids = np.full((len(rows), max(max(row, default=0) for row in found) + 1), -1, np.int32)
        for row, own in zip(ids, found, strict=True):
            row[list(own)] = list(own.values())
        byte_pieces = np.full(256, -1, np.int32) if alphabet.is_byte_level else vocabulary.byte_ids
        return cls(
            ids=ids,
            prefix_row=rows.index((prefix, b"")),
            suffix_row=rows.index((b"", suffix)),
            byte_pieces=byte_pieces,
            prefix_pieces=byte_pieces[list(prefix)],
            suffix_pieces=byte_pieces[list(suffix)],
            unknown=-1 if vocabulary.unknown_id is None else vocabulary.unknown_id,
            fuses_unknown=alphabet.fuses_unknown,
            is_byte_level=alphabet.is_byte_level,
        )

    @property
    def atoms_per_byte(self) -> int:
        """The most atoms that one byte of text can become."""
        return 1 + int((self.prefix_pieces >= 0).sum() + (self.suffix_pieces >= 0).sum())


def _unit_ids(vocabulary: TextVocabulary, prefix: bytes, suffix: bytes) -> dict[int, int]:
    """Return, by unit, the id of the token that is this unit between these affixes."""
    encoding = "latin-1" if vocabulary.alphabet.is_byte_level else "utf-8"
    longest = len(prefix) + 4 + len(suffix)
    ids = {}
    for id, token in vocabulary.tokens.items():
        if len(token) <= longest and token.startswith(prefix) and token.endswith(suffix):
            unit = token[len(prefix) : len(token) - len(suffix)].decode(encoding)
            if len(unit) == 1:
                ids[ord(unit)] = id
    return ids


@inlined
def _put(atoms: Array, spans: Array, n_atoms: int, id: int, start: int, stop: int) -> int:
    atoms[uint64(n_atoms)] = id
    if len(spans):
        spans[n_atoms, 0] = start
        spans[n_atoms, 1] = stop
    return n_atoms + 1


@helper
def _fall_back(
    data: Array,
    start: int,
    stop: int,
    before: Array,
    after: Array,
    tables: AtomTables,
    atoms: Array,
    spans: Array,
    n: int,
) -> int:
    """Spell one character in byte pieces, after `n` atoms. Return the new number, or `n` if a piece is lacking."""
    n_atoms = n
    for at in range(start - len(before), stop + len(after)):
        if at < start:
            id = before[at - start + len(before)]
        elif at < stop:
            id = tables.byte_pieces[data[at]]
        else:
            id = after[at - stop]
        if id < 0:
            return n
        byte = min(max(at, start), stop - 1)
        n_atoms = _put(atoms, spans, n_atoms, id, byte, byte + 1)
    return n_atoms


@kernel
def to_spelled_atoms(
    data: Array, ends: Array, tables: AtomTables, whole_ids: Array, atoms: Array, spans: Array
) -> tuple[int, int]:
    """Fill in `atoms` and `spans`. Return their number, and where the first unit is that was dropped, or -1.

    data       uint8[bytes]     the pieces, joined
    ends       int64[pieces]    where each piece ends, updated from bytes to atoms
    whole_ids  int32[pieces]    the id of each piece that is read as one token; may be empty
    atoms      int32[bytes * atoms_per_byte]
    spans      int64[atoms, 2]  the bytes that each atom stands for; may be empty
    """
    at = int64(0)
    n_atoms = int64(0)
    first_dropped = -1
    for piece in range(len(ends)):
        start = at
        stop = ends[piece]
        if len(whole_ids) and whole_ids[piece] >= 0:
            n_atoms = _put(atoms, spans, n_atoms, whole_ids[piece], start, stop)
            at = stop
        unknown_start = unknown_stop = at  # the span of an unknown token that is still open
        while at < stop:
            unit, end = (int64(data[at]), at + 1) if tables.is_byte_level else decode_at(data, at, stop)
            row = tables.prefix_row * (at > start) + tables.suffix_row * (end == stop)
            id = tables.ids[uint64(row), uint64(unit)] if 0 <= unit < tables.ids.shape[1] else -1
            n_before = n_atoms
            if id < 0:
                before = tables.prefix_pieces[: len(tables.prefix_pieces) * (at > start)]
                after = tables.suffix_pieces[: len(tables.suffix_pieces) * (end == stop)]
                n_atoms = _fall_back(data, at, end, before, after, tables, atoms, spans, n_atoms)
            if n_atoms == n_before:
                if unknown_start < unknown_stop and (id >= 0 or not tables.fuses_unknown):
                    n_atoms = _put(atoms, spans, n_atoms, tables.unknown, unknown_start, unknown_stop)
                    unknown_start = unknown_stop
                if id >= 0:
                    n_atoms = _put(atoms, spans, n_atoms, id, at, end)
                elif tables.unknown >= 0:
                    unknown_start = at if unknown_start == unknown_stop else unknown_start
                    unknown_stop = end
                elif first_dropped < 0:
                    first_dropped = at
            at = end
        if unknown_start < unknown_stop:
            n_atoms = _put(atoms, spans, n_atoms, tables.unknown, unknown_start, unknown_stop)
        ends[piece] = n_atoms
    return n_atoms, first_dropped
