"""Bits per byte: how well a bigram model of a tokenizer's ids predicts text that it has not seen."""

from collections.abc import Iterable

import numpy as np

from workbench.analysis.inputs import is_text
from workbench.analysis.usage import remembered
from workbench.core.tokenizer import Tokenizer
from workbench.support.arrays import Array, frozen
from workbench.text.corpus.text_corpus import Edition, TextCorpus, as_corpus
from workbench.text.counts.piece_counts import Tally
from workbench.text.streaming import map_encoded
from workbench.text.tokenizer import TextTokenizer

_DISCOUNT = 0.75
_PAIR_BYTES = 8

BITS_SCREEN = (
    "Bits per byte are a bigram model's, and fewer are better. They screen out poor tokenizers, but do not choose "
    "among good ones, and they favour a larger vocabulary, so compare equal sizes."
)


def bits_per_byte(
    tokenizer: Tokenizer, training: TextCorpus | Iterable[str], held_out: TextCorpus | Iterable[str]
) -> float:
    """Fit a bigram model to the ids of `training`, and return its bits for each UTF-8 byte of `held_out`.

    Lower is better. It screens out poor tokenizers, but does not choose among good ones. It favours a larger
    vocabulary, so compare equal sizes, and it flatters a tokenizer that loses text, to a normalizer or as unknown.
    The model is interpolated Kneser-Ney with a discount of 0.75, and each document starts afresh.

    >>> round(wb.analysis.bits_per_byte(wb.ByteTokenizer(), ["abab", "abab"], ["ab"]), 2)
    0.48
    """
    if not is_text(tokenizer):
        raise TypeError(f"bits per byte are for a tokenizer of text, not {tokenizer!r:.80}")
    training, held_out = as_corpus(training, is_read_once=True), as_corpus(held_out, is_read_once=True)
    known: dict[Edition, float] = remembered("bits", tokenizer, training, dict)
    edition = held_out.edition
    if edition not in known:
        known[edition] = _bits(tokenizer, training, held_out)
    return known[edition]


def _bits(tokenizer: TextTokenizer, training: TextCorpus, held_out: TextCorpus) -> float:
    size = tokenizer.vocab_size
    asked, n_asked, n_bytes = _bigrams(tokenizer, held_out, "held-out", b"")
    seen, n_seen, _ = _bigrams(tokenizer, training, "training", tokenizer.vocabulary.missing_bytes)

    contexts, tokens = np.divmod(seen, size)
    n_after = np.bincount(contexts, n_seen, size + 1)
    n_followers = np.bincount(contexts, minlength=size + 1)
    lower_order = (np.bincount(tokens, minlength=size) + 1) / (len(seen) + size)

    places = np.searchsorted(seen, asked).clip(max=len(seen) - 1)
    discounted = np.where(seen[places] == asked, n_seen[places] - _DISCOUNT, 0)
    contexts, tokens = np.divmod(asked, size)
    shared_out = _DISCOUNT * n_followers[contexts] * lower_order[tokens]
    is_known = n_after[contexts] > 0
    chances = np.divide(discounted + shared_out, n_after[contexts], out=lower_order[tokens], where=is_known)
    return float(-(n_asked * np.log2(chances)).sum() / n_bytes)


def _bigrams(tokenizer: TextTokenizer, corpus: TextCorpus, name: str, left_out: bytes) -> tuple[Array, Array, int]:
    """Return the distinct bigrams in rising order, their counts, and the corpus's size in bytes.

    A bigram is `context * vocab_size + id`, and the context of a document's first token is `vocab_size`.
    """
    size = tokenizer.vocab_size
    n_negative = sum(id < 0 for id in tokenizer.vocabulary.added_ids)  # Longest match's become the last ids.
    tally = Tally()
    context = size
    n_bytes = 0
    for block in map_encoded(lambda block: block, tokenizer.encoder, corpus, left_out=left_out):
        ids = block.ids.clip(-n_negative).astype(np.int64) % size
        contexts = np.append(context, ids)
        contexts[block.document_ends] = size
        context = contexts[-1]
        bigrams = contexts[:-1] * size + ids
        tally.add(frozen(bigrams.view(np.uint8)), _PAIR_BYTES * np.arange(1, len(ids) + 1))
        n_bytes += block.n_bytes
    data, _, counts = tally.arrays()
    if not len(counts):
        raise ValueError(f"the {name} corpus is empty: there is nothing to measure")
    bigrams = data.view(np.int64)
    order = np.argsort(bigrams)
    return bigrams[order], counts[order], n_bytes
