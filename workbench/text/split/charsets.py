"""Sets of code points. Properties and case are those of the installed `regex` package."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache

import numpy as np
import regex

from workbench.support.arrays import Array

N_CODES = 0x110000
SURROGATES = range(0xD800, 0xE000)

_CATEGORIES = "L Lu Ll Lt Lm Lo M Mn Mc Me N Nd Nl No P Pc Pd Ps Pe Pi Pf Po S Sm Sc Sk So Z Zs Zl Zp Cc Cf Co Cn"
_OLD_SCRIPTS = "Arabic Cyrillic Devanagari Greek Han Hangul Hebrew Hiragana Katakana Latin Thai"
_READ_ALIKE = {r"\s", r"\d"} | {
    rf"\p{{{name}}}" for name in f"{_CATEGORIES} {_OLD_SCRIPTS} Alphabetic Join_Control".split()
}
_ESCAPED = {"\t": r"\t", "\n": r"\n", "\r": r"\r"}
_DOTTED_AND_DOTLESS_I = "İı"  # `regex` pairs them with i and I, and the other engines do not


@dataclass(frozen=True)
class Chars:
    """Matches one character. Sets with the same members are equal, however they are spelled."""

    edges: tuple[int, ...]
    """Ascending. The members run from each edge at an even place up to the next edge."""
    spelling: str = field(compare=False)
    """One character or class, which Oniguruma and version 1 of `regex` read alike. It may be wrong on surrogates."""
    members: str = field(compare=False)
    """The same, as it is written among other members inside brackets."""

    def runs(self) -> Iterator[tuple[int, int]]:
        return zip(self.edges[::2], self.edges[1::2], strict=True)

    def holds(self, codes: Array) -> Array:
        return np.searchsorted(self.edges, codes, "right") % 2 == 1

    @property
    def is_ascii(self) -> bool:
        return not self.edges or self.edges[-1] <= 0x80

    @property
    def only_char(self) -> str | None:
        is_single = len(self.edges) == 2 and self.edges[1] == self.edges[0] + 1
        return chr(self.edges[0]) if is_single else None


def _spelled_code(code: int, special: str) -> str:
    char = chr(code)
    if char in special:
        return "\\" + char
    if char in _ESCAPED:
        return _ESCAPED[char]
    if code > 0xFFFF or char.isprintable():  # the engines share no escape beyond U+FFFF
        return char
    return f"\\u{code:04X}"


def _spelled_run(first: int, last: int) -> str:
    if first in SURROGATES:
        first = SURROGATES.stop
    if last in SURROGATES:
        last = SURROGATES.start - 1
    if first > last:
        return ""
    ends = sorted({first, last})
    return "-".join(_spelled_code(code, "\\[]^-&|~:") for code in ends)


def _merged(runs: Iterable[tuple[int, int]]) -> tuple[int, ...]:
    edges: list[int] = []
    for start, stop in sorted(runs):
        if edges and start <= edges[-1]:
            edges[-1] = max(edges[-1], stop)
        else:
            edges += (start, stop)
    return tuple(edges)


def _bracketed(edges: tuple[int, ...], members: str) -> Chars:
    return Chars(edges, f"[{members}]" if members else r"[\s&&\S]", members)


def from_runs(runs: Iterable[tuple[int, int]]) -> Chars:
    """Each run is a first code point, and the one after its last."""
    edges = _merged(runs)
    members = [_spelled_run(start, stop - 1) for start, stop in zip(edges[::2], edges[1::2], strict=True)]
    return _bracketed(edges, "".join(members))


def any_of(chars: Iterable[str]) -> Chars:
    return from_runs((ord(char), ord(char) + 1) for char in chars)


@lru_cache(4096)
def literal(code: int) -> Chars:
    chars = from_runs([(code, code + 1)])
    if code in SURROGATES:
        return chars
    return Chars(chars.edges, _spelled_code(code, "\\[](){}^$.|?*+"), chars.members)


def union(*parts: Chars) -> Chars:
    if len(parts) == 1:
        return parts[0]
    edges = _merged(run for part in dict.fromkeys(parts) for run in part.runs())
    return _bracketed(edges, "".join(part.members for part in parts))


def complement(chars: Chars) -> Chars:
    edges = tuple(sorted({*chars.edges} ^ {0, N_CODES}))
    if chars.spelling in _READ_ALIKE:
        spelling = chars.spelling[:2].upper() + chars.spelling[2:]
        return Chars(edges, spelling, spelling)
    if chars.is_ascii:  # Oniguruma can slip in negating such a class, if that holds a negation itself
        chars = from_runs(chars.runs())
    if not edges or not chars.members:
        return from_runs(zip(edges[::2], edges[1::2], strict=True))
    spelling = f"[^{chars.members}]"
    return Chars(edges, spelling, spelling)


def intersection(first: Chars, second: Chars) -> Chars:
    edges = complement(union(complement(first), complement(second))).edges
    if not edges or not first.members or not second.members:
        return from_runs(zip(edges[::2], edges[1::2], strict=True))
    spelling = f"[{first.members}&&{second.members}]"
    return Chars(edges, spelling, spelling)


def difference(first: Chars, second: Chars) -> Chars:
    return intersection(first, complement(second))


def symmetric_difference(first: Chars, second: Chars) -> Chars:
    return union(difference(first, second), difference(second, first))


ANY = Chars((0, N_CODES), r"[\s\S]", r"\s\S")
NEWLINE = literal(ord("\n"))
NOT_NEWLINE = complement(NEWLINE)


@cache
def _samples() -> tuple[Array, str]:
    """Code points, each of which has the properties of all those up to the next; and their text.

    Planes 4 to 16 are unassigned or private, but for the start of plane 14 and the last two places of each.
    """
    planes = np.arange(4, 17) << 16
    parts = [np.arange(0x40000), np.arange(0xE0001, 0xE1001), planes, planes + 0xFFFE]
    codes = np.sort(np.concatenate(parts), kind="stable").astype("<u4")
    return np.append(codes, N_CODES), codes.tobytes().decode("utf-32-le", "surrogatepass")


@lru_cache(512)
def matched_by(source: str, flags: int = 0) -> Chars:
    """The members of a class that `regex` knows by name, such as `\\p{L}`. Raises `regex.error` if it does not."""
    codes, text = _samples()
    spans = [run.span() for run in regex.finditer(source + "+", text, flags | regex.V0)]
    edges = tuple(codes[np.array(spans, np.int64).ravel()].tolist())
    if source in _READ_ALIKE and not flags:
        return Chars(edges, source, source)
    return from_runs(zip(edges[::2], edges[1::2], strict=True))


@cache
def properties(names: str) -> Chars:
    """The characters that have any of these properties."""
    return union(*(matched_by(rf"\p{{{name}}}") for name in names.split()))


def word_chars() -> Chars:
    """As Unicode defines them."""
    return properties("Alphabetic M Nd Pc Join_Control")


@cache
def _cased() -> tuple[Array, str]:
    """All code points on which ignoring case can have an effect, and their text."""
    runs = matched_by(r"[\p{Cased}\p{Changes_When_Casemapped}]").runs()
    codes = [code for run in runs for code in range(*run)]
    return np.array(codes), "".join(map(chr, codes))


def _cased_members(chars: Chars) -> set[str]:
    codes, _ = _cased()
    return set(map(chr, codes[chars.holds(codes)].tolist()))


@lru_cache(1024)
def caseless_in_regex(chars: Chars, source: str, flags: int) -> Chars:
    """What `source` matches under flags that ignore case, given that it matches `chars` when case counts."""
    before = _cased_members(chars)
    after = set(regex.findall(source, _cased()[1], flags))
    if after - before:
        chars = union(chars, any_of(after - before))
    if before - after:
        chars = difference(chars, any_of(before - after))
    return chars


def with_other_cases(chars: Chars) -> Chars:
    """Closed under Unicode's simple case folding."""
    added = _other_cases(chars)
    return union(chars, any_of(added)) if added else chars


@lru_cache(1024)
def _other_cases(chars: Chars) -> list[str]:
    members = _cased_members(chars) - {*_DOTTED_AND_DOTLESS_I}
    if not members:
        return []
    others = "".join({*_cased()[1]} - members - {*_DOTTED_AND_DOTLESS_I})
    return regex.findall(any_of(members).spelling, others, regex.IGNORECASE | regex.V0)


@cache
def long_folds() -> dict[str, str]:
    """The characters whose full case folding is longer than one, as that of ß is "ss"."""
    return {char: char.casefold() for char in _cased()[1] if len(char.casefold()) > 1}


def has_long_fold(chars: Chars) -> bool:
    return bool(chars.holds(np.array([*map(ord, long_folds())])).any())
