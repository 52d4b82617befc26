"""A text vocabulary: its alphabet, its table of tokens, its ranked rules, and the ids of its added tokens.

A token is held as the bytes that merging joins. They are the text itself only in a plain alphabet: elsewhere `▁the`
stands for " the", and `<0x41>` and `A` are two tokens for one byte.

A vocabulary that we train has one rule for each id, in order. An imported one may number its tokens in any order, leave
gaps, lack bytes, and have tokens with no rule or with several.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from itertools import count
from typing import Any

import numpy as np

from workbench.core.merges import ADMIT, are_pairs, as_rules
from workbench.core.vocabulary import Vocabulary
from workbench.support.arrays import Array, frozen
from workbench.support.caching import cached_property
from workbench.support.checks import check_vocab_atoms, id_list, whole_number
from workbench.support.limits import MAX_VOCAB_SIZE
from workbench.support.messages import ConfigError
from workbench.support.utf8 import utf8
from workbench.support.visible import label_of
from workbench.text.pipeline import gpt2_alphabet

BYTE_TOKENS = [bytes([byte]) for byte in range(256)]
BYTE_PIECES = [b"<0x%02X>" % byte for byte in range(256)]
_BYTE_OF_PIECE = dict(zip(BYTE_PIECES, BYTE_TOKENS, strict=True))

PAD = "<|PAD|>"
SOS = "<|SOS|>"
EOS = "<|EOS|>"
UNK = "<|UNK|>"
LONGEST_MATCH_IDS = {PAD: 0, SOS: -1, EOS: -2, UNK: -999}
"""The special tokens of every longest-match vocabulary. No other vocabulary has negative ids."""


@dataclass(frozen=True)
class Alphabet:
    """What the tokens of a vocabulary are built from, and how they are spelled."""

    is_byte_level: bool = True  # Otherwise its atoms are characters.
    byte_fallback: bool = False  # A character that has no token is spelled in BYTE_PIECES.
    unknown: str | None = None  # the name of the token for whatever has no other
    fuses_unknown: bool = False  # A run of unknown characters is one token.
    prefix: str = ""  # the mark on every token but the first of a piece
    suffix: str = ""  # the mark on the last token of a piece
    space_mark: str = ""  # what the pipeline writes for a space

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Alphabet":
        alphabet = cls(**saved)
        for each in fields(cls):
            wanted: Any = each.type
            value = getattr(alphabet, each.name)
            if not isinstance(value, wanted):
                raise ConfigError(f"the alphabet's {each.name} cannot be {value!r:.60}")
        return alphabet

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def has_affixes(self) -> bool:
        return bool(self.prefix or self.suffix)

    @property
    def has_bytes(self) -> bool:
        """Whether a character that has no token can be spelled in bytes."""
        return self.is_byte_level or self.byte_fallback

    @property
    def is_plain(self) -> bool:
        """Whether every token is the very bytes that it stands for, and nothing is unknown."""
        return self.is_byte_level and not self.has_affixes and self.unknown is None

    def name(self, token: bytes) -> str:
        """Spell a token as `tokenizer.json` does."""
        return gpt2_alphabet.spell(token) if self.is_byte_level else token.decode()

    def token(self, name: str) -> bytes:
        """Return the token that has this name. Raise ValueError if no token could be spelled so."""
        return gpt2_alphabet.unspell(name) if self.is_byte_level else name.encode()

    def joined(self, left: bytes, right: bytes) -> bytes:
        """Return the token that merging these two makes."""
        return left + (right[len(self.token(self.prefix)) :] if self.prefix else right)

    def made(self, tokens: Mapping[int, bytes], left: int, right: int) -> bytes:
        """Return the token that a rule makes. Raise KeyError if a part is not among the `tokens`."""
        return chr(right).encode() if left == ADMIT else self.joined(tokens[left], tokens[right])

    def bare(self, token: bytes) -> bytes:
        """Strip a token of its affixes, unless it is nothing else."""
        if not self.has_affixes:
            return token
        token = token.removeprefix(self.token(self.prefix)) or token
        return token.removesuffix(self.token(self.suffix)) or token

    def is_byte_piece(self, token: bytes) -> bool:
        return self.byte_fallback and token in _BYTE_OF_PIECE

    def is_atom(self, token: bytes) -> bool:
        """Tell whether text can become this token before any merge."""
        bare = self.bare(token)
        if self.is_byte_level:
            return len(bare) == 1
        return len(bare.decode()) == 1 or self.is_byte_piece(token)

    def text(self, token: bytes) -> bytes:
        """Return the text that a token stands for. Its affixes stay, since they tell it from its twins."""
        if self.is_byte_piece(token):
            return _BYTE_OF_PIECE[token]
        return token.replace(self.space_mark.encode(), b" ") if self.space_mark else token

    def marked(self, text: bytes) -> bytes:
        """Return text as it reaches merging, with its spaces marked."""
        return text.replace(b" ", self.space_mark.encode()) if self.space_mark else text


BYTES = Alphabet()
CHARACTERS = Alphabet(is_byte_level=False)


@dataclass(frozen=True, eq=False)
class TextVocabulary(Vocabulary):
    """The tokens and rules of a text tokenizer. Each change makes a new vocabulary."""

    tokens: Mapping[int, bytes]  # the ordinary tokens, some of which may be added tokens as well
    rules: Array
    added: Mapping[str, int] = field(default_factory=dict)
    trailing: tuple[str, ...] = ()  # the added tokens whose ids follow the last token, and move as it does
    alphabet: Alphabet = BYTES
    ignore_merges: bool = False  # A piece that is a token is read as that token.
    scores: Mapping[int, float] = field(default_factory=dict)  # SentencePiece's scores, which ranked the rules
    retired: Mapping[int, bytes] = field(default_factory=dict)  # tokens that are still decoded, but never encoded to
    former_names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # of renamed tokens, the oldest first

    atom_name = "byte"

    def __post_init__(self) -> None:
        frozen(self.rules)

    @cached_property
    def size(self) -> int:
        highest = max([max(self.tokens), *self.added.values(), *self.retired])
        n_negative = sum(id < 0 for id in self.added.values())
        return highest + 1 + n_negative

    @cached_property
    def lengths(self) -> Array:
        lengths = np.zeros(self.size, np.int64)
        texts: Iterable[bytes] = self.tokens.values()
        if not self.alphabet.is_plain:
            texts = map(self.alphabet.text, map(self.alphabet.bare, texts))
        lengths[np.fromiter(self.tokens, np.int64)] = np.fromiter(map(len, texts), np.int64)
        return lengths

    @property
    def added_ids(self) -> Collection[int]:
        return self.added.values()

    @cached_property
    def sizes_by_step(self) -> Array:
        return super().sizes_by_step + len(self.retired)

    @cached_property
    def bytes_by_id(self) -> dict[int, bytes]:
        """The text that each token stands for, added and retired ones included."""
        added = {id: text.encode() for text, id in self.added.items()}
        tokens = {**added, **self.retired, **self.tokens}
        return tokens if self.alphabet.is_plain else {id: self.alphabet.text(token) for id, token in tokens.items()}

    @cached_property
    def ids(self) -> dict[bytes, int]:
        """The lowest id of each ordinary token."""
        return dict(zip(reversed(list(self.tokens.values())), reversed(list(self.tokens)), strict=True))

    @cached_property
    def names(self) -> dict[int, str]:
        """The name of each token in other libraries' files and in our pipelines."""
        names = {id: self.alphabet.name(token) for id, token in {**self.tokens, **self.retired}.items()}
        return names | {id: text for text, id in self.added.items()}

    def id_named(self, name: str) -> int | None:
        """Return the id of the token that has this name, or None."""
        if name in self.added:
            return self.added[name]
        try:
            return self.ids.get(self.alphabet.token(name))
        except ValueError:
            return None

    def checked_ids(self, ids: object) -> list[int]:
        """Return a caller's ids as a list. Raise ValueError for one that no token has."""
        checked = id_list(ids)
        for id in checked:
            if id not in self.bytes_by_id:
                raise ValueError(f"id {id} is not in this vocabulary of {self.size:,} tokens") from None
        return checked

    @cached_property
    def unknown_id(self) -> int | None:
        return None if self.alphabet.unknown is None else self.id_named(self.alphabet.unknown)

    @cached_property
    def byte_ids(self) -> Array:
        """The lowest id that stands for each byte alone, or -1. Among characters, those ids are the byte pieces."""
        if not self.alphabet.has_bytes:
            return np.full(256, -1, np.int32)
        wanted = BYTE_TOKENS if self.alphabet.is_byte_level else BYTE_PIECES
        ids = dict.fromkeys(wanted, -1)
        n_missing = len(ids)
        for id, token in self.tokens.items():
            if ids.get(token) == -1:
                ids[token] = id
                n_missing -= 1
                if not n_missing:  # The bytes come first in most vocabularies.
                    break
        return np.array(list(ids.values()), np.int32)

    @property
    def missing_bytes(self) -> bytes:
        """The bytes that a byte-level vocabulary has no token for."""
        return bytes(np.flatnonzero(self.byte_ids < 0).tolist()) if self.alphabet.is_byte_level else b""

    @property
    def atoms(self) -> list[bytes]:
        """The atoms, in the order of their canonical ids. An admitted character is no atom."""
        if self.alphabet == BYTES:
            return BYTE_TOKENS
        unmade = (self.tokens[id] for id in sorted(self.tokens) if self.ranks[id] < 0)
        return list(filter(self.alphabet.is_atom, unmade))

    def is_atom(self, id: int) -> bool:
        return id in self.tokens and self.rank(id) < 0 and self.alphabet.is_atom(self.tokens[id])

    @property
    def n_admitted(self) -> int:
        """The number of rules that admit a character."""
        return int((~are_pairs(self.rules)).sum())

    def labels(self, ids: Iterable[int]) -> list[str]:
        return [label_of(self.identity(id)) for id in ids]

    def identity(self, id: int) -> bytes:
        """Return a token's text. A byte piece that has a character for a twin keeps its spelling."""
        text = self.bytes_by_id[id]
        is_twin = self.alphabet.is_byte_piece(self.tokens.get(id, b"")) and self.alphabet.marked(text) in self.ids
        return self.tokens[id] if is_twin else text

    def grown(self, rules: Array) -> "TextVocabulary":
        """Return the vocabulary with further rules, each of which makes a new id."""
        tokens = dict(self.tokens)
        for left, right, id in _triples(rules):
            tokens[id] = self.alphabet.made(tokens, left, right)
        return self._with_tokens(tokens, np.concatenate([self.rules, rules]))

    def truncated(self, n_rules: int) -> "TextVocabulary":
        """Return the vocabulary without its later rules, and without the tokens that only they make."""
        tokens = dict(self.tokens)
        for id in np.flatnonzero(self.first_needed >= n_rules).tolist():
            del tokens[id]
        return self._with_tokens(tokens, self.rules[:n_rules].copy())

    def with_trailing(self, texts: Iterable[str]) -> "TextVocabulary":
        """Number these added tokens after all others, now and as the vocabulary grows or shrinks. The rest stay put."""
        texts = tuple(texts)
        taken = {id for text, id in self.added.items() if text not in texts}.union(self.retired)
        free_ids = (id for id in count(max(self.tokens) + 1) if id not in taken)
        ids = dict(zip(texts, free_ids, strict=False))
        return replace(self, added={**self.added, **ids}, trailing=texts)

    def checked(self, *, lowest_id: int = 0, trusts_rules: bool = False) -> "TextVocabulary":
        """Check all that kernels rely on, in a vocabulary that came from a file, and return it.

        `trusts_rules` is for rules that were found by looking up what their parts spell.
        """
        self._check_tokens()
        whole_number("the number of merges", len(self.rules), 0, MAX_VOCAB_SIZE, ConfigError)
        if not trusts_rules:
            self._check_rules()
        self._check_added(lowest_id)
        if self.retired.keys() & self.tokens.keys() or self.retired.keys() & self.added_ids:
            raise ConfigError("the id of a retired token is in use")
        if self.trailing and self.with_trailing(self.trailing).added != self.added:
            raise ConfigError("the trailing special tokens do not follow the last token")
        if self.alphabet.unknown is not None and self.unknown_id is None:
            raise ConfigError(f"the unknown token {self.alphabet.unknown!r:.60} is not in the vocabulary")
        return self

    def _with_tokens(self, tokens: dict[int, bytes], rules: Array) -> "TextVocabulary":
        scores = {id: score for id, score in self.scores.items() if id in tokens or id not in self.tokens}
        vocabulary = replace(self, tokens=tokens, rules=rules, scores=scores)
        return vocabulary.with_trailing(self.trailing) if self.trailing else vocabulary

    def _parts_of_char(self, char: str) -> tuple[int, ...]:
        ids = self.byte_ids[list(char.encode())].tolist()
        return tuple(id for id in ids if id >= 0)

    def _check_tokens(self) -> None:
        if not self.tokens:
            raise ConfigError("the vocabulary is empty")
        tokens = {**self.tokens, **self.retired}
        for id, token in tokens.items():
            whole_number("a token's id", id, 0, MAX_VOCAB_SIZE - 1, ConfigError)
            if not token:
                raise ConfigError(f"token {id} is empty")
        if not self.alphabet.is_byte_level:
            b"\0".join(tokens.values()).decode()  # This raises unless each is UTF-8.
        check_vocab_atoms(sum(map(len, tokens.values())), "the vocabulary")

    def _check_rules(self) -> None:
        for rank, (left, right, id) in enumerate(_triples(self.rules)):
            if self.tokens[id] != self.alphabet.made(self.tokens, left, right):
                raise ConfigError(f"merge {rank} does not make token {id}")

    def _check_added(self, lowest_id: int) -> None:
        for text, id in self.added.items():
            whole_number(f"the id of {text!r:.60}", id, lowest_id, MAX_VOCAB_SIZE - 1, ConfigError)
            token = self.tokens.get(id)
            if token is not None and token != text.encode() and self.alphabet.name(token) != text:
                raise ConfigError(f"the id {id} of the special token {text!r:.60} is taken")
        if len(set(self.added.values())) < len(self.added):
            raise ConfigError("a special token, or its id, is repeated")


