"""What all stages share. A stage is a frozen dataclass, with the name and the fields that `tokenizer.json` gives it.

A field is a `str`, a `bool`, an `int`, a `Literal` or a tuple of stages, and `read_stage` checks it by that type. One
that is called `pattern` is exact text or a `Pattern`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import MISSING, Field, dataclass, fields
from typing import Any, ClassVar, Literal, TypeVar, get_args, get_origin

import numpy as np
import regex

from workbench.support.caching import cached_property
from workbench.support.checks import one_of, whole_number
from workbench.text.pipeline.block import Block
from workbench.text.split.automaton import Matches
from workbench.text.split.pattern import Pattern

Json = dict[str, Any]

ShortRewrite = Callable[[bytes], bytes | None]
"""A function that rewrites a text that is not empty. It returns None if that takes more than a glance."""


@dataclass(frozen=True)
class Stage:
    """A normalizer, a pre-tokenizer, a post-processor or a decoder."""

    @property
    def kind(self) -> str:
        """The stage's `type` in JSON, which is the name of its class."""
        return type(self).__name__

    def to_json(self, write_pattern: Callable[[Pattern], Any] = Pattern.to_json) -> Json:
        saved: Json = {"type": self.kind}
        for field in fields(self):
            value = getattr(self, field.name)
            if field.name == "pattern":
                value = {"String": value} if isinstance(value, str) else {"Regex": write_pattern(value)}
            elif isinstance(value, tuple):
                value = [stage.to_json(write_pattern) for stage in value]
            saved[field.name] = value
        return saved

    def __str__(self) -> str:
        values = (_shown(getattr(self, field.name)) for field in fields(self))
        return f"{self.kind}({', '.join(values)})".removesuffix("()")


def _shown(value: object) -> str:
    if isinstance(value, Pattern):
        return value.name or f"/{value.text}/"
    if isinstance(value, tuple):
        return " ".join(map(str, value))
    return f"{value!r:.80}"


@dataclass(frozen=True)
class TextStage(Stage, ABC):
    """A stage that works on text before it is merged: a normalizer or a pre-tokenizer."""

    spares_ascii: ClassVar[bool] = False  # It neither changes nor cuts a text that is all ASCII.

    @abstractmethod
    def apply(self, block: Block) -> Block: ...

    def on_short_text(self) -> ShortRewrite | None:
        """Return the function that does as `apply` to one short text, without making a block, if there is one."""
        return None


@dataclass(frozen=True)
class PatternStage(TextStage):
    """A stage that searches for exact text, or for a regular expression."""

    pattern: str | Pattern

    @cached_property
    def expression(self) -> Pattern:
        """The pattern as a regular expression, even if it is exact text."""
        return Pattern.of(regex.compile(regex.escape(self.pattern))) if isinstance(self.pattern, str) else self.pattern

    def matches(self, block: Block) -> Matches:
        if not isinstance(self.pattern, str) or len(self.pattern.encode()) != 1:
            return self.expression.matches(block.data, block.ends)
        starts = np.flatnonzero(block.data == ord(self.pattern))  # NumPy finds a single byte faster.
        n_in_segment = np.diff(np.searchsorted(starts, block.ends), prepend=0)
        return starts, starts + 1, np.repeat(np.arange(len(block.ends)), n_in_segment)


def apply_stages(stages: Iterable[TextStage], block: Block) -> Block:
    for stage in stages:
        block = stage.apply(block)
    return block


Kind = TypeVar("Kind", bound=Stage)


def read_stage(
    saved: Mapping[str, Any],
    kinds: Iterable[type[Kind]],
    noun: str,
    read_pattern: Callable[[Any], Pattern] = Pattern.from_json,
) -> Kind:
    """Make a stage of one of these kinds from its JSON, passing over keys that the kind does not have.

    `noun` is what an error calls a stage of any other kind.
    """
    by_name = {kind.__name__: kind for kind in kinds}

    def read_value(field: Field[Any], name: str, value: Any) -> Any:
        if field.name == "pattern":
            return _of_type(name, value["String"], str) if "String" in value else read_pattern(value["Regex"])
        if field.type is int:
            return whole_number(name, value, 0, 2**31)
        if get_origin(field.type) is Literal:
            return one_of(name, value, get_args(field.type))
        if field.type in (bool, str):
            return _of_type(name, value, field.type)
        return tuple(read_stage(each, by_name.values(), noun, read_pattern) for each in value)

    if saved["type"] not in by_name:
        raise ValueError(f"the {noun} {saved['type']!s:.60} is not supported")
    kind = by_name[saved["type"]]
    values = {}
    for field in fields(kind):
        if field.name in saved or field.default is MISSING:
            values[field.name] = read_value(field, f"{kind.__name__}'s {field.name}", saved[field.name])
    return kind(**values)


def _of_type(name: str, value: Any, wanted: Any) -> Any:
    if not isinstance(value, wanted):
        raise ValueError(f"{name} must be {'text' if wanted is str else 'true or false'}, not {value!r:.60}")
    return value
