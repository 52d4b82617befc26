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
from workbench.text.bpe.engine import CountedCorpus, Trainable, count_corpus, given_counts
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
    from workbench.text.bpe.superwords import Superwords

_TIES = ("lowest-ids", "huggingface", "greatest-bytes")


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
        settings = _checked_settings(ties, min_frequency, max_token_bytes)
        start = _start(corpus, base, unit, split, special_tokens, normalizer)
        hold_out = hold_out_of(corpus)
        superwords = _superwords(start, superwords_from, superwords_sample)
        if superwords:
            if isinstance(corpus, TextCorpus):  # Its size is known roughly before it is read.
                superwords.check_memory(corpus.size)
            corpus = superwords.running_text(corpus)

        if weights is None and temperature is None and balance is None:
            counted = count_corpus(corpus, start.pipeline)
        else:
            from workbench.text.bpe.balance import count_by_group

            counted = count_by_group(corpus, _pipelines(start, superwords), weights, temperature, balance)
        if corpus is not None:
            counted.refuse_empty()

        task = BPETask(start, base is not None, settings, counted, hold_out, superwords)
        if superwords:
            superwords.check_memory(counted.pieces.n_bytes)
            superwords.check_transition(task.initial_vocab_size)
        super().__init__(task.with_needed_bytes())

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
            if task.counted.settings or task.superwords:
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
            arguments = ("text_trainer", self.tokenizer(), task.prepared, task.counted.extras.get("parallel"))
            return workbench.unpickle, arguments, {"stop_reason": self.stop_reason, "text": task.counted.text}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.stop_reason = state["stop_reason"]
        self._task.counted.text = state["text"]

    @property
    def _task(self) -> "BPETask":
        return cast(BPETask, self.run_history.task)


