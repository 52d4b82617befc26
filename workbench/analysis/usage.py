"""One encoding pass over a corpus, and what follows from it for every earlier step."""

from collections.abc import Callable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from workbench.actions.episodes import Episodes
from workbench.core.merges import ADMIT
from workbench.core.tokenizer import Tokenizer, Usage
from workbench.support.checks import Array, whole_number
from workbench.text.corpus.documents import TextCorpus
from workbench.text.pieces.counting import PieceCounts

Result = TypeVar("Result")
_remembered: WeakKeyDictionary[Any, WeakKeyDictionary[Any, dict[str, Any]]] = WeakKeyDictionary()


def remembered(name: str, owner: Any, corpus: Any, compute: Callable[[], Result]) -> Result:
    """Compute once for as long as both objects live. A plain list may change, so it is never remembered."""
    if not isinstance(corpus, TextCorpus | Episodes | PieceCounts | Tokenizer):
        return compute()
    known = _remembered.setdefault(owner, WeakKeyDictionary()).setdefault(corpus, {})
    if name not in known:
        known[name] = compute()
    return known[name]


def held_out_parts(corpus: Any, share: float) -> tuple[Any, Any]:
    """(training, held-out), or (corpus, None) for a share of 0 or a corpus that is too small to split."""
    if share and (isinstance(corpus, TextCorpus) or (isinstance(corpus, Episodes) and len(corpus) > 1)):
        parts = corpus.hold_out(share)
        if not any(isinstance(part, TextCorpus) and not part.preview(1) for part in parts):
            return parts
    return corpus, None


def step_number(tokenizer: Tokenizer, n_merges: int | None) -> int:
    return tokenizer.n_merges if n_merges is None else whole_number("n_merges", n_merges, 0, tokenizer.n_merges)


def part_edges(tokenizer: Tokenizer) -> tuple[Array, Array, Array]:
    """(rank, token, part) for each part of each token that a rule makes, by rank."""

    def compute() -> tuple[Array, Array, Array]:
        rules, ranks = tokenizer._rules, np.sort(tokenizer._ranks[tokenizer._ranks >= 0])
        admits = rules["left"][ranks] == ADMIT
        edges = [np.stack([ranks[~admits], rules[side][ranks[~admits]]], 1) for side in ("left", "right")]
        of_chars = [(rank, part) for rank in ranks[admits] for part in tokenizer._parts(rules["id"][rank])]
        joined = np.concatenate([*edges, np.array(of_chars, np.int64).reshape(-1, 2)])
        ranks, parts = joined[np.argsort(joined[:, 0], kind="stable")].T
        return ranks, rules["id"][ranks], parts

    return remembered("edges", tokenizer, tokenizer, compute)


def usage_and_formed(tokenizer: Tokenizer, corpus: Any) -> tuple[Usage, Array]:
    """The usage, and by id how often each token is formed: used, or merged further."""

    def compute() -> tuple[Usage, Array]:
        usage = tokenizer._usage(corpus)
        if usage.n_tokens == 0:
            raise ValueError("the corpus is empty: there is nothing to measure")
        _, tokens, parts = part_edges(tokenizer)
        longest_first = np.argsort(-tokenizer._lengths[tokens], kind="stable")
        formed = usage.counts.tolist()
        for token, part in zip(tokens[longest_first].tolist(), parts[longest_first].tolist(), strict=True):
            formed[part] += formed[token]
        return usage, np.array(formed)

    return remembered("usage", tokenizer, corpus, compute)


def usage_at(tokenizer: Tokenizer, corpus: Any, n_merges: int | None) -> tuple[Usage, Array]:
    """As `usage_and_formed` after `n_merges` steps, indexed by the whole tokenizer's ids."""
    n_merges = step_number(tokenizer, n_merges)
    if n_merges == tokenizer.n_merges:
        return usage_and_formed(tokenizer, corpus)
    if not tokenizer._is_nested:
        usage, formed = usage_and_formed(tokenizer.truncate(n_merges), corpus)
        counts, formed = (np.pad(each, (0, len(tokenizer._lengths) - len(each))) for each in (usage.counts, formed))
        return usage._replace(counts=counts), formed
    usage, formed = usage_and_formed(tokenizer, corpus)
    ranks, tokens, parts = part_edges(tokenizer)
    formed = np.where(tokenizer._ranks < n_merges, formed, 0)
    counts = formed.copy()
    np.subtract.at(counts, parts[ranks < n_merges], formed[tokens[ranks < n_merges]])
    return usage._replace(counts=counts, n_tokens=int(usage.n_tokens + counts.sum() - usage.counts.sum())), formed


def labels(tokenizer: Tokenizer) -> Array:
    """By id; empty for special tokens and gaps."""

    def compute() -> Array:
        ids, result = np.flatnonzero(tokenizer._lengths), np.full(len(tokenizer._lengths), "", object)
        result[ids] = tokenizer._labels(ids.tolist())
        return result

    return remembered("labels", tokenizer, tokenizer, compute)


def rates(usage: Usage, n_tokens: Any, corpus: Any) -> dict[str, Any]:
    """The headline figure first: bytes per token for text, tokens per step for actions."""
    if not usage.n_steps:
        return {"bytes_per_token": usage.n_atoms / n_tokens}
    per_step, fps = n_tokens / usage.n_steps, getattr(corpus, "fps", None)
    return {"tokens_per_step": per_step} | ({"tokens_per_second": per_step * fps} if fps else {})


def words_and_lines(corpus: TextCorpus) -> tuple[int, int]:
    def compute() -> tuple[int, int]:
        n_words = n_lines = 0
        in_word = False
        for _, text, is_last in corpus._fragments():
            n_words += len(text.split()) - (in_word and bool(text[:1].strip()))
            n_lines += text.count("\n") + (is_last and not text.endswith("\n"))
            in_word = not is_last and bool(text[-1:].strip())
        return n_words, n_lines

    return remembered("words", corpus, corpus, compute)
