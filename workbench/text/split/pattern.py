"""`Pattern`: what the stages of a pipeline ask of a regular expression."""

import math
import re
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import regex

from workbench.support.arrays import Array
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_PATTERN_REPEATS
from workbench.support.messages import warn
from workbench.text.split import backtracking, tree
from workbench.text.split.automaton import Automaton
from workbench.text.split.backtracking import check_size, compile_pattern
from workbench.text.split.compiler import compile_automaton
from workbench.text.split.dfa import Uncompilable
from workbench.text.split.foreign_dialects import for_oniguruma, for_regex, parse_foreign
from workbench.text.split.regex_dialect import parse_python

_OWN_SYNTAX = "regex"
_FOREIGN_FLAGS = int(regex.MULTILINE | regex.UNICODE | regex.V0)  # with which format 1 holds a foreign pattern


@dataclass(frozen=True)
class Pattern:
    """`data` is read-only uint8[bytes], and `segment_ends` int64[segments]. Each segment is searched on its own."""

    text: str
    flags: int = 0
    name: str | None = None
    syntax: str = _OWN_SYNTAX
    lists: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """The named lists of `regex`."""

    what = property(lambda self: self)  # TEMPORARY

    @classmethod
    def named(cls, name: str) -> "Pattern":
        if name not in PATTERNS:
            raise ValueError(f"split is {name!r:.60}; choose one of {', '.join(PATTERNS)}")
        return cls(PATTERNS[name], name=name)

    @classmethod
    def of(cls, compiled: regex.Pattern[str] | re.Pattern[str]) -> "Pattern":
        """From a caller's pattern, checked."""
        if isinstance(compiled, re.Pattern):
            flags = sum(getattr(regex, flag.name or "") for flag in re.RegexFlag(compiled.flags))
            compiled = compile_pattern(compiled.pattern, flags)
        if compiled.flags & regex.REVERSE:
            raise ValueError("a split pattern cannot search in reverse")
        lists = tuple((name, tuple(sorted(words))) for name, words in sorted(compiled.named_lists.items()))
        return cls._checked(cls(compiled.pattern, backtracking.flags_given(compiled), lists=lists))

    @classmethod
    def from_tokenizers(cls, text: str, syntax: str = "oniguruma") -> "Pattern":
        """From a `tokenizer.json`, in the dialect "oniguruma" or "fancy_regex"."""
        if not isinstance(text, str):
            raise ValueError(f"a pattern must be text, not {text!r:.60}")
        if syntax not in ("oniguruma", "fancy_regex"):
            raise ValueError(f"a pattern's syntax is {syntax!r:.60}; we read oniguruma and fancy_regex")
        names = {known: name for name, known in PATTERNS.items()} | OTHER_SPELLINGS
        if text in names:
            return cls.named(names[text])
        return cls._checked(cls(text, syntax=syntax))

    def _checked(self) -> "Pattern":
        check_size(self.text, self.root)
        reason = _automaton_or_reason(self)
        if isinstance(reason, str):
            _ = self.compiled  # so that it fails now, if it must
            warn(
                f"the split pattern {self.text!r:.200} has {reason}, so it is slow: it runs in the regex package, "
                "on one core, and each document is held whole"
            )
        return self

    def __reduce__(self) -> tuple[type["Pattern"], tuple[object, ...]]:
        return Pattern, tuple(getattr(self, field.name) for field in fields(self))  # without its tables

    @cached_property
    def root(self) -> tree.Node:
        if self.syntax == _OWN_SYNTAX:
            return parse_python(self.text, self.flags)
        return parse_foreign(self.text, self.syntax)

    @cached_property
    def automaton(self) -> Automaton | None:
        """None if the pattern is beyond one."""
        built = _automaton_or_reason(self)
        return None if isinstance(built, str) else built

    @cached_property
    def compiled(self) -> regex.Pattern[str]:
        """With the same matches, in the `regex` package. That also finds an empty match right after another."""
        if self.syntax == _OWN_SYNTAX:
            return compile_pattern(self.text, self.flags, dict(self.lists))
        # After an empty match `regex` looks for a longer one at the same place, unless the first is atomic.
        return compile_pattern(for_regex(self.root if tree.is_empty_last(self.root) else tree.Atomic(self.root)))

    def for_tokenizers(self) -> str:
        """As a `tokenizer.json` must state it, in Oniguruma's dialect. Raises ValueError if it cannot."""
        if self.name or self.syntax == "oniguruma":
            return self.text
        return for_oniguruma(self.root, self.text, retries_empty=self.syntax == _OWN_SYNTAX)

    def to_json(self) -> Any:
        if self.name:
            return self.name
        if self.syntax != _OWN_SYNTAX:
            return {"pattern": self.text, "flags": _FOREIGN_FLAGS, "syntax": self.syntax}
        lists = {"lists": {name: [*words] for name, words in self.lists}} if self.lists else {}
        return {"pattern": self.text, "flags": self.flags, **lists}

    @classmethod
    def from_json(cls, saved: Any) -> "Pattern":
        if isinstance(saved, str):
            return cls.named(saved)
        if not isinstance(saved, dict) or not isinstance(saved.get("pattern"), str):
            raise ValueError(f"split is {saved!r:.60}; it must be a name, or a pattern with its flags")
        if "syntax" in saved:
            return cls.from_tokenizers(saved["pattern"], saved["syntax"])
        flags = whole_number("split.flags", saved["flags"], 0, 2**31)
        return cls.of(compile_pattern(saved["pattern"], flags, _checked_lists(saved.get("lists", {}))))

    @cached_property
    def format_version(self) -> int:
        """The first version of our files that can hold `to_json`. Format 1 knows only the dialect of `regex`."""
        if self.name:
            return 1 if self.name in FORMAT_1_NAMES else 2
        if self.lists or _counts_multiplied(self.text) > MAX_PATTERN_REPEATS:
            return 2
        if self.syntax == _OWN_SYNTAX:
            return 1
        try:
            compile_pattern(self.text, _FOREIGN_FLAGS)
        except ValueError:
            return 2
        is_alike = parse_python(self.text, _FOREIGN_FLAGS) == self.root and tree.is_empty_last(self.root)
        return 1 if is_alike else 2

    def matches(self, data: Array, segment_ends: Array) -> tuple[Array, Array, Array]:
        """The start, the stop and the segment of each match, in order.

        As in tokenizers, an empty match counts unless it touches another match or its segment is empty.
        """
        if self.automaton:
            return self.automaton.matches(data, segment_ends)
        starts, stops, segments = backtracking.find_matches(self.compiled, self.text, data, segment_ends)
        return starts, stops, segments

    def piece_ends(self, data: Array, segment_ends: Array) -> Array:
        """Where the matches, and the stretches between them, end. No piece is empty."""
        if self.automaton:
            return self.automaton.piece_ends(data, segment_ends)
        starts, stops, _ = self.matches(data, segment_ends)
        ends = np.unique(np.concatenate([segment_ends, starts, stops]))
        return ends[ends > 0]

    def last_safe_cut(self, data: Array, low: int, high: int) -> int:
        """The last place in (low, high] where a cut changes no piece and no match but an empty one, or 0.

        That holds whatever comes before and after the two characters that meet there.
        """
        return self.automaton.last_safe_cut(data, low, high) if self.automaton else 0


