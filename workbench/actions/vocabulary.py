"""Tokens of cells, read through the quantizer that made the cells."""

from collections.abc import Hashable, Iterable

from workbench.actions.quantizers.grid import Grid
from workbench.actions.serializers.vocabulary import CellVocabulary
from workbench.core.vocabulary import Vocabulary
from workbench.support.arrays import Array


class ActionVocabulary(Vocabulary):
    def __init__(self, cells: CellVocabulary, grid: Grid) -> None:
        self.rules = cells.rules
        self._cells = cells
        self.grid = grid

    @property
    def atom_name(self) -> str:
        return self.grid.atom_name

    @property
    def lengths(self) -> Array:
        return self._cells.lengths

    def labels(self, ids: Iterable[int]) -> list[str]:
        return [self.grid.label(self._cells.footprint(id)) for id in ids]

    def identity(self, id: int) -> Hashable:
        return self.grid.identity(self._cells.token_cells(id))
