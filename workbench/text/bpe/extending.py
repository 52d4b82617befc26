"""Extending a tokenizer: where the run starts, and how it avoids making the base's tokens again."""

from dataclasses import replace

import numpy as np

from workbench.core.task import Engine
from workbench.support.arrays import Array
from workbench.support.checks import INHERITED
from workbench.support.messages import warn
from workbench.text.counts.piece_counts import PieceCounts
from workbench.text.definition import Definition
from workbench.text.pipeline.added_tokens import SpecialTokensLike, parse_special_tokens
from workbench.text.pipeline.normalizers import NormalizerLike, normalizer_argument, parse_normalizer
from workbench.text.pipeline.pre_tokenizers import PreTokenizer, SplitLike
from workbench.text.vocabulary import TextVocabulary


def start_from(
    base: Definition, unit: str, split: SplitLike, special_tokens: SpecialTokensLike, normalizer: NormalizerLike
) -> Definition:
    """Return the tokenizer that an extension starts from. Only its split may differ from the base's."""
    if unit not in (INHERITED, base.unit):
        raise ValueError(f"an extension keeps the unit of its base: {base.unit!r}")
    pipeline = base.pipeline
    if split is not INHERITED and PreTokenizer.of(split).split != pipeline.split:
        pipeline = pipeline.split_by(PreTokenizer.of(split))
    if normalizer is not INHERITED and parse_normalizer(normalizer) != pipeline.normalizers:
        raise ValueError(
            f"an extension keeps the normalizer of its base: {normalizer_argument(pipeline.normalizers)!r}"
        )
    if special_tokens is not INHERITED and not base.has_special_tokens(parse_special_tokens(special_tokens)):
        raise ValueError("an extension keeps the special tokens of its base; add others with with_special_tokens")
    return Definition(base.unit, base.vocabulary.with_trailing(()), pipeline)


def with_needed_bytes(start: Definition, counted: PieceCounts) -> Definition:
    """If the pieces have a byte that the base lacks, give it all the bytes that it lacks, after its last id."""
    vocabulary = start.vocabulary
    if vocabulary.alphabet.has_affixes:
        unknown_id = vocabulary.unknown_id
        if unknown_id is not None and unknown_id in start.piece_encoder.atoms(counted.data, counted.ends.copy()):
            warn(
                "the corpus has characters that the base lacks, and they stay unknown: "
                "a base that marks where words begin or end cannot be given new ones"
            )
        return start
    missing = vocabulary.missing_bytes
    if not missing or not np.isin(counted.data, list(missing)).any():
        return start
    warn(
        f"the corpus has bytes that the base lacks, so all {len(missing)} that it lacks "
        f"become tokens, from id {vocabulary.size:,} on"
    )
    supplied = {id: bytes([byte]) for id, byte in enumerate(missing, vocabulary.size)}
    return replace(start, vocabulary=replace(vocabulary, tokens={**vocabulary.tokens, **supplied}))


def without_duplicates(engine: Engine, base: Definition) -> Engine:
    """Guard an engine against pairs that spell a token which the base has retired, or which it does not reach."""
    vocabulary = base.vocabulary
    pipeline = base.pipeline
    ids = base.piece_encoder.unmerged if vocabulary.alphabet.is_plain else vocabulary.tokens
    uncut = [token for token in pipeline.added if pipeline.normalizers or token.single_word or not token.matched]
    taken = {vocabulary.tokens[id] for id in ids} | {token.text.encode() for token in uncut}
    taken.update(vocabulary.retired.values())
    return _WithoutDuplicates(engine, vocabulary, taken) if taken else engine


class _WithoutDuplicates:
    """An engine that passes over the pairs that spell a `taken` token. It takes one step at a time."""

    def __init__(self, engine: Engine, base: TextVocabulary, taken: set[bytes]) -> None:
        self._engine = engine
        self._tokens = dict(base.tokens)
        self._alphabet = base.alphabet
        self._taken = taken

    def ban(self, left: int, right: int, offset: int) -> None:
        self._engine.ban(left, right, offset)

    def best(self, n: int) -> Array:
        while True:
            best = self._engine.best(n)
            duplicates = [pair for pair in best[["left", "right"]].tolist() if self._spelling(*pair) in self._taken]
            if not duplicates:
                return best
            for left, right in duplicates:
                self.ban(left, right, 0)

    def advance(self, n_steps: int, min_count: int) -> Array:
        self.best(1)
        return self._record(self._engine.advance(min(n_steps, 1), min_count))

    def apply(self, rules: Array) -> Array:
        token = self._spelling(*rules[0].item()[:2]) if len(rules) else None
        if token is None or token in self._taken:
            return rules[:0]
        return self._record(self._engine.apply(rules[:1]))

    def retreat(self, n_steps: int) -> bool:
        for _ in range(n_steps):
            self._taken.discard(self._tokens.popitem()[1])
        return self._engine.retreat(n_steps)

    def _record(self, applied: Array) -> Array:
        for left, right, id in applied[["left", "right", "id"]].tolist():
            token = self._tokens[id] = self._spelling(left, right) or b""
            if self._alphabet.has_affixes:  # Only then can two pairs spell one token.
                self._taken.add(token)
        return applied

    def _spelling(self, left: int, right: int) -> bytes | None:
        """Return the token that a step would make, or None if a part is no ordinary token."""
        try:
            return self._alphabet.made(self._tokens, left, right)
        except KeyError:
            return None
