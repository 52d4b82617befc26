"""Training byte-level and character-level BPE."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from workbench.core.merges import ADMIT, as_rules
from workbench.core.run import Run
from workbench.core.trainer import Engine, Trainer
from workbench.kernels.pair_training import PairEngine
from workbench.support.checks import MAX_COUNT, MAX_VOCAB_ATOMS, Array, one_of, whole_number
from workbench.text.bpe.encoder import PieceEncoder
from workbench.text.bpe.tokenizer import BPETokenizer, bytes_only
from workbench.text.corpus.documents import TextCorpus, as_corpus
from workbench.text.pieces.counting import PieceCounts, count_words, counts_for, settings_of
from workbench.text.pipeline.added_tokens import numbered, utf8
from workbench.text.pipeline.gpt2_alphabet import GPT2_ORDER
from workbench.text.pipeline.splitting import INHERITED, Split, Splitter
from workbench.text.vocabulary.table import Vocabulary

TIES = ("lowest-ids", "huggingface", "greatest-bytes")


class TextTrainer(Trainer[BPETokenizer]):
    """Trains BPE on a corpus, on `PieceCounts`, or on words given to `add_words`.

    `unit` ("byte"), `split` ("gpt2") and `special_tokens` default to those of the counts or of `base`.
    With `base`, training extends that tokenizer: its ids stay, new tokens follow them, and `merges`
    and `rewind` speak of the new steps alone. Training stops below `min_frequency`, and passes over
    tokens longer than `max_token_bytes`.
    """

    def __init__(
        self,
        corpus: TextCorpus | PieceCounts | Iterable[str] | None = None,
        *,
        unit: str = INHERITED,
        split: Split = INHERITED,
        special_tokens: Sequence[str] = INHERITED,
        ties: str = "lowest-ids",
        min_frequency: int | None = None,
        max_token_bytes: int | None = None,
        base: BPETokenizer | None = None,
    ) -> None:
        self._base = _starting_point(corpus, unit, split, special_tokens, base)
        self._first_id = base.vocab_size if base else 256
        if max_token_bytes is not None:
            max_token_bytes = whole_number("max_token_bytes", max_token_bytes, 1, MAX_VOCAB_ATOMS)
        if min_frequency is not None:
            min_frequency = whole_number("min_frequency", min_frequency, 0, MAX_COUNT)
        settings = {"ties": one_of("ties", ties, TIES), "min_frequency": min_frequency}
        settings |= {"max_token_bytes": max_token_bytes, "extends": base is not None}
        super().__init__(self._base.vocab_size, settings, min_frequency or 1)
        if corpus is not None and not isinstance(corpus, PieceCounts):
            corpus = as_corpus(corpus)
        self._text = corpus if isinstance(corpus, TextCorpus) else None  # while it is all that was counted
        cutting = self._base._splitter, self._base._vocabulary.added
        self._pieces = count_words([], *cutting) if corpus is None else counts_for(corpus, *cutting, reuse=False)
        if corpus is not None:
            self._refuse_empty()

    def add_words(self, words: Mapping[str, int] | Iterable[tuple[str, int]]) -> None:
        """Add pieces with their counts, before the first step. They are not split further."""
        pairs = words.items() if isinstance(words, Mapping) else words
        checked = [
            (utf8(word).decode().encode(), whole_number(f"the count of {word!r:.40}", count, 0, MAX_COUNT))
            for word, count in pairs
        ]
        with self._lock:
            if self.n_merges:
                raise ValueError("words can be added only before the first step; call rewind(0) first")
            self._pieces += count_words(checked, self._base._splitter, self._base._vocabulary.added)
            self._engine = self._text = None
            self.__dict__.pop("_fingerprint", None)

    def _last_id(self) -> int:
        return self._first_id + self.n_merges - 1

    def _refuse_empty(self) -> None:
        if len(self._pieces) == 0:
            raise ValueError("the corpus is empty: there is no text to train on, apart from any special tokens")

    def _corpus(self) -> Any:
        return self._text or self._pieces or None

    def _hash_corpus(self) -> str:
        return self._pieces._hash()

    def _waiting_characters(self) -> Array:
        """The steps that would admit characters: the most frequent first, and among equals the greatest."""
        pieces = self._pieces
        codes = np.frombuffer(pieces._data.tobytes().decode().encode("utf-32-le"), "<u4")
        places, counts = np.flatnonzero(pieces._data >= 0xC2), np.zeros(int(codes.max()) + 1, np.int64)
        np.add.at(counts, codes[codes >= 0x80], pieces._counts[np.searchsorted(pieces._ends, places, "right")])
        known = set(self._base._vocabulary.tokens.values())
        max_size = self._settings["max_token_bytes"] or 4
        chars = sorted(
            (
                (counts[code] if len(chr(code).encode()) <= max_size else 0, code)  # with no count it waits for ever
                for code in np.flatnonzero(counts).tolist()
                if chr(code).encode() not in known
            ),
            reverse=True,
        )
        return as_rules((ADMIT, code, 0, count, id) for id, (count, code) in enumerate(chars, self._first_id))

    def _new_engine(self) -> Engine:
        self._refuse_empty()
        base, pieces, max_size = self._base, self._pieces, self._settings["max_token_bytes"]
        waiting = self._waiting_characters() if base.scheme == "char" else as_rules()
        start = base._with(replace(base._vocabulary, added=()).grown(waiting))
        spellings = [start._vocabulary.tokens.get(id, b"") for id in range(self._first_id + len(waiting))]
        if start.n_merges or self._settings["extends"]:
            ids, lengths = map(np.concatenate, zip(*start._encode_pieces(pieces._data, pieces._ends), strict=True))
            atoms, ends = ids, np.cumsum(lengths)
        else:
            atoms, ends = pieces._data, pieces._ends
        by_gpt2_order = self._settings["ties"] == "huggingface" and not self._settings["extends"]
        engine = PairEngine(
            atoms,
            ends,
            pieces._counts,
            np.array(list(map(len, spellings))),
            max_size=max_size,
            tie_ranks=np.argsort(GPT2_ORDER) if by_gpt2_order else None,
            spellings=spellings if self._settings["ties"] == "greatest-bytes" else (),
            waiting=waiting,
        )
        if not self._settings["extends"]:
            return engine
        taken = {base._bytes[id] for id in PieceEncoder(base._vocabulary, ignore_merges=False).unreachable()}
        return _AvoidingDuplicates(engine, base._vocabulary, taken) if taken else engine

    def _build(self, rules: Array, run: Run) -> BPETokenizer:
        vocabulary = self._base._vocabulary.grown(rules)
        return self._base._with(vocabulary if self._settings["extends"] else vocabulary.with_added_last(), run)


def _starting_point(corpus: Any, unit: str, split: Split, special_tokens: Sequence[str], base: Any) -> BPETokenizer:
    if base is None:
        counted = isinstance(corpus, PieceCounts)
        inherited = corpus._settings if counted else settings_of(Splitter("gpt2"), ())
        return BPETokenizer(
            bytes_only(inherited["special_tokens"] if special_tokens is INHERITED else special_tokens or ()),
            Splitter.from_json(inherited["split"]) if split is INHERITED else Splitter(split),
            "byte" if unit is INHERITED else one_of("unit", unit, ("byte", "char")),
        )
    if not isinstance(base, BPETokenizer):
        raise TypeError(f"base must be a byte-level or character-level BPE tokenizer, not {base!r:.80}")
    if unit not in (INHERITED, base.scheme) or (split is not INHERITED and Splitter(split).split != base.split):
        raise ValueError(f"an extension keeps the unit and the split of its base: {base.scheme!r} and {base.split!r}")
    texts = () if special_tokens is INHERITED else [token.text for token in numbered(special_tokens, 0)]
    if any(text not in base.special_tokens for text in texts):
        raise ValueError("an extension keeps the special tokens of its base")
    return base


class _AvoidingDuplicates:
    """An engine that passes over pairs whose bytes an imported vocabulary already has, but cannot merge to."""

    def __init__(self, engine: Engine, vocabulary: Vocabulary, taken: set[bytes]) -> None:
        self._engine, self._tokens, self._taken = engine, dict(vocabulary.tokens), taken
        self.ban = engine.ban

    def _spelling(self, left: int, right: int) -> bytes:
        return chr(right).encode() if left == ADMIT else self._tokens[left] + self._tokens.get(right, b"")

    def best(self, n: int) -> Array:
        while True:
            best = self._engine.best(n)
            duplicates = [pair for pair in best[["left", "right"]].tolist() if self._spelling(*pair) in self._taken]
            if not duplicates:
                return best
            for left, right in duplicates:
                self.ban(left, right, 0)

    def advance(self, n_steps: int, min_count: int) -> Array:
        best = self.best(min(n_steps, 1))
        return self.apply(best[best["count"] >= min_count])

    def apply(self, rules: Array) -> Array:
        if len(rules) == 0 or (rules["left"][0] != ADMIT and rules["left"][0] not in self._tokens):
            return rules[:0]
        spelling = self._spelling(*rules[0].item()[:2])
        taken = rules[:0] if spelling in self._taken else self._engine.apply(rules[:1])
        self._tokens.update(dict.fromkeys(taken["id"].tolist(), spelling))
        return taken