def _triples(rules: Array) -> Iterable[tuple[int, int, int]]:
    """Iterate over each rule's left, right and id. A list of so many tuples would set off the garbage collector."""
    return zip(rules["left"].tolist(), rules["right"].tolist(), rules["id"].tolist(), strict=True)


def renumbered(rules: Array, translate: Callable[[Array], Array]) -> Array:
    """Copy some rules with their ids translated. The code point of an admitted character stays."""
    translated = rules.copy()
    translated["id"] = translate(rules["id"])
    is_pair = are_pairs(rules)
    for side in ("left", "right"):
        translated[side][is_pair] = translate(rules[side][is_pair])
    return translated


def bytes_only(special_texts: Iterable[str] = (), stated_ids: Mapping[str, int] | None = None) -> TextVocabulary:
    """Make the vocabulary of the 256 bytes. Their ids pass over any stated ones, and other special tokens follow."""
    stated = dict(stated_ids or {})
    taken = set(stated.values())
    free_ids = (id for id in count() if id not in taken)
    vocabulary = TextVocabulary(dict(zip(free_ids, BYTE_TOKENS, strict=False)), as_rules(), stated)
    return vocabulary.with_trailing(text for text in special_texts if text not in stated)


class TokenIds(Mapping[Any, int]):
    """The read-only map from token to id that `tokenizer.vocab` is. It can be asked with text or with bytes.

    Where a mark stands for the space, tokens are listed with the mark, and found with either.
    """

    def __init__(self, vocabulary: TextVocabulary, *, as_text: bool) -> None:
        spelled = {id: text.encode() for text, id in vocabulary.added.items()} | dict(vocabulary.tokens)
        self._ids = {token: id for id, token in sorted(spelled.items())}
        self._alphabet = vocabulary.alphabet
        self._as_text = as_text

    def __getitem__(self, token: str | bytes) -> int:
        spelled = utf8(token) if isinstance(token, str) else token
        if isinstance(spelled, bytes) and spelled not in self._ids:
            spelled = self._alphabet.marked(spelled)
        return self._ids[spelled]

    def __iter__(self) -> Iterator[str | bytes]:
        if self._as_text:
            return (token.decode() for token in self._ids)
        return iter(self._ids)

    def __len__(self) -> int:
        return len(self._ids)

    def __repr__(self) -> str:
        return f"<{len(self):,} tokens and their ids>"
