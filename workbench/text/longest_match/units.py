"""The words or documents that longest match learns from, counted."""

import re
import string
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import workbench
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_TRAINING_ATOMS
from workbench.support.progress import progress
from workbench.support.utf8 import utf8
from workbench.text.corpus.documents import TextCorpus
from workbench.text.vocabulary import SPECIAL_IDS

_ALWAYS = string.ascii_letters + string.digits + string.punctuation + " "
_ANY_SPECIAL = re.compile("|".join(map(re.escape, SPECIAL_IDS)))
_SHORTEST_UNIT = 3


@dataclass(frozen=True)
class Units:
    corpus: TextCorpus | None  # None if it was an iterator
    alphabet: str  # in the order of its ids, which start from 1
    counts: dict[str, int]  # in the order first met

    def __reduce__(self) -> tuple[object, ...]:
        return workbench.unpickle, ("units", self.corpus, self.alphabet, self.counts)


def count_units(corpus: TextCorpus, word_level: bool) -> Units:
    counts = Counter[str]()
    met: dict[str, None] = {}
    with progress("Counting", corpus.contents.size, "B") as advance:
        for text in _without_cut_words(corpus) if word_level else corpus:
            for part in _ANY_SPECIAL.split(utf8(text).decode()):
                met |= dict.fromkeys(part)
                counts.update(part.split() if word_level else [part])
            advance(len(text))
    if not met:
        raise ValueError("the corpus is empty: there is no text to train on, apart from any special tokens")
    long_enough = {unit: count for unit, count in counts.items() if len(unit) >= _SHORTEST_UNIT}
    whole_number("the length of the distinct units", sum(map(len, long_enough)), 0, MAX_TRAINING_ATOMS)
    return Units(None if corpus.contents.is_read_once else corpus, "".join(dict.fromkeys(_ALWAYS) | met), long_enough)


def _without_cut_words(corpus: TextCorpus) -> Iterator[str]:
    held: list[str] = []
    for _, text, is_last in corpus.contents.fragments():
        cut = len(text) if is_last else max(text.rfind(" "), text.rfind("\n")) + 1
        if cut or is_last:
            yield "".join([*held, text[:cut]])
            held = []
        held.append(text[cut:])
