"""Encoding pieces by BPE: each becomes atoms, which are merged by rank.

Pieces come as `data`, uint8[bytes], which has them joined, and `ends`, int64[pieces], which has where each ends.
"""

from collections.abc import Iterator
from itertools import chain, pairwise
from typing import ClassVar

import numpy as np

from workbench.core.merges import are_pairs
from workbench.kernels.pair_encoding import RankedRules
from workbench.kernels.piece_table import PieceTable
from workbench.support.arrays import Array, ends_of, joined
from workbench.support.caching import cached_property
from workbench.support.threads import map_on_cores
from workbench.text.atoms import AtomTables, to_atoms, to_spelled_atoms
from workbench.text.pipeline.pipeline import BLOCK_BYTES
from workbench.text.vocabulary import TextVocabulary

_NO_IDS = np.zeros(0, np.int32)
NO_SPANS = np.zeros((0, 2), np.int64)


class PieceEncoder:
    """A BPE vocabulary, compiled. Threads may share one."""

    ends_with_merging: ClassVar[bool] = True  # Merging a piece's atoms is the last step.

    def __init__(self, vocabulary: TextVocabulary, turns: Array | None = None) -> None:
        """Compile a vocabulary. Rules that have the same number in `turns` are applied from left to right."""
        self._vocabulary = vocabulary
        self.rules = RankedRules(vocabulary.rules, turns)
        self.byte_ids = vocabulary.byte_ids
        admitted = vocabulary.rules[~are_pairs(vocabulary.rules)]
        self.char_ids = np.full(admitted["right"].max(initial=-1) + 1, -1, np.int32)
        self.char_ids[admitted["right"]] = admitted["id"]
        self.tables = None if vocabulary.alphabet.is_plain else AtomTables.of(vocabulary)
        self.ids_per_byte = 1 if self.tables is None else self.tables.atoms_per_byte  # an upper bound
        self._shortcuts = self._find_shortcuts() if vocabulary.ignore_merges else None
        self.has_shortcuts = self._shortcuts is not None  # `ignore_merges` changes some encoding.
        self.shortcut_pieces = joined([]) if self._shortcuts is None else self._shortcuts[0].pieces()

    def encode(self, data: Array, ends: Array, *, skips_missing: bool = False) -> Array:
        """Return the ids of all pieces, and update `ends` from bytes to ids.

        A character that the vocabulary cannot spell raises ValueError, unless `skips_missing` is set.
        """
        atoms = self.atoms(data, ends, self._whole_ids(data, ends), skips_missing=skips_missing)
        return self.rules.merge(atoms, ends)

    def atoms(
        self,
        data: Array,
        ends: Array,
        whole_ids: Array = _NO_IDS,
        spans: Array = NO_SPANS,
        *,
        skips_missing: bool = False,
    ) -> Array:
        """Return the pieces as they are before any merge, and update `ends` from bytes to atoms."""
        atoms = np.empty(len(data) * self.ids_per_byte, np.int32)
        if self.tables is None:
            n_atoms = to_atoms(data, ends, self.byte_ids, self.char_ids, whole_ids, atoms)
            if n_atoms < 0:
                raise ValueError(
                    f"this vocabulary has no token for the byte 0x{-1 - n_atoms:02x} in the text; "
                    "extending it on such text supplies one"
                )
            return atoms[:n_atoms]
        n_atoms, first_dropped = to_spelled_atoms(data, ends, self.tables, whole_ids, atoms, spans)
        if first_dropped >= 0 and not skips_missing:
            char = data[first_dropped : first_dropped + 4].tobytes().decode(errors="replace")[0]
            raise ValueError(
                f"this vocabulary has no token for the character {char!r} in the text, and no unknown token; "
                "take it out of the text, or extend the vocabulary on such text"
            )
        return atoms[:n_atoms]

    def encode_with_spans(self, data: Array, ends: Array) -> tuple[Array, Array]:
        """Encode, and also return int64[ids, 2]: the bytes of the data that each id stands for."""
        if self.tables is None:
            ids = self.encode(data, ends)
            lengths = self._vocabulary.lengths[ids]
            stops = np.cumsum(lengths)
            return ids, np.column_stack([stops - lengths, stops])
        atom_spans = np.empty((len(data) * self.ids_per_byte + 1, 2), np.int64)
        atoms = self.atoms(data, ends, self._whole_ids(data, ends), atom_spans)
        ids = self.rules.merge(atoms.copy(), ends)
        firsts = self._first_atoms(atoms.tolist(), ids.tolist())
        starts = np.minimum.reduceat(atom_spans[: len(atoms), 0], firsts)
        stops = np.maximum.reduceat(atom_spans[: len(atoms), 1], firsts)
        return ids, np.column_stack([starts, stops])

    def _first_atoms(self, atoms: list[int], ids: list[int]) -> Array:
        """Find where each id starts among the atoms."""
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

    def encode_on_cores(self, data: Array, ends: Array) -> Iterator[tuple[Array, Array]]:
        """Yield the ids, and the number of ids of each piece, for one block of pieces after another."""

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
        atoms = self.atoms(data, ends, skips_missing=True)
        return sorted(tokens.keys() - self._reached(atoms, ends, list(spellable)))

    def unreachable(self) -> list[int]:
        """List the tokens that their own atoms, as one piece, do not encode to. Added tokens are always reached."""
        vocabulary = self._vocabulary
        reached = {*vocabulary.added_ids, vocabulary.unknown_id}
        if self._shortcuts is not None:
            reached.update(self._shortcuts[1].tolist())
        if vocabulary.alphabet.byte_fallback:
            reached.update(self.byte_ids.tolist())
        unmerged = self._unmerged_from_leaves() if vocabulary.alphabet.has_affixes else self.unmerged
        return [id for id in unmerged if id not in reached]

    def _unmerged_from_leaves(self) -> list[int]:
        """List the tokens that the leaves of their trees do not merge to. A token with an affix is no whole piece."""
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
        """Return the wanted ids that their own sequences of atoms merge to."""
        ids = self.rules.merge(atoms, ends)
        singles = np.flatnonzero(np.diff(ends, prepend=0) == 1)
        made = ids[ends[singles] - 1]
        return set(made[made == np.array(wanted_ids)[singles]].tolist())

    def _find_shortcuts(self) -> tuple[PieceTable, Array] | None:
        """Return a table of the tokens that only `ignore_merges` reaches, and their ids, followed by -1."""
        ids = {self._vocabulary.tokens[id]: id for id in self.unmerged}
        if not ids:
            return None
        table = PieceTable()
        table.number(*joined(list(ids)))
        return table, np.array([*ids.values(), -1], np.int32)

    def _whole_ids(self, data: Array, ends: Array) -> Array:
        """Return the id of each piece that takes a shortcut, and -1 for any other."""
        if self._shortcuts is None:
            return _NO_IDS
        table, ids = self._shortcuts
        return ids[table.number(data, ends, add=False)]
