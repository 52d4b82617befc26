"""The grammar of tokens that cover cells. A place is an active cell."""

import numpy as np

from workbench.actions.grammar.grammar import Grammar
from workbench.actions.masks import TOKEN
from workbench.actions.serializers.vocabulary import CellVocabulary
from workbench.support.arrays import Array


def cell_grammar(vocabulary: CellVocabulary, is_usable: Array, is_offered: Array) -> Grammar:
    """Both are by atom. A dimension that has no usable atom is inactive."""
    cells, edges, is_flat = vocabulary.footprints
    firsts, lasts = edges[:-1], edges[1:] - 1
    atoms = vocabulary.footprint_atoms()
    is_active = np.bincount(cells["dim"][: vocabulary.n_atoms], is_usable) > 0
    width = int(is_active.sum())
    columns = np.maximum(np.cumsum(is_active) - 1, 0)[cells["dim"]]
    places = cells["time"] * np.int64(width) + columns

    tokens = np.zeros(vocabulary.size, TOKEN)
    tokens["n_places"] = vocabulary.lengths
    tokens["extent"] = places[lasts] - places[firsts] + 1
    fits = np.logical_and.reduceat(is_usable[atoms], firsts)
    if is_flat:
        fits &= tokens["extent"] == tokens["n_places"]
    else:
        tokens["n_bits"] = cells["time"][lasts] + 1
        tokens["first_bits"] = np.cumsum(tokens["n_bits"]) - tokens["n_bits"]
    tokens["column"] = np.where(fits, columns[firsts], -1)

    bits = np.zeros(tokens["n_bits"].sum(), np.int64)
    if not is_flat:
        rows = np.repeat(tokens["first_bits"], vocabulary.lengths) + cells["time"]
        np.bitwise_or.at(bits, rows, 1 << columns)
    return Grammar(tokens, bits, width, np.logical_and.reduceat(is_offered[atoms], firsts))
