"""From pieces to ids, by merging."""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain, pairwise

import numpy as np

from workbench.core.merges import are_pairs
from workbench.kernels.intrinsics import copy_16_bytes
from workbench.kernels.jit import int64, kernel, uint64
from workbench.kernels.pair_encoding import RankedRules
from workbench.kernels.piece_table import PieceTable
from workbench.support.arrays import Array, ends_of, grown, joined
from workbench.support.threads import map_on_cores
from workbench.text.atoms import Units, to_atoms, to_spelled_atoms
from workbench.text.pipeline.pipeline import BLOCK_BYTES
from workbench.text.scores import shared_turns, with_missing_characters
from workbench.text.vocabulary import TextVocabulary

_NO_IDS = np.zeros(0, np.int32)
_NO_SPANS = np.zeros((0, 2), np.int64)


class PieceEncoder:
    """A BPE vocabulary, compiled. Threads may share one."""

    def __init__(self, vocabulary: TextVocabulary, *, has_every_character: bool = False) -> None:
        self._vocabulary = vocabulary
        self.rules = RankedRules(vocabulary.rules, shared_turns(vocabulary))
        self.byte_ids = vocabulary.byte_ids
        admitted = vocabulary.rules[~are_pairs(vocabulary.rules)]
        self.char_ids = np.full(admitted["right"].max(initial=-1) + 1, -1, np.int32)
        self.char_ids[admitted["right"]] = admitted["id"]
        self._units = None if vocabulary.alphabet.is_plain else Units.of(vocabulary)
        self.ids_per_byte = 1 if self._units is None else self._units.atoms_per_byte  # at most
        # SentencePiece may merge through characters that have no id. A wider vocabulary gives them one meanwhile.
        wider = None if has_every_character else with_missing_characters(vocabulary)
        self._wider = None if wider is None else PieceEncoder(wider, has_every_character=True)
        self._wider_tokens = {} if wider is None else wider.tokens
        self._shortcuts = self._find_shortcuts() if vocabulary.ignore_merges else None
        self.only_merges = self._units is None and self._shortcuts is None  # from plain atoms, in order of rank

    @property
    def has_shortcuts(self) -> bool:
        """Whether `ignore_merges` changes any encoding."""
        return self._shortcuts is not None

    def encode(self, data: Array, ends: Array, *, skips_missing: bool = False) -> Array:
        """The ids of all pieces. `ends` is updated from bytes to ids.

        A character that the vocabulary cannot spell raises ValueError, unless `skips_missing` is set.
        """
        if self._wider is not None:
            return self._without_missing(self._wider.encode(data, ends), ends)[0]
        atoms = self._atoms(data, ends, self._whole_ids(data, ends), skips_missing=skips_missing)
        return self.rules.merge(atoms, ends)

    def atoms(self, data: Array, ends: Array) -> Array:
        """The pieces before any merge. `ends` is updated from bytes to atoms."""
        return self._atoms(data, ends, _NO_IDS)

    def encode_with_spans(self, data: Array, ends: Array) -> tuple[Array, Array]:
        """As `encode`, and int64[ids, 2]: the bytes of the data that each id stands for."""
        if self._wider is not None:
            ids, spans = self._wider.encode_with_spans(data, ends)
            return self._without_missing(ids, ends, spans)
        if self._units is None:
            ids = self.encode(data, ends)
            lengths = self._vocabulary.lengths[ids]
            stops = np.cumsum(lengths)
            return ids, np.column_stack([stops - lengths, stops])
        atom_spans = np.empty((len(data) * self.ids_per_byte + 1, 2), np.int64)
        atoms = self._atoms(data, ends, self._whole_ids(data, ends), atom_spans)
        ids = self.rules.merge(atoms.copy(), ends)
        firsts = self._first_atoms(atoms.tolist(), ids.tolist())
        starts = np.minimum.reduceat(atom_spans[: len(atoms), 0], firsts)
        stops = np.maximum.reduceat(atom_spans[: len(atoms), 1], firsts)
        return ids, np.column_stack([starts, stops])

    def encode_on_cores(self, data: Array, ends: Array) -> Iterator[tuple[Array, Array]]:
        """The ids, and the number of ids of each piece, a block of pieces at a time."""

        def encode(span: tuple[int, int]) -> tuple[Array, Array]:
            first, stop = span
            start = ends[first - 1] if first else 0
            own_ends = ends[first:stop] - start
            ids = self.encode(data[start : start + own_ends[-1]], own_ends)
            return ids, np.diff(own_ends, prepend=0)

        firsts = np.searchsorted(ends, range(0, len(data), BLOCK_BYTES))
        edges = np.unique([*firsts, len(ends)]).tolist()
        return map_on_cores(encode, pairwise(edges))

    @cached_property
    def unmerged(self) -> list[int]:
        """The tokens that merging their own bytes, as one piece, does not give."""
        if self._wider is not None:
            return self._wider.unmerged
        tokens = self._vocabulary.tokens
        missing = self._vocabulary.missing_bytes
        spellable = {id: token for id, token in tokens.items() if token.translate(None, missing) == token}
        data, ends = joined(list(spellable.values()))
        atoms = self._atoms(data, ends, _NO_IDS, skips_missing=True)
        return sorted(tokens.keys() - self._reached(atoms, ends, list(spellable)))

    def unreachable(self) -> list[int]:
        """The tokens that their own atoms, as one piece, do not encode to. Added tokens are always reached."""
        vocabulary = self._vocabulary
        reached = {*vocabulary.added_ids, vocabulary.unknown_id}
        if self._shortcuts is not None:
            reached.update(self._shortcuts[1].tolist())
        if vocabulary.alphabet.byte_fallback:
            reached.update(self.byte_ids.tolist())
        unmerged = self._unmerged_from_leaves() if vocabulary.alphabet.has_affixes else self.unmerged
        return [id for id in unmerged if id not in reached]

    def _unmerged_from_leaves(self) -> list[int]:
        """A token with an affix is no whole piece, so its atoms are taken from its tree."""
        vocabulary = self._vocabulary
        leaves: dict[int, list[int]] = {}
        for id in sorted(vocabulary.tokens, key=lambda id: int(vocabulary.lengths[id])):
            if parts := vocabulary.parts(id):
                leaves[id] = [leaf for part in parts for leaf in leaves.get(part, [part])]
            elif vocabulary.alphabet.is_atom(vocabulary.tokens[id]):
                leaves[id] = [id]
        atoms = np.fromiter(chain.from_iterable(leaves.values()), np.int32)
        return sorted(vocabulary.tokens.keys() - self._reached(atoms, ends_of(map(len, leaves.values())), list(leaves)))

    def _reached(self, atoms: Array, ends: Array, wanted_ids: list[int]) -> set[int]:
        """Those of the ids that their sequence of atoms merges to."""
        ids = self.rules.merge(atoms, ends)
        singles = np.flatnonzero(np.diff(ends, prepend=0) == 1)
        made = ids[ends[singles] - 1]
        return set(made[made == np.array(wanted_ids)[singles]].tolist())

    def _find_shortcuts(self) -> tuple[PieceTable, Array] | None:
        """A table of the tokens that only `ignore_merges` reaches, and their ids, followed by -1."""
        ids = {self._vocabulary.tokens[id]: id for id in self.unmerged}
        if not ids:
            return None
        table = PieceTable()
        table.number(*joined(list(ids)))
        return table, np.array([*ids.values(), -1], np.int32)

    def _whole_ids(self, data: Array, ends: Array) -> Array:
        if self._shortcuts is None:
            return _NO_IDS
        table, ids = self._shortcuts
        return ids[table.number(data, ends, add=False)]

    def _atoms(
        self, data: Array, ends: Array, whole_ids: Array, spans: Array = _NO_SPANS, *, skips_missing: bool = False
    ) -> Array:
        atoms = np.empty(len(data) * self.ids_per_byte, np.int32)
        if self._units is None:
            n_atoms = to_atoms(data, ends, self.byte_ids, self.char_ids, whole_ids, atoms)
            if n_atoms < 0:
                raise ValueError(
                    f"this vocabulary has no token for the byte 0x{-1 - n_atoms:02x} in the text; "
                    "extending it on such text supplies one"
                )
            return atoms[:n_atoms]
        n_atoms, first_dropped = to_spelled_atoms(data, ends, self._units, whole_ids, atoms, spans)
        if first_dropped >= 0 and not skips_missing:
            char = data[first_dropped : first_dropped + 4].tobytes().decode(errors="replace")[0]
            raise ValueError(
                f"this vocabulary has no token for the character {char!r} in the text, and no unknown token; "
                "take it out of the text, or extend the vocabulary on such text"
            )
        return atoms[:n_atoms]

    def _without_missing(self, ids: Array, ends: Array, spans: Array = _NO_SPANS) -> tuple[Array, Array]:
        """The wider encoder's ids and spans, with each character that merging left alone spelled as we spell it."""
        places = np.flatnonzero(ids >= self._vocabulary.size)
        if len(places) == 0:
            return ids, spans
        data, char_ends = joined([self._wider_tokens[id] for id in ids[places].tolist()])
        spellings = self.atoms(data, char_ends)
        n_copies = np.ones(len(ids), np.int64)
        n_copies[places] = np.diff(char_ends, prepend=0)
        is_spelled = np.repeat(ids >= self._vocabulary.size, n_copies)
        ids = np.repeat(ids, n_copies)
        ids[is_spelled] = spellings
        ends[:] = np.append(0, np.cumsum(n_copies))[ends]
        spans = np.repeat(spans, n_copies, axis=0) if len(spans) else spans
        return _fusing(self._vocabulary.unknown_id, ids, ends, spans)

    def _first_atoms(self, atoms: list[int], ids: list[int]) -> Array:
        """Where among the atoms each id starts."""
        tokens = self._vocabulary.tokens
        firsts = []
        at = 0
        for id in ids:
            firsts.append(at)
            at += 1
            if atoms[at - 1] != id:
                spelled = tokens[atoms[at - 1]]
                while spelled != tokens[id]:
                    spelled = self._vocabulary.alphabet.joined(spelled, tokens[atoms[at]])
                    at += 1
        return np.array(firsts, np.int64)


