"""How well a tokenizer serves a corpus."""

from typing import Any

import numpy as np
import pandas as pd

from workbench.actions.tokenizer import ActionTokenizer
from workbench.analysis.motion import errors
from workbench.analysis.usage import (
    labels,
    part_edges,
    rates,
    remembered,
    step_number,
    usage_and_formed,
    usage_at,
    words_and_lines,
)
from workbench.core.tokenizer import Tokenizer, Usage
from workbench.support.checks import Array
from workbench.support.progress import progress
from workbench.text.bpe.tokenizer import BPETokenizer
from workbench.text.corpus.documents import TextCorpus, as_corpus
from workbench.text.pieces.counting import PieceCounts
from workbench.text.tokenizer import TextTokenizer

_RENYI_ORDER = 2.5
_INTERMEDIATE_SHARE = 0.05
_N_SAMPLED_SIZES = 12
STATUSES = ("used", "intermediate", "unused", "unreachable")


def vocab_sizes(tokenizer: Tokenizer) -> Array:
    """The vocabulary's size after 0, 1, 2, ... merges."""
    n_new = np.bincount(tokenizer._ranks + 1, minlength=tokenizer.n_merges + 1)
    return tokenizer.vocab_size - n_new.sum() + np.cumsum(n_new)


def token_columns(tokenizer: Tokenizer, corpus: Any, n_merges: int | None) -> dict[str, Array]:
    """The numeric columns of `vocabulary`. `status` indexes STATUSES."""
    ids = np.flatnonzero((tokenizer._lengths > 0) & (tokenizer._ranks < step_number(tokenizer, n_merges)))
    ranks = tokenizer._ranks[ids]
    counts = np.append(tokenizer._rules["count"], 0)[ranks]
    columns = {"id": ids, "length": tokenizer._lengths[ids], "rank": ranks + 1, "count": counts}
    if corpus is None:
        return columns
    usage, formed = usage_at(tokenizer, corpus, n_merges)
    uses, formed = usage.counts[ids], formed[ids]
    unreachable = np.isin(ids, remembered("unreachable", tokenizer, tokenizer, tokenizer._unreachable)) & (formed == 0)
    status = np.select([unreachable, formed == 0, uses <= _INTERMEDIATE_SHARE * formed], [3, 2, 1], 0)
    return columns | {"uses": uses, "formed": formed, "status": status}


def vocabulary(tokenizer: Tokenizer, corpus: Any = None, *, n_merges: int | None = None) -> pd.DataFrame:
    """A row per token, special ones aside: `id`, `token`, `length` in atoms, and its merge's `rank` and `count`.

    `rank` counts from 1, and is 0 where no merge makes the token.
    With a corpus: `uses`, how often it is `formed`, and its `status`:
    unreachable if its own atoms do not encode to it, unused if it is never formed, intermediate if it is
    merged further at least 95% of the times that it is formed, and otherwise used.
    """
    table = pd.DataFrame(token_columns(tokenizer, corpus, n_merges))
    table.insert(1, "token", pd.Series(labels(tokenizer)[table["id"]], dtype=object))
    if corpus is not None:
        table["status"] = pd.Categorical.from_codes(table["status"], STATUSES)
    return table


def coverage(tokenizer: Tokenizer, corpus: Any, *, n_merges: int | None = None) -> pd.DataFrame:
    """The tokens that are used, most used first. `coverage` is the share of atoms that the first `top` cover."""
    usage, _ = usage_at(tokenizer, corpus, n_merges)
    ids = np.argsort(-usage.counts, kind="stable")[: np.count_nonzero(usage.counts)]
    uses, lengths = usage.counts[ids], tokenizer._lengths[ids]
    columns = {"top": np.arange(1, len(ids) + 1), "id": ids, "token": pd.Series(labels(tokenizer)[ids], dtype=object)}
    return pd.DataFrame(
        columns | {"length": lengths, "uses": uses, "coverage": np.cumsum(uses * lengths) / usage.n_atoms}
    )


