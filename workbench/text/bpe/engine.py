"""The way from counted pieces to the kernel that merges: spell them in the tokens so far, and describe those tokens."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from workbench.core.merges import ADMIT, are_pairs, as_rules
from workbench.core.run import Settings
from workbench.core.task import Engine
from workbench.kernels.pair_state import Sequences
from workbench.kernels.pair_training import PairEngine, Symbols
from workbench.support.arrays import Array, grown
from workbench.text.bpe.counted_corpus import CountedCorpus
from workbench.text.bpe.extending import without_duplicates
from workbench.text.bpe.saved_run import Groups, Parallel
from workbench.text.counts.piece_counts import PieceCounts
from workbench.text.definition import Definition
from workbench.text.pipeline.gpt2_alphabet import GPT2_ORDER
from workbench.text.vocabulary import BYTE_TOKENS, Alphabet, TextVocabulary, renumbered

_GPT2_RANKS = np.argsort(GPT2_ORDER)
"""The place of each byte in GPT-2's alphabet, by which tokenizers breaks ties."""

_BYTE_OF_ID = dict(enumerate(BYTE_TOKENS))
_LONGEST_CHAR_BYTES = 4


def word_engine(base: Definition, extends: bool, settings: Settings, counted: CountedCorpus) -> Engine:
    """Make the engine for a corpus as it was counted."""
    pieces = counted.weighted_pieces()
    parts = [pieces]
    if "balance" in settings:
        parts = balanced_parts(counted.groups, counted.parallel[0] if counted.parallel else None)
    return make_engine(base, extends, settings, counted, parts, characters_from=pieces)


def balanced_parts(training: Groups, parallel: Parallel) -> list[PieceCounts]:
    """List the texts of a balanced run as its kernel takes them: each group's own, and then any parallel ones."""
    if isinstance(parallel, Mapping):
        return [*training.values(), *(parallel[name] for name in training)]
    return list(training.values())


def make_engine(
    base: Definition,
    extends: bool,
    settings: Settings,
    counted: CountedCorpus,
    parts: Iterable[PieceCounts],
    *,
    characters_from: PieceCounts,
    room: int | None = None,
) -> Engine:
    """Make the engine that goes on from the tokens of `base`, on these `parts` of a corpus.

    The base is numbered as the engine numbers, so new ids follow its size. Unless the run `extends` a tokenizer, the
    base grew from the 256 bytes, and merging reaches every token of it. Parts that can be read only once come with
    `room`, a guess at their number of tokens.
    """
    waiting = _waiting_characters(base, characters_from, settings["max_token_bytes"])
    tokens = replace(base, vocabulary=base.vocabulary.grown(waiting)) if len(waiting) else base
    symbols = _symbols(tokens.vocabulary, waiting, extends, settings)
    sequences = Sequences(sum(len(part.data) for part in parts) if room is None else room)
    if "balance" in settings:
        engine = _parity_engine(sequences, tokens, symbols, parts, counted, settings["min_frequency"] or 1)
    else:
        for part in parts:
            _add(sequences, tokens, part)
        engine = PairEngine(sequences, symbols, counted.unit)
    return without_duplicates(engine, base) if extends else engine


def _parity_engine(
    sequences: Sequences,
    tokens: Definition,
    symbols: Symbols,
    parts: Iterable[PieceCounts],
    counted: CountedCorpus,
    min_count: int,
) -> Engine:
    """Make the engine of a balanced run, which must know where each part ends, and what it holds."""
    from workbench.kernels.parity import ParityEngine, Part

    alphabet = tokens.vocabulary.alphabet
    codes = symbols.waiting["right"]
    described = []
    for part in parts:
        n_before = sequences.n_weighted_atoms
        _add(sequences, tokens, part)
        n_bytes = int(np.dot(np.diff(part.ends, prepend=0), part.counts))
        char_counts = grown(_character_counts(part, alphabet), codes.max() + 1)[codes] if len(codes) else codes
        described.append(Part(sequences.n_cells, max(sequences.n_weighted_atoms - n_before, 1), n_bytes, char_counts))
    return ParityEngine(
        sequences,
        symbols,
        described,
        n_groups=len(counted.groups),
        ratios=counted.ratios,
        char_savings=(symbols.sizes[symbols.waiting["id"]] - 1) * alphabet.has_bytes,
        min_count=min_count,
    )


