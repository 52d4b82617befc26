"""Hanging a box under text in a line that is partly right-to-left, without changing the order of that line.

To the browser's bidirectional algorithm, even a box outside the line is a neutral character in it. Inside a number it
would turn the digits round, and at a change of direction it would be torn from its text. The browser still orders the
line: this only finds where a box does no harm.
"""

import re
import unicodedata
from typing import NamedTuple

# Unicode's classes as letters: strong ones, digits, terminators, separators and combining marks
_LETTERS = {"L": "l", "R": "r", "AL": "r", "EN": "e", "AN": "a", "ET": "t", "BN": "t", "CS": "s", "ES": "s", "NSM": "m"}
_MARKS = {"l": "\u200e", "r": "\u200f"}  # an unseen character of each direction
_NUMBER = re.compile("(?:l(?=a)|t*)[ea](?:[eatsm]*[eatm])?")  # all that the algorithm may keep together
_ONE_WAY = re.compile("r(?:[^l]*r)?m*|l(?:[^ra]*l)?m*")


class Anchor(NamedTuple):
    """The part of a text that stays in one piece, and how a box keeps to it."""

    span: tuple[int, int]
    mark: str  # This goes on the far side of the box.
    is_box_first: bool


def has_right_to_left(text: str) -> bool:
    return not text.isascii() and not {"r", "a"}.isdisjoint(_classes(text))


def places_within_numbers(text: str) -> set[int]:
    """Return the places between characters where no box may go."""
    return {place for number in _NUMBER.finditer(_classes(text)) for place in range(number.start() + 1, number.end())}


def anchor_in(text: str, before: str) -> Anchor:
    """Choose the part of a text that a box hangs under. `before` is the line up to the text."""
    classes = _classes(text)
    if word := _ONE_WAY.search(classes):
        return Anchor(word.span(), _MARKS[word[0][0]], is_box_first=True)
    if number := _NUMBER.search(classes):
        return Anchor(number.span(), "", is_box_first=True)
    if classes.startswith("m"):  # it has the direction of its base
        base = _classes(before).rstrip("m")[-1:]
        return Anchor((0, len(classes) - len(classes.lstrip("m"))), _MARKS.get(base, ""), is_box_first=False)
    place = len(text) - len(text.lstrip()) if text.strip() else 0
    is_closing = bool(text) and unicodedata.category(text[place]) == "Pe"  # the inside of brackets has their direction
    return Anchor((place, place + 1), "", is_box_first=is_closing)


def _classes(text: str) -> str:
    return "".join(_LETTERS.get(unicodedata.bidirectional(char), " ") for char in text)
