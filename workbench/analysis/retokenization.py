"""How much of a corpus gets other tokens once a tokenizer is extended, pruned or edited."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from workbench.analysis.display import TokenTable
from workbench.analysis.inputs import domain_of, has_documents
from workbench.support.arrays import Array
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_VOCAB_SIZE
from workbench.support.messages import warn
from workbench.support.progress import progress
from workbench.support.threads import batched
from workbench.support.utf8 import utf8_texts
from workbench.text.bpe.tokenizer import BPETokenizer
from workbench.text.corpus.documents import TextCorpus, as_corpus
from workbench.text.vocabulary.table import TextVocabulary

_BATCH_BYTES = 1 << 22
_N_CANDIDATES = 20_000  # the changes that examples are chosen from
_SPACING = MAX_VOCAB_SIZE + 1  # so that a place and an id, or -1, make one number

_Change = tuple[tuple[int, ...], tuple[int, ...]]
"""Some old ids, and the new ones that stand in their place."""


@dataclass(frozen=True, eq=False)
class Retokenization:
    """What `retokenization` found. `str` gives it as a sentence."""

    n_documents: int
    n_changed_documents: int
    n_tokens_before: int
    n_tokens_after: int
    n_changed_tokens: int  # of those before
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


class _Encoding(NamedTuple):
    ids: Array
    starts: Array  # by token, a place in the text that means the same under both tokenizers


def retokenization(
    old: BPETokenizer, new: BPETokenizer, corpus: TextCorpus | Iterable[str], *, n_examples: int = 5
) -> Retokenization:
    """How much of a corpus `new` encodes otherwise than `old`. A token that only has another id has not changed.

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
    n_examples = whole_number("n_examples", n_examples, 0, _N_CANDIDATES)
    tally = _Tally(old, new)
    documents = as_corpus(corpus)
    with progress("Comparing encodings", documents.contents.size, "B") as advance:
        for texts in batched(utf8_texts(documents), len, _BATCH_BYTES):
            tally.add(texts)
            advance(sum(map(len, texts)))
    return tally.result(n_examples)


class _Tally:
    def __init__(self, old: BPETokenizer, new: BPETokenizer) -> None:
        self._old = old
        self._new = new
        self._in_old = _ids_in_old(old.vocabulary, new.vocabulary)
        self._missing_bytes = old.vocabulary.missing_bytes + new.vocabulary.missing_bytes
        self._n_documents = 0
        self._n_changed_documents = 0
        self._n_tokens_before = 0
        self._n_tokens_after = 0
        self._n_changed_tokens = 0
        self._n_dropped_bytes = 0
        self._changes: list[_Change] = []

    def add(self, given: list[bytes]) -> None:
        texts = [text.translate(None, self._missing_bytes) for text in given]
        self._n_dropped_bytes += sum(map(len, given)) - sum(map(len, texts))
        self._n_documents += len(texts)
        changed = []
        befores = self._old.encode_batch(texts)
        afters = self._new.encode_batch(texts)
        for text, before, after in zip(texts, befores, afters, strict=True):
            self._n_tokens_before += len(before)
            self._n_tokens_after += len(after)
            if len(before) != len(after) or (before != self._in_old[after]).any():
                changed.append((text, before, after))
        self._n_changed_documents += len(changed)
        for encodings in self._encodings(changed):
            self._compare(*encodings)

    def result(self, n_examples: int) -> Retokenization:
        if not self._n_tokens_before:
            raise ValueError("the corpus is empty: there is nothing to measure")
        if self._n_dropped_bytes:
            warn(f"bytes that one of the tokenizers lacks were left out of the comparison: {self._n_dropped_bytes:,}")
        examples = []
        for (before, after), _ in Counter(self._changes).most_common(n_examples):
            examples.append((self._old.vocabulary.labels(before), self._new.vocabulary.labels(after)))
        return Retokenization(
            self._n_documents,
            self._n_changed_documents,
            self._n_tokens_before,
            self._n_tokens_after,
            self._n_changed_tokens,
            TokenTable(examples, columns=["before", "after"]),
        )

    def _encodings(self, changed: list[tuple[bytes, Array, Array]]) -> Iterator[tuple[_Encoding, _Encoding]]:
        """Where both spell the same pieces, the tokens' lengths line them up. Offsets do so always, but slowly."""
        alike = []
        for text, before, after in changed:
            if self._spell_alike(before, after):
                alike.append((before, after))
            else:
                yield _by_offsets(self._old, text), _by_offsets(self._new, text)
        if alike:
            befores, afters = zip(*alike, strict=True)
            yield _by_lengths(self._old, np.concatenate(befores)), _by_lengths(self._new, np.concatenate(afters))

    def _spell_alike(self, before: Array, after: Array) -> bool:
        old = self._old.vocabulary
        new = self._new.vocabulary
        if self._old.encoder.pipeline.key != self._new.encoder.pipeline.key or old.alphabet != new.alphabet:
            return False
        if old.alphabet.is_plain:
            return True
        has_unknown = (before == old.unknown_id).any() or (after == new.unknown_id).any()
        return not has_unknown and bool(old.lengths[before].sum() == new.lengths[after].sum())

    def _compare(self, before: _Encoding, after: _Encoding) -> None:
        """A token stays if the same one starts at the same place."""
        same_ids = self._in_old[after.ids]
        stays = np.isin(before.starts * _SPACING + before.ids, after.starts * _SPACING + same_ids)
        self._n_changed_tokens += len(stays) - int(stays.sum())
        if len(self._changes) < _N_CANDIDATES:
            self._note_changes(before, after)

    def _note_changes(self, before: _Encoding, after: _Encoding) -> None:
        """Between two places where both start a token, there is one token that stays, or one change."""
        _, old_places, new_places = np.intersect1d(before.starts, after.starts, return_indices=True)
        differs = before.ids[old_places] != self._in_old[after.ids[new_places]]
        old_edges = np.append(old_places, len(before.ids))
        new_edges = np.append(new_places, len(after.ids))
        for at in np.flatnonzero(differs)[: _N_CANDIDATES - len(self._changes)].tolist():
            old_ids = before.ids[old_edges[at] : old_edges[at + 1]].tolist()
            new_ids = after.ids[new_edges[at] : new_edges[at + 1]].tolist()
            self._changes.append((tuple(old_ids), tuple(new_ids)))


def _by_lengths(tokenizer: BPETokenizer, ids: Array) -> _Encoding:
    lengths = np.maximum(tokenizer.vocabulary.lengths[ids], 1)  # an added token has none
    return _Encoding(ids, np.cumsum(lengths) - lengths)


def _by_offsets(tokenizer: BPETokenizer, text: bytes) -> _Encoding:
    ids, spans = tokenizer.encoder.encode_with_spans(text, True)
    return _Encoding(np.array(ids, np.int64), np.array([start for start, _ in spans], np.int64))


def _ids_in_old(old: TextVocabulary, new: TextVocabulary) -> Array:
    """By new id, the old id of the same token, or -1."""
    in_old = np.full(new.size, -1)
    old_ids = {old.identity(id): id for id in old.tokens}
    for id in new.tokens:
        in_old[id] = old_ids.get(new.identity(id), -1)
    for text, id in new.added.items():
        in_old[id] = old.added.get(text, in_old[id])
    return in_old
