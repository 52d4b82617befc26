"""The alphabet of an automaton: one symbol for all the characters that a pattern does not tell apart."""

from typing import NamedTuple, NoReturn

import numpy as np

from workbench.support.arrays import Array
from workbench.text.split import tree
from workbench.text.split.automaton import DEAD, FINAL_NEWLINE
from workbench.text.split.charsets import N_CODES, NEWLINE, Chars
from workbench.text.split.tree import Atomic, Capture, Choice, Look, Node, Opaque, Repeat, Sequence

_FIRST_CLASS = 2

_MAX_SYMBOLS = 256
_MAX_SETS = 1_000
_MAX_CELLS = 10_000_000


class Uncompilable(Exception):
    """Its message names what the pattern has that no automaton of ours can run."""


def too_many(limit: int, what: str) -> NoReturn:
    raise Uncompilable(f"more than {limit:,} {what}")


class Symbols:
    def __init__(self, root: Node) -> None:
        sets = [*dict.fromkeys([NEWLINE, *(node for node in tree.walk(root) if isinstance(node, Chars))])]
        if len(sets) > _MAX_SETS:
            too_many(_MAX_SETS, "different characters and classes")
        starts = np.array(sorted({0}.union(*(chars.edges for chars in sets)) - {N_CODES}))
        if len(starts) * len(sets) > _MAX_CELLS:
            too_many(_MAX_CELLS // len(sets), "ranges of characters")
        memberships = np.packbits([chars.holds(starts) for chars in sets], axis=0).T
        numbers: dict[bytes, int] = {}
        of_ranges = [numbers.setdefault(row.tobytes(), _FIRST_CLASS + len(numbers)) for row in memberships]
        self.count = _FIRST_CLASS + len(numbers)
        if self.count > _MAX_SYMBOLS:
            too_many(_MAX_SYMBOLS - _FIRST_CLASS, "kinds of character")
        self.of_codes = np.repeat(np.array(of_ranges, np.uint8), np.diff(starts, append=N_CODES))
        self.newline = int(self.of_codes[ord("\n")])
        self._examples = np.full(self.count, -1)  # a code point of each symbol
        self._examples[of_ranges] = starts
        self._examples[FINAL_NEWLINE] = ord("\n")

    def members(self, chars: Chars) -> Array:
        """bool[symbols]"""
        return chars.holds(self._examples)

    def test(self, look: Look) -> Array:
        """bool[symbol before, symbol after]: where a lookaround holds."""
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


_MAX_PLACES = 20_000
_MAX_STATES = 2_048
_MAX_WORK = 400_000
_MATCH = 0  # the place at which the pattern ends


class Attempts(NamedTuple):
    starts: list[int]
    """The first state, by the symbol before the attempt."""
    moves: list[list[tuple[int, bool]]]
    """By state and symbol: the next state, and whether a match ends before the symbol."""


class _Place(NamedTuple):
    """Sets of symbols are bits of an integer. With neither `reads` nor `passes`, it only branches."""

    targets: list[int]
    reads: int | None = None
    passes: tuple[int, ...] | None = None  # by the symbol before


def _bits(flags: Array) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


class _Places:
    """The pattern as a graph, built from its end backwards."""

    def __init__(self, root: Node, symbols: Symbols) -> None:
        self.all = [_Place([])]
        self.tests: dict[Look, tuple[int, ...]] = {}
        self._symbols = symbols
        self._reads: dict[Chars, int] = {}
        self._n_built = 0
        self.first = self._build(root, _MATCH)

    def _add(self, place: _Place) -> int:
        self.all.append(place)
        return len(self.all) - 1

    def _build(self, node: Node, then: int) -> int:
        """The place from which `node` is matched, and after it whatever starts at `then`."""
        self._n_built += 1
        if self._n_built > _MAX_PLACES:
            too_many(_MAX_PLACES, "parts, with its counts written out")
        match node:
            case Chars():
                if node not in self._reads:
                    self._reads[node] = _bits(self._symbols.members(node))
                return self._add(_Place([then], reads=self._reads[node]))
            case Sequence(items):
                for item in reversed(items):
                    then = self._build(item, then)
                return then
            case Choice(options):
                return self._add(_Place([self._build(option, then) for option in options]))
            case Look():
                if node not in self.tests:
                    self.tests[node] = tuple(map(_bits, self._symbols.test(node)))
                return self._add(_Place([then], passes=self.tests[node]))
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
        def branch(again: int) -> list[int]:
            return [early_exit, again] if repeat.is_lazy else [again, early_exit]

        if repeat.most is None:
            then = self._add(_Place([]))
            self.all[then].targets.extend(branch(self._build(repeat.body, then)))
        else:
            for _ in range(repeat.most - repeat.least):
                then = self._add(_Place(branch(self._build(repeat.body, then))))
        for _ in range(repeat.least):
            then = self._build(repeat.body, then)
        return then


class _State(NamedTuple):
    places: tuple[int, ...]
    before: int  # the first of the symbols that no lookbehind tells from the last one read
    retries: bool = False  # whether an empty match leaves the later places in the running


class _Builder:
    def __init__(self, places: _Places, n_symbols: int) -> None:
        self.states = [_State((), 0)]
        self._numbers: dict[_State, int] = {}
        self._places = places.all
        self._n_symbols = n_symbols
        self._work = 0
        outcomes = [tuple(passes[symbol] for passes in places.tests.values()) for symbol in range(n_symbols)]
        self._contexts = [*map(outcomes.index, outcomes)]

    def number(self, places: tuple[int, ...], before: int, retries: bool = False) -> int:
        if not places:
            return DEAD
        state = _State(places, self._contexts[before], retries)
        if state not in self._numbers:
            if len(self.states) == _MAX_STATES:
                too_many(_MAX_STATES, "states as an automaton")
            self._numbers[state] = len(self.states)
            self.states.append(state)
        return self._numbers[state]

    def moves(self, state: _State) -> list[tuple[int, bool]]:
        readers, matched = self._follow(state)
        self._work += (len(readers) + 8) * self._n_symbols // 8
        if self._work > _MAX_WORK:
            too_many(_MAX_WORK, "steps to its automaton")
        row = []
        for symbol in range(self._n_symbols):
            targets = dict.fromkeys(target for target, reads in readers if reads >> symbol & 1)
            row.append((self.number(tuple(targets), symbol), bool(matched >> symbol & 1)))
        return row

    def _follow(self, state: _State) -> tuple[list[tuple[int, int]], int]:
        """In order of preference, each next place and the symbols that lead to it; and those that follow a match."""
        every_symbol = (1 << self._n_symbols) - 1
        readers = []
        matched = 0
        seen: dict[int, int] = {}
        waiting = [(at, every_symbol) for at in reversed(state.places)]
        while waiting:
            self._work += 1
            at, symbols = waiting.pop()
            symbols &= ~seen.get(at, 0)
            if not state.retries:
                symbols &= ~matched
            if not symbols:
                continue
            seen[at] = seen.get(at, 0) | symbols
            place = self._places[at]
            if at == _MATCH:
                matched |= symbols
            elif place.reads is not None:
                readers.append((place.targets[0], symbols & place.reads))
            else:
                if place.passes:
                    symbols &= place.passes[state.before]
                waiting += [(target, symbols) for target in reversed(place.targets)]
        return readers, matched


def build_attempts(root: Node, symbols: Symbols, retries_empty: bool) -> Attempts:
    """With `retries_empty`, a match of some text is preferred to an empty one, wherever that comes in the pattern."""
    for node in tree.walk(root):
        if isinstance(node, Opaque):
            raise Uncompilable(node.what)
    if tree.has_unsettled_loop(root):
        raise Uncompilable("a repeat of something that may match nothing")
    places = _Places(root, symbols)
    builder = _Builder(places, symbols.count)
    starts = [builder.number((places.first,), before, retries_empty) for before in range(symbols.count)]
    moves = [builder.moves(state) for state in builder.states]  # which grows meanwhile
    return Attempts(starts, moves)
