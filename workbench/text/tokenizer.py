"""What all text tokenizers share: decoding, showing, batching, pruning and exporting."""

import os
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from types import MappingProxyType
from typing import Any, ClassVar, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from workbench.core.merges import Merge, as_merges
from workbench.core.records import Format
from workbench.core.run import Run
from workbench.core.saved_form import SavedForm
from workbench.core.tokenizer import Span, Tokenizer, Tokens, saved_files
from workbench.support.arrays import Array
from workbench.support.checks import as_plain, id_list
from workbench.support.utf8 import utf8
from workbench.text import token_files
from workbench.text.batching import checked_id, padded_batch
from workbench.text.corpus.documents import TextCorpus
from workbench.text.decoding import TextDecoder, id_chunks
from workbench.text.definition import Definition
from workbench.text.encoder import TextEncoder
from workbench.text.formats import exporting
from workbench.text.pieces.counts import PieceCounts
from workbench.text.pruning import prune
from workbench.text.vocabulary import TextVocabulary, TokenIds


class TextTokenizer(Tokenizer):
    domain = "text"
    vocabulary: TextVocabulary
    encoder: TextEncoder
    _formats: ClassVar[tuple[Format, ...]]
    _lists_tokens_as_text: ClassVar[bool] = False
    _max_length: int | None = None  # of a row of a batch, unless the caller says otherwise

    def __init__(self, encoder: TextEncoder, run: Run | None) -> None:
        self._definition = encoder.definition
        self.scheme = encoder.definition.scheme
        self.vocabulary = encoder.vocabulary
        self.encoder = encoder
        self._decoder = TextDecoder(encoder.definition)
        self.run = run

    @abstractmethod
    def _with(self, definition: Definition, run: Run | None = None) -> Self:
        """A tokenizer of this kind."""

    @cached_property
    def vocab(self) -> Mapping[Any, int]:
        """Token to id, special tokens included. Look a token up as text or as bytes."""
        return TokenIds(self.vocabulary, as_text=self._lists_tokens_as_text)

    @cached_property
    def special_tokens(self) -> Mapping[str, int]:
        """Special token to id."""
        texts = [token.text for token in self._definition.pipeline.added if token.special]
        return MappingProxyType({text: self.vocabulary.added[text] for text in texts})

    @property
    def merges(self) -> list[Merge]:
        """Every rule, in order of rank."""
        rules = self.vocabulary.rules
        if self.run is None:
            return as_merges(rules)
        forced_ranks = [self.run.first_rank + step for step in self.run.forced]
        return as_merges(self.run.steps_of(rules), set(rules["id"][forced_ranks].tolist()), self.run.groups)

    @property
    def pad_id(self) -> int:
        """The pad token, or else the first special token, or else 0."""
        pad_id = self._definition.role_id("pad")
        if pad_id is not None:
            return pad_id
        return next(iter(self.special_tokens.values()), 0)

    @property
    def bos_id(self) -> int | None:
        """The token that begins a text, if there is one."""
        return self._definition.role_id("bos")

    @property
    def eos_id(self) -> int | None:
        """The token that ends a text, if there is one."""
        return self._definition.role_id("eos")

    @cached_property
    def export_formats(self) -> tuple[str, ...]:
        """The formats in which `export` can write this tokenizer."""
        return exporting.fitting(self._definition, self._formats)

    def encode(self, text: str | bytes, *, special: bool = True, add_special_tokens: bool = False) -> list[int]:
        """The ids of a text. With `special=False`, special tokens in it are read as ordinary text.

        `add_special_tokens` wraps it as the model's template says.

        >>> tokenizer = wb.ByteTokenizer()
        >>> tokenizer.encode("hi<|EOS|>")
        [104, 105, 258]
        >>> len(tokenizer.encode("hi<|EOS|>", special=False))
        9
        >>> tokenizer.encode("hi", add_special_tokens=True)
        [257, 104, 105, 258]
        """
        ids = self.encoder.encode(utf8(text), special)
        return self._wrapped(ids) if add_special_tokens else ids

    def encode_batch(self, texts: Iterable[str | bytes], *, special: bool = True) -> list[Array]:
        """One int32 array of ids per text, using all cores.

        >>> [row.tolist() for row in wb.ByteTokenizer().encode_batch(["a", "bc"])]
        [[97], [98, 99]]
        """
        return self.encoder.encode_batch(texts, special)

    def encode_to_file(
        self,
        corpus: TextCorpus | Iterable[str],
        path: str | os.PathLike[str],
        *,
        separator: int | None = None,
        special: bool | None = None,
        executor: Executor | None = None,
    ) -> Path:
        """Write a corpus's ids as one flat little-endian file, uint16 if they fit and else uint32, and return its path.

        `separator` is an id to put after each document. Where a document quotes that token it stays text, and other
        special tokens are read as such. `special=True` reads them all as tokens, and `special=False` none.

        Beside `train.bin`, `train.offsets.npy` has where each document starts, in ids, and then their total. With an
        `executor`, its workers each read and encode some files, or a part of a large one. An iterator is still
        encoded here.

        >>> path = wb.ByteTokenizer().encode_to_file(["hi", "a"], "train.bin", separator=258)
        >>> np.fromfile(path, "<u2").tolist(), np.load("train.offsets.npy").tolist()
        ([104, 105, 258, 97, 258], [0, 3, 5])
        """
        return token_files.write(self, corpus, Path(path), separator, special, executor)

    def token_bytes(self, id: int) -> bytes:
        """The exact bytes of one token.

        >>> wb.ByteTokenizer().token_bytes(226)
        b'\\xe2'
        """
        return self.vocabulary.bytes_by_id[self._known_ids([id])[0]]

    def token_label(self, id: int) -> str:
        """A token as real text, with an escape for part of a character.

        >>> print(wb.ByteTokenizer().token_label(226))
        \\xe2
        """
        return self.vocabulary.labels(self._known_ids([id]))[0]

    def decode_bytes(self, ids: ArrayLike, *, skip_special_tokens: bool = False) -> bytes:
        """The exact bytes of some ids, even if they end inside a character.

        >>> wb.ByteTokenizer().decode_bytes([104, 195])
        b'h\\xc3'
        """
        return self._decoded(ids, skip_special_tokens, "surrogateescape").encode(errors="surrogateescape")

    @overload
    def decode(self, ids: Sequence[int], *, skip_special_tokens: bool = False) -> str: ...
    @overload
    def decode(self, ids: Sequence[Sequence[int] | Array], *, skip_special_tokens: bool = False) -> list[str]: ...
    @overload
    def decode(self, ids: ArrayLike, *, skip_special_tokens: bool = False) -> str | list[str]: ...
    def decode(self, ids: Any, *, skip_special_tokens: bool = False) -> str | list[str]:
        """A list, array or tensor of ids as text, or a batch of them as a list. A cut character is U+FFFD.

        >>> wb.ByteTokenizer().decode([[104, 105], [33, 256]], skip_special_tokens=True)
        ['hi', '!']
        """
        if _is_batch(ids):
            return [self.decode(row, skip_special_tokens=skip_special_tokens) for row in _rows(ids)]
        return self._decoded(ids, skip_special_tokens, "replace")

    def tokenize(self, text: str | bytes, *, special: bool = True) -> Tokens:
        """The tokens as text, with their ids and offsets. They show as coloured chips in a notebook.

        >>> tokens = wb.TextTrainer(["low lower"]).train(258).tokenizer().tokenize("slow")
        >>> tokens, tokens.offsets
        (['s', 'low'], [(0, 1), (1, 4)])
        """
        data = utf8(text)
        ids, spans = self.encoder.encode_with_spans(data, special)
        return Tokens(self.vocabulary.labels(ids), ids, spans, _in_characters(data, spans))

    def batch(
        self,
        texts: Iterable[str | bytes],
        max_length: int | None = None,
        *,
        add_special_tokens: bool = True,
        return_tensors: str = "np",
        pad_id: int | None = None,
        bos_id: int | None = None,
        eos_id: int | None = None,
        special: bool = True,
    ) -> dict[str, Any]:
        """Int64 `input_ids`, `attention_mask` and `lengths`, padded on the right to the longest row.

        Each text is wrapped as the model's template says, and cut so that the row fits `max_length`.
        `bos_id` and `eos_id` replace the template's start and end. `return_tensors` is "np" or "pt".

        >>> wb.ByteTokenizer().batch(["a", "abc"], max_length=4)["input_ids"].tolist()
        [[257, 97, 258, 256], [257, 97, 98, 258]]
        """
        head, tail = self._definition.wrapping_ids
        head = head if bos_id is None else [checked_id("bos_id", bos_id)]
        tail = tail if eos_id is None else [checked_id("eos_id", eos_id)]
        return padded_batch(
            self.encode_batch(texts, special=special),
            head=head if add_special_tokens else [],
            tail=tail if add_special_tokens else [],
            pad_id=self.pad_id if pad_id is None else checked_id("pad_id", pad_id),
            max_length=self._max_length if max_length is None else max_length,
            return_tensors=return_tensors,
        )

    def prune(
        self,
        corpus: TextCorpus | PieceCounts | Iterable[str],
        vocab_size: int,
        *,
        keep: Iterable[int | str | bytes] = (),
    ) -> tuple[Self, dict[int, int]]:
        """Drop the leaf tokens that save least on a corpus. Returns the tokenizer and a map of old ids to new.

        `keep` lists ids or tokens that must stay. So do their parts, atoms, and special tokens.

        >>> tokenizer = wb.TextTrainer(["ab", "ab", "cd"]).train(258).tokenizer()
        >>> smaller, new_ids = tokenizer.prune(["cd"], vocab_size=257)
        >>> smaller.token_label(256), new_ids[257]
        ('cd', 256)
        """
        needed = {*self._ids_of(keep), *self._definition.template_ids}
        vocabulary, new_ids = prune(self.vocabulary, self.encoder.usage(corpus).counts, vocab_size, needed)
        return self._with(replace(self._definition, vocabulary=vocabulary)), new_ids

    def save_pretrained(self, directory: str | os.PathLike[str]) -> Path:
        path = super().save_pretrained(directory)
        exporting.warn_of_other_tokenizers(self._definition, path.parent)
        return path

    def export(self, directory: str | os.PathLike[str], format: str, *, name: str = "tokenizer") -> Path:
        """Write another library's files, and return the path of the main one.

        `export_formats` lists the choices. Warns of whatever the format has no place for, and refuses
        if the ids would change. `name` goes into the file names of uni, tiktoken and sentencepiece.

        >>> wb.ByteTokenizer().export("exported", format="huggingface").name
        'tokenizer.json'
        """
        return exporting.export(
            self._definition, self._formats, Path(directory), format, name, partial(saved_files, self)
        )

    def _identity(self, saved: SavedForm) -> str:
        return exporting.identity(self._definition, saved)

    def _wrapped(self, ids: list[int]) -> list[int]:
        head, tail = self._definition.wrapping_ids
        return head + ids + tail

    def _known_ids(self, ids: object) -> list[int]:
        checked = id_list(ids)
        known = self.vocabulary.bytes_by_id
        if not known.keys() >= set(checked):
            stray = next(id for id in checked if id not in known)
            raise ValueError(f"id {stray} is not in this vocabulary of {self.vocab_size:,} tokens")
        return checked

    def _ids_of(self, tokens: Iterable[int | str | bytes]) -> list[int]:
        if isinstance(tokens, str | bytes):
            raise ValueError(f"keep must be a list; write [{tokens!r}]")
        return self._known_ids([self._id_of(token) if isinstance(token, str | bytes) else token for token in tokens])

    def _id_of(self, token: str | bytes) -> int:
        """By its text, or else as other libraries spell it."""
        id = self.vocab.get(token)
        if id is None and isinstance(token, str):
            id = self.vocabulary.id_named(token)
        if id is None:
            raise ValueError(f"{token!r:.60} is not a token of this vocabulary, so it cannot be kept")
        return id

    def _decoded(self, ids: object, skip_special_tokens: bool, errors: str) -> str:
        try:
            return self._decoder.decode(id_chunks(ids), self._special_ids if skip_special_tokens else set(), errors)
        except KeyError as error:
            self._known_ids(error.args)
            raise

    @cached_property
    def _special_ids(self) -> set[int]:
        return set(self.special_tokens.values())

    def _truncated(self, n_merges: int, run: Run | None) -> Self:
        return self._with(replace(self._definition, vocabulary=self.vocabulary.truncated(n_merges)), run)


def _rows(batch: Any) -> Any:
    return batch if isinstance(batch, list | tuple | np.ndarray) else as_plain(batch)


def _is_batch(ids: object) -> bool:
    if hasattr(ids, "ndim") and getattr(ids, "dtype", None) != np.dtype(object):
        return bool(ids.ndim > 1)
    ids = as_plain(ids)
    if not isinstance(ids, list | tuple) or not ids:
        return False
    return isinstance(ids[0], list | tuple) or np.ndim(ids[0]) > 0


def _in_characters(data: bytes, spans: list[Span]) -> list[Span]:
    """Spans of bytes as spans of the characters that they touch."""
    starts_char = np.frombuffer(data, np.uint8) & 0xC0 != 0x80
    n_begun = [0, *np.cumsum(starts_char).tolist()]  # by offset, the characters that begin before it
    return [(max(n_begun[start + 1] - 1, 0), n_begun[stop]) for start, stop in spans]
