"""From a corpus to the kernel that merges: count its pieces, and spell them in the tokens that exist so far."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from workbench.core.merges import ADMIT, as_rules
from workbench.core.run import Settings
from workbench.core.task import Engine
from workbench.kernels.pair_sequences import Sequences
from workbench.kernels.pair_training import PairEngine, Symbols
from workbench.support.arrays import Array
from workbench.text.corpus.text_corpus import TextCorpus, as_corpus
from workbench.text.counts.counting import count_groups, count_words, counts_for
from workbench.text.counts.piece_counts import PieceCounts, fingerprint, total
from workbench.text.definition import Definition
from workbench.text.pieces.counts import Counted
from workbench.text.pipeline.gpt2_alphabet import GPT2_ORDER
from workbench.text.pipeline.pipeline import Pipeline

if TYPE_CHECKING:
    from workbench.text.pieces.mixing import Mix

Trainable = TextCorpus | PieceCounts | Iterable[str] | Mapping[str, Iterable[str]] | Mapping[str, PieceCounts] | None
Groups = Mapping[str, PieceCounts]

GPT2_RANKS = np.argsort(GPT2_ORDER)
"""The place of each byte in GPT-2's alphabet, by which tokenizers breaks ties."""

_LONGEST_CHAR_BYTES = 4


@dataclass(frozen=True)
class CountedCorpus:
    """What a run is trained on."""

    pieces: PieceCounts  # the whole corpus's counts, without weights
    text: TextCorpus | None = None  # the corpus itself, if it can be read again and no words were added to it
    groups: Groups = field(default_factory=dict)  # each group's counts, if the settings tell groups apart
    aliases: Mapping[str, str] = field(default_factory=dict)  # what `text` calls the groups, if it names them otherwise

    @property
    def fingerprint(self) -> str:
        return fingerprint_of_groups(self.groups) if self.groups else _fingerprint(self.pieces)

    def weighted(self, mix: "Mix | None") -> Counted:
        """Return the counts that training goes by."""
        return self.pieces.counted if mix is None else mix.applied(self.groups)

    def renamed(self, aliases: Mapping[str, str]) -> "CountedCorpus":
        """Give the groups the names that a run has for them. `aliases` maps each to the group's name in the text."""
        names = {in_text: name for name, in_text in aliases.items()}
        groups = {names.get(name, name): counts for name, counts in self.groups.items()}
        return CountedCorpus(self.pieces, self.text, groups, aliases)

    def name_in_text(self, group: str) -> str:
        return self.aliases.get(group, group)


def count_corpus(corpus: Trainable, pipeline: Pipeline, settings: Settings) -> CountedCorpus:
    """Count a corpus as far as the settings need, or check the counts that stand for it."""
    needs_text = "superwords_from" in settings
    needs_groups = not settings.keys().isdisjoint({"weights", "temperature", "balance"})
    if needs_text and (corpus is None or given_counts(corpus)):
        raise ValueError("superwords are learned from running text, so they need the corpus, not its counts")
    if corpus is None or isinstance(corpus, PieceCounts):
        if needs_groups:
            raise ValueError("counts have no groups; pass the corpus, or a map from each group's name to its counts")
        return CountedCorpus(count_words([], pipeline) if corpus is None else counts_for(corpus, pipeline, reuse=False))
    if isinstance(corpus, Mapping) and given_counts(corpus):
        groups = {str(name): counts_for(group, pipeline, reuse=False) for name, group in corpus.items()}
        return CountedCorpus(total(groups.values()), None, groups if needs_groups else {})
    text = as_corpus(corpus, is_read_once=not needs_text)
    readable = None if text.contents.is_read_once else text
    if not needs_groups:
        return CountedCorpus(counts_for(text, pipeline, reuse=False), readable)
    groups = count_groups(text.contents, pipeline)
    return CountedCorpus(total([count_words([], pipeline), *groups.values()]), readable, groups)


def given_counts(corpus: Trainable) -> list[PieceCounts]:
    """List the counts that a caller gave in place of a corpus, or of its groups."""
    parts = corpus.values() if isinstance(corpus, Mapping) else [corpus]
    return [part for part in parts if isinstance(part, PieceCounts)]


def fingerprint_of_groups(groups: Groups) -> str:
    by_name = {name: _fingerprint(pieces) for name, pieces in groups.items()}
    return hashlib.sha256(json.dumps(by_name, sort_keys=True).encode()).hexdigest()[:16]


def _fingerprint(pieces: PieceCounts) -> str:
    counted = pieces.counted
    return f"{fingerprint(counted.data, counted.ends, counted.counts) % 2**64:016x}"


class InitialTokens:
    """The tokens that an engine starts from: those of a `base`, and then any characters that wait to be admitted.

    The base is numbered as the engine numbers, so new ids follow its size. Unless the run `extends` a tokenizer, the
    base grew from the 256 bytes, and merging reaches every token of it.
    """

    def __init__(self, base: Definition, extends: bool, settings: Settings, characters_from: Counted) -> None:
        self.settings = settings
        self.alphabet = base.vocabulary.alphabet
        self.has_bytes = self.alphabet.is_byte_level or self.alphabet.byte_fallback
        self._base = base
        self._extends = extends
        self.waiting = self._waiting_characters(characters_from)
        self._all = base
        if len(self.waiting):
            self._all = Definition(base.scheme, base.vocabulary.grown(self.waiting), base.pipeline)

    def pair_engine(self, parts: Iterable[Counted], room: int, mix: "Mix | None") -> Engine:
        """Make the engine that merges the most frequent pair. `room` is a guess at the parts' number of tokens."""
        sequences = Sequences(room)
        for counted in parts:
            self.add_to(sequences, counted)
        return self.guarded(PairEngine(sequences, self.symbols(), 1 if mix is None else mix.unit))

    def add_to(self, sequences: Sequences, counted: Counted) -> None:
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

    def character_counts(self, counted: Counted) -> Array:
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

    def _waiting_characters(self, counted: Counted) -> Array:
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
