"""A text vocabulary: a table of tokens, ranked rules and added tokens, and its two saved files.

Ours have one rule per id, in order. An imported one may number its tokens in any order, leave
gaps, lack bytes, and have tokens with no rule or with several.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from workbench.core.artifact import check_keys, checked_merges, saved_counts
from workbench.core.merges import ADMIT, as_rules
from workbench.support.checks import MAX_VOCAB_SIZE, Array, ConfigError, check_vocab_atoms, whole_number
from workbench.text.pipeline.added_tokens import AddedToken, utf8

BYTES = [bytes([byte]) for byte in range(256)]
ROLES = ("pad", "bos", "eos")


@dataclass(frozen=True)
class Vocabulary:
    tokens: dict[int, bytes]  # those that are not added tokens, or are so as well
    rules: Array
    added: tuple[AddedToken, ...] = ()
    roles: dict[str, str] = field(default_factory=dict)  # which added token pads, begins or ends a text

    def grown(self, rules: Array) -> "Vocabulary":
        """With further rules, each of which makes a new id."""
        tokens = dict(self.tokens)
        for left, right, id in rules[["left", "right", "id"]].tolist():
            tokens[id] = chr(right).encode() if left == ADMIT else tokens[left] + tokens[right]
        return replace(self, tokens=tokens, rules=np.concatenate([self.rules, rules]))

    def truncated(self, n_rules: int) -> "Vocabulary":
        """Without the later rules and the tokens that only they make."""
        tokens, kept = dict(self.tokens), self.rules[:n_rules]
        needed = {*kept["id"].tolist(), *kept["left"].tolist(), *kept["right"][kept["left"] != ADMIT].tolist()}
        for id in set(self.rules["id"][n_rules:].tolist()) - needed:
            del tokens[id]
        return replace(self, tokens=tokens, rules=kept.copy())

    def with_added_last(self) -> "Vocabulary":
        """With the added tokens numbered after all others, but for those at or below zero."""
        ids = iter(range(max(self.tokens) + 1, 2 * MAX_VOCAB_SIZE))
        return replace(self, added=tuple(each._replace(id=next(ids)) if each.id > 0 else each for each in self.added))

    def checked(self, *, lowest_id: int = 0) -> "Vocabulary":
        """Everything that kernels rely on, for a vocabulary that came from a file."""
        if not self.tokens:
            raise ConfigError("the vocabulary is empty")
        for id, spelling in self.tokens.items():
            whole_number("a token's id", id, 0, MAX_VOCAB_SIZE - 1, ConfigError)
            if not spelling:
                raise ConfigError(f"token {id} is empty")
        check_vocab_atoms(sum(map(len, self.tokens.values())), "the vocabulary")
        whole_number("the number of merges", len(self.rules), 0, MAX_VOCAB_SIZE, ConfigError)
        for rank, (left, right, id) in enumerate(self.rules[["left", "right", "id"]].tolist()):
            if self.tokens[id] != (chr(right).encode() if left == ADMIT else self.tokens[left] + self.tokens[right]):
                raise ConfigError(f"merge {rank} does not make token {id}")
        for token in self.added:
            whole_number(f"the id of {token.text!r:.60}", token.id, lowest_id, MAX_VOCAB_SIZE - 1, ConfigError)
            if not token.text or self.tokens.get(token.id, token.text.encode()) != token.text.encode():
                raise ConfigError(f"the special token {token.text!r:.60} is empty, or its id {token.id} is taken")
        if not len(self.added) == len({each.id for each in self.added}) == len({each.text for each in self.added}):
            raise ConfigError("a special token, or its id, is repeated")
        if not {*self.roles.values()} <= {token.text for token in self.added} or not {*self.roles} <= {*ROLES}:
            raise ConfigError(f"the roles {self.roles!r:.200} do not name special tokens")
        return self


def describe(vocabulary: Vocabulary, atoms: Sequence[bytes]) -> tuple[dict[str, Any], dict[str, Any]]:
    """`bpe.json` in canonical ids (atoms, admitted characters, then one per merge), and the way back.

    A rule that uses a token before it is made has no canonical form, and is kept in the details.
    """
    rules, tokens = vocabulary.rules.tolist(), vocabulary.tokens
    characters = [(rank, chr(right), id) for rank, (left, right, _, _, id) in enumerate(rules) if left == ADMIT]
    ids_by_token = {token: id for id, token in reversed(tokens.items())}
    ids: list[int | None] = [*map(ids_by_token.get, atoms), *(id for _, _, id in characters)]
    n_atoms, canonical = len(ids), {id: number for number, id in enumerate(ids)}
    merges, extra_rules = [], []
    for rank, (left, right, _, _, id) in enumerate(rules):
        if left in canonical and right in canonical:
            merges.append([canonical[left], canonical[right]])
            canonical.setdefault(id, len(ids))
            ids.append(id)
        elif left != ADMIT:
            extra_rules.append([rank, left, right, id])
    return {"merges": merges}, {
        "bins": [n_atoms],
        "special_tokens": [token._asdict() for token in vocabulary.added],
        "roles": vocabulary.roles,
        "characters": [[rank, char] for rank, char, _ in characters],
        "ids": None if ids == list(range(len(ids))) else ids,
        "extra_tokens": [[id, token.hex()] for id, token in sorted(tokens.items()) if id not in canonical],
        "extra_rules": extra_rules,
    }


def restore(payload: Mapping[str, Any], details: Mapping[str, Any], atoms: Sequence[bytes]) -> Vocabulary:
    """The inverse of `describe`."""
    spellings = [*atoms, *(char.encode() for _, char in details["characters"])]
    n_atoms, merges = len(spellings), read_merges(payload, len(spellings))
    sizes, total = list(map(len, spellings)), 0
    for rank, (left, right) in enumerate(merges):
        sizes.append(sizes[left] + sizes[right])
        total += sizes[-1]
        check_vocab_atoms(total, f"merges[{rank}]")
    for left, right in merges:
        spellings.append(spellings[left] + spellings[right])
    ids = range(len(spellings)) if details["ids"] is None else details["ids"]
    if len(ids) != len(spellings) or details["bins"] != [n_atoms]:
        raise ConfigError(f"ids and bins do not fit the {n_atoms:,} atoms and {len(merges):,} merges")
    tokens = {id: token for id, token in zip(ids, spellings, strict=True) if id is not None}
    tokens |= {id: bytes.fromhex(token) for id, token in details["extra_tokens"]}
    placed = {rank: (ADMIT, ord(char), ids[at]) for at, (rank, char) in enumerate(details["characters"], len(atoms))}
    placed |= {rank: (left, right, id) for rank, left, right, id in details["extra_rules"]}
    in_order = [(ids[left], ids[right], ids[at]) for at, (left, right) in enumerate(merges, n_atoms)][::-1]
    counts = saved_counts(details, len(in_order) + len(placed))
    steps = [placed.get(rank) or in_order.pop() for rank in range(len(counts))]
    rules = as_rules((left, right, 0, count, id) for (left, right, id), count in zip(steps, counts, strict=True))
    added = tuple(AddedToken(**token) for token in details["special_tokens"])
    return Vocabulary(tokens, rules, added, dict(details["roles"]))


def read_merges(payload: Mapping[str, Any], n_atoms: int) -> list[tuple[int, ...]]:
    check_keys(payload, ["merges"])
    return checked_merges("merges", payload["merges"], n_atoms)


class TokenIds(Mapping[Any, int]):
    """A read-only map from token to id, in which a token can be looked up as text or as bytes."""

    def __init__(self, items: Iterable[tuple[int, bytes]], *, as_text: bool) -> None:
        self._ids, self._as_text = {token: id for id, token in sorted(items)}, as_text

    def __getitem__(self, token: str | bytes) -> int:
        return self._ids[utf8(token) if isinstance(token, str) else token]

    def __iter__(self) -> Iterator[Any]:
        return (token.decode() for token in self._ids) if self._as_text else iter(self._ids)

    def __len__(self) -> int:
        return len(self._ids)

    def __repr__(self) -> str:
        return f"<{len(self):,} tokens and their ids>"
