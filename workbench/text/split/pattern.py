"""The named split patterns, and `Pattern`, which is any regular expression that a pipeline uses.

The foreign dialects are imported on use, since training with a named split or one's own needs none of them.
"""

import re
from dataclasses import astuple, dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import regex

from workbench.support.arrays import Array
from workbench.support.caching import cached_property
from workbench.support.checks import one_of, whole_number
from workbench.support.messages import warn
from workbench.text.split import backtracking, tree
from workbench.text.split.automaton import Automaton, Matches
from workbench.text.split.backtracking import compile_pattern
from workbench.text.split.compiler import compile_automaton
from workbench.text.split.dfa import Uncompilable
from workbench.text.split.regex_dialect import parse_regex

_O200K_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_O200K_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_O200K_PREFIX = r"[^\r\n\p{L}\p{N}]?"
_O200K_SUFFIX = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"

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
"""The named splits, written so that every regex engine reads them alike."""

OTHER_SPELLINGS = {
    r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+": "gpt2",
    r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s": "gpt2",
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]++[\r\n]*"
    r"|\s*[\r\n]|\s+(?!\S)|\s+": "llama3",
}
"""The named splits as their makers write them."""

_FOREIGN_FLAGS = int(regex.MULTILINE | regex.UNICODE | regex.V0)
"""The `flags` in the JSON of a foreign pattern. They are never read, but tokenizers are identified by that JSON."""


