"""What each group of a corpus costs, at every size of the vocabulary."""

import numpy as np
import pandas as pd

from workbench.analysis.domains import has_documents
from workbench.analysis.groups import Grouped, group_parts, parallel_groups
from workbench.analysis.metrics import compression
from workbench.analysis.usage import before_superwords, remembered
from workbench.core.tokenizer import Tokenizer
from workbench.support.progress import progress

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
