"""A BPE run's start, settings and material, from which its engines and tokenizers are made."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from workbench.core.merges import RULE, STEP, are_same
from workbench.core.run import Phase, Run, Settings
from workbench.core.task import Engine, Task
from workbench.support.arrays import Array
from workbench.support.messages import warn
from workbench.text.bpe import superwords
from workbench.text.bpe.balance import matched
from workbench.text.bpe.engine import EngineMaker
from workbench.text.bpe.material import Groups, Material, prepare
from workbench.text.bpe.settings import PARALLEL, is_mixed
from workbench.text.bpe.special_ids import LaterTokens, Numbering, Renumbered
from workbench.text.bpe.tokenizer import BPETokenizer
from workbench.text.corpus.documents import TextCorpus
from workbench.text.definition import Definition
from workbench.text.pieces.counting import count_groups, count_in_parts
from workbench.text.pieces.counts import Counted, PieceCounts
from workbench.text.pieces.mixing import Mix, mix_of
from workbench.text.vocabulary import BYTE_TOKENS, TextVocabulary, bytes_only


def refuse_empty(pieces: PieceCounts) -> None:
    if len(pieces) == 0:
        raise ValueError("the corpus is empty: there is no text to train on, apart from any special tokens")


def with_needed_bytes(start: Definition, pieces: PieceCounts) -> Definition:
    """If the pieces have a byte that a base lacks, it is given all that it lacks, after its last id."""
    vocabulary = start.vocabulary
    if vocabulary.alphabet.has_affixes:
        _warn_of_unknown(start, pieces.counted)
        return start
    missing = vocabulary.missing_bytes
    if not missing or not np.isin(pieces.counted.data, list(missing)).any():
        return start
    warn(
        f"the corpus has bytes that the base lacks, so all {len(missing)} that it lacks "
        f"become tokens, from id {vocabulary.size:,} on"
    )
    supplied = {id: bytes([byte]) for id, byte in enumerate(missing, vocabulary.size)}
    return replace(start, vocabulary=replace(vocabulary, tokens={**vocabulary.tokens, **supplied}))


def _warn_of_unknown(start: Definition, counted: Counted) -> None:
    unknown_id = start.vocabulary.unknown_id
    if unknown_id is not None and unknown_id in start.piece_encoder.atoms(counted.data, counted.ends.copy()):
        warn(
            "the corpus has characters that the base lacks, and they stay unknown: "
            "a base that marks where words begin or end cannot be given new ones"
        )


class BPETask(Task[BPETokenizer]):
    def __init__(
        self,
        start: Definition,
        extends: bool,
        settings: Settings,
        material: Material,
        kept: Mapping[str, Any],
        later: LaterTokens | None = None,
    ) -> None:
        """`start` is the tokenizer before any step, and without the `later` special tokens.

        For superwords, `kept` has the "first_split" and any rule for "digits". For a parallel corpus, it has a
        `Parallel` for each phase as "parallel".
        """
        self._later = later
        self.start = start
        self._last_built = start.vocabulary
        self.settings = settings
        self.material = material
        self._kept = kept
        self.min_count = settings["min_frequency"] or 1
        vocabulary = start.vocabulary
        self.n_base_merges = len(vocabulary.rules) if extends else None
        self._first_id = vocabulary.size if extends else len(BYTE_TOKENS)  # as the engine numbers it
        skips = [] if extends else [id for text, id in vocabulary.added.items() if text not in vocabulary.trailing]
        self.initial_vocab_size = self._first_id + (0 if extends else len(vocabulary.added))
        self._n_word_steps = max(settings.get("superwords_from", 0) - self.initial_vocab_size, 0)
        if later:
            skips += [id for id in later.fixed_ids.values() if id >= self._first_id]
            self.initial_vocab_size += later.n_new_ids(self._first_id)
        self._numbering = Numbering(skips)
        self._has_superwords = "superwords_from" in settings
        self._wide = superwords.pipelines_of(start, kept)[-1]
        self.groups = tuple(material.groups) if "balance" in settings else ()
        self.step_type = STEP if self._has_superwords or self.groups else RULE
        ratios = settings.get("balance", PARALLEL)
        self._ratios = [] if ratios == PARALLEL else [ratios[name] for name in matched(list(ratios), self.groups)]
        self._mix = Mix({}, 1)
        if is_mixed(settings):
            self._mix = mix_of(material.groups, settings.get("weights", {}), settings.get("temperature"))

    def on(self, material: Material) -> "BPETask":
        """The same task on other data."""
        start = with_needed_bytes(self.start, material.pieces)
        return BPETask(start, self.n_base_merges is not None, self.settings, material, self.kept, self._later)

    def turning_at(self, vocab_size: int) -> "BPETask":
        """The same task with another `superwords_from`."""
        settings = {**self.settings, "superwords_from": vocab_size}
        return BPETask(self.start, self.n_base_merges is not None, settings, self.material, self.kept, self._later)

    @property
    def kept(self) -> Mapping[str, Any]:
        return self._kept

    @property
    def corpus(self) -> TextCorpus | PieceCounts | None:
        if self.material.text is not None:
            return self.material.text
        return self.material.pieces if len(self.material.pieces) else None

    @property
    def prepared(self) -> object:
        return self.material.text if self._has_superwords else self.material.groups or self.material.pieces

    @property
    def base_rules(self) -> Array:
        return self.start.vocabulary.rules

    def last_id(self, n_merges: int) -> int:
        return int(self._numbering.outer(self._first_id + n_merges - 1))

    def phases(self, rules: Array) -> tuple[Phase, ...]:
        if not self._has_superwords:
            return super().phases(rules)
        return superwords.two_phases(self.settings, int((rules["phase"] == 0).sum()), len(rules))

    def build(self, rules: Array, run: Run) -> BPETokenizer:
        pipeline = self._wide if run.phases[-1].n_merges else self.start.pipeline
        definition = Definition(self.start.scheme, self._vocabulary_after(rules), pipeline)
        return BPETokenizer(self._later.put_into(definition) if self._later else definition, run)

    def _vocabulary_after(self, rules: Array) -> TextVocabulary:
        """Grown from the last one if these steps go on from it, as they do while a run is watched."""
        known = self._last_built
        n_base = len(self.start.vocabulary.rules)
        n_known = len(known.rules) - n_base
        if not are_same(known.rules[n_base:], rules[:n_known]):
            known, n_known = self.start.vocabulary, 0
        vocabulary = known.grown(rules[n_known:])
        self._last_built = vocabulary
        return vocabulary

    def new_engine(self) -> Engine:
        refuse_empty(self.material.pieces)
        if self._has_superwords:
            n_planned = self._n_word_steps
            engine: Engine = superwords.TwoPhases(self._word_engine, self._wide_engine, n_planned, self.min_count)
        else:
            engine = self._word_engine()
        return Renumbered(engine, self._numbering) if self._numbering.skips else engine

    def _hash_corpus(self) -> str:
        return self.material.fingerprint

    @property
    def _inner_start(self) -> Definition:
        return replace(self.start, vocabulary=bytes_only()) if self.n_base_merges is None else self.start

    def _maker(self, base: Definition, counted: Counted) -> EngineMaker:
        return EngineMaker(base, self.settings, self.n_base_merges is None, counted)

    def _mixed(self, material: Material) -> Counted:
        return self._mix.applied(material.groups) if self._mix.multipliers else material.pieces.counted

    def _word_engine(self) -> Engine:
        counted = self._mixed(self.material)
        maker = self._maker(self._inner_start, counted)
        if self.groups:
            return self._balanced(maker, self.material.groups, self._parallel(phase=0))
        return maker.plain([counted], len(counted.data), self._mix.unit)

    def _wide_engine(self, word_rules: Array) -> Engine:
        """It reads the text again, and holds only its tokens."""
        whole = self.material.text
        assert whole is not None
        n_bytes = self.material.pieces.n_bytes
        text = superwords.sample_of(whole, n_bytes, self.settings)
        base = Definition(self.start.scheme, self._inner_start.vocabulary.grown(word_rules), self._wide)
        recounts_characters = text is not whole and base.scheme == "char"
        material = prepare(text, self.start.pipeline, self.settings) if recounts_characters else self.material
        maker = self._maker(base, self._mixed(material))
        if self.groups:
            parallel = self._parallel(phase=1)
            if not parallel and not self._ratios and text is not whole:  # a sample need not be parallel
                parallel = count_groups(whole.contents, self._wide)
            return self._balanced(maker, count_groups(text.contents, self._wide), parallel)
        parts = count_in_parts(text.contents, self._wide, self._mix.multipliers, n_bytes if text is whole else None)
        return maker.plain(parts, min(n_bytes, self.settings.get("superwords_sample", n_bytes)), self._mix.unit)

    def _parallel(self, phase: int) -> Groups:
        """It is empty if the groups are judged by their ratios, or by their training text."""
        return {} if self._ratios else self.kept["parallel"][phase] or {}

    def _balanced(self, maker: EngineMaker, groups: Groups, parallel: Groups) -> Engine:
        if lacking := [name for name in self.groups if name not in groups]:
            raise ValueError(f"the sample has nothing of the group {lacking[0]!r}; raise superwords_sample")
        training = [groups[name].counted for name in self.groups]
        judging = [parallel[name].counted for name in self.groups] if parallel else []
        return maker.balanced(training, judging, self._ratios)
