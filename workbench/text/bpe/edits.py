"""Editing a tokenizer by name: adding words, retiring tokens, and renaming added ones. No other token's id changes."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from workbench.core.merges import are_pairs
from workbench.text.bpe.special_tokens import refuse_retired, with_added_tokens
from workbench.text.definition import Definition
from workbench.text.encoder import TextEncoder
from workbench.text.formats.huggingface import config
from workbench.text.pipeline import decoders
from workbench.text.pipeline.added_tokens import AddedToken
from workbench.text.pipeline.normalizers import Prepend
from workbench.text.pipeline.pipeline import ChatTemplate, Pipeline
from workbench.text.pipeline.pre_tokenizers import PREFIX_SPACE, Metaspace
from workbench.text.vocabulary import TextVocabulary

_JINJA_SYNTAX = re.compile(r"""['"\\{}]""")


def new_words(encoder: TextEncoder, texts: Iterable[str]) -> list[AddedToken]:
    """Make an ordinary added token of each text that does not encode to one token already.

    Adding such a text would only cut it out of longer words. Where a normalizer starts each stretch of text with a
    space, the token is looked for after that, as SentencePiece's own are, or a space would appear behind it.
    """
    definition = encoder.definition
    special_ids = definition.special_ids
    alphabet = definition.vocabulary.alphabet
    is_verbatim = any(isinstance(stage, Prepend) for stage in definition.pipeline.normalizers)
    words = []
    for text in texts:
        if text in special_ids:
            raise ValueError(f"{text!r:.60} is a special token, and cannot be an ordinary one too")
        if not _is_one_token(encoder, text):
            spelling = alphabet.marked(text.encode()).decode() if is_verbatim else text
            _refuse_stray_space(definition.pipeline, text)
            words.append(AddedToken(spelling, special=False, normalized=True, verbatim=is_verbatim))
    return words


def _is_one_token(encoder: TextEncoder, text: str) -> bool:
    """Tell whether a text is one token. Something stands before it where `cat` alone would be read as `▁cat`."""
    before = "¤".encode() if encoder.vocabulary.alphabet.space_mark else b""
    try:
        ids = encoder.encode(before + text.encode(), True)[len(encoder.encode(before, True)) :]
    except ValueError:  # The vocabulary cannot spell it.
        return False
    return len(ids) == 1 and ids[0] != encoder.vocabulary.unknown_id


def _refuse_stray_space(pipeline: Pipeline, text: str) -> None:
    for step in pipeline.pre_tokenizer.steps:
        if step == PREFIX_SPACE or (isinstance(step, Metaspace) and step.prepend_scheme == "always"):
            raise ValueError(
                f"this model's split puts a space after any added token, so a text with {text!r:.60} would not be "
                "decoded as it was; extend the vocabulary on text that has it instead"
            )


def with_words(definition: Definition, words: list[AddedToken]) -> Definition:
    """Add the tokens that `new_words` made."""
    changed = with_added_tokens(definition, words)
    return changed.with_pipeline(changed.pipeline.sparing_verbatim()).checked()


def without_tokens(definition: Definition, ids: list[int]) -> Definition:
    """Retire these tokens, and all whose trees hold one. Of the latter, an added token only loses its merge."""
    vocabulary = definition.vocabulary
    _check_retirable(definition, set(ids))
    unmade = {*ids, *vocabulary.descendant_ids(ids, len(vocabulary.rules)).tolist()}
    leaving = unmade - (set(vocabulary.added_ids) - set(ids))
    if needed := leaving & {*definition.template_ids(), vocabulary.unknown_id}:
        raise ValueError(f"{vocabulary.labels(needed)[0]!r:.60} cannot be retired, since the model's settings use it")

    rules = vocabulary.rules
    uses_one = are_pairs(rules) & (np.isin(rules["left"], list(leaving)) | np.isin(rules["right"], list(leaving)))
    spellings = {id: text.encode() for text, id in vocabulary.added.items()} | dict(vocabulary.tokens)
    added = {text: id for text, id in vocabulary.added.items() if id not in leaving}
    smaller = replace(
        vocabulary,
        tokens={id: token for id, token in vocabulary.tokens.items() if id not in leaving},
        rules=rules[~uses_one & ~np.isin(rules["id"], list(unmade))],
        added=added,
        trailing=(),
        retired={**vocabulary.retired, **{id: spellings[id] for id in leaving}},
        former_names={text: names for text, names in vocabulary.former_names.items() if text in added},
    )
    pipeline = replace(
        definition.pipeline, added=tuple(each for each in definition.pipeline.added if each.text in added)
    )
    return replace(definition, vocabulary=smaller, pipeline=pipeline.sparing_verbatim())


def _check_retirable(definition: Definition, ids: set[int]) -> None:
    vocabulary, pipeline = definition.vocabulary, definition.pipeline
    if atoms := sorted(filter(vocabulary.is_atom, ids)):
        label = vocabulary.labels(atoms)[0]
        raise ValueError(f"{label!r:.60} is an atom, which text is spelled in, so it cannot be retired")
    for token in pipeline.added:
        if vocabulary.added[token.text] not in ids:
            continue
        is_in_chat = any(token.text in source for source in pipeline.chat_templates.values())
        if token.special or is_in_chat or token.text in pipeline.exported_roles.values():
            raise ValueError(
                f"{token.text!r:.60} is special, or the model's settings use it, so it cannot be retired; "
                "with_renamed gives it another name"
            )


def with_renamed(definition: Definition, names: Mapping[str, str]) -> Definition:
    """Give added tokens new names, all at once, wherever a name stands. Each is then read from text."""
    vocabulary, pipeline = definition.vocabulary, definition.pipeline
    for old, new in names.items():
        _check_renaming(vocabulary, old, new, names)

    def renamed(text: str) -> str:
        return names.get(text, text)

    former_names = {renamed(text): before for text, before in vocabulary.former_names.items()}
    former_names |= {new: (*vocabulary.former_names.get(old, ()), old) for old, new in names.items()}
    unknown = vocabulary.alphabet.unknown
    vocabulary = replace(
        vocabulary,
        added={renamed(text): id for text, id in vocabulary.added.items()},
        trailing=tuple(map(renamed, vocabulary.trailing)),
        alphabet=replace(vocabulary.alphabet, unknown=unknown and renamed(unknown)),
        former_names=former_names,
    )
    added = (
        each._replace(text=names[each.text], matched=True) if each.text in names else each for each in pipeline.added
    )
    stages = pipeline.decoders and tuple(
        replace(stage, unknown=renamed(stage.unknown)) if isinstance(stage, decoders.Pieces) else stage
        for stage in pipeline.decoders
    )
    pipeline = replace(
        config.renaming(pipeline, names),
        added=tuple(added),
        roles={role: renamed(text) for role, text in pipeline.exported_roles.items()},
        template=pipeline.template and tuple(processor.swapping(names) for processor in pipeline.template),
        decoders=stages,
        chat_template=_renamed_in_chat(pipeline, names),
    )
    return replace(definition, vocabulary=vocabulary, pipeline=pipeline.sparing_verbatim()).checked()


def _check_renaming(vocabulary: TextVocabulary, old: str, new: str, names: Mapping[str, str]) -> None:
    if old not in vocabulary.added:
        raise ValueError(f"{old!r:.60} is no special or added token, and only those can be renamed")
    if vocabulary.added[old] in vocabulary.tokens:
        raise ValueError(f"{old!r:.60} is an ordinary token too, which stands for its bytes, so it cannot be renamed")
    if new not in names and (id := vocabulary.added.get(new, vocabulary.ids.get(new.encode()))) is not None:
        raise ValueError(f"{new!r:.60} is token {id:,} already, so {old!r:.60} cannot take that name")
    refuse_retired(vocabulary, new)


def _renamed_in_chat(pipeline: Pipeline, names: Mapping[str, str]) -> ChatTemplate | None:
    """Rename the tokens that the Jinja spells out. As in encoding, a longer token hides those within it."""

    def renamed(found: re.Match[str]) -> str:
        new = names.get(found[0], found[0])
        if new != found[0] and _JINJA_SYNTAX.search(new):
            raise ValueError(f"{new!r:.60} would break the chat template; choose a name without quotes, braces or \\")
        return new

    if pipeline.chat_template is None or not names:
        return pipeline.chat_template
    longest_first = sorted(filter(None, (token.text for token in pipeline.added)), key=len, reverse=True)
    any_token = re.compile("|".join(map(re.escape, longest_first)))
    sources = {name: any_token.sub(renamed, source) for name, source in pipeline.chat_templates.items()}
    return sources["default"] if isinstance(pipeline.chat_template, str) else sources
