"""Decoding: from a caller's ids, in a list, an array or a tensor, back to text."""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from workbench.support.checks import as_plain, id_list
from workbench.text.definition import Definition
from workbench.text.pipeline.decoders import Errors, apply_decoders

_CHUNK_IDS = 1 << 16


class TextDecoder:
    """The tables that turn one tokenizer's ids into text. Each is built on first use."""

    def __init__(self, definition: Definition) -> None:
        self._vocabulary = definition.vocabulary
        self._pipeline = definition.pipeline

    def decode(self, ids: object, skip_special_tokens: bool, errors: Errors) -> str:
        """Decode one sequence. `errors` says what becomes of a cut character, as for `bytes.decode`."""
        chunks = _chunks(ids)
        if skip_special_tokens and (skipped := self._special_ids):
            chunks = ([id for id in chunk if id not in skipped] for chunk in chunks)
        try:
            if self._pipeline.decoders is None:
                texts = [b"".join(map(self._bytes.__getitem__, chunk)) for chunk in chunks]
                return b"".join(texts).decode(errors=errors)
            names = list(map(self._names.__getitem__, chain.from_iterable(chunks)))
        except KeyError as error:  # Looking for a stray id beforehand would slow every call.
            self._vocabulary.checked_ids(error.args)
            raise
        return apply_decoders(self._pipeline.decoders, names, errors)

    @cached_property
    def _special_ids(self) -> set[int]:
        return {self._vocabulary.added[token.text] for token in self._pipeline.added if token.special}

    @cached_property
    def _respelled(self) -> dict[int, bytes]:
        """The added tokens that are looked for in normalized text. As in tokenizers, they come back normalized."""
        spellings = self._pipeline.normalized_spellings.items()
        return {self._vocabulary.added[text]: spelling for text, spelling in spellings if spelling != text.encode()}

    @cached_property
    def _bytes(self) -> dict[int, bytes]:
        return self._vocabulary.bytes_by_id | self._respelled if self._respelled else self._vocabulary.bytes_by_id

    @cached_property
    def _names(self) -> dict[int, str]:
        return self._vocabulary.names | {id: spelling.decode() for id, spelling in self._respelled.items()}


def _chunks(ids: Any) -> Iterator[list[int]]:
    """Yield checked ids a few at a time, since joining and Python's integers both take many times their size."""
    is_long = (isinstance(ids, list | tuple) or getattr(ids, "ndim", 0) == 1) and len(ids) > _CHUNK_IDS
    if not is_long:
        yield id_list(ids)
        return
    for start in range(0, len(ids), _CHUNK_IDS):
        yield id_list(ids[start : start + _CHUNK_IDS], start)


def is_batch(ids: object) -> bool:
    """Tell whether these are the ids of several texts."""
    if hasattr(ids, "ndim") and getattr(ids, "dtype", None) != np.dtype(object):
        return bool(ids.ndim > 1)
    ids = as_plain(ids)
    if not isinstance(ids, list | tuple) or not ids:
        return False
    return isinstance(ids[0], list | tuple) or np.ndim(ids[0]) > 0
