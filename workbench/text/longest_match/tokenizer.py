"""Longest-match BPE: its tokenizer and its trainer."""

import hashlib
import re
import string
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from workbench.core.merges import as_rules
from workbench.core.run import Run
from workbench.core.tokenizer import Usage
from workbench.core.trainer import Engine, Trainer
from workbench.support.checks import MAX_TRAINING_ATOMS, Array, ConfigError, whole_number
from workbench.support.progress import progress
from workbench.support.threads import batched, map_on_cores
from workbench.text.corpus.documents import TextCorpus, as_corpus
from workbench.text.longest_match.engine import END, LongestMatchEngine
from workbench.text.longest_match.trie import Trie
from workbench.text.pipeline.added_tokens import AddedToken, utf8, utf8_texts
from workbench.text.pipeline.splitting import BLOCK_BYTES
from workbench.text.tokenizer import TextTokenizer
from workbench.text.vocabulary.table import Vocabulary, describe, restore

PAD, SOS, EOS, UNK = SPECIALS = tuple(
    AddedToken(f"<|{name}|>", id) for name, id in (("PAD", 0), ("SOS", -1), ("EOS", -2), ("UNK", -999))
)
_ALWAYS = string.ascii_letters + string.digits + string.punctuation + " "
_ANY_SPECIAL = re.compile("|".join(re.escape(token.text) for token in SPECIALS))


class LongestMatchTokenizer(TextTokenizer):
    """Made by `LongestMatchTrainer.tokenizer` and `load_tokenizer`."""

    scheme = "longest_match"
    export_formats = ("vocab-json",)
    _is_nested = False

    def encode(self, text: str | bytes, *, special: bool = True, pad_to_tokens: int | None = None) -> list[int]:
        """With `pad_to_tokens`: SOS, the ids, EOS, then PAD up to that many."""
        ids: list[int] = self._encode(utf8(text), special).tolist()
        if pad_to_tokens is None:
            return ids
        n_pads = whole_number("pad_to_tokens", pad_to_tokens, 0, 2**31) - len(ids) - 2
        if n_pads < 0:
            raise ValueError(f"the text needs {len(ids) + 2:,} tokens with SOS and EOS, more than {pad_to_tokens=}")
        return [self.special_tokens[SOS.text], *ids, self.special_tokens[EOS.text], *[PAD.id] * n_pads]

    def encode_batch(self, texts: Iterable[str | bytes], *, special: bool = True) -> list[Array]:
        batches = batched(utf8_texts(texts), len, BLOCK_BYTES)
        done = map_on_cores(lambda batch: [self._encode(text, special) for text in batch], batches)
        return [row for rows in done for row in rows]

    def with_non_negative_ids(self) -> Self:
        """The same tokenizer with SOS, EOS and UNK as its last three ids, so that all can index an embedding."""
        added = tuple(token._replace(id=abs(token.id)) for token in self._vocabulary.added)
        return self._with(replace(self._vocabulary, added=added).with_added_last(), self._run)

    @cached_property
    def _trie(self) -> Trie:
        return Trie(self._vocabulary.tokens, self.special_tokens[UNK.text])

    def _encode(self, text: bytes, special: bool) -> Array:
        segments, found = self._cutters[special].cut(text)
        parts = [self._trie.encode(segments[0])]
        for token, segment in zip(found, segments[1:], strict=True):
            parts += [np.array([token.id], np.int32), self._trie.encode(segment)]
        return np.concatenate(parts)

    def _span(self, data: bytes, start: int, id: int) -> tuple[int, int]:
        if data.startswith(self._bytes[id], start):
            return start, start + len(self._bytes[id])
        stop = start + 1  # an unknown character
        while stop < len(data) and data[stop] & 0xC0 == 0x80:
            stop += 1
        return start, stop

    def _usage(self, corpus: Any) -> Usage:
        corpus = as_corpus(corpus)

        def encode(texts: list[bytes]) -> tuple[Array, int]:
            return np.concatenate([self._encode(text, True) for text in texts]), sum(map(len, texts))

        counts, n_tokens, n_bytes, n_unknown = np.zeros(self.vocab_size, np.int64), 0, 0, 0
        with progress("Encoding", corpus._size, "B") as advance:
            for ids, size in map_on_cores(encode, batched(utf8_texts(corpus), len, BLOCK_BYTES)):
                counts += np.bincount(ids[ids > 0], minlength=len(counts))
                n_tokens, n_bytes = n_tokens + len(ids), n_bytes + size
                n_unknown += int((ids == self.special_tokens[UNK.text]).sum())
                advance(size)
        return Usage(np.where(self._lengths > 0, counts, 0), n_tokens, n_bytes, n_unknown=n_unknown)

    def _unreachable(self) -> list[int]:
        return [id for id, token in self._vocabulary.tokens.items() if self._trie.encode(token).tolist() != [id]]

    def _is_atom(self, token: bytes) -> bool:
        return len(token.decode()) == 1

    def _with(self, vocabulary: Vocabulary, run: Run | None = None) -> Self:
        return type(self)(vocabulary, run)

    def _describe(self) -> tuple[dict[str, Any], dict[str, Any]]:
        atoms = [token for _, token in sorted(self._vocabulary.tokens.items()) if self._is_atom(token)]
        merges, details = describe(self._vocabulary, atoms)
        return merges, {"alphabet": b"".join(atoms).decode(), **details}


