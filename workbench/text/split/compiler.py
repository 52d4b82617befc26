"""Compiling a syntax tree to the tables of an `Automaton`: its DFA, a table that splits in one pass, and safe cuts.

The one-pass table has no branch to mispredict at the end of a piece. An attempt that has found a match may yet find
a longer one. So the next attempt starts at once, and runs beside it. A state of the table is such a *chain* of
attempts. Its steps push the ends of pieces onto a stack, and pop those that a longer match overrules. What a short
chain cannot settle is left to single attempts, which may read a stretch again.
"""

from typing import NamedTuple

import numpy as np

from workbench.support.arrays import Array
from workbench.text.split.automaton import DEAD, EDGE, FINAL_NEWLINE, STOP, Automaton
from workbench.text.split.charsets import SURROGATES
from workbench.text.split.dfa import DFA
from workbench.text.split.tree import Node

STEP = np.dtype([("next", np.uint16), ("popped", np.int8), ("pushed", np.int8)])
"""An entry of the one-pass table: the next chain, and how many ends to pop off the stack and to push.

A step to STOP ends the text, or leaves it to single attempts from the end on top. It pushes -1 to drop that end.
"""

LEAP = np.dtype([("next", np.int32), ("first_place", np.int8), ("second_place", np.int8), ("growth", np.int16)])
"""Two steps in one: the chain after both, where each writes its end relative to the stack's top, and how that moves."""

_ESCAPED_BYTES = slice(0xDC00, 0xDD00)  # the code points as which "surrogateescape" hands stray bytes to `regex`
_MAX_CHAINS = 256
_MAX_STEPS = 12_000
_MAX_HEIGHT = 6  # the most ends that a longer match may still overrule


def compile_automaton(root: Node, *, retries_empty: bool, reads_surrogates: bool) -> Automaton:
    """Compile a tree, or raise `Uncompilable`. Without `reads_surrogates`, an encoded surrogate is 3 stray bytes."""
    dfa = DFA(root, retries_empty)
    symbols = np.concatenate([dfa.symbols.by_code, dfa.symbols.by_code[_ESCAPED_BYTES]])
    if not reads_surrogates:
        symbols[SURROGATES.start : SURROGATES.stop] = EDGE
    moves = np.array([[state << 1 | is_match for state, is_match in row] for row in dfa.moves], np.int32)
    is_safe = _safe_pairs(dfa, moves, newline=symbols[ord("\n")])
    moves[DEAD] = dfa.starts
    steps = _chain_steps(dfa)
    return Automaton(symbols, moves, steps, _leaps(steps[: symbols[:0x80].max() + 1]), is_safe)


class _Chain(NamedTuple):
    matched: tuple[tuple[int, int], ...]
    """The attempts that have a match and go on: the state of each, and how many ends lie above its start."""
    state: int
    """The state of the newest attempt, which has matched no text yet."""
    n_read: int
    """The number of characters that the newest attempt has read: 0, 1, or 2 for more."""
    follows_gap: bool
    """Whether the end on top is that of unmatched text, which must move on if the newest attempt fails."""
    next_start: int
    """The state in which an attempt would start here."""


def _step(dfa: DFA, chain: _Chain, symbol: int) -> tuple[_Chain | None, int, int]:
    """Return the chain that follows on a symbol, or None to stop, and how many ends to pop and to push."""
    next_start = dfa.starts[symbol]

    def cut(matched: list[tuple[int, int]], n_popped: int, is_gap: bool) -> tuple[_Chain | None, int, int]:
        if symbol == EDGE:
            return None, n_popped, 1
        state, is_empty_match = dfa.moves[chain.next_start][symbol]
        alive = tuple((own, height + 1 - n_popped) for own, height in matched if own != DEAD)
        return _Chain(alive, state, 1, is_gap and not is_empty_match, next_start), n_popped, 1

    matched = []
    for state, height in chain.matched:
        state, is_match = dfa.moves[state][symbol]
        matched.append((state, height))
        if is_match:
            return cut(matched, height, False)
    state, is_match = dfa.moves[chain.state][symbol]
    if is_match and chain.n_read:
        return cut([*matched, (state, 0)], 0, False)
    if state == DEAD and chain.n_read == 1:
        return cut(matched, chain.follows_gap, True)
    if symbol == EDGE or (state == DEAD and chain.n_read):
        return _give_up(chain)
    alive = tuple(attempt for attempt in matched if attempt[0] != DEAD)
    return _Chain(alive, state, min(chain.n_read + 1, 2), chain.follows_gap and not is_match, next_start), 0, 0


def _give_up(chain: _Chain) -> tuple[None, int, int]:
    """Go back to the start of the oldest attempt. Unmatched text before it may turn out longer."""
    if chain.matched:
        return None, chain.matched[0][1], 0
    return None, 0, -chain.follows_gap


def _chain_steps(dfa: DFA) -> Array:
    """Build the one-pass table, STEP[symbols, chains]. In this order, a step has to wait for only one load."""
    width = len(dfa.starts)
    chains: list[_Chain] = []
    numbers: dict[_Chain, int] = {}

    def number_of(chain: _Chain) -> int:
        if chain not in numbers:
            numbers[chain] = 2 + len(chains)  # Columns AFTER_MATCH and AFTER_GAP come first.
            chains.append(chain)
        return numbers[chain]

    def has_room_for(chain: _Chain) -> bool:
        is_low = all(height <= _MAX_HEIGHT for _, height in chain.matched)
        return chain in numbers or (is_low and len(chains) < min(_MAX_CHAINS, _MAX_STEPS // width))

    firsts = [_Chain((), start, 0, is_gap, start) for is_gap in (False, True) for start in dfa.starts]
    steps = [(number_of(chain), 0, 0) for chain in firsts]
    for chain in chains:  # The list grows meanwhile.
        for symbol in range(width):
            after, n_popped, n_pushed = _step(dfa, chain, symbol)
            if after and not has_room_for(after):
                after, n_popped, n_pushed = _give_up(chain)
            steps.append((number_of(after) if after else STOP, n_popped, n_pushed))
    return np.array(steps, STEP).reshape(-1, width).T.copy()


def _leaps(steps: Array) -> Array:
    """Join each step of these symbols with each that may follow it, as LEAP[symbols, symbols, chains]."""
    first = steps[:, None, :]
    second = steps[np.arange(len(steps))[:, None], first["next"]]
    leaps = np.zeros(second.shape, LEAP)
    leaps["next"] = np.where(first["next"] == STOP, STOP, second["next"])
    leaps["first_place"] = -first["popped"]
    leaps["second_place"] = first["pushed"] - first["popped"] - second["popped"]
    leaps["growth"] = leaps["second_place"] + second["pushed"]
    return leaps


def _safe_pairs(dfa: DFA, moves: Array, newline: int) -> Array:
    """Find the pairs of symbols between which a text can be cut, as bool[symbols, symbols].

    Between such a pair, attempts end and start as at the edge of a text, and a match is sure to end or to start.
    """
    states = moves >> 1
    is_match = moves & 1 == 1
    starts = np.array(dfa.starts)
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
