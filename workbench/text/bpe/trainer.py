"""Training byte-level and character-level BPE.

`TextTrainer` makes a `BPETask`: the tokenizer before any step, the checked settings, and the counted corpus. The task
sets up the engine that takes the steps, and builds the tokenizer that they lead to.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any, ClassVar, Self, cast

import workbench
from workbench.core.merges import RULE, STEP, are_same
from workbench.core.run import HoldOut, Phase, Run, Settings, hold_out_of
from workbench.core.task import Engine, Task
from workbench.core.trainer import Trainer
from workbench.support.arrays import Array
from workbench.support.checks import INHERITED, one_of, whole_number
from workbench.support.limits import MAX_COUNT, MAX_VOCAB_ATOMS, MAX_VOCAB_SIZE
from workbench.support.messages import InputError, Setting, warn
from workbench.support.utf8 import utf8
from workbench.text.bpe.counted_corpus import (
    CountedCorpus,
    Trainable,
    count_by_group,
    count_corpus,
    given_counts,
    refuse_empty,
)
from workbench.text.bpe.engine_setup import word_engine
from workbench.text.bpe.extending import start_from, with_needed_bytes
from workbench.text.bpe.saved_run import PARALLEL, two_phases
from workbench.text.bpe.special_tokens import LaterTokens, SkippingIds
from workbench.text.bpe.superwords import TwoPhases, check_memory, digit_rule, wide_pipeline
from workbench.text.bpe.ties import TIES
from workbench.text.bpe.tokenizer import UNITS, BPETokenizer, restore_tokenizer
from workbench.text.corpus.text_corpus import Documents, TextCorpus, as_corpus
from workbench.text.counts.counting import count_words
from workbench.text.counts.piece_counts import PieceCounts
from workbench.text.counts.weights import checked_by_group, checked_number
from workbench.text.definition import Definition
from workbench.text.pipeline.added_tokens import SpecialTokensLike, parse_special_tokens
from workbench.text.pipeline.normalizers import NormalizerLike
from workbench.text.pipeline.pipeline import Pipeline
from workbench.text.pipeline.pre_tokenizers import SplitLike
from workbench.text.vocabulary import BYTE_TOKENS, TextVocabulary, bytes_only

_MAX_TEMPERATURE = 10


class TextTrainer(Trainer[BPETokenizer]):
    """A trainer of BPE, on a corpus, on `PieceCounts`, or on words given to `add_words`.

    `unit` ("byte" or "char"), `split` ("gpt2"), `normalizer` (None, or such as "nfc") and `special_tokens` default
    to those of the counts or of `base`. Special tokens follow the last token, unless a map states their ids.
    With `base`, training extends that tokenizer: its ids stay, new tokens follow them, and `merges`
    and `rewind` speak of the new steps alone. `ties` is "lowest-ids", "huggingface" or "greatest-bytes".
    Training stops below `min_frequency`, and passes over tokens longer than `max_token_bytes`.

    `weights` multiplies the counts of the corpus's groups that it names, and under a `temperature` a
    group's share is its size to that power. With `balance`, a parallel corpus or a compression ratio for each group,
    every step serves the group that is worst off. From the size `superwords_from` on, tokens may span words;
    `superwords_sample` limits that phase to about so many bytes of the corpus.

    >>> trainer = wb.TextTrainer(["low lower lowest"], special_tokens=["<e>"])
    >>> trainer.train(vocab_size=259).tokenizer().tokenize("slow<e>")
    ['s', 'low', '<e>']
    """

    def __init__(
        self,
        corpus: "Trainable | BPETask" = None,
        *,
        unit: str = INHERITED,
        split: SplitLike = INHERITED,
        special_tokens: SpecialTokensLike = INHERITED,
        normalizer: NormalizerLike = INHERITED,
        ties: str = "lowest-ids",
        min_frequency: int | None = None,
        max_token_bytes: int | None = None,
        base: BPETokenizer | None = None,
        weights: Mapping[str, float] | None = None,
        temperature: float | None = None,
        balance: TextCorpus | Documents | Mapping[str, float] | None = None,
        superwords_from: int | None = None,
        superwords_sample: int | None = None,
    ) -> None:
        if isinstance(corpus, BPETask):  # A resumed run brings its task.
            super().__init__(corpus)
            return
        task = BPETask.of(
            corpus,
            unit=unit,
            split=split,
            special_tokens=special_tokens,
            normalizer=normalizer,
            base=base,
            ties=ties,
            min_frequency=min_frequency,
            max_token_bytes=max_token_bytes,
            weights=weights,
            temperature=temperature,
            balance=balance,
            superwords_from=superwords_from,
            superwords_sample=superwords_sample,
        )
        super().__init__(task)

    def add_words(self, words: Mapping[str, int] | Iterable[tuple[str, int]]) -> None:
        """Add pieces with their counts, before the first step. Each must be one piece under the split.

        >>> trainer = wb.TextTrainer()
        >>> trainer.add_words({"low": 5, "lower": 2})
        >>> trainer.step().count
        7
        """
        checked = []
        for word, count in words.items() if isinstance(words, Mapping) else words:
            valid_word = utf8(word).decode().encode()
            checked.append((valid_word, whole_number(f"the count of {word!r:.40}", count, 0, MAX_COUNT)))
        with self.run_history.lock:
            if self.n_merges:
                raise ValueError("words can be added only before the first step; call rewind(0) first")
            task = self._task
            if task.counted.groups or task.wide:
                raise ValueError("words have no group and no running text; put them in the corpus instead")
            counted = CountedCorpus(task.counted.pieces + count_words(checked, task.start.pipeline))
            start = with_needed_bytes(task.start, counted.pieces)
            self.run_history.change_task(replace(task, start=start, counted=counted))

    def train(self, vocab_size: int) -> Self:
        """Step until there are this many tokens, special ones included. Warns if it has to stop short.

        It also warns if a special token's stated id lies beyond them, which makes the tokenizer larger.

        >>> wb.TextTrainer(wb.load_sample()).train(300).n_merges
        44
        """
        super().train(vocab_size)
        for text, id in self._task.start.vocabulary.added.items():
            if id >= self.vocab_size:
                warn(f"{text!r:.60} has the stated id {id:,}, so the tokenizer is larger than {self.vocab_size:,} ids")
                break
        return self

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle the run with its counts, those of any parallel text, and the corpus, which the panel shows."""
        with self.run_history.lock:
            task = self._task
            arguments = ("text_trainer", self.tokenizer(), task.prepared, task.extras.get("parallel"))
            return workbench.unpickle, arguments, {"stop_reason": self.stop_reason, "text": task.counted.text}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.stop_reason = state["stop_reason"]
        self._task.counted.text = state["text"]

    @property
    def _task(self) -> "BPETask":
        return cast(BPETask, self.run_history.task)


