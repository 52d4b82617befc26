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
from workbench.core.encoder import Usage
from workbench.core.tokenizer import Tokenizer
from workbench.support.checks import one_of
from workbench.support.progress import progress
from workbench.support.threads import batched
from workbench.text.corpus.documents import TextCorpus

_LINE_TOLERANCE = 0.02
_MIN_PARALLEL_LINES = 10
_BATCH_CHARS = 1 << 25
_MAX_GROUPS_REMEMBERED = 256  # whose counted pieces stay with the corpus


Grouped = TextCorpus | Episodes | Mapping[str, Episodes]


class _Group(NamedTuple):
    name: str
    usage: Usage  # without its counts, which would take a vocabulary's worth of memory for each group
    n_foreign: Counter[str]  # tokens, by metric
    n_words: int = 0
    n_lines: int = 0

    def joined(self, other: "_Group") -> "_Group":
        usage = self.usage._replace(
            n_tokens=self.usage.n_tokens + other.usage.n_tokens, n_atoms=self.usage.n_atoms + other.usage.n_atoms
        )
        n_foreign = self.n_foreign.copy()
        n_foreign.update(other.n_foreign)
        return _Group(self.name, usage, n_foreign, self.n_words + other.n_words, self.n_lines + other.n_lines)


def gini(costs: ArrayLike) -> float:
    """The Gini index: 0 when all costs are equal, and near 1 when one bears them all.

    >>> wb.analysis.gini([2, 2, 2, 2]), wb.analysis.gini([0, 0, 0, 1])
    (0.0, 0.75)
    """
    ranked = np.sort(np.asarray(costs, float))
    if not ranked.any():
        return 0.0
    n = len(ranked)
    weights = 2 * np.arange(1, n + 1) - n - 1
    return float(weights @ ranked / (n * ranked.sum()))


def by_group(
    tokenizer: Tokenizer, corpus: Grouped, *, reference: str | None = None, n_merges: int | None = None
) -> pd.DataFrame:
    """A row per group of the corpus, the worst served first. The groups of a shared vocabulary are its robots.

    `parity` is a group's tokens over those of the `reference` group, which defaults to the cheapest. It means
    something only on parallel text, so it is given if you name a reference, or if all groups have the same
    number of lines (at least ten, within 2%). `gini(table["parity"])` sums up the inequality.

    >>> corpus = wb.TextCorpus({"en": ["yes"], "el": ["ναι"]})
    >>> wb.analysis.by_group(wb.ByteTokenizer(), corpus, reference="en")[["group", "n_tokens", "parity"]]
      group  n_tokens  parity
    0    el         6     2.0
    1    en         3     1.0
    """
    tokenizer = tokenizer.truncate(tokenizer.vocabulary.step_number(n_merges))
    rows = []
    line_counts = []
    for group in _measure_groups(tokenizer, corpus):
        if group.usage.n_tokens:
            rows.append(_row(group, corpus))
            line_counts.append(group.n_lines)
    if not rows:
        raise ValueError("the corpus is empty: there is nothing to measure")
    table = pd.DataFrame(rows)
    if reference is not None or look_parallel(line_counts):
        table["parity"] = table["n_tokens"] / _baseline(table, reference)
    worst_by = next(name for name in ("parity", "bytes_per_token", "tokens_per_step") if name in table)
    is_lower_worse = worst_by == "bytes_per_token"
    return table.sort_values(worst_by, ascending=is_lower_worse, kind="stable", ignore_index=True)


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
                yield _Group(name, usage, n_foreign, *part.contents.words_and_lines())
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


def look_parallel(line_counts: list[int]) -> bool:
    least_allowed = max(_MIN_PARALLEL_LINES, (1 - _LINE_TOLERANCE) * max(line_counts))
    return len(line_counts) > 1 and min(line_counts) >= least_allowed


def _baseline(table: pd.DataFrame, reference: str | None) -> int:
    """The tokens of the reference group, or else of the cheapest."""
    totals = dict(zip(table["group"], table["n_tokens"], strict=True))
    if reference is None:
        return min(totals.values())
    return totals[one_of("reference", reference, totals)]
