"""Training the tube scheme, in rounds. All follows from the merges so far, so that steering and replay are exact.

A round ends after its planned merges, or as soon as a pair is taken that gains nothing in it.
"""

from collections.abc import Callable, Sequence
from functools import cached_property

from workbench.actions.tube.rounds import Pair, Round
from workbench.actions.tube.shapes import Alphabet, Shapes
from workbench.core.merges import as_rules
from workbench.support.arrays import Array

Sampler = Callable[[int, int], tuple[list[Array], float]]
"""A sampler takes a number of places and a seed. It returns some chunks, and how many times larger the corpus is."""

_Rule = tuple[int, int, int, int, int]  # the fields of RULE

# Saved runs resume to the same merges only while these stay as they are.
_MERGES_BEFORE_PER_MERGE = 7
_MERGES_PER_ROUND = (4, 2000)  # the fewest and the most
_CANDIDATES_PER_MERGE = 20
_FEWEST_CANDIDATES = 500
_PLACES_PER_MERGE = 600
_PLACES_PER_ROUND = (20_000, 1_000_000)


def _within(value: int, limits: tuple[int, int]) -> int:
    return min(max(value, limits[0]), limits[1])


class _Stage:
    """The round that starts after some merges. It is worked out on first use."""

    def __init__(self, alphabet: Alphabet, sampler: Sampler, merges: Sequence[Pair], wanted: Pair | None) -> None:
        self.start = len(merges)
        self.wanted = wanted
        self.n_planned = _within(self.start // _MERGES_BEFORE_PER_MERGE, _MERGES_PER_ROUND)
        self._shapes = Shapes(alphabet, merges)
        self._samples, self._scale = sampler(_within(self.start * _PLACES_PER_MERGE, _PLACES_PER_ROUND), self.start)

    @cached_property
    def round(self) -> Round:
        n_candidates = max(self.n_planned * _CANDIDATES_PER_MERGE, _FEWEST_CANDIDATES)
        return Round(self._shapes, self._samples, n_candidates, self.wanted)

    def count(self, pair: Pair) -> int:
        """Return the pair's gain, as estimated for the whole corpus."""
        return max(round(self.round.gain(pair) * self._scale), 1)


class TubeEngine:
    """Takes the pair that gains most in the current round, and starts the next round when that one is over."""

    def __init__(self, alphabet: Alphabet, sampler: Sampler) -> None:
        self._alphabet = alphabet
        self._sampler = sampler
        self._merges: list[Pair] = []
        self._banned: set[Pair] = set()
        self._openings: list[tuple[int, Pair | None]] = []  # each round's `start` and `wanted`
        self._stage: _Stage | None = None  # the stage of the last merge, unless it has had all that were planned
        self._next: _Stage | None = None  # the stage that would start now, once it has been looked at

    def advance(self, n_steps: int, min_count: int) -> Array:
        rules: list[_Rule] = []
        while len(rules) < n_steps and (self._stage or not rules):
            stage, pairs = self._best(1)
            if not pairs:
                break
            rules.append(self._take(stage, pairs[0]))
        return as_rules(rules)

    def apply(self, rules: Array) -> Array:
        taken: list[_Rule] = []
        for pair in rules[["left", "right"]].tolist():
            stage = self._stage_for(pair)
            if stage is None:
                break
            taken.append(self._take(stage, pair))
            if self._stage is None:
                break
        return as_rules(taken)

    def best(self, n: int) -> Array:
        stage, pairs = self._best(n)
        return as_rules(self._rule(stage, pair) for pair in pairs)

    def ban(self, left: int, right: int, offset: int) -> None:
        self._banned.add((left, right))

    def retreat(self, n_steps: int) -> bool:
        self._banned.clear()
        if n_steps == 0:
            return True
        merges = self._merges[:-n_steps]
        self._openings = [opening for opening in self._openings if opening[0] < len(merges)]
        start, wanted = self._openings.pop() if self._openings else (0, None)
        self._merges = merges[:start]
        self._stage = self._next = None
        stage = self._new_stage(wanted)
        for pair in merges[start:]:
            self._take(stage, pair)
        return True

    def _new_stage(self, wanted: Pair | None = None) -> _Stage:
        return _Stage(self._alphabet, self._sampler, self._merges, wanted)

    def _next_stage(self) -> _Stage:
        self._next = self._next or self._new_stage()
        return self._next

    def _best(self, n: int) -> tuple[_Stage, list[Pair]]:
        if self._stage and (pairs := self._stage.round.best(n, self._banned)):
            return self._stage, pairs
        return self._next_stage(), self._next_stage().round.best(n, self._banned)

    def _stage_for(self, pair: Pair) -> _Stage | None:
        """Return the first stage in which the pair gains: the current one, the next, or one made to try that pair."""
        if self._stage and self._stage.round.gain(pair):
            return self._stage
        if self._next_stage().round.gain(pair):
            return self._next_stage()
        widened = self._new_stage(pair)
        return widened if widened.round.gain(pair) else None

    def _rule(self, stage: _Stage, pair: Pair) -> _Rule:
        return *pair, 0, stage.count(pair), self._alphabet.size + len(self._merges)

    def _take(self, stage: _Stage, pair: Pair) -> _Rule:
        rule = self._rule(stage, pair)
        if stage.start == len(self._merges):
            self._openings.append((stage.start, stage.wanted))
        stage.round.take(pair)
        self._merges.append(pair)
        self._stage = stage if len(self._merges) < stage.start + stage.n_planned else None
        self._next = None
        return rule
