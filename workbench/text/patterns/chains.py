"""An automaton that splits a whole text in one pass, with no branch to mispredict at the end of a piece.

An attempt that has found a match may yet find a longer one. So the next attempt starts at once, and runs beside it.
A state is such a *chain* of attempts. Its steps push the ends of pieces onto a stack, and pop those that a longer
match overrules. What a small chain cannot settle is left to single attempts, which may read a stretch again.
"""

from typing import NamedTuple

import numpy as np

from workbench.kernels.automaton_codes import DEAD, EDGE, STOP
from workbench.support.arrays import Array
from workbench.text.patterns.attempts import Attempts

STEP = np.dtype([("next", np.uint16), ("popped", np.int8), ("pushed", np.int8)])
"""A step to STOP ends the text, or leaves it to single attempts from the end on top. It pushes -1 to drop that end."""


_MAX_CHAINS = 256
_MAX_STEPS = 12_000
_MAX_HEIGHT = 6


class _Chain(NamedTuple):
    matched: tuple[tuple[int, int], ...]
    """Attempts that have a match and go on: the state of each, and how many ends lie above its start."""
    state: int
    """Of the newest attempt, which has matched no text yet."""
    n_read: int
    """By the newest attempt: 0, 1, or 2 for more."""
    follows_gap: bool
    """Whether the end on top is that of unmatched text, which must move on if the newest attempt fails."""
    next_start: int
    """The state in which an attempt would start here."""


def _step(attempts: Attempts, chain: _Chain, symbol: int) -> tuple[_Chain | None, int, int]:
    """The next chain, and how many ends to pop and to push."""
    next_start = attempts.starts[symbol]

    def cut(matched: list[tuple[int, int]], n_popped: int, is_gap: bool) -> tuple[_Chain | None, int, int]:
        if symbol == EDGE:
            return None, n_popped, 1
        state, is_empty_match = attempts.moves[chain.next_start][symbol]
        alive = tuple((own, height + 1 - n_popped) for own, height in matched if own != DEAD)
        return _Chain(alive, state, 1, is_gap and not is_empty_match, next_start), n_popped, 1

    matched = []
    for state, height in chain.matched:
        state, is_match = attempts.moves[state][symbol]
        matched.append((state, height))
        if is_match:
            return cut(matched, height, False)
    state, is_match = attempts.moves[chain.state][symbol]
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


def chain_steps(attempts: Attempts) -> Array:
    """STEP[symbols, chains]. In this order, one load is all that a step has to wait for."""
    width = len(attempts.starts)
    chains: list[_Chain] = []
    numbers: dict[_Chain, int] = {}

    def number_of(chain: _Chain) -> int:
        if chain not in numbers:
            numbers[chain] = 2 + len(chains)
            chains.append(chain)
        return numbers[chain]

    def has_room_for(chain: _Chain) -> bool:
        is_low = all(height <= _MAX_HEIGHT for _, height in chain.matched)
        return chain in numbers or (is_low and len(chains) < min(_MAX_CHAINS, _MAX_STEPS // width))

    firsts = [_Chain((), start, 0, is_gap, start) for is_gap in (False, True) for start in attempts.starts]
    steps = [(number_of(chain), 0, 0) for chain in firsts]
    for chain in chains:  # which grows meanwhile
        for symbol in range(width):
            after, n_popped, n_pushed = _step(attempts, chain, symbol)
            if after and not has_room_for(after):
                after, n_popped, n_pushed = _give_up(chain)
            steps.append((number_of(after) if after else STOP, n_popped, n_pushed))
    return np.array(steps, STEP).reshape(-1, width).T.copy()
