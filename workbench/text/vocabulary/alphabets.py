"""What the tokens of a text vocabulary are built from, and how they are spelled.

A token is kept as the bytes that merging joins. They are the text itself only in a plain alphabet: elsewhere
`▁the` stands for " the", and `<0x41>` and `A` are two tokens for one byte.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any

from workbench.support.messages import ConfigError
from workbench.text.pipeline import gpt2_alphabet

BYTE_TOKENS = [bytes([byte]) for byte in range(256)]
BYTE_PIECES = [b"<0x%02X>" % byte for byte in range(256)]
_BYTE_OF_PIECE = dict(zip(BYTE_PIECES, BYTE_TOKENS, strict=True))


@dataclass(frozen=True)
class Alphabet:
    is_byte_level: bool = True  # or else its atoms are characters
    byte_fallback: bool = False  # a character that has no token is spelled in BYTE_PIECES
    unknown: str | None = None  # the name of the token for whatever has no other
    fuses_unknown: bool = False  # a run of unknown characters is one token
    prefix: str = ""  # on every token but the first of a piece
    suffix: str = ""  # on the last token of a piece
    space_mark: str = ""  # what the pipeline writes for a space

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Alphabet":
        alphabet = cls(**saved)
        for field in fields(cls):
            wanted: Any = field.type
            if not isinstance(getattr(alphabet, field.name), wanted):
                raise ConfigError(f"the alphabet's {field.name} cannot be {getattr(alphabet, field.name)!r:.60}")
        return alphabet

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def has_affixes(self) -> bool:
        return bool(self.prefix or self.suffix)

    @property
    def is_plain(self) -> bool:
        """Whether every token is the very bytes that it stands for, and nothing is unknown."""
        return self.is_byte_level and not self.has_affixes and self.unknown is None

    def name(self, token: bytes) -> str:
        """As `tokenizer.json` spells it."""
        return gpt2_alphabet.spell(token) if self.is_byte_level else token.decode()

    def token(self, name: str) -> bytes:
        """The inverse of `name`. Raises ValueError if no token could be spelled so."""
        return gpt2_alphabet.unspell(name) if self.is_byte_level else name.encode()

    def joined(self, left: bytes, right: bytes) -> bytes:
        if self.prefix:
            return left + right[len(self.token(self.prefix)) :]
        return left + right

    def bare(self, token: bytes) -> bytes:
        """Without its affixes, unless it is nothing else."""
        if not self.has_affixes:
            return token
        token = token.removeprefix(self.token(self.prefix)) or token
        return token.removesuffix(self.token(self.suffix)) or token

    def is_byte_piece(self, token: bytes) -> bool:
        return self.byte_fallback and token in _BYTE_OF_PIECE

    def is_atom(self, token: bytes) -> bool:
        """Whether text can become this token before any merge."""
        bare = self.bare(token)
        if self.is_byte_level:
            return len(bare) == 1
        return len(bare.decode()) == 1 or self.is_byte_piece(token)

    def text(self, token: bytes) -> bytes:
        """What a token stands for. Its affixes stay, since they tell it from its twins."""
        if self.is_byte_piece(token):
            return _BYTE_OF_PIECE[token]
        return token.replace(self.space_mark.encode(), b" ") if self.space_mark else token

    def marked(self, text: bytes) -> bytes:
        """Text as it reaches merging."""
        return text.replace(b" ", self.space_mark.encode()) if self.space_mark else text


BYTES = Alphabet()
CHARACTERS = Alphabet(is_byte_level=False)
