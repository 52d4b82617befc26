"""From pieces to ids, by merging."""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain, pairwise

import numpy as np

from workbench.core.merges import are_pairs
from workbench.kernels.pair_encoding import RankedRules
from workbench.kernels.piece_table import PieceTable
from workbench.support.arrays import Array, ends_of, joined
from workbench.support.threads import map_on_cores
from workbench.support.warnings import warn
from workbench.text.pipeline.pipeline import BLOCK_BYTES
from workbench.text.vocabulary.atoms import to_atoms
from workbench.text.vocabulary.scores import shared_turns
from workbench.text.vocabulary.spelled_atoms import Units, to_spelled_atoms
from workbench.text.vocabulary.table import TextVocabulary

_NO_IDS = np.zeros(0, np.int32)
_NO_SPANS = np.zeros((0, 2), np.int64)


class PieceEncoder:
    """A BPE vocabulary, compiled. Threads may share one."""

    def __init__(self, vocabulary: TextVocabulary) -> None:
        self._vocabulary = vocabulary
        self.rules = RankedRules(vocabulary.rules, shared_turns(vocabulary))
        self.byte_ids = vocabulary.byte_ids
        admitted = vocabulary.rules[~are_pairs(vocabulary.rules)]
        self.char_ids = np.full(admitted["right"].max(initial=-1) + 1, -1, np.int32)
        self.char_ids[admitted["right"]] = admitted["id"]
        self._units = None if vocabulary.alphabet.is_plain else Units.of(vocabulary)
        self.ids_per_byte = 1 if self._units is None else self._units.atoms_per_byte  # at most
        self._shortcuts = self._find_shortcuts() if vocabulary.ignore_merges else None
        self.only_merges = self._units is None and self._shortcuts is None  # from plain atoms, in order of rank

    @property
    def has_shortcuts(self) -> bool:
        """Whether `ignore_merges` changes any encoding."""
        return self._shortcuts is not None

    def encode(self, data: Array, ends: Array) -> Array:
        """The ids of all pieces. `ends` is updated from bytes to ids."""
        atoms = self._atoms(data, ends, self._whole_ids(data, ends))
        return self.rules.merge(atoms, ends)

    def atoms(self, data: Array, ends: Array) -> Array:
        """The pieces before any merge. `ends` is updated from bytes to atoms."""
        return self._atoms(data, ends, _NO_IDS)

    def encode_with_spans(self, data: Array, ends: Array) -> tuple[Array, Array]:
        """As `encode`, and int64[ids, 2]: the bytes of the data that each id stands for."""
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
        tokens = self._vocabulary.tokens
        missing = self._vocabulary.missing_bytes
        spellable = {id: token for id, token in tokens.items() if token.translate(None, missing) == token}
        data, ends = joined(list(spellable.values()))
        atoms = self._atoms(data, ends, _NO_IDS, is_quiet=True)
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
        self, data: Array, ends: Array, whole_ids: Array, spans: Array = _NO_SPANS, *, is_quiet: bool = False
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
        if first_dropped >= 0 and not is_quiet:
            char = data[first_dropped : first_dropped + 4].tobytes().decode(errors="replace")[0]
            warn(f"characters such as {char!r} are dropped: this vocabulary has neither them nor an unknown token")
        return atoms[:n_atoms]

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
