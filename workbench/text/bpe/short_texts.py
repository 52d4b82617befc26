"""Encoding a short text in one call into compiled code, since each call costs as much as a few words do.

The kernel only strings together those that a block of texts goes through, and uses the same `PieceCache`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from workbench.kernels.jit import brief_kernel, inlined, int64, uint64, with_fixed_types
from workbench.kernels.packing import packed, unpacked
from workbench.kernels.pair_encoding import merge_all, scratch_for
from workbench.kernels.piece_table import look_up
from workbench.support.arrays import Array, byte_array
from workbench.text.atoms import AtomTables, to_atoms, to_spelled_atoms
from workbench.text.definition import Definition
from workbench.text.piece_cache import N_SPARE, CachePool, PieceCache, gather, remember
from workbench.text.piece_encoder import NO_SPANS
from workbench.text.pipeline.stage import ShortRewrite
from workbench.text.split.automaton import Automaton, scan

_SHORT_BYTES = 1 << 12

# The kernel returns the number of ids, or one of these.
_NEEDS_STAGES = -1  # The text is long, or has a byte that may start an added token or be normalized.
_NEEDS_PYTHON = -2  # to make room in the cache, or to encode a piece that merging alone cannot

Encode = Callable[[bytes, bool], list[int]]
"""A function from a text, and whether special tokens are read in it, to its ids."""


class _Merging(NamedTuple):
    """A `PieceEncoder`, as the kernel takes it."""

    is_all: bool  # whether merging a piece's atoms is all that the encoder does
    byte_ids: Array
    char_ids: Array
    spelled: AtomTables | None
    no_spans: Array
    rules: tuple[Array, Array, Array]
    scratch: Array


class _Arrays(NamedTuple):
    """All that the kernel reads and writes. Each cache has its own."""

    needs_stages: Array  # bool[256], by byte
    scanner: tuple[Array, ...]
    merging: _Merging
    table: tuple[Array, ...]  # These three are the cache's.
    known_ids: Array
    known: Array
    text_end: Array  # int64[1]. These four hold the text on its way.
    ends: Array
    values: Array
    ids: Array


@inlined
def _to_atoms(data: Array, ends: Array, merging: _Merging, spelled: AtomTables | None, atoms: Array) -> bool:
    """Return whether all could be spelled. Only the branch for this type of `spelled` is compiled."""
    no_ids = merging.char_ids[:0]
    if spelled is None:
        return to_atoms(data, ends, merging.byte_ids, merging.char_ids, no_ids, atoms) >= 0
    return to_spelled_atoms(data, ends, spelled, no_ids, atoms, merging.no_spans)[1] < 0


@inlined
def _learn(own: _Arrays) -> bool:
    """Encode the table's new pieces, or return False."""
    slots, places, pool, edges, n_pieces, _ = own.table
    first = own.known[0]
    ends = own.ends[: n_pieces[0] - first]
    if len(ends) == 0:
        return True
    for number in range(len(ends)):
        ends[number] = edges[first + number + 1] - edges[first]
    atoms = own.known_ids[own.known[1] :]
    merging = own.merging
    if not merging.is_all or not _to_atoms(pool[edges[first] :], ends, merging, merging.spelled, atoms):
        return False
    ranks, made, turns = merging.rules
    is_nested = len(ends) < 0  # The constant False would compile `merge_all` once more.
    merge_all(atoms, ends, ranks, made, turns, is_nested, merging.scratch)
    remember(ends, slots, places, own.known)
    return True


@brief_kernel
def _encode(arrays: _Arrays, data: Array, is_ready: bool) -> int:
    """Split a text, look its pieces up, merge the new ones, and gather the ids."""
    own = unpacked(arrays)
    if len(data) > _SHORT_BYTES:
        return _NEEDS_STAGES
    for at in range(0 if is_ready else len(data)):
        if own.needs_stages[data[uint64(at)]]:
            return _NEEDS_STAGES
    own.text_end[0] = len(data)
    n_pieces = scan(data, own.text_end, own.scanner, own.ends)
    is_adding = n_pieces >= 0  # The constant True would compile `look_up` once more.
    if look_up(data, own.ends[:n_pieces], own.values, own.table, int64(0), is_adding) < n_pieces or not _learn(own):
        return _NEEDS_PYTHON
    slots, places = own.table[:2]
    return gather(own.values[:n_pieces], slots, places, own.known_ids, own.ids)


def with_short_way(encode_as_block: Encode, definition: Definition, caches: CachePool) -> Encode:
    """Return a function that encodes alike, and is quicker on short texts where the pipeline allows that."""
    pipeline = definition.pipeline
    pattern = pipeline.pre_tokenizer.last_pattern
    if pattern is None or pattern.automaton is None:
        return encode_as_block
    if pipeline.token_matchers[1].longest and len(pipeline.pre_tokenizer.steps) > 1:
        return encode_as_block  # Those tokens are cut out between the stages.
    stages = pipeline.normalizers + pipeline.pre_tokenizer.steps[:-1]
    rewrites = [rewrite for stage in stages if (rewrite := stage.on_short_text())]
    if len(rewrites) < len(stages):
        return encode_as_block
    encoder = _ShortEncoder(encode_as_block, definition, rewrites, pattern.automaton, caches)
    return encoder.encode if all(stage.spares_ascii for stage in stages) else encoder.encode_by_stages


