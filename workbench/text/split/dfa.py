"""Building a DFA from a syntax tree. It matches at one place, exactly as a backtracking engine would.

There are three steps. Characters are grouped into the classes that the pattern tells apart, each with a *symbol*. The
tree becomes an NFA over those symbols. The subset construction then makes a DFA, whose state lists the NFA's states in
order of preference, and where a match drops the less preferred ones. A move reads the next symbol and says whether a
match ends just *before* it, which gives one character of lookahead.
"""

from typing import NamedTuple

import numpy as np

from workbench.support.arrays import Array
from workbench.text.split import tree
from workbench.text.split.automaton import DEAD, FINAL_NEWLINE
from workbench.text.split.charsets import N_CODES, NEWLINE, Chars
from workbench.text.split.tree import Atomic, Capture, Choice, Look, Node, Opaque, Repeat, Sequence

_MAX_SYMBOLS = 256
_MAX_SETS = 1_000
_MAX_CELLS = 10_000_000
_MAX_NFA_NODES = 20_000
_MAX_DFA_STATES = 2_048
_MAX_WORK = 400_000

_FIRST_CLASS = 2  # the first symbol after EDGE and FINAL_NEWLINE
_MATCH = 0  # the NFA's accepting state


class Uncompilable(Exception):
    """The pattern has something that no automaton of ours can run. The message names it."""


def _check_limit(number: int, limit: int, what: str) -> None:
    if number > limit:
        raise Uncompilable(f"more than {limit:,} {what}")


