"""Training around special tokens that have stated ids, or that were added after the run began.

An engine numbers its tokens without gaps, so its ids are translated to pass over the stated ones.

A token that was added later was not cut out when the corpus was counted. So the run goes on without it, and it is put
back into each of the run's tokenizers. The run stores the kind of each such token, as its "later_tokens".
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from workbench.core.merges import are_pairs
from workbench.core.run import Run
from workbench.core.task import Engine
from workbench.support.arrays import Array
from workbench.support.checks import one_of
from workbench.text.bpe.editing import special_ids
from workbench.text.definition import Definition
from workbench.text.pipeline.added_tokens import SpecialTokenSpec
from workbench.text.pipeline.pipeline import Pipeline

_FLOATING = "floating"  # It follows the last id, or has that of the token that is spelled like it.
_FIXED = "fixed"  # It keeps its id, and training goes around that.
_UNREAD = "unread"  # The base had it, but never read it from text.


class SkippingIds:
    """An engine whose ids pass over the `skipped` ones, which are in rising order."""

    def __init__(self, engine: Engine, skipped: Sequence[int]) -> None:
        self._engine = engine
        self._skipped = skipped
        self._n_below = np.array(skipped) - np.arange(len(skipped))  # the number of inner ids below each skipped one

    def advance(self, n_steps: int, min_count: int) -> Array:
        return _renumbered(self._engine.advance(n_steps, min_count), self._outer)

    def best(self, n: int) -> Array:
        return _renumbered(self._engine.best(n), self._outer)

    def apply(self, rules: Array) -> Array:
        pairs = rules[are_pairs(rules)]
        if np.isin([pairs["left"], pairs["right"]], self._skipped).any():  # A special token occurs in no piece.
            return rules[:0]
        return _renumbered(self._engine.apply(_renumbered(rules, self._inner)), self._outer)

    def ban(self, left: int, right: int, offset: int) -> None:
        if left not in self._skipped and right not in self._skipped:
            inner_left, inner_right = self._inner([left, right]).tolist()
            self._engine.ban(inner_left, inner_right, offset)

    def retreat(self, n_steps: int) -> bool:
        return self._engine.retreat(n_steps)

    def _outer(self, ids: ArrayLike) -> Array:
        return np.add(ids, np.searchsorted(self._n_below, ids, "right"))

    def _inner(self, ids: ArrayLike) -> Array:
        return np.subtract(ids, np.searchsorted(self._skipped, ids))


def _renumbered(rules: Array, translate: Callable[[Array], Array]) -> Array:
    translated = rules.copy()
    translated["id"] = translate(rules["id"])
    is_pair = are_pairs(rules)
    for side in ("left", "right"):
        translated[side][is_pair] = translate(rules[side][is_pair])
    return translated


def with_later_tokens(run: Run, before: Definition, asked: SpecialTokenSpec) -> Run:
    """Return the run of a tokenizer that is given these special tokens."""
    kinds = dict(run.extras.get("later_tokens", {}))
    known = {token.text: token for token in before.pipeline.added}
    for text in asked.texts:
        if text not in known:
            kinds[text] = _FLOATING
        elif not known[text].matched:
            kinds[text] = _UNREAD
    if asked.ids:  # The others would otherwise move behind the highest of these ids.
        for text, kind in kinds.items():
            if kind == _FLOATING and text.encode() not in before.vocabulary.ids:
                kinds[text] = _FIXED
    return replace(run, extras={**run.extras, "later_tokens": kinds}) if kinds else run


@dataclass(frozen=True)
class LaterTokens:
    """The special tokens that were added to a tokenizer after its run began."""

    kinds: Mapping[str, str]
    fixed_ids: Mapping[str, int]
    n_floating_ids: int  # A token that shares its id with an ordinary one does not count.
    pipeline: Pipeline  # the pipeline that has them, with their roles and the template

    @classmethod
    def of(cls, definition: Definition, kinds: Mapping[str, str]) -> "LaterTokens":
        """Read them from a tokenizer and the record of its run, which is checked."""
        ids = {text: definition.vocabulary.added[text] for text in kinds}
        for kind in kinds.values():
            one_of("the kind of a later token", kind, (_FLOATING, _FIXED, _UNREAD))
        fixed_ids = {text: id for text, id in ids.items() if kinds[text] == _FIXED}
        floating_ids = {id for text, id in ids.items() if kinds[text] == _FLOATING}
        return cls(kinds, fixed_ids, len(floating_ids - definition.vocabulary.tokens.keys()), definition.pipeline)

    def n_new_ids(self, first_id: int) -> int:
        """Count the ids that they add to a vocabulary whose own ids end before `first_id`."""
        return self.n_floating_ids + sum(id >= first_id for id in self.fixed_ids.values())

    def taken_from(self, definition: Definition) -> Definition:
        """Return a tokenizer as its run knows it. Only the part of its pipeline that makes pieces is left."""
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
        """Undo `taken_from`, for the tokenizer of any step of the run."""
        vocabulary = replace(definition.vocabulary, added={**definition.vocabulary.added, **self.fixed_ids})
        vocabulary = vocabulary.with_trailing(vocabulary.trailing)
        floating = SpecialTokenSpec([text for text, kind in self.kinds.items() if kind == _FLOATING], {}, {})
        vocabulary = replace(vocabulary, added={**vocabulary.added, **special_ids(vocabulary, floating)})
        pipeline = replace(self.pipeline, pre_tokenizer=definition.pipeline.pre_tokenizer)
        return Definition(definition.scheme, vocabulary, pipeline)