def compression(tokenizer: Tokenizer, corpus: Any) -> pd.DataFrame:
    """The corpus's length in tokens at every vocabulary size, from one pass.

    Longest match, and imported vocabularies whose merges do not nest, are encoded again at a dozen sizes.
    """
    usage, formed = usage_and_formed(tokenizer, corpus)
    if tokenizer._is_nested:
        steps, ids = np.arange(tokenizer.n_merges + 1), tokenizer._rules["id"]
        saved = formed[ids] * (np.bincount(part_edges(tokenizer)[0], minlength=len(ids)) - 1)
        n_tokens = usage.n_tokens + saved.sum() - np.cumsum(np.append(0, saved))
    else:
        steps = np.unique(np.rint(np.linspace(0, 1, _N_SAMPLED_SIZES) ** 2 * tokenizer.n_merges).astype(int))

        def encode_again() -> Array:
            totals = []
            with progress("Encoding at each size", len(steps), " sizes") as advance:
                for step in steps.tolist():
                    totals.append(usage_at(tokenizer, corpus, step)[0].n_tokens)
                    advance(1)
            return np.array(totals)

        n_tokens = remembered("sampled", tokenizer, corpus, encode_again)
    columns = {"n_merges": steps, "vocab_size": vocab_sizes(tokenizer)[steps], "n_tokens": n_tokens}
    return pd.DataFrame(columns | rates(usage, n_tokens, corpus))


def foreign_shares(tokenizer: Tokenizer, usage: Usage) -> dict[str, float]:
    """The share of tokens that are one byte of a longer character, or else that are unknown characters."""
    if not isinstance(tokenizer, BPETokenizer):
        return {"unknown": usage.n_unknown / usage.n_tokens} if isinstance(tokenizer, TextTokenizer) else {}
    ids = tokenizer._encoder.byte_ids[128:]
    return {"byte_fallback": float(usage.counts[ids[ids >= 0]].sum() / usage.n_tokens)}


def summary(tokenizer: Tokenizer, corpus: Any, *, n_merges: int | None = None) -> dict[str, float]:
    """The headline metrics, as totals over the corpus.

    Rényi efficiency (α = 2.5) is given twice: over the tokens seen, and over the whole vocabulary.
    Errors of actions are in the data's own units.
    """
    is_text = isinstance(tokenizer, TextTokenizer) and not isinstance(corpus, PieceCounts)
    corpus = as_corpus(corpus) if is_text else corpus
    usage, _ = usage_at(tokenizer, corpus, n_merges)
    vocab_size, uses = int(vocab_sizes(tokenizer)[step_number(tokenizer, n_merges)]), usage.counts[usage.counts > 0]
    result = {"vocab_size": vocab_size, "n_tokens": usage.n_tokens, **rates(usage, usage.n_tokens, corpus)}
    if isinstance(corpus, TextCorpus) and (n_words := words_and_lines(corpus)[0]):
        result["fertility"] = usage.n_tokens / n_words
    result |= foreign_shares(tokenizer, usage)
    if isinstance(tokenizer, ActionTokenizer):
        table = errors(tokenizer.quantizer, corpus)
        result["worst_error"] = float(table["worst_error"].max())
        result["rms_error"] = float(np.sqrt(np.mean(table["rms_error"] ** 2)))
        result["n_clipped"] = int(table["n_clipped"].sum())
    result["utilization"] = len(uses) / vocab_size
    entropy = np.log2(((uses / uses.sum()) ** _RENYI_ORDER).sum()) / (1 - _RENYI_ORDER) if len(uses) > 1 else 0
    result["renyi_efficiency_seen"] = float(entropy / np.log2(max(len(uses), 2)))
    result["renyi_efficiency_vocab"] = float(entropy / np.log2(max(vocab_size, 2)))
    n_tokens_by_status = np.bincount(token_columns(tokenizer, corpus, n_merges)["status"], minlength=4).tolist()
    return result | {f"n_{status}": n for status, n in zip(STATUSES[1:], n_tokens_by_status[1:], strict=True)}