@dataclass(eq=False, repr=False)
class BPETask(Task[BPETokenizer]):
    """A BPE run's start, settings and counts, from which its engines and tokenizers are made.

    A subclass that states its `unit` and has a row in the table of schemes is a new scheme. It overrides `new_engine`.
    """

    unit: ClassVar[str | None] = None  # None stands for the name of the scheme.

    start: Definition  # the tokenizer before any step, without the `later` tokens
    extends: bool  # Otherwise it starts from the 256 bytes.
    settings: Settings
    counted: CountedCorpus
    later: LaterTokens
    wide: Pipeline | None  # the pipeline of the second phase, if the run has superwords
    digits: str | None  # that pipeline's rule for digits
    hold_out: HoldOut | None = None

    def __post_init__(self) -> None:
        vocabulary = self.start.vocabulary
        self.min_count = self.settings["min_frequency"] or 1
        self.groups = tuple(self.counted.groups) if "balance" in self.settings else ()
        self.step_type = STEP if self.wide or self.groups else RULE
        self._last_built = vocabulary
        if self.extends:
            self.n_base_merges = len(vocabulary.rules)
            self._first_id = size = vocabulary.size
            stated_ids = []
        else:
            self._first_id = len(BYTE_TOKENS)
            size = self._first_id + len(vocabulary.added)
            stated_ids = [id for text, id in vocabulary.added.items() if text not in vocabulary.trailing]
        later_ids = [id for id in self.later.fixed_ids.values() if id >= self._first_id]
        self._skipped_ids = sorted(stated_ids + later_ids)  # The engine must pass over these.
        self._size_at_start = size  # Later tokens must not move the transition to superwords.
        self.initial_vocab_size = size + len(later_ids) + self.later.n_floating_ids

    @classmethod
    def of(
        cls,
        corpus: Trainable,
        *,
        unit: str = INHERITED,
        split: SplitLike = INHERITED,
        special_tokens: SpecialTokensLike = INHERITED,
        normalizer: NormalizerLike = INHERITED,
        base: object = None,
        balance: object = None,
        **given: Any,
    ) -> Self:
        """Make the task of a new run from the arguments of `TextTrainer`."""
        balance, parallel = _parse_balance(balance)
        settings = _checked_settings({"ties": TIES[0], "balance": balance, **given})
        start = _start(corpus, base, unit, split, special_tokens, normalizer)
        transition = settings.get("superwords_from")
        if transition is not None and isinstance(corpus, TextCorpus) and not corpus.sieves and corpus.group is None:
            check_memory(corpus.size, settings)  # The size of whole sources is known roughly before they are read.
        task = cls._from_corpus(corpus, parallel, start, base is not None, settings, LaterTokens(start, None))
        if corpus is not None:
            refuse_empty(task.counted.pieces)
        if transition is not None:
            check_memory(task.counted.pieces.n_bytes, settings)
            if transition < task.initial_vocab_size:
                raise InputError(
                    Setting("superwords_from"),
                    f" is a vocabulary size, and {transition:,} is below the size at the start; "
                    f"ask for at least {task.initial_vocab_size:,}",
                )
        return replace(task, start=with_needed_bytes(start, task.counted.pieces))

    @classmethod
    def make_trainer(cls, scheme: str, corpus: Any, planned_vocab_size: int | None, **settings: Any) -> TextTrainer:
        task = cls.of(corpus, unit=cls.unit or scheme, **settings)
        return TextTrainer(replace(task, start=replace(task.start, scheme=scheme, stated_unit=cls.unit)))

    restore = staticmethod(restore_tokenizer)

    @classmethod
    def resume(cls, tokenizer: BPETokenizer, run: Run, corpus: Trainable, **unsaved: Any) -> TextTrainer:
        balance, parallel = _parse_balance(unsaved.get("balance"))
        if balance not in (None, run.settings.get("balance")):
            raise InputError("this run has ", Setting("balance", run.settings["balance"]), ", and cannot take another")
        later = LaterTokens(tokenizer.encoder.definition, run)
        start = later.taken_from(tokenizer.truncate(run.first_rank).encoder.definition)
        settings = _checked_settings(run.settings)
        extends = run.n_base_merges is not None
        trainer = TextTrainer(cls._from_corpus(corpus, parallel, start, extends, settings, later, run))
        trainer.run_history.take_over(tokenizer.vocabulary.rules, run)
        return trainer

    @classmethod
    def _from_corpus(
        cls,
        corpus: Trainable,
        parallel: TextCorpus | None,
        start: Definition,
        extends: bool,
        settings: Settings,
        later: LaterTokens,
        run: Run | None = None,
    ) -> Self:
        """Make the task of a new run, or of a `run` that resumes, by counting the corpus and any parallel one."""
        hold_out = run.hold_out if run else hold_out_of(corpus)
        wide = digits = None
        if "superwords_from" in settings:
            digits = run.extras["digits"] if run else digit_rule(start.pipeline)
            wide = wide_pipeline(start, digits)
            if corpus is None or given_counts(corpus):
                raise ValueError("superwords are learned from running text, so they need the corpus, not its counts")
            corpus = as_corpus(corpus)  # The second phase reads it again.
        if settings.keys().isdisjoint({"weights", "temperature", "balance"}):
            counted = count_corpus(corpus, start.pipeline)
        else:
            pipelines = [start.pipeline, wide] if wide else [start.pipeline]
            counted = count_by_group(corpus, pipelines, settings, parallel, run)
        return cls(start, extends, settings, counted, later, wide, digits, hold_out)

    def new_engine(self) -> Engine:
        refuse_empty(self.counted.pieces)
        # An engine's ids have no gaps, so in a run from atoms each byte is its own id, whatever the special tokens.
        start = self.start if self.extends else replace(self.start, vocabulary=bytes_only())
        settings = {**self.settings, "extends": self.extends}
        if self.wide is None:
            engine = word_engine(start, settings, self.counted)
        else:
            n_planned = max(self.settings["superwords_from"] - self._size_at_start, 0)
            engine = TwoPhases(start, settings, self.counted, self.wide, n_planned)
        return SkippingIds(engine, self._skipped_ids) if self._skipped_ids else engine

    def build(self, rules: Array, run: Run) -> BPETokenizer:
        pipeline = self.wide if self.wide and run.phases[-1].n_merges else self.start.pipeline
        definition = replace(self.start, vocabulary=self._vocabulary_after(rules), pipeline=pipeline)
        return BPETokenizer(self.later.put_into(definition), run)

    def _vocabulary_after(self, rules: Array) -> TextVocabulary:
        """Grow the vocabulary from the last one if these steps go on from that, as they do while a run is watched."""
        known = self._last_built
        n_base = len(self.start.vocabulary.rules)
        n_known = len(known.rules) - n_base
        if not are_same(known.rules[n_base:], rules[:n_known]):
            known, n_known = self.start.vocabulary, 0
        vocabulary = known.grown(rules[n_known:])
        self._last_built = vocabulary
        return vocabulary

    def phases(self, rules: Array) -> tuple[Phase, ...]:
        if self.wide is None:
            return super().phases(rules)
        return two_phases(self.settings, int((rules["phase"] == 0).sum()), len(rules))

    def last_id(self, n_merges: int) -> int:
        id = self._first_id + n_merges - 1
        for skipped in self._skipped_ids:
            if skipped <= id:
                id += 1
        return id

    @property
    def extras(self) -> Mapping[str, Any]:
        extras: dict[str, Any] = {}
        if self.wide:
            extras |= {"first_split": self.start.pipeline.pre_tokenizer.to_json(), "digits": self.digits}
        if self.counted.parallel:
            extras["parallel"] = self.counted.parallel
        if self.later.kinds:
            extras["later_tokens"] = self.later.kinds
        return extras

    @property
    def base_rules(self) -> Array:
        return self.start.vocabulary.rules

    @property
    def corpus(self) -> TextCorpus | PieceCounts | None:
        if self.counted.text is not None:
            return self.counted.text
        return self.counted.pieces if len(self.counted.pieces) else None

    @property
    def prepared(self) -> object:
        return self.counted.text if self.wide else self.counted.groups or self.counted.pieces

    def _hash_corpus(self) -> str:
        return self.counted.fingerprint

    def turning_at(self, vocab_size: int) -> "BPETask":
        """Return the same task with another `superwords_from`."""
        return replace(self, settings={**self.settings, "superwords_from": vocab_size})


