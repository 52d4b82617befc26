"""Special tokens that were added to a tokenizer after its run began.

The corpus was counted without them, so the run goes on without them, and they are put back into each of its tokenizers.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from workbench.core.merges import are_pairs
from workbench.core.run import Run
from workbench.core.task import Engine
from workbench.support.arrays import Array
from workbench.support.checks import one_of
from workbench.text.bpe.editing import ids_for
from workbench.text.definition import Definition
from workbench.text.pipeline.added_tokens import Asked
from workbench.text.pipeline.pipeline import Pipeline

KEY = "later_tokens"
"""In `Run.kept`, it maps each such token to one of the three kinds below."""

_FLOATING = "floating"  # It follows the last id, or has that of the token that is spelled like it.
_FIXED = "fixed"  # It keeps its id, and training goes around that.
_UNREAD = "unread"  # The base had it, but never read it from text.


def noting(run: Run, before: Definition, asked: Asked) -> Run:
    """The run of a tokenizer that is given these special tokens."""
    kinds = dict(run.kept.get(KEY, {}))
    known = {token.text: token for token in before.pipeline.added}
    for text in asked.texts:
        if text not in known:
            kinds[text] = _FLOATING
        elif not known[text].matched:
            kinds[text] = _UNREAD
    if asked.ids:  # the others would otherwise move behind the highest of these ids
        for text, kind in kinds.items():
            if kind == _FLOATING and text.encode() not in before.vocabulary.ids:
                kinds[text] = _FIXED
    return replace(run, kept={**run.kept, KEY: kinds}) if kinds else run


@dataclass(frozen=True)
class LaterTokens:
    kinds: Mapping[str, str]
    fixed_ids: Mapping[str, int]
    n_floating_ids: int  # not counting a token that shares its id with an ordinary one
    pipeline: Pipeline  # which has them, with their roles and the template

    @classmethod
    def of(cls, definition: Definition, run: Run | None) -> "LaterTokens | None":
        if run is None or KEY not in run.kept:
            return None
        kinds = run.kept[KEY]
        ids = {text: definition.vocabulary.added[text] for text in kinds}
        for kind in kinds.values():
            one_of("the kind of a later token", kind, (_FLOATING, _FIXED, _UNREAD))
        fixed_ids = {text: id for text, id in ids.items() if kinds[text] == _FIXED}
        floating_ids = {id for text, id in ids.items() if kinds[text] == _FLOATING}
        return cls(kinds, fixed_ids, len(floating_ids - definition.vocabulary.tokens.keys()), definition.pipeline)

    def n_new_ids(self, first_id: int) -> int:
        """How many they add to a vocabulary whose own ids end before `first_id`."""
        return self.n_floating_ids + sum(id >= first_id for id in self.fixed_ids.values())

    def taken_from(self, definition: Definition) -> Definition:
        """The tokenizer as its run knows it. Of its pipeline only the part that makes pieces is left."""
        new = {text for text, kind in self.kinds.items() if kind != _UNREAD}
        tokens = [token for token in definition.pipeline.added if token.text not in new]
        tokens = [token._replace(matched=False) if token.text in self.kinds else token for token in tokens]
        ids = {text: id for text, id in definition.vocabulary.added.items() if text not in new}
        vocabulary = replace(definition.vocabulary, added=ids)
        return Definition(
            definition.scheme,
            vocabulary.with_trailing(vocabulary.trailing),
            replace(definition.pipeline.cutting_only(), added=tuple(tokens)),
        )

    def put_into(self, definition: Definition) -> Definition:
        """The inverse of `taken_from`, at any step of the run."""
        vocabulary = replace(definition.vocabulary, added={**definition.vocabulary.added, **self.fixed_ids})
        vocabulary = vocabulary.with_trailing(vocabulary.trailing)
        floating = Asked([text for text, kind in self.kinds.items() if kind == _FLOATING], {}, {})
        vocabulary = replace(vocabulary, added={**vocabulary.added, **ids_for(vocabulary, floating)})
        return Definition(definition.scheme, vocabulary, replace(self.pipeline, splitter=definition.pipeline.splitter))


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
