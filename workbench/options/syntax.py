"""How the value of an option is typed, on the command line, in a form or among a report's parameters.

A parser only reads. Ranges and choices are left to the call that takes the value, which knows them best.
"""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from workbench.support.messages import InputError, Setting
from workbench.support.visible import from_signs

if TYPE_CHECKING:
    from workbench.text.tokenizer import TextTokenizer

NONE = "none"
ITSELF = "self"  # the `balance` of a corpus that is its own parallel text
REGEX_PREFIX = "regex:"
_TRUTHS = {"true": True, "false": False}
_RATIOS = re.compile(r".+=[^/\\*]*", re.DOTALL)  # The folder of a partition has a = too.
_IN_THREES = re.compile(r"[1-9][0-9]{0,2}([,'’\s][0-9]{3})+")
_TOKEN_AT_ID = re.compile(r"(.+)=([0-9]{1,18})", re.DOTALL)
_ID = re.compile(r"id:\s*([0-9]{1,18})\s*")
_RANGE = re.compile(r"([0-9]{1,4})(?:\s*-\s*([0-9]{1,4}))?")
_ENTRY = re.compile(r"([^=;]+)=([^=;,]+)[;,]?")


def _unchanged(name: Setting, typed: object) -> object:
    return typed


def _word_parser(expected: str, *types: type) -> Callable[[Setting, str], Any]:
    """Make a parser of one word, which must read as one of some types."""

    def parse(name: Setting, text: str) -> object:
        value = parse_word(text)
        if type(value) not in types:
            raise InputError(name, f" is {text!r:.60}, but must be {expected}")
        return value

    return parse


_whole_word = _word_parser("a whole number", int)
_number = _word_parser("a number", int, float)  # A whole number stays one, so that it is shown as it was typed.
_truth = _word_parser("true or false", bool)


def _integer(name: Setting, text: str) -> int:
    """Read a whole number, which may have its digits in threes, as our own messages write it."""
    return _whole_word(name, re.sub(r"\D", "", text) if _IN_THREES.fullmatch(text.strip()) else text)