@dataclass(eq=False, repr=False)
class BPETask(Task[BPETokenizer]):
    """A BPE run's start, settings and counts, from which its engines and tokenizers are made."""

    start: Definition  # the tokenizer before any step, without the `later` tokens
    extends: bool  # Otherwise it starts from the 256 bytes.
    merge_settings: Settings  # `ties`, `min_frequency` and `max_token_bytes`
    counted: CountedCorpus
    hold_out: HoldOut | None = None
    superwords: "Superwords | None" = None
    later: "LaterTokens | None" = None  # the special tokens that were added after the run began

    def __post_init__(self) -> None:
        of_superwords = self.superwords.settings if self.superwords else {}
        self.settings = {**self.merge_settings, **self.counted.settings, **of_superwords}
        self.min_count = self.settings["min_frequency"] or 1
        self.n_base_merges = len(self.start.vocabulary.rules) if self.extends else None
        self.groups = self.counted.balanced_groups
        self.step_type = STEP if self.superwords or self.groups else RULE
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
        self._size_at_start = size  # Later tokens must not move the transition to superwords.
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
        saved = run.settings
        settings = _checked_settings(saved.get("ties"), saved.get("min_frequency"), saved.get("max_token_bytes"))
        sizes = saved.get("superwords_from"), saved.get("superwords_sample")
        superwords = _superwords(start, *sizes, run.extras.get("digits"))
        if superwords:
            corpus = superwords.running_text(corpus)
        if saved.keys().isdisjoint({"weights", "temperature", "balance"}):
            counted = count_corpus(corpus, start.pipeline)
        else:
            from workbench.text.bpe.balance import count_for_run

            counted = count_for_run(corpus, _pipelines(start, superwords), run, unsaved.get("balance"))
        extends = run.n_base_merges is not None
        trainer = TextTrainer(cls(start, extends, settings, counted, run.hold_out, superwords, later))
        trainer.run_history.take_over(tokenizer.vocabulary.rules, run)
        return trainer

    def new_engine(self) -> Engine:
        self.counted.refuse_empty()
        # An engine's ids have no gaps, so in a run from atoms each byte is its own id, whatever the special tokens.
        start = self.start if self.extends else replace(self.start, vocabulary=bytes_only())
        if self.superwords:
            engine = self.superwords.engine(self.counted, start, self.extends, self.settings, self._size_at_start)
        else:
            engine = self.counted.engine(start, self.extends, self.settings)
        if self._skipped_ids:
            from workbench.text.bpe.special_ids import SkippingIds

            return SkippingIds(engine, self._skipped_ids)
        return engine

    def build(self, rules: Array, run: Run) -> BPETokenizer:
        pipeline = self.superwords.pipeline if self.superwords and run.phases[-1].n_merges else self.start.pipeline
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
        return self.superwords.phases(self.settings, rules) if self.superwords else super().phases(rules)

    def last_id(self, n_merges: int) -> int:
        id = self._first_id + n_merges - 1
        for skipped in self._skipped_ids:
            if skipped <= id:
                id += 1
        return id

    @property
    def extras(self) -> Mapping[str, Any]:
        of_superwords = self.superwords.extras if self.superwords else {}
        of_later_tokens = {"later_tokens": self.later.kinds} if self.later else {}
        return {**of_superwords, **self.counted.extras, **of_later_tokens}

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
        return self.counted.text if self.superwords else self.counted.prepared

    def _hash_corpus(self) -> str:
        return self.counted.fingerprint

    def turning_at(self, vocab_size: int) -> "BPETask":
        """Return the same task with another `superwords_from`."""
        assert self.superwords is not None
        settings = {**self.superwords.settings, "superwords_from": vocab_size}
        return replace(self, superwords=replace(self.superwords, settings=settings))

    def with_needed_bytes(self) -> "BPETask":
        """Return the task with any bytes that its corpus needs and its base lacks."""
        if not self.extends:
            return self
        from workbench.text.bpe.extending import with_needed_bytes

        return replace(self, start=with_needed_bytes(self.start, self.counted.pieces))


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
        from workbench.text.bpe.extending import start_from

        if not isinstance(base, BPETokenizer):
            raise TypeError(f"base must be a byte-level or character-level BPE tokenizer, not {base!r:.80}")
        return start_from(base.encoder.definition, unit, split, special_tokens, normalizer)
    counts = given_counts(corpus)
    inherited = counts[0].pipeline if counts else Pipeline.of("gpt2")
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


def _checked_settings(ties: object, min_frequency: object, max_token_bytes: object) -> Settings:
    """Check the settings that every run has."""
    if max_token_bytes is not None:
        max_token_bytes = whole_number(Setting("max_token_bytes"), max_token_bytes, 1, MAX_VOCAB_ATOMS)
    if min_frequency is not None:
        min_frequency = whole_number(Setting("min_frequency"), min_frequency, 0, MAX_COUNT)
    ties = one_of(Setting("ties"), ties, _TIES)
    return {"ties": ties, "min_frequency": min_frequency, "max_token_bytes": max_token_bytes}


def _superwords(start: Definition, size: object, sample: object, digits: str | None = None) -> "Superwords | None":
    """Plan a second phase, if the settings ask for one."""
    if size is None and sample is None:
        return None
    from workbench.text.bpe.superwords import Superwords

    return Superwords.of(start, size, sample, digits)


def _pipelines(start: Definition, superwords: "Superwords | None") -> list[Pipeline]:
    """List the pipeline of each phase."""
    return [start.pipeline, superwords.pipeline] if superwords else [start.pipeline]


def restore_trainer(tokenizer: BPETokenizer, corpus: Trainable, parallel: "list[Parallel] | None") -> TextTrainer:
    """Resume a pickled trainer. The pickle holds the counts of any parallel text beside the tokenizer."""
    run = cast(Run, tokenizer.run)
    if parallel:
        run = replace(run, extras={**run.extras, "parallel": parallel})
    return BPETask.resume(tokenizer, run, corpus)
