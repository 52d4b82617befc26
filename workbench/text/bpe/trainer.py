"""Training byte-level and character-level BPE.

`TextTrainer` checks its arguments and makes a `BPETask`: the tokenizer before any step, the settings, and the counted
corpus. The task makes the engine that takes the steps (engine.py), and the tokenizer that they lead to.

Each variant has a module of its own, which is imported only for a run that asks for it.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self, cast

import workbench
from workbench.core.merges import RULE, STEP, are_same
from workbench.core.run import HoldOut, Phase, Run, Settings, hold_out_of
from workbench.core.task import Engine, Task
from workbench.core.trainer import Trainer
from workbench.support.arrays import Array
from workbench.support.checks import INHERITED, one_of, whole_number
from workbench.support.limits import MAX_COUNT, MAX_VOCAB_ATOMS
from workbench.support.messages import Setting, warn
from workbench.support.utf8 import utf8
from workbench.text.bpe.engine import CountedCorpus, InitialTokens, Trainable, count_corpus, given_counts
from workbench.text.bpe.tokenizer import BPETokenizer, later_tokens_of, restore_tokenizer
from workbench.text.corpus.text_corpus import Documents, TextCorpus
from workbench.text.counts.counting import count_words
from workbench.text.counts.piece_counts import PieceCounts
from workbench.text.definition import Definition
from workbench.text.pipeline.added_tokens import AddedToken, SpecialTokensLike, parse_special_tokens
from workbench.text.pipeline.normalizers import NormalizerLike, parse_normalizer
from workbench.text.pipeline.pipeline import Pipeline
from workbench.text.pipeline.pre_tokenizers import PreTokenizer, SplitLike
from workbench.text.vocabulary import BYTE_TOKENS, TextVocabulary, bytes_only

if TYPE_CHECKING:
    from workbench.text.bpe.balance import Parallel
    from workbench.text.bpe.special_ids import LaterTokens

_TIES = ("lowest-ids", "huggingface", "greatest-bytes")


class TextTrainer(Trainer[BPETokenizer]):
    """Trains BPE on a corpus, on `PieceCounts`, or on words given to `add_words`.

    `unit` ("byte" or "char"), `split` ("gpt2"), `normalizer` (None, or such as "nfc") and `special_tokens` default
    to those of the counts or of `base`. Special tokens follow the last token, unless a map states their ids.
    With `base`, training extends that tokenizer: its ids stay, new tokens follow them, and `merges`
    and `rewind` speak of the new steps alone. `ties` is "lowest-ids", "huggingface" or "greatest-bytes".
    Training stops below `min_frequency`, and passes over tokens longer than `max_token_bytes`.

    Over the corpus's groups: `weights` multiplies the counts of those that it names, and under a `temperature` a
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
        if base is None:
            start = _start_from_bytes(corpus, unit, split, special_tokens, normalizer)
        elif isinstance(base, BPETokenizer):
            from workbench.text.bpe.extending import start_from

            start = start_from(base.encoder.definition, unit, split, special_tokens, normalizer)
        else:
            raise TypeError(f"base must be a byte-level or character-level BPE tokenizer, not {base!r:.80}")
        balance_setting, parallel = None, None
        if balance is not None:
            from workbench.text.bpe.balance import parse_balance

            balance_setting, parallel = parse_balance(balance)
        settings = _checked_settings(
            ties,
            min_frequency,
            max_token_bytes,
            weights=weights,
            temperature=temperature,
            balance=balance_setting,
            superwords_from=superwords_from,
            superwords_sample=superwords_sample,
        )
        super().__init__(_new_task(start, base is not None, settings, corpus, parallel))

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
            if task.counted.groups or task.has_superwords:
                raise ValueError("words have no group and no running text; put them in the corpus instead")
            counted = CountedCorpus(task.counted.pieces + count_words(checked, task.start.pipeline))
            self.run_history.change_task(replace(task, counted=counted).with_needed_bytes())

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
        self.run_history.change_task(replace(self._task, counted=replace(self._task.counted, text=state["text"])))

    @property
    def _task(self) -> "BPETask":
        return cast(BPETask, self.run_history.task)


