"""What the writers share: spelled tables, and the checks on what a format can hold."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import regex

from workbench.core.merges import are_pairs
from workbench.text.definition import Definition
from workbench.text.pipeline.normalizers import as_argument
from workbench.text.pipeline.pipeline import Pipeline
from workbench.text.vocabulary import TextVocabulary

_MAX_SHOWN = 20  # special tokens, in a warning

Spell = Callable[[bytes], str]


class Written(NamedTuple):
    contents: dict[str, bytes]  # by file name, the main one first
    left_out: list[str]  # each continues "the export ..."


def full_table(vocabulary: TextVocabulary, spell: Spell) -> dict[str, int]:
    """Every token's spelling and id, special tokens included."""
    return {spell(token): id for id, token in sorted(vocabulary.bytes_by_id.items())}


def spelled_merges(vocabulary: TextVocabulary, spell: Spell) -> list[tuple[str, str, int]]:
    """Each merge's left, right and count."""
    tokens = vocabulary.tokens
    pairs = vocabulary.rules[are_pairs(vocabulary.rules)][["left", "right", "count"]]
    return [(spell(tokens[left]), spell(tokens[right]), count) for left, right, count in pairs.tolist()]


def refuse_characters(definition: Definition) -> None:
    if definition.vocabulary.alphabet.is_byte_level and definition.vocabulary.n_admitted:
        raise ValueError('this format is byte-level, so admitted characters would change their ids; use format="uni"')


def refuse_shortcuts(definition: Definition) -> None:
    if definition.vocabulary.ignore_merges and definition.piece_encoder.has_shortcuts:
        raise ValueError("this format has no ignore_merges, so ids would change")


def check_bare(definition: Definition) -> None:
    """For a format that holds only tokens and merges. Refuses what no argument of its reader could supply."""
    if not definition.vocabulary.alphabet.is_plain or definition.pipeline.decoders is not None:
        raise ValueError("this format holds only plain bytes, so ids or texts would change")
    if not isinstance(definition.pipeline.split, str | regex.Pattern | None):
        raise ValueError("this format has no place for several splits, so ids would change")
    for token in definition.pipeline.added:
        if token.single_word or not token.text:
            raise ValueError(f"this format cannot hold the added token {token.text!r}")
        if token.lstrip or token.rstrip:
            raise ValueError(f"this format cannot say that {token.text!r} swallows white space, so ids would change")
    tokens = definition.vocabulary.bytes_by_id
    if len(set(tokens.values())) < len(tokens):
        raise ValueError("two ids stand for the same bytes, which this format cannot hold; use save_pretrained")


def check_bare_bytes(definition: Definition) -> None:
    """As `check_bare`, for a byte-level format that has no `ignore_merges`."""
    refuse_characters(definition)
    refuse_shortcuts(definition)
    check_bare(definition)


def left_out_of_bare(definition: Definition) -> list[str]:
    pipeline = definition.pipeline
    notes = [f"has no place for the split, so give the reader split={pipeline.split!r}"]
    if pipeline.normalizers:
        notes.append(f"has no place for the normalizer, so apply {as_argument(pipeline.normalizers)!r} to text first")
    if added := dict(definition.vocabulary.added):
        shown = repr(added) if len(added) <= _MAX_SHOWN else "dict(tokenizer.special_tokens)"
        notes.append(f"cannot mark special tokens, so give the reader special_tokens={shown}")
    if lost := lost_settings(pipeline):
        notes.append(f"has no place for {', '.join(lost)}")
    return notes


def lost_settings(pipeline: Pipeline, *, keeps_template: bool = False, kept_roles: Collection[str] = ()) -> list[str]:
    """What is stated about a model's input, for a format that holds none of it."""
    has_template = any(processor.tokens for processor in pipeline.template or ())
    roles = [role for role in pipeline.roles if role not in kept_roles]
    settings = {
        "the template": has_template and not keeps_template,
        f"the roles ({', '.join(roles)})": roles,
        "the chat template": pipeline.chat_template,
        "the maximum length": pipeline.max_length,
        "the other settings of transformers": pipeline.foreign.get("huggingface", {}).keys() - {"n_outside"},
    }
    return [name for name, is_stated in settings.items() if is_stated]