class _ShortEncoder:
    """The kernel, and the `rewrites` that come before it. Threads may share one."""

    def __init__(
        self,
        encode_as_block: Encode,
        definition: Definition,
        rewrites: list[ShortRewrite],
        automaton: Automaton,
        caches: CachePool,
    ) -> None:
        self._encode_as_block = encode_as_block
        self._definition = definition
        self._in_given, self._in_normalized = definition.pipeline.token_matchers
        self._rewrites = rewrites
        self._automaton = automaton
        self._caches = caches
        self._idle = caches.idle

    def encode(self, text: bytes, special: bool, is_ready: bool = False) -> list[int]:
        """Go straight to the kernel. Unless the text is ready for its split, that may send it through the stages."""
        try:
            cache = self._idle.pop()
        except IndexError:
            cache = self._caches.take()
        encode, buffer = cache.short_call or self._bind(cache)
        n_ids = encode(text, is_ready)
        if n_ids < 0:
            return self._encode_otherwise(text, special, cache, n_ids)
        ids: list[int] = buffer[:n_ids].tolist()
        self._idle.append(cache)
        return ids

    def encode_by_stages(self, text: bytes, special: bool) -> list[int]:
        """Encode a text of any size. A short one goes stretch by stretch, around its added tokens."""
        if len(text) > _SHORT_BYTES:
            return self._encode_as_block(text, special)
        ids = self._around_tokens(text, special) if self._in_given.may_find(text) else self._encode_stretch(text)
        return self._encode_as_block(text, special) if ids is None else ids

    def _around_tokens(self, text: bytes, special: bool) -> list[int] | None:
        found = self._in_given.find(byte_array(text), np.array([len(text)]), special)
        added_ids = self._definition.added_ids[found.numbers].tolist()
        starts = [0, *found.cut_stops.tolist()]
        stops = [*found.cut_starts.tolist(), len(text)]
        ids: list[int] = []
        for number, (start, stop) in enumerate(zip(starts, stops, strict=True)):
            own = self._encode_stretch(text[start:stop])
            if own is None:
                return None
            ids += own + added_ids[number : number + 1]
        return ids

    def _encode_stretch(self, text: bytes) -> list[int] | None:
        """Encode a text that has no added tokens as it is given. Return None if it needs a block."""
        for rewrite in self._rewrites:
            rewritten = text and rewrite(text)
            if rewritten is None:
                return None
            text = rewritten
        if len(text) > _SHORT_BYTES or (self._in_normalized.longest and self._in_normalized.may_find(text)):
            return None
        return self.encode(text, False, True)

    def _encode_otherwise(self, text: bytes, special: bool, cache: PieceCache, need: int) -> list[int]:
        if need == _NEEDS_STAGES:
            self._idle.append(cache)
            return self.encode_by_stages(text, special)
        data = byte_array(text)
        ids, _ = cache.encode(data, self._automaton.piece_ends(data, np.array([len(text)])))
        self._caches.put_back([cache])
        return ids.tolist()

    def _bind(self, cache: PieceCache) -> tuple[Callable[[bytes, bool], int], memoryview]:
        """Bind the kernel to a cache's arrays. Return it, and where it leaves the ids."""
        encoder = self._definition.piece_encoder
        n_atoms = _SHORT_BYTES * encoder.ids_per_byte
        needs_stages = np.zeros(256, np.bool_)
        needs_stages[self._in_given.first_bytes + self._in_normalized.first_bytes] = True
        needs_stages[0x80:] |= bool(self._rewrites)
        merging = _Merging(
            is_all=encoder.ends_with_merging,
            byte_ids=encoder.byte_ids,
            char_ids=encoder.char_ids,
            spelled=encoder.tables,
            no_spans=NO_SPANS,
            rules=(encoder.rules.table, encoder.rules.made, encoder.rules.turns),
            scratch=scratch_for(n_atoms),
        )
        arrays = _Arrays(
            needs_stages=needs_stages,
            scanner=self._automaton.scanner_for(_SHORT_BYTES),
            merging=merging,
            table=cache.table.arrays(),
            known_ids=cache.ids,
            known=cache.known,
            text_end=np.zeros(1, np.int64),
            ends=np.empty(_SHORT_BYTES + 1, np.int64),
            values=np.empty(_SHORT_BYTES, np.int64),
            ids=np.empty(n_atoms + N_SPARE, np.int32),
        )
        cache.most_bytes += sum(array.nbytes for array in (merging.scratch, arrays.ends, arrays.values, arrays.ids))
        self._caches.make_room(cache.most_bytes)  # `encode` puts it back without asking.
        cache.short_call = with_fixed_types(_encode, [packed(arrays)], b"", False), arrays.ids.data
        return cache.short_call