@dataclass(frozen=True)
class Pattern:
    """A regular expression in one of three dialects. It runs as an automaton if it can, and else in `regex`.

    Its methods take `data`, read-only uint8[bytes], and `segment_ends`, int64[segments]. Each segment is searched on
    its own.
    """

    text: str
    flags: int = 0
    name: str | None = None  # its key in PATTERNS
    syntax: str = "regex"  # its dialect: "regex", "oniguruma" or "fancy_regex"
    lists: tuple[tuple[str, tuple[str, ...]], ...] = ()  # the named lists of `regex`

    @classmethod
    def named(cls, name: str) -> "Pattern":
        return cls(PATTERNS[one_of("split", name, PATTERNS)], name=name)

    @classmethod
    def of(cls, compiled: regex.Pattern[str] | re.Pattern[str]) -> "Pattern":
        """Check a pattern that `regex` or `re` has compiled."""
        if isinstance(compiled, re.Pattern):
            flags = sum(getattr(regex, flag.name or "") for flag in re.RegexFlag(compiled.flags))
            compiled = compile_pattern(compiled.pattern, flags)
        if compiled.flags & regex.REVERSE:
            raise ValueError("a split pattern cannot search in reverse")
        lists = tuple((name, tuple(sorted(words))) for name, words in sorted(compiled.named_lists.items()))
        return _checked(cls(compiled.pattern, backtracking.initial_flags(compiled), lists=lists))

    @classmethod
    def from_tokenizers(cls, text: str, syntax: str = "oniguruma") -> "Pattern":
        """Check a pattern from a `tokenizer.json`. One that is a named split becomes that split."""
        if not isinstance(text, str):
            raise ValueError(f"a pattern must be text, not {text!r:.60}")
        one_of("a pattern's syntax", syntax, ("oniguruma", "fancy_regex"))
        names = {known: name for name, known in PATTERNS.items()} | OTHER_SPELLINGS
        return cls.named(names[text]) if text in names else _checked(cls(text, syntax=syntax))

    def for_tokenizers(self) -> str:
        """Write the pattern for a `tokenizer.json`, in Oniguruma's dialect. Raise ValueError if that cannot say it."""
        if self.name or self.syntax == "oniguruma":
            return self.text
        from workbench.text.split.foreign_dialects import write_oniguruma

        return write_oniguruma(self.root, self.text, self.retries_empty)

    @classmethod
    def from_json(cls, saved: Any) -> "Pattern":
        if isinstance(saved, str):
            return cls.named(saved)
        if not isinstance(saved, dict) or not isinstance(saved.get("pattern"), str):
            raise ValueError(f"split is {saved!r:.60}; it must be a name, or a pattern with its flags")
        if "syntax" in saved:
            return cls.from_tokenizers(saved["pattern"], saved["syntax"])
        flags = whole_number("split.flags", saved["flags"], 0, 2**31)
        lists = saved.get("lists", {})
        if not isinstance(lists, dict) or not all(isinstance(words, list) for words in lists.values()):
            raise ValueError(f"split.lists is {lists!r:.60}; it must give a list of words for each name")
        return cls.of(compile_pattern(saved["pattern"], flags, lists))

    def to_json(self) -> Any:
        if self.name:
            return self.name
        if self.syntax != "regex":
            return {"pattern": self.text, "flags": _FOREIGN_FLAGS, "syntax": self.syntax}
        lists = {"lists": {name: [*words] for name, words in self.lists}} if self.lists else {}
        return {"pattern": self.text, "flags": self.flags, **lists}

    def __reduce__(self) -> tuple[type["Pattern"], tuple[object, ...]]:
        return Pattern, astuple(self)  # This leaves out the cached tables.

    @property
    def retries_empty(self) -> bool:
        """Whether an empty match is followed by a search for a longer one at the same place, as only `regex` does."""
        return self.syntax == "regex"

    @cached_property
    def root(self) -> tree.Node:
        """The pattern's syntax tree."""
        if self.syntax == "regex":
            return parse_regex(self.text, self.flags)
        from workbench.text.split.foreign_dialects import parse_foreign

        return parse_foreign(self.text, self.syntax)

    @cached_property
    def automaton(self) -> Automaton | None:
        """The pattern as an automaton, or None if no automaton can run it."""
        built = _automaton_or_obstacle(self)
        return None if isinstance(built, str) else built

    @cached_property
    def compiled(self) -> regex.Pattern[str]:
        """A pattern of the `regex` package with the same matches. That also finds an empty one right after another."""
        if self.syntax == "regex":
            return compile_pattern(self.text, self.flags, dict(self.lists))
        # After an empty match `regex` looks for a longer one at the same place, unless the first is atomic.
        root = self.root if tree.is_empty_last(self.root) else tree.Atomic(self.root)
        return compile_pattern("(?V1)" + tree.write(root, text_end=r"\Z"))

    def matches(self, data: Array, segment_ends: Array) -> Matches:
        """Find all matches. As in tokenizers, an empty one counts unless it touches another or its segment is empty."""
        if self.automaton:
            return self.automaton.matches(data, segment_ends)
        return backtracking.find_matches(self.compiled, self.text, data, segment_ends)

    def piece_ends(self, data: Array, segment_ends: Array) -> Array:
        """Return where the matches, and the gaps between them, end. No piece is empty."""
        if self.automaton:
            return self.automaton.piece_ends(data, segment_ends)
        starts, stops, _ = self.matches(data, segment_ends)
        ends = np.unique(np.concatenate([segment_ends, starts, stops]))
        return ends[ends > 0]

    def last_safe_cut(self, data: Array, low: int, high: int) -> int:
        """Return the last place in (low, high] where a cut changes no piece and no match but an empty one, or 0.

        That holds whatever comes before and after the two characters that meet there.
        """
        return self.automaton.last_safe_cut(data, low, high) if self.automaton else 0


def _checked(pattern: Pattern) -> Pattern:
    """Refuse a pattern that is invalid or too large, and warn of one that is slow."""
    backtracking.check_size(pattern.text, pattern.root)
    obstacle = _automaton_or_obstacle(pattern)
    if isinstance(obstacle, str):
        _ = pattern.compiled  # If `regex` cannot run it either, it fails now.
        warn(
            f"the split pattern {pattern.text!r:.200} has {obstacle}, so it is slow: it runs in the regex package, "
            "on one core, and each document is held whole"
        )
    return pattern


@lru_cache(32)
def _automaton_or_obstacle(pattern: Pattern) -> Automaton | str:
    """Compile a pattern, or name what it has that prevents it. Equal patterns share the result."""
    try:
        return compile_automaton(pattern.root, retries_empty=pattern.retries_empty, reads_surrogates=bool(pattern.name))
    except Uncompilable as obstacle:
        return str(obstacle)