def _as_mapping(name: Setting, what: str, entries: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    """Return the entries as a mapping, or raise if they name one `what` twice."""
    mapping = {}
    for key, value in entries:
        if key in mapping:
            raise InputError(name, f" names the {what} {key!r:.60} twice")
        mapping[key] = value
    return mapping


def _columns(name: Setting, words: list[str]) -> str | list[str]:
    return words[0] if len(words) == 1 else words


def _token_ids(name: Setting, words: Sequence[str]) -> dict[str, int]:
    entries = []
    for word in words:
        found = _TOKEN_AT_ID.fullmatch(word)
        if not found:
            raise InputError(f"{word!r:.60} states no id; write the token and its id like '<pad>=0'")
        entries.append((found[1], int(found[2])))
    return _as_mapping(name, "token", entries)


def _name_or_none(name: Setting, text: str) -> str | None:
    return None if text.lower() == NONE else text


def _split(name: Setting, text: str) -> object:
    from workbench.text.split.backtracking import compile_pattern

    if text.startswith(REGEX_PREFIX):
        return compile_pattern(text.removeprefix(REGEX_PREFIX))
    return _name_or_none(name, text)


def _by_group(name: Setting, text: str) -> dict[str, float]:
    """Read entries such as `hi=5, en=0.5`. In a sweep, where commas part the values, `;` stands for them."""
    entries = []
    for entry in re.split("[,;]", text):
        group, _, word = (part.strip() for part in entry.rpartition("="))
        number = parse_word(word)
        if not group or isinstance(number, str | bool):
            raise InputError(name, f" is {text!r:.60}, but must be written like 'hi=5, en=0.5'")
        entries.append((group, number))
    return _as_mapping(name, "group", entries)


def _ratios_or_path(name: Setting, text: str) -> dict[str, float] | str:
    is_ratios = _RATIOS.fullmatch(text) and not os.path.exists(os.path.expanduser(text))
    return _by_group(name, text) if is_ratios else text


def _per_dimension(name: Setting, text: str) -> float | list[float]:
    numbers = [_number(name, part) for part in text.split(",")]
    return numbers[0] if len(numbers) == 1 else numbers


def _dimensions(name: Setting, text: str) -> list[int | str]:
    """Read numbers, ranges such as `3-5`, or names, with commas between."""
    dims: list[int | str] = []
    for word in filter(None, (part.strip() for part in text.split(","))):
        if found := _RANGE.fullmatch(word):
            first, last = int(found[1]), int(found[2] or found[1])
            if last < first:
                raise InputError(name, f" has the range {word}, which must rise")
            dims += range(first, last + 1)
        else:
            dims.append(word)
    return dims


def _entries(name: Setting, text: str, example: str) -> list[tuple[list[int | str], str]]:
    """Read entries of some dimensions, `=` and a value, with `;` or `,` between them."""
    entries = list(_ENTRY.finditer(text))
    if "".join(entry[0] for entry in entries).strip() != text.strip():
        raise InputError(name, f" is {text!r:.60}, but must be written like '{example}'")
    parsed = [(_dimensions(name, entry[1]), entry[2].strip()) for entry in entries]
    _as_mapping(name, "dimension", ((dim, value) for dims, value in parsed for dim in dims))  # This refuses a repeat.
    return parsed


def _rotations(name: Setting, text: str) -> dict[tuple[int | str, ...], str]:
    return {tuple(dims): form for dims, form in _entries(name, text, "3-6=quat_xyzw")}


def _thresholds(name: Setting, text: str) -> dict[int | str, float]:
    return {dim: _number(name, value) for dims, value in _entries(name, text, "6=0.5") for dim in dims}


@dataclass(frozen=True, eq=False)
class Syntax:
    """A way of typing a value."""

    metavar: str  # what stands for the value in a command's help
    parse: Callable[[Setting, Any], Any] = _unchanged  # takes the option's name, for errors, and what was typed
    example: str = ""  # what an empty field of a form shows
    is_list: bool = False  # whether it is typed as several words, such as by repeating its flag
    adds_up: bool = False  # whether a repeated flag means its texts joined by commas
    is_verbatim: bool = False  # whether it is a name or a path, so that 007 is not 7 and `none` is not None
    is_path: bool = False  # whether it may name folders, which a report leaves out


INTEGER = Syntax("INTEGER", _integer)
NUMBER = Syntax("NUMBER", _number)
FLAG = Syntax("", _truth)
CHOICE = Syntax("NAME")
TEXT = Syntax("TEXT", is_verbatim=True)
TEXTS = Syntax("TEXT", is_list=True, is_verbatim=True)
TEMPLATE = Syntax("FILE", is_verbatim=True)  # A form takes the template's source, and a flag the file that holds it.
PATH = Syntax("PATH", is_verbatim=True, is_path=True)
PATHS = Syntax("PATH", is_list=True, is_verbatim=True, is_path=True)
COLUMNS = Syntax("NAME", _columns, is_list=True, is_verbatim=True)
TOKENS = Syntax("TEXT", example="<s> </s> …", is_list=True, is_verbatim=True)
TOKEN_IDS = Syntax("TEXT=ID", _token_ids, is_list=True, is_verbatim=True)
NORMALIZER = Syntax("NAME[+NAME...]", _name_or_none)
SPLIT = Syntax(f"NAME|{REGEX_PREFIX}PATTERN", _split)
BY_GROUP = Syntax("GROUP=N[,...]", _by_group, adds_up=True)
RATIOS_OR_PATH = Syntax(f"PATH|{ITSELF}|GROUP=N,...", _ratios_or_path, is_path=True)
PER_DIMENSION = Syntax("A[,B...]", _per_dimension)
DIMENSIONS = Syntax("DIMS", _dimensions, adds_up=True)
ROTATIONS = Syntax("DIMS=FORM", _rotations, adds_up=True)
THRESHOLDS = Syntax("DIMS=THRESHOLD", _thresholds, adds_up=True)


def parse_word(word: str) -> int | float | bool | str:
    """Read a value of no known syntax: a number, true or false, or else the word itself."""
    for number_type in (int, float):
        with suppress(ValueError):
            return number_type(word)
    return _TRUTHS.get(word.lower(), word)


def parse_token(word: str) -> int | str:
    """Read an id that is written as `id:123`, or else a token's text, whose white space may be typed as it is shown."""
    if found := _ID.fullmatch(word):
        return int(found[1])
    return from_signs(word)


def framing_id(name: str, tokenizer: "TextTokenizer", typed: str) -> int:
    """Return the id of a prefix or separator typed as a role, a token's text, or an id. Digits alone are an id."""
    roles = {"eos": tokenizer.eos_id, "bos": tokenizer.bos_id}
    token = parse_token(f"id:{typed}" if typed.isascii() and typed.isdecimal() else typed)
    if isinstance(token, int):
        return token
    id = roles[token] if token in roles else tokenizer.vocab.get(token)
    if id is None:
        special = ", ".join(map(repr, list(tokenizer.special_tokens)[:5]))
        example = f", such as {special}" if special else ""
        raise InputError(
            Setting(name),
            f" is {typed!r:.60}, but this tokenizer has no such token; give one{example}, or an id",
        )
    return int(id)


def as_typed(value: object) -> str:
    """Write a number, dimensions, rotations or thresholds as their syntax reads them."""
    if isinstance(value, Mapping):
        return "; ".join(f"{as_typed(key)}={each}" for key, each in value.items())
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    return str(value)
