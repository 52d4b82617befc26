"""What dropout costs in tokens."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from workbench.analysis.encodings import with_merges
from workbench.core.tokenizer import Tokenizer
from workbench.support.messages import warn
from workbench.support.progress import progress
from workbench.support.threads import batched
from workbench.support.utf8 import utf8
from workbench.text.corpus.documents import TextCorpus, as_corpus

_BATCH_CHARS = 1 << 24


def dropout_costs(
    tokenizer: Tokenizer,
    corpus: TextCorpus | Iterable[str],
    dropout: float | Iterable[float] = (0.05, 0.1, 0.2),
    *,
    seed: int = 0,
) -> pd.DataFrame:
    """One draw of the corpus at each chance, and first at 0. `growth` is the share by which it is longer than that.

    >>> tokenizer = wb.TextTrainer(["low lower lowest"]).train(258).tokenizer()
    >>> wb.analysis.dropout_costs(tokenizer, ["low"], 1)
       dropout  n_tokens  bytes_per_token  growth
    0      0.0         1              3.0     0.0
    1      1.0         3              1.0     2.0
    """
    bpe = with_merges(tokenizer)
    given = list(dropout) if isinstance(dropout, Iterable) and not isinstance(dropout, str) else [dropout]
    for chance in given:
        bpe.encode("", dropout=chance, seed=seed)  # which checks both, before the corpus is read
    chances = sorted({0.0, *map(float, given)})
    corpus = as_corpus(corpus)
    totals = np.zeros(len(chances), np.int64)
    n_bytes = n_given = 0
    with progress("Drawing under dropout", corpus.contents.size, "B") as advance:
        for number, documents in enumerate(batched(corpus, len, _BATCH_CHARS)):
            texts = [utf8(document) for document in documents]
            n_given += sum(map(len, texts))
            texts = [text.translate(None, bpe.vocabulary.missing_bytes) for text in texts]
            for place, chance in enumerate(chances):
                totals[place] += sum(map(len, bpe.encode_batch(texts, dropout=chance, seed=seed + number)))
            size = sum(map(len, texts))
            n_bytes += size
            advance(size)
    if not totals[0]:
        raise ValueError("the corpus is empty: there is nothing to measure")
    if n_given > n_bytes:
        warn(f"bytes that the tokenizer lacks were left out: {n_given - n_bytes:,}")
    growth = totals / totals[0] - 1
    return pd.DataFrame({"dropout": chances, "n_tokens": totals, "bytes_per_token": n_bytes / totals, "growth": growth})
