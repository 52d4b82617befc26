"""`Splitter`: a pipeline's splits, as one value that callers give and get as `split`."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import regex

from workbench.text.patterns.named import PATTERNS
from workbench.text.patterns.pattern import Pattern
from workbench.text.pipeline import splits
from workbench.text.pipeline.stage import Sought, TextStage, read_stage
from workbench.text.pipeline.word_edges import WordEdges


@dataclass(frozen=True, repr=False)
class Splitter:
    """Splits that are applied one after another."""

    steps: tuple[TextStage, ...] = ()

    @classmethod
    def by(cls, pattern: Pattern) -> "Splitter":
        return cls((splits.Split(Sought(pattern)),))

    @classmethod
    def of(cls, split: object) -> "Splitter":
        """From a caller's `split=`, checked."""
        if split is None:
            return cls()
        if isinstance(split, Splitter):
            return split
        if isinstance(split, str) and split in PATTERNS:
            return cls.by(Pattern.named(split))
        if isinstance(split, re.Pattern | regex.Pattern) and isinstance(split.pattern, str):
            return cls.by(Pattern.of(split))
        raise ValueError(
            f"split is {split!r:.60}; choose one of {', '.join(PATTERNS)}, None, or a regex.compile(...) pattern"
        )

    @cached_property
    def pattern(self) -> Pattern | None:
        """The pattern, if all that happens is that its matches become pieces."""
        match self.steps:
            case [splits.Split(pattern=sought, behavior="Isolated")]:
                return sought.pattern
        return None

    @cached_property
    def last_pattern(self) -> Pattern | None:
        """Likewise of the last step alone, under whatever name it goes."""
        last = self.steps[-1] if self.steps else None
        if isinstance(last, splits.Shorthand):
            last = last.as_split()
        return Splitter((last,)).pattern if last else None

    @property
    def split(self) -> "Split":
        """As a caller would give it."""
        if self.pattern is not None:
            return self.pattern.name or self.pattern.compiled
        return self if self.steps else None

    def to_json(self) -> Any:
        if self.pattern is not None:
            return self.pattern.to_json()
        return [step.to_json() for step in self.steps] or None

    @classmethod
    def from_json(cls, saved: Any) -> "Splitter":
        if isinstance(saved, list):
            return cls(tuple(read_stage(step, (*splits.KINDS, WordEdges), "split") for step in saved))
        if isinstance(saved, dict):
            return cls.by(Pattern.from_json(saved))
        return cls.of(saved)

    @property
    def format_version(self) -> int:
        """The first version of our files that can hold `to_json`."""
        if self.pattern is not None:
            return self.pattern.format_version
        return 2 if self.steps else 1

    def __repr__(self) -> str:
        return f"<{' → '.join(map(str, self.steps))}>"


Split = str | regex.Pattern[str] | re.Pattern[str] | Splitter | None
"""As a caller gives it: a name, a compiled pattern, another tokenizer's `split`, or None for no splitting."""
