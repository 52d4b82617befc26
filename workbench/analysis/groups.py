"""How evenly a tokenizer serves the languages, files or tasks of a corpus."""

from typing import Any

import numpy as np
import pandas as pd

from workbench.analysis.metrics import fallback_share
from workbench.analysis.usage import rates, step_number, words_and_lines
from workbench.core.checks import one_of
from workbench.core.progress import progress
from workbench.core.tokenizer import Tokenizer
from workbench.text.bpe import BPETokenizer
from workbench.text.corpus import TextCorpus

_LINE_TOLERANCE = 0.02


def gini(costs: Any) -> float:
    """The Gini index: 0 when all costs are equal, and near 1 when one bears them all."""
    ranked = np.sort(np.asarray(costs, float))
    weights = 2 * np.arange(1, len(ranked) + 1) - len(ranked) - 1
    return float(weights @ ranked / (len(ranked) * ranked.sum())) if ranked.any() else 0.0


def by_group(
    tokenizer: Tokenizer, corpus: Any, *, reference: str | None = None, n_merges: int | None = None
) -> pd.DataFrame:
    """A row per group of the corpus, the worst served first.

    `parity` is a group's tokens over those of the `reference` group, which defaults to the cheapest. It means
    something only on parallel text, so it is given if you name a reference, or if all groups have the same
    number of lines (at least ten, within 2%). `gini(table["parity"])` sums up the inequality.
    """
    tokenizer, rows, n_lines = tokenizer.truncate(step_number(tokenizer, n_merges)), [], []
    with progress("Measuring groups", len(corpus.groups), " groups") as advance:
        for name, group in corpus.groups.items():
            usage = tokenizer._usage(group)
            advance(1)
            if usage.n_tokens == 0:
                continue
            rows.append({"group": name, "n_tokens": usage.n_tokens, **rates(usage, usage.n_tokens, group)})
            if isinstance(group, TextCorpus):
                n_words, n_own_lines = words_and_lines(group)
                rows[-1]["fertility"] = usage.n_tokens / n_words if n_words else np.nan
                n_lines.append(n_own_lines)
            if isinstance(tokenizer, BPETokenizer):
                rows[-1]["byte_fallback"] = fallback_share(tokenizer, usage.counts, usage.n_tokens)
    if not rows:
        raise ValueError("the corpus is empty: there is nothing to measure")
    table = pd.DataFrame(rows)
    if reference is not None or (len(n_lines) > 1 and min(n_lines) >= max(10, (1 - _LINE_TOLERANCE) * max(n_lines))):
        totals = dict(zip(table["group"], table["n_tokens"], strict=True))
        baseline = min(totals.values()) if reference is None else totals[one_of("reference", reference, totals)]
        table["parity"] = table["n_tokens"] / baseline
    worst_by = next(name for name in ("parity", "bytes_per_token", "tokens_per_step") if name in table)
    return table.sort_values(worst_by, ascending=worst_by == "bytes_per_token", kind="stable", ignore_index=True)
