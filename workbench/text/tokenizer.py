"""What all text tokenizers share: decoding, showing, batching, pruning and exporting."""

import os
import re
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from workbench.core.merges import Merge, as_merges
from workbench.core.run import Run
from workbench.core.tokenizer import Tokenizer
from workbench.support.checks import Array, id_list
from workbench.support.chips import Tokens
from workbench.text.batching import padded_batch
from workbench.text.pipeline.added_tokens import SpecialCutter, utf8
from workbench.text.vocabulary.pruning import prune
from workbench.text.vocabulary.table import TokenIds, Vocabulary

_ROLE_NAMES = {"pad": "pad", "bos": "bos|sos|s", "eos": "eos|/s"}


class TextTokenizer(Tokenizer):
    _atom_name = "byte"
    _max_length: int | None = None

    def __init__(self, vocabulary: Vocabulary, run: Run | None = None) -> None:
        super().__init__(vocabulary.rules, run)
        self._vocabulary = vocabulary
        self._cutters = {
            special: SpecialCutter(token for token in vocabulary.added if special or not token.special)
            for special in (True, False)
        }

    @abstractmethod
    def encode(self, text: str | bytes, *, special: bool = True) -> list[int]:
        """With `special=False`, special tokens in the text are read as ordinary text."""

    @abstractmethod
    def encode_batch(self, texts: Iterable[str | bytes], *, special: bool = True) -> list[Array]:
        """One int32 array per text, using all cores."""

    @abstractmethod
    def _with(self, vocabulary: Vocabulary, run: Run | None = None) -> Self:
        """A tokenizer like this one that has another vocabulary."""

    @cached_property
    def vocab_size(self) -> int:
        """One more than the highest id, plus the number of negative ids."""
        ids = [token.id for token in self._vocabulary.added]
        return max([max(self._vocabulary.tokens), *ids]) + 1 + sum(id < 0 for id in ids)

    @cached_property
    def vocab(self) -> Mapping[Any, int]:
        """Token to id, special tokens included. Look a token up as text or as bytes."""
        return TokenIds(self._bytes.items(), as_text=self.scheme == "longest_match")

    @property
    def special_tokens(self) -> Mapping[str, int]:
        return MappingProxyType({token.text: token.id for token in self._vocabulary.added if token.special})

    @property
    def merges(self) -> list[Merge]:
        run = self._run
        forced = [self.n_merges - run.n_merges + step for step in run.forced] if run else []
        return as_merges(self._rules, set(self._rules["id"][forced].tolist()))

    @property
    def pad_id(self) -> int:
        """The pad token, or else the first special token, or else 0."""
        pad_id = self._role_id("pad")
        return next(iter(self.special_tokens.values()), 0) if pad_id is None else pad_id

    @property
    def bos_id(self) -> int | None:
        return self._role_id("bos")

    @property
    def eos_id(self) -> int | None:
        return self._role_id("eos")

    def token_bytes(self, id: int) -> bytes:
        return self.decode_bytes([id])

    def token_label(self, id: int) -> str:
        """Real text, with `\\xe2` for part of a character."""
        return self.token_bytes(id).decode(errors="backslashreplace")

    def decode_bytes(self, ids: Any, *, skip_special_tokens: bool = False) -> bytes:
        ids = id_list(ids)
        if skip_special_tokens:
            special_ids = set(self.special_tokens.values())
            ids = [id for id in ids if id not in special_ids]
        try:
            return b"".join(map(self._bytes.__getitem__, ids))
        except KeyError as error:
            raise ValueError(f"id {error} is not in this vocabulary of {self.vocab_size:,} tokens") from None

    def decode(self, ids: Any, *, skip_special_tokens: bool = False) -> Any:
        """A list, array or tensor of ids as text, or a batch of them as a list. A cut character is U+FFFD."""
        ids = ids.tolist() if hasattr(ids, "tolist") else ids
        if isinstance(ids, list | tuple) and ids and (isinstance(ids[0], list | tuple) or np.ndim(ids[0])):
            return [self.decode(row, skip_special_tokens=skip_special_tokens) for row in ids]
        return self.decode_bytes(ids, skip_special_tokens=skip_special_tokens).decode(errors="replace")

    def tokenize(self, text: str | bytes, *, special: bool = True) -> Tokens:
        """The tokens as text, with their ids and offsets."""
        data = utf8(text)
        ids = self.encode(data, special=special)
        spans, stop = [], 0
        for id in ids:
            start, stop = self._span(data, stop, id)
            spans.append((start, stop))
        n_chars = np.cumsum([0, *(np.frombuffer(data, np.uint8) & 0xC0 != 0x80)]).tolist()
        offsets = [(max(n_chars[start + 1] - 1, 0), n_chars[stop]) for start, stop in spans]
        return Tokens([self._bytes[id].decode(errors="backslashreplace") for id in ids], ids, spans, offsets)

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

        Each text is wrapped in BOS and EOS where there are any, and cut so that the row fits `max_length`.
        """
        wrapping = (self.bos_id if bos_id is None else bos_id, self.eos_id if eos_id is None else eos_id)
        return padded_batch(
            self.encode_batch(texts, special=special),
            self._max_length if max_length is None else max_length,
            self.pad_id if pad_id is None else pad_id,
            *(wrapping if add_special_tokens else (None, None)),
            return_tensors,
        )

    def prune(self, corpus: Any, vocab_size: int) -> tuple[Self, dict[int, int]]:
        """Drop the leaf tokens that save least on a corpus. Returns the tokenizer and a map of old ids to new."""
        counts = self._usage(corpus).counts
        vocabulary, new_ids = prune(self._vocabulary, counts, self._parts, self._is_atom, vocab_size)
        return self._with(vocabulary), new_ids

    def export(self, directory: str | os.PathLike[str], format: str, *, name: str = "tokenizer") -> Path:
        """Write another library's files, and return the path of the main one. `name` is for uni and tiktoken.

        Warns of whatever the format has no place for, and refuses if the ids would change.
        """
        from workbench.text.formats import export

        return export(self, Path(directory), format, name)

    @cached_property
    def _bytes(self) -> dict[int, bytes]:
        return self._vocabulary.tokens | {token.id: token.text.encode() for token in self._vocabulary.added}

    @cached_property
    def _lengths(self) -> Array:  # type: ignore[override]
        tokens, lengths = self._vocabulary.tokens, np.zeros(self.vocab_size, np.int64)
        lengths[list(tokens)] = list(map(len, tokens.values()))
        return lengths

    def _labels(self, ids: Iterable[int]) -> list[str]:
        return [self._bytes[id].decode(errors="backslashreplace") for id in ids]

    def _is_atom(self, token: bytes) -> bool:
        return len(token) == 1

    def _identity(self, id: int) -> bytes:
        return self._bytes[id]

    def _span(self, data: bytes, start: int, id: int) -> tuple[int, int]:
        start = data.index(self._bytes[id], start)  # an added token may have swallowed white space
        return start, start + len(self._bytes[id])

    def _role_id(self, role: str) -> int | None:
        """The token that an imported vocabulary names for a role, or else one called like `<pad>` or `[EOS]`."""
        for token in self._vocabulary.added:
            called = re.fullmatch(rf"(<\|?|\[)({_ROLE_NAMES[role]})(\|?>|\])", token.text, re.IGNORECASE)
            if token.text == self._vocabulary.roles.get(role, called and token.text):
                return token.id
        return None

    def _truncated(self, n_merges: int, run: Run | None) -> Self:
        vocabulary = self._vocabulary.truncated(n_merges)
        own = self._run is not None and not self._run.settings.get("extends")
        return self._with(vocabulary.with_added_last() if own else vocabulary, run)
