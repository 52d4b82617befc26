"""How evenly a tokenizer serves the languages, files, tasks or robots of a corpus, at one size or at every size."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from workbench.actions.episodes import Episodes
from workbench.analysis.inputs import EMPTY_CORPUS, Member, by_robot, has_documents, is_blank, is_shared, stacked
from workbench.analysis.metrics import compression, spread_steps
from workbench.analysis.usage import before_superwords, rates, remembered
from workbench.core.tokenizer import Tokenizer
from workbench.support.checks import one_of
from workbench.support.messages import Setting
from workbench.support.progress import tracked
from workbench.support.threads import batched
from workbench.text.corpus.text_corpus import TextCorpus

Grouped = TextCorpus | Episodes | Mapping[str, Episodes]

MAX_GROUPS = 200  # the most groups that get a curve each
_N_SIZES = 200  # the most points on one curve
_BATCH_CHARS = 1 << 25
_MAX_GROUPS_REMEMBERED = 256  # Beyond this many groups, their counted pieces do not stay with the corpus.


def gini(costs: ArrayLike) -> float:
    """Return the Gini index: 0 when all costs are equal, and near 1 when one bears them all. NaN is left out.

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


def _parallel_groups(corpus: object) -> list[str]:
    """Name the groups that say the same thing. Only a corpus of documents can have any."""
    return corpus.parallel_groups if has_documents(corpus) else []


def _groups_of(tokenizer: Tokenizer, corpus: Grouped) -> list[Member]:
    if is_shared(tokenizer):
        return by_robot(tokenizer, corpus)
    if not isinstance(corpus, TextCorpus | Episodes):
        raise TypeError(
            f"a {type(corpus).__name__} has no groups; pass a TextCorpus, as in TextCorpus({{'en': texts}}), or the "
            "Episodes of load_actions. A mapping of recordings takes a SharedTokenizer"
        )
    return [(name, tokenizer, part) for name, part in corpus.groups.items()]


def by_group(
    tokenizer: Tokenizer, corpus: Grouped, *, reference: str | None = None, n_merges: int | None = None
) -> pd.DataFrame:
    """Return a row per group of the corpus. Measure on held-out data, since a vocabulary memorises a small group.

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
    totals = _totals_by_group(tokenizer, corpus)
    table = pd.DataFrame([_row(name, corpus, **own) for name, own in totals.items() if own["n_tokens"]])
    if table.empty:
        raise ValueError(EMPTY_CORPUS)
    n_tokens = table["n_tokens"]
    if reference is not None:
        table["parity"] = n_tokens / totals[one_of(Setting("reference"), reference, list(table["group"]))]["n_tokens"]
    elif parallel := _parallel_groups(corpus):
        comparable = n_tokens[table["group"].isin(parallel)]
        table["parity"] = comparable / comparable.min()
    rank_by = [name for name in ("parity", "tokens_per_step") if name in table][:1]
    return table.sort_values(rank_by, ascending=False, kind="stable", ignore_index=True)


def _totals_by_group(tokenizer: Tokenizer, corpus: Grouped) -> dict[str, Counter[str]]:
    """Count each group's tokens, atoms, steps and words, and its tokens under each metric of `foreign_shares`.

    The counts by id are dropped, since they would take a vocabulary's worth of memory for each group.
    """
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for batch in _batches(corpus):
        groups = _groups_of(tokenizer, batch)
        for name, own, part in tracked(groups, "Measuring groups", " groups"):
            usage = own.encoder.usage(part)
            n_words = part.n_words if has_documents(part) else 0
            totals[name].update(n_tokens=usage.n_tokens, n_atoms=usage.n_atoms, n_steps=usage.n_steps, n_words=n_words)
            shares = own.encoder.foreign_shares(usage) if usage.n_tokens else {}
            totals[name].update({metric: round(share * usage.n_tokens) for metric, share in shares.items()})
            if has_documents(part) and len(groups) > _MAX_GROUPS_REMEMBERED:
                part.edition.counted.clear()
    return totals


def _row(
    name: str, corpus: Grouped, *, n_tokens: int, n_atoms: int, n_steps: int, n_words: int, **n_foreign: int
) -> dict[str, object]:
    row = {"group": name, "n_tokens": n_tokens, **rates(n_tokens, n_atoms, n_steps, corpus)}
    if not n_steps:
        row["fertility"] = n_tokens / n_words if n_words else np.nan
    return row | {metric: count / n_tokens for metric, count in n_foreign.items()}


def _batches(corpus: Grouped) -> Iterator[Grouped]:
    """Yield the corpus whole, or in batches of rows if a column names its groups, so that its files are read once."""
    if not has_documents(corpus) or not corpus.has_group_column:
        yield corpus
        return
    for batch in batched(corpus.fragments(), lambda fragment: len(fragment[1]), _BATCH_CHARS):
        documents = defaultdict(list)
        for name, text, _ in batch:
            documents[name].append(text)
        yield TextCorpus(documents)


def compression_by_group(tokenizer: Tokenizer, corpus: Grouped) -> pd.DataFrame:
    """Return the table of `compression` for each `group`, at up to 200 sizes. The corpus may have 200 groups.

    On text that `by_group` takes as parallel, `parity` is a group's tokens over those of the cheapest at that size.

    >>> corpus = wb.TextCorpus({"en": ["yes"] * 10, "el": ["ναι"] * 10})
    >>> tokenizer = wb.TextTrainer(corpus, balance=corpus).train(259).tokenizer()
    >>> wb.analysis.compression_by_group(tokenizer, corpus).query("group == 'el'")["parity"].round(2).tolist()
    [2.0, 1.67, 1.33, 1.0]
    """
    return remembered("by group", tokenizer, corpus, lambda: _curves(tokenizer, corpus)).copy()


def _curves(tokenizer: Tokenizer, corpus: Grouped) -> pd.DataFrame:
    groups = _groups_of(tokenizer, corpus)
    if len(groups) > MAX_GROUPS:
        raise ValueError(
            f"the corpus has {len(groups):,} groups, and curves are limited to {MAX_GROUPS}; "
            "load fewer, or use by_group for one size"
        )
    groups = [(name, own, part) for name, own, part in groups if not is_blank(part)]
    if not groups:
        raise ValueError(EMPTY_CORPUS)
    steps = spread_steps(tokenizer, _N_SIZES - 2)
    if narrow := before_superwords(tokenizer):  # A thinned curve keeps both sides of its transition.
        steps = np.append(steps, [narrow.n_merges, narrow.n_merges + 1])
    curves = {}
    for name, own, part in tracked(groups, "Measuring groups", " groups"):
        curve = compression(own, part)
        curves[name] = curve if len(curve) <= _N_SIZES else curve[curve["n_merges"].isin(steps)]
    table = stacked(curves, "group")
    if parallel := _parallel_groups(corpus):
        comparable = table[table["group"].isin(parallel)]
        table["parity"] = comparable["n_tokens"] / comparable.groupby("n_merges")["n_tokens"].transform("min")
    return table