def _fusing(unknown_id: int | None, ids: Array, ends: Array, spans: Array) -> tuple[Array, Array]:
    """The ids and spans, with each run of unknown tokens within a piece as one. `ends` is updated."""
    is_first = np.append(True, (ids[1:] != unknown_id) | (ids[:-1] != unknown_id))
    is_first[ends[ends < len(ids)]] = True
    ends[:] = np.append(0, np.cumsum(is_first))[ends]
    if len(spans):
        firsts = np.flatnonzero(is_first)
        spans = np.column_stack([spans[firsts, 0], np.maximum.reduceat(spans[:, 1], firsts)])
    return ids[is_first], spans


_MAX_PIECES = 1_200_000  # beyond these it starts afresh, so that memory does not follow the corpus
_MAX_IDS = 1 << 24
_BYTES_PER_SLOT = 32  # of text, as a guess at the size of the table
_MAX_FIRST_SLOTS = 1 << 20
_ID_BITS = 21
_ID_MASK = (1 << _ID_BITS) - 1
_IDS_PER_VALUE = 3
_IDS_PER_COPY = 4

N_SPARE = _IDS_PER_COPY - 1
"""Places at the end of an array of ids, for a copy to run over into."""


@kernel
def remember(slots: Array, places: Array, known_ids: Array, edges: Array, first: int, stop: int) -> None:
    """Put their ids into the values of the pieces from `first` to `stop`, where they fit."""
    for number in range(first, stop):
        if 0 < edges[number + 1] - edges[number] <= _IDS_PER_VALUE:
            value = 0
            for at in range(edges[number + 1] - 1, edges[number] - 1, -1):
                value = value << _ID_BITS | known_ids[at] + 1
            slots[places[number]]["value"] = ~value