@dataclass(eq=False, repr=False)
class BPETask(Task[BPETokenizer]):
    """A BPE run's start, settings and counts, from which its engines and tokenizers are made."""

    start: Definition  # the tokenizer before any step, without the `later` tokens
    extends: bool  # Otherwise it starts from the 256 bytes.
    settings: Settings
    counted: CountedCorpus
    extras: Mapping[str, Any]  # what the variants store with the run
    hold_out: HoldOut | None = None
    later: "LaterTokens | None" = None  # the special tokens that were added after the run began

    def __post_init__(self) -> None:
        self.min_count = self.settings["min_frequency"] or 1
        self.n_base_merges = len(self.start.vocabulary.rules) if self.extends else None
        self.has_superwords = "superwords_from" in self.settings
        self.groups = tuple(self.counted.groups) if "balance" in self.settings else ()
        self.step_type = STEP if self.has_superwords or self.groups else RULE
        self._mix = None
        if self.counted.groups:
            from workbench.text.bpe.balance import fit_to_groups

            self._mix = fit_to_groups(self.settings, self.counted.groups)
        self._pipelines = _pipelines(self.start, self.settings, self.extras)
        self._last_built = self.start.vocabulary
        self._lay_out_ids()

    def _lay_out_ids(self) -> None:
        """Work out the engine's first new id, the ids that it must pass over, and the size before any step."""
        vocabulary = self.start.vocabulary
        if self.extends:
            self._first_id = size = vocabulary.size
            skipped = []
        else:
            self._first_id = len(BYTE_TOKENS)
            size = self._first_id + len(vocabulary.added)
            skipped = [id for text, id in vocabulary.added.items() if text not in vocabulary.trailing]
        self._n_word_steps = max(self.settings.get("superwords_from", 0) - size, 0)  # Later tokens do not move it.
        if self.later:
            size += self.later.n_new_ids(self._first_id)
            skipped += [id for id in self.later.fixed_ids.values() if id >= self._first_id]
        self.initial_vocab_size = size
        self._skipped_ids = sorted(skipped)

    @classmethod
    def make_trainer(cls, scheme: str, corpus: Any, planned_vocab_size: int | None, **settings: Any) -> TextTrainer:
        return TextTrainer(corpus, unit=scheme, **settings)

    restore = staticmethod(restore_tokenizer)

    @classmethod
    def resume(cls, tokenizer: BPETokenizer, run: Run, corpus: Trainable, **unsaved: Any) -> TextTrainer:
        later = later_tokens_of(tokenizer.encoder.definition, run)
        start = tokenizer.truncate(run.first_rank).encoder.definition
        start = later.taken_from(start) if later else start
        settings = _checked_settings(**run.settings)
        counted = _grouped_as(run, count_corpus(corpus, start.pipeline, settings))
        extras = run.kept
        if "balance" in settings and counted.fingerprint == run.fingerprint:  # A wrong corpus is to be mended first.
            from workbench.text.bpe.balance import with_parallel

            extras = with_parallel(run, unsaved.get("balance"), _pipelines(start, settings, extras), counted.groups)
        trainer = TextTrainer(cls(start, run.n_base_merges is not None, settings, counted, extras, run.hold_out, later))
        trainer.run_history.take_over(tokenizer.vocabulary.rules, run)
        return trainer

    def new_engine(self) -> Engine:
        _refuse_empty(self.counted)
        if self.has_superwords:
            from workbench.text.bpe.superwords import TwoPhases

            engine: Engine = TwoPhases(self._word_engine, self._wide_engine, self._n_word_steps, self.min_count)
        else:
            engine = self._word_engine()
        if self._skipped_ids:
            from workbench.text.bpe.special_ids import SkippingIds

            return SkippingIds(engine, self._skipped_ids)
        return engine

    def _word_engine(self) -> Engine:
        """Make the engine of the first phase, which most runs never leave."""
        weighted = self.counted.weighted(self._mix)
        tokens = InitialTokens(self._engine_start, self.extends, self.settings, characters_from=weighted)
        if self.groups:
            from workbench.text.bpe.balance import parity_engine

            return parity_engine(tokens, self.counted.groups, self._parallel(phase=0))
        return tokens.pair_engine([weighted], len(weighted.data), self._mix)

    def _wide_engine(self, word_rules: Array) -> Engine:
        from workbench.text.bpe.superwords import wide_engine

        base = Definition(self.start.scheme, self._engine_start.vocabulary.grown(word_rules), self._pipelines[1])
        return wide_engine(base, self.extends, self.settings, self.counted, self._mix, self._parallel(phase=1))

    @property
    def _engine_start(self) -> Definition:
        """The start as the engine numbers it. Unless it extends a base, each byte is its own id."""
        return self.start if self.extends else replace(self.start, vocabulary=bytes_only())

    def _parallel(self, phase: int) -> "Parallel":
        return self.extras["parallel"][phase] if "parallel" in self.extras else None

    def build(self, rules: Array, run: Run) -> BPETokenizer:
        pipeline = self._pipelines[-1] if run.phases[-1].n_merges else self.start.pipeline
        definition = Definition(self.start.scheme, self._vocabulary_after(rules), pipeline)
        return BPETokenizer(self.later.put_into(definition) if self.later else definition, run)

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
        if not self.has_superwords:
            return super().phases(rules)
        from workbench.text.bpe.superwords import two_phases

        return two_phases(self.settings, int((rules["phase"] == 0).sum()), len(rules))

    def last_id(self, n_merges: int) -> int:
        id = self._first_id + n_merges - 1
        for skipped in self._skipped_ids:
            if skipped <= id:
                id += 1
        return id

    @property
    def kept(self) -> Mapping[str, Any]:  # TEMPORARY, until `Task.kept` is the plain attribute `extras`
        return self.extras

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
        return self.counted.text if self.has_superwords else self.counted.groups or self.counted.pieces

    def _hash_corpus(self) -> str:
        return self.counted.fingerprint

    def turning_at(self, vocab_size: int) -> "BPETask":
        """Return the same task with another `superwords_from`."""
        return replace(self, settings={**self.settings, "superwords_from": vocab_size})

    def with_needed_bytes(self) -> "BPETask":
        """Return the task with any bytes that its corpus needs and its base lacks."""
        if not self.extends:
            return self
        from workbench.text.bpe.extending import with_needed_bytes

        return replace(self, start=with_needed_bytes(self.start, self.counted.pieces.counted))


