"""Extending an imported vocabulary without making a token that it already has."""

from workbench.core.merges import ADMIT
from workbench.core.task import Engine
from workbench.support.arrays import Array
from workbench.text.vocabulary.table import TextVocabulary


class AvoidingDuplicates:
    """An engine that passes over the pairs that spell a `taken` token, which the base has but cannot merge to."""

    def __init__(self, engine: Engine, base: TextVocabulary, taken: set[bytes]) -> None:
        self._engine = engine
        self._tokens = dict(base.tokens)
        self._alphabet = base.alphabet
        self._taken = taken

    def ban(self, left: int, right: int, offset: int) -> None:
        self._engine.ban(left, right, offset)

    def best(self, n: int) -> Array:
        while True:
            best = self._engine.best(n)
            duplicates = [pair for pair in best[["left", "right"]].tolist() if self._spelling(*pair) in self._taken]
            if not duplicates:
                return best
            for left, right in duplicates:
                self.ban(left, right, 0)

    def advance(self, n_steps: int, min_count: int) -> Array:
        self.best(1)
        return self._noted(self._engine.advance(min(n_steps, 1), min_count))

    def apply(self, rules: Array) -> Array:
        if len(rules) == 0:
            return rules
        left, right = rules[0].item()[:2]
        token = self._spelling(left, right)
        if token is None or token in self._taken:
            return rules[:0]
        return self._noted(self._engine.apply(rules[:1]))

    def _noted(self, applied: Array) -> Array:
        for left, right, id in applied[["left", "right", "id"]].tolist():
            token = self._tokens[id] = self._spelling(left, right) or b""
            if self._alphabet.has_affixes:  # only then can two pairs spell one token
                self._taken.add(token)
        return applied

    def retreat(self, n_steps: int) -> bool:
        for _ in range(n_steps):
            self._taken.discard(self._tokens.popitem()[1])
        return self._engine.retreat(n_steps)

    def _spelling(self, left: int, right: int) -> bytes | None:
        """None if a part is no ordinary token."""
        if left == ADMIT:
            return chr(right).encode()
        if left in self._tokens and right in self._tokens:
            return self._alphabet.joined(self._tokens[left], self._tokens[right])
        return None
