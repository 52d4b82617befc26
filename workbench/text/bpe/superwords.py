"""SuperBPE (Liu et al., 2025): a second phase, under a split so wide that tokens may span words.

The second phase is an extension of the first, on the corpus as the wide split cuts it. A run stores the "first_split",
which its tokenizer no longer has, and the wide split's rule for "digits".
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import regex

from workbench.core.merges import as_rules, as_steps, rules_of
from workbench.core.run import Phase, Run, Settings
from workbench.core.task import Engine, Pair
from workbench.support.arrays import Array
from workbench.support.checks import one_of, whole_number
from workbench.support.limits import MAX_COUNT, MAX_TRAINING_ATOMS, MAX_VOCAB_SIZE
from workbench.support.memory import available_bytes
from workbench.support.messages import InputError, Setting
from workbench.text.bpe.balance import GroupedCorpus, Groups
from workbench.text.bpe.engine import CountedCorpus, InitialTokens, Trainable, given_counts
from workbench.text.corpus.text_corpus import TextCorpus, as_corpus
from workbench.text.counts.counting import count_groups, count_in_parts, counts_for
from workbench.text.counts.piece_counts import PieceCounts
from workbench.text.counts.weights import weighted
from workbench.text.definition import Definition
from workbench.text.pipeline.pipeline import Pipeline
from workbench.text.pipeline.pre_tokenizers import PreTokenizer

_DIGIT_RUNS = (
    r"\p{N}{1,3}",  # the paper's rule
    r"\p{N}",
    r"\p{N}{1,2}",
    r"\p{N}{1,4}",
    r"\p{N}+",
    r"\p{N}{1,3}(?=(?:\p{N}{3})*(?!\p{N}))",  # in threes from the right
)
_DIGIT_RULES = (*_DIGIT_RUNS, *(f" ?{run}" for run in _DIGIT_RUNS))
_NUMBERS = " ".join("a " + ("1234567890" * 4)[:n_digits] for n_digits in range(1, 41))

_OTHERS = r" ?[^\s\p{L}\p{N}]{2,}[\r\n/]*| +(?!\S)"
_OTHERS_WITH_MARK = r"▁?[^\s▁\p{L}\p{N}]{2,}[\r\n/]*|▁+(?![^\s▁])"

_MEMORY_PER_BYTE = 6  # the most that the second phase needs for each byte of its text
_MAX_BYTES = 3 * MAX_TRAINING_ATOMS  # A token has about three bytes.


@dataclass(frozen=True)
class Superwords:
    """The plan for the second phase of a run."""

    settings: Settings  # `superwords_from` and any `superwords_sample`
    extras: Mapping[str, Any]  # what the run stores about its two splits
    pipeline: Pipeline  # the pipeline with the wide split

    @classmethod
    def of(cls, start: Definition, size: object, sample: object, digits: str | None = None) -> "Superwords":
        """Check the size at which the phase begins, and the bytes of any sample. A saved run has its `digits`."""
        if size is None:
            reason = " is for the second phase, so it needs "
            raise InputError(Setting("superwords_sample"), reason, Setting("superwords_from"))
        settings = {"superwords_from": whole_number(Setting("superwords_from"), size, 0, MAX_VOCAB_SIZE)}
        if sample is not None:
            settings["superwords_sample"] = whole_number(Setting("superwords_sample"), sample, 1, MAX_COUNT)
        digits = digits or _digit_rule(start.pipeline)
        extras = {"first_split": start.pipeline.pre_tokenizer.to_json(), "digits": digits}
        return cls(settings, extras, _wide_pipeline(start, digits))

    def running_text(self, corpus: Trainable) -> TextCorpus:
        """Return a caller's corpus in a form that the second phase can read again."""
        if corpus is None or given_counts(corpus):
            raise ValueError("superwords are learned from running text, so they need the corpus, not its counts")
        return as_corpus(corpus)

    def check_memory(self, n_bytes: int) -> None:
        """Refuse, before any training, a corpus whose second phase would not fit in memory."""
        n_bytes = self._sample_bytes(n_bytes)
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

    def check_transition(self, initial_size: int) -> None:
        if (size := self.settings["superwords_from"]) < initial_size:
            raise InputError(
                Setting("superwords_from"),
                f" is a vocabulary size, and {size:,} is below the size at the start; "
                f"ask for at least {initial_size:,}",
            )

    def phases(self, settings: Settings, steps: Array) -> tuple[Phase, Phase]:
        """Divide the steps of a run that has these settings."""
        return _two_phases(settings, int((steps["phase"] == 0).sum()), len(steps))

    def engine(self, corpus: CountedCorpus, start: Definition, extends: bool, settings: Settings, size: int) -> Engine:
        """Make the engine of both phases, for a run that starts with `size` tokens."""

        def second(word_rules: Array) -> Engine:
            base = Definition(start.scheme, start.vocabulary.grown(word_rules), self.pipeline)
            return self._wide_engine(corpus, base, extends, settings)

        n_planned = max(self.settings["superwords_from"] - size, 0)
        first = corpus.engine(start, extends, settings) if n_planned else None
        return _TwoPhases(first, second, n_planned, settings["min_frequency"] or 1)

    def _wide_engine(self, corpus: CountedCorpus, base: Definition, extends: bool, settings: Settings) -> Engine:
        """Make the engine of the second phase, which reads the text again and holds only its tokens."""
        whole = corpus.text
        assert whole is not None  # `running_text` has seen to that.
        n_bytes = corpus.pieces.n_bytes
        budget = self._sample_bytes(n_bytes)
        sample = whole if budget == n_bytes else whole.hold_out(budget / n_bytes, keep_repeats=True)[1]
        characters_from = _weighted_counts(corpus, sample) if base.scheme == "char" else corpus.pieces
        tokens = InitialTokens(base, extends, settings, characters_from)
        if isinstance(corpus, GroupedCorpus) and corpus.balanced_groups:
            parallel = corpus.parallel[1] if corpus.parallel else None
            if corpus.parallel and parallel is None and sample is not whole:  # A sample need not be parallel.
                parallel = _count_groups(corpus, whole, self.pipeline)
            return corpus.parity_engine(tokens, _count_groups(corpus, sample, self.pipeline), parallel)
        multipliers, unit = _weights(corpus)
        parts = count_in_parts(sample, self.pipeline, multipliers, n_bytes if sample is whole else None)
        return tokens.pair_engine(parts, budget, unit)

    def _sample_bytes(self, n_bytes: int) -> int:
        """Return how much of a corpus of this size the second phase reads."""
        return min(n_bytes, int(self.settings.get("superwords_sample", n_bytes)))


