"""What a format provides, what its reader is given, and the steps that formats of every kind share."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from workbench.core.merges import are_pairs
from workbench.support.messages import InputError, Part, Setting, warn
from workbench.text.definition import Definition
from workbench.text.pipeline import pre_tokenizers
from workbench.text.pipeline.added_tokens import SpecialTokenSpec
from workbench.text.pipeline.pre_tokenizers import SPACE_MARK, PreTokenizer, WordEdges
from workbench.text.pipeline.stage import TextStage
from workbench.text.scores import pieces_with_missing_characters
from workbench.text.vocabulary import TextVocabulary

Caveat = tuple[Part, ...]
"""Something that an export leaves out, as the parts of a clause that continues "the export ..."."""

_NEVER_IN_TEXT = bytes([0xC0, 0xC1, *range(0xF5, 0x100)])


class Supplied(NamedTuple):
    """The split and the special tokens that the caller supplies for a format that lacks them. None means left out."""

    pre_tokenizer: PreTokenizer | None = None
    special_tokens: SpecialTokenSpec | None = None

    @property
    def special_texts(self) -> set[str]:
        return set(self.special_tokens.texts) if self.special_tokens else set()


@dataclass(frozen=True, kw_only=True)
class Format:
    """A format that we recognise and read.

    Args:
        usual_names: Regexes for the usual names of its files, with the main file's first.
        looks_like: Tells whether the head of a file, as `head_of` gives it, is that of its main file.
        is_companion: Tells whether a file is one of its other files, given what lies in the same folder.
        read: Reads the tokenizer, given any one of its files under any name.
    """

    name: str
    usual_names: tuple[str, ...] = ()
    looks_like: Callable[[bytes], bool]
    is_companion: Callable[[Path], bool] = lambda path: False
    read: Callable[[Path, Supplied], Definition]

    def is_usual_name(self, name: str) -> bool:
        return any(re.fullmatch(pattern, name, re.IGNORECASE) for pattern in self.usual_names)

    def is_main_name(self, name: str) -> bool:
        return any(re.fullmatch(pattern, name, re.IGNORECASE) for pattern in self.usual_names[:1])


@dataclass(frozen=True, kw_only=True)
class WritableFormat(Format):
    """A format that we also export.

    Args:
        check: Raises ValueError, with the reason, if the format would change an id of the definition.
        write: Returns the files by name, with the main one first, given a checked definition and the caller's `name`.
        caveats: Says what the files leave out.
        check_folder: Raises ValueError if files in the folder would change what the new ones mean, and returns any
            further caveats.
        takes_name: Whether the caller's `name` goes into the files' names.
        holds_settings: Whether the files hold special tokens and stages, and not only tokens and merges.
    """

    check: Callable[[Definition], None]
    write: Callable[[Definition, str], dict[str, bytes]]
    caveats: Callable[[Definition], list[Caveat]] = lambda definition: []
    check_folder: Callable[[Definition, Path], list[Caveat]] = lambda definition, folder: []
    takes_name: bool = False
    holds_settings: bool = False


def finish(definition: Definition) -> Definition:
    """Check a definition that was read, and take out of its table the added tokens that no merge makes or uses."""
    vocabulary = definition.vocabulary.checked(trusts_rules=True)
    pairs = vocabulary.rules[are_pairs(vocabulary.rules)]
    is_involved = np.zeros(vocabulary.size, bool)
    for ids in (vocabulary.rules["id"], pairs["left"], pairs["right"]):
        is_involved[ids] = True
    tokens = dict(vocabulary.tokens)
    for token in definition.pipeline.added:
        id = vocabulary.added[token.text]
        is_read_whole = vocabulary.ignore_merges and not token.special
        if id in tokens and not is_involved[id] and not vocabulary.alphabet.is_atom(tokens[id]) and not is_read_whole:
            del tokens[id]
    if not tokens:
        raise ValueError("the vocabulary is empty")
    vocabulary = replace(vocabulary, tokens=tokens)
    missing = vocabulary.missing_bytes
    if vocabulary.alphabet.is_plain and missing.translate(None, _NEVER_IN_TEXT):
        warn(f"this vocabulary lacks {len(missing)} bytes, and encoding one raises: {missing.hex(' ')}")
    return replace(definition, vocabulary=vocabulary).checked()


def with_word_edges(pre_tokenizer: PreTokenizer, vocabulary: TextVocabulary) -> PreTokenizer:
    """Add a split into words, if the vocabulary has a space mark, nothing splits words yet, and no id would change.

    Short pieces are faster to encode and to train on than whole texts.
    """
    alphabet = vocabulary.alphabet
    if any(map(_splits_words, pre_tokenizer.steps)) or alphabet.space_mark != SPACE_MARK:
        return pre_tokenizer
    if alphabet.has_affixes or vocabulary.ignore_merges or SPACE_MARK.encode() not in vocabulary.ids:
        return pre_tokenizer
    has_every_byte = bool((vocabulary.byte_ids >= 0).all())
    if not has_every_byte and vocabulary.unknown_id is None:  # then tokens join across what is dropped
        return pre_tokenizer
    stand_ins = [*vocabulary.byte_ids.tolist(), -1 if vocabulary.unknown_id is None else vocabulary.unknown_id]
    if np.isin([vocabulary.rules["left"], vocabulary.rules["right"]], stand_ins).any():
        return pre_tokenizer
    made_ids = [*np.unique(vocabulary.rules["id"]).tolist(), *pieces_with_missing_characters(vocabulary)]
    made = (vocabulary.tokens[id] for id in made_ids)
    return PreTokenizer((*pre_tokenizer.steps, WordEdges.of(made, only_at_spaces=not has_every_byte)))


def _splits_words(step: TextStage) -> bool:
    if isinstance(step, pre_tokenizers.Metaspace):
        return step.split
    seeks_spaces = isinstance(step, pre_tokenizers.Split) and step.pattern == " "
    return not seeks_spaces  # the spaces have all become marks by then


def refuse_admitted_characters(definition: Definition) -> None:
    """Raise if the vocabulary has characters among its bytes, which a byte-level format cannot hold."""
    if definition.vocabulary.alphabet.is_byte_level and definition.vocabulary.n_admitted:
        raise InputError(
            "this format is byte-level, so admitted characters would change their ids; use ", Setting("format", "uni")
        )
