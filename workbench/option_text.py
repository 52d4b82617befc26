"""An option's value from what was typed on the command line, in a form or in a report's parameters."""

import os
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import workbench
from workbench.options import SPECIAL_TOKENS, Kind, Option
from workbench.support.visible import from_signs

NONE = "none"
ITSELF = "self"  # as a `balance`: the corpus is its own parallel text
REGEX_PREFIX = "regex:"
_TRUTHS = {"true": True, "false": False}
_RATIOS = re.compile(r".+=[^/\\*]*", re.DOTALL)  # a partition's folder has a = too
_TOKEN_AT_ID = re.compile(r"(.+)=([0-9]{1,18})", re.DOTALL)
_ID = re.compile(r"id:\s*([0-9]{1,18})\s*")
_RANGE = re.compile(r"([0-9]{1,4})(?:\s*-\s*([0-9]{1,4}))?")
_ENTRY = re.compile(r"([^=;]+)=([^=;,]+)[;,]?")


def parse_option(option: Option, text: str) -> object:
    """One value of the option's kind, or a `ValueError`. A list goes to `parse_list`.

    Ranges and choices are left to the call that takes the value, which knows them best.
    """
    return _PARSERS[option.kind](option, text)


def parse_list(option: Option, words: Sequence[str]) -> Any:
    """Texts as they are, or a map from tokens to ids, each written as `<pad>=0`."""
    if option.kind != "token-ids":
        return list(words)
    ids: dict[str, int] = {}
    for word in words:
        found = _TOKEN_AT_ID.fullmatch(word)
        if not found:
            raise ValueError(f"{word!r:.60} states no id; write the token and its id like '<pad>=0'")
        if found[1] in ids:
            raise ValueError(f"the special token {found[1]!r:.60} is given twice")
        ids[found[1]] = int(found[2])
    return ids


def as_keywords(values: Mapping[str, Any]) -> dict[str, Any]:
    """The library takes special tokens and their stated ids as one map."""
    assert SPECIAL_TOKENS.companion
    keywords = dict(values)
    if ids := keywords.pop(SPECIAL_TOKENS.companion.name, None):
        tokens = keywords.get(SPECIAL_TOKENS.name, ())
        others = tokens if isinstance(tokens, Mapping) else dict.fromkeys(tokens)
        keywords[SPECIAL_TOKENS.name] = ids | {token: id for token, id in others.items() if token not in ids}
    return keywords


def special_tokens_from(tokens: Sequence[str], stated_ids: Sequence[str]) -> Any:
    """For `with_special_tokens`."""
    assert SPECIAL_TOKENS.companion
    ids = parse_list(SPECIAL_TOKENS.companion, stated_ids)
    return as_keywords({SPECIAL_TOKENS.name: list(tokens), SPECIAL_TOKENS.companion.name: ids})[SPECIAL_TOKENS.name]


def parse_token(word: str) -> int | str:
    """An id if it is written as `id:123`, or else a token's text, in which white space may be typed as it is shown."""
    if found := _ID.fullmatch(word):
        return int(found[1])
    return from_signs(word)


def parse_word(word: str) -> object:
    """A value of no known kind: a number, true or false, or else the word itself."""
    for number_type in (int, float):
        with suppress(ValueError):
            return number_type(word)
    return _TRUTHS.get(word.lower(), word)


def _text(option: Option, text: str) -> str:
    return text


def _integer(option: Option, text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise ValueError(f"{option.name} is {text!r:.60}, but must be a whole number") from None


def _number(option: Option, text: str) -> float:
    """A whole number stays one, so that it is shown as it was typed."""
    with suppress(ValueError):
        return int(text)
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"{option.name} is {text!r:.60}, but must be a number") from None


def _flag(option: Option, text: str) -> bool:
    if text.lower() not in _TRUTHS:
        raise ValueError(f"{option.name} is {text!r:.60}, but must be true or false")
    return _TRUTHS[text.lower()]


