"""A pattern compiled to the tables that `scanning.py` runs."""

from typing import NamedTuple

import numpy as np

from workbench.kernels.automaton_codes import DEAD, EDGE, FINAL_NEWLINE
from workbench.support.arrays import Array
from workbench.text.patterns import scanning
from workbench.text.patterns.attempts import Attempts, build_attempts
from workbench.text.patterns.chains import chain_steps
from workbench.text.patterns.charsets import SURROGATES
from workbench.text.patterns.symbols import Symbols
from workbench.text.patterns.tree import Node

_ESCAPED_BYTES = slice(0xDC00, 0xDD00)  # as Python's "surrogateescape" hands them to `regex`


class Automaton(NamedTuple):
    """Its arrays never change. They are not marked read-only, since Numba is slower to take such an argument."""

    symbols: Array
    """uint8[code points + 256]: the symbol of each character and then of each stray byte. EDGE marks no character."""
    moves: Array
    """int32[states, symbols]: the next state, above a bit for a match. The row of DEAD holds the first states."""
    steps: Array
    """STEP[symbols, chains]: see `chains.py`."""
    is_safe: Array
    """bool[symbols, symbols]: whether a text can be cut between these two, whatever else it holds."""

    @classmethod
    def of(cls, root: Node, *, retries_empty: bool, reads_surrogates: bool) -> "Automaton":
        """Raises `Uncompilable`. Unless it `reads_surrogates`, an encoded surrogate is three stray bytes."""
        symbols = Symbols(root)
        attempts = build_attempts(root, symbols, retries_empty)
        of_codes = np.concatenate([symbols.of_codes, symbols.of_codes[_ESCAPED_BYTES]])
        if not reads_surrogates:
            of_codes[SURROGATES.start : SURROGATES.stop] = EDGE
        moves = np.array([[state << 1 | is_match for state, is_match in row] for row in attempts.moves], np.int32)
        is_safe = _safe_pairs(attempts, moves, symbols.newline)
        moves[DEAD] = attempts.starts
        return cls(of_codes, moves, chain_steps(attempts), is_safe)

    def visits_for(self, n_bytes: int) -> Array:
        return np.empty(scanning.visits_size(n_bytes, self.moves), np.int64)

    def matches(self, data: Array, segment_ends: Array) -> tuple[Array, Array, Array]:
        found = np.empty((3, len(data) + len(segment_ends)), np.int64)
        visits = self.visits_for(len(data))
        n_found = scanning.find_matches(data, segment_ends, self.symbols, self.moves, visits, found)
        return found[0, :n_found], found[1, :n_found], found[2, :n_found]

    def piece_ends(self, data: Array, segment_ends: Array) -> Array:
        ends = np.empty(len(data) + 1, np.int64)
        visits = self.visits_for(len(data))
        return ends[: scanning.scan(data, segment_ends, self.symbols, self.moves, self.steps, visits, ends)]

    def last_safe_cut(self, data: Array, low: int, high: int) -> int:
        return scanning.last_safe_cut(data, low, high, self.symbols, self.is_safe)


def _safe_pairs(attempts: Attempts, moves: Array, newline: int) -> Array:
    """Between a safe pair, attempts end and start as at the edge of a text, and a match is sure to end or to start."""
    states = moves >> 1
    is_match = moves & 1 == 1
    starts = np.array(attempts.starts)
    always_matches = is_match.all(axis=1)
    is_safe = np.zeros((len(starts), len(starts)), np.bool_)
    for before, start in enumerate(starts):
        alive = np.flatnonzero(np.bincount(states[:, before]))
        ends_alike = (moves[alive] == moves[alive, EDGE][:, None]).all(axis=0)
        starts_alike = moves[start] == moves[starts[EDGE]]
        was_matched = is_match[states[starts, before], EDGE].all()
        is_safe[before] = ends_alike & starts_alike & (was_matched | always_matches[states[start]])
    # A cut can make an LF the final one, and what follows an LF is not known.
    is_safe[:, newline] &= is_safe[:, FINAL_NEWLINE]
    is_safe[FINAL_NEWLINE] &= np.array_equal(moves[:, newline], moves[:, FINAL_NEWLINE])
    is_safe[:, EDGE] = False
    return is_safe
