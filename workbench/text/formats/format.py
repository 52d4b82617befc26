"""What a format provides, what its reader is given, and the steps that formats of every kind share."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from workbench.core.merges import are_pairs
from workbench.support.arrays import Array
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_VOCAB_SIZE
from workbench.support.messages import Part, warn
from workbench.support.utf8 import NEVER_IN_TEXT
from workbench.text.definition import Definition
from workbench.text.pipeline import pre_tokenizers
from workbench.text.pipeline.added_tokens import SpecialTokenSpec
from workbench.text.pipeline.pre_tokenizers import SPACE_MARK, PreTokenizer, WordEdges
from workbench.text.pipeline.stage import TextStage
from workbench.text.scores import pieces_with_missing_characters
from workbench.text.vocabulary import TextVocabulary

Caveat = list[Part]
"""Something that an export leaves out, as the parts of a clause that continues "the export ..."."""


class Supplied(NamedTuple):
    """The split and the special tokens that the caller supplies for a format that lacks them. None means left out."""

    pre_tokenizer: PreTokenizer | None = None
    special_tokens: SpecialTokenSpec | None = None

    @property
    def special_texts(self) -> set[str]:
        return set(self.special_tokens.texts) if self.special_tokens else set()


@dataclass(frozen=True, kw_only=True)
class Format:
    """A format that we recognise and read. The fields from `check` on are for those that we also export.

    Args:
        usual_names: Regexes for the usual names of its files, with the main file's first.
        looks_like: Tells whether the head of a file, as `head_of` gives it, is that of its main file.
        is_companion: Tells whether a file is one of its other files, given what lies in the same folder.
        read: Reads the tokenizer, given any one of its files under any name.
        check: Raises ValueError, with the reason, if the format would change an id of the definition.
        write: Returns the files by name, with the main one first, given a checked definition and the caller's `name`.
        caveats: Says what the files leave out.
        takes_name: Whether the caller's `name` goes into the files' names.
        holds_settings: Whether the files hold special tokens and stages, and not only tokens and merges.
    """

    name: str
    usual_names: tuple[str, ...] = ()
    looks_like: Callable[[bytes], bool]
    is_companion: Callable[[Path], bool] = lambda path: False
    read: Callable[[Path, Supplied], Definition]
    check: Callable[[Definition], None] = lambda definition: None
    write: Callable[[Definition, str], dict[str, bytes]] = lambda definition, name: {}
    caveats: Callable[[Definition], Iterable[Caveat]] = lambda definition: ()
    takes_name: bool = False
    holds_settings: bool = False

    def is_usual_name(self, name: str) -> bool:
        return any(re.fullmatch(pattern, name, re.IGNORECASE) for pattern in self.usual_names)

    def is_main_name(self, name: str) -> bool:
        return any(re.fullmatch(pattern, name, re.IGNORECASE) for pattern in self.usual_names[:1])


def check_ids(entries: Collection[tuple[str | bytes, Any]]) -> None:
    """Check a file's pairs of a token and an id, all at once. Only if that fails is each looked at, for the message."""
    ids = list(map(itemgetter(1), entries))
    if set(map(type, ids)) == {int} and len(set(ids)) == len(ids) and min(ids) >= 0 and max(ids) < MAX_VOCAB_SIZE:
        return
    seen = set()
    for name, id in entries:
        if whole_number(f"the id of {name!r:.60}", id, 0, MAX_VOCAB_SIZE - 1) in seen:
            raise ValueError(f"the id {id} is repeated, at {name!r:.60}")
        seen.add(id)


def numbered(texts: Iterable[str], stated_ids: Mapping[str, int], next_id: int) -> dict[str, int]:
    """Number added tokens in order. Each has its stated id, or else the one after all before it, from `next_id` on."""
    ids = {}
    for text in texts:
        ids[text] = stated_ids.get(text, next_id)
        next_id = max(next_id, ids[text] + 1)
    return ids


def are_in_rules(rules: Array, n_ids: int) -> Array:
    """Tell for each id whether a rule makes or uses it, as bool[n_ids]."""
    is_in_rule = np.zeros(n_ids, bool)
    is_in_rule[rules["id"]] = True
    for side in ("left", "right"):
        is_in_rule[rules[side][are_pairs(rules)]] = True
    return is_in_rule


def finish(definition: Definition) -> Definition:
    """Check a definition that was read, and take out of its table the added tokens that no merge makes or uses."""
    vocabulary = definition.vocabulary.checked(trusts_rules=True)
    is_involved = are_in_rules(vocabulary.rules, vocabulary.size)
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
    if vocabulary.alphabet.is_plain and missing.translate(None, NEVER_IN_TEXT):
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
