"""Parity-aware BPE: what its groups are judged by."""

from collections import Counter
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from workbench.core.run import Run
from workbench.files.column_names import listed
from workbench.support.arrays import joined
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_COUNT
from workbench.text.bpe.material import Groups, fingerprint_of_groups
from workbench.text.corpus.documents import TextCorpus
from workbench.text.pieces.counting import count_groups
from workbench.text.pieces.counts import Counted, PieceCounts
from workbench.text.pieces.mixing import groups_meant
from workbench.text.pipeline.pipeline import Pipeline

Parallel = Groups | str | None
"""What one phase is judged by: the parallel text's counts by training group, or None for the training text itself.

A saved run holds only the fingerprint of those counts, since they would give the text away.
"""


def is_ratios(balance: object) -> bool:
    return isinstance(balance, Mapping) and all(isinstance(value, Real) for value in balance.values())


def matched(given: Sequence[str], groups: Sequence[str]) -> list[str]:
    """For each training group, the one of the given names that means it."""
    if len(groups) < 2:
        raise ValueError(f"balance needs at least two groups, but the corpus has only {listed(groups)}")
    by_group: dict[str, str] = {}
    for name in given:
        stem = name if name in groups else name.partition(".")[0]  # the parallel corpus may be in other kinds of file
        meant = groups_meant("balance", stem, groups)
        if len(meant) > 1 or meant[0] in by_group:
            raise ValueError(f"balance's group {name!r:.60} is ambiguous: it may be {listed(meant)}")
        by_group[meant[0]] = name
    if lacking := [group for group in groups if group not in by_group]:
        raise ValueError(f"balance lacks the groups {listed(lacking)}; it must have every group of the corpus")
    return [by_group[group] for group in groups]


def check_parallel(corpus: TextCorpus) -> None:
    """Groups are parallel if they have equally many documents, or else equally many lines."""
    n_documents = Counter[str]()
    n_lines = Counter[str]()
    for group, text, is_last in corpus.contents.fragments():
        n_documents[group] += is_last
        n_lines[group] += text.count("\n") + (is_last and not text.endswith("\n"))
    has_equal_documents = len(set(n_documents.values())) == 1 and min(n_documents.values()) > 1
    if not has_equal_documents and len(set(n_lines.values())) > 1:
        (longest, most), *_, (shortest, least) = n_lines.most_common()
        raise ValueError(
            f"balance's groups are not parallel: {longest!r} has {most:,} lines and {shortest!r} has {least:,}. "
            "Give the same text in every language, or ratios in its place"
        )


def counted_parallel(corpus: TextCorpus, pipelines: Sequence[Pipeline], training: Groups) -> list[Parallel]:
    """One for each phase, under its pipeline."""
    first = _counted(corpus, pipelines[0], training)
    if fingerprint_of_groups(first) == fingerprint_of_groups(training):
        return [None] * len(pipelines)
    return [first, *(_counted(corpus, pipeline, training) for pipeline in pipelines[1:])]


def _counted(corpus: TextCorpus, pipeline: Pipeline, training: Groups) -> Groups:
    counted = count_groups(corpus.contents, pipeline)
    groups = dict(zip(training, map(counted.__getitem__, matched(list(counted), list(training))), strict=True))
    if empty := [name for name, pieces in groups.items() if not len(pieces)]:
        raise ValueError(f"balance's groups are not parallel: {listed(empty)} has no text")
    return groups


def without_text(parallel: Parallel) -> str | None:
    return fingerprint_of_groups(parallel) if isinstance(parallel, Mapping) else parallel


def lacks_parallel(run: Run) -> bool:
    """Whether the run must be given its parallel text again before it can resume."""
    return any(isinstance(parallel, str) for parallel in run.kept.get("parallel", ()))


def restored_parallel(saved: Sequence[Any]) -> list[Parallel]:
    """Format 2 holds each piece and its count, where later ones hold a fingerprint."""
    if saved[0] is None:
        return [None] * len(saved)
    return [
        {name: _restored(counts) for name, counts in each.items()} if isinstance(each, Mapping) else each
        for each in saved
    ]


def _restored(saved: Mapping[str, Any]) -> PieceCounts:
    counts = [whole_number("a parallel piece's count", count, 1, MAX_COUNT) for count in saved.values()]
    data, ends = joined([piece.encode() for piece in saved])
    n_bytes = sum(len(piece.encode()) * count for piece, count in saved.items())
    return PieceCounts(Counted(data, ends, np.array(counts, np.int64), Pipeline.of(None), 0), n_bytes)
