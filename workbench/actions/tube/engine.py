"""The training engine of the tube scheme.

It works in rounds. A round ends after its planned merges, or as soon as a pair is taken that gains nothing in it.
A round's sample and candidates depend only on the merges before it, so a run that is rewound or resumed takes the same
steps again.
"""

from workbench.actions.tube.alphabet import Alphabet
from workbench.actions.tube.rounds import Pair, Round, Sampler
from workbench.core.merges import Row, as_rules
from workbench.support.arrays import Array


class TubeEngine:
    """Takes the pair that gains most in the current round, and starts the next round when that one is over."""

    def __init__(self, alphabet: Alphabet, sampler: Sampler) -> None:
        self._alphabet = alphabet
        self._sampler = sampler
        self._merges: list[Pair] = []
        self._banned: set[Pair] = set()
        self._openings: list[tuple[int, Pair | None]] = []  # each round's `start` and `wanted`
        self._current: Round | None = None  # the round of the last merge, unless it has had all that were planned
        self._next: Round | None = None  # the round that would start now, once it has been looked at

    def advance(self, n_steps: int, min_count: int) -> Array:
        taken: list[Row] = []
        while len(taken) < n_steps and (self._current or not taken):
            round, pairs = self._best(1)
            if not pairs:
                break
            taken.append(self._take(round, pairs[0]))
        return as_rules(taken)

    def apply(self, rules: Array) -> Array:
        taken: list[Row] = []
        for pair in rules[["left", "right"]].tolist():
            round = self._round_for(pair)
            if round is None:
                break
            taken.append(self._take(round, pair))
            if self._current is None:
                break
        return as_rules(taken)

    def best(self, n: int) -> Array:
        round, pairs = self._best(n)
        return as_rules(self._rule(round, pair) for pair in pairs)

    def ban(self, left: int, right: int, offset: int) -> None:
        self._banned.add((left, right))

    def retreat(self, n_steps: int) -> bool:
        """Go back to the start of the round that holds the last merge to be kept, and take its merges again."""
        self._banned.clear()
        if n_steps == 0:
            return True
        merges = self._merges[:-n_steps]
        self._openings = [opening for opening in self._openings if opening[0] < len(merges)]
        start, wanted = self._openings.pop() if self._openings else (0, None)
        self._merges = merges[:start]
        self._current = self._next = None
        if merges:
            round = self._new_round(wanted)
            for pair in merges[start:]:
                self._take(round, pair)
        return True

    def _new_round(self, wanted: Pair | None = None) -> Round:
        return Round(self._alphabet, self._merges, self._sampler, wanted)

    def _next_round(self) -> Round:
        self._next = self._next or self._new_round()
        return self._next

    def _best(self, n: int) -> tuple[Round, list[Pair]]:
        if self._current and (pairs := self._current.best(n, self._banned)):
            return self._current, pairs
        return self._next_round(), self._next_round().best(n, self._banned)

    def _round_for(self, pair: Pair) -> Round | None:
        """Return the first round in which the pair gains: the current one, the next, or one made to try that pair."""
        if self._current and self._current.count(pair):
            return self._current
        if self._next_round().count(pair):
            return self._next_round()
        widened = self._new_round(pair)
        return widened if widened.count(pair) else None

    def _rule(self, round: Round, pair: Pair) -> Row:
        return *pair, 0, round.count(pair), self._alphabet.size + len(self._merges)

    def _take(self, round: Round, pair: Pair) -> Row:
        rule = self._rule(round, pair)
        if round.start == len(self._merges):
            self._openings.append((round.start, round.wanted))
        round.take(pair)
        self._merges.append(pair)
        self._current = round if len(self._merges) < round.start + round.n_planned else None
        self._next = None
        return rule