def _start_from_bytes(
    corpus: Trainable, unit: str, split: SplitLike, special_tokens: SpecialTokensLike, normalizer: NormalizerLike
) -> Definition:
    """Make the tokenizer that has no merges. What the caller leaves open is taken from any counts."""
    counts = given_counts(corpus)
    inherited = counts[0].counted.pipeline if counts else Pipeline.of("gpt2")
    if special_tokens is INHERITED:
        special_tokens = [token.text for token in inherited.added]
    asked = parse_special_tokens(special_tokens)
    pipeline = Pipeline(
        pre_tokenizer=inherited.pre_tokenizer if split is INHERITED else PreTokenizer.of(split),
        added=tuple(map(AddedToken, asked.texts)),
        roles=asked.roles,
        normalizers=inherited.normalizers if normalizer is INHERITED else parse_normalizer(normalizer),
    )
    scheme = "byte" if unit is INHERITED else one_of(Setting("unit"), unit, ("byte", "char"))
    return Definition(scheme, bytes_only(asked.texts, asked.ids), pipeline)


def _new_task(
    start: Definition, extends: bool, settings: Settings, corpus: Trainable, parallel: TextCorpus | None
) -> BPETask:
    """Count the corpus and make the task. Whatever can be refused without the counts is refused before."""
    extras: dict[str, Any] = {}
    if "superwords_from" in settings:
        from workbench.text.bpe import superwords

        extras |= superwords.describe_splits(start)
        if isinstance(corpus, TextCorpus):
            superwords.check_memory(corpus.contents.size, settings)
    pipelines = _pipelines(start, settings, extras)
    if parallel is not None:
        from workbench.text.bpe import balance

        balance.check_parallel(parallel)

    counted = count_corpus(corpus, start.pipeline, settings)
    if corpus is not None:
        _refuse_empty(counted)

    if parallel is not None:
        extras["parallel"] = balance.count_parallel(parallel, pipelines, counted.groups)
    task = BPETask(start, extends, settings, counted, extras, hold_out_of(corpus))
    if task.has_superwords:
        superwords.check_memory(counted.pieces.n_bytes, settings)
        superwords.check_transition(settings, task.initial_vocab_size)
    return task.with_needed_bytes()


