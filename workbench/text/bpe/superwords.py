"""SuperBPE (Liu et al., 2025): a second phase, under a split so wide that tokens may span words."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import regex

from workbench.core.merges import as_rules, as_steps, rules_of
from workbench.core.run import Phase, Settings
from workbench.core.task import Engine, Pair
from workbench.support.arrays import Array
from workbench.support.limits import MAX_TRAINING_ATOMS
from workbench.support.memory import available_bytes
from workbench.text.corpus.documents import TextCorpus
from workbench.text.definition import Definition
from workbench.text.pipeline.pipeline import Pipeline
from workbench.text.pipeline.splitting import Splitter

DIGITS_OF_THE_PAPER = r"\p{N}{1,3}"
"""The rule for digits of a run that states no other."""

_DIGIT_RUNS = (
    DIGITS_OF_THE_PAPER,
    r"\p{N}",
    r"\p{N}{1,2}",
    r"\p{N}{1,4}",
    r"\p{N}+",
    r"\p{N}{1,3}(?=(?:\p{N}{3})*(?!\p{N}))",  # in threes from the right
)
DIGIT_RULES = (*_DIGIT_RUNS, *(f" ?{run}" for run in _DIGIT_RUNS))
_NUMBERS = " ".join("a " + ("1234567890" * 4)[:n_digits] for n_digits in range(1, 41))

_OTHERS = r" ?[^\s\p{L}\p{N}]{2,}[\r\n/]*| +(?!\S)"
_OTHERS_WITH_MARK = r"▁?[^\s▁\p{L}\p{N}]{2,}[\r\n/]*|▁+(?![^\s▁])"

MEMORY_PER_BYTE = 6
"""What the second phase needs at most, in bytes for each byte of its text."""

_MAX_BYTES = 3 * MAX_TRAINING_ATOMS  # at three bytes a token


def digit_rule(definition: Definition) -> str:
    """The rule under which the wide split cuts a number of any length as the tokenizer's own split does."""
    pieces = definition.pipeline.pieces([_NUMBERS.encode()]).segments()
    expected = _shapes(piece.decode() for piece in pieces)
    for rule in DIGIT_RULES:
        if _shapes(regex.findall(rule, _NUMBERS)) == expected:
            return rule
    raise ValueError(
        "superwords cannot follow this split's rule for digits. Train without superwords_from, and then extend "
        "the result with base= and a wide split= of your own"
    )


def _shapes(pieces: Iterable[str]) -> list[tuple[int, bool]]:
    """For each run of digits in a piece: its length, and whether the space before it is in that piece too."""
    runs = (run for piece in pieces for run in regex.findall(r"(\D?)(\d+)", piece))
    return [(len(digits), bool(before)) for before, digits in runs]


def widened(definition: Definition, digits: str) -> Pipeline:
    """Its pipeline with the wide split, and with whatever writes spaces. `digits` is one of `DIGIT_RULES`."""
    alphabet = definition.vocabulary.alphabet
    if alphabet.has_affixes:
        raise ValueError("this base marks where words begin or end, so its tokens cannot span words")
    pattern = f"{digits}|{_OTHERS}"
    if alphabet.space_mark:
        pattern = f"{digits}|{_OTHERS_WITH_MARK}".replace(" ", "▁").replace("▁", regex.escape(alphabet.space_mark))
    wide = definition.pipeline.split_by(Splitter.of(regex.compile(pattern)))
    if not (alphabet.is_byte_level or alphabet.byte_fallback):
        dropped = _kept_spaces(wide) - _kept_spaces(definition.pipeline)
        if any(space.encode() not in definition.vocabulary.ids for space in dropped):
            raise ValueError("this base drops white space and has no token for it, so its tokens cannot span words")
    return wide


def pipelines_of(start: Definition, kept: Mapping[str, Any]) -> list[Pipeline]:
    """That of each phase of a run that keeps these things."""
    if "first_split" not in kept:
        return [start.pipeline]
    return [start.pipeline, widened(start, kept.get("digits", DIGITS_OF_THE_PAPER))]


def _kept_spaces(pipeline: Pipeline) -> set[str]:
    return set(pipeline.pieces([b"a b\nc\td"]).data.tobytes().decode()) & set(" \n\t")


