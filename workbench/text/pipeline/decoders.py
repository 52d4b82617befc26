"""Decoders: the stages that turn tokens back into text.

Each takes a list of texts and returns another. The last list is joined.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from sys import intern

from workbench.text.pipeline import gpt2_alphabet, normalizers
from workbench.text.pipeline.block import Block
from workbench.text.pipeline.pre_tokenizers import SPACE_MARK, PrependScheme
from workbench.text.pipeline.stage import Stage
from workbench.text.split.pattern import Pattern

_BYTE_PIECE = re.compile(r"<0x[0-9A-Fa-f]{2}>")
_STRAY_BYTE = re.compile("[\udc80-\udcff]")

Errors = str
"""The handler for bytes that are not UTF-8: "replace", or "surrogateescape" to keep them."""


@dataclass(frozen=True)
class Decoder(Stage, ABC):
    @abstractmethod
    def apply(self, tokens: list[str], errors: Errors) -> list[str]: ...


def _each(tokens: list[str], change: Callable[[str], str]) -> list[str]:
    """Change each distinct token once, so that a long text does not cost a string for every id."""
    changed = {token: change(token) for token in set(tokens)}
    return list(map(changed.__getitem__, tokens))


def apply_decoders(decoders: Iterable[Decoder], tokens: list[str], errors: Errors) -> str:
    for decoder in decoders:
        tokens = decoder.apply(tokens, errors)
    return "".join(tokens)


@dataclass(frozen=True)
class ByteLevel(Decoder):
    """A decoder of GPT-2's alphabet. A token with any other character is taken as it stands."""

    def apply(self, tokens: list[str], errors: Errors) -> list[str]:
        return [b"".join(map(_bytes_of, tokens)).decode(errors=errors)]


def _bytes_of(token: str) -> bytes:
    try:
        return gpt2_alphabet.unspell(token)
    except ValueError:
        return token.encode(errors="surrogateescape")


def _is_byte_piece(token: str) -> bool:
    return _BYTE_PIECE.fullmatch(token) is not None


def _bytes_of_pieces(tokens: Iterable[str]) -> bytes:
    return bytes(int(token[3:5], 16) for token in tokens)


@dataclass(frozen=True)
class ByteFallback(Decoder):
    """A decoder of runs of pieces like `<0x41>`. A run that is not UTF-8 gives one U+FFFD for each of its bytes."""

    def apply(self, tokens: list[str], errors: Errors) -> list[str]:
        texts: list[str] = []
        for is_byte, run in groupby(tokens, _is_byte_piece):
            own = list(run)
            texts += self._read(_bytes_of_pieces(own), errors) if is_byte else own
        return texts

    def _read(self, data: bytes, errors: Errors) -> list[str]:
        try:
            return [data.decode()]
        except UnicodeDecodeError:
            return ["\ufffd"] * len(data) if errors == "replace" else [data.decode(errors=errors)]


@dataclass(frozen=True)
class Metaspace(Decoder):
    """A decoder that turns marks back into spaces. The first token loses all its marks, unless none was prepended."""

    replacement: str = SPACE_MARK
    prepend_scheme: PrependScheme = "always"
    split: bool = True

    def apply(self, tokens: list[str], errors: Errors) -> list[str]:
        texts = _each(tokens, lambda token: token.replace(self.replacement, " "))
        if tokens and self.prepend_scheme != "never":
            texts[0] = tokens[0].replace(self.replacement, "")
        return texts


@dataclass(frozen=True)
class Fuse(Decoder):
    """A decoder that joins all tokens into one."""

    def apply(self, tokens: list[str], errors: Errors) -> list[str]:
        return ["".join(tokens)]


@dataclass(frozen=True)
class Strip(Decoder):
    """A decoder that takes up to `start` copies of a character off the front of each token, and `stop` off its end."""

    content: str
    start: int = 0
    stop: int = 0

    def apply(self, tokens: list[str], errors: Errors) -> list[str]:
        return _each(tokens, self._stripped)

    def _stripped(self, token: str) -> str:
        n_leading = len(token) - len(token.lstrip(self.content))
        n_trailing = len(token) - len(token.rstrip(self.content))
        return token[min(n_leading, self.start) : len(token) - min(n_trailing, self.stop)]


@dataclass(frozen=True)
class Replace(Decoder):
    """A decoder that replaces text within each token."""

    pattern: str | Pattern
    content: str

    def apply(self, tokens: list[str], errors: Errors) -> list[str]:
        if isinstance(old := self.pattern, str) and old:
            return _each(tokens, lambda token: token.replace(old, self.content))
        block = Block.of([token.encode(errors="surrogateescape") for token in tokens])
        return [text.decode(errors="surrogateescape") for text in self._normalizer.apply(block).texts()]

    @cached_property
    def _normalizer(self) -> normalizers.Replace:
        return normalizers.Replace(self.pattern, self.content)


@dataclass(frozen=True)
class BPEDecoder(Decoder):
    """A decoder that turns the suffix which ends a word into a space, except in the last token."""

    suffix: str = "</w>"

    def apply(self, tokens: list[str], errors: Errors) -> list[str]:
        spaced = _each(tokens[:-1], lambda token: token.replace(self.suffix, " "))
        return spaced + [token.replace(self.suffix, "") for token in tokens[-1:]]


@dataclass(frozen=True)
class Spaced(Decoder):
    """A decoder that puts a space between tokens, as a `tokenizer.json` without a decoder does."""

    def apply(self, tokens: list[str], errors: Errors) -> list[str]:
        return [" ".join(tokens)]


@dataclass(frozen=True)
class Pieces(Decoder):
    """SentencePiece's decoder. It drops the space before the first word if one was prepended, or spaces were tidied."""

    unknown: str
    unknown_text: str
    was_prepended: bool
    was_tidied: bool

    def apply(self, tokens: list[str], errors: Errors) -> list[str]:
        texts: list[str] = []
        strips = self.was_prepended or self.was_tidied
        for is_byte, run in groupby(tokens, _is_byte_piece):
            if is_byte:
                text = _bytes_of_pieces(run).decode(errors="surrogateescape")
                texts.append(_STRAY_BYTE.sub("\ufffd", text) if errors == "replace" else text)
                strips = False
                continue
            for token in run:
                text = token.removeprefix(SPACE_MARK) if strips else token
                texts.append(self.unknown_text if token == self.unknown else intern(text.replace(SPACE_MARK, " ")))
                strips = strips and self.was_tidied and not texts[-1]
        return texts


KINDS = (ByteLevel, ByteFallback, Metaspace, Fuse, Strip, Replace, BPEDecoder, Spaced, Pieces)