def _refuse_empty(counted: CountedCorpus) -> None:
    if len(counted.pieces) == 0:
        raise ValueError("the corpus is empty: there is no text to train on, apart from any special tokens")


def _checked_settings(
    ties: str = "lowest-ids",
    min_frequency: int | None = None,
    max_token_bytes: int | None = None,
    *,
    weights: object = None,
    temperature: object = None,
    balance: object = None,
    superwords_from: object = None,
    superwords_sample: object = None,
) -> Settings:
    """Check the settings of a caller or of a saved run. Those of a variant are left out unless they are given."""
    if max_token_bytes is not None:
        max_token_bytes = whole_number(Setting("max_token_bytes"), max_token_bytes, 1, MAX_VOCAB_ATOMS)
    if min_frequency is not None:
        min_frequency = whole_number(Setting("min_frequency"), min_frequency, 0, MAX_COUNT)
    ties = one_of(Setting("ties"), ties, _TIES)
    settings: dict[str, Any] = {"ties": ties, "min_frequency": min_frequency, "max_token_bytes": max_token_bytes}
    if weights is not None or temperature is not None or balance is not None:
        from workbench.text.bpe.balance import checked_group_settings

        settings |= checked_group_settings(weights, temperature, balance)
    if superwords_from is not None or superwords_sample is not None:
        from workbench.text.bpe.superwords import checked_superword_settings

        settings |= checked_superword_settings(superwords_from, superwords_sample)
    return settings


def _pipelines(start: Definition, settings: Settings, extras: Mapping[str, Any]) -> list[Pipeline]:
    """Return the pipeline of each phase."""
    if "superwords_from" not in settings:
        return [start.pipeline]
    from workbench.text.bpe.superwords import wide_pipeline

    return [start.pipeline, wide_pipeline(start, extras["digits"])]


def _grouped_as(run: Run, counted: CountedCorpus) -> CountedCorpus:
    """Give a corpus's groups the names that a run has for them, and its order, which breaks ties."""
    if counted.text is not None and counted.groups and counted.fingerprint != run.fingerprint:
        from workbench.text.upgrade import former_group_names

        counted = counted.renamed(former_group_names(run, counted.text))
    if run.groups and counted.groups.keys() == set(run.groups):
        return replace(counted, groups={name: counted.groups[name] for name in run.groups})
    return counted


def restore_trainer(tokenizer: BPETokenizer, corpus: Trainable, parallel: "list[Parallel] | None") -> TextTrainer:
    """Resume a pickled trainer. The pickle holds the counts of any parallel text beside the tokenizer."""
    run = cast(Run, tokenizer.run)
    if parallel:
        run = replace(run, kept={**run.kept, "parallel": parallel})
    return BPETask.resume(tokenizer, run, corpus)