def check_fit(n_bytes: int, settings: Settings) -> None:
    """Before any training, that the second phase will fit."""
    n_bytes = min(n_bytes, settings.get("superwords_sample", n_bytes))
    available = available_bytes()
    most = min(available // MEMORY_PER_BYTE, _MAX_BYTES)
    if n_bytes > most:
        advised = int(float(f"{0.8 * most:.1g}"))  # with one significant digit
        raise ValueError(
            f"superwords from {n_bytes / 1e9:,.2f} GB of text would not fit: they take up to {MEMORY_PER_BYTE} bytes "
            f"of memory for each, {available / 1e9:,.1f} GB are free, and the limit is {_MAX_BYTES / 1e9:g} GB of "
            f"text. Give that phase a sample, with superwords_sample={advised:_}"
        )


def sample_of(text: TextCorpus, n_bytes: int, settings: Settings) -> TextCorpus:
    """Passages from all over a corpus of `n_bytes`, and from every group, up to about the budget."""
    budget = settings.get("superwords_sample", n_bytes)
    return text if budget >= n_bytes else text.hold_out(budget / n_bytes, keep_repeats=True)[1]


def two_phases(settings: Settings, n_word_merges: int, n_merges: int) -> tuple[Phase, Phase]:
    size = settings.get("superwords_from")
    words = Phase("words", n_word_merges, settings)
    return words, Phase("superwords", n_merges - n_word_merges, {}, size if type(size) is int else None)


class TwoPhases:
    """An engine that goes over to the wide split after so many steps, or sooner if it has no step left."""

    def __init__(self, first: Callable[[], Engine], second: Callable[[Array], Engine], n_planned: int, min_count: int):
        """`second` is given the rules of the first phase."""
        self._engine: Engine | None = first() if n_planned else None
        self._second = second
        self._n_planned = n_planned
        self._min_count = min_count
        self._word_rules = as_rules()
        self._phase = 0
        self._n_wide_steps = 0
        self._bans: list[Pair] = []

    def advance(self, n_steps: int, min_count: int) -> Array:
        engine = self._due_engine()
        if self._phase == 0:
            n_steps = min(n_steps, self._n_planned - len(self._word_rules))
        return self._noted(engine.advance(n_steps, min_count))

    def apply(self, rules: Array) -> Array:
        """A replayed step states its phase, and a forced one takes that which is due."""
        if "phase" not in (rules.dtype.names or ()):
            return self._noted(self._due_engine().apply(rules))
        if rules["phase"][0] > self._phase:
            self._widen()
        own = rules_of(rules[rules["phase"] == self._phase])
        return self._noted(self._engine.apply(own) if self._engine else own[:0])

    def best(self, n: int) -> Array:
        return self._due_engine().best(n)

    def ban(self, left: int, right: int, offset: int) -> None:
        self._bans.append((left, right, offset))
        if self._engine:
            self._engine.ban(left, right, offset)

    def retreat(self, n_steps: int) -> bool:
        self._bans = []
        if self._phase == 0:
            self._word_rules = self._word_rules[: len(self._word_rules) - n_steps]
        else:
            self._n_wide_steps -= n_steps
            was_early = len(self._word_rules) < self._n_planned  # perhaps because of a ban
            if self._n_wide_steps < 0 or (was_early and self._n_wide_steps == 0):
                return False
        return self._engine is None or self._engine.retreat(n_steps)

    def _due_engine(self) -> Engine:
        if self._engine is None:
            return self._widen()
        if self._phase == 1:
            return self._engine
        is_over = (
            len(self._word_rules) >= self._n_planned or not (self._engine.best(1)["count"] >= self._min_count).any()
        )
        return self._widen() if is_over else self._engine

    def _widen(self) -> Engine:
        self._engine = None  # free its memory first
        self._engine = self._second(self._word_rules)
        self._phase = 1
        for ban in self._bans:
            self._engine.ban(*ban)
        return self._engine

    def _noted(self, taken: Array) -> Array:
        if self._phase == 0:
            self._word_rules = np.concatenate([self._word_rules, rules_of(taken)])
        else:
            self._n_wide_steps += len(taken)
        steps = as_steps(taken)
        steps["phase"] = self._phase
        return steps