def _weights(corpus: CountedCorpus) -> tuple[dict[str, int], int]:
    """Return any multipliers, by the names that the text gives its groups, and their unit."""
    if not isinstance(corpus, GroupedCorpus):
        return {}, 1
    return {corpus.names_in_text[name]: multiplier for name, multiplier in corpus.multipliers.items()}, corpus.unit


def _weighted_counts(corpus: CountedCorpus, text: TextCorpus) -> PieceCounts:
    """Count the corpus's text, or a sample of it, under any weights, so that characters compete fairly with pairs."""
    is_counted = text is corpus.text
    pipeline = corpus.pieces.pipeline
    if not isinstance(corpus, GroupedCorpus) or not corpus.multipliers:
        return corpus.pieces if is_counted else counts_for(text, pipeline, reuse=False)
    if is_counted:
        return weighted(corpus.groups, corpus.multipliers)
    return weighted(count_groups(text, pipeline), _weights(corpus)[0])


def _count_groups(corpus: GroupedCorpus, text: TextCorpus, wide: Pipeline) -> Groups:
    """Count the groups of the corpus's text, or of a sample of it, under the names that the run has for them."""
    counted = count_groups(text, wide)
    if lacking := [name for name in corpus.groups if corpus.names_in_text[name] not in counted]:
        raise InputError(f"the sample has nothing of the group {lacking[0]!r}; raise ", Setting("superwords_sample"))
    return {name: counted[corpus.names_in_text[name]] for name in corpus.groups}


