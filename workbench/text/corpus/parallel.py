"""Which groups of a corpus are translations of each other, so that their costs can be compared."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from workbench.text.corpus.sources import Fragment

_MIN_UNITS = 10
_N_UNITS_COMPARED = 1000
_MIN_CORRELATION = 0.3  # Unrelated texts have about 0, and the translations of the sample 0.6.


@dataclass
class Units:
    """The lines of a group, or its documents. Empty ones do not count."""

    n: int = 0
    lengths: list[int] = field(default_factory=list)  # of the first ones, in characters

    def add(self, lengths: list[int]) -> None:
        self.n += len(lengths)
        self.lengths += lengths[: _N_UNITS_COMPARED - len(self.lengths)]


def units_of(fragments: Iterable[Fragment]) -> tuple[dict[str, Units], dict[str, Units]]:
    """The lines and the documents of each group."""
    lines = defaultdict[str, Units](Units)
    documents = defaultdict[str, Units](Units)
    n_open_chars = 0  # of a line that goes on in the next fragment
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


def translations(units: Mapping[str, Units]) -> list[str]:
    """The groups that have equally many units, which are long and short in the same places.

    Equal numbers alone would also fit the shards of a table. They must be at least half of all groups, since among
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
    """The mean over all pairs of groups. It is 1 if no length varies, as nothing then tells against them."""
    lengths = np.log(lengths_by_group)
    if (lengths == lengths[:, :1]).all():
        return 1.0
    lengths -= lengths.mean(axis=1, keepdims=True)
    lengths /= np.linalg.norm(lengths, axis=1, keepdims=True).clip(min=1e-9)
    over_pairs = np.square(lengths.sum(axis=0)).sum() - np.square(lengths).sum()
    return float(over_pairs) / (len(lengths) * (len(lengths) - 1))


def are_equally_long(groups: Collection[str], units: Mapping[str, Units]) -> bool:
    numbers = {units[group].n if group in units else 0 for group in groups}
    return len(numbers) == 1 and numbers != {0}
