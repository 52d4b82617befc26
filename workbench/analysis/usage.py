"""One encoding pass over a corpus, and what follows from it for every earlier step.

`coverage.py` and `metrics.py` make their tables from these counts.
"""

from collections.abc import Callable, Container, Mapping
from functools import reduce
from operator import add
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from workbench.analysis.inputs import EMPTY_CORPUS, Corpus, by_robot, domain_of, has_documents
from workbench.core.tokenizer import Tokenizer
from workbench.core.vocabulary import Usage, Vocabulary
from workbench.support.arrays import Array

Result = TypeVar("Result")
_remembered: WeakKeyDictionary[object, WeakKeyDictionary[object, dict[str, Any]]] = WeakKeyDictionary()


class Measurement(NamedTuple):
    """How often the encoding of a corpus uses each token, and how often it forms each on the way."""

    usage: Usage
    formed: Array  # by id, how often a token is formed: used, or merged further


def remembered(name: str, owner: object, corpus: object, compute: Callable[[], Result]) -> Result:
    """Compute once for as long as both objects live, and the corpus's files stay as they are.

    A plain list may change unseen, so it is never remembered. For a result that needs no corpus, give the tokenizer in
    its place.
    """
    if domain_of(corpus) is None:
        return compute()
    by_corpus = _remembered.setdefault(owner, WeakKeyDictionary())
    known = by_corpus.setdefault(corpus.edition if has_documents(corpus) else corpus, {})
    if name not in known:
        known[name] = compute()
    return known[name]


def before_superwords(tokenizer: Tokenizer) -> Tokenizer | None:
    """Return the tokenizer at the transition, which is the last with the narrow split, or None without superwords."""
    run = tokenizer.run
    if tokenizer.domain != "text" or run is None or len(run.phases) < 2 or not run.phases[-1].n_merges:
        return None
    n_merges = run.first_rank + run.phases[0].n_merges
    return remembered("narrow", tokenizer, tokenizer, lambda: tokenizer.truncate(n_merges))


def measurable(tokenizer: Tokenizer, n_merges: int | None) -> Tokenizer:
    """Return a tokenizer whose encoding shows step `n_merges`: this one if its merges nest, or else a truncated one."""
    n_merges = tokenizer.vocabulary.step_number(n_merges)
    narrow = before_superwords(tokenizer)
    if narrow is not None and n_merges <= narrow.n_merges:
        tokenizer = narrow
    if n_merges == tokenizer.n_merges or tokenizer.encoder.is_nested:
        return tokenizer
    return tokenizer.truncate(n_merges)


def measure(tokenizer: Tokenizer, corpus: Corpus, n_merges: int | None = None) -> Measurement:
    """Measure the corpus as it is encoded after `n_merges` steps. The arrays have a place for each token so far."""
    n_merges = tokenizer.vocabulary.step_number(n_merges)
    return reduce(_added, (_measure_one(own, part, n_merges) for _, own, part in by_robot(tokenizer, corpus)))


def _added(one: Measurement, other: Measurement) -> Measurement:
    return Measurement(Usage(*map(add, one.usage, other.usage)), one.formed + other.formed)


def _measure_one(tokenizer: Tokenizer, corpus: Corpus, n_merges: int) -> Measurement:
    tokenizer = measurable(tokenizer, n_merges)
    final = remembered("usage", tokenizer, corpus, lambda: _encode(tokenizer, corpus))
    if n_merges == tokenizer.n_merges:
        return final
    return _taken_apart(tokenizer, final, n_merges)


def _encode(tokenizer: Tokenizer, corpus: Corpus) -> Measurement:
    usage = tokenizer.encoder.usage(corpus)
    if usage.n_tokens == 0:
        raise ValueError(EMPTY_CORPUS)
    return Measurement(usage, formed_from(tokenizer.vocabulary, usage.counts))


def formed_from(vocabulary: Vocabulary, uses: Array) -> Array:
    """Return how often each token is formed, given how often each is used: that, and within those built on it."""
    edges = vocabulary.edges
    lengths = vocabulary.lengths[edges.tokens]
    longest_first = np.argsort(-lengths, kind="stable")
    formed = uses.astype(np.int64)
    for alike in np.split(longest_first, np.flatnonzero(np.diff(lengths[longest_first])) + 1):
        np.add.at(formed, edges.parts[alike], formed[edges.tokens[alike]])
    return formed


def _taken_apart(tokenizer: Tokenizer, final: Measurement, n_merges: int) -> Measurement:
    """With nested merges, a token is used whenever it is formed and none of the first `n_merges` merges it further."""
    edges = tokenizer.vocabulary.edges
    formed = np.where(tokenizer.vocabulary.ranks < n_merges, final.formed, 0)
    is_kept = edges.ranks < n_merges
    counts = formed.copy()
    np.subtract.at(counts, edges.parts[is_kept], formed[edges.tokens[is_kept]])
    n_more_tokens = int(counts.sum() - final.usage.counts.sum())
    usage = final.usage._replace(counts=counts, n_tokens=final.usage.n_tokens + n_more_tokens)
    return Measurement(usage, formed)


def rates(n_tokens: int | Array, n_bytes: int, n_steps: int, corpus: Corpus) -> dict[str, Any]:
    """Return bytes per token for text, or tokens per step and second for actions, each shaped as `n_tokens`.

    Several robots have a rate per second only if they all have one frame rate.
    """
    if not n_steps:
        return {"bytes_per_token": n_bytes / n_tokens}
    per_step = n_tokens / n_steps
    recordings = corpus.values() if isinstance(corpus, Mapping) else [corpus]
    fps, *others = {getattr(episodes, "fps", None) for episodes in recordings}
    if others or not fps:
        return {"tokens_per_step": per_step}
    return {"tokens_per_step": per_step, "tokens_per_second": per_step * fps}


def headline_rate(*tables: Container[str]) -> str:
    """Name the most telling rate that all the tables have. Tokens per second need every recording's frame rate."""
    for rate in ("bytes_per_token", "tokens_per_second", "tokens_per_step"):
        if all(rate in table for table in tables):
            return rate
    raise ValueError("text and actions have no measure in common; draw them apart")