class _TwoPhases:
    """An engine that goes over to the wide split after so many steps, or sooner if it has no step left."""

    def __init__(self, first: Engine | None, second: Callable[[Array], Engine], n_planned: int, min_count: int):
        """Start with the `first` phase, if it has any steps. The `second` is made from the rules of the first."""
        self._engine = first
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
        return self._record(engine.advance(n_steps, min_count))

    def apply(self, rules: Array) -> Array:
        """Take the given steps. A replayed step states its phase, and a forced one takes the phase that is due."""
        if "phase" not in (rules.dtype.names or ()):
            return self._record(self._due_engine().apply(rules))
        if rules["phase"][0] > self._phase:
            self._widen()
        own = rules_of(rules[rules["phase"] == self._phase])
        return self._record(self._engine.apply(own) if self._engine else own[:0])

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
            was_early = len(self._word_rules) < self._n_planned  # A ban may have ended the first phase.
            if self._n_wide_steps < 0 or (was_early and self._n_wide_steps == 0):
                return False
        return self._engine is None or self._engine.retreat(n_steps)

    def _due_engine(self) -> Engine:
        """Return the engine of the phase that the next step belongs to."""
        if self._engine is None:
            return self._widen()
        if self._phase == 1:
            return self._engine
        if len(self._word_rules) < self._n_planned and (self._engine.best(1)["count"] >= self._min_count).any():
            return self._engine
        return self._widen()

    def _widen(self) -> Engine:
        self._engine = None  # Free its memory first.
        self._engine = self._second(self._word_rules)
        self._phase = 1
        for ban in self._bans:
            self._engine.ban(*ban)
        return self._engine

    def _record(self, taken: Array) -> Array:
        """Note the steps that were taken, and return them marked with their phase."""
        if self._phase == 0:
            self._word_rules = np.concatenate([self._word_rules, rules_of(taken)])
        else:
            self._n_wide_steps += len(taken)
        steps = as_steps(taken)
        steps["phase"] = self._phase
        return steps


def _digit_rule(pipeline: Pipeline) -> str:
    """Find the rule under which the wide split cuts a number of any length as the pipeline's own split does."""
    expected = _number_shapes(piece.decode() for piece in pipeline.pieces([_NUMBERS.encode()]).segments())
    for rule in _DIGIT_RULES:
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
    runs = (run for piece in pieces for run in regex.findall(r"(\D?)(\d+)", piece))
    return [(len(digits), bool(before)) for before, digits in runs]


def _wide_pipeline(start: Definition, digits: str) -> Pipeline:
    """Return the pipeline of the second phase: that of the first with the wide split, and whatever writes spaces."""
    alphabet = start.vocabulary.alphabet
    if alphabet.has_affixes:
        raise ValueError("this base marks where words begin or end, so its tokens cannot span words")
    pattern = f"{digits}|{_OTHERS}"
    if alphabet.space_mark:
        pattern = f"{digits}|{_OTHERS_WITH_MARK}".replace(" ", "▁").replace("▁", regex.escape(alphabet.space_mark))
    wide = start.pipeline.split_by(PreTokenizer.of(regex.compile(pattern)))
    if not (alphabet.is_byte_level or alphabet.byte_fallback):
        dropped = _surviving_spaces(wide) - _surviving_spaces(start.pipeline)
        if any(space.encode() not in start.vocabulary.ids for space in dropped):
            raise ValueError("this base drops white space and has no token for it, so its tokens cannot span words")
    return wide


def _surviving_spaces(pipeline: Pipeline) -> set[str]:
    return set(pipeline.pieces([b"a b\nc\td"]).data.tobytes().decode()) & set(" \n\t")


def _two_phases(settings: Settings, n_word_merges: int, n_merges: int) -> tuple[Phase, Phase]:
    size = settings["superwords_from"]
    words = Phase("words", n_word_merges, settings)
    return words, Phase("superwords", n_merges - n_word_merges, {}, size if type(size) is int else None)


def restore_run(saved: Mapping[str, Any], rules: Array) -> Run | None:
    """Read the saved record of a run that has superwords, and check its splits."""

    def phases_of(settings: Settings, own_rules: Array) -> tuple[Phase, ...]:
        n_word_merges = whole_number("run.n_word_merges", saved["n_word_merges"], 0, len(own_rules))
        return _two_phases(settings, n_word_merges, len(own_rules))

    PreTokenizer.from_json(saved["kept"]["first_split"])
    one_of("run.kept.digits", saved["kept"]["digits"], _DIGIT_RULES)
    return Run.from_json(saved, rules, phases_of)


def with_first_split(pipeline: Pipeline, run: Run) -> Pipeline:
    """Return the pipeline that a run's tokenizers have until its first superword."""
    return replace(pipeline, pre_tokenizer=PreTokenizer.from_json(run.extras["first_split"]))
