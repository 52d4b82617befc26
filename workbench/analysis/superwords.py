"""Choosing the size from which tokens may span words."""

from collections.abc import Iterable
from typing import Any, cast

import pandas as pd

from workbench.analysis.usage import before_superwords
from workbench.core.tokenizer import Tokenizer
from workbench.support.checks import whole_number
from workbench.support.progress import progress
from workbench.text.bpe.task import BPETask
from workbench.text.corpus.documents import TextCorpus, as_corpus
from workbench.training import make_trainer

_USUAL_SHARES = (0.2, 0.4, 0.6, 0.8, 0.9)  # of the merges


def transitions(
    training: TextCorpus | Iterable[str],
    held_out: TextCorpus | Iterable[str],
    *,
    vocab_size: int,
    superwords_from: Iterable[int] | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """The held-out compression at `vocab_size` for each transition in `superwords_from`, or for five of ours.

    The last row, whose transition is `vocab_size`, is plain BPE, and `saving` is the share of its tokens that a row
    saves. `settings` are those of `make_trainer`. The pieces are counted and the first phase is chosen only once.

    >>> text = ["to be or not to be"] * 2
    >>> wb.analysis.transitions(text, text, vocab_size=263, superwords_from=[259])[["superwords_from", "n_tokens"]]
       superwords_from  n_tokens
    0              259        14
    1              263        16
    """
    held_out = as_corpus(held_out)
    if not held_out.preview(1):
        raise ValueError("the held-out corpus is empty: there is nothing to measure")
    trainer = make_trainer(as_corpus(training), superwords_from=vocab_size, **settings)
    task = cast(BPETask, trainer.run_history.task)
    least = task.initial_vocab_size
    if superwords_from is None:
        superwords_from = [least + round(share * (vocab_size - least)) for share in _USUAL_SHARES]
    sizes = {whole_number("superwords_from", size, least, vocab_size) for size in superwords_from} - {vocab_size}

    trained = trainer.train(vocab_size).tokenizer()
    plain = before_superwords(trained) or trained  # a run that has no pair left turns early
    n_word_merges = plain.n_merges - (task.n_base_merges or 0)
    rows = [_row(vocab_size, plain, held_out)]
    with progress("Training each transition", len(sizes), " runs") as advance:
        for size in sorted(sizes, reverse=True):  # so that each keeps a part of the first phase of the last
            trainer.rewind(min(size - least, n_word_merges))
            trainer.run_history.change_task(task.turning_at(size))
            rows.insert(0, _row(size, trainer.train(vocab_size).tokenizer(), held_out))
            advance(1)
    table = pd.DataFrame(rows, columns=["superwords_from", "vocab_size", "n_tokens", "bytes_per_token"])
    return table.assign(saving=1 - table["n_tokens"] / table["n_tokens"].iloc[-1])


def _row(transition: int, tokenizer: Tokenizer, corpus: TextCorpus) -> tuple[int, int, int, float]:
    usage = tokenizer.encoder.usage(corpus)
    return transition, tokenizer.vocab_size, usage.n_tokens, usage.n_atoms / usage.n_tokens
