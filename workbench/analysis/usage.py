"""One encoding pass over a corpus, and what follows from it for every earlier step."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from workbench.analysis.inputs import Corpus, domain_of, fps_of, is_shared, members
from workbench.core.tokenizer import Tokenizer
from workbench.core.vocabulary import Usage
from workbench.support.arrays import Array

Result = TypeVar("Result")
_remembered: WeakKeyDictionary[object, WeakKeyDictionary[object, dict[str, Any]]] = WeakKeyDictionary()


class Measurement(NamedTuple):
    usage: Usage
    formed: Array  # by id, how often a token is formed: used, or merged further


def remembered(name: str, owner: object, corpus: object, compute: Callable[[], Result]) -> Result:
    """Compute once for as long as both objects live. A plain list may change, so it is never remembered.

    For a result that needs no corpus, give the tokenizer in its place.
    """
    if domain_of(corpus) is None:
        return compute()
    by_corpus = _remembered.setdefault(owner, WeakKeyDictionary())
    known = by_corpus.setdefault(corpus, {})
    if name not in known:
        known[name] = compute()
    return known[name]


def before_superwords(tokenizer: Tokenizer) -> Tokenizer | None:
    """If it has superwords, the tokenizer at the transition: the last that has the narrow split."""
    run = tokenizer.run
    if tokenizer.domain != "text" or run is None or len(run.phases) < 2 or not run.phases[-1].n_merges:
        return None
    n_merges = run.first_rank + run.phases[0].n_merges
    return remembered("narrow", tokenizer, tokenizer, lambda: tokenizer.truncate(n_merges))


def measurable(tokenizer: Tokenizer, n_merges: int | None) -> Tokenizer:
    """The tokenizer whose encoding shows that after `n_merges` steps: this one if its merges nest, else a cut one."""
    n_merges = tokenizer.vocabulary.step_number(n_merges)
    narrow = before_superwords(tokenizer)
    if narrow is not None and n_merges <= narrow.n_merges:
        tokenizer = narrow
    if n_merges == tokenizer.n_merges or tokenizer.encoder.is_nested:
        return tokenizer
    return tokenizer.truncate(n_merges)


def measure(tokenizer: Tokenizer, corpus: Corpus, n_merges: int | None = None) -> Measurement:
    """The corpus as it is encoded after `n_merges` steps. The arrays have a place for every token of that step."""
    n_merges = tokenizer.vocabulary.step_number(n_merges)
    if is_shared(tokenizer):
        return _joined([measure(own, episodes, n_merges) for _, own, episodes in members(tokenizer, corpus)])
    tokenizer = measurable(tokenizer, n_merges)
    final = remembered("usage", tokenizer, corpus, lambda: _encode(tokenizer, corpus))
    if n_merges == tokenizer.n_merges:
        return final
    return _taken_apart(tokenizer, final, n_merges)


def _joined(parts: Iterable[Measurement]) -> Measurement:
    usages, formed = zip(*parts, strict=True)
    counts, *totals = zip(*usages, strict=True)
    return Measurement(Usage(np.sum(counts, axis=0), *map(sum, totals)), np.sum(formed, axis=0))


def _encode(tokenizer: Tokenizer, corpus: Corpus) -> Measurement:
    usage = tokenizer.encoder.usage(corpus)
    if usage.n_tokens == 0:
        raise ValueError("the corpus is empty: there is nothing to measure")
    edges = tokenizer.vocabulary.edges
    longest_first = np.argsort(-tokenizer.vocabulary.lengths[edges.tokens], kind="stable")
    tokens = edges.tokens[longest_first].tolist()
    parts = edges.parts[longest_first].tolist()
    formed = usage.counts.tolist()
    for token, part in zip(tokens, parts, strict=True):
        formed[part] += formed[token]
    return Measurement(usage, np.array(formed))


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


def rates(usage: Usage, n_tokens: int | Array, corpus: Corpus) -> dict[str, Any]:
    """The headline figure first: bytes per token for text, tokens per step for actions. All shaped as `n_tokens`."""
    if not usage.n_steps:
        return {"bytes_per_token": usage.n_atoms / n_tokens}
    per_step = n_tokens / usage.n_steps
    fps = fps_of(corpus)
    if not fps:
        return {"tokens_per_step": per_step}
    return {"tokens_per_step": per_step, "tokens_per_second": per_step * fps}
