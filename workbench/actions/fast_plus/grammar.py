"""The grammar of FAST+: a stream is well-formed UTF-8, with a character for each coefficient of the chunk.

A cursor holds the characters that are still to be finished, and the state of a reader of UTF-8.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from workbench.actions.cells.grammar import FITS, FOREIGN, MALFORMED, TOO_LONG, Grammar, go_on_by
from workbench.actions.fast_plus.spelling import CONTINUATIONS, Opening
from workbench.kernels.jit import inlined, kernel
from workbench.support.arrays import Array

N_LEFT, STATE = range(2)

_BETWEEN, _BROKEN = range(2)  # The other states are within a character.
_MAX_FURTHER_BYTES = 3
_NEVER = 2**62


class Transitions(NamedTuple):
    """What each token does in each state. All are `[states, ids]`."""

    states: Array  # the next state
    n_finished: Array  # the characters that it finishes
    n_touched: Array  # those and any that it leaves open, or _NEVER if no stream can go on with it

    @classmethod
    def of(cls, atom_bytes: Sequence[bytes], rules: Array, codes: range) -> Self:
        """Compile the tokens for streams whose characters all have one of these codes."""
        after_byte = _reader_of(codes)
        states = np.tile(np.arange(len(after_byte)), (len(atom_bytes) + len(rules), 1))
        n_finished = np.zeros_like(states)
        for atom, data in enumerate(atom_bytes):
            for byte in data:
                states[atom] = after_byte[states[atom], byte]
                n_finished[atom] += states[atom] == _BETWEEN
        for left, right, id in rules[["left", "right", "id"]].tolist():
            states[id] = states[right, states[left]]
            n_finished[id] = n_finished[left] + n_finished[right, states[left]]

        can_finish = np.arange(len(after_byte)) == _BETWEEN  # An alphabet may lack all the bytes that a state takes.
        for _ in range(_MAX_FURTHER_BYTES):
            can_finish |= can_finish[states[: len(atom_bytes)]].any(axis=0)
        n_touched = np.where(can_finish[states], n_finished + (states != _BETWEEN), _NEVER)
        return cls(*(np.ascontiguousarray(table.T) for table in (states, n_finished, n_touched)))


def _reader_of(codes: range) -> Array:
    """Return the next state by `[states, bytes]`. Openings that the same bytes can finish are one state."""
    rows = [np.full(256, _BROKEN), np.full(256, _BROKEN)]
    states: dict[tuple[int, int, int], int] = {}

    def state_of(opening: Opening) -> int:
        n_further, first, left = opening
        if not left or not n_further:
            return _BETWEEN if left else _BROKEN
        key = n_further, left.start - first, left.stop - first
        if key not in states:
            row = np.full(256, _BROKEN)
            row[CONTINUATIONS] = [state_of(opening.then(byte)) for byte in CONTINUATIONS]
            states[key] = len(rows)
            rows.append(row)
        return states[key]

    rows[_BETWEEN][:] = [state_of(Opening.by(byte, codes)) for byte in range(256)]
    return np.array(rows)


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
def _mark(transitions: Transitions, cursor: Array, legal: Array) -> None:
    n_touched, n_left = transitions.n_touched[cursor[STATE]], cursor[N_LEFT]
    for id in range(len(legal)):
        legal[id] = n_touched[id] <= n_left


@kernel
def _go_on(transitions: Transitions, cursors: Array, n_read: Array, streams: Array, legal: Array) -> int:
    return go_on_by(_take, _mark, transitions, cursors, n_read, streams, legal)
