"""How evenly a tokenizer serves the languages, files or tasks of a corpus."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from workbench.actions.episodes import Episodes
from workbench.analysis.domains import has_documents, is_shared
from workbench.analysis.robots import members
from workbench.analysis.usage import rates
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