def _start(
    corpus: Trainable,
    base: object,
    unit: str,
    split: SplitLike,
    special_tokens: SpecialTokensLike,
    normalizer: NormalizerLike,
) -> Definition:
    """Make the tokenizer before any step. What the caller leaves open is taken from the base, or from any counts."""
    if base is not None:
        if not isinstance(base, BPETokenizer):
            raise TypeError(f"base must be a byte-level or character-level BPE tokenizer, not {base!r:.80}")
        return start_from(base.encoder.definition, unit, split, special_tokens, normalizer)
    counts = given_counts(corpus)
    inherited = counts[0].pipeline if counts else Pipeline.of("gpt2")
    if special_tokens is INHERITED:
        special_tokens = [token.text for token in inherited.added]
    split = inherited.pre_tokenizer if split is INHERITED else split
    normalizer = inherited.normalizers if normalizer is INHERITED else normalizer
    asked = parse_special_tokens(special_tokens)
    pipeline = replace(Pipeline.of(split, asked.texts, normalizer), roles=asked.roles)
    scheme = "byte" if unit is INHERITED else one_of(Setting("unit"), unit, UNITS)
    return Definition(scheme, bytes_only(asked.texts, asked.ids), pipeline)


def _parse_balance(balance: object) -> tuple[object, TextCorpus | None]:
    """Divide a caller's `balance` into the run's setting and its parallel corpus, if it is one."""
    is_ratios = isinstance(balance, Mapping) and all(isinstance(value, Real) for value in balance.values())
    return (balance, None) if balance is None or is_ratios else (PARALLEL, as_corpus(balance))


