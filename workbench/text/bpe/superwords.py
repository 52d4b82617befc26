"""SuperBPE (Liu et al., 2025): a second phase, under a split so wide that tokens may span words.

The second phase is an extension of the first, on the corpus as the wide split cuts it.
"""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from workbench.core.history import replay
from workbench.core.merges import as_rules, as_steps, rules_of
from workbench.core.run import Settings
from workbench.core.task import Engine, Pair
from workbench.support.arrays import Array
from workbench.support.limits import MAX_TRAINING_ATOMS
from workbench.support.memory import available_bytes
from workbench.support.messages import InputError, Setting
from workbench.text.bpe.counted_corpus import CountedCorpus
from workbench.text.bpe.engine_setup import balanced_parts, make_engine, word_engine
from workbench.text.bpe.saved_run import DIGIT_RULES, Groups
from workbench.text.corpus.text_corpus import TextCorpus
from workbench.text.counts.counting import count_groups, count_in_parts, counts_for
from workbench.text.counts.weights import weighted
from workbench.text.definition import Definition
from workbench.text.pipeline.pipeline import Pipeline
from workbench.text.pipeline.pre_tokenizers import PreTokenizer

_NUMBERS = " ".join("a " + ("1234567890" * 4)[:n_digits] for n_digits in range(1, 41))

_OTHERS = r" ?[^\s\p{L}\p{N}]{2,}[\r\n/]*| +(?!\S)"
_OTHERS_WITH_MARK = r"▁?[^\s▁\p{L}\p{N}]{2,}[\r\n/]*|▁+(?![^\s▁])"

_MEMORY_PER_BYTE = 6  # the most that the second phase needs for each byte of its text
_MAX_BYTES = 3 * MAX_TRAINING_ATOMS  # A token has about three bytes.


