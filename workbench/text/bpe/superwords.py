"""SuperBPE (Liu et al., 2025): a second phase, under a split so wide that tokens may span words.

The second phase is an extension of the first, on the corpus as the wide split cuts it. A run stores the "first_split",
which its tokenizer no longer has, and the wide split's rule for "digits".
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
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
from workbench.text.bpe.balance import PARALLEL, Parallel, parity_engine
from workbench.text.bpe.engine import CountedCorpus, Groups, InitialTokens, count_corpus
from workbench.text.corpus.text_corpus import TextCorpus
from workbench.text.counts.counting import count_groups, count_in_parts
from workbench.text.definition import Definition
from workbench.text.pieces.mixing import Mix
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


def checked_superword_settings(superwords_from: object, superwords_sample: object) -> dict[str, int]:
    """Check the size at which the second phase begins, and the size in bytes of any sample for it."""
    if superwords_from is None:
        reason = " is for the second phase, so it needs "
        raise InputError(Setting("superwords_sample"), reason, Setting("superwords_from"))
    settings = {"superwords_from": whole_number(Setting("superwords_from"), superwords_from, 0, MAX_VOCAB_SIZE)}
    if superwords_sample is not None:
        settings["superwords_sample"] = whole_number(Setting("superwords_sample"), superwords_sample, 1, MAX_COUNT)
    return settings


def describe_splits(start: Definition) -> dict[str, Any]:
    """Return what a run that starts from this tokenizer stores about its two splits."""
    return {"first_split": start.pipeline.pre_tokenizer.to_json(), "digits": _digit_rule(start.pipeline)}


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


def wide_pipeline(start: Definition, digits: str) -> Pipeline:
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


def check_memory(n_bytes: int, settings: Settings) -> None:
    """Refuse, before any training, a corpus whose second phase would not fit in memory."""
    n_bytes = min(n_bytes, settings.get("superwords_sample", n_bytes))
    available = available_bytes()
    most = min(available // _MEMORY_PER_BYTE, _MAX_BYTES)
    if n_bytes > most:
        advised = int(float(f"{0.8 * most:.1g}"))  # a number with one significant digit
        raise InputError(
            f"superwords from {n_bytes / 1e9:,.2f} GB of text would not fit: they take up to {_MEMORY_PER_BYTE} bytes "
            f"of memory for each, {available / 1e9:,.1f} GB are free, and the limit is {_MAX_BYTES / 1e9:g} GB of "
            "text. Give that phase a sample, with ",
            Setting("superwords_sample", advised, in_python=f"superwords_sample={advised:_}"),
        )


def check_transition(settings: Settings, initial_size: int) -> None:
    if settings["superwords_from"] < initial_size:
        raise InputError(
            Setting("superwords_from"),
            f" is a vocabulary size, and {settings['superwords_from']:,} is below the size at the start; "
            f"ask for at least {initial_size:,}",
        )


def two_phases(settings: Settings, n_word_merges: int, n_merges: int) -> tuple[Phase, Phase]:
    size = settings["superwords_from"]
    words = Phase("words", n_word_merges, settings)
    return words, Phase("superwords", n_merges - n_word_merges, {}, size if type(size) is int else None)


def restore_run(saved: Mapping[str, Any], rules: Array) -> Run | None:
    """Read the saved record of a run that has superwords, and check its splits."""

    def phases_of(settings: Settings, own_rules: Array) -> tuple[Phase, ...]:
        n_word_merges = whole_number("run.n_word_merges", saved["n_word_merges"], 0, len(own_rules))
        return two_phases(settings, n_word_merges, len(own_rules))

    PreTokenizer.from_json(saved["kept"]["first_split"])
    one_of("run.kept.digits", saved["kept"]["digits"], _DIGIT_RULES)
    return Run.from_json(saved, rules, phases_of)


def with_first_split(pipeline: Pipeline, run: Run) -> Pipeline:
    """Return the pipeline that a run's tokenizers have until its first superword."""
    return replace(pipeline, pre_tokenizer=PreTokenizer.from_json(run.kept["first_split"]))


def wide_engine(
    base: Definition, extends: bool, settings: Settings, corpus: CountedCorpus, mix: Mix | None, parallel: Parallel
) -> Engine:
    """Make the engine of the second phase, which reads the text again and holds only its tokens.

    The `base` has the tokens of the first phase, and the wide split.
    """
    whole = corpus.text
    assert whole is not None  # `count_corpus` refuses counts in its place.
    n_bytes = corpus.pieces.n_bytes
    budget = min(settings.get("superwords_sample", n_bytes), n_bytes)
    sample = whole if budget == n_bytes else whole.hold_out(budget / n_bytes, keep_repeats=True)[1]
    characters = corpus
    if sample is not whole and base.scheme == "char":  # Characters compete with pairs that only the sample counts.
        characters = count_corpus(sample, corpus.pieces.counted.pipeline, settings).renamed(corpus.aliases)
    tokens = InitialTokens(base, extends, settings, characters.weighted(mix))

    if "balance" in settings:
        if settings["balance"] == PARALLEL and parallel is None and sample is not whole:
            parallel = _count_groups(whole, base.pipeline, corpus)  # A sample of a parallel text need not be parallel.
        return parity_engine(tokens, _count_groups(sample, base.pipeline, corpus), parallel)
    multipliers = {} if mix is None else {corpus.name_in_text(name): n for name, n in mix.multipliers.items()}
    parts = count_in_parts(sample.contents, base.pipeline, multipliers, n_bytes if sample is whole else None)
    return tokens.pair_engine(parts, budget, mix)


def _count_groups(text: TextCorpus, wide: Pipeline, corpus: CountedCorpus) -> Groups:
    """Count the groups of the corpus's text, or of a sample of it, under the names and in the order of the run."""
    counted = count_groups(text.contents, wide)
    if lacking := [name for name in corpus.groups if corpus.name_in_text(name) not in counted]:
        raise InputError(f"the sample has nothing of the group {lacking[0]!r}; raise ", Setting("superwords_sample"))
    return {name: counted[corpus.name_in_text(name)] for name in corpus.groups}


class TwoPhases:
    """An engine that goes over to the wide split after so many steps, or sooner if it has no step left."""

    def __init__(self, first: Callable[[], Engine], second: Callable[[Array], Engine], n_planned: int, min_count: int):
        """Start the engine of the `first` phase. That of the `second` is made from the rules of the first."""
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