@kernel
def gather(values: Array, known_ids: Array, edges: Array, ids: Array) -> int:
    """Copy each piece's ids, and return how many there are. `values` becomes where each piece's ids end.

    `values` is int64[pieces]. `known_ids` and `ids` are int32, and have spare places.
    """
    n_ids = int64(0)
    for piece in range(len(values)):
        value = values[uint64(piece)]
        if value < 0:
            first = ~value & _ID_MASK
            second = ~value >> _ID_BITS & _ID_MASK
            third = ~value >> 2 * _ID_BITS
            ids[uint64(n_ids)] = first - 1
            ids[uint64(n_ids + 1)] = second - 1
            ids[uint64(n_ids + 2)] = third - 1
            n_ids += 1 + (second > 0) + (third > 0)
        else:
            start = edges[uint64(value)]
            size = edges[uint64(value + 1)] - start
            copy_16_bytes(ids, n_ids, known_ids, start)
            for at in range(_IDS_PER_COPY, size, _IDS_PER_COPY):
                copy_16_bytes(ids, n_ids + at, known_ids, start + at)
            n_ids += size
        values[uint64(piece)] = n_ids
    return n_ids


class PieceCache:
    """It belongs to one thread, for one job."""

    def __init__(self, encoder: PieceEncoder, n_bytes: int = 0) -> None:
        """`n_bytes` is a guess at the size of the job."""
        self._encoder = encoder
        self._n_slots = min(1 << max(n_bytes // _BYTES_PER_SLOT, 255).bit_length(), _MAX_FIRST_SLOTS)
        self._forget()

    def encode(self, data: Array, ends: Array) -> tuple[Array, Array]:
        """The int32 ids of all pieces, and where each piece's ids end."""
        if self._table.size > _MAX_PIECES or len(self._ids) > _MAX_IDS:
            self._forget()
        n_known = self._table.size
        values = self._table.number(data, ends)
        self._encode_from(n_known)
        ids = np.empty(len(data) * self._encoder.ids_per_byte + N_SPARE, np.int32)
        n_ids = gather(values, self._ids, self._edges, ids)
        ids.resize(n_ids, refcheck=False)  # gives back the unused part
        return ids, values

    def _forget(self) -> None:
        self._table = PieceTable(self._n_slots, 8 * self._n_slots)
        self._ids = np.zeros(2 * self._n_slots, np.int32)
        self._edges = np.zeros(self._n_slots, np.int64)  # piece n has ids[edges[n]:edges[n + 1]]

    def _encode_from(self, first: int) -> None:
        """Encode and keep the table's pieces from number `first` on."""
        table = self._table
        data, ends = table.pieces(first)
        ids = self._encoder.encode(data, ends)
        start = self._edges[first]
        stop = start + len(ids)
        self._ids = grown(self._ids, stop + N_SPARE)
        self._ids[start:stop] = ids
        self._edges = grown(self._edges, table.size + 1)
        self._edges[first + 1 : table.size + 1] = start + ends
        remember(table.slots, table.places, self._ids, self._edges, first, table.size)
