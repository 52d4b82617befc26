"""How well a tokenizer compresses a corpus: the curve over all its sizes, and the headline metrics at one."""

import numpy as np
import pandas as pd

from workbench.analysis.actions import errors, errors_in_bounds
from workbench.analysis.coverage import STATUSES, token_columns
from workbench.analysis.inputs import Corpus, by_robot, domain_of, has_documents, is_actions, is_shared, is_text
from workbench.analysis.usage import before_superwords, measurable, measure, rates, remembered
from workbench.core.tokenizer import Tokenizer
from workbench.support.arrays import Array
from workbench.support.checks import reusable
from workbench.support.progress import tracked
from workbench.text.corpus.text_corpus import as_corpus

_N_SAMPLED_SIZES = 12
_RENYI_ORDER = 2.5


def compression(tokenizer: Tokenizer, corpus: Corpus) -> pd.DataFrame:
    """Return the corpus's length in tokens at every vocabulary size, from one pass. `vocab_size` is as in `summary`.

    Longest match, and imported vocabularies whose merges do not nest, are encoded again at a dozen sizes.
    A run with superwords takes a pass for each of its two splits.

    >>> tokenizer = wb.TextTrainer(["low lower lowest"]).train(258).tokenizer()
    >>> wb.analysis.compression(tokenizer, ["low"])
       n_merges  vocab_size  n_tokens  bytes_per_token
    0         0         256         3              1.0
    1         1         257         2              1.5
    2         2         258         1              3.0
    """
    corpus = reusable(corpus)
    usage = measure(tokenizer, corpus).usage
    is_nested = tokenizer.encoder.is_nested
    steps = np.arange(tokenizer.n_merges + 1) if is_nested else spread_steps(tokenizer, _N_SAMPLED_SIZES)
    n_tokens = sum(_n_tokens_at(steps, own, part) for _, own, part in by_robot(tokenizer, corpus))
    columns = {"n_merges": steps, "vocab_size": tokenizer.vocabulary.sizes_by_step[steps], "n_tokens": n_tokens}
    table = pd.DataFrame(columns | rates(n_tokens, usage.n_atoms, usage.n_steps, corpus))
    narrow = before_superwords(tokenizer)
    if narrow is None:
        return table
    return pd.concat([compression(narrow, corpus), table[table["n_merges"] > narrow.n_merges]], ignore_index=True)


def spread_steps(tokenizer: Tokenizer, n: int) -> Array:
    """Choose up to `n` steps from the first to the last, closer together at the start, where curves are steep."""
    return np.unique(np.rint(np.linspace(0, 1, n) ** 2 * tokenizer.n_merges).astype(int))


def _n_tokens_at(steps: Array, tokenizer: Tokenizer, corpus: Corpus) -> Array:
    """Return the length of the encoding after each of the measured steps, under the tokenizer's own split."""
    if not tokenizer.encoder.is_nested:
        return remembered("sampled", tokenizer, corpus, lambda: _encode_at_each(steps, tokenizer, corpus))
    usage, formed = measure(tokenizer, corpus)
    ids = tokenizer.vocabulary.rules["id"]
    n_parts = np.bincount(tokenizer.vocabulary.edges.ranks, minlength=len(ids))
    saved_so_far = np.cumsum(np.append(0, formed[ids] * (n_parts - 1)))
    return usage.n_tokens + saved_so_far[-1] - saved_so_far


def _encode_at_each(steps: Array, tokenizer: Tokenizer, corpus: Corpus) -> Array:
    totals = []
    for step in tracked(steps.tolist(), "Encoding at each size", " sizes"):
        totals.append(measure(tokenizer, corpus, step).usage.n_tokens)
    return np.array(totals)


def summary(tokenizer: Tokenizer, corpus: Corpus, *, n_merges: int | None = None) -> dict[str, float]:
    """Return the headline metrics, as totals over the corpus.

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
    n_by_status = np.bincount(token_columns(tokenizer, corpus, n_merges)["status"], minlength=len(STATUSES)).tolist()

    metrics: dict[str, float] = {"vocab_size": vocab_size, "n_tokens": usage.n_tokens}
    metrics |= rates(usage.n_tokens, usage.n_atoms, usage.n_steps, corpus)
    if has_documents(corpus) and corpus.n_words:
        metrics["fertility"] = usage.n_tokens / corpus.n_words
    metrics |= tokenizer.encoder.foreign_shares(usage)
    if is_actions(tokenizer):
        metrics |= _errors_in_units(errors(tokenizer, corpus))
    elif is_shared(tokenizer):
        metrics |= errors_in_bounds(errors(tokenizer, corpus))
    metrics |= _evenness(usage.counts, vocab_size)
    return metrics | {f"n_{status}": n for status, n in zip(STATUSES, n_by_status, strict=True) if status != "used"}


def _errors_in_units(by_dimension: pd.DataFrame) -> dict[str, float]:
    return {
        "worst_error": float(by_dimension["worst_error"].max()),
        "rms_error": float(np.sqrt(np.mean(by_dimension["rms_error"] ** 2))),
        "n_clipped": int(by_dimension["n_clipped"].sum()),
    }


def _evenness(counts: Array, vocab_size: int) -> dict[str, float]:
    uses = counts[counts > 0]
    shares = uses / uses.sum()
    entropy_bits = np.log2((shares**_RENYI_ORDER).sum()) / (1 - _RENYI_ORDER) if len(uses) > 1 else 0
    return {
        "utilization": len(uses) / vocab_size,
        "renyi_efficiency_seen": float(entropy_bits / np.log2(max(len(uses), 2))),
        "renyi_efficiency_vocab": float(entropy_bits / np.log2(max(vocab_size, 2))),
    }
