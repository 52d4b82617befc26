"""How evenly a tokenizer serves the languages, files or tasks of a corpus."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import repeat
from operator import add
from typing import Any

import numpy as np
import pandas as pd

from workbench.analysis.metrics import foreign_shares
from workbench.analysis.usage import rates, step_number, words_and_lines
from workbench.core.tokenizer import Tokenizer, Usage
from workbench.support.checks import one_of
from workbench.support.progress import progress
from workbench.support.threads import batched
from workbench.text.corpus.documents import TextCorpus

_LINE_TOLERANCE = 0.02
_BATCH_CHARS = 1 << 25


def gini(costs: Any) -> float:
    """The Gini index: 0 when all costs are equal, and near 1 when one bears them all."""
    ranked = np.sort(np.asarray(costs, float))
    weights = 2 * np.arange(1, len(ranked) + 1) - len(ranked) - 1
    return float(weights @ ranked / (len(ranked) * ranked.sum())) if ranked.any() else 0.0


def _one_by_one(tokenizer: Tokenizer, corpus: Any) -> Iterator[tuple[str, Usage, int, int]]:
    """Each group's name, usage, words and lines."""
    groups = corpus.groups
    with progress("Measuring groups", len(groups), " groups") as advance:
        for name, group in groups.items():
            n_words, n_lines = words_and_lines(group) if isinstance(group, TextCorpus) else (0, 0)
            yield name, tokenizer._usage(group), n_words, n_lines
            advance(1)


def _by_column(tokenizer: Tokenizer, corpus: TextCorpus) -> Iterator[tuple[str, Usage, int, int]]:
    """Groups that share their files are sorted out a batch of rows at a time, so the files are read once."""
    totals: dict[str, list[Any]] = {}
    for batch in batched(corpus._fragments(), lambda fragment: len(fragment[1]), _BATCH_CHARS):
        documents = defaultdict(list)
        for group, text, _ in batch:
            documents[group].append(text)
        for name, usage, *sizes in _one_by_one(tokenizer, TextCorpus(documents)):
            totals[name] = list(map(add, totals.get(name, repeat(0)), [*usage, *sizes]))
    return ((name, Usage(*sums[:-2]), sums[-2], sums[-1]) for name, sums in totals.items())


def by_group(
    tokenizer: Tokenizer, corpus: Any, *, reference: str | None = None, n_merges: int | None = None
) -> pd.DataFrame:
    """A row per group of the corpus, the worst served first.

    `parity` is a group's tokens over those of the `reference` group, which defaults to the cheapest. It means
    something only on parallel text, so it is given if you name a reference, or if all groups have the same
    number of lines (at least ten, within 2%). `gini(table["parity"])` sums up the inequality.
    """
    tokenizer, rows, n_lines = tokenizer.truncate(step_number(tokenizer, n_merges)), [], []
    by_column = isinstance(corpus, TextCorpus) and any(source.group_column for _, source in corpus._sources)
    for name, usage, n_words, n_own_lines in (_by_column if by_column else _one_by_one)(tokenizer, corpus):
        if usage.n_tokens:
            fertility = {} if usage.n_steps else {"fertility": usage.n_tokens / n_words if n_words else np.nan}
            row = {"group": name, "n_tokens": usage.n_tokens, **rates(usage, usage.n_tokens, corpus)}
            rows.append(row | fertility | foreign_shares(tokenizer, usage))
            n_lines.append(n_own_lines)
    if not rows:
        raise ValueError("the corpus is empty: there is nothing to measure")
    table = pd.DataFrame(rows)
    if reference is not None or (len(n_lines) > 1 and min(n_lines) >= max(10, (1 - _LINE_TOLERANCE) * max(n_lines))):
        totals = dict(zip(table["group"], table["n_tokens"], strict=True))
        baseline = min(totals.values()) if reference is None else totals[one_of("reference", reference, totals)]
        table["parity"] = table["n_tokens"] / baseline
    worst_by = next(name for name in ("parity", "bytes_per_token", "tokens_per_step") if name in table)
    return table.sort_values(worst_by, ascending=worst_by == "bytes_per_token", kind="stable", ignore_index=True)
