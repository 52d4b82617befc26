"""Training longest-match BPE: counting the words or documents that it learns from, and its task."""

import hashlib
import re
import string
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import workbench
from workbench.core.merges import as_rules
from workbench.core.run import HoldOut, Run, hold_out_of
from workbench.core.task import Engine, Task
from workbench.core.trainer import Trainer
from workbench.support.arrays import Array
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_TRAINING_ATOMS
from workbench.support.progress import progress
from workbench.support.utf8 import utf8
from workbench.text.corpus.text_corpus import TextCorpus, as_corpus
from workbench.text.definition import Definition
from workbench.text.longest_match.engine import END, LongestMatchEngine
from workbench.text.longest_match.tokenizer import LongestMatchTokenizer, restore_tokenizer
from workbench.text.pipeline.pipeline import Pipeline
from workbench.text.vocabulary import CHARACTERS, LONGEST_MATCH_IDS, TextVocabulary

_FIRST_CHARACTERS = string.ascii_letters + string.digits + string.punctuation + " "
_ANY_SPECIAL = re.compile("|".join(map(re.escape, LONGEST_MATCH_IDS)))
_MIN_UNIT_CHARS = 3


class LongestMatchTrainer(Trainer[LongestMatchTokenizer]):
    """A trainer whose tokens are each an earlier token plus one character. It learns from words or whole documents.

    >>> trainer = wb.LongestMatchTrainer(["low lower lowest"])
    >>> trainer.tokenizer().token_label(trainer.step().left)
    'l'
    """

    def __init__(self, corpus: "TextCorpus | Iterable[str] | LongestMatchTask", *, word_level: bool = True) -> None:
        if isinstance(corpus, LongestMatchTask):  # A resumed run brings its task.
            super().__init__(corpus)
            return
        units = _count_units(corpus, word_level)
        tokens = {id: char.encode() for id, char in enumerate(units.alphabet, 1)}
        vocabulary = TextVocabulary(tokens, as_rules(), LONGEST_MATCH_IDS, alphabet=CHARACTERS)
        start = Definition("longest_match", vocabulary, Pipeline.of(None, list(LONGEST_MATCH_IDS)))
        super().__init__(LongestMatchTask(start, units, word_level, hold_out_of(corpus)))


class LongestMatchTask(Task[LongestMatchTokenizer]):
    """The tokenizer before any step, and the counted units, from which a run's engines and tokenizers are made."""

    def __init__(self, start: Definition, units: "Units", word_level: bool, hold_out: HoldOut | None) -> None:
        self._start = start
        self._units = units
        self.settings = {"word_level": bool(word_level)}
        self.initial_vocab_size = len(LONGEST_MATCH_IDS) + len(units.alphabet)
        self.hold_out = hold_out

    @classmethod
    def make_trainer(
        cls, scheme: str, corpus: Any, planned_vocab_size: int | None, **settings: Any
    ) -> LongestMatchTrainer:
        return LongestMatchTrainer(corpus, **settings)

    restore = staticmethod(restore_tokenizer)

    @classmethod
    def resume(cls, tokenizer: LongestMatchTokenizer, run: Run, corpus: Any, **unsaved: Any) -> LongestMatchTrainer:
        word_level = run.settings.get("word_level", True)
        units = corpus if isinstance(corpus, Units) else _count_units(corpus, word_level)
        start = replace(tokenizer.encoder.definition, vocabulary=tokenizer.vocabulary.truncated(0))
        trainer = LongestMatchTrainer(cls(start, units, word_level, run.hold_out))
        trainer.run_history.take_over(tokenizer.vocabulary.rules, run)
        return trainer

    @property
    def corpus(self) -> TextCorpus | None:
        return self._units.corpus

    @property
    def prepared(self) -> "Units":
        return self._units

    def last_id(self, n_merges: int) -> int:
        return len(self._units.alphabet) + n_merges

    def new_engine(self) -> Engine:
        alphabet = self._units.alphabet
        counts = self._units.counts
        codes = list(map(ord, alphabet))
        id_of_code = np.zeros(max(codes) + 1, np.int32)
        id_of_code[codes] = np.arange(1, len(alphabet) + 1)
        text = " ".join(["", *counts, ""])  # Each space holds the place of an END.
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


@dataclass(frozen=True)
class Units:
    """The words or documents that longest match learns from, counted."""

    corpus: TextCorpus | None  # It is None if the corpus was an iterator.
    alphabet: str  # the characters in the order of their ids, which start from 1
    counts: dict[str, int]  # the units in the order in which they were first met

    def __reduce__(self) -> tuple[object, ...]:
        return workbench.unpickle, ("units", self.corpus, self.alphabet, self.counts)


def _count_units(documents: TextCorpus | Iterable[str], word_level: bool) -> Units:
    corpus = as_corpus(documents, is_read_once=True)
    counts = Counter[str]()
    met: dict[str, None] = {}
    with progress("Counting", corpus.size, "B") as advance:
        for text in _without_cut_words(corpus) if word_level else corpus:
            for part in _ANY_SPECIAL.split(utf8(text).decode()):
                met |= dict.fromkeys(part)
                counts.update(part.split() if word_level else [part])
            advance(len(text))
    if not met:
        raise ValueError("the corpus is empty: there is no text to train on, apart from any special tokens")
    long_enough = {unit: count for unit, count in counts.items() if len(unit) >= _MIN_UNIT_CHARS}
    whole_number("the length of the distinct units", sum(map(len, long_enough)), 0, MAX_TRAINING_ATOMS)
    alphabet = "".join(dict.fromkeys(_FIRST_CHARACTERS) | met)
    return Units(None if corpus.is_read_once else corpus, alphabet, long_enough)


def _without_cut_words(corpus: TextCorpus) -> Iterator[str]:
    """Yield a corpus in stretches that end between words, so that a long document is never held."""
    held: list[str] = []
    for _, text, is_last in corpus.fragments():
        cut = len(text) if is_last else max(text.rfind(" "), text.rfind("\n")) + 1
        if cut or is_last:
            yield "".join([*held, text[:cut]])
            held = []
        held.append(text[cut:])
