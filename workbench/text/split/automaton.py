"""A compiled pattern, and the kernels that run it over UTF-8.

A *symbol* stands for a class of characters that the pattern does not tell apart. An *attempt* is one run of the DFA,
which matches the pattern at one place. `data` is uint8[bytes] or `bytes`, and `at` and `stop` are offsets into it.
"""

from typing import NamedTuple

import numpy as np

from workbench.kernels.jit import helper, inlined, int64, kernel, uint64
from workbench.kernels.utf8 import decode_at
from workbench.support.arrays import Array

# The kernels compile these numbers in, so they must lie in a file that the digest of kernel sources covers.
DEAD = 0  # the DFA's state from which no match follows
STOP = 0  # the chain that ends a scan
AFTER_MATCH, AFTER_GAP = range(2)  # the columns of `steps` that hold the first chain, by the symbol before

EDGE = 0  # the symbol of what comes before a text, and after it
FINAL_NEWLINE = 1  # the symbol of an LF that ends the text, since `$` also matches before that
STRAY_BYTES = 0x110000  # the index in `symbols` of the bytes that are no character: after all code points

_LF = 10
_STRIDE_BITS = 6  # An attempt notes its state once in 64 bytes.

Matches = tuple[Array, Array, Array]
"""The start, the stop and the segment of each match, in order. Each is int64[matches]."""


class Automaton(NamedTuple):
    """A pattern as tables. They never change, but are not marked read-only, since Numba is slower to take those."""

    symbols: Array
    """The symbol of each code point and then of each stray byte, as uint8. A code point with EDGE is no character."""
    moves: Array
    """The DFA as int32[states, symbols]: the next state, above a bit for a match. Row DEAD holds the first states."""
    steps: Array
    """The table that splits in one pass, as STEP[symbols, chains]. `compiler.py` explains it."""
    leaps: Array
    """Two steps at once, for two ASCII characters, as LEAP[symbols, symbols, chains]. Each step waits for the last."""
    is_safe: Array
    """The pairs of symbols between which a text can be cut whatever else it holds, as bool[symbols, symbols]."""

    def visits_for(self, n_bytes: int) -> Array:
        """Return the scratch array that the kernels need for a text of this size: a bit for each stride and state."""
        return np.empty(((n_bytes >> _STRIDE_BITS) + 1) * ((len(self.moves) + 63) >> 6), np.int64)

    def scanner_for(self, n_bytes: int) -> tuple[Array, ...]:
        """Return the tables that `scan` takes, with the scratch array for a text of this size."""
        return self.symbols, self.moves, self.steps, self.leaps, self.visits_for(n_bytes)

    def matches(self, data: Array, segment_ends: Array) -> Matches:
        found = np.empty((3, len(data) + len(segment_ends)), np.int64)
        n_found = _find_matches(data, segment_ends, self.symbols, self.moves, self.visits_for(len(data)), found)
        return found[0, :n_found], found[1, :n_found], found[2, :n_found]

    def piece_ends(self, data: Array, segment_ends: Array) -> Array:
        ends = np.empty(len(data) + 1, np.int64)
        return ends[: scan(data, segment_ends, self.scanner_for(len(data)), ends)]

    def last_safe_cut(self, data: Array, low: int, high: int) -> int:
        return _last_safe_cut(data, low, high, self.symbols, self.is_safe)


@helper
def _clear_visits(visits: Array, n_bytes: int, moves: Array) -> None:
    for index in range(((n_bytes >> _STRIDE_BITS) + 1) * ((len(moves) + 63) >> 6)):
        visits[index] = 0


@inlined
def _symbol_at(data: Array, at: int, stop: int, symbols: Array) -> tuple[int, int]:
    """Return the symbol of the character at `at`, and where that character ends."""
    if at < stop - 1 and data[uint64(at)] < 0x80:
        return int64(symbols[data[uint64(at)]]), at + 1
    if at >= stop:
        return EDGE, at
    lead = int64(data[uint64(at)])
    if lead == _LF:
        return FINAL_NEWLINE, stop
    code, end = decode_at(data, at, stop)
    if code >= 0 and symbols[uint64(code)] != EDGE:
        return int64(symbols[uint64(code)]), end
    return int64(symbols[STRAY_BYTES + lead]), at + 1


@helper
def _symbol_before(data: Array, first: int, at: int, symbols: Array) -> int:
    """Return the symbol of the character that ends at `at`, in a segment that starts at `first`."""
    if at == first:
        return EDGE
    start = at - 1
    while start > max(first, at - 4) and data[start] & 0xC0 == 0x80:
        start -= 1
    symbol, end = _symbol_at(data, start, at, symbols)
    return symbol if end == at else int64(symbols[STRAY_BYTES + data[at - 1]])


