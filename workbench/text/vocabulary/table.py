"""A text vocabulary: a table of tokens, ranked rules, and the ids of added tokens.

Ours have one rule per id, in order. An imported one may number its tokens in any order, leave
gaps, lack bytes, and have tokens with no rule or with several.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count

import numpy as np

from workbench.core.merges import ADMIT, are_pairs, as_rules
from workbench.core.vocabulary import Vocabulary
from workbench.support.arrays import Array, frozen
from workbench.support.checks import check_vocab_atoms, whole_number
from workbench.support.limits import MAX_VOCAB_SIZE
from workbench.support.messages import ConfigError
from workbench.text.vocabulary.alphabets import BYTE_PIECES, BYTE_TOKENS, BYTES, Alphabet


@dataclass(frozen=True, eq=False)
class TextVocabulary(Vocabulary):
    tokens: Mapping[int, bytes]  # those that are not added tokens, or are so as well
    rules: Array
    added: Mapping[str, int] = field(default_factory=dict)
    trailing: tuple[str, ...] = ()  # the added tokens whose ids follow the last token, and move as it does
    alphabet: Alphabet = BYTES
    ignore_merges: bool = False  # a piece that is a token is read as that token
    scores: Mapping[int, float] = field(default_factory=dict)  # SentencePiece's, which its rules were ranked by

    def __post_init__(self) -> None:
        frozen(self.rules)

    @property
    def atom_name(self) -> str:
        return "byte"

    @cached_property
    def size(self) -> int:
        highest = max([max(self.tokens), *self.added.values()])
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
    def bytes_by_id(self) -> dict[int, bytes]:
        """What every token stands for, added ones included."""
        added = {id: text.encode() for text, id in self.added.items()}
        if self.alphabet.is_plain:
            return {**added, **self.tokens}
        return {id: self.alphabet.text(token) for id, token in {**added, **self.tokens}.items()}

    @cached_property
    def ids(self) -> dict[bytes, int]:
        """By token of the table, the lowest id that it has."""
        return dict(zip(reversed(list(self.tokens.values())), reversed(list(self.tokens)), strict=True))

    @cached_property
    def names(self) -> dict[int, str]:
        """Every token as other libraries' files and our pipelines name it."""
        names = {id: self.alphabet.name(token) for id, token in self.tokens.items()}
        return names | {id: text for text, id in self.added.items()}

    def id_named(self, name: str) -> int | None:
        if name in self.added:
            return self.added[name]
        try:
            return self.ids.get(self.alphabet.token(name))
        except ValueError:
            return None

    @cached_property
    def unknown_id(self) -> int | None:
        return None if self.alphabet.unknown is None else self.id_named(self.alphabet.unknown)

    @cached_property
    def byte_ids(self) -> Array:
        """By byte, the lowest id that stands for it alone, or -1. Among characters, those are the byte pieces."""
        if not self.alphabet.is_byte_level and not self.alphabet.byte_fallback:
            return np.full(256, -1, np.int32)
        wanted = BYTE_TOKENS if self.alphabet.is_byte_level else BYTE_PIECES
        ids = dict.fromkeys(wanted, -1)
        n_missing = len(ids)
        for id, token in self.tokens.items():
            if ids.get(token) == -1:
                ids[token] = id
                n_missing -= 1
                if not n_missing:  # they come first in most vocabularies
                    break
        return np.array(list(ids.values()), np.int32)

    @property
    def missing_bytes(self) -> bytes:
        """Those that a byte-level vocabulary has no token for."""
        return bytes(np.flatnonzero(self.byte_ids < 0).tolist()) if self.alphabet.is_byte_level else b""

    @property
    def atoms(self) -> list[bytes]:
        """In the order of their canonical ids. An admitted character is none."""
        if self.alphabet == BYTES:
            return BYTE_TOKENS
        unmade = (self.tokens[id] for id in sorted(self.tokens) if self.ranks[id] < 0)
        return list(filter(self.alphabet.is_atom, unmade))

    @property
    def n_admitted(self) -> int:
        """How many rules admit a character."""
        return int((~are_pairs(self.rules)).sum())

    def labels(self, ids: Iterable[int]) -> list[str]:
        return [self.identity(id).decode(errors="backslashreplace") for id in ids]

    def identity(self, id: int) -> bytes:
        """Its text. A byte piece that has a character for a twin keeps its spelling."""
        text = self.bytes_by_id[id]
        is_twin = self.alphabet.is_byte_piece(self.tokens.get(id, b"")) and self.alphabet.marked(text) in self.ids
        return self.tokens[id] if is_twin else text

    def grown(self, rules: Array) -> "TextVocabulary":
        """With further rules, each of which makes a new id."""
        tokens = dict(self.tokens)
        for left, right, id in _triples(rules):
            tokens[id] = self._made(tokens, left, right)
        return self._with_tokens(tokens, np.concatenate([self.rules, rules]))

    def truncated(self, n_rules: int) -> "TextVocabulary":
        """Without the later rules and the tokens that only they make."""
        tokens = dict(self.tokens)
        for id in np.flatnonzero(self.first_needed >= n_rules).tolist():
            del tokens[id]
        return self._with_tokens(tokens, self.rules[:n_rules].copy())

    def with_trailing(self, texts: Iterable[str]) -> "TextVocabulary":
        """With these added tokens numbered after all others, now and as it grows or shrinks. The rest stay put."""
        texts = tuple(texts)
        taken = {id for text, id in self.added.items() if text not in texts}
        free_ids = (id for id in count(max(self.tokens) + 1) if id not in taken)
        ids = dict(zip(texts, free_ids, strict=False))
        return replace(self, added={**self.added, **ids}, trailing=texts)

    def checked(self, *, lowest_id: int = 0, trusts_rules: bool = False) -> "TextVocabulary":
        """Everything that kernels rely on, for a vocabulary that came from a file.

        `trusts_rules` is for rules that were found by looking up what their parts spell.
        """
        self._check_tokens()
        whole_number("the number of merges", len(self.rules), 0, MAX_VOCAB_SIZE, ConfigError)
        if not trusts_rules:
            self._check_rules()
        self._check_added(lowest_id)
        if self.alphabet.unknown is not None and self.unknown_id is None:
            raise ConfigError(f"the unknown token {self.alphabet.unknown!r:.60} is not in the vocabulary")
        return self

    def _with_tokens(self, tokens: dict[int, bytes], rules: Array) -> "TextVocabulary":
        scores = {id: score for id, score in self.scores.items() if id in tokens or id not in self.tokens}
        vocabulary = replace(self, tokens=tokens, rules=rules, scores=scores)
        return vocabulary.with_trailing(self.trailing) if self.trailing else vocabulary

    def _made(self, tokens: Mapping[int, bytes], left: int, right: int) -> bytes:
        """The token that a rule makes."""
        if left == ADMIT:
            return chr(right).encode()
        return self.alphabet.joined(tokens[left], tokens[right])

    def _parts_of_char(self, char: str) -> tuple[int, ...]:
        ids = self.byte_ids[list(char.encode())].tolist()
        return tuple(id for id in ids if id >= 0)

    def _check_tokens(self) -> None:
        if not self.tokens:
            raise ConfigError("the vocabulary is empty")
        for id, token in self.tokens.items():
            whole_number("a token's id", id, 0, MAX_VOCAB_SIZE - 1, ConfigError)
            if not token:
                raise ConfigError(f"token {id} is empty")
        if not self.alphabet.is_byte_level:
            b"\0".join(self.tokens.values()).decode()  # raises unless each is UTF-8
        check_vocab_atoms(sum(map(len, self.tokens.values())), "the vocabulary")

    def _check_rules(self) -> None:
        for rank, (left, right, id) in enumerate(_triples(self.rules)):
            if self.tokens[id] != self._made(self.tokens, left, right):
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
    """Left, right and id. A list of so many tuples would set off the garbage collector."""
    return zip(rules["left"].tolist(), rules["right"].tolist(), rules["id"].tolist(), strict=True)


def bytes_only(special_texts: Iterable[str] = (), stated_ids: Mapping[str, int] | None = None) -> TextVocabulary:
    """The 256 bytes, around the special tokens that have stated ids, and then the other special tokens."""
    stated = dict(stated_ids or {})
    taken = set(stated.values())
    free_ids = (id for id in count() if id not in taken)
    vocabulary = TextVocabulary(dict(zip(free_ids, BYTE_TOKENS, strict=False)), as_rules(), stated)
    return vocabulary.with_trailing(text for text in special_texts if text not in stated)
