"""Users' text as UTF-8 bytes."""

from collections.abc import Iterable, Iterator, Mapping
from numbers import Number
from typing import Any

NEVER_IN_TEXT = bytes([0xC0, 0xC1, *range(0xF5, 0x100)])
"""The bytes that valid UTF-8 never has."""


def utf8(text: str | bytes) -> bytes:
    """Encode a text. A lone surrogate becomes U+FFFD, and bytes are taken as they are."""
    if isinstance(text, str):
        try:
            return text.encode()
        except UnicodeEncodeError:
            code_units = text.encode("utf-16", "surrogatepass")
            return code_units.decode("utf-16", "replace").encode()
    if isinstance(text, bytes | bytearray | memoryview):
        return bytes(text)
    raise TypeError(f"expected text (str or bytes), not {type(text).__name__}")


def utf8_texts(texts: Iterable[str | bytes]) -> Iterator[bytes]:
    """Encode each text. One text is refused, since it would pass for its characters, and so is a table."""
    if isinstance(texts, str | bytes):
        raise TypeError("expected a list of texts, not one text; write [text]")
    is_table = isinstance(texts, Mapping) and not all(isinstance(each, Number | None) for each in texts.values())
    if is_table or has_columns(texts):  # the keys of a Counter are its texts
        raise TypeError(f"expected a list of texts, not a {type(texts).__name__}; pass one column, as in table['text']")
    return (text.encode() if type(text) is str and text.isascii() else _utf8_of_item(text) for text in texts)


def has_columns(given: object) -> bool:
    """Tell whether this is a table of pandas, Arrow, datasets or their like."""
    return any(hasattr(type(given), name) for name in ("columns", "column_names"))


def _utf8_of_item(item: Any) -> bytes:
    return utf8(item.as_py() if hasattr(item, "as_py") else item)  # An Arrow column yields scalars.
