"""Decoders: the stages that turn tokens back into text.

Each takes a list of texts and returns another. The last list is joined.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import groupby
from string import hexdigits
from sys import intern

from workbench.support.caching import cached_property
from workbench.text.pipeline import gpt2_alphabet, normalizers
from workbench.text.pipeline.block import Block
from workbench.text.pipeline.pre_tokenizers import SPACE_MARK, PrependScheme
from workbench.text.pipeline.stage import Stage
from workbench.text.split.pattern import Pattern

_BYTE_PIECES = {f"<0x{high}{low}>": int(high + low, 16) for high in hexdigits for low in hexdigits}
_STRAY_BYTE = re.compile("[\udc80-\udcff]")

Errors = str
"""The handler for bytes that are not UTF-8: "replace", or "surrogateescape" to keep them."""


@dataclass(frozen=True)
class Decoder(Stage, ABC):
    @abstractmethod
    def apply(self, tokens: list[str], errors: Errors) -> list[str]: ...


def _each(tokens: list[str], change: Callable[[str], str]) -> list[str]:
    """Change each token. Equal results are one string, so that a long text does not cost one for every id."""
    return [intern(change(token)) for token in tokens]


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


def _bytes_of_pieces(tokens: Iterable[str]) -> bytes:
    return bytes(map(_BYTE_PIECES.__getitem__, tokens))


@dataclass(frozen=True)
class ByteFallback(Decoder):
    """A decoder of runs of pieces like `<0x41>`. A run that is not UTF-8 gives one U+FFFD for each of its bytes."""

    def apply(self, tokens: list[str], errors: Errors) -> list[str]:
        texts: list[str] = []
        for is_byte, run in groupby(tokens, _BYTE_PIECES.__contains__):
            if is_byte:
                texts += self._read(_bytes_of_pieces(run), errors)
            else:
                texts += run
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
        rest = token[: self.start].lstrip(self.content) + token[self.start :]
        return rest[: -self.stop] + rest[-self.stop :].rstrip(self.content) if self.stop else rest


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
        for is_byte, run in groupby(tokens, _BYTE_PIECES.__contains__):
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


def part_at_fuse(decoders: tuple[Decoder, ...]) -> tuple[tuple[Decoder, ...], tuple[Decoder, ...]] | None:
    """Return the decoders that see the tokens, and those that see the whole text.

    Return None unless the former make the same of a token wherever it stands after the text's start.
    """
    place = decoders.index(Fuse()) if Fuse() in decoders else len(decoders)
    by_token = decoders[:place]
    reads_bytes_last = bool(by_token) and isinstance(by_token[-1], ByteFallback | Pieces)
    if all(isinstance(each, Replace | Strip | Metaspace) for each in by_token[: place - reads_bytes_last]):
        return by_token, decoders[place + 1 :]
    return None


def within_text(by_token: Iterable[Decoder], tokens: list[str]) -> list[str]:
    """Return what each token becomes in the middle of a text. A byte piece above ASCII becomes a lone surrogate."""
    for decoder in by_token:
        apart = ["<0x41>", *[""] * 2 * len(tokens)]  # A start, and an empty token before each, so that none form a run.
        apart[2::2] = tokens
        tokens = decoder.apply(apart, "surrogateescape")[2::2]
    return tokens
