"""Special tokens, which are cut out of the text before anything else happens to it."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_WHITE_SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))


def utf8(text: str | bytes) -> bytes:
    """A lone surrogate becomes U+FFFD. Bytes are taken as they are."""
    if isinstance(text, str):
        try:
            return text.encode()
        except UnicodeEncodeError:
            return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()
    if isinstance(text, bytes | bytearray | memoryview):
        return bytes(text)
    raise TypeError(f"expected text (str or bytes), not {type(text).__name__}")


def utf8_texts(texts: Iterable[str | bytes]) -> Iterator[bytes]:
    if isinstance(texts, str | bytes):
        raise TypeError("expected a list of texts, not one text; write [text]")
    return map(utf8, texts)


class AddedToken(NamedTuple):
    """A token matched in the raw text. Only imported vocabularies depart from the defaults."""

    text: str
    id: int
    special: bool = True  # if not, it is matched even with `special=False`
    lstrip: bool = False  # it swallows the white space before it
    rstrip: bool = False
    normalized: bool = False  # it is looked for only in what the others leave


def numbered(texts: Iterable[str], first_id: int) -> tuple[AddedToken, ...]:
    if isinstance(texts, str):
        raise ValueError(f"special_tokens must be a list; write [{texts!r}]")
    texts = [utf8(text).decode() for text in texts]
    if "" in texts or len(set(texts)) < len(texts):
        raise ValueError(f"special tokens must be distinct and not empty: {texts!r:.200}")
    return tuple(AddedToken(text, id) for id, text in enumerate(texts, first_id))


class SpecialCutter:
    """Finds added tokens from left to right, the longest first."""

    def __init__(self, tokens: Iterable[AddedToken]) -> None:
        self.tokens = {token.text.encode(): token for token in tokens}
        self.longest = max(map(len, self.tokens), default=0)
        by_length = sorted(self.tokens, key=len, reverse=True)
        passes = [[text for text in by_length if self.tokens[text].normalized == late] for late in (False, True)]
        self._patterns = [re.compile(b"(%b)" % b"|".join(map(re.escape, texts))) for texts in passes if texts]

    def cut(self, data: bytes, depth: int = 0) -> tuple[list[bytes], list[AddedToken]]:
        """The segments of ordinary text, some of them empty, and the tokens between them."""
        if depth == len(self._patterns):
            return [data], []
        parts = self._patterns[depth].split(data)
        if len(parts) == 1:
            return self.cut(data, depth + 1)
        found = [self.tokens[text] for text in parts[1::2]]
        segments: list[bytes] = []
        tokens: list[AddedToken] = []
        for at, part in enumerate(parts[::2]):
            if at and found[at - 1].rstrip:
                part = part.decode(errors="surrogateescape").lstrip(_WHITE_SPACE).encode(errors="surrogateescape")
            if at < len(found) and found[at].lstrip:
                part = part.decode(errors="surrogateescape").rstrip(_WHITE_SPACE).encode(errors="surrogateescape")
            inner_segments, inner_tokens = self.cut(part, depth + 1)
            segments += inner_segments
            tokens += inner_tokens + found[at : at + 1]
        return segments, tokens

    def is_near(self, data: bytes, place: int) -> bool:
        """Whether a token touches or crosses this place, or a line end next to it."""
        return any(data.find(text, max(place - len(text) - 1, 0), place + len(text) + 1) >= 0 for text in self.tokens)
