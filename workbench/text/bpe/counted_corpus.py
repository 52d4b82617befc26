"""Counting the pieces that a BPE run learns from: as a whole, or by group.

Weights and a temperature only multiply each group's counts. Under `balance`, which is parity-aware BPE (Foroutan et
al., 2025), each step serves the group that is worst off. That is judged by its number of tokens on a parallel text, or
else by a ratio that is given for it.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from workbench.core.run import Run, Settings
from workbench.files.column_names import listed
from workbench.files.finding import short_names
from workbench.support.messages import InputError, Setting
from workbench.text.bpe.saved_run import PARALLEL, Groups, Parallel, fingerprint_of_groups, lacks_parallel, without_text
from workbench.text.corpus.text_corpus import TextCorpus, as_corpus
from workbench.text.counts.counting import count_groups, count_words, counts_for
from workbench.text.counts.piece_counts import PieceCounts, fingerprint_of, total
from workbench.text.counts.weights import groups_meant, multipliers_of, weighted
from workbench.text.pipeline.pipeline import Pipeline

Trainable = TextCorpus | PieceCounts | Iterable[str] | Mapping[str, Iterable[str]] | Mapping[str, PieceCounts] | None

Value = TypeVar("Value")

_BALANCE = Setting("balance")


@dataclass(eq=False)
class CountedCorpus:
    """What a run is trained on. It has groups only if the run weights or balances them."""

    pieces: PieceCounts
    text: TextCorpus | None = None  # the corpus itself, if it can be read again and no words were added to it
    groups: Groups = field(default_factory=dict)  # Their order breaks ties between them.
    names_in_text: Mapping[str, str] = field(default_factory=dict)  # A resumed run may name a group otherwise.
    multipliers: Mapping[str, int] = field(default_factory=dict)  # the weight of each group, as a whole number
    unit: int = 1  # the multiplier that stands for a weight of 1
    ratios: Sequence[float] = ()  # one for each group, if ratios balance the run
    parallel: Sequence[Parallel] = ()  # one for each phase, if a parallel text balances the run

    @property
    def fingerprint(self) -> str:
        return fingerprint_of_groups(self.groups) if self.groups else fingerprint_of(self.pieces)

    def weighted_pieces(self) -> PieceCounts:
        return weighted(self.groups, self.multipliers) if self.multipliers else self.pieces


def refuse_empty(pieces: PieceCounts) -> None:
    if len(pieces) == 0:
        raise ValueError("the corpus is empty: there is no text to train on, apart from any special tokens")


def given_counts(corpus: Trainable) -> list[PieceCounts]:
    """List the counts that a caller gave in place of a corpus, or of its groups."""
    parts = corpus.values() if isinstance(corpus, Mapping) else [corpus]
    return [part for part in parts if isinstance(part, PieceCounts)]


def count_corpus(corpus: Trainable, pipeline: Pipeline) -> CountedCorpus:
    """Count a corpus, or check the counts that stand for it."""
    if corpus is None:
        return CountedCorpus(count_words([], pipeline))
    if isinstance(corpus, PieceCounts):
        return CountedCorpus(counts_for(corpus, pipeline, reuse=False))
    if isinstance(corpus, Mapping) and given_counts(corpus):
        return CountedCorpus(total(counts_for(group, pipeline, reuse=False) for group in corpus.values()))
    text = as_corpus(corpus, is_read_once=True)
    return CountedCorpus(counts_for(text, pipeline, reuse=False), None if text.is_read_once else text)


def count_by_group(
    corpus: Trainable, pipelines: Sequence[Pipeline], settings: Settings, parallel: TextCorpus | None, run: Run | None
) -> CountedCorpus:
    """Count a corpus's groups, and weight or balance them. `pipelines` has that of each phase.

    A `run` that resumes gives the groups their names and their order.
    """
    if parallel is not None and run is None:
        _check_parallel(parallel)
    counted = _count_groups(corpus, pipelines[0])
    refuse_empty(counted.pieces)
    counted.names_in_text = _names_in_text(counted, run)
    counted.groups = groups = {name: counted.groups[in_text] for name, in_text in counted.names_in_text.items()}
    balance = settings.get("balance")
    if balance is None:
        weights = settings.get("weights", {})
        counted.multipliers, counted.unit = multipliers_of(groups, weights, settings.get("temperature"))
    elif balance != PARALLEL:
        counted.ratios = list(_by_training_group(balance, groups).values())
    elif run is None or run.fingerprint == counted.fingerprint:  # A wrong corpus is to be mended first.
        counted.parallel = _parallel_counts(parallel, pipelines, groups, run)
    return counted


def _count_groups(corpus: Trainable, pipeline: Pipeline) -> CountedCorpus:
    """Count a corpus as a whole and by group, in one reading."""
    if corpus is None or isinstance(corpus, PieceCounts):
        raise ValueError("counts have no groups; pass the corpus, or a map from each group's name to its counts")
    if isinstance(corpus, Mapping) and given_counts(corpus):
        groups = {str(name): counts_for(group, pipeline, reuse=False) for name, group in corpus.items()}
        return CountedCorpus(total(groups.values()), None, groups)
    text = as_corpus(corpus, is_read_once=True)
    groups = count_groups(text, pipeline)
    pieces = total([count_words([], pipeline), *groups.values()])  # An empty corpus has no group.
    return CountedCorpus(pieces, None if text.is_read_once else text, groups)


def _names_in_text(counted: CountedCorpus, run: Run | None) -> dict[str, str]:
    """Map the run's name for each group, in the run's order, to the name that the corpus gives it.

    A run may have named each file by its whole path below the folder that all the files share: if it was given that
    folder, or if it was saved before groups were named from their own folder.
    """
    names = {name: name for name in counted.groups}
    if run is None:
        return names
    text = counted.text
    if text is not None and text.files and not text.has_group_column and counted.fingerprint != run.fingerprint:
        longer = dict(zip(text.groups, short_names(text.files), strict=True))
        names = {longer.get(name, name): name for name in names}
    return {name: names[name] for name in run.groups} if names.keys() == set(run.groups) else names


def _by_training_group(given: Mapping[str, Value], groups: Groups) -> dict[str, Value]:
    """Put the ratios or parallel texts under the names, and in the order, of the training groups."""
    if len(groups) < 2:
        raise InputError(_BALANCE, f" needs at least two groups, but the corpus has only {listed(list(groups))}")
    by_group = {}
    for name, value in given.items():
        stem = name if name in groups else name.partition(".")[0]  # The parallel corpus may be in other kinds of file.
        meant = groups_meant(_BALANCE, stem, groups)
        if len(meant) > 1 or meant[0] in by_group:
            raise InputError(_BALANCE, f"'s group {name!r:.60} is ambiguous: it may be {listed(meant)}")
        by_group[meant[0]] = value
    if lacking := [group for group in groups if group not in by_group]:
        raise InputError(_BALANCE, f" lacks the groups {listed(lacking)}; it must have every group of the corpus")
    return {group: by_group[group] for group in groups}


def _check_parallel(corpus: TextCorpus) -> None:
    """Refuse groups that have neither equally many documents nor equally many lines."""
    n_documents = Counter[str]()
    n_lines = Counter[str]()
    for group, text, is_last in corpus.fragments():
        n_documents[group] += is_last
        n_lines[group] += text.count("\n") + (is_last and not text.endswith("\n"))
    has_equal_documents = len(set(n_documents.values())) == 1 and min(n_documents.values()) > 1
    if not has_equal_documents and len(set(n_lines.values())) > 1:
        (longest, most), *_, (shortest, least) = n_lines.most_common()
        raise InputError(
            _BALANCE,
            f"'s groups are not parallel: {longest!r} has {most:,} lines and {shortest!r} has {least:,}. "
            "Give the same text in every language, or ratios in its place",
        )


def _parallel_counts(
    corpus: TextCorpus | None, pipelines: Sequence[Pipeline], training: Groups, run: Run | None
) -> Sequence[Parallel]:
    """Count a parallel corpus for each phase. A `run` that resumes must be given its own, unless it holds that."""
    known: Sequence[Parallel] = run.extras["parallel"] if run else ()
    if corpus is None:
        if run and lacks_parallel(run):
            reason = "this run was balanced on a parallel corpus, which is not saved; pass it as "
            raise InputError(reason, Setting("balance", ...))
        return known
    first = _count_parallel(corpus, pipelines[0], training)
    parallel: list[Parallel] = [None] * len(pipelines)
    if fingerprint_of_groups(first) != fingerprint_of_groups(training):
        parallel = [first, *(_count_parallel(corpus, pipeline, training) for pipeline in pipelines[1:])]
    if run and without_text(parallel) != without_text(known):
        raise InputError(Setting("balance", ...), " is not the parallel corpus that the run was balanced on")
    return parallel


def _count_parallel(corpus: TextCorpus, pipeline: Pipeline, training: Groups) -> Groups:
    groups = _by_training_group(count_groups(corpus, pipeline), training)
    if empty := [name for name, pieces in groups.items() if not len(pieces)]:
        raise InputError(_BALANCE, f"'s groups are not parallel: {listed(empty)} has no text")
    return groups
