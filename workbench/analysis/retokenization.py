"""How much of a corpus gets other tokens once a tokenizer is extended, pruned or edited."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from workbench.analysis.display import TokenTable
from workbench.analysis.inputs import EMPTY_CORPUS, domain_of, encodable_batches, has_documents
from workbench.support.arrays import Array
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_VOCAB_SIZE
from workbench.support.messages import Setting
from workbench.text.bpe.tokenizer import BPETokenizer
from workbench.text.corpus.text_corpus import TextCorpus, as_corpus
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
    totals = Counter(n_changed_tokens=0)
    changes: list[_Change] = []
    for texts in batches:
        befores = old.encode_batch(texts)
        afters = new.encode_batch(texts)
        changed = [
            (text, before, after)
            for text, before, after in zip(texts, befores, afters, strict=True)
            if len(before) != len(after) or (before != in_old[after]).any()
        ]
        totals.update(
            n_documents=len(texts),
            n_changed_documents=len(changed),
            n_tokens_before=sum(map(len, befores)),
            n_tokens_after=sum(map(len, afters)),
        )
        for before, after in _lined_up(old, new, changed):
            totals["n_changed_tokens"] += _n_changed(before, after, in_old)
            changes += islice(_changes(before, after, in_old), _N_CANDIDATES - len(changes))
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


def _lined_up(
    old: BPETokenizer, new: BPETokenizer, changed: Iterable[tuple[bytes, Array, Array]]
) -> Iterator[tuple[_Encoding, _Encoding]]:
    """Give the tokens of both encodings of each text their places.

    Where both spell the same pieces, lengths line the tokens up, many texts at once. Offsets always do, but slowly.
    """
    alike = []
    for text, before, after in changed:
        if _spell_alike(old, new, before, after):
            alike.append((before, after))
        else:
            yield _by_offsets(old, text), _by_offsets(new, text)
    if alike:
        befores, afters = zip(*alike, strict=True)
        yield _by_lengths(old, np.concatenate(befores)), _by_lengths(new, np.concatenate(afters))


def _spell_alike(old: BPETokenizer, new: BPETokenizer, before: Array, after: Array) -> bool:
    if old.encoder.pipeline.key != new.encoder.pipeline.key or old.vocabulary.alphabet != new.vocabulary.alphabet:
        return False
    if old.vocabulary.alphabet.is_plain:
        return True
    has_unknown = (before == old.vocabulary.unknown_id).any() or (after == new.vocabulary.unknown_id).any()
    return not has_unknown and bool(old.vocabulary.lengths[before].sum() == new.vocabulary.lengths[after].sum())


def _by_lengths(tokenizer: BPETokenizer, ids: Array) -> _Encoding:
    lengths = np.maximum(tokenizer.vocabulary.lengths[ids], 1)  # An added token has no length.
    return _Encoding(ids, np.cumsum(lengths) - lengths)


def _by_offsets(tokenizer: BPETokenizer, text: bytes) -> _Encoding:
    ids, spans = tokenizer.encoder.encode_with_spans(text, True)
    return _Encoding(np.array(ids, np.int64), np.array([start for start, _ in spans], np.int64))


def _n_changed(before: _Encoding, after: _Encoding, in_old: Array) -> int:
    """Count the old tokens that do not stay. A token stays if the same one starts at the same place."""
    stays = np.isin(before.starts * _SPACING + before.ids, after.starts * _SPACING + in_old[after.ids])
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