def restore_longest_match(merges: Mapping[str, Any], details: Mapping[str, Any]) -> LongestMatchTokenizer:
    vocabulary = restore(merges, details, [char.encode() for char in details["alphabet"]]).checked(lowest_id=UNK.id)
    specials = [token._replace(id=token.id == PAD.id) for token in vocabulary.added]  # the other ids may have moved
    if specials != [token._replace(id=token is PAD) for token in SPECIALS] or PAD.id in vocabulary.tokens:
        raise ConfigError("longest match has PAD at id 0, SOS, EOS and UNK, and no other special token")
    for token in vocabulary.tokens.values():
        token.decode()
    return LongestMatchTokenizer(vocabulary, Run.from_dict(details["run"], len(vocabulary.rules)))


class LongestMatchTrainer(Trainer[LongestMatchTokenizer]):
    """Learns tokens that are each an earlier token plus one character, from words or from whole documents."""

    def __init__(self, corpus: TextCorpus | Iterable[str], *, word_level: bool = True) -> None:
        corpus, units, alphabet = as_corpus(corpus), Counter[str](), dict[str, None]()
        with progress("Counting", corpus._size, "B") as advance:
            for text in _without_cut_words(corpus) if word_level else corpus:
                for part in _ANY_SPECIAL.split(utf8(text).decode()):
                    alphabet |= dict.fromkeys(part)
                    units.update(part.split() if word_level else [part])
                advance(len(text))
        if not alphabet:
            raise ValueError("the corpus is empty: there is no text to train on, apart from any special tokens")
        self._text = corpus
        self._alphabet = "".join(dict.fromkeys(_ALWAYS) | alphabet)
        self._units = {unit: count for unit, count in units.items() if len(unit) > 2}
        whole_number("the length of the distinct units", sum(map(len, self._units)), 0, MAX_TRAINING_ATOMS)
        super().__init__(len(SPECIALS) + len(self._alphabet), {"word_level": bool(word_level)})

    def _last_id(self) -> int:
        return len(self._alphabet) + self.n_merges

    def _corpus(self) -> Any:
        return self._text

    def _hash_corpus(self) -> str:
        digest = hashlib.sha256(self._alphabet.encode())
        for unit, count in self._units.items():
            digest.update(f"{len(unit)} {count} {unit}".encode())
        return digest.hexdigest()[:16]

    def _new_engine(self) -> Engine:
        ids = np.zeros(max(map(ord, self._alphabet)) + 1, np.int32)
        ids[list(map(ord, self._alphabet))] = np.arange(1, len(self._alphabet) + 1)
        chars = ids[np.frombuffer(" ".join(["", *self._units, ""]).encode("utf-32-le"), "<u4")]
        lengths = np.array([1, *(len(unit) + 1 for unit in self._units)])
        chars[np.cumsum(lengths) - 1] = END
        weights = np.repeat([0, *self._units.values()], lengths)
        return LongestMatchEngine(chars, weights, [0, *(len(char.encode()) for char in self._alphabet)])

    def _build(self, rules: Array, run: Run) -> LongestMatchTokenizer:
        tokens = {id: char.encode() for id, char in enumerate(self._alphabet, 1)}
        return LongestMatchTokenizer(Vocabulary(tokens, as_rules(), SPECIALS).grown(rules), run)


def _without_cut_words(corpus: TextCorpus) -> Iterator[str]:
    held: list[str] = []
    for _, text, is_last in corpus._fragments():
        cut = len(text) if is_last else max(text.rfind(" "), text.rfind("\n")) + 1
        if cut or is_last:
            yield "".join([*held, text[:cut]])
            held = []
        held.append(text[cut:])