def _add(sequences: Sequences, tokens: Definition, counted: PieceCounts) -> None:
    """Add counted pieces to an engine's sequences, spelled in these tokens."""
    vocabulary = tokens.vocabulary
    is_bytes = vocabulary.alphabet.is_plain and vocabulary.tokens == _BYTE_OF_ID  # Each byte is its own id.
    if len(counted) == 0 or is_bytes:
        sequences.add(counted.data, counted.ends, counted.counts)
        return
    blocks = list(tokens.piece_encoder.encode_on_cores(counted.data, counted.ends))
    ids = np.concatenate([ids for ids, _ in blocks])
    ends = np.cumsum(np.concatenate([lengths for _, lengths in blocks]))
    del blocks
    if vocabulary.alphabet.is_plain:
        sequences.add(ids, ends, counted.counts)
        return
    # Byte pieces and the unknown token never merge, so each becomes a sequence of its own.
    loners = [] if vocabulary.alphabet.is_byte_level else vocabulary.byte_ids.tolist()
    places = np.flatnonzero(np.isin(ids, [*loners, -1 if vocabulary.unknown_id is None else vocabulary.unknown_id]))
    finer_ends = np.setdiff1d(np.concatenate([ends, places, places + 1]), [0])
    sequences.add(ids, finer_ends, counted.counts[np.searchsorted(ends, finer_ends)])


def _symbols(vocabulary: TextVocabulary, waiting: Array, extends: bool, settings: Settings) -> Symbols:
    """Describe the tokens to the kernel, with the rule by which it breaks ties."""
    symbols = Symbols(vocabulary.lengths.copy(), settings["max_token_bytes"], waiting=waiting)
    ties = settings["ties"]
    if ties == "lowest-ids":
        return symbols
    if ties == "huggingface" and "balance" not in settings:
        return symbols if extends else symbols._replace(tie_ranks=_GPT2_RANKS)
    alphabet = vocabulary.alphabet
    spellings = [alphabet.text(alphabet.bare(vocabulary.tokens.get(id, b""))) for id in range(vocabulary.size)]
    if ties == "huggingface" and alphabet.is_byte_level:  # Its parity trainer takes the greatest in GPT-2's alphabet.
        ranks = bytes(_GPT2_RANKS.tolist())
        spellings = [spelling.translate(ranks) for spelling in spellings]
    return symbols._replace(spellings=spellings)


def _waiting_characters(base: Definition, counted: PieceCounts, max_token_bytes: int | None) -> Array:
    """Return the steps that would admit characters: the most frequent first, and among equals the greatest."""
    vocabulary = base.vocabulary
    if base.scheme != "char" or vocabulary.alphabet.has_affixes:
        return as_rules()
    counts = _character_counts(counted, vocabulary.alphabet)
    waiting = []
    for code in np.flatnonzero(counts).tolist():
        token = chr(code).encode()
        if token not in vocabulary.ids and chr(code) not in vocabulary.added:
            fits = len(token) <= (max_token_bytes or _LONGEST_CHAR_BYTES)
            waiting.append((counts[code] if fits else 0, code))  # With no count it waits for ever.
    waiting.sort(reverse=True)
    return as_rules((ADMIT, code, 0, count, id) for id, (count, code) in enumerate(waiting, vocabulary.size))


def _character_counts(counted: PieceCounts, alphabet: Alphabet) -> Array:
    """Count each character, by its code point. ASCII is left out if bytes can stand for it."""
    codes = np.frombuffer(counted.data.tobytes().decode().encode("utf-32-le"), "<u4")
    counts = np.zeros(int(codes.max(initial=0)) + 1, np.int64)
    is_lead = counted.data >= 0xC2
    if alphabet.has_bytes:
        codes = codes[codes >= 0x80]
    else:
        is_lead |= counted.data < 0x80
    piece_numbers = np.searchsorted(counted.ends, np.flatnonzero(is_lead), "right")
    np.add.at(counts, codes, counted.counts[piece_numbers])
    return counts


class SkippingIds:
    """An engine whose ids pass over the `skipped` ones, in rising order, which were stated for special tokens.

    A kernel numbers its tokens without gaps, so its inner ids are translated.
    """

    def __init__(self, engine: Engine, skipped: Sequence[int]) -> None:
        self._engine = engine
        self._skipped = skipped
        self._n_below = np.array(skipped) - np.arange(len(skipped))  # the number of inner ids below each skipped one

    def advance(self, n_steps: int, min_count: int) -> Array:
        return renumbered(self._engine.advance(n_steps, min_count), self._outer)

    def best(self, n: int) -> Array:
        return renumbered(self._engine.best(n), self._outer)

    def apply(self, rules: Array) -> Array:
        pairs = rules[are_pairs(rules)]
        if np.isin([pairs["left"], pairs["right"]], self._skipped).any():  # A special token occurs in no piece.
            return rules[:0]
        return renumbered(self._engine.apply(renumbered(rules, self._inner)), self._outer)

    def ban(self, left: int, right: int, offset: int) -> None:
        if left not in self._skipped and right not in self._skipped:
            inner_left, inner_right = self._inner([left, right]).tolist()
            self._engine.ban(inner_left, inner_right, offset)

    def retreat(self, n_steps: int) -> bool:
        return self._engine.retreat(n_steps)

    def _outer(self, ids: ArrayLike) -> Array:
        return np.add(ids, np.searchsorted(self._n_below, ids, "right"))

    def _inner(self, ids: ArrayLike) -> Array:
        return np.subtract(ids, np.searchsorted(self._skipped, ids))