@inlined
def _attempt(
    data: Array, at: int, stop: int, before: int, symbols: Array, moves: Array, visits: Array
) -> tuple[int, int, int]:
    """Return where the match at `at` ends, or -1; where the next attempt starts; and the symbol before that.

    Attempts never start inside a match. So one that gets to where an earlier one was, in the same state, will find
    no more. Noting that in `visits`, once a stride, keeps the time for a whole text linear.
    """
    state = int64(moves[DEAD, uint64(before)])
    symbol, end = _symbol_at(data, at, stop, symbols)
    move = int64(moves[uint64(state), uint64(symbol)])
    match_end = at if move & 1 else -1
    next_start = end
    before = symbol
    while move >> 1 != DEAD:
        state = move >> 1
        if (at ^ end) >> _STRIDE_BITS:
            word = (end >> _STRIDE_BITS) * ((len(moves) + 63) >> 6) + (state >> 6)
            if visits[word] >> (state & 63) & 1:
                break
            visits[word] |= int64(1 << (state & 63))
        at = end
        last = symbol
        symbol, end = _symbol_at(data, at, stop, symbols)
        move = int64(moves[uint64(state), uint64(symbol)])
        if move & 1:
            match_end = next_start = at
            before = last
    return match_end, next_start, before


@kernel
def _find_matches(data: Array, segment_ends: Array, symbols: Array, moves: Array, visits: Array, found: Array) -> int:
    """Fill `found`, int64[3, bytes + segments], with starts, stops and segments. Return the number of matches."""
    _clear_visits(visits, len(data), moves)
    n_found = 0
    at = int64(0)
    for segment in range(len(segment_ends)):
        stop = segment_ends[segment]
        before = int64(EDGE)
        last_end = -1
        is_done = at == stop
        while not is_done:
            is_done = at == stop
            match_end, next_start, before = _attempt(data, at, stop, before, symbols, moves, visits)
            if match_end > last_end:
                found[0, n_found] = at
                found[1, n_found] = last_end = match_end
                found[2, n_found] = segment
                n_found += 1
            at = next_start
    return n_found


@helper
def _settle(
    data: Array,
    first: int,
    at: int,
    furthest: int,
    stop: int,
    symbols: Array,
    moves: Array,
    visits: Array,
    ends: Array,
    n_ends: int,
) -> tuple[int, int, int, int]:
    """Make single attempts from `at` up to `furthest`. Return the number of ends, and where and how chains go on."""
    last_end = ends[n_ends - 1] if n_ends else 0
    before = _symbol_before(data, first, at, symbols)
    while at < furthest:
        match_end, next_start, before = _attempt(data, at, stop, before, symbols, moves, visits)
        if match_end >= 0 and at > last_end:
            ends[n_ends] = last_end = at
            n_ends += 1
        if match_end > at:
            ends[n_ends] = last_end = match_end
            n_ends += 1
        at = next_start
    if at == last_end:
        return n_ends, at, before, AFTER_MATCH
    ends[n_ends] = at
    return n_ends + 1, at, before, AFTER_GAP


@inlined
def _leap(
    data: Array, at: int, stop: int, chain: int, symbols: Array, leaps: Array, ends: Array, n_ends: int
) -> tuple[int, int, int]:
    """Pass over pairs of ASCII characters, short of the last and of any STOP. Return `at`, `chain` and `n_ends`."""
    while at < stop - 2:
        first = data[uint64(at)]
        second = data[uint64(at + 1)]
        if first | second >= 0x80:
            break
        leap = leaps[symbols[first]][symbols[second]][chain]
        following = uint64(leap["next"])
        if following == STOP:
            break
        chain = following
        ends[uint64(n_ends + leap["first_place"])] = at
        ends[uint64(n_ends + leap["second_place"])] = at + 1
        n_ends += leap["growth"]
        at += 2
    return at, chain, n_ends


@kernel
def scan(data: Array, segment_ends: Array, scanner: tuple[Array, ...], ends: Array) -> int:
    """Fill `ends`, int64[bytes + 1], with the ends of the matches and of the gaps between. Return their number."""
    symbols, moves, steps, leaps, visits = scanner
    _clear_visits(visits, len(data), moves)
    n_ends = int64(0)
    at = int64(0)
    for stop in segment_ends:
        first = at
        before = int64(EDGE)
        after = int64(AFTER_MATCH)
        while at < stop:
            chain = uint64(steps[before, after]["next"])
            while True:
                at, chain, n_ends = _leap(data, at, stop, chain, symbols, leaps, ends, n_ends)
                symbol, end = _symbol_at(data, at, stop, symbols)
                step = steps[uint64(symbol)][chain]
                chain = uint64(step["next"])
                n_ends -= step["popped"]
                ends[uint64(n_ends)] = at
                n_ends += step["pushed"]
                if chain == STOP:
                    break
                at = end
            n_settled = n_ends - min(step["pushed"], 0)
            at = ends[n_settled - 1] if n_settled else 0
            if at < stop:
                n_ends, at, before, after = _settle(data, first, at, end, stop, symbols, moves, visits, ends, n_ends)
    return n_ends


@kernel
def _last_safe_cut(data: Array, low: int, high: int, symbols: Array, is_safe: Array) -> int:
    """Return the last place in (low, high] between two whole characters whose symbols are a safe pair, or 0."""
    stop = len(data)
    for cut in range(min(high, stop - 1), max(low, 0), -1):
        code, _ = decode_at(data, cut, stop)
        if code >= 0 and is_safe[_symbol_before(data, int64(0), cut, symbols), symbols[code]]:
            return cut
    return 0