def check_memory(n_bytes: int, settings: Settings) -> None:
    """Refuse, before any training, a corpus whose second phase would not fit in memory."""
    n_bytes = min(n_bytes, settings.get("superwords_sample", n_bytes))
    available = available_bytes()
    most = min(available // _MEMORY_PER_BYTE, _MAX_BYTES)
    if n_bytes > most:
        advised = int(float(f"{0.8 * most:.1g}"))  # a number with one significant digit
        raise InputError(
            f"superwords from {n_bytes / 1e9:,.2f} GB of text would not fit: they take up to {_MEMORY_PER_BYTE} "
            f"bytes of memory for each, {available / 1e9:,.1f} GB are free, and the limit is {_MAX_BYTES / 1e9:g} "
            "GB of text. Give that phase a sample, with ",
            Setting("superwords_sample", advised, in_python=f"superwords_sample={advised:_}"),
        )


def _wide_engine(base: Definition, settings: Settings, counted: CountedCorpus) -> Engine:
    """Make the engine of the second phase, which reads the text or a sample of it again, and holds only its tokens."""
    whole = counted.text
    assert whole is not None  # A run with superwords takes no counts.
    n_bytes = counted.pieces.n_bytes
    budget = min(n_bytes, settings.get("superwords_sample", n_bytes))
    sample = whole if budget == n_bytes else whole.hold_out(budget / n_bytes, keep_repeats=True)[1]
    if sample is not whole and not sample.preview(1):
        raise InputError("the sample for superwords is empty; raise ", Setting("superwords_sample"))
    multipliers = {counted.names_in_text[name]: multiplier for name, multiplier in counted.multipliers.items()}

    # Characters are counted in the same text and under the same weights as pairs, so that they compete fairly.
    if base.unit != "char":
        characters = counted.pieces
    elif sample is whole:
        characters = counted.weighted_pieces()
    elif multipliers:
        characters = weighted(count_groups(sample, counted.pieces.pipeline), multipliers)
    else:
        characters = counts_for(sample, counted.pieces.pipeline, reuse=False)

    if "balance" not in settings:
        stream = count_in_parts(sample, base.pipeline, multipliers, n_bytes if sample is whole else None)
        return make_engine(base, settings, counted, stream, characters_from=characters, room=budget)
    parallel = counted.parallel[1] if counted.parallel else None
    if counted.parallel and parallel is None and sample is not whole:  # A sample need not be parallel.
        parallel = _count_groups(counted, whole, base.pipeline)
    parts = balanced_parts(_count_groups(counted, sample, base.pipeline), parallel)
    return make_engine(base, settings, counted, parts, characters_from=characters)


def _count_groups(counted: CountedCorpus, text: TextCorpus, wide: Pipeline) -> Groups:
    """Count the groups of the corpus's text, or of a sample of it, under the names that the run has for them."""
    groups = count_groups(text, wide)
    if lacking := [name for name, in_text in counted.names_in_text.items() if in_text not in groups]:
        raise InputError(f"the sample has nothing of the group {lacking[0]!r}; raise ", Setting("superwords_sample"))
    return {name: groups[in_text] for name, in_text in counted.names_in_text.items()}


class TwoPhases:
    """An engine that goes over to the `wide` pipeline after `n_planned` steps, or sooner if it has no step left.

    Going over frees the first phase's engine. Going back builds it again and keeps both, so later crossings are free.
    """

    def __init__(
        self,
        start: Definition,
        settings: Settings,
        counted: CountedCorpus,
        wide: Pipeline,
        n_planned: int,
    ) -> None:
        self._start = start
        self._settings = settings
        self._counted = counted
        self._wide_pipeline = wide
        self._n_planned = n_planned
        self._words: Engine | None = None
        self._word_rules = as_rules()
        self._wide: Engine | None = None
        self._wide_base = as_rules()  # the pairs of the word rules that the wide engine goes on from
        self._n_wide_steps = 0
        self._phase = 0
        self._bans: list[Pair] = []

    def advance(self, n_steps: int, min_count: int) -> Array:
        engine = self._due_engine()
        if self._phase == 0:
            n_steps = min(n_steps, self._n_planned - len(self._word_rules))
        return self._record(engine.advance(n_steps, min_count))

    def apply(self, rules: Array) -> Array:
        """Take the given steps. A replayed step states its phase, and a forced one takes the phase that is due."""
        if "phase" not in (rules.dtype.names or ()):
            return self._record(self._due_engine().apply(rules))
        engine = self._widened() if rules["phase"][0] or self._phase else self._word_engine()
        return self._record(engine.apply(rules_of(rules[rules["phase"] == self._phase])))

    def best(self, n: int) -> Array:
        return self._due_engine().best(n)

    def ban(self, left: int, right: int, offset: int) -> None:
        self._bans.append((left, right, offset))
        if engine := self._wide if self._phase else self._words:
            engine.ban(left, right, offset)

    def retreat(self, n_steps: int) -> bool:
        self._bans = []
        n_wide_steps = min(n_steps, self._n_wide_steps)
        if self._wide and self._phase and not self._wide.retreat(n_wide_steps):
            return False
        self._n_wide_steps -= n_wide_steps
        if self._n_wide_steps:
            return True
        n_word_steps = n_steps - n_wide_steps
        self._phase = 0
        self._word_rules = self._word_rules[: len(self._word_rules) - n_word_steps]
        return self._words is None or self._words.retreat(n_word_steps)

    def _due_engine(self) -> Engine:
        """Return the engine of the phase that the next step belongs to."""
        if self._phase == 0 and len(self._word_rules) < self._n_planned:
            words = self._word_engine()
            if (words.best(1)["count"] >= (self._settings["min_frequency"] or 1)).any():
                return words
            del words  # Its memory is freed before the next is built.
        return self._widened()

    def _word_engine(self) -> Engine:
        if self._words is None:
            words = word_engine(self._start, self._settings, self._counted)
            replay(words, self._word_rules)
            self._words = self._with_bans(words)
        return self._words

    def _widened(self) -> Engine:
        if self._wide and self._phase:
            return self._wide
        pairs = self._word_rules[["left", "right"]]
        if self._wide is None or not np.array_equal(self._wide_base, pairs):
            self._words = self._wide = None  # Free their memory first.
            vocabulary = self._start.vocabulary.grown(self._word_rules)
            base = replace(self._start, vocabulary=vocabulary, pipeline=self._wide_pipeline)
            self._wide = _wide_engine(base, self._settings, self._counted)
            self._wide_base = pairs
        self._phase = 1
        return self._with_bans(self._wide)

    def _with_bans(self, engine: Engine) -> Engine:
        for ban in self._bans:
            engine.ban(*ban)
        return engine

    def _record(self, taken: Array) -> Array:
        """Note the steps that were taken, and return them marked with their phase."""
        if self._phase == 0:
            self._word_rules = np.concatenate([self._word_rules, rules_of(taken)])
        else:
            self._n_wide_steps += len(taken)
        steps = as_steps(taken)
        steps["phase"] = self._phase
        return steps


def digit_rule(pipeline: Pipeline) -> str:
    """Find the rule under which the wide split cuts a number of any length as the pipeline's own split does."""
    import regex

    expected = _number_shapes(piece.decode() for piece in pipeline.pieces([_NUMBERS.encode()]).segments())
    for rule in DIGIT_RULES:
        if _number_shapes(regex.findall(rule, _NUMBERS)) == expected:
            return rule
    raise InputError(
        "superwords cannot follow this split's rule for digits. Train without ",
        Setting("superwords_from"),
        ", and then extend the result with ",
        Setting("base", ...),
        " and a wide ",
        Setting("split", ...),
        " of your own",
    )


def _number_shapes(pieces: Iterable[str]) -> list[tuple[int, bool]]:
    """List the length of each run of digits in the pieces, and whether the space before it is in its piece."""
    runs = (run for piece in pieces for run in re.findall(r"(\D?)(\d+)", piece))
    return [(len(digits), bool(before)) for before, digits in runs]


def wide_pipeline(start: Definition, digits: str) -> Pipeline:
    """Return the pipeline of the second phase: that of the first with the wide split, and whatever writes spaces."""
    import regex

    alphabet = start.vocabulary.alphabet
    if alphabet.has_affixes:
        raise ValueError("this base marks where words begin or end, so its tokens cannot span words")
    pattern = f"{digits}|{_OTHERS}"
    if alphabet.space_mark:
        pattern = f"{digits}|{_OTHERS_WITH_MARK}".replace(" ", "▁").replace("▁", regex.escape(alphabet.space_mark))
    wide = start.pipeline.split_by(PreTokenizer.of(regex.compile(pattern)))
    if not alphabet.has_bytes:
        dropped = _surviving_spaces(wide) - _surviving_spaces(start.pipeline)
        if any(space.encode() not in start.vocabulary.ids for space in dropped):
            raise ValueError("this base drops white space and has no token for it, so its tokens cannot span words")
    return wide


def _surviving_spaces(pipeline: Pipeline) -> set[str]:
    return set(pipeline.pieces([b"a b\nc\td"]).data.tobytes().decode()) & set(" \n\t")
