"""Telling which groups of a corpus are translations of each other, so that their costs can be compared.

Translations match line for line or document for document. Either of those is called a unit here.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from workbench.text.corpus.columns import Fragment

_MIN_UNITS = 10
_N_UNITS_COMPARED = 1000
_MIN_CORRELATION = 0.3  # Unrelated texts have about 0, and the translations of the sample 0.6.


@dataclass
class _Units:
    """The lines of a group, or its documents. Empty ones do not count."""

    n: int = 0
    lengths: list[int] = field(default_factory=list)  # the numbers of characters in the first ones

    def add(self, lengths: list[int]) -> None:
        self.n += len(lengths)
        self.lengths += lengths[: _N_UNITS_COMPARED - len(self.lengths)]


def find_translations(fragments: Iterable[Fragment]) -> list[str]:
    """Return the groups that match each other by lines or by documents, whichever are more."""
    return max(map(_matching_groups, _lines_and_documents(fragments)), key=len)


def are_aligned(groups: Collection[str], fragments: Iterable[Fragment]) -> bool:
    """Tell whether these groups all have some text, in equally many lines or equally many documents."""
    numbers = [{units[group].n for group in groups} for units in _lines_and_documents(fragments)]
    return any(len(own) == 1 and own != {0} for own in numbers)


def _lines_and_documents(fragments: Iterable[Fragment]) -> tuple[dict[str, _Units], dict[str, _Units]]:
    lines = defaultdict[str, _Units](_Units)
    documents = defaultdict[str, _Units](_Units)
    n_open_chars = 0  # the length so far of a line that goes on in the next fragment
    n_document_chars = 0
    for group, text, is_last in fragments:
        lengths = list(map(len, map(str.strip, text.split("\n"))))
        lengths[0] += n_open_chars
        n_open_chars = 0 if is_last else lengths.pop()
        lines[group].add(list(filter(None, lengths)))
        n_document_chars += len(text)
        if is_last:
            documents[group].add([n_document_chars] if n_document_chars else [])
            n_document_chars = 0
    return lines, documents


def _matching_groups(units: Mapping[str, _Units]) -> list[str]:
    """Return the groups that have equally many units, which are long and short in the same places.

    Equal numbers alone would also fit the shards of a table. The groups must be at least half of all, since among
    many files a few agree by chance.
    """
    by_number = defaultdict[int, list[str]](list)
    for group, own in units.items():
        if own.n >= _MIN_UNITS:
            by_number[own.n].append(group)
    alike = max(by_number.values(), key=len, default=[])
    is_enough = len(alike) >= max(len(units) / 2, 2)
    return alike if is_enough and _correlation([units[group].lengths for group in alike]) > _MIN_CORRELATION else []


def _correlation(lengths_by_group: list[list[int]]) -> float:
    """Return the mean correlation over all pairs of groups. It is 1 if no length varies, as nothing then differs."""
    lengths = np.log(lengths_by_group)
    if (lengths == lengths[:, :1]).all():
        return 1.0
    lengths -= lengths.mean(axis=1, keepdims=True)
    lengths /= np.linalg.norm(lengths, axis=1, keepdims=True).clip(min=1e-9)
    over_pairs = np.square(lengths.sum(axis=0)).sum() - np.square(lengths).sum()
    return float(over_pairs) / (len(lengths) * (len(lengths) - 1))
