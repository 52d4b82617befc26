"""From pieces to ids."""

import numpy as np

from workbench.core.merges import ADMIT
from workbench.kernels.jit import copy_16_bytes, inlined, int64, kernel, prefetch, uint64
from workbench.kernels.pair_encoding import RankedRules
from workbench.kernels.piece_table import PieceTable, grown
from workbench.support.checks import Array, ends_of
from workbench.text.pipeline.splitting import byte_array
from workbench.text.vocabulary.table import Vocabulary

NO_IDS = np.zeros(0, np.int32)


@inlined
def _admitted(data: Array, at: int, stop: int, char_ids: Array) -> tuple[int, int]:
    """The id of the admitted character at `at`, or -1, and its width."""
    lead = int64(data[at])
    width = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    code = lead & (0x7F >> width)
    if lead > 0xF4 or at + width > stop:
        return -1, 1
    for tail in range(at + 1, at + width):
        if data[tail] & 0xC0 != 0x80:
            return -1, 1
        code = code << 6 | int64(data[tail] & 0x3F)
    shortest = width == 2 + (code >= 0x800) + (code >= 0x10000)
    return char_ids[code] if shortest and code < len(char_ids) else -1, width


@kernel
def to_atoms(data: Array, ends: Array, byte_ids: Array, char_ids: Array, whole_ids: Array, atoms: Array) -> int:
    """Fills in `atoms` and updates `ends`. Returns their number, or -1 - byte for a byte that has no id."""
    at, n_atoms = int64(0), 0
    for piece in range(len(ends)):
        stop = ends[piece]
        while at < stop:
            id, width = -1, 1
            if len(whole_ids) and whole_ids[piece] >= 0:
                id, width = whole_ids[piece], stop - at
            elif len(char_ids) and data[at] >= 0xC2:
                id, width = _admitted(data, at, stop, char_ids)
            if id < 0:
                id, width = byte_ids[data[at]], 1
            if id < 0:
                return -1 - int64(data[at])
            atoms[n_atoms] = id
            at, n_atoms = at + width, n_atoms + 1
        ends[piece] = n_atoms
    return n_atoms


@kernel
def _gather(numbers: Array, ends: Array, known_ids: Array, edges: Array, ids: Array) -> int:
    """Copy each piece's ids, and update `ends`. Both id arrays have three spare places at the end."""
    n_ids = 0
    for piece, number in enumerate(numbers):
        if piece + 32 < len(numbers):
            prefetch(edges, numbers[uint64(piece + 32)])
            prefetch(known_ids, edges[uint64(numbers[uint64(piece + 16)])])
        start, stop = edges[uint64(number)], edges[uint64(number + 1)]
        copy_16_bytes(ids, n_ids, known_ids, start)  # so most pieces need no loop
        at = 4
        while at < stop - start:
            copy_16_bytes(ids, n_ids + at, known_ids, start + at)
            at += 4
        n_ids += stop - start
        ends[uint64(piece)] = n_ids
    return n_ids


def joined(tokens: list[bytes]) -> tuple[Array, Array]:
    return byte_array(b"".join(tokens)), ends_of(map(len, tokens))


class PieceEncoder:
    """Threads may share one. `ignore_merges` reads a piece that is a token as that token."""

    def __init__(self, vocabulary: Vocabulary, ignore_merges: bool) -> None:
        self._tokens, self.rules = vocabulary.tokens, RankedRules(vocabulary.rules)
        self.byte_ids = np.full(256, -1, np.int32)
        for id, token in reversed(vocabulary.tokens.items()):
            if len(token) == 1:
                self.byte_ids[token[0]] = id
        admitted = vocabulary.rules[vocabulary.rules["left"] == ADMIT]
        self.char_ids = np.full(admitted["right"].max(initial=-1) + 1, -1, np.int32)
        self.char_ids[admitted["right"]] = admitted["id"]
        self._whole: tuple[PieceTable, Array] | None = None
        if ignore_merges and (shortcuts := {self._tokens[id]: id for id in self.unreachable()}):
            self._whole = PieceTable(), np.array([*shortcuts.values(), -1], np.int32)
            self._whole[0].number(*joined(list(shortcuts)))

    @property
    def has_shortcuts(self) -> bool:
        """Whether `ignore_merges` changes any encoding."""
        return self._whole is not None

    def encode(self, data: Array, ends: Array) -> Array:
        """The ids of all pieces. `ends` is updated from bytes to ids."""
        whole_ids = self._whole[1][self._whole[0].number(data, ends, add=False)] if self._whole else NO_IDS
        atoms = np.empty(len(data), np.int32)
        n_atoms = to_atoms(data, ends, self.byte_ids, self.char_ids, whole_ids, atoms)
        if n_atoms < 0:
            raise ValueError(f"this vocabulary has no token for the byte 0x{-1 - n_atoms:02x} in the text")
        return self.rules.merge(atoms[:n_atoms], ends)

    def unreachable(self) -> list[int]:
        """The tokens that their own bytes, as one piece, do not encode to."""
        missing = bytes(np.flatnonzero(self.byte_ids < 0).tolist())
        spelled = {id: token for id, token in self._tokens.items() if token.translate(None, missing) == token}
        data, ends = joined(list(spelled.values()))
        ids = self.encode(data, ends)
        reached = ids[ends - 1][(np.diff(ends, prepend=0) == 1) & (ids[ends - 1] == list(spelled))]
        return sorted(self._tokens.keys() - set(reached.tolist()))


class PieceCache:
    """Encodes each distinct piece once. It belongs to one thread, for one call."""

    def __init__(self, encoder: PieceEncoder) -> None:
        self._encoder, self._table = encoder, PieceTable()
        self._ids, self._edges = np.zeros(1, np.int32), np.zeros(1, np.int64)

    def encode(self, data: Array, ends: Array) -> Array:
        n_known = self._table.size
        numbers = self._table.number(data, ends)
        new_data, new_ends = self._table.pieces(n_known)
        new_ids, start = self._encoder.encode(new_data, new_ends), self._edges[n_known]
        self._ids, self._edges = grown(self._ids, start + len(new_ids) + 3), grown(self._edges, self._table.size + 1)
        self._ids[start : start + len(new_ids)] = new_ids
        self._edges[n_known + 1 : self._table.size + 1] = start + new_ends
        ids = np.empty(len(data) + 3, np.int32)
        ids.resize(_gather(numbers, ends, self._ids, self._edges, ids), refcheck=False)  # gives back the unused part
        return ids
