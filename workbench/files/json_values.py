"""Reading JSON a value at a time: JSON Lines, values that span lines, or the items of one array."""

import json
import math
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO

from workbench.files.opening import Span, open_text

_READ_CHARS = 1 << 16
_N_FIRST_RECORDS = 32
_MAX_FIRST_RECORD_CHARS = 1 << 24
_LONGEST_TOKEN = 16  # An error nearer than this to the end of what was read may only mean that more must be read.
_SPACE = re.compile(r"[\s\ufeff]*")  # Files that were joined keep their byte order marks.
_DECODER = json.JSONDecoder()


class BrokenJSON(ValueError):
    """A file is not the JSON that it should be. The message gives the line."""


def json_records(
    path: Path, encoding: str, span: Span | None = None, max_chars: float = math.inf
) -> Iterator[tuple[int, object]]:
    """Stream the values of a file, or of a span of its bytes, each after the number of its line.

    No value is read further than about `max_chars`.
    """
    with open_text(path, encoding, span) as file:
        reader = _Reader(file, place_of(path, span), max_chars)
        if not reader.takes("["):
            while reader.peek():
                yield reader.line, reader.value()
            return
        is_closed = reader.takes("]")
        while not is_closed:
            reader.peek()
            yield reader.line, reader.value()
            is_closed = reader.takes("]")
            if not is_closed and not reader.takes(","):
                raise reader.broken("expecting ',' or ']'")
        if reader.peek():
            raise reader.broken("more follows an array; each line must be a record or a text")


def first_records(path: Path, encoding: str) -> Iterator[object]:
    """Stream a few values from the start of a file that may be no JSON at all, and so read little of it."""
    records = json_records(path, encoding, max_chars=_MAX_FIRST_RECORD_CHARS)
    return (record for _, record in islice(records, _N_FIRST_RECORDS))


def place_of(path: Path, span: Span | None) -> str:
    """Name a file in a message. A span is named too, because its lines are numbered from its own start."""
    return f"{path} from byte {span[0]:,} on" if span and span[0] else str(path)


class _Reader:
    """A position in a file of JSON, with as much of the text after it as the next value needs."""

    def __init__(self, file: IO[str], place: str, max_chars: float) -> None:
        self.line = 1
        self._file = file
        self._place = place
        self._max_chars = max_chars
        self._text = ""
        self._at = 0

    def peek(self) -> str:
        """Pass over white space, and return the next character, or "" at the end."""
        while True:
            space = _SPACE.match(self._text, self._at)
            assert space
            self._move_to(space.end())
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def takes(self, mark: str) -> bool:
        """Pass over this character if it comes next, and tell whether it did."""
        is_there = self.peek() == mark
        if is_there:
            self._at += 1
        return is_there

    def value(self) -> object:
        """Parse the next value, reading on for as long as it may be unfinished."""
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                may_go_on = self._is_near_end(error.pos) or self._opens_string(error.pos)
                if not may_go_on or not self._read_more():
                    raise self.broken(error.msg) from None
            except (ValueError, RecursionError) as error:
                raise self.broken(error) from None
            else:
                may_go_on = isinstance(value, int | float) and self._is_near_end(end)
                if not may_go_on or not self._read_more():
                    self._move_to(end)
                    return value

    def broken(self, reason: object) -> BrokenJSON:
        return BrokenJSON(f"{self._place}, line {self.line}: broken JSON ({reason})")

    def _opens_string(self, at: int) -> bool:
        """Tell whether a string starts here, in a place for one. An error there means that it is unfinished."""
        return self._text.startswith('"', at) and self._text[self._at : at].rstrip()[-1:] in ("", "{", "[", ",", ":")

    def _is_near_end(self, at: int) -> bool:
        return len(self._text) - at < _LONGEST_TOKEN

    def _move_to(self, at: int) -> None:
        self.line += self._text.count("\n", self._at, at)
        self._at = at

    def _read_more(self) -> bool:
        """Read as much again as is held, so that a long value is parsed only a few times."""
        n_held = len(self._text) - self._at
        more = self._file.read(max(n_held, _READ_CHARS)) if n_held <= self._max_chars else ""
        if more:
            self._text = self._text[self._at :] + more
            self._at = 0
        return bool(more)
