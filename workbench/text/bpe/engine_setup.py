"""Setting up an engine of `kernels/`: spell the counted pieces in the tokens so far, and describe those tokens.

The `settings` here are the run's, with "extends" among them, as in a saved run.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from workbench.core.merges import ADMIT, as_rules
from workbench.core.run import Settings
from workbench.core.task import Engine
from workbench.kernels.pair_state import Sequences
from workbench.kernels.pair_training import PairEngine, Symbols
from workbench.support.arrays import Array, grown
from workbench.text.bpe.counted_corpus import CountedCorpus
from workbench.text.bpe.extending import without_duplicates
from workbench.text.bpe.saved_run import Groups, Parallel
from workbench.text.bpe.ties import with_tie_rule
from workbench.text.counts.piece_counts import PieceCounts
from workbench.text.definition import Definition
from workbench.text.vocabulary import BYTE_TOKENS, Alphabet

_BYTE_OF_ID = dict(enumerate(BYTE_TOKENS))
_LONGEST_CHAR_BYTES = 4


def word_engine(base: Definition, settings: Settings, counted: CountedCorpus) -> Engine:
    """Make the engine for a corpus as it was counted."""
    pieces = counted.weighted_pieces()
    parts = [pieces]
    if "balance" in settings:
        parts = balanced_parts(counted.groups, counted.parallel[0] if counted.parallel else None)
    return make_engine(base, settings, counted, parts, characters_from=pieces)


def balanced_parts(training: Groups, parallel: Parallel) -> list[PieceCounts]:
    """List the texts of a balanced run as its kernel takes them: each group's own, and then any parallel ones."""
    if isinstance(parallel, Mapping):
        return [*training.values(), *(parallel[name] for name in training)]
    return list(training.values())


def make_engine(
    base: Definition,
    settings: Settings,
    counted: CountedCorpus,
    parts: Iterable[PieceCounts],
    *,
    characters_from: PieceCounts,
    room: int | None = None,
) -> Engine:
    """Make the engine that goes on from the tokens of `base`, on these `parts` of a corpus.

    The base is numbered as the engine numbers, so new ids follow its size. Unless the run extends a tokenizer, the
    base grew from the 256 bytes, and merging reaches every token of it. Parts that can be read only once come with
    `room`, a guess at their number of tokens.
    """
    waiting = _waiting_characters(base, characters_from, settings["max_token_bytes"])
    tokens = replace(base, vocabulary=base.vocabulary.grown(waiting)) if len(waiting) else base
    symbols = Symbols(tokens.vocabulary.lengths.copy(), settings["max_token_bytes"], waiting=waiting)
    symbols = with_tie_rule(symbols, tokens.vocabulary, settings)
    sequences = Sequences(sum(len(part.data) for part in parts) if room is None else room)
    if "balance" in settings:
        engine = _parity_engine(sequences, tokens, symbols, parts, counted, settings["min_frequency"] or 1)
    else:
        for part in parts:
            _add(sequences, tokens, part)
        engine = PairEngine(sequences, symbols, counted.unit)
    return without_duplicates(engine, base) if settings["extends"] else engine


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


def _waiting_characters(base: Definition, counted: PieceCounts, max_token_bytes: int | None) -> Array:
    """Return the steps that would admit characters: the most frequent first, and among equals the greatest."""
    vocabulary = base.vocabulary
    if base.unit != "char" or vocabulary.alphabet.has_affixes:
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
