"""Reading and writing a *bare* vocabulary: tokens and merges, with no split, special tokens or other settings.

The formats gpt2, tiktoken, uni and tsv hold no more than that, and neither does a `bpe.json` on its own.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any, TypeVar

import regex

from workbench.core.merges import Row, are_pairs, as_rules
from workbench.files.definitions import parsing, read_text
from workbench.support.arrays import Array
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_COUNT
from workbench.support.messages import InputError, Setting, warn
from workbench.text.definition import Definition
from workbench.text.formats.format import Caveat, Supplied, check_ids, finish, numbered
from workbench.text.formats.huggingface.config import lost_settings
from workbench.text.pipeline import pre_tokenizers
from workbench.text.pipeline.added_tokens import AddedToken, parse_special_tokens
from workbench.text.pipeline.normalizers import normalizer_argument
from workbench.text.pipeline.pipeline import Pipeline
from workbench.text.pipeline.pre_tokenizers import PreTokenizer
from workbench.text.vocabulary import TextVocabulary

Spell = Callable[[bytes], str]
"""How a format writes a token as text."""

Line = tuple[int, Sequence[str]]
"""The number of a line, and its cells."""

Name = TypeVar("Name", str, bytes)

_MAX_SPECIAL_TOKENS_SHOWN = 20
_PART_OF_GPT2_PIECE = regex.compile(r" ?(?:\p{L}*|\p{N}*|[^\s\p{L}\p{N}]*)|\s+|'(?i:[stmd]|re?|ve?|ll?)")
"""What GPT-2's split can give. It admits contractions in upper case, which Whisper has although it splits so."""


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield the number and the text of each line that is not empty."""
    return ((number, line) for number, line in enumerate(read_text(path).split("\n"), 1) if line.strip(" \t"))


def read_lines(path: Path, shape: str, expected: str, headers: tuple[str, ...] = ()) -> Iterator[Line]:
    """Read a file whose lines match the regex `shape`, with a group for each cell. `expected` says that in words.

    The first line is passed over if it starts with one of `headers`.
    """
    pattern = re.compile(shape)
    with parsing(path):
        for index, (number, line) in enumerate(numbered_lines(path)):
            if index == 0 and line.startswith(headers):
                continue
            cells = pattern.fullmatch(line.strip(" \t"))
            if not cells:
                raise ValueError(f"line {number}: expected {expected}, not {line!r:.80}")
            yield number, cells.groups()


def read_tokens(
    path: Path, entries: Collection[tuple[Name, Any]], unspell: Callable[[Name], bytes]
) -> dict[int, bytes]:
    """Turn a file's pairs of a spelling and an id into a table of tokens, in order of id."""
    with parsing(path):
        check_ids(entries)
        tokens = {id: unspell(text) for text, id in sorted(entries, key=itemgetter(1))}
        if len(set(tokens.values())) < len(tokens):
            raise ValueError("a token is repeated under two ids")
    return tokens


def read_rules(
    path: Path, lines: Iterable[Line], tokens: Mapping[int, bytes], unspell: Callable[[str], bytes]
) -> Array:
    """Turn a file's merges into rules over these tokens. The cells of each are two spellings, and perhaps a count."""
    ids = {token: id for id, token in tokens.items()}
    rules: dict[tuple[bytes, bytes], Row] = {}
    with parsing(path):
        for number, (left_text, right_text, *digits) in lines:
            left = unspell(left_text)
            right = unspell(right_text)
            for text, token in ((left_text, left), (right_text, right), (left_text + right_text, left + right)):
                if token not in ids:
                    raise ValueError(f"line {number}: the token {text!r:.60} is not in the vocabulary")
            if (left, right) in rules:
                raise ValueError(f"line {number}: the merge of {left_text!r:.60} and {right_text!r:.60} is repeated")
            count = whole_number(f"line {number}: the count", int(digits[0]), 0, MAX_COUNT) if any(digits) else 0
            rules[left, right] = ids[left], ids[right], 0, count, ids[left + right]
    return as_rules(list(rules.values()))


def definition_of(tokens: dict[int, bytes], rules: Array, supplied: Supplied, scheme: str = "byte") -> Definition:
    """Return the checked definition of a vocabulary about which nothing is known but what the caller supplies."""
    definition = draft(tokens, rules, supplied, scheme)
    if supplied.pre_tokenizer is None:
        check_assumed_split(definition)
    return finish_draft(definition)


