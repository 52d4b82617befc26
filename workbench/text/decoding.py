"""From ids back to text."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain
from typing import Any

from workbench.support.checks import id_list
from workbench.text.definition import Definition
from workbench.text.pipeline.decoders import Errors, decoded

_CHUNK_IDS = 1 << 16


def id_chunks(ids: Any) -> Iterator[list[int]]:
    """Checked ids a few at a time, since joining and Python's integers both take many times their size."""
    is_long = (isinstance(ids, list | tuple) or getattr(ids, "ndim", 0) == 1) and len(ids) > _CHUNK_IDS
    if not is_long:
        yield id_list(ids)
        return
    for start in range(0, len(ids), _CHUNK_IDS):
        yield id_list(ids[start : start + _CHUNK_IDS], start)


class TextDecoder:
    """As in tokenizers, an added token that is looked for in normalized text comes back normalized."""

    def __init__(self, definition: Definition) -> None:
        self._vocabulary = definition.vocabulary
        self._pipeline = definition.pipeline

    def decode(self, chunks: Iterable[list[int]], skipped: set[int], errors: Errors) -> str:
        """Raises KeyError for an id that no token has."""
        if skipped:
            chunks = ([id for id in chunk if id not in skipped] for chunk in chunks)
        if self._pipeline.decoders is None:
            return b"".join([b"".join(map(self._bytes.__getitem__, chunk)) for chunk in chunks]).decode(errors=errors)
        return decoded(self._pipeline.decoders, list(map(self._names.__getitem__, chain.from_iterable(chunks))), errors)

    @cached_property
    def _respelled(self) -> dict[int, bytes]:
        spellings = self._pipeline.normalized_spellings.items()
        return {self._vocabulary.added[text]: spelling for text, spelling in spellings if spelling != text.encode()}

    @cached_property
    def _bytes(self) -> dict[int, bytes]:
        return self._vocabulary.bytes_by_id | self._respelled if self._respelled else self._vocabulary.bytes_by_id

    @cached_property
    def _names(self) -> dict[int, str]:
        return self._vocabulary.names | {id: spelling.decode() for id, spelling in self._respelled.items()}
