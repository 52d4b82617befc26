"""How evenly a tokenizer serves the languages, files or tasks of a corpus."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from workbench.actions.episodes import Episodes
from workbench.analysis.inputs import has_documents, is_shared, members
from workbench.analysis.metrics import compression
from workbench.analysis.usage import before_superwords, rates, remembered
from workbench.core.tokenizer import Tokenizer
from workbench.core.vocabulary import Usage
from workbench.support.checks import one_of
from workbench.support.progress import progress
from workbench.support.threads import batched
from workbench.text.corpus.documents import TextCorpus

_BATCH_CHARS = 1 << 25
_MAX_GROUPS_REMEMBERED = 256  # whose counted pieces stay with the corpus


Grouped = TextCorpus | Episodes | Mapping[str, Episodes]


class _Group(NamedTuple):
    name: str
    usage: Usage  # without its counts, which would take a vocabulary's worth of memory for each group
    n_foreign: Counter[str]  # tokens, by metric
    n_words: int = 0

    def joined(self, other: "_Group") -> "_Group":
        usage = self.usage._replace(
            n_tokens=self.usage.n_tokens + other.usage.n_tokens, n_atoms=self.usage.n_atoms + other.usage.n_atoms
        )
        n_foreign = self.n_foreign.copy()
        n_foreign.update(other.n_foreign)
        return _Group(self.name, usage, n_foreign, self.n_words + other.n_words)


def gini(costs: ArrayLike) -> float:
    """The Gini index: 0 when all costs are equal, and near 1 when one bears them all. NaN is left out.

    >>> wb.analysis.gini([2, 2, 2, 2]), wb.analysis.gini([0, 0, 0, 1])
    (0.0, 0.75)
    """
    ranked = np.sort(np.asarray(costs, float))
    ranked = ranked[~np.isnan(ranked)]
    if not ranked.any():
        return 0.0
    n = len(ranked)
    weights = 2 * np.arange(1, n + 1) - n - 1
    return float(weights @ ranked / (n * ranked.sum()))


def by_group(
    tokenizer: Tokenizer, corpus: Grouped, *, reference: str | None = None, n_merges: int | None = None
) -> pd.DataFrame:
    """A row per group of the corpus. Measure on held-out text, since a vocabulary memorises a small group.

    Groups of text are ranked only where they say the same thing. Those come first, the worst served at the top, and
    have a `parity`: their tokens over those of the cheapest. They are the groups with equally many lines or documents,
    at least ten, that are long and short in the same places. Naming a `reference` says that all groups are parallel,
    and makes it the baseline. `gini(table["parity"])` sums up the inequality.

    Groups of actions are in order of tokens per step, the most first. Those of a shared vocabulary are its robots.

    >>> corpus = wb.TextCorpus({"en": ["yes"], "el": ["ναι"]})
    >>> wb.analysis.by_group(wb.ByteTokenizer(), corpus, reference="en")[["group", "n_tokens", "parity"]]
      group  n_tokens  parity
    0    el         6     2.0
    1    en         3     1.0
    """
    tokenizer = tokenizer.truncate(tokenizer.vocabulary.step_number(n_merges))
    rows = [_row(group, corpus) for group in _measure_groups(tokenizer, corpus) if group.usage.n_tokens]
    if not rows:
        raise ValueError("the corpus is empty: there is nothing to measure")
    table = pd.DataFrame(rows)
    parallel = table["group"].tolist() if reference is not None else parallel_groups(corpus)
    if parallel:
        comparable = table[table["group"].isin(parallel)]
        table["parity"] = comparable["n_tokens"] / _baseline(comparable, reference)
    rank_by = [name for name in ("parity", "tokens_per_step") if name in table][:1]
    return table.sort_values(rank_by, ascending=False, kind="stable", ignore_index=True)


def parallel_groups(corpus: object) -> list[str]:
    return corpus.contents.parallel_groups if has_documents(corpus) else []


def group_parts(tokenizer: Tokenizer, corpus: Grouped) -> Mapping[str, Grouped]:
    """By name, each as the tokenizer takes it."""
    if is_shared(tokenizer):
        return {name: {name: episodes} for name, _, episodes in members(tokenizer, corpus)}
    if isinstance(corpus, Mapping):
        raise TypeError("a mapping of recordings takes a SharedTokenizer; give this one a corpus, which has groups")
    return corpus.groups


def _measure_groups(tokenizer: Tokenizer, corpus: Grouped) -> Iterable[_Group]:
    if has_documents(corpus) and corpus.contents.has_group_column:
        return _by_column(tokenizer, corpus)
    return _one_by_one(tokenizer, corpus)


def _one_by_one(tokenizer: Tokenizer, corpus: Grouped) -> Iterator[_Group]:
    parts = group_parts(tokenizer, corpus)
    with progress("Measuring groups", len(parts), " groups") as advance:
        for name, part in parts.items():
            usage = tokenizer.encoder.usage(part)
            shares = tokenizer.encoder.foreign_shares(usage) if usage.n_tokens else {}
            n_foreign = Counter({metric: round(share * usage.n_tokens) for metric, share in shares.items()})
            usage = usage._replace(counts=np.zeros(0, np.int64))
            if has_documents(part):
                yield _Group(name, usage, n_foreign, part.contents.n_words)
                if len(parts) > _MAX_GROUPS_REMEMBERED:
                    part.contents.counted.clear()
            else:
                yield _Group(name, usage, n_foreign)
            advance(1)


def _by_column(tokenizer: Tokenizer, corpus: TextCorpus) -> Iterable[_Group]:
    """Groups that share their files are sorted out a batch of rows at a time, so the files are read once."""
    totals: dict[str, _Group] = {}
    for batch in batched(corpus.contents.fragments(), lambda fragment: len(fragment[1]), _BATCH_CHARS):
        documents = defaultdict(list)
        for name, text, _ in batch:
            documents[name].append(text)
        for group in _one_by_one(tokenizer, TextCorpus(documents)):
            earlier = totals.get(group.name)
            totals[group.name] = group if earlier is None else earlier.joined(group)
    return totals.values()


def _row(group: _Group, corpus: Grouped) -> dict[str, object]:
    usage = group.usage
    row: dict[str, object] = {"group": group.name, "n_tokens": usage.n_tokens}
    row |= rates(usage, usage.n_tokens, corpus)
    if not usage.n_steps:
        row["fertility"] = usage.n_tokens / group.n_words if group.n_words else np.nan
    row |= {metric: n_tokens / usage.n_tokens for metric, n_tokens in group.n_foreign.items()}
    return row


def _baseline(table: pd.DataFrame, reference: str | None) -> int:
    """The tokens of the reference group, or else of the cheapest."""
    totals = dict(zip(table["group"], table["n_tokens"], strict=True))
    if reference is None:
        return min(totals.values())
    return totals[one_of("reference", reference, totals)]


MAX_GROUPS = 200
_N_SIZES = 200


def compression_by_group(tokenizer: Tokenizer, corpus: Grouped) -> pd.DataFrame:
    """The table of `compression` for each `group`, at up to 200 sizes. The corpus may have 200 groups.

    On text that `by_group` takes as parallel, `parity` is a group's tokens over those of the cheapest at that size.

    >>> corpus = wb.TextCorpus({"en": ["yes"] * 10, "el": ["ναι"] * 10})
    >>> tokenizer = wb.TextTrainer(corpus, balance=corpus).train(259).tokenizer()
    >>> wb.analysis.compression_by_group(tokenizer, corpus).query("group == 'el'")["parity"].round(2).tolist()
    [2.0, 1.67, 1.33, 1.0]
    """
    return remembered("by group", tokenizer, corpus, lambda: _curves(tokenizer, corpus)).copy()


def _curves(tokenizer: Tokenizer, corpus: Grouped) -> pd.DataFrame:
    groups = group_parts(tokenizer, corpus)
    if len(groups) > MAX_GROUPS:
        raise ValueError(
            f"the corpus has {len(groups):,} groups, and curves are limited to {MAX_GROUPS}; "
            "load fewer, or use by_group for one size"
        )
    parts = {name: part for name, part in groups.items() if not has_documents(part) or part.preview(1)}
    if not parts:
        raise ValueError("the corpus is empty: there is nothing to measure")
    curves = []
    with progress("Measuring groups", len(parts), " groups") as advance:
        for name, part in parts.items():
            curve = _thinned(compression(tokenizer, part), tokenizer)
            curve.insert(0, "group", name)
            curves.append(curve)
            advance(1)
    table = pd.concat(curves, ignore_index=True)
    if parallel := parallel_groups(corpus):
        comparable = table[table["group"].isin(parallel)]
        table["parity"] = comparable["n_tokens"] / comparable.groupby("n_merges")["n_tokens"].transform("min")
    return table


def _thinned(curve: pd.DataFrame, tokenizer: Tokenizer) -> pd.DataFrame:
    """Closer together where it is steep, and on both sides of a transition."""
    if len(curve) <= _N_SIZES:
        return curve
    steps = np.rint(np.linspace(0, 1, _N_SIZES - 2) ** 2 * tokenizer.n_merges)
    if narrow := before_superwords(tokenizer):
        steps = np.append(steps, [narrow.n_merges, narrow.n_merges + 1])
    return curve[curve["n_merges"].isin(steps)]
