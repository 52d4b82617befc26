"""What `tokenizer.vocab` returns."""

from collections.abc import Iterator, Mapping
from typing import Any

from workbench.support.utf8 import utf8
from workbench.text.vocabulary.table import TextVocabulary


class TokenIds(Mapping[Any, int]):
    """A read-only map from token to id, in which a token can be looked up as text or as bytes.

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