class SymbolTable:
    """The DFA's alphabet: one symbol for each class of characters that the pattern does not tell apart."""

    def __init__(self, root: Node) -> None:
        sets = [*dict.fromkeys([NEWLINE, *(node for node in tree.walk(root) if isinstance(node, Chars))])]
        _check_limit(len(sets), _MAX_SETS, "different characters and classes")
        range_starts = np.array(sorted({0}.union(*(chars.edges for chars in sets)) - {N_CODES}))
        _check_limit(len(range_starts), _MAX_CELLS // len(sets), "ranges of characters")
        memberships = np.packbits([chars.holds(range_starts) for chars in sets], axis=0).T
        symbols: dict[bytes, int] = {}
        by_range = [symbols.setdefault(row.tobytes(), _FIRST_CLASS + len(symbols)) for row in memberships]
        self.count = _FIRST_CLASS + len(symbols)
        _check_limit(len(symbols), _MAX_SYMBOLS - _FIRST_CLASS, "kinds of character")
        self.by_code = np.repeat(np.array(by_range, np.uint8), np.diff(range_starts, append=N_CODES))
        self._examples = np.full(self.count, -1)  # a code point of each symbol
        self._examples[by_range] = range_starts
        self._examples[FINAL_NEWLINE] = ord("\n")

    def members(self, chars: Chars) -> Array:
        """Return bool[symbols], which tells the symbols that a set matches."""
        return chars.holds(self._examples)

    def test(self, look: Look) -> Array:
        """Return bool[symbol before, symbol after], which tells where a lookaround holds."""
        found = self._finds(look.body, look.is_behind)
        return np.broadcast_to(found != look.is_negated, (self.count, self.count))

    def _finds(self, node: Node, is_behind: bool) -> Array:
        match node:
            case Chars():
                return self.members(node)[:, None] if is_behind else self.members(node)
            case Look():
                return self.test(node)
            case Choice(options):
                return np.any(np.broadcast_arrays(*(self._finds(option, is_behind) for option in options)), axis=0)
            case Repeat(Chars() as chars, 1):
                return self._finds(chars, is_behind)
            case Sequence() if node == tree.LAST_LINE_END.body and not is_behind:
                return np.arange(self.count) <= FINAL_NEWLINE
            case Sequence(items) if tree.fixed_length(tree.sequence(items[1:] if is_behind else items[:-1])) == 0:
                parts = np.broadcast_arrays(np.True_, *(self._finds(item, is_behind) for item in items))
                return np.all(parts, axis=0)
        raise Uncompilable(f"a look{'behind' if is_behind else 'ahead'} of more than one character")


class _NFAState(NamedTuple):
    """A state that reads a symbol, tests a lookaround, or only branches. A set of symbols is the bits of an int."""

    targets: list[int]  # the next states, the preferred one first
    reads: int | None = None  # the symbols that it reads
    passes: tuple[int, ...] | None = None  # the next symbols that pass its test, by the symbol before


def _bits(flags: Array) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


class _NFA:
    """A pattern's NFA, by Thompson's construction. It is built from the end of the pattern backwards."""

    def __init__(self, root: Node, symbols: SymbolTable) -> None:
        self.states = [_NFAState([])]
        self.tests: dict[Look, tuple[int, ...]] = {}
        self._symbols = symbols
        self._reads: dict[Chars, int] = {}
        self._n_nodes = 0
        self.start = self._build(root, _MATCH)

    def _add(self, state: _NFAState) -> int:
        self.states.append(state)
        return len(self.states) - 1

    def _build(self, node: Node, then: int) -> int:
        """Return the state from which `node` is matched, and after it whatever starts at the state `then`."""
        self._n_nodes += 1
        _check_limit(self._n_nodes, _MAX_NFA_NODES, "parts, with its counts written out")
        match node:
            case Chars():
                if node not in self._reads:
                    self._reads[node] = _bits(self._symbols.members(node))
                return self._add(_NFAState([then], reads=self._reads[node]))
            case Sequence(items):
                for item in reversed(items):
                    then = self._build(item, then)
                return then
            case Choice(options):
                return self._add(_NFAState([self._build(option, then) for option in options]))
            case Look():
                if node not in self.tests:
                    self.tests[node] = tuple(map(_bits, self._symbols.test(node)))
                return self._add(_NFAState([then], passes=self.tests[node]))
            case Repeat():
                return self._repeat(node, then, then)
            case Atomic(Repeat(Chars() as chars, is_lazy=False) as repeat):
                return self._repeat(repeat, then, self._build(Look(chars, is_negated=True), then))
            case Atomic(body):
                is_last = then == _MATCH and not tree.can_be_empty(body)
                if is_last or all(isinstance(part, Chars | Sequence) for part in tree.walk(body)):
                    return self._build(body, then)
                raise Uncompilable("an atomic group or possessive repeat of more than one character")
            case Capture(body):
                return self._build(body, then)
        raise Uncompilable(node.what)

    def _repeat(self, repeat: Repeat, then: int, early_exit: int) -> int:
        """Build a repeat that goes on at `then` after its most rounds, and at `early_exit` after fewer."""

        def branch(again: int) -> list[int]:
            return [early_exit, again] if repeat.is_lazy else [again, early_exit]

        if repeat.most is None:
            then = self._add(_NFAState([]))
            self.states[then].targets.extend(branch(self._build(repeat.body, then)))
        else:
            for _ in range(repeat.most - repeat.least):
                then = self._add(_NFAState(branch(self._build(repeat.body, then))))
        for _ in range(repeat.least):
            then = self._build(repeat.body, then)
        return then


class _DFAState(NamedTuple):
    nfa_states: tuple[int, ...]  # the preferred one first
    before: int  # the first of the symbols that no lookbehind tells from the last one read
    retries_empty: bool = False  # whether the less preferred states stay in the running after an empty match


class DFA:
    """A pattern's DFA, by the subset construction. Making one may raise `Uncompilable`.

    `starts[symbol]` is the first state of an attempt that follows that symbol. `moves[state][symbol]` is the next
    state, and whether a match ends before the symbol. With `retries_empty`, a match of some text is preferred to an
    empty one, wherever that comes in the pattern.
    """

    def __init__(self, root: Node, retries_empty: bool) -> None:
        self.symbols = SymbolTable(root)
        for node in tree.walk(root):
            if isinstance(node, Opaque):
                raise Uncompilable(node.what)
        if tree.has_unsettled_loop(root):
            raise Uncompilable("a repeat of something that may match nothing")
        self._nfa = _NFA(root, self.symbols)
        self._states = [_DFAState((), 0)]
        self._numbers: dict[_DFAState, int] = {}
        self._work = 0
        symbols = range(self.symbols.count)
        outcomes = [tuple(passes[symbol] for passes in self._nfa.tests.values()) for symbol in symbols]
        self._first_alike = [*map(outcomes.index, outcomes)]
        self.starts = [self._number((self._nfa.start,), before, retries_empty) for before in symbols]
        self.moves = [self._moves_from(state) for state in self._states]  # The list grows meanwhile.

    def _number(self, nfa_states: tuple[int, ...], before: int, retries_empty: bool = False) -> int:
        """Return the number of a state, which is added if it is new."""
        if not nfa_states:
            return DEAD
        state = _DFAState(nfa_states, self._first_alike[before], retries_empty)
        if state not in self._numbers:
            _check_limit(len(self._states) + 1, _MAX_DFA_STATES, "states as an automaton")
            self._numbers[state] = len(self._states)
            self._states.append(state)
        return self._numbers[state]

    def _moves_from(self, state: _DFAState) -> list[tuple[int, bool]]:
        readers, matched = self._closure(state)
        self._work += (len(readers) + 8) * self.symbols.count // 8
        _check_limit(self._work, _MAX_WORK, "steps to its automaton")
        row = []
        for symbol in range(self.symbols.count):
            targets = dict.fromkeys(target for target, reads in readers if reads >> symbol & 1)
            row.append((self._number(tuple(targets), symbol), bool(matched >> symbol & 1)))
        return row

    def _closure(self, state: _DFAState) -> tuple[list[tuple[int, int]], int]:
        """Follow the NFA's branches and tests, for all next symbols at once.

        Return each next NFA state with the symbols that lead to it, in order of preference, and the symbols before
        which a match ends.
        """
        every_symbol = (1 << self.symbols.count) - 1
        readers = []
        matched = 0
        seen: dict[int, int] = {}
        waiting = [(at, every_symbol) for at in reversed(state.nfa_states)]
        while waiting:
            self._work += 1
            at, symbols = waiting.pop()
            symbols &= ~seen.get(at, 0)
            if not state.retries_empty:
                symbols &= ~matched
            if not symbols:
                continue
            seen[at] = seen.get(at, 0) | symbols
            targets, reads, passes = self._nfa.states[at]
            if at == _MATCH:
                matched |= symbols
            elif reads is not None:
                readers.append((targets[0], symbols & reads))
            else:
                if passes:
                    symbols &= passes[state.before]
                waiting += [(target, symbols) for target in reversed(targets)]
        return readers, matched
