"""How much of a corpus gets other tokens once a tokenizer is extended, pruned or edited."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import compress, islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from workbench.analysis.display import TokenTable
from workbench.analysis.inputs import EMPTY_CORPUS, domain_of, encodable_batches, has_documents
from workbench.support.arrays import Array, is_among
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_VOCAB_SIZE
from workbench.support.messages import Setting
from workbench.support.threads import map_on_cores
from workbench.text.bpe.tokenizer import BPETokenizer
from workbench.text.corpus.text_corpus import TextCorpus, as_corpus
from workbench.text.encoder import JoinedIds
from workbench.text.vocabulary import TextVocabulary

_BATCH_CHARS = 1 << 21
_N_CANDIDATES = 20_000  # the number of changes that examples are chosen from
_SPACING = MAX_VOCAB_SIZE + 1  # A place times this, plus an id or -1, is a number of its own.

_Change = tuple[tuple[int, ...], tuple[int, ...]]
"""Some old ids, and the new ones that stand in their place."""


@dataclass(frozen=True, eq=False)
class Retokenization:
    """What `retokenization` found. `str` gives it as a sentence."""

    n_documents: int
    n_changed_documents: int
    n_tokens_before: int
    n_tokens_after: int
    n_changed_tokens: int  # the old tokens that do not stay
    examples: pd.DataFrame = field(repr=False)

    @property
    def document_share(self) -> float:
        return self.n_changed_documents / self.n_documents

    @property
    def token_share(self) -> float:
        return self.n_changed_tokens / self.n_tokens_before

    def __str__(self) -> str:
        if not self.n_changed_documents:
            return "No document changes: every token stays."
        return (
            f"Documents that change: {self.n_changed_documents:,} of {self.n_documents:,} "
            f"({100 * self.document_share:.3g}%). Old tokens that change: {self.n_changed_tokens:,} "
            f"({100 * self.token_share:.3g}%). The text goes from {self.n_tokens_before:,} tokens "
            f"to {self.n_tokens_after:,}."
        )


def retokenization(
    old: BPETokenizer, new: BPETokenizer, corpus: TextCorpus | Iterable[str], *, n_examples: int = 5
) -> Retokenization:
    """Measure how much of a corpus `new` encodes otherwise than `old`. A token with only another id has not changed.

    The result has `n_documents`, `n_changed_documents` and their ratio `document_share`; `n_tokens_before`,
    `n_changed_tokens` and their ratio `token_share`; and `n_tokens_after`. Its `examples` have the tokens `before`
    and `after`, for the commonest of the first 20,000 changes. Each document is held in memory whole.

    >>> old = wb.TextTrainer(["low lower"]).train(258).tokenizer()
    >>> new = wb.TextTrainer(["slow"], base=old).train(259).tokenizer()
    >>> print(changes := wb.analysis.retokenization(old, new, ["slowly", "low"]))
    Documents that change: 1 of 2 (50%). Old tokens that change: 2 (40%). The text goes from 5 tokens to 4.
    >>> changes.examples
         before   after
    0  [s, low]  [slow]
    """
    for tokenizer in (old, new):
        if not isinstance(tokenizer, BPETokenizer):
            raise TypeError(f"re-tokenization compares two BPE tokenizers of text, not {tokenizer!r:.80}")
    if domain_of(corpus) is not None and not has_documents(corpus):
        raise ValueError(f"re-tokenization is measured on documents of text, not on {corpus!r:.100}")
    n_examples = whole_number(Setting("n_examples"), n_examples, 0, _N_CANDIDATES)
    missing_bytes = old.vocabulary.missing_bytes + new.vocabulary.missing_bytes
    batches = encodable_batches(as_corpus(corpus), missing_bytes, _BATCH_CHARS, "Comparing encodings")
    totals, changes = _compare(old, new, batches)
    if not totals["n_tokens_before"]:
        raise ValueError(EMPTY_CORPUS)
    commonest = [change for change, _ in Counter(changes).most_common(n_examples)]
    examples = [(old.vocabulary.labels(before), new.vocabulary.labels(after)) for before, after in commonest]
    return Retokenization(**totals, examples=TokenTable(examples, columns=["before", "after"]))


class _Encoding(NamedTuple):
    ids: Array
    starts: Array  # by token, a place in the text that means the same under both tokenizers


def _compare(
    old: BPETokenizer, new: BPETokenizer, batches: Iterable[list[bytes]]
) -> tuple[Counter[str], list[_Change]]:
    """Return the counts of a `Retokenization` by name, and the first changes."""
    in_old = _ids_in_old(old.vocabulary, new.vocabulary)

    def compare_batch(texts: list[bytes]) -> tuple[dict[str, int], list[tuple[_Encoding, _Encoding]]]:
        before = encode_old(texts)
        after = encode_new(texts)
        is_changed = _are_changed(before, JoinedIds(in_old[after.ids], after.ends))
        pairs = list(_lined_up(old, new, texts, before, after, is_changed))
        counts = {
            "n_documents": len(texts),
            "n_changed_documents": int(is_changed.sum()),
            "n_tokens_before": len(before.ids),
            "n_tokens_after": len(after.ids),
            "n_changed_tokens": sum(_n_changed(*pair, in_old) for pair in pairs),
        }
        return counts, pairs

    totals = Counter[str]()
    changes: list[_Change] = []
    with old.encoder.block_encoder(True) as encode_old, new.encoder.block_encoder(True) as encode_new:
        for counts, pairs in map_on_cores(compare_batch, batches):
            totals.update(counts)
            for pair in pairs:
                changes += islice(_changes(*pair, in_old), _N_CANDIDATES - len(changes))
    return totals, changes


def _ids_in_old(old: TextVocabulary, new: TextVocabulary) -> Array:
    """Return, by new id, the old id of the same token, or -1."""
    in_old = np.full(new.size, -1)
    old_ids = {old.identity(id): id for id in old.tokens}
    for id in new.tokens:
        in_old[id] = old_ids.get(new.identity(id), -1)
    for text, id in new.added.items():
        in_old[id] = old.added.get(text, in_old[id])
    return in_old


def _are_changed(before: JoinedIds, after: JoinedIds) -> Array:
    """Tell of each text whether its ids differ."""
    is_as_long = before.lengths == after.lengths
    own, other = before.only(is_as_long), after.only(is_as_long)
    is_changed = ~is_as_long
    is_changed[is_as_long] = own.sums(own.ids != other.ids) > 0
    return is_changed


def _lined_up(
    old: BPETokenizer, new: BPETokenizer, texts: list[bytes], before: JoinedIds, after: JoinedIds, is_changed: Array
) -> Iterator[tuple[_Encoding, _Encoding]]:
    """Give the tokens of both encodings of each changed text their places.

    Where both spell the same pieces, lengths line the tokens up, many texts at once. Offsets always do, but slowly.
    """
    is_alike = _spell_alike(old, new, before, after)
    for text in compress(texts, (is_changed & ~is_alike).tolist()):
        yield _by_offsets(old, text), _by_offsets(new, text)
    chosen = is_changed & is_alike
    yield _by_lengths(old, before.only(chosen).ids), _by_lengths(new, after.only(chosen).ids)


def _spell_alike(old: BPETokenizer, new: BPETokenizer, before: JoinedIds, after: JoinedIds) -> Array:
    """Tell of each text whether both encodings spell the same pieces."""
    if old.encoder.pipeline.key != new.encoder.pipeline.key or old.vocabulary.alphabet != new.vocabulary.alphabet:
        return np.zeros(len(before.ends), bool)
    if old.vocabulary.alphabet.is_plain:
        return np.ones(len(before.ends), bool)
    old_unknown = before.sums(before.ids == old.vocabulary.unknown_id)
    new_unknown = after.sums(after.ids == new.vocabulary.unknown_id)
    is_as_long = before.sums(old.vocabulary.lengths[before.ids]) == after.sums(new.vocabulary.lengths[after.ids])
    return (old_unknown + new_unknown == 0) & is_as_long


def _by_lengths(tokenizer: BPETokenizer, ids: Array) -> _Encoding:
    lengths = np.maximum(tokenizer.vocabulary.lengths[ids], 1)  # An added token has no length.
    return _Encoding(ids, np.cumsum(lengths) - lengths)


def _by_offsets(tokenizer: BPETokenizer, text: bytes) -> _Encoding:
    ids, spans = tokenizer.encoder.encode_with_spans(text, True)
    return _Encoding(np.array(ids, np.int64), np.array([start for start, _ in spans], np.int64))


def _n_changed(before: _Encoding, after: _Encoding, in_old: Array) -> int:
    """Count the old tokens that do not stay. A token stays if the same one starts at the same place."""
    stays = is_among(before.starts * _SPACING + before.ids, after.starts * _SPACING + in_old[after.ids])
    return len(stays) - int(stays.sum())


def _changes(before: _Encoding, after: _Encoding, in_old: Array) -> Iterator[_Change]:
    """Yield the changes in order. Between two places where both start a token, one token stays or there is a change."""
    _, old_places, new_places = np.intersect1d(before.starts, after.starts, return_indices=True)
    differs = before.ids[old_places] != in_old[after.ids[new_places]]
    old_edges = np.append(old_places, len(before.ids))
    new_edges = np.append(new_places, len(after.ids))
    for at in np.flatnonzero(differs):
        old_ids = before.ids[old_edges[at] : old_edges[at + 1]].tolist()
        new_ids = after.ids[new_edges[at] : new_edges[at + 1]].tolist()
        yield tuple(old_ids), tuple(new_ids)
