"""Character classes, as sets of code points. Properties and case are those of the installed `regex` package."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache

import numpy as np
import regex

from workbench.support.arrays import Array

N_CODES = 0x110000
SURROGATES = range(0xD800, 0xE000)
HEX_DIGITS = {"x": 2, "u": 4, "U": 8}  # the length of the number after each of these escapes

_CATEGORIES = "L Lu Ll Lt Lm Lo M Mn Mc Me N Nd Nl No P Pc Pd Ps Pe Pi Pf Po S Sm Sc Sk So Z Zs Zl Zp Cc Cf Co Cn"
_OLD_SCRIPTS = "Arabic Cyrillic Devanagari Greek Han Hangul Hebrew Hiragana Katakana Latin Thai"
_READ_ALIKE = {r"\s", r"\d"} | {
    rf"\p{{{name}}}" for name in f"{_CATEGORIES} {_OLD_SCRIPTS} Alphabetic Join_Control".split()
}
"""The names of classes that all engines read alike. Any other class is written out as ranges."""

_ESCAPED = {"\t": r"\t", "\n": r"\n", "\r": r"\r"}
_DOTTED_AND_DOTLESS_I = "İı"  # `regex` pairs them with i and I, and the other engines do not.


@dataclass(frozen=True)
class Chars:
    """A set of characters, of which it matches one. Sets with the same members are equal, however spelled."""

    edges: tuple[int, ...]
    """The edges ascend, and the members run from each edge at an even index up to the next edge."""
    spelling: str = field(compare=False)
    """The set as one character or class that Oniguruma and `regex.V1` read alike. It may be wrong on surrogates."""
    members: str = field(compare=False)
    """The set as it is written among other members inside brackets."""

    def runs(self) -> Iterator[tuple[int, int]]:
        return zip(self.edges[::2], self.edges[1::2], strict=True)

    def holds(self, codes: Array) -> Array:
        return np.searchsorted(self.edges, codes, "right") % 2 == 1

    def mask(self) -> Array:
        """Return bool[N_CODES], which is True for the members."""
        sizes = np.diff([0, *self.edges, N_CODES])
        return np.repeat(np.arange(len(sizes)) % 2 == 1, sizes)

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
    if code > 0xFFFF or char.isprintable():  # The engines share no escape beyond U+FFFF.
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
    """Return the edges of the union of these runs."""
    edges: list[int] = []
    for start, stop in sorted(runs):
        if edges and start <= edges[-1]:
            edges[-1] = max(edges[-1], stop)
        else:
            edges += (start, stop)
    return tuple(edges)


def _bracketed(edges: tuple[int, ...], members: str) -> Chars:
    return Chars(edges, f"[{members}]" if members else r"[\s&&\S]", members)


def _from_edges(edges: tuple[int, ...]) -> Chars:
    members = [_spelled_run(start, stop - 1) for start, stop in zip(edges[::2], edges[1::2], strict=True)]
    return _bracketed(edges, "".join(members))


def from_runs(runs: Iterable[tuple[int, int]]) -> Chars:
    """Return the set of these runs, each of which is a first code point and the one after its last."""
    return _from_edges(_merged(runs))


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
    if chars.is_ascii:  # Oniguruma can slip in negating such a class, if that holds a negation itself.
        chars = _from_edges(chars.edges)
    if not edges or not chars.members:
        return _from_edges(edges)
    spelling = f"[^{chars.members}]"
    return Chars(edges, spelling, spelling)


def intersection(first: Chars, second: Chars) -> Chars:
    edges = complement(union(complement(first), complement(second))).edges
    if not edges or not first.members or not second.members:
        return _from_edges(edges)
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
    """Return some code points, each of which has the properties of all those up to the next, and their text.

    Planes 4 to 16 are unassigned or private, but for the start of plane 14 and the last two places of each.
    """
    planes = np.arange(4, 17) << 16
    parts = [np.arange(0x40000), np.arange(0xE0001, 0xE1001), planes, planes + 0xFFFE]
    codes = np.sort(np.concatenate(parts), kind="stable").astype("<u4")
    return np.append(codes, N_CODES), codes.tobytes().decode("utf-32-le", "surrogatepass")


@lru_cache(512)
def matched_by(source: str, flags: int = 0) -> Chars:
    """Ask `regex` for the members of a class such as `\\p{L}`. It raises `regex.error` if it does not know one."""
    codes, text = _samples()
    spans = [run.span() for run in regex.finditer(source + "+", text, flags | regex.V0)]
    edges = tuple(codes[np.array(spans, np.int64).ravel()].tolist())
    if source in _READ_ALIKE and not flags:
        return Chars(edges, source, source)
    return _from_edges(edges)


@cache
def properties(names: str) -> Chars:
    """Return the characters that have any of these properties, whose names are separated by spaces."""
    return union(*(matched_by(rf"\p{{{name}}}") for name in names.split()))


def word_chars() -> Chars:
    """Return the word characters, as Unicode defines them."""
    return properties("Alphabetic M Nd Pc Join_Control")


@cache
def _cased() -> tuple[Array, str]:
    """Return all code points on which ignoring case can have an effect, and their text."""
    runs = matched_by(r"[\p{Cased}\p{Changes_When_Casemapped}]").runs()
    codes = [code for run in runs for code in range(*run)]
    return np.array(codes), "".join(map(chr, codes))


def _cased_members(chars: Chars) -> set[str]:
    codes, _ = _cased()
    return set(map(chr, codes[chars.holds(codes)].tolist()))


@lru_cache(1024)
def caseless_in_regex(chars: Chars, source: str, flags: int) -> Chars:
    """Return what `source` matches under flags that ignore case, given that it matches `chars` when case counts."""
    before = _cased_members(chars)
    after = set(regex.findall(source, _cased()[1], flags))
    if after - before:
        chars = union(chars, any_of(after - before))
    if before - after:
        chars = difference(chars, any_of(before - after))
    return chars


def with_other_cases(chars: Chars) -> Chars:
    """Return a set's closure under Unicode's simple case folding."""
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
    """Return the full case foldings that are longer than their character, as "ss" is for ß."""
    return {char: char.casefold() for char in _cased()[1] if len(char.casefold()) > 1}


def has_long_fold(chars: Chars) -> bool:
    return bool(chars.holds(np.array([*map(ord, long_folds())])).any())