def draft(
    tokens: dict[int, bytes], rules: Array, supplied: Supplied, scheme: str = "byte", *, ignore_merges: bool = False
) -> Definition:
    """Return an unchecked definition that has what the caller supplies, or else GPT-2's split and no special tokens."""
    asked = supplied.special_tokens or parse_special_tokens(None)
    pre_tokenizer = supplied.pre_tokenizer or PreTokenizer.of("gpt2")
    pipeline = Pipeline(pre_tokenizer, tuple(map(AddedToken, asked.texts)), asked.roles)
    unmade = _unmade(tokens, rules)
    in_table = {text: unmade[text.encode()] for text in asked.texts if text.encode() in unmade}
    added = numbered(asked.texts, in_table | asked.ids, next_id=max(tokens, default=0) + 1)
    return Definition(scheme, TextVocabulary(tokens, rules, added, ignore_merges=ignore_merges), pipeline)


def finish_draft(definition: Definition) -> Definition:
    """Check the definition, and warn of tokens that nothing gives, which are most likely special ones."""
    definition = finish(definition)
    vocabulary = definition.vocabulary
    unused = [token for token in _unmade(vocabulary.tokens, vocabulary.rules) if not vocabulary.alphabet.is_atom(token)]
    if unused and not vocabulary.ignore_merges:
        shown = ", ".join(repr(token.decode(errors="backslashreplace"))[:40] for token in unused[:5])
        warn(
            f"no merge makes {len(unused):,} of the tokens ({shown}); pass those that are special as ",
            Setting("special_tokens", ...),
        )
    return definition


def check_assumed_split(definition: Definition) -> None:
    """Refuse to assume GPT-2's split for a vocabulary that cannot have been trained with it."""
    steps = tuple(step for step in definition.pipeline.pre_tokenizer.steps if step != pre_tokenizers.PREFIX_SPACE)
    if PreTokenizer(steps).split != "gpt2":
        return
    tokens = definition.vocabulary.tokens
    for id in definition.vocabulary.rules["id"].tolist():
        text = tokens[id].decode(errors="ignore")  # a token may hold part of a character
        if not _PART_OF_GPT2_PIECE.fullmatch(text):
            raise InputError(
                f"it holds no split, and GPT-2's never gives its token {text!r:.60}; state the ",
                Setting("split", ...),
                " that it was trained with, or open the model's tokenizer.json",
            )


def _unmade(tokens: Mapping[int, bytes], rules: Array) -> dict[bytes, int]:
    """Return the tokens of several bytes that no rule makes, with their ids."""
    made = set(rules["id"].tolist())
    return {token: id for id, token in tokens.items() if id not in made and len(token) > 1}


def check(definition: Definition) -> None:
    """Refuse what a bare vocabulary cannot hold, and no argument of its reader could supply."""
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
        raise ValueError("two ids stand for the same bytes, which this format cannot hold")


def check_merges(definition: Definition) -> None:
    """Refuse what a format that lists merges cannot hold, since its reader merges even a piece that is a token."""
    if definition.vocabulary.ignore_merges and definition.piece_encoder.has_shortcuts:
        raise ValueError("this format has no ignore_merges, so ids would change")
    check(definition)


def spelled_tokens(vocabulary: TextVocabulary, spell: Spell) -> dict[str, int]:
    """Map every token's spelling to its id, special tokens included."""
    return {spell(token): id for id, token in sorted(vocabulary.bytes_by_id.items())}


def spelled_merges(vocabulary: TextVocabulary, spell: Spell) -> list[tuple[str, str, int]]:
    """List each merge's left token, right token and count."""
    tokens = vocabulary.tokens
    pairs = vocabulary.rules[are_pairs(vocabulary.rules)][["left", "right", "count"]]
    return [(spell(tokens[left]), spell(tokens[right]), count) for left, right, count in pairs.tolist()]


def caveats(definition: Definition) -> Iterator[Caveat]:
    """Say what a bare vocabulary leaves out, beginning with the split, and how to give that back to its reader."""
    pipeline = definition.pipeline
    yield ["has no place for the split, so give the reader ", Setting("split", pipeline.split)]
    if normalizer := normalizer_argument(pipeline.normalizers):
        yield [f"has no place for the normalizer, so apply {normalizer!r} to text first"]
    if added := dict(definition.vocabulary.added):
        setting = Setting("special_tokens", added)
        if len(added) > _MAX_SPECIAL_TOKENS_SHOWN:
            setting = Setting("special_tokens", ..., in_python="special_tokens=dict(tokenizer.special_tokens)")
        yield ["cannot mark special tokens, so give the reader ", setting]
    yield from lost_settings(pipeline)
