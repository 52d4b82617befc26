"""Training longest-match BPE."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from workbench.core.merges import as_rules
from workbench.core.run import Run
from workbench.core.task import Engine, Task
from workbench.core.trainer import Trainer
from workbench.support.arrays import Array
from workbench.text.corpus.documents import TextCorpus, as_corpus
from workbench.text.definition import Definition
from workbench.text.longest_match.engine import END, LongestMatchEngine
from workbench.text.longest_match.tokenizer import LongestMatchTokenizer
from workbench.text.longest_match.units import Units, count_units
from workbench.text.pipeline.pipeline import Pipeline
from workbench.text.vocabulary import CHARACTERS, SPECIAL_IDS, TextVocabulary


class LongestMatchTrainer(Trainer[LongestMatchTokenizer]):
    """Learns tokens that are each an earlier token plus one character, from words or from whole documents.

    >>> trainer = wb.LongestMatchTrainer(["low lower lowest"])
    >>> trainer.tokenizer().token_label(trainer.step().left)
    'l'
    """

    def __init__(self, corpus: TextCorpus | Iterable[str], *, word_level: bool = True) -> None:
        units = count_units(as_corpus(corpus, is_read_once=True), word_level)
        tokens = {id: char.encode() for id, char in enumerate(units.alphabet, 1)}
        vocabulary = TextVocabulary(tokens, as_rules(), SPECIAL_IDS, alphabet=CHARACTERS)
        start = Definition("longest_match", vocabulary, Pipeline.of(None, list(SPECIAL_IDS)))
        super().__init__(LongestMatchTask(start, units, word_level))


class LongestMatchTask(Task[LongestMatchTokenizer]):
    def __init__(self, start: Definition, units: Units, word_level: bool) -> None:
        """`start` is the tokenizer before any step."""
        self._start = start
        self._units = units
        self.settings = {"word_level": bool(word_level)}
        self.initial_vocab_size = len(SPECIAL_IDS) + len(units.alphabet)

    @property
    def corpus(self) -> TextCorpus | None:
        return self._units.corpus

    @property
    def prepared(self) -> Units:
        return self._units

    def last_id(self, n_merges: int) -> int:
        return len(self._units.alphabet) + n_merges

    def new_engine(self) -> Engine:
        alphabet = self._units.alphabet
        counts = self._units.counts
        codes = list(map(ord, alphabet))
        id_of_code = np.zeros(max(codes) + 1, np.int32)
        id_of_code[codes] = np.arange(1, len(alphabet) + 1)
        text = " ".join(["", *counts, ""])  # each space holds the place of an END
        chars = id_of_code[np.frombuffer(text.encode("utf-32-le"), "<u4")]
        lengths = np.array([1, *(len(unit) + 1 for unit in counts)])
        chars[np.cumsum(lengths) - 1] = END
        weights = np.repeat([0, *counts.values()], lengths)
        sizes = [0, *(len(char.encode()) for char in alphabet)]
        return LongestMatchEngine(chars, weights, sizes)

    def build(self, rules: Array, run: Run) -> LongestMatchTokenizer:
        return LongestMatchTokenizer(replace(self._start, vocabulary=self._start.vocabulary.grown(rules)), run)

    def _hash_corpus(self) -> str:
        digest = hashlib.sha256(self._units.alphabet.encode())
        for unit, count in self._units.counts.items():
            digest.update(f"{len(unit)} {count} {unit}".encode())
        return digest.hexdigest()[:16]
