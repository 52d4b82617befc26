"""Tokens that cover cells."""

import copy
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import ClassVar, Self

import numpy as np

from workbench.actions.cells import first_atoms
from workbench.actions import footprints
from workbench.actions.spelling import spell
from workbench.core.merges import as_rules
from workbench.core.vocabulary import Vocabulary
from workbench.support.arrays import Array, ends_of, frozen
from workbench.support.checks import check_vocab_atoms, whole_number
from workbench.support.messages import ConfigError


def uncounted_rules(pairs: Iterable[tuple[int, ...]], n_atoms: int) -> Array:
    """From each rule's (left, right, offset), in rank order."""
    return as_rules((left, right, offset, 0, id) for id, (left, right, offset) in enumerate(pairs, n_atoms))


class CellVocabulary(Vocabulary):
    """The atoms are each dimension's bins in turn, and every rule makes the next id."""

    is_flat: ClassVar[bool]  # whether a token's cells follow each other, row by row

    def __init__(self, bins: tuple[int, ...], lookahead: int, rules: Array) -> None:
        """The shape is checked, and each rule joins tokens that exist by then. What they cover is checked here."""
        self.bins = bins
        self.lookahead = lookahead
        self.n_atoms = sum(bins)
        self.rules = frozen(rules.copy())
        self._lengths = frozen(self._checked_lengths())
        self.footprints = self._checked_footprints()

    @property
    def atom_name(self) -> str:
        return "cell"

    @property
    def lengths(self) -> Array:
        return self._lengths

    def labels(self, ids: Iterable[int]) -> list[str]:
        names = [f"d{dim}" for dim in range(len(self.bins))]
        zeros = [0] * len(self.bins)
        return [spell(self.footprint(id), names, zeros) for id in ids]

    def identity(self, id: int) -> bytes:
        return self.footprint(id).tobytes()

    def checked_id(self, id: int) -> int:
        return whole_number("id", id, 0, self.size - 1)

    def footprint(self, id: int) -> Array:
        """A token's cells, as records of time, dim and value."""
        edges = self.footprints.edges
        return self.footprints.cells[edges[id] : edges[id + 1]]

    def token_cells(self, id: int) -> Array:
        """A token's cells, as rows of (time offset, dimension, value)."""
        return np.array(self.footprint(id).tolist())

    def footprint_atoms(self) -> Array:
        """The atom of each cell of each token in turn, as int32."""
        cells = self.footprints.cells
        atoms: Array = first_atoms(self.bins)[cells["dim"]] + cells["value"]
        return atoms.astype(np.int32)

    def truncated(self, n_merges: int) -> Self:
        return type(self)(self.bins, self.lookahead, self.rules[:n_merges])

    def with_counts(self, counts: Sequence[int]) -> Self:
        """A copy that shares the footprints."""
        rules = self.rules.copy()
        rules["count"] = counts
        counted = copy.copy(self)
        counted.rules = frozen(rules)
        return counted

    @abstractmethod
    def _place(self, rank: int) -> str:
        """Where `bpe.json` holds a rule."""

    def _checked_lengths(self) -> Array:
        lookahead = self.lookahead
        max_length = lookahead * len(self.bins)
        lengths = [1] * self.n_atoms
        spans = [1] * self.n_atoms
        total = 0
        for rank, (left, right, offset, _, _) in enumerate(self.rules.tolist()):
            place = self._place(rank)
            length = lengths[left] + lengths[right]
            span = max(spans[left], offset + spans[right])
            total += length
            if span > lookahead:
                raise ConfigError(f"{place} spans {span} steps, more than {lookahead=}")
            if length > max_length:
                raise ConfigError(
                    f"{place} covers {length:,} cells, overlapping or not, but {lookahead=} allows {max_length:,}"
                )
            check_vocab_atoms(total, place)
            lengths.append(length)
            spans.append(span)
        return np.array(lengths)

    def _checked_footprints(self) -> footprints.Footprints:
        edges = ends_of([0, *self._lengths.tolist()])
        cells = np.zeros(edges[-1], footprints.CELL)
        cells["dim"][: self.n_atoms] = np.repeat(np.arange(len(self.bins)), self.bins)
        cells["value"][: self.n_atoms] = np.concatenate([np.arange(n_bins) for n_bins in self.bins])
        table = footprints.Footprints(cells, edges, self.is_flat)
        bad_rank = footprints.expand(table, self.rules)
        if bad_rank >= 0:
            raise ConfigError(f"{self._place(bad_rank)} joins two tokens whose supports overlap")
        return table
