"""Special tokens that were added to a tokenizer after its run began.

The corpus was counted without them, so the run goes on without them, and they are put back into each of its tokenizers.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from workbench.core.run import Run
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
