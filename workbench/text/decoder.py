"""Turning ids back into text, by joining the bytes that a table has for each.

A pipeline's decoders are run over the whole vocabulary once, to make that table. They see a text's own tokens only at
its start, where they may drop a space, and where no table can stand in for them.
"""

from array import array
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from workbench.kernels.intrinsics import copy_16_bytes
from workbench.kernels.jit import int64, kernel, uint64
from workbench.support.arrays import Array, ends_of
from workbench.support.caching import cached_property
from workbench.support.checks import as_plain, id_list
from workbench.text.definition import Definition
from workbench.text.pipeline.decoders import Errors, apply_decoders, part_at_fuse, within_text

_FEW_IDS = 200  # Python joins up to so many faster than a kernel can be called.
_COPY_BYTES = 16
_NO_TOKEN = -1
_NOT_UTF8 = b"\xff"

Ids = list[int] | Array


class _Table(NamedTuple):
    """The spellings of the ids from `lowest_id` on, as the kernels take them."""

    lowest_id: int
    starts: Array  # int64[ids]
    sizes: Array  # int32[ids], or _NO_TOKEN
    data: Array  # uint8: the spellings, joined, and spare bytes that a copy may run over into

    @classmethod
    def of(cls, spellings: dict[int, bytes]) -> "_Table":
        ids = np.fromiter(spellings, np.int64)
        lowest_id = int(ids.min())
        ends = ends_of(map(len, spellings.values()))
        starts = np.zeros(ids.max() - lowest_id + 1, np.int64)
        sizes = np.full(len(starts), _NO_TOKEN, np.int32)
        sizes[ids - lowest_id] = own_sizes = np.diff(ends, prepend=0)
        starts[ids - lowest_id] = ends - own_sizes
        data = np.frombuffer(b"".join([*spellings.values(), bytes(_COPY_BYTES)]), np.uint8)
        return cls(lowest_id, starts, sizes, data)


@kernel
def _measure(ids: Array, table: _Table) -> tuple[int, int]:
    """Return how many of the int32 `ids` come before the first that has no token, and the size of their text."""
    n_bytes = int64(0)
    for at in range(len(ids)):
        row = ids[uint64(at)] - table.lowest_id
        if not 0 <= row < len(table.sizes) or table.sizes[uint64(row)] == _NO_TOKEN:
            return at, n_bytes
        n_bytes += table.sizes[uint64(row)]
    return len(ids), n_bytes


@kernel
def _gather(ids: Array, table: _Table, text: Array) -> None:
    """Write the ids' spellings to `text`, which is uint8 and has spare bytes."""
    n_bytes = int64(0)
    for id in ids:
        row = uint64(id - table.lowest_id)
        start = table.starts[row]
        copy_16_bytes(text, n_bytes, table.data, start)
        for at in range(_COPY_BYTES, table.sizes[row], _COPY_BYTES):
            copy_16_bytes(text, n_bytes + at, table.data, start + at)
        n_bytes += table.sizes[row]