def _per_dimension(option: Option, text: str) -> float | list[float]:
    """One number for all dimensions, or one for each with commas between."""
    numbers = [_number(option, part) for part in text.split(",")]
    return numbers[0] if len(numbers) == 1 else numbers


def _dimensions(option: Option, text: str) -> list[int | str]:
    """Numbers, ranges such as `3-5`, or names, with commas between."""
    dims: list[int | str] = []
    for word in filter(None, (part.strip() for part in text.split(","))):
        if found := _RANGE.fullmatch(word):
            first, last = int(found[1]), int(found[2] or found[1])
            if last < first:
                raise ValueError(f"{option.name} has the range {word}, which must rise")
            dims += range(first, last + 1)
        else:
            dims.append(word)
    return dims


def _entries(option: Option, text: str, example: str) -> list[tuple[list[int | str], str]]:
    """Some dimensions, `=` and a value; then `;` or `,` and the next."""
    entries = list(_ENTRY.finditer(text))
    if "".join(entry[0] for entry in entries).strip() != text.strip():
        raise ValueError(f"{option.name} is {text!r:.60}, but must be written like '{example}'")
    parsed = [(_dimensions(option, entry[1]), entry[2].strip()) for entry in entries]
    n_uses = Counter(dim for dims, _ in parsed for dim in dims)
    if repeated := [dim for dim, n in n_uses.items() if n > 1]:
        raise ValueError(f"{option.name} names the dimension {repeated[0]!r:.60} twice")
    return parsed


def _rotations(option: Option, text: str) -> dict[tuple[int | str, ...], str]:
    return {tuple(dims): form for dims, form in _entries(option, text, "3-6=quat_xyzw")}


def _thresholds(option: Option, text: str) -> dict[int | str, float]:
    return {dim: _number(option, value) for dims, value in _entries(option, text, "6=0.5") for dim in dims}


def _split(option: Option, text: str) -> object:
    from workbench.text.split.backtracking import compile_pattern

    if text.lower() == NONE:
        return None
    if text.startswith(REGEX_PREFIX):
        return compile_pattern(text.removeprefix(REGEX_PREFIX))
    return text


def _normalizer(option: Option, text: str) -> str | None:
    return None if text.lower() == NONE else text


def _tokenizer(option: Option, text: str) -> object:
    return workbench.load_tokenizer(text)


def _by_group(option: Option, text: str) -> dict[str, float]:
    """As in `hi=5, en=0.5`. In a sweep, where commas part the values, `;` stands for them."""
    numbers = {}
    for entry in re.split("[,;]", text):
        name, _, number = (part.strip() for part in entry.rpartition("="))
        if not name or isinstance(parse_word(number), str | bool):
            raise ValueError(f"{option.name} is {text!r:.60}, but must be written like 'hi=5, en=0.5'")
        if name in numbers:
            raise ValueError(f"{option.name} names the group {name!r:.60} twice")
        numbers[name] = _number(option, number)
    return numbers


def _balance(option: Option, text: str) -> dict[str, float] | str:
    """Ratios, or else where the parallel text is, for `runs.parallel` to read."""
    is_ratios = _RATIOS.fullmatch(text) and not os.path.exists(os.path.expanduser(text))
    return _by_group(option, text) if is_ratios else text


_PARSERS: dict[Kind, Callable[[Option, str], object]] = {
    "integer": _integer,
    "number": _number,
    "flag": _flag,
    "text": _text,
    "source": _text,
    "texts": _text,
    "tokens": _text,
    "token-ids": _text,
    "choice": _text,
    "normalizer": _normalizer,
    "split": _split,
    "per-dimension": _per_dimension,
    "dimensions": _dimensions,
    "rotations": _rotations,
    "thresholds": _thresholds,
    "tokenizer": _tokenizer,
    "by-group": _by_group,
    "balance": _balance,
}
