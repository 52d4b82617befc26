"""The alphabet of an automaton: one symbol for all the characters that a pattern does not tell apart."""

from typing import NoReturn

import numpy as np

from workbench.kernels.automaton_codes import FINAL_NEWLINE
from workbench.support.arrays import Array
from workbench.text.patterns import tree
from workbench.text.patterns.charsets import N_CODES, NEWLINE, Chars
from workbench.text.patterns.tree import Choice, Look, Node, Repeat, Sequence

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
