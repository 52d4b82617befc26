"""Encoding a short text in one call into compiled code, since each call costs as much as a few words do.

Pieces are remembered from call to call, as in a `PieceCache`, in a small table that is emptied when it is full.
Each argument costs time too, so the kernel carves the arrays that it writes out of two: `wide` and `narrow`.
"""

import threading

import numpy as np

from workbench.kernels.jit import helper, int64, kernel, with_fixed_types
from workbench.kernels.pair_encoding import merge_all, scratch_for
from workbench.kernels.piece_table import AHEAD, KEY, PieceTable, look_up
from workbench.support.arrays import Array, frozen
from workbench.text.atoms import to_atoms
from workbench.text.piece_encoder import N_SPARE, PieceEncoder, gather, remember
from workbench.text.split.automaton import Automaton, scan

SHORT_BYTES = 1 << 12

_N_SLOTS = 1 << 16
_N_PIECES = _N_SLOTS * 5 // 8
_N_BYTES = 8 * _N_PIECES

_HAS_NEW_PIECES = -1
_IS_FULL = -2

# These say where each part of `wide`, which is int64, starts.
_SIZE, _N_KNOWN, _SEGMENT_END, _ENDS = range(4)
_VALUES = _ENDS + SHORT_BYTES + 1
_PIECE_EDGES = _VALUES + SHORT_BYTES
_ID_EDGES = _PIECE_EDGES + _N_PIECES + 1
_VISITS = _ID_EDGES + _N_PIECES + 1

# These do so for `narrow`, which is int32 and starts with the text's ids.
_PLACES = SHORT_BYTES + N_SPARE
_KNOWN_IDS = _PLACES + _N_PIECES


@kernel
def _encode(
    symbols: Array, moves: Array, steps: Array, slots: Array, pool: Array, keys: Array, wide: Array, narrow: Array,
    data: Array,
) -> int:  # fmt: skip
    """Return the number of ids, or _HAS_NEW_PIECES, which must be learned before another try, or _IS_FULL."""
    wide[_SEGMENT_END] = len(data)
    n_pieces = scan(data, wide[_SEGMENT_END:_ENDS], symbols, moves, steps, wide[_VISITS:], wide[_ENDS:_VALUES])
    values = wide[_VALUES : _VALUES + n_pieces]
    table = slots, narrow[_PLACES:_KNOWN_IDS], pool, wide[_PIECE_EDGES:_ID_EDGES], keys
    is_adding = n_pieces >= 0  # The constant True would compile `look_up` once more.
    n_done, wide[_SIZE] = look_up(data, wide[_ENDS : _ENDS + n_pieces], values, table, int64(0), wide[_SIZE], is_adding)
    if n_done < n_pieces:
        return _IS_FULL
    if wide[_N_KNOWN] < wide[_SIZE]:
        return _HAS_NEW_PIECES
    return gather(values, narrow[_KNOWN_IDS:], wide[_ID_EDGES:_VISITS], narrow)


@helper
def _keep(ends: Array, slots: Array, wide: Array, narrow: Array) -> None:
    """Take in the new pieces, whose ids lie after the known ones and end at `ends`."""
    first = wide[_N_KNOWN]
    id_edges = wide[_ID_EDGES:_VISITS]
    for number in range(len(ends)):
        id_edges[first + number + 1] = id_edges[first] + ends[number]
    remember(slots, narrow[_PLACES:_KNOWN_IDS], narrow[_KNOWN_IDS:], id_edges, first, wide[_SIZE])
    wide[_N_KNOWN] = wide[_SIZE]


@kernel
def _learn_given(ids: Array, ends: Array, slots: Array, wide: Array, narrow: Array) -> None:
    """Store the ids of the new pieces, which were encoded elsewhere."""
    room = narrow[_KNOWN_IDS + wide[_ID_EDGES + wide[_N_KNOWN]] :]
    for at in range(len(ids)):
        room[at] = ids[at]
    _keep(ends, slots, wide, narrow)


@kernel
def _learn_by_merging(
    byte_ids: Array, char_ids: Array, table: Array, made: Array, scratch: Array, slots: Array, pool: Array, wide: Array,
    narrow: Array,
) -> bool:  # fmt: skip
    """Encode and store the new pieces, under a plain vocabulary. Return False if a byte has no token."""
    edges = wide[_PIECE_EDGES + wide[_N_KNOWN] : _PIECE_EDGES + wide[_SIZE] + 1]
    ends = wide[_ENDS : _ENDS + len(edges) - 1]
    for number in range(len(ends)):
        ends[number] = edges[number + 1] - edges[0]
    room = narrow[_KNOWN_IDS + wide[_ID_EDGES + wide[_N_KNOWN]] :]
    if to_atoms(pool[edges[0] :], ends, byte_ids, char_ids, char_ids[:0], room) < 0:
        return False
    is_nested = len(ends) < 0  # The constant False would compile `merge_all` once more.
    merge_all(room, ends, table, made, is_nested, scratch)
    _keep(ends, slots, wide, narrow)
    return True


class ShortEncoder(threading.local):
    """A split and a vocabulary that gives at most one id a byte, in one call. Each thread gets buffers of its own."""

    def __init__(self, encoder: PieceEncoder, automaton: Automaton) -> None:
        self._encoder = encoder
        self._automaton = automaton
        rules = encoder.rules
        self._merging = encoder.byte_ids, encoder.char_ids, rules.table, rules.made, scratch_for(SHORT_BYTES)
        self._forget()

    def encode(self, text: bytes) -> list[int]:
        """Encode a text of at most SHORT_BYTES."""
        encode, ids = self._ready
        n_ids = encode(text)
        if n_ids >= 0:
            return ids[:n_ids].tolist()
        if n_ids == _IS_FULL:
            self._forget()
            return self.encode(text)
        try:
            self._learn(*self._buffers)
        except BaseException:  # The pieces that failed would otherwise fail every later text.
            self._forget()
            raise
        return self.encode(text)

    def _learn(self, slots: Array, pool: Array, wide: Array, narrow: Array) -> None:
        if self._encoder.only_merges and self._learn_by_merging():
            return
        edges = wide[_PIECE_EDGES + wide[_N_KNOWN] : _PIECE_EDGES + wide[_SIZE] + 1]
        ends = edges[1:] - edges[0]
        ids = self._encoder.encode(frozen(pool[edges[0] : edges[-1]]), ends)
        _learn_given(ids, ends, slots, wide, narrow)

    def _forget(self) -> None:
        automaton = self._automaton
        table = PieceTable(_N_SLOTS, _N_BYTES)
        wide = np.zeros(_VISITS + len(automaton.visits_for(SHORT_BYTES)), np.int64)
        narrow = np.zeros(_KNOWN_IDS + _N_BYTES + N_SPARE, np.int32)
        splitting = automaton.symbols, automaton.moves, automaton.steps
        arguments = *splitting, table.slots, table.pool, np.empty(AHEAD, KEY), wide, narrow
        self._buffers = table.slots, table.pool, wide, narrow
        if self._encoder.only_merges:
            self._learn_by_merging = with_fixed_types(_learn_by_merging, [*self._merging, *self._buffers])
        # These two are one attribute, since each attribute is looked up by thread.
        self._ready = with_fixed_types(_encode, arguments, b""), narrow.data
