"""The grammar of FAST+: a stream is well-formed UTF-8, with a character for each coefficient of the chunk.

A cursor holds the characters that are still to be finished, and the state of a reader of UTF-8.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from workbench.actions.cells.grammar import FITS, FOREIGN, MALFORMED, TOO_LONG, Grammar
from workbench.kernels.jit import inlined, kernel
from workbench.support.arrays import Array

N_LEFT, STATE = range(2)

# The first bytes E0, ED, F0 and F4 narrow what may follow, which keeps out overlong forms, surrogates and excess.
_BETWEEN, _NEEDS_1, _NEEDS_2, _NEEDS_3, _AFTER_E0, _AFTER_ED, _AFTER_F0, _AFTER_F4, _BROKEN = range(9)
_UTF8 = (  # a state, the first and the last byte that it takes, and the next state
    (_BETWEEN, 0x00, 0x7F, _BETWEEN),
    (_BETWEEN, 0xC2, 0xDF, _NEEDS_1),
    (_BETWEEN, 0xE0, 0xE0, _AFTER_E0),
    (_BETWEEN, 0xE1, 0xEC, _NEEDS_2),
    (_BETWEEN, 0xED, 0xED, _AFTER_ED),
    (_BETWEEN, 0xEE, 0xEF, _NEEDS_2),
    (_BETWEEN, 0xF0, 0xF0, _AFTER_F0),
    (_BETWEEN, 0xF1, 0xF3, _NEEDS_3),
    (_BETWEEN, 0xF4, 0xF4, _AFTER_F4),
    (_NEEDS_1, 0x80, 0xBF, _BETWEEN),
    (_NEEDS_2, 0x80, 0xBF, _NEEDS_1),
    (_NEEDS_3, 0x80, 0xBF, _NEEDS_2),
    (_AFTER_E0, 0xA0, 0xBF, _NEEDS_1),
    (_AFTER_ED, 0x80, 0x9F, _NEEDS_1),
    (_AFTER_F0, 0x90, 0xBF, _NEEDS_2),
    (_AFTER_F4, 0x80, 0x8F, _NEEDS_2),
)
_MAX_FURTHER_BYTES = 3
_NEVER = 2**62


class Transitions(NamedTuple):
    """What each token does in each state. All are `[states, ids]`."""

    states: Array  # the next state
    n_finished: Array  # the characters that it finishes
    n_touched: Array  # those and any that it leaves open, or _NEVER if no stream can go on with it

    @classmethod
    def of(cls, atom_bytes: Sequence[bytes], rules: Array) -> Self:
        after_byte = np.full((256, _BROKEN + 1), _BROKEN)
        for state, first, last, following in _UTF8:
            after_byte[first : last + 1, state] = following
        states = np.tile(np.arange(_BROKEN + 1), (len(atom_bytes) + len(rules), 1))
        n_finished = np.zeros_like(states)
        for atom, data in enumerate(atom_bytes):
            for byte in data:
                states[atom] = after_byte[byte, states[atom]]
                n_finished[atom] += states[atom] == _BETWEEN
        for left, right, id in rules[["left", "right", "id"]].tolist():
            states[id] = states[right, states[left]]
            n_finished[id] = n_finished[left] + n_finished[right, states[left]]

        can_finish = np.arange(_BROKEN + 1) == _BETWEEN  # An alphabet may lack all the bytes that a state takes.
        for _ in range(_MAX_FURTHER_BYTES):
            can_finish |= can_finish[states[: len(atom_bytes)]].any(axis=0)
        n_touched = np.where(can_finish[states], n_finished + (states != _BETWEEN), _NEVER)
        return cls(*(np.ascontiguousarray(table.T) for table in (states, n_finished, n_touched)))


class CharacterGrammar(Grammar):
    """The streams of exactly `n_chars` characters."""

    def __init__(self, transitions: Transitions, n_chars: int) -> None:
        self._transitions = transitions
        self.n_tokens = transitions.states.shape[1]
        self.first = np.array([n_chars, _BETWEEN], np.int64)

    def go_on(self, cursors: Array, n_read: Array, streams: Array, legal: Array) -> int:
        return _go_on(self._transitions, cursors, n_read, streams, legal)


@inlined
def _take(transitions: Transitions, cursor: Array, id: int) -> int:
    """Move the cursor past a token, or else return why it cannot go there."""
    if not 0 <= id < transitions.states.shape[1]:
        return FOREIGN
    state = cursor[STATE]
    n_touched = transitions.n_touched[state, id]
    if n_touched > cursor[N_LEFT]:
        return MALFORMED if n_touched == _NEVER else TOO_LONG
    cursor[N_LEFT] -= transitions.n_finished[state, id]
    cursor[STATE] = transitions.states[state, id]
    return FITS


@inlined
def _mark(n_touched: Array, n_left: int, legal: Array) -> None:
    for id in range(len(legal)):
        legal[id] = n_touched[id] <= n_left


@kernel
def _go_on(transitions: Transitions, cursors: Array, n_read: Array, streams: Array, legal: Array) -> int:
    """Do what `Grammar.go_on` says."""
    last_misfit = FITS
    for row in range(len(streams)):
        cursor = cursors[row]
        for position in range(n_read[row], streams.shape[1]):
            misfit = _take(transitions, cursor, streams[row, position])
            if misfit != FITS:
                last_misfit = misfit
                cursor[N_LEFT] = 0
                break
            n_read[row] += 1
        _mark(transitions.n_touched[cursor[STATE]], cursor[N_LEFT], legal[row])
    return last_misfit
