"""Building an engine that goes on from a vocabulary, on counted pieces."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from workbench.core.merges import ADMIT, as_rules
from workbench.core.run import Settings
from workbench.core.task import Engine
from workbench.kernels.pair_sequences import Sequences
from workbench.kernels.pair_training import PairEngine, Symbols
from workbench.kernels.parity_training import ParityEngine, Part
from workbench.support.arrays import Array, grown
from workbench.text.bpe.extending import AvoidingDuplicates
from workbench.text.definition import Definition
from workbench.text.piece_encoder import PieceEncoder
from workbench.text.pieces.counts import Counted
from workbench.text.pipeline.gpt2_alphabet import GPT2_ORDER
from workbench.text.vocabulary import TextVocabulary

_LONGEST_CHAR_BYTES = 4
_GPT2_RANKS = np.argsort(GPT2_ORDER)


@dataclass(frozen=True)
class EngineMaker:
    base: Definition  # numbered as the engine numbers: new ids follow its size
    settings: Settings
    is_from_atoms: bool  # whether the run began from the 256 bytes, so that every token is reachable
    alphabet_source: Counted  # whose characters may be admitted

    def plain(self, parts: Iterable[Counted], room: int, unit: int) -> Engine:
        """`room` is a guess at the number of tokens, and `unit` the count that stands for one occurrence."""
        sequences = Sequences(room)
        for counted in parts:
            self._add(sequences, counted)
        return self._guarded(PairEngine(sequences, self._symbols(is_balanced=False), unit))

    def balanced(self, training: Sequence[Counted], parallel: Sequence[Counted], ratios: Sequence[float]) -> Engine:
        """With neither a parallel text nor ratios, the training text is the parallel one."""
        sequences = Sequences(sum(len(counted.data) for counted in [*training, *parallel]))
        codes = self._waiting["right"]
        parts = []
        for counted in [*training, *parallel]:
            n_before = sequences.n_weighted_atoms
            self._add(sequences, counted)
            n_bytes = int(np.dot(np.diff(counted.ends, prepend=0), counted.counts))
            char_counts = grown(self._character_counts(counted), codes.max() + 1)[codes] if len(codes) else codes
            parts.append(Part(sequences.n_cells, max(sequences.n_weighted_atoms - n_before, 1), n_bytes, char_counts))
        sizes = self._vocabulary.lengths[self._waiting["id"]]
        engine = ParityEngine(
            sequences,
            self._symbols(is_balanced=True),
            parts,
            n_groups=len(training),
            ratios=ratios,
            char_savings=(sizes - 1) * self._has_bytes,
            min_count=self.settings["min_frequency"] or 1,
        )
        return self._guarded(engine)

    @cached_property
    def _vocabulary(self) -> TextVocabulary:
        """With the waiting characters as tokens."""
        return self.base.vocabulary.grown(self._waiting) if len(self._waiting) else self.base.vocabulary

    @cached_property
    def _encoder(self) -> PieceEncoder:
        return PieceEncoder(self._vocabulary) if len(self._waiting) else self.base.piece_encoder

    @property
    def _has_bytes(self) -> bool:
        alphabet = self.base.vocabulary.alphabet
        return alphabet.is_byte_level or alphabet.byte_fallback

    def _symbols(self, *, is_balanced: bool) -> Symbols:
        vocabulary = self._vocabulary
        alphabet = vocabulary.alphabet
        symbols = Symbols(vocabulary.lengths.copy(), self.settings["max_token_bytes"], waiting=self._waiting)
        ties = self.settings["ties"]
        if ties == "lowest-ids":
            return symbols
        if ties == "huggingface" and not is_balanced:
            return symbols._replace(tie_ranks=_GPT2_RANKS if self.is_from_atoms else None)
        spellings = [alphabet.text(alphabet.bare(vocabulary.tokens.get(id, b""))) for id in range(vocabulary.size)]
        if ties == "huggingface" and alphabet.is_byte_level:  # whose parity trainer compares in GPT-2's alphabet
            spellings = [spelling.translate(bytes(_GPT2_RANKS.tolist())) for spelling in spellings]
        return symbols._replace(spellings=spellings)

    def _add(self, sequences: Sequences, counted: Counted) -> None:
        """The pieces as the tokens that exist before the first step."""
        vocabulary = self._vocabulary
        if len(counted.ends) == 0 or (self.is_from_atoms and len(vocabulary.rules) == 0):
            sequences.add(counted.data, counted.ends, counted.counts)
            return
        blocks = list(self._encoder.encode_on_cores(counted.data, counted.ends))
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

    def _guarded(self, engine: Engine) -> Engine:
        """Against spelling again a token that the base has."""
        if self.is_from_atoms:
            return engine
        vocabulary = self.base.vocabulary
        pipeline = self.base.pipeline
        ids = self.base.piece_encoder.unmerged if vocabulary.alphabet.is_plain else vocabulary.tokens
        uncut = [token for token in pipeline.added if pipeline.normalizers or token.single_word or not token.matched]
        taken = {vocabulary.tokens[id] for id in ids} | {token.text.encode() for token in uncut}
        return AvoidingDuplicates(engine, vocabulary, taken) if taken else engine

    @cached_property
    def _waiting(self) -> Array:
        """The steps that would admit characters: the most frequent first, and among equals the greatest."""
        vocabulary = self.base.vocabulary
        if self.base.scheme != "char" or vocabulary.alphabet.has_affixes:
            return as_rules()
        counts = self._character_counts(self.alphabet_source)
        max_size = self.settings["max_token_bytes"] or _LONGEST_CHAR_BYTES
        waiting = []
        for code in np.flatnonzero(counts).tolist():
            token = chr(code).encode()
            if token not in vocabulary.ids and chr(code) not in vocabulary.added:
                count = counts[code] if len(token) <= max_size else 0  # with no count it waits for ever
                waiting.append((count, code))
        waiting.sort(reverse=True)
        return as_rules((ADMIT, code, 0, count, id) for id, (count, code) in enumerate(waiting, vocabulary.size))

    def _character_counts(self, counted: Counted) -> Array:
        """By code point, how often each character occurs. ASCII is left out if bytes can stand for it."""
        codes = np.frombuffer(counted.data.tobytes().decode().encode("utf-32-le"), "<u4")
        counts = np.zeros(int(codes.max(initial=0)) + 1, np.int64)
        is_lead = counted.data >= 0xC2
        if self._has_bytes:
            codes = codes[codes >= 0x80]
        else:
            is_lead |= counted.data < 0x80
        piece_numbers = np.searchsorted(counted.ends, np.flatnonzero(is_lead), "right")
        np.add.at(counts, codes, counted.counts[piece_numbers])
        return counts
