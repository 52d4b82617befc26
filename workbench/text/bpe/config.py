"""Editing the roles of a tokenizer's special tokens, and the template that puts them around a text."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from workbench.support.messages import InputError, Setting
from workbench.text.pipeline.added_tokens import ROLES
from workbench.text.pipeline.pipeline import Pipeline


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
        raise InputError(Setting(f"add_{role}"), " needs a token to add; name one with ", Setting(role, ...))
    return [new]
