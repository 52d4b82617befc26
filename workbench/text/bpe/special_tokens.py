"""Adding special tokens to a tokenizer, and training around their ids. Neither changes the id of another token.

A token that is added after a run began was not cut out when the corpus was counted. So the run goes on without it, and
it is put back into each of the run's tokenizers. The run stores the kind of each such token, as its "later_tokens".
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import count

import numpy as np
from numpy.typing import ArrayLike

from workbench.core.merges import are_pairs
from workbench.core.run import Run
from workbench.core.task import Engine
from workbench.support.arrays import Array
from workbench.support.checks import one_of, whole_number
from workbench.support.limits import MAX_VOCAB_SIZE
from workbench.text.bpe.config import with_config
from workbench.text.definition import Definition
from workbench.text.pipeline.added_tokens import AddedToken, SpecialTokenSpec
from workbench.text.vocabulary import TextVocabulary, renumbered

_FLOATING = "floating"  # It follows the last id, or has that of the token that is spelled like it.
_FIXED = "fixed"  # It keeps its id, and training goes around that.
_UNREAD = "unread"  # The base had it, but never read it from text.


def with_special_tokens(definition: Definition, asked: SpecialTokenSpec) -> Definition:
    """Add special tokens, with any ids and roles that are stated for them. One that it has is made readable."""
    known = {token.text: token for token in definition.pipeline.added}
    tokens = [known.get(text, AddedToken(text))._replace(special=True, matched=True) for text in asked.texts]
    changed = with_added_tokens(definition, tokens, asked.ids)
    return replace(changed, pipeline=with_config(changed.pipeline, asked.roles))


def with_added_tokens(
    definition: Definition, tokens: Sequence[AddedToken], stated_ids: Mapping[str, int] | None = None
) -> Definition:
    """Add tokens, special or not. Those that follow the last token go on doing so."""
    for token in tokens:
        refuse_retired(definition.vocabulary, token.text)
    ids = _numbered(definition.vocabulary, [token.text for token in tokens], stated_ids or {})
    changed = definition.with_added(tokens, ids)
    return replace(changed, vocabulary=replace(changed.vocabulary, trailing=definition.vocabulary.trailing))


def refuse_retired(vocabulary: TextVocabulary, text: str) -> None:
    if text.encode() in vocabulary.retired.values():
        raise ValueError(f"{text!r:.60} is retired; to have it, go back to the tokenizer before that")


def _numbered(vocabulary: TextVocabulary, texts: Iterable[str], stated_ids: Mapping[str, int]) -> dict[str, int]:
    """Number added tokens. One keeps the id that it has, and a new one gets its stated id or the next free one."""
    free_ids = count(max([vocabulary.size - 1, *stated_ids.values()]) + 1)
    ids = {}
    for text in texts:
        id = vocabulary.id_named(text)
        if id is not None and text not in vocabulary.added and vocabulary.tokens[id] != text.encode():
            id = None  # It only looks like a token in GPT-2's alphabet.
        stated = stated_ids.get(text, id)
        if id is not None and stated != id:
            raise ValueError(f"{text!r:.60} is token {id:,} already, so it cannot get the id {stated:,}")
        if id is None and stated in vocabulary.bytes_by_id:
            raise ValueError(
                f"the id {stated:,} belongs to {vocabulary.names[stated]!r:.60}; "
                f"give {text!r:.60} a free one, such as {vocabulary.size:,}"
            )
        id = next(free_ids) if stated is None else stated
        ids[text] = whole_number(f"the id of {text!r:.60}", id, 0, MAX_VOCAB_SIZE - 1)
    return ids


def with_later_tokens(run: Run, before: Definition, texts: Iterable[str], *, states_ids: bool = False) -> Run:
    """Return the run of a tokenizer that is given these added tokens."""
    kinds = dict(run.extras.get("later_tokens", {}))
    known = {token.text: token for token in before.pipeline.added}
    for text in texts:
        if text not in known:
            kinds[text] = _FLOATING
        elif not known[text].matched:
            kinds[text] = _UNREAD
    if states_ids:  # The others would otherwise move behind the highest of these ids.
        for text, kind in kinds.items():
            if kind == _FLOATING and text.encode() not in before.vocabulary.ids:
                kinds[text] = _FIXED
    return replace(run, extras={**run.extras, "later_tokens": kinds}) if kinds else run


def with_renamed_tokens(run: Run, before: Definition, names: Mapping[str, str]) -> Run:
    """Return the run of a tokenizer whose added tokens get these new names, and are read from text under them."""
    kinds = with_later_tokens(run, before, names).extras.get("later_tokens", {})
    renamed = {names.get(text, text): kind for text, kind in kinds.items()}
    return replace(run, extras={**run.extras, "later_tokens": renamed}) if renamed else run


class LaterTokens:
    """The tokens that were added to a tokenizer after its run began. Most have none."""

    def __init__(self, definition: Definition, run: Run | None) -> None:
        """Read them from a tokenizer and the record of its run, which is checked."""
        self.kinds: Mapping[str, str] = run.extras.get("later_tokens", {}) if run else {}
        self._pipeline = definition.pipeline  # It has them, with their roles and the template.
        ids: dict[str, dict[str, int]] = {_FLOATING: {}, _FIXED: {}, _UNREAD: {}}
        for text, kind in self.kinds.items():
            ids[one_of("the kind of a later token", kind, ids)][text] = definition.vocabulary.added[text]
        self.fixed_ids = ids[_FIXED]
        self._floating = list(ids[_FLOATING])
        self.n_floating_ids = sum(id not in definition.vocabulary.tokens for id in ids[_FLOATING].values())

    def taken_from(self, definition: Definition) -> Definition:
        """Return a tokenizer as its run knows it. Only the part of its pipeline that makes pieces is left."""
        if not self.kinds:
            return definition
        new = {text for text, kind in self.kinds.items() if kind != _UNREAD}
        tokens = [token for token in definition.pipeline.added if token.text not in new]
        tokens = [token._replace(matched=False) if token.text in self.kinds else token for token in tokens]
        ids = {text: id for text, id in definition.vocabulary.added.items() if text not in new}
        vocabulary = replace(definition.vocabulary, added=ids).with_trailing(definition.vocabulary.trailing)
        pipeline = replace(definition.pipeline.cutting_only(), added=tuple(tokens))
        return replace(definition, vocabulary=vocabulary, pipeline=pipeline)

    def put_into(self, definition: Definition) -> Definition:
        """Undo `taken_from`, for the tokenizer of any step of the run."""
        if not self.kinds:
            return definition
        vocabulary = replace(definition.vocabulary, added={**definition.vocabulary.added, **self.fixed_ids})
        vocabulary = vocabulary.with_trailing(vocabulary.trailing)
        vocabulary = replace(vocabulary, added={**vocabulary.added, **_numbered(vocabulary, self._floating, {})})
        pipeline = replace(self._pipeline, pre_tokenizer=definition.pipeline.pre_tokenizer)
        return replace(definition, vocabulary=vocabulary, pipeline=pipeline)


class SkippingIds:
    """An engine whose ids pass over the `skipped` ones, in rising order, which were stated for special tokens.

    A kernel numbers its tokens without gaps, so its inner ids are translated.
    """

    def __init__(self, engine: Engine, skipped: Sequence[int]) -> None:
        self._engine = engine
        self._skipped = skipped
        self._n_below = np.array(skipped) - np.arange(len(skipped))  # the number of inner ids below each skipped one

    def advance(self, n_steps: int, min_count: int) -> Array:
        return renumbered(self._engine.advance(n_steps, min_count), self._outer)

    def best(self, n: int) -> Array:
        return renumbered(self._engine.best(n), self._outer)

    def apply(self, rules: Array) -> Array:
        pairs = rules[are_pairs(rules)]
        if np.isin([pairs["left"], pairs["right"]], self._skipped).any():  # A special token occurs in no piece.
            return rules[:0]
        return renumbered(self._engine.apply(renumbered(rules, self._inner)), self._outer)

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