def _checked_settings(given: Settings) -> Settings:
    """Check a caller's settings, or a saved run's. Those that only some runs have are left out where they are None."""
    ties = one_of(Setting("ties"), given.get("ties"), TIES)
    settings: dict[str, Any] = {"ties": ties, "min_frequency": None, "max_token_bytes": None}
    for name, check in _CHECKS.items():
        if given.get(name) is not None:
            settings[name] = check(Setting(name), given[name])
    settings |= {name: value for name, value in given.items() if name not in _CHECKS}  # A subclass checks its own.
    if "balance" in settings and settings.keys() & {"weights", "temperature"}:
        reason = " lets each group choose by its own counts, so it takes no "
        raise InputError(Setting("balance"), reason, Setting("weights"), " or ", Setting("temperature"))
    if "superwords_sample" in settings and "superwords_from" not in settings:
        reason = " is for the second phase, so it needs "
        raise InputError(Setting("superwords_sample"), reason, Setting("superwords_from"))
    return settings


def _checked_temperature(name: Setting, value: object) -> float:
    temperature = checked_number(name, value, allows_zero=True)
    if temperature > _MAX_TEMPERATURE:
        raise InputError(name, f" is {temperature:g}, outside 0–{_MAX_TEMPERATURE}")
    return temperature


def _checked_balance(name: Setting, value: object) -> object:
    return value if value == PARALLEL else checked_by_group(name, value, allows_zero=False)


_CHECKS: dict[str, Callable[[Setting, object], object]] = {
    "min_frequency": partial(whole_number, low=0, high=MAX_COUNT),
    "max_token_bytes": partial(whole_number, low=1, high=MAX_VOCAB_ATOMS),
    "weights": partial(checked_by_group, allows_zero=True),
    "temperature": _checked_temperature,
    "balance": _checked_balance,
    "superwords_from": partial(whole_number, low=0, high=MAX_VOCAB_SIZE),
    "superwords_sample": partial(whole_number, low=1, high=MAX_COUNT),
}