@lru_cache(32)
def _automaton_or_reason(pattern: Pattern) -> Automaton | str:
    retries_empty = pattern.syntax == _OWN_SYNTAX
    try:
        return compile_automaton(pattern.root, retries_empty=retries_empty, reads_surrogates=bool(pattern.name))
    except Uncompilable as reason:
        return str(reason)


def _checked_lists(lists: object) -> dict[str, list[str]]:
    if not isinstance(lists, dict) or not all(isinstance(words, list) for words in lists.values()):
        raise ValueError(f"split.lists is {lists!r:.60}; it must give a list of words for each name")
    return lists


def _counts_multiplied(text: str) -> int:
    """What readers of format 1 hold against the limit: they take each repeated group to enclose the others."""
    of_groups: list[int] = []
    of_others = [1]
    for bracket, count in re.findall(r"(\)?)\{0*([0-9]{1,9})[0-9]*[,}]", text):
        (of_groups if bracket else of_others).append(max(int(count), 1))
    return math.prod(of_groups) * max(of_others)


_O200K_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_O200K_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_O200K_PREFIX = r"[^\r\n\p{L}\p{N}]?"
_O200K_SUFFIX = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"

# Written so that every regex engine reads them alike.
PATTERNS = {
    "gpt2": r"'(?:[sdmt]|ll|ve|re)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
    "gpt2-digits": r"'(?:[sdmt]|ll|ve|re)| ?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+|\s+(?![^\s\p{N}])|\s",
    "cl100k": r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}| ?[^\s\p{L}\p{N}]++[\r\n]*+"
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s",
    "o200k": rf"{_O200K_PREFIX}{_O200K_UPPER}*{_O200K_LOWER}+{_O200K_SUFFIX}"
    rf"|{_O200K_PREFIX}{_O200K_UPPER}+{_O200K_LOWER}*{_O200K_SUFFIX}"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    "ascii": r"'(?:[sSdDmMtT]|[lL][lL]|[vVrR][eE])| *[0-9A-Za-z\P{ASCII}]+| *[^ 0-9A-Za-z\P{ASCII}]+| +",
    "llama3": r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+",
    "qwen": r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+",
    "tekken": rf"{_O200K_PREFIX}{_O200K_UPPER}*{_O200K_LOWER}+|{_O200K_PREFIX}{_O200K_UPPER}+{_O200K_LOWER}*"
    r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+",
}
FORMAT_1_NAMES = ("gpt2", "gpt2-digits", "cl100k", "o200k", "ascii")

# As their makers write them.
OTHER_SPELLINGS = {
    r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+": "gpt2",
    r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s": "gpt2",
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]++[\r\n]*"
    r"|\s*[\r\n]|\s+(?!\S)|\s+": "llama3",
}
