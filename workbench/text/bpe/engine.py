"""The way from a corpus to the kernel that merges: count its pieces, and spell them in the tokens so far."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from workbench.core.merges import ADMIT, as_rules
from workbench.core.run import Settings
from workbench.core.task import Engine
from workbench.kernels.pair_state import Sequences
from workbench.kernels.pair_training import PairEngine, Symbols
from workbench.support.arrays import Array
from workbench.text.corpus.text_corpus import TextCorpus, as_corpus
from workbench.text.counts.counting import count_words, counts_for
from workbench.text.counts.piece_counts import PieceCounts, fingerprint_of, total
from workbench.text.definition import Definition
from workbench.text.pipeline.gpt2_alphabet import GPT2_ORDER
from workbench.text.pipeline.pipeline import Pipeline

Trainable = TextCorpus | PieceCounts | Iterable[str] | Mapping[str, Iterable[str]] | Mapping[str, PieceCounts] | None

GPT2_RANKS = np.argsort(GPT2_ORDER)
"""The place of each byte in GPT-2's alphabet, by which tokenizers breaks ties."""

_LONGEST_CHAR_BYTES = 4


class CountedCorpus:
    """What a run is trained on, counted as a whole. The subclass in balance.py tells its groups apart."""

    def __init__(self, pieces: PieceCounts, text: TextCorpus | None = None) -> None:
        self.pieces = pieces
        self.text = text  # the corpus itself, if it can be read again and no words were added to it
        self.settings: Settings = {}  # those of the run's settings that are about groups
        self.extras: Mapping[str, Any] = {}  # what the run stores for them
        self.balanced_groups: tuple[str, ...] = ()

    @property
    def fingerprint(self) -> str:
        return fingerprint_of(self.pieces)

    @property
    def prepared(self) -> object:
        """The counts, in a form from which the run can resume."""
        return self.pieces

    def engine(self, base: Definition, extends: bool, settings: Settings) -> Engine:
        """Make the engine that goes on from the tokens of `base`."""
        tokens = InitialTokens(base, extends, settings, characters_from=self.pieces)
        return tokens.pair_engine([self.pieces], len(self.pieces.data))

    def refuse_empty(self) -> None:
        if len(self.pieces) == 0:
            raise ValueError("the corpus is empty: there is no text to train on, apart from any special tokens")


def count_corpus(corpus: Trainable, pipeline: Pipeline) -> CountedCorpus:
    """Count a corpus, or check the counts that stand for it."""
    if corpus is None:
        return CountedCorpus(count_words([], pipeline))
    if isinstance(corpus, PieceCounts):
        return CountedCorpus(counts_for(corpus, pipeline, reuse=False))
    if isinstance(corpus, Mapping) and given_counts(corpus):
        return CountedCorpus(total(counts_for(group, pipeline, reuse=False) for group in corpus.values()))
    text = as_corpus(corpus, is_read_once=True)
    return CountedCorpus(counts_for(text, pipeline, reuse=False), None if text.is_read_once else text)


def given_counts(corpus: Trainable) -> list[PieceCounts]:
    """List the counts that a caller gave in place of a corpus, or of its groups."""
    parts = corpus.values() if isinstance(corpus, Mapping) else [corpus]
    return [part for part in parts if isinstance(part, PieceCounts)]


class InitialTokens:
    """The tokens that an engine starts from: those of a `base`, and then any characters that wait to be admitted.

    The base is numbered as the engine numbers, so new ids follow its size. Unless the run `extends` a tokenizer, the
    base grew from the 256 bytes, and merging reaches every token of it.
    """

    def __init__(self, base: Definition, extends: bool, settings: Settings, characters_from: PieceCounts) -> None:
        self.settings = settings
        self.alphabet = base.vocabulary.alphabet
        self.has_bytes = self.alphabet.is_byte_level or self.alphabet.byte_fallback
        self._base = base
        self._extends = extends
        self.waiting = self._waiting_characters(characters_from)
        self._all = base
        if len(self.waiting):
            self._all = Definition(base.scheme, base.vocabulary.grown(self.waiting), base.pipeline)

    def pair_engine(self, parts: Iterable[PieceCounts], room: int, unit: int = 1) -> Engine:
        """Make the engine that merges the most frequent pair.

        `room` is a guess at the parts' number of tokens, and `unit` is the count that stands for one occurrence.
        """
        sequences = Sequences(room)
        for counted in parts:
            self.add_to(sequences, counted)
        return self.guarded(PairEngine(sequences, self.symbols(), unit))

    def add_to(self, sequences: Sequences, counted: PieceCounts) -> None:
        """Add counted pieces to an engine's sequences, spelled in these tokens."""
        vocabulary = self._all.vocabulary
        if len(counted.ends) == 0 or (not self._extends and len(vocabulary.rules) == 0):
            sequences.add(counted.data, counted.ends, counted.counts)  # Each byte is its own id.
            return
        blocks = list(self._all.piece_encoder.encode_on_cores(counted.data, counted.ends))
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

    def symbols(self) -> Symbols:
        """Describe the tokens to the kernel, with the rule by which it breaks ties."""
        sizes = self._all.vocabulary.lengths.copy()
        symbols = Symbols(sizes, self.settings["max_token_bytes"], waiting=self.waiting)
        if self.settings["ties"] == "greatest-bytes":
            return symbols._replace(spellings=self.spellings())
        if self.settings["ties"] == "huggingface" and not self._extends:
            return symbols._replace(tie_ranks=GPT2_RANKS)
        return symbols

    def spellings(self) -> list[bytes]:
        """List the text of each id, without its affixes."""
        vocabulary = self._all.vocabulary
        tokens = (vocabulary.tokens.get(id, b"") for id in range(vocabulary.size))
        return [self.alphabet.text(self.alphabet.bare(token)) for token in tokens]

    def guarded(self, engine: Engine) -> Engine:
        """Keep the engine of an extension from making a token that its base has."""
        if not self._extends:
            return engine
        from workbench.text.bpe.extending import without_duplicates

        return without_duplicates(engine, self._base)

    def character_counts(self, counted: PieceCounts) -> Array:
        """Count each character, by its code point. ASCII is left out if bytes can stand for it."""
        codes = np.frombuffer(counted.data.tobytes().decode().encode("utf-32-le"), "<u4")
        counts = np.zeros(int(codes.max(initial=0)) + 1, np.int64)
        is_lead = counted.data >= 0xC2
        if self.has_bytes:
            codes = codes[codes >= 0x80]
        else:
            is_lead |= counted.data < 0x80
        piece_numbers = np.searchsorted(counted.ends, np.flatnonzero(is_lead), "right")
        np.add.at(counts, codes, counted.counts[piece_numbers])
        return counts

    def _waiting_characters(self, counted: PieceCounts) -> Array:
        """Return the steps that would admit characters: the most frequent first, and among equals the greatest."""
        if self._base.scheme != "char" or self.alphabet.has_affixes:
            return as_rules()
        vocabulary = self._base.vocabulary
        counts = self.character_counts(counted)
        max_size = self.settings["max_token_bytes"] or _LONGEST_CHAR_BYTES
        waiting = []
        for code in np.flatnonzero(counts).tolist():
            token = chr(code).encode()
            if token not in vocabulary.ids and chr(code) not in vocabulary.added:
                count = counts[code] if len(token) <= max_size else 0  # With no count it waits for ever.
                waiting.append((count, code))
        waiting.sort(reverse=True)
        return as_rules((ADMIT, code, 0, count, id) for id, (count, code) in enumerate(waiting, vocabulary.size))
