"""How a corpus uses a vocabulary: each token's uses and status, the share that the top tokens cover, and the waste."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from workbench.analysis.display import TokenTable
from workbench.analysis.inputs import Corpus
from workbench.analysis.usage import measurable, measure
from workbench.core.tokenizer import Tokenizer
from workbench.support.arrays import Array

STATUSES = ("used", "intermediate", "unused", "unreachable")
_USED, _INTERMEDIATE, _UNUSED, _UNREACHABLE = range(len(STATUSES))
_INTERMEDIATE_SHARE = 0.05

FEW_USES = 5
WASTE_KINDS = {
    "rare": f"used 1 to {FEW_USES - 1} times",
    "intermediate": "formed, but almost always merged further",
    "unused": "never formed",
    "unreachable": "not even their own atoms encode to them",
    "atoms": "kept so that any input can be encoded",
}
"""The kinds of token that have few uses, each with its meaning."""
_ENOUGH_USES = 10  # A vocabulary can be judged once its tokens have this many uses on average.
_AMPLE_USES = 100  # With this many uses on average, no larger corpus is read.


def vocabulary(tokenizer: Tokenizer, corpus: "Corpus | None" = None, *, n_merges: int | None = None) -> pd.DataFrame:
    """Return a row per token, special ones aside: `id`, `token`, `length` in atoms, and its merge's `rank` and `count`.

    `rank` counts from 1, and is 0 where no merge makes the token.
    A corpus adds the token's `uses`, how often it is `formed`, and its `status`:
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


def token_columns(tokenizer: Tokenizer, corpus: "Corpus | None", n_merges: int | None) -> dict[str, Array]:
    """Return the numeric columns of `vocabulary`, which need no labels. `status` indexes STATUSES."""
    tokens = tokenizer.vocabulary
    n_merges = tokens.step_number(n_merges)
    ids = np.flatnonzero((tokens.lengths > 0) & (tokens.first_needed < n_merges))
    if corpus is not None:  # An added token is cut out before the pieces are counted, even if a merge makes it too.
        ids = np.setdiff1d(ids, list(tokens.added_ids), assume_unique=True)
    ranks = tokens.ranks[ids]
    ranks[ranks >= n_merges] = -1  # An imported rule may use a token that only a later one makes.
    counts = np.append(tokens.rules["count"], 0)[ranks]
    columns = {"id": ids, "length": tokens.lengths[ids], "rank": ranks + 1, "count": counts}
    if corpus is None:
        return columns

    tokenizer = measurable(tokenizer, n_merges)
    measured = measure(tokenizer, corpus, n_merges)
    uses = measured.usage.counts[ids]
    formed = measured.formed[ids]
    is_unused = formed == 0
    is_unreachable = is_unused & np.isin(ids, tokenizer.encoder.unreachable)
    is_intermediate = uses <= _INTERMEDIATE_SHARE * formed
    status = np.select([is_unreachable, is_unused, is_intermediate], [_UNREACHABLE, _UNUSED, _INTERMEDIATE], _USED)
    return columns | {"uses": uses, "formed": formed, "status": status}


def _label_column(tokenizer: Tokenizer, ids: Array) -> pd.Series:
    return pd.Series(tokenizer.vocabulary.all_labels[ids], dtype=object)


def coverage(tokenizer: Tokenizer, corpus: Corpus, *, n_merges: int | None = None) -> pd.DataFrame:
    """List the tokens that are used, most used first. `coverage` is the share of atoms that the first `top` cover.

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
    n_atoms = max(usage.n_atoms, int(uses @ lengths))  # A normalizer may add atoms, as SentencePiece adds a space.
    columns = {
        "top": np.arange(1, n_used + 1),
        "id": ids,
        "token": _label_column(tokenizer, ids),
        "length": lengths,
        "uses": uses,
        "coverage": np.cumsum(uses * lengths) / n_atoms,
    }
    return TokenTable(columns)


class Waste(NamedTuple):
    """The tokens that have few uses, and the data that they were judged on."""

    ids: dict[str, Array]  # the tokens of each of the WASTE_KINDS, the newest first
    n_tokens: int  # the length of the encoding that they were judged on
    is_on_whole: bool


def waste(tokenizer: Tokenizer, measured: Corpus, whole: "Corpus | None" = None, n_merges: int | None = None) -> Waste:
    """Find the tokens with few uses in `measured` if that is ample, and else in `whole`, of which it is a part."""
    n_merges = tokenizer.vocabulary.step_number(n_merges)
    vocab_size = tokenizer.vocabulary.sizes_by_step[n_merges]
    corpus = measured
    if whole is not None and measure(tokenizer, measured, n_merges).usage.n_tokens < _AMPLE_USES * vocab_size:
        corpus = whole
    columns = token_columns(tokenizer, corpus, n_merges)
    kinds = np.array(STATUSES, object)[columns["status"]]
    kinds[kinds == "used"] = "rare"
    unmade = np.flatnonzero(columns["rank"] == 0).tolist()
    kinds[[row for row in unmade if tokenizer.vocabulary.is_atom(columns["id"][row])]] = "atoms"
    newest_first = np.argsort(-tokenizer.vocabulary.ranks[columns["id"]], kind="stable")
    rows = newest_first[columns["uses"][newest_first] < FEW_USES]
    ids = {kind: columns["id"][rows[kinds[rows] == kind]] for kind in WASTE_KINDS}
    return Waste(ids, measure(tokenizer, corpus, n_merges).usage.n_tokens, corpus is not measured)


def too_short(n_tokens: float, vocab_size: float) -> bool:
    """Tell whether an encoding is too short to tell a useless token from one that merely did not come up."""
    return n_tokens < _ENOUGH_USES * vocab_size


def small_data_notice(n_tokens: float, vocab_size: float) -> str:
    """Say that an encoding is too short to judge a vocabulary by, or return "" if it is long enough."""
    if not too_short(n_tokens, vocab_size):
        return ""
    return (
        f"The data is only {n_tokens:,} tokens long, too short to judge a vocabulary of {vocab_size:,}: "
        f"useful tokens go unused by chance. That takes about {_ENOUGH_USES * vocab_size:,} tokens or more."
    )
