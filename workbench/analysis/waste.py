"""The tokens that earn little: judged by their uses, and on enough data."""

from typing import NamedTuple

import numpy as np

from workbench.analysis.domains import Corpus
from workbench.analysis.metrics import STATUSES, token_columns
from workbench.analysis.usage import measure
from workbench.core.tokenizer import Tokenizer
from workbench.support.arrays import Array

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
