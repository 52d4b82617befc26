"""Training byte-level and character-level BPE."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Self, cast

import workbench
from workbench.core.run import Settings
from workbench.core.trainer import Trainer
from workbench.support.checks import INHERITED, one_of, whole_number
from workbench.support.limits import MAX_COUNT
from workbench.support.messages import warn
from workbench.support.utf8 import utf8
from workbench.text.bpe import superwords
from workbench.text.bpe.balance import check_parallel, counted_parallel, is_ratios
from workbench.text.bpe.material import Material, Trainable, is_counted_by_group, prepare
from workbench.text.bpe.settings import PARALLEL, checked_settings
from workbench.text.bpe.task import BPETask, refuse_empty, with_needed_bytes
from workbench.text.bpe.tokenizer import BPETokenizer
from workbench.text.corpus.documents import Documents, TextCorpus, as_corpus
from workbench.text.definition import Definition
from workbench.text.pieces.counting import count_words
from workbench.text.pieces.counts import PieceCounts
from workbench.text.pipeline.added_tokens import AddedToken, SpecialTokens, asked_for
from workbench.text.pipeline.normalizers import Normalizer, normalizers_of
from workbench.text.pipeline.pipeline import Pipeline
from workbench.text.pipeline.splitting import Split, Splitter
from workbench.text.vocabulary import bytes_only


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
        corpus: Trainable = None,
        *,
        unit: str = INHERITED,
        split: Split = INHERITED,
        special_tokens: SpecialTokens = INHERITED,
        normalizer: Normalizer = INHERITED,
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
        if base is None:
            start = _from_atoms(corpus, unit, split, special_tokens, normalizer)
        else:
            start = _from_base(base, unit, split, special_tokens, normalizer)
        parallel = None if balance is None or is_ratios(balance) else as_corpus(balance)
        settings = checked_settings(
            ties,
            min_frequency,
            max_token_bytes,
            weights=weights,
            temperature=temperature,
            balance=balance if parallel is None else PARALLEL,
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
            if self._task.material.groups or "superwords_from" in self._task.settings:
                raise ValueError("words have no group and no running text; put them in the corpus instead")
            pieces = self._task.material.pieces + count_words(checked, self._task.start.pipeline)
            self.run_history.change_task(self._task.on(Material(pieces)))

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
        """It resumes from its counts and those of any parallel text. The corpus, which the panel shows, goes too."""
        with self.run_history.lock:
            task = self._task
            arguments = ("text_trainer", self.tokenizer(), task.prepared, task.kept.get("parallel"))
            return workbench.unpickle, arguments, {"stop_reason": self.stop_reason, "text": task.material.text}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.stop_reason = state["stop_reason"]
        self.run_history.change_task(self._task.on(replace(self._task.material, text=state["text"])))

    @property
    def _task(self) -> BPETask:
        return cast(BPETask, self.run_history.task)


def _new_task(
    start: Definition, extends: bool, settings: Settings, corpus: Trainable, parallel: TextCorpus | None
) -> BPETask:
    """All that can be refused is refused here, as early as it can be told."""
    kept: dict[str, Any] = {}
    if "superwords_from" in settings:
        kept["first_split"] = start.pipeline.splitter.to_json()
        digits = superwords.digit_rule(start)
        if digits != superwords.DIGITS_OF_THE_PAPER:
            kept["digits"] = digits
        if isinstance(corpus, TextCorpus):
            superwords.check_fit(corpus.contents.size, settings)
    pipelines = superwords.pipelines_of(start, kept)
    if parallel is not None:
        check_parallel(parallel)
    material = prepare(corpus, start.pipeline, settings)
    if corpus is not None:
        refuse_empty(material.pieces)
    if parallel is not None:
        kept["parallel"] = counted_parallel(parallel, pipelines, material.groups)
    task = BPETask(with_needed_bytes(start, material.pieces), extends, settings, material, kept)
    if "superwords_from" in settings:
        superwords.check_fit(material.pieces.n_bytes, settings)
        least = start.vocabulary.size if extends else task.initial_vocab_size  # before any bytes were supplied
        if settings["superwords_from"] < least:
            raise ValueError(
                f"superwords_from is a vocabulary size, and {settings['superwords_from']:,} is below the size "
                f"at the start; ask for at least {least:,}"
            )
    return task


def _from_atoms(
    corpus: Trainable, unit: str, split: Split, special_tokens: SpecialTokens, normalizer: Normalizer
) -> Definition:
    counts = next(iter(corpus.values())) if isinstance(corpus, Mapping) and is_counted_by_group(corpus) else corpus
    inherited = counts.counted.pipeline if isinstance(counts, PieceCounts) else Pipeline.of("gpt2")
    if special_tokens is INHERITED:
        special_tokens = [token.text for token in inherited.added]
    asked = asked_for(special_tokens)
    pipeline = Pipeline(
        splitter=inherited.splitter if split is INHERITED else Splitter.of(split),
        added=tuple(map(AddedToken, asked.texts)),
        roles=asked.roles,
        normalizers=inherited.normalizers if normalizer is INHERITED else normalizers_of(normalizer),
    )
    scheme = "byte" if unit is INHERITED else one_of("unit", unit, ("byte", "char"))
    return Definition(scheme, bytes_only(asked.texts, asked.ids), pipeline)


def _from_base(
    base: object, unit: str, split: Split, special_tokens: SpecialTokens, normalizer: Normalizer
) -> Definition:
    if not isinstance(base, BPETokenizer):
        raise TypeError(f"base must be a byte-level or character-level BPE tokenizer, not {base!r:.80}")
    if unit not in (INHERITED, base.scheme):
        raise ValueError(f"an extension keeps the unit of its base: {base.scheme!r}")
    definition = base.encoder.definition
    if split is not INHERITED and Splitter.of(split).split != base.split:
        definition = replace(definition, pipeline=definition.pipeline.split_by(Splitter.of(split)))
    if normalizer is not INHERITED and normalizers_of(normalizer) != definition.pipeline.normalizers:
        raise ValueError(f"an extension keeps the normalizer of its base: {base.normalizer!r}")
    if special_tokens is not INHERITED and not definition.has_special_tokens(asked_for(special_tokens)):
        raise ValueError("an extension keeps the special tokens of its base; add others with with_special_tokens")
    return replace(definition, vocabulary=base.vocabulary.with_trailing(()))
