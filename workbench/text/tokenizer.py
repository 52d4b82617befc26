"""What all text tokenizers offer: encoding, decoding, showing, batching, pruning and exporting.

Files of ids, pruning and exporting are imported on first use, since encoding needs none of them.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import Any, ClassVar, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from workbench.core.merges import Merge, as_merges
from workbench.core.run import Run
from workbench.core.saved_form import SavedForm
from workbench.core.tokenizer import Span, Tokenizer, Tokens, saved_files
from workbench.support.arrays import Array
from workbench.support.caching import cached_property
from workbench.support.checks import one_of, whole_number
from workbench.support.messages import InputError, Setting
from workbench.support.utf8 import utf8
from workbench.text.corpus.text_corpus import TextCorpus
from workbench.text.counts.piece_counts import PieceCounts
from workbench.text.decoder import TextDecoder
from workbench.text.definition import Definition
from workbench.text.encoder import TextEncoder
from workbench.text.vocabulary import TextVocabulary, TokenIds


class TextTokenizer(Tokenizer):
    """A definition with its encoder, and the run that trained it, if there is one."""

    domain = "text"
    vocabulary: TextVocabulary
    encoder: TextEncoder
    _encoder_class: ClassVar[type[TextEncoder]]
    _lists_tokens_as_text: ClassVar[bool] = False
    _max_length: int | None = None  # the longest row of a batch, unless the caller says otherwise

    def __init__(self, definition: Definition, run: Run | None = None) -> None:
        self._definition = definition
        self.scheme = definition.scheme
        self.vocabulary = definition.vocabulary
        self.encoder = self._encoder_class(definition)
        self._decoder = TextDecoder(definition)
        self.run = run

    @cached_property
    def vocab(self) -> Mapping[Any, int]:
        """The id of each token, special ones included. Look a token up as text or as bytes."""
        return TokenIds(self.vocabulary, as_text=self._lists_tokens_as_text)

    @cached_property
    def special_tokens(self) -> Mapping[str, int]:
        """The id of each special token."""
        return MappingProxyType(self._definition.special_ids)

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
        return next(iter(self.special_tokens.values()), 0) if pad_id is None else pad_id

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
        from workbench.text.formats import exporting

        return exporting.fitting(self._definition)

    def check_format(self, format: str) -> None:
        from workbench.text.formats import exporting

        exporting.check(self._definition, format)

    def encode(self, text: str | bytes, *, special: bool = True, add_special_tokens: bool = False) -> list[int]:
        """Return the ids of a text. With `special=False`, special tokens in it are read as ordinary text.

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
        """Return one int32 array of ids per text, using all cores.

        >>> [row.tolist() for row in wb.ByteTokenizer().encode_batch(["a", "bc"])]
        [[97], [98, 99]]
        """
        return self.encoder.encode_batch(texts, special)

    def encode_to_file(
        self,
        corpus: TextCorpus | Iterable[str],
        path: str | os.PathLike[str],
        *,
        prefix: int | str | None = None,
        separator: int | str | None = None,
        special: bool | None = None,
        executor: Executor | None = None,
    ) -> Path:
        """Write a corpus's ids as one flat little-endian file, uint16 if they fit and else uint32, and return its path.

        `prefix` goes before each document and `separator` after it; each is a token's text or an id. Where a document
        quotes one of them it stays text, and other special tokens are read as such. `special=True` reads them all as
        tokens, and `special=False` none.

        Beside `train.bin`, `train.offsets.npy` has where each document starts, in ids, and then their total. With an
        `executor`, its workers each read and encode some files, or a part of a large one. An iterator is still
        encoded here.

        >>> path = wb.ByteTokenizer().encode_to_file(["hi", "a"], "train.bin", separator="<|EOS|>")
        >>> np.fromfile(path, "<u2").tolist(), np.load("train.offsets.npy").tolist()
        ([104, 105, 258, 97, 258], [0, 3, 5])
        """
        from workbench.text.token_files import Framing, write_ids

        def id_of(name: str, token: int | str | None) -> int | None:
            id = self._id_of(Setting(name), token) if isinstance(token, str | bytes) else token
            return None if id is None else whole_number(Setting(name), id, 0, self.vocab_size - 1)

        if min(self.vocabulary.added_ids, default=0) < 0:
            raise ValueError("a file of ids has no place for negative ones; use with_non_negative_ids() first")
        framing = Framing(id_of("prefix", prefix), id_of("separator", separator))
        return write_ids(self, corpus, Path(path), framing, special, executor)

    def token_bytes(self, id: int) -> bytes:
        """Return the exact bytes of one token.

        >>> wb.ByteTokenizer().token_bytes(226)
        b'\\xe2'
        """
        return self.vocabulary.bytes_by_id[self.vocabulary.checked_ids([id])[0]]

    def token_label(self, id: int) -> str:
        """Return a token as real text, with an escape for part of a character.

        >>> print(wb.ByteTokenizer().token_label(226))
        \\xe2
        """
        return self.vocabulary.labels(self.vocabulary.checked_ids([id]))[0]

    def decode_bytes(self, ids: ArrayLike, *, skip_special_tokens: bool = False) -> bytes:
        """Return the exact bytes of some ids, even if they end inside a character.

        >>> wb.ByteTokenizer().decode_bytes([104, 195])
        b'h\\xc3'
        """
        text = self._decoder.decode_sequence(ids, skip_special_tokens, "surrogateescape")
        return text.encode(errors="surrogateescape")

    @overload
    def decode(self, ids: Sequence[int], *, skip_special_tokens: bool = False) -> str: ...
    @overload
    def decode(self, ids: Sequence[Sequence[int] | Array], *, skip_special_tokens: bool = False) -> list[str]: ...
    @overload
    def decode(self, ids: ArrayLike, *, skip_special_tokens: bool = False) -> str | list[str]: ...
    def decode(self, ids: Any, *, skip_special_tokens: bool = False) -> str | list[str]:
        """Turn a list, array or tensor of ids into text, or a batch of them into a list. A cut character is U+FFFD.

        >>> wb.ByteTokenizer().decode([[104, 105], [33, 256]], skip_special_tokens=True)
        ['hi', '!']
        """
        return self._decoder.decode(ids, skip_special_tokens)

    def tokenize(self, text: str | bytes, *, special: bool = True) -> Tokens:
        """Return the tokens as text, with their ids and offsets. They show as coloured chips in a notebook.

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
        """Return int64 `input_ids`, `attention_mask` and `lengths`, padded on the right to the longest row.

        Each text is wrapped as the model's template says, and cut so that the row fits `max_length`.
        `bos_id` and `eos_id` replace the template's start and end. `return_tensors` is "np" or "pt".

        >>> wb.ByteTokenizer().batch(["a", "abc"], max_length=4)["input_ids"].tolist()
        [[257, 97, 258, 256], [257, 97, 98, 258]]
        """
        one_of(Setting("return_tensors"), return_tensors, ("np", "pt"))
        head, tail = self._definition.wrapping_ids
        head = head if bos_id is None else [_checked_id("bos_id", bos_id)]
        tail = tail if eos_id is None else [_checked_id("eos_id", eos_id)]
        if not add_special_tokens:
            head, tail = [], []
        pad_id = self.pad_id if pad_id is None else _checked_id("pad_id", pad_id)
        max_length = self._max_length if max_length is None else max_length
        batch = _padded(self.encode_batch(texts, special=special), head, tail, pad_id, max_length)
        return batch if return_tensors == "np" else _as_tensors(batch)

    def prune(
        self,
        corpus: TextCorpus | PieceCounts | Iterable[str],
        vocab_size: int,
        *,
        keep: Iterable[int | str | bytes] = (),
    ) -> tuple[Self, dict[int, int]]:
        """Drop the leaf tokens that save least on a corpus. Return the tokenizer and a map of old ids to new.

        `keep` lists ids or tokens that must stay. So do their parts, atoms, and special tokens.

        >>> tokenizer = wb.TextTrainer(["ab", "ab", "cd"]).train(258).tokenizer()
        >>> smaller, new_ids = tokenizer.prune(["cd"], vocab_size=257)
        >>> smaller.token_label(256), new_ids[257]
        ('cd', 256)
        """
        from workbench.text.pruning import prune

        needed = {*self._ids_of(Setting("keep"), keep), *self._definition.template_ids()}
        vocabulary, new_ids = prune(self.vocabulary, self.encoder.usage(corpus).counts, vocab_size, needed)
        return self._with_vocabulary(vocabulary, run=None), new_ids

    def save_pretrained(self, directory: str | os.PathLike[str]) -> Path:
        from workbench.text.formats import exporting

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
        from workbench.text.formats import exporting

        return exporting.export(self._definition, Path(directory), format, name, partial(saved_files, self))

    def _identity(self, saved: SavedForm) -> str:
        from workbench.text.formats import exporting

        return exporting.identity(self._definition, saved)

    def _wrapped(self, ids: list[int]) -> list[int]:
        head, tail = self._definition.wrapping_ids
        return head + ids + tail

    def _ids_of(self, name: Setting, tokens: Iterable[int | str | bytes]) -> list[int]:
        if isinstance(tokens, str | bytes):
            raise InputError(name, f" must be a list; write [{tokens!r}]")
        ids = [self._id_of(name, token) if isinstance(token, str | bytes) else token for token in tokens]
        return self.vocabulary.checked_ids(ids)

    def _id_of(self, name: Setting, token: str | bytes) -> int:
        """Look a token up by its text, or else as other libraries spell it."""
        id = self.vocab.get(token)
        if id is None and isinstance(token, str):
            id = self.vocabulary.id_named(token)
        if id is None:
            raise InputError(name, f": {token!r:.60} is not a token of this vocabulary")
        return id

    def _truncated(self, n_merges: int, run: Run | None) -> Self:
        return self._with_vocabulary(self.vocabulary.truncated(n_merges), run)

    def _with_vocabulary(self, vocabulary: TextVocabulary, run: Run | None) -> Self:
        return type(self)(replace(self._definition, vocabulary=vocabulary), run)


def _in_characters(data: bytes, spans: list[Span]) -> list[Span]:
    """Turn spans of bytes into spans of the characters that they touch."""
    starts_char = np.frombuffer(data, np.uint8) & 0xC0 != 0x80
    n_begun = [0, *np.cumsum(starts_char).tolist()]  # the number of characters that begin before each offset
    return [(max(n_begun[start + 1] - 1, 0), n_begun[stop]) for start, stop in spans]


def _checked_id(name: str, id: object) -> int:
    return whole_number(Setting(name), id, -(2**62), 2**62)


def _padded(
    rows: list[Array], head: list[int], tail: list[int], pad_id: int, max_length: int | None
) -> dict[str, Array]:
    """Put each row between `head` and `tail`, cut so that the three fit `max_length`, and pad it on the right."""
    n_wrapping = len(head) + len(tail)
    if max_length is not None:
        max_length = whole_number(Setting("max_length"), max_length, max(n_wrapping, 1), 2**62)
        rows = [row[: max_length - n_wrapping] for row in rows]
    lengths = np.array([len(row) + n_wrapping for row in rows], np.int64)
    input_ids = np.full((len(rows), lengths.max(initial=0)), pad_id, np.int64)
    for padded, row in zip(input_ids, rows, strict=True):
        stop = len(head) + len(row)
        padded[: len(head)] = head
        padded[len(head) : stop] = row
        padded[stop : stop + len(tail)] = tail
    is_real = np.arange(input_ids.shape[1]) < lengths[:, None]
    return {"input_ids": input_ids, "attention_mask": is_real.astype(np.int64), "lengths": lengths}


def _as_tensors(batch: dict[str, Array]) -> dict[str, Any]:
    try:
        import torch
    except ImportError:
        raise ImportError('return_tensors="pt" needs PyTorch; install torch, or use "np"') from None
    return {name: torch.from_numpy(values) for name, values in batch.items()}
