"""What the readers share: building a definition from a table of tokens and spelled merges."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import regex

from workbench.core.merges import Row, are_pairs, as_rules
from workbench.files.definitions import read_text
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_COUNT, MAX_VOCAB_SIZE
from workbench.support.messages import warn
from workbench.text.definition import Definition
from workbench.text.pipeline import splits
from workbench.text.pipeline.added_tokens import AddedToken, Asked
from workbench.text.pipeline.pipeline import Pipeline
from workbench.text.pipeline.splitting import Split, Splitter
from workbench.text.pipeline.stage import TextStage
from workbench.text.pipeline.word_edges import SPACE_MARK, WordEdges
from workbench.text.scores import pieces_with_missing_characters
from workbench.text.vocabulary import TextVocabulary

Unspell = Callable[[str], bytes]

_NEVER_IN_TEXT = bytes([0xC0, 0xC1, *range(0xF5, 0x100)])
_PART_OF_GPT2_PIECE = regex.compile(r" ?(?:\p{L}*|\p{N}*|[^\s\p{L}\p{N}]*)|\s+|'(?i:[stmd]|re?|ve?|ll?)")
"""Whisper's model splits as GPT-2 does, though its vocabulary has contractions in upper case."""


class Given(NamedTuple):
    """What the caller supplies because a format lacks it."""

    split: Split
    special_tokens: Asked
    states_split: bool  # if not, `split` is only the default
    states_tokens: bool


class SpelledMerge(NamedTuple):
    place: str  # where it stands in its file
    left: str
    right: str
    n_seen: int = 0


def numbered_lines(path: Path) -> Iterator[tuple[str, str]]:
    """(place, line) for each line that is not empty."""
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip(" \t"):
            yield f"line {number}", line


def token_table(entries: Iterable[tuple[str, object]], unspell: Unspell) -> dict[int, bytes]:
    """From (spelling, id) pairs, in order of id."""
    tokens: dict[int, bytes] = {}
    for text, given_id in entries:
        id = whole_number(f"the id of {text!r:.60}", given_id, 0, MAX_VOCAB_SIZE - 1)
        if id in tokens:
            raise ValueError(f"the id {id} is repeated, at {text!r:.60}")
        tokens[id] = unspell(text)
    if len(set(tokens.values())) < len(tokens):
        raise ValueError("a token is repeated under two ids")
    return dict(sorted(tokens.items()))


def ranked_rules(tokens: Mapping[int, bytes], merges: Iterable[SpelledMerge], unspell: Unspell) -> list[Row]:
    ids = {token: id for id, token in tokens.items()}
    rules: dict[tuple[bytes, bytes], Row] = {}
    for place, left_text, right_text, count in merges:
        left = unspell(left_text)
        right = unspell(right_text)
        for text, token in ((left_text, left), (right_text, right), (left_text + right_text, left + right)):
            if token not in ids:
                raise ValueError(f"{place}: the token {text!r:.60} is not in the vocabulary")
        if (left, right) in rules:
            raise ValueError(f"{place}: the merge of {left_text!r:.60} and {right_text!r:.60} is repeated")
        count = whole_number(f"{place}: the count", count, 0, MAX_COUNT)
        rules[left, right] = ids[left], ids[right], 0, count, ids[left + right]
    return list(rules.values())


def assemble(
    tokens: dict[int, bytes],
    rules: Sequence[Row],
    given: Given,
    *,
    scheme: str = "byte",
    ignore_merges: bool = False,
    amend: Callable[[Definition], Definition] | None = None,
) -> Definition:
    """For a format that holds neither a split nor special tokens. `amend` adds what is known from elsewhere."""
    asked = given.special_tokens
    pipeline = Pipeline(Splitter.of(given.split), tuple(map(AddedToken, asked.texts)), asked.roles)
    made = {rule[4] for rule in rules}
    unmade = {token: id for id, token in tokens.items() if id not in made and len(token) > 1}
    added = _special_ids(asked, unmade, next_id=max(tokens, default=0) + 1)
    vocabulary = TextVocabulary(tokens, as_rules(rules), added, ignore_merges=ignore_merges)
    bare = Definition(scheme, vocabulary, pipeline)
    if amend is None and not given.states_split:
        check_assumed_split(bare)
    definition = finish(amend(bare) if amend else bare)
    table, alphabet = definition.vocabulary.tokens, definition.vocabulary.alphabet
    unused = [token for token, id in unmade.items() if id in table and not alphabet.is_atom(token)]
    if unused and not ignore_merges:
        shown = ", ".join(repr(token.decode(errors="backslashreplace"))[:40] for token in unused[:5])
        warn(f"no merge makes {len(unused):,} of the tokens ({shown}); pass those that are special as special_tokens=")
    return definition


def check_assumed_split(definition: Definition) -> None:
    """Refuse to assume GPT-2's split for a vocabulary that cannot have been trained with it."""
    steps = tuple(step for step in definition.pipeline.splitter.steps if step != splits.PREFIX_SPACE)
    if Splitter(steps).split != "gpt2":
        return
    tokens = definition.vocabulary.tokens
    for id in definition.vocabulary.rules["id"].tolist():
        text = tokens[id].decode(errors="ignore")  # a token may hold part of a character
        if not _PART_OF_GPT2_PIECE.fullmatch(text):
            raise ValueError(
                f"it holds no split, and GPT-2's never gives its token {text!r:.60}; "
                "state the split= that it was trained with, or open the model's tokenizer.json"
            )


def _special_ids(asked: Asked, unmade: Mapping[bytes, int], next_id: int) -> dict[str, int]:
    """A special token keeps the id that the caller or the table gives it, or else follows the last one."""
    ids = {}
    for text in asked.texts:
        ids[text] = asked.ids.get(text, unmade.get(text.encode(), next_id))
        next_id = max(next_id, ids[text] + 1)
    return ids


def finish(definition: Definition) -> Definition:
    """Check a definition, and take out of its table the added tokens that merging never makes or uses."""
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


def with_word_edges(splitter: Splitter, vocabulary: TextVocabulary) -> Splitter:
    """For a vocabulary with a space mark whose pipeline does not split into words, wherever that changes no id."""
    alphabet = vocabulary.alphabet
    if any(map(_splits_words, splitter.steps)) or alphabet.space_mark != SPACE_MARK:
        return splitter
    if alphabet.has_affixes or vocabulary.ignore_merges or SPACE_MARK.encode() not in vocabulary.ids:
        return splitter
    has_every_byte = bool((vocabulary.byte_ids >= 0).all())
    if not has_every_byte and vocabulary.unknown_id is None:  # then tokens join across what is dropped
        return splitter
    stand_ins = [*vocabulary.byte_ids.tolist(), -1 if vocabulary.unknown_id is None else vocabulary.unknown_id]
    if np.isin([vocabulary.rules["left"], vocabulary.rules["right"]], stand_ins).any():
        return splitter
    made_ids = [*np.unique(vocabulary.rules["id"]).tolist(), *pieces_with_missing_characters(vocabulary)]
    made = (vocabulary.tokens[id] for id in made_ids)
    return Splitter((*splitter.steps, WordEdges.of(made, only_at_spaces=not has_every_byte)))


def _splits_words(step: TextStage) -> bool:
    if isinstance(step, splits.Metaspace):
        return step.split
    return not (isinstance(step, splits.Split) and step.pattern.what == " ")  # which has no spaces left to find