class TextDecoder:
    """A definition, compiled for decoding. It remembers at most one text for each id. Threads may share one."""

    def __init__(self, definition: Definition) -> None:
        self._definition = definition
        self._decoders = definition.pipeline.decoders
        self._parts = part_at_fuse(self._decoders or ())
        self._texts_alone: dict[int, str] = {}
        self._special_ids = set(definition.special_ids.values())

    def decode(self, ids: Any, skip_special_tokens: bool) -> str | list[Any]:
        """Return the text of one sequence, or a list for a batch of them. A cut character is U+FFFD."""
        if type(ids) is list and len(ids) == 1 and type(id := ids[0]) is int:  # as a generation loop asks
            if skip_special_tokens and id in self._special_ids:
                return self._text_of([], "replace")
            text = self._texts_alone.get(id)
            if text is None:
                text = self._texts_alone[id] = self._text_of(ids, "replace")
            return text
        if _is_batch(ids):
            rows: Any = ids if isinstance(ids, np.ndarray) else as_plain(ids)
            return [self.decode(row, skip_special_tokens) for row in rows]
        return self.decode_sequence(ids, skip_special_tokens, "replace")

    def decode_sequence(self, given: Any, skip_special_tokens: bool, errors: Errors) -> str:
        """Decode one sequence. `errors` says what becomes of a cut character, as for `bytes.decode`."""
        is_long = (isinstance(given, list | tuple) or getattr(given, "ndim", 0) == 1) and len(given) > _FEW_IDS
        ids = _id_array(given) if is_long else id_list(given)
        if skip_special_tokens and isinstance(ids, list):
            ids = [id for id in ids if id not in self._special_ids]
        elif skip_special_tokens:
            ids = np.compress(np.isin(ids, list(self._special_ids), invert=True), ids)
        return self._text_of(ids, errors)

    def _text_of(self, ids: Ids, errors: Errors) -> str:
        try:
            if self._decoders is None:
                return str(self._joined(ids), "utf-8", errors)
            text = self._by_table(ids, errors) if len(ids) > 1 else None
            return apply_decoders(self._decoders, self._names_of(ids), errors) if text is None else text
        except KeyError as error:  # Looking for a stray id beforehand would slow every call.
            self._definition.vocabulary.checked_ids(error.args)
            raise

    def _by_table(self, ids: Ids, errors: Errors) -> str | None:
        """Decode under decoders, or return None where they must see every token, as they must if a character is cut."""
        if self._parts is None:
            return None
        by_token, on_whole = self._parts
        n_opening = self._count_opening(ids)
        opening = apply_decoders(by_token, self._names_of(ids[:n_opening]), "surrogateescape")
        try:
            text = (opening.encode(errors="surrogateescape") + self._joined(ids[n_opening:])).decode()
        except UnicodeDecodeError:
            return None
        return apply_decoders(on_whole, [text], errors)

    def _count_opening(self, ids: Ids) -> int:
        """Count the ids up to the first that is not blank. Those after it are in the middle of the text."""
        for at, id in enumerate(ids):
            if self._spellings[id].strip(b" " + _NOT_UTF8):
                return at + 1
        return len(ids)

    def _joined(self, ids: Ids) -> bytes | memoryview:
        if isinstance(ids, list):
            return b"".join(map(self._spellings.__getitem__, ids))
        n_known, n_bytes = _measure(ids, self._table)
        if n_known < len(ids):
            raise KeyError(ids[n_known])
        text = np.empty(n_bytes + _COPY_BYTES, np.uint8)
        _gather(ids, self._table, text)
        return text.data[:n_bytes]

    def _names_of(self, ids: Ids) -> list[str]:
        numbers: Iterable[int] = ids if isinstance(ids, list) else ids.data
        return list(map(self._names.__getitem__, numbers))

    @cached_property
    def _respelled(self) -> dict[int, bytes]:
        """As in tokenizers, an added token that is looked for in normalized text comes back normalized."""
        ids = self._definition.vocabulary.added
        spellings = self._definition.pipeline.normalized_spellings.items()
        return {ids[text]: spelling for text, spelling in spellings if spelling != text.encode()}

    @cached_property
    def _names(self) -> dict[int, str]:
        """What the decoders are given for each id."""
        return self._definition.vocabulary.names | {id: spelling.decode() for id, spelling in self._respelled.items()}

    @cached_property
    def _spellings(self) -> dict[int, bytes]:
        """The bytes of each id in the middle of a text."""
        if self._decoders is None or self._parts is None:
            own = self._definition.vocabulary.bytes_by_id
            return own | self._respelled if self._respelled else own
        texts = within_text(self._parts[0], list(self._names.values()))
        # A token that vanishes still parts the bytes around it, so it is left to the decoders.
        spellings = (text.encode(errors="surrogateescape") or _NOT_UTF8 for text in texts)
        return dict(zip(self._names, spellings, strict=True))

    @cached_property
    def _table(self) -> _Table:
        return _Table.of(self._spellings)


def _id_array(given: Any) -> Ids:
    """Return many ids as int32. Any that do not fit are of no token, and stay in a list to be named."""
    holds_ids = type(given) in (np.ndarray, np.memmap) and given.dtype.kind in "iu"
    ids = given if holds_ids else _from_python(as_plain(given))
    if ids is None:
        ids = np.array(id_list(given), object)
    return np.array(ids, np.int32) if ids.min() >= -(2**31) and ids.max() < 2**31 else ids.tolist()


def _from_python(given: Any) -> Array | None:
    """Convert a list of ids that are not negative, four times as fast as NumPy does. Return None for anything else."""
    words = array("I")
    with suppress(TypeError, OverflowError):
        words.fromlist(given if type(given) is list else list(given))
        ids = np.frombuffer(words, np.int32)
        suspects = map(given.__getitem__, np.flatnonzero(ids <= 1).tolist())  # They may be booleans, or have wrapped.
        if all(type(id) is int and id <= 1 for id in suspects):
            return ids
    return None


def _is_batch(ids: Any) -> bool:
    """Tell whether these are the ids of several texts."""
    if hasattr(ids, "ndim") and getattr(ids, "dtype", None) != np.dtype(object):
        return bool(ids.ndim > 1)
    ids = as_plain(ids)
    if not isinstance(ids, list | tuple) or not ids or type(ids[0]) is int:
        return False
    return isinstance(ids[0], list | tuple) or np.ndim(ids[0]) > 0
