"""Training around the ids that special tokens were given. The engine numbers its tokens without gaps."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from workbench.core.merges import are_pairs
from workbench.core.task import Engine
from workbench.support.arrays import Array


class Numbering:
    """Between the engine's inner ids and the tokenizer's outer ones, which pass over those in `skips`."""

    def __init__(self, skips: Iterable[int]) -> None:
        self.skips = sorted(skips)
        self._n_below = np.array(self.skips, np.int64) - np.arange(len(self.skips))  # by skipped id, the inner ids

    def outer(self, ids: ArrayLike) -> Array:
        return np.add(ids, np.searchsorted(self._n_below, ids, "right"))

    def inner(self, ids: ArrayLike) -> Array:
        return np.subtract(ids, np.searchsorted(self.skips, ids))


class Renumbered:
    """An engine that speaks outer ids."""

    def __init__(self, engine: Engine, numbering: Numbering) -> None:
        self._engine = engine
        self._numbering = numbering

    def advance(self, n_steps: int, min_count: int) -> Array:
        return self._translated(self._engine.advance(n_steps, min_count), is_outwards=True)

    def best(self, n: int) -> Array:
        return self._translated(self._engine.best(n), is_outwards=True)

    def apply(self, rules: Array) -> Array:
        pairs = rules[are_pairs(rules)]
        if np.isin([pairs["left"], pairs["right"]], self._numbering.skips).any():  # a special token occurs in no piece
            return rules[:0]
        return self._translated(self._engine.apply(self._translated(rules, is_outwards=False)), is_outwards=True)

    def ban(self, left: int, right: int, offset: int) -> None:
        if left not in self._numbering.skips and right not in self._numbering.skips:
            inner_left, inner_right = self._numbering.inner([left, right]).tolist()
            self._engine.ban(inner_left, inner_right, offset)

    def retreat(self, n_steps: int) -> bool:
        return self._engine.retreat(n_steps)

    def _translated(self, rules: Array, *, is_outwards: bool) -> Array:
        translate = self._numbering.outer if is_outwards else self._numbering.inner
        translated = rules.copy()
        translated["id"] = translate(rules["id"])
        is_pair = are_pairs(rules)
        for side in ("left", "right"):
            translated[side][is_pair] = translate(rules[side][is_pair])
        return translated
