"""Editing a tokenizer's special tokens, roles and template. No edit changes the id of another token.

A token that is added after a run began was not cut out when the corpus was counted. So the run goes on without it, and
it is put back into each of the run's tokenizers. The run stores the kind of each such token, as its "later_tokens".
"""

from collections.abc import Mapping
from dataclasses import replace
from itertools import count
from typing import Any

from workbench.core.run import Run
from workbench.support.checks import one_of, whole_number
from workbench.support.limits import MAX_VOCAB_SIZE
from workbench.support.messages import InputError, Setting
from workbench.text.definition import Definition
from workbench.text.pipeline.added_tokens import ROLES, AddedToken, SpecialTokenSpec
from workbench.text.pipeline.pipeline import Pipeline
from workbench.text.vocabulary import TextVocabulary

_FLOATING = "floating"  # It follows the last id, or has that of the token that is spelled like it.
_FIXED = "fixed"  # It keeps its id, and training goes around that.
_UNREAD = "unread"  # The base had it, but never read it from text.


def with_special_tokens(definition: Definition, asked: SpecialTokenSpec) -> Definition:
    """Add special tokens, with any ids and roles that are stated for them. One that it has is made readable."""
    known = {token.text: token for token in definition.pipeline.added}
    tokens = [known.get(text, AddedToken(text))._replace(special=True, matched=True) for text in asked.texts]
    changed = definition.with_added(tokens, _special_ids(definition.vocabulary, asked))
    vocabulary = replace(changed.vocabulary, trailing=definition.vocabulary.trailing)
    return replace(changed, vocabulary=vocabulary, pipeline=with_config(changed.pipeline, asked.roles))


def _special_ids(vocabulary: TextVocabulary, asked: SpecialTokenSpec) -> dict[str, int]:
    """Number special tokens. One keeps the id that it has, and a new one gets its stated id or the next free one."""
    free_ids = count(max([vocabulary.size - 1, *asked.ids.values()]) + 1)
    ids = {}
    for text in asked.texts:
        id = vocabulary.id_named(text)
        if id is not None and text not in vocabulary.added and vocabulary.tokens[id] != text.encode():
            id = None  # It only looks like a token in GPT-2's alphabet.
        stated = asked.ids.get(text, id)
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


class LaterTokens:
    """The special tokens that were added to a tokenizer after its run began. Most have none."""

    def __init__(self, definition: Definition, run: Run | None) -> None:
        """Read them from a tokenizer and the record of its run, which is checked."""
        self.kinds: Mapping[str, str] = run.extras.get("later_tokens", {}) if run else {}
        self._pipeline = definition.pipeline  # It has them, with their roles and the template.
        ids: dict[str, dict[str, int]] = {_FLOATING: {}, _FIXED: {}, _UNREAD: {}}
        for text, kind in self.kinds.items():
            ids[one_of("the kind of a later token", kind, ids)][text] = definition.vocabulary.added[text]
        self.fixed_ids = ids[_FIXED]
        self._floating = SpecialTokenSpec(list(ids[_FLOATING]), {}, {})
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
        return Definition(definition.scheme, vocabulary, pipeline)

    def put_into(self, definition: Definition) -> Definition:
        """Undo `taken_from`, for the tokenizer of any step of the run."""
        if not self.kinds:
            return definition
        vocabulary = replace(definition.vocabulary, added={**definition.vocabulary.added, **self.fixed_ids})
        vocabulary = vocabulary.with_trailing(vocabulary.trailing)
        vocabulary = replace(vocabulary, added={**vocabulary.added, **_special_ids(vocabulary, self._floating)})
        pipeline = replace(self._pipeline, pre_tokenizer=definition.pipeline.pre_tokenizer)
        return Definition(definition.scheme, vocabulary, pipeline)


def with_config(pipeline: Pipeline, changes: Mapping[str, Any]) -> Pipeline:
    """Apply the keywords of `BPETokenizer.with_config` to a pipeline."""
    new_roles = {role: changes[role] for role in ROLES if role in changes}
    if None in new_roles.values():  # A token's name would otherwise bring its role back.
        pipeline = pipeline.stated()
    roles = {**pipeline.exported_roles, **new_roles}
    roles = {role: _checked_role(pipeline, role, text) for role, text in roles.items() if text is not None}
    others = {key: changes[key] for key in ("chat_template", "max_length") if key in changes}
    changed = replace(pipeline, roles=roles, **others)
    head = _template_end(pipeline, changes, "bos", pipeline.wrapping[0])
    tail = _template_end(pipeline, changes, "eos", pipeline.wrapping[1])
    return changed if changed.wrapping == (head, tail) else _rewrapped(changed, head, tail)


def _rewrapped(pipeline: Pipeline, head: list[str], tail: list[str]) -> Pipeline:
    """Put these tokens around each text. If they only replace others, the template for pairs keeps its shape."""
    old_head, old_tail = pipeline.wrapping
    new = dict(zip(old_head + old_tail, head + tail, strict=False))
    swapped = replace(pipeline, template=tuple(processor.swapping(new) for processor in pipeline.processors))
    return swapped if swapped.wrapping == (head, tail) else pipeline.wrapping_with(head, tail)


def _checked_role(pipeline: Pipeline, role: str, text: object) -> str:
    if not isinstance(text, str):
        raise InputError(Setting(role), f" must be a special token's text, or None, not {text!r:.60}")
    if all(token.text != text for token in pipeline.added):
        adding = Setting("add_special_token", in_python="with_special_tokens")
        raise InputError(Setting(role), f" is {text!r:.60}, which is no special token; add it with ", adding)
    return text


def _template_end(pipeline: Pipeline, changes: Mapping[str, Any], role: str, tokens: list[str]) -> list[str]:
    """Return what the template will have at one end of a text, given the `tokens` that it has there now."""
    old = pipeline.role(role)
    new = changes.get(role, old)
    is_added = changes.get(f"add_{role}")
    if is_added not in (None, True, False):
        raise InputError(Setting(f"add_{role}"), f" must be True or False, not {is_added!r:.60}")
    if is_added is None:
        if tokens != [old]:
            return tokens
        return [] if new is None else [new]
    if not is_added:
        return []
    if tokens and role not in changes:
        return tokens
    if new is None:
        raise InputError(Setting(f"add_{role}", True), " needs a token to add; name one with ", Setting(role, ...))
    return [new]
