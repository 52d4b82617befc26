"""How well a tokenizer serves a corpus."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from workbench.analysis.actions import errors, worst_in_bounds
from workbench.analysis.display import TokenTable
from workbench.analysis.inputs import Corpus, domain_of, has_documents, is_actions, is_shared, is_text, members
from workbench.analysis.usage import before_superwords, measurable, measure, rates, remembered
from workbench.core.tokenizer import Tokenizer
from workbench.support.arrays import Array
from workbench.support.progress import progress
from workbench.text.corpus.documents import as_corpus

_RENYI_ORDER = 2.5
_INTERMEDIATE_SHARE = 0.05
_N_SAMPLED_SIZES = 12
STATUSES = ("used", "intermediate", "unused", "unreachable")
_USED, _INTERMEDIATE, _UNUSED, _UNREACHABLE = range(len(STATUSES))


def token_columns(tokenizer: Tokenizer, corpus: "Corpus | None", n_merges: int | None) -> dict[str, Array]:
    """The numeric columns of `vocabulary`. `status` indexes STATUSES."""
    tokens = tokenizer.vocabulary
    n_merges = tokens.step_number(n_merges)
    ids = np.flatnonzero((tokens.lengths > 0) & (tokens.first_needed < n_merges))
    ranks = tokens.ranks[ids]
    ranks[ranks >= n_merges] = -1  # an imported rule may use a token that only a later one makes
    counts = np.append(tokens.rules["count"], 0)[ranks]
    columns = {"id": ids, "length": tokens.lengths[ids], "rank": ranks + 1, "count": counts}
    if corpus is None:
        return columns
    return columns | _use_columns(measurable(tokenizer, n_merges), corpus, n_merges, ids)


def _use_columns(tokenizer: Tokenizer, corpus: Corpus, n_merges: int, ids: Array) -> dict[str, Array]:
    measured = measure(tokenizer, corpus, n_merges)
    uses = measured.usage.counts[ids]
    formed = measured.formed[ids]
    is_unused = formed == 0
    is_unreachable = is_unused & np.isin(ids, tokenizer.encoder.unreachable)
    is_intermediate = uses <= _INTERMEDIATE_SHARE * formed
    status = np.select([is_unreachable, is_unused, is_intermediate], [_UNREACHABLE, _UNUSED, _INTERMEDIATE], _USED)
    return {"uses": uses, "formed": formed, "status": status}


def _label_column(tokenizer: Tokenizer, ids: Array) -> pd.Series:
    return pd.Series(tokenizer.vocabulary.all_labels[ids], dtype=object)


def vocabulary(tokenizer: Tokenizer, corpus: "Corpus | None" = None, *, n_merges: int | None = None) -> pd.DataFrame:
    """A row per token, special ones aside: `id`, `token`, `length` in atoms, and its merge's `rank` and `count`.

    `rank` counts from 1, and is 0 where no merge makes the token.
    With a corpus: `uses`, how often it is `formed`, and its `status`:
    unreachable if its own atoms do not encode to it, unused if it is never formed, intermediate if it is
    merged further at least 95% of the times that it is formed, and otherwise used.

    >>> tokenizer = wb.TextTrainer(["low lower lowest"]).train(258).tokenizer()
    >>> wb.analysis.vocabulary(tokenizer, ["low"]).tail(2)
          id token  length  rank  count  uses  formed        status
    256  256    lo       2     1      3     0       1  intermediate
    257  257   low       3     2      3     1       1          used
    """
    columns = token_columns(tokenizer, corpus, n_merges)
    table = TokenTable(columns)
    table.insert(1, "token", _label_column(tokenizer, columns["id"]))
    if corpus is not None:
        table["status"] = pd.Categorical.from_codes(table["status"], STATUSES)
    return table


def coverage(tokenizer: Tokenizer, corpus: Corpus, *, n_merges: int | None = None) -> pd.DataFrame:
    """The tokens that are used, most used first. `coverage` is the share of atoms that the first `top` cover.

    >>> wb.analysis.coverage(wb.ByteTokenizer(), ["aaab"])
       top  id token  length  uses  coverage
    0    1  97     a       1     3      0.75
    1    2  98     b       1     1      1.00
    """
    usage = measure(tokenizer, corpus, n_merges).usage
    n_used = np.count_nonzero(usage.counts)
    ids = np.argsort(-usage.counts, kind="stable")[:n_used]
    uses = usage.counts[ids]
    lengths = tokenizer.vocabulary.lengths[ids]
    n_atoms = max(usage.n_atoms, int(uses @ lengths))  # a normalizer may add some, as SentencePiece's space does
    columns = {
        "top": np.arange(1, n_used + 1),
        "id": ids,
        "token": _label_column(tokenizer, ids),
        "length": lengths,
        "uses": uses,
        "coverage": np.cumsum(uses * lengths) / n_atoms,
    }
    return TokenTable(columns)


def compression(tokenizer: Tokenizer, corpus: Corpus) -> pd.DataFrame:
    """The corpus's length in tokens at every vocabulary size, from one pass. `vocab_size` is as in `summary`.

    Longest match, and imported vocabularies whose merges do not nest, are encoded again at a dozen sizes.
    A run with superwords takes a pass for each of its two splits.

    >>> tokenizer = wb.TextTrainer(["low lower lowest"]).train(258).tokenizer()
    >>> wb.analysis.compression(tokenizer, ["low"])
       n_merges  vocab_size  n_tokens  bytes_per_token
    0         0         256         3              1.0
    1         1         257         2              1.5
    2         2         258         1              3.0
    """
    if is_shared(tokenizer):
        curves = [compression(own, episodes) for _, own, episodes in members(tokenizer, corpus)]
        n_tokens = np.sum([curve["n_tokens"] for curve in curves], axis=0)
        totals = rates(measure(tokenizer, corpus).usage, n_tokens, corpus)
        return curves[0][["n_merges", "vocab_size"]].assign(n_tokens=n_tokens, **totals)
    table = _compression_under_own_split(tokenizer, corpus)
    narrow = before_superwords(tokenizer)
    if narrow is None:
        return table
    return pd.concat([compression(narrow, corpus), table[table["n_merges"] > narrow.n_merges]], ignore_index=True)


def _compression_under_own_split(tokenizer: Tokenizer, corpus: Corpus) -> pd.DataFrame:
    usage, formed = measure(tokenizer, corpus)
    if tokenizer.encoder.is_nested:
        steps = np.arange(tokenizer.n_merges + 1)
        n_tokens = usage.n_tokens + _saved_after_each_step(tokenizer, formed)
    else:
        shares = np.linspace(0, 1, _N_SAMPLED_SIZES) ** 2  # closer together where the curve is steep
        steps = np.unique(np.rint(shares * tokenizer.n_merges).astype(int))
        n_tokens = remembered("sampled", tokenizer, corpus, lambda: _encode_at_each(tokenizer, corpus, steps))
    columns = {"n_merges": steps, "vocab_size": tokenizer.vocabulary.sizes_by_step[steps], "n_tokens": n_tokens}
    return pd.DataFrame(columns | rates(usage, n_tokens, corpus))


def _saved_after_each_step(tokenizer: Tokenizer, formed: Array) -> Array:
    """The tokens that the remaining merges save, after 0, 1, 2, ... of them."""
    ids = tokenizer.vocabulary.rules["id"]
    n_parts = np.bincount(tokenizer.vocabulary.edges.ranks, minlength=len(ids))
    saved_by_rule = formed[ids] * (n_parts - 1)
    saved_so_far = np.cumsum(np.append(0, saved_by_rule))
    return saved_so_far[-1] - saved_so_far


def _encode_at_each(tokenizer: Tokenizer, corpus: Corpus, steps: Array) -> Array:
    totals = []
    with progress("Encoding at each size", len(steps), " sizes") as advance:
        for step in steps.tolist():
            totals.append(measure(tokenizer, corpus, step).usage.n_tokens)
            advance(1)
    return np.array(totals)


def summary(tokenizer: Tokenizer, corpus: Corpus, *, n_merges: int | None = None) -> dict[str, float]:
    """The headline metrics, as totals over the corpus.

    `vocab_size` is the number of tokens that exist, special ones included. Gaps in the ids do not count, so for
    an imported vocabulary it may be below `tokenizer.vocab_size`, which is the number of rows of an embedding.
    Rényi efficiency (α = 2.5) is given twice: over the tokens seen, and over the whole vocabulary.
    Errors of actions are in the data's own units. Several robots have no units in common, so theirs is
    `worst_error_bounds`, in multiples of the error bound.

    >>> tokenizer = wb.TextTrainer(["low lower lowest"]).train(259).tokenizer()
    >>> metrics = wb.analysis.summary(tokenizer, ["low low"])
    >>> metrics["vocab_size"], metrics["n_tokens"], metrics["bytes_per_token"]
    (259, 2, 3.5)
    """
    if is_text(tokenizer) and domain_of(corpus) != "text":
        corpus = as_corpus(corpus)
    n_merges = tokenizer.vocabulary.step_number(n_merges)
    tokenizer = measurable(tokenizer, n_merges)
    usage = measure(tokenizer, corpus, n_merges).usage
    vocab_size = int(tokenizer.vocabulary.sizes_by_step[n_merges])

    metrics: dict[str, float] = {"vocab_size": vocab_size, "n_tokens": usage.n_tokens}
    metrics |= rates(usage, usage.n_tokens, corpus)
    if has_documents(corpus):
        n_words = corpus.contents.n_words
        if n_words:
            metrics["fertility"] = usage.n_tokens / n_words
    metrics |= tokenizer.encoder.foreign_shares(usage)
    if is_actions(tokenizer):
        metrics |= _overall_errors(errors(tokenizer, corpus))
    elif is_shared(tokenizer):
        misses = errors(tokenizer, corpus)
        metrics |= {"worst_error_bounds": worst_in_bounds(misses), "n_clipped": int(misses["n_clipped"].sum())}
    metrics |= _evenness(usage.counts, vocab_size)
    metrics |= _waste(token_columns(tokenizer, corpus, n_merges)["status"])
    return metrics


def _overall_errors(by_dimension: pd.DataFrame) -> dict[str, float]:
    return {
        "worst_error": float(by_dimension["worst_error"].max()),
        "rms_error": float(np.sqrt(np.mean(by_dimension["rms_error"] ** 2))),
        "n_clipped": int(by_dimension["n_clipped"].sum()),
    }


def _evenness(counts: Array, vocab_size: int) -> dict[str, float]:
    uses = counts[counts > 0]
    entropy = _renyi_entropy(uses)
    return {
        "utilization": len(uses) / vocab_size,
        "renyi_efficiency_seen": float(entropy / np.log2(max(len(uses), 2))),
        "renyi_efficiency_vocab": float(entropy / np.log2(max(vocab_size, 2))),
    }


def _renyi_entropy(uses: Array) -> float:
    """In bits."""
    if len(uses) < 2:
        return 0
    shares = uses / uses.sum()
    return np.log2((shares**_RENYI_ORDER).sum()) / (1 - _RENYI_ORDER)


def _waste(statuses: Array) -> dict[str, float]:
    n_tokens = np.bincount(statuses, minlength=len(STATUSES)).tolist()
    return {f"n_{STATUSES[status]}": n_tokens[status] for status in (_INTERMEDIATE, _UNUSED, _UNREACHABLE)}


FEW_USES = 5
_ENOUGH_USES = 10  # for each token of the vocabulary, on average
_AMPLE_USES = 100  # likewise: with so many, a larger corpus is not read

KINDS = {
    "rare": f"used 1 to {FEW_USES - 1} times",
    "intermediate": "formed, but almost always merged further",
    "unused": "never formed",
    "unreachable": "not even their own atoms encode to them",
    "atoms": "kept so that any input can be encoded",
}
"""Of the tokens that have few uses."""


class Waste(NamedTuple):
    ids: dict[str, Array]  # by kind, the newest first
    n_tokens: int  # in the encoding that they were judged on
    is_on_whole: bool


def waste(tokenizer: Tokenizer, measured: Corpus, whole: "Corpus | None" = None, n_merges: int | None = None) -> Waste:
    """The tokens with few uses in `measured` if that is ample, and else in `whole`, of which it is a part."""
    n_merges = tokenizer.vocabulary.step_number(n_merges)
    vocab_size = tokenizer.vocabulary.sizes_by_step[n_merges]
    corpus = measured
    if whole is not None and measure(tokenizer, measured, n_merges).usage.n_tokens < _AMPLE_USES * vocab_size:
        corpus = whole
    columns = token_columns(tokenizer, corpus, n_merges)
    kinds = np.array(STATUSES, object)[columns["status"]]
    kinds[kinds == "used"] = "rare"
    kinds[(columns["rank"] == 0) & (columns["length"] == 1)] = "atoms"
    has_few = columns["uses"] < FEW_USES
    ids = {kind: columns["id"][has_few & (kinds == kind)] for kind in KINDS}
    ranks = tokenizer.vocabulary.ranks
    newest_first = {kind: each[np.argsort(-ranks[each], kind="stable")] for kind, each in ids.items()}
    usage = measure(tokenizer, corpus, n_merges).usage
    return Waste(newest_first, usage.n_tokens, corpus is not measured)


def too_short(n_tokens: float, vocab_size: float) -> bool:
    """Whether an encoding is too short to tell a useless token from one that merely did not come up."""
    return n_tokens < _ENOUGH_USES * vocab_size


def small_data_notice(n_tokens: float, vocab_size: float) -> str:
    """Or nothing, if there is enough."""
    if not too_short(n_tokens, vocab_size):
        return ""
    return (
        f"The data is only {n_tokens:,} tokens long, too short to judge a vocabulary of {vocab_size:,}: "
        f"useful tokens go unused by chance. That takes about {_ENOUGH_USES * vocab_size:,} tokens or more."
    )
