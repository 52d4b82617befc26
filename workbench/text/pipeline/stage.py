"""What all stages share: they are frozen data, under the names that `tokenizer.json` uses for them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import MISSING, Field, dataclass, fields
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import regex

from workbench.support.arrays import Array
from workbench.support.checks import whole_number
from workbench.text.patterns.pattern import Pattern
from workbench.text.pipeline.block import Block

Json = dict[str, Any]


@dataclass(frozen=True)
class Sought:
    """What a stage looks for: exact text, or a pattern."""

    what: str | Pattern

    @cached_property
    def pattern(self) -> Pattern:
        if isinstance(self.what, Pattern):
            return self.what
        return Pattern.of(regex.compile(regex.escape(self.what)))

    def matches(self, block: Block) -> tuple[Array, Array, Array]:
        """The start, the stop and the segment of each match."""
        if not isinstance(self.what, str) or len(self.what.encode()) != 1:
            return self.pattern.matches(block.data, block.ends)
        starts = np.flatnonzero(block.data == ord(self.what))
        n_in_segment = np.diff(np.searchsorted(starts, block.ends), prepend=0)
        return starts, starts + 1, np.repeat(np.arange(len(block.ends)), n_in_segment)


@dataclass(frozen=True)
class Stage:
    @property
    def kind(self) -> str:
        return type(self).__name__

    def to_json(self, write_pattern: Callable[[Pattern], Any] = Pattern.to_json) -> Json:
        saved: Json = {"type": self.kind}
        for field in fields(self):
            saved[field.name] = _plain(getattr(self, field.name), write_pattern)
        return saved

    def __str__(self) -> str:
        values = (_shown(getattr(self, field.name)) for field in fields(self))
        return f"{self.kind}({', '.join(values)})".removesuffix("()")


@dataclass(frozen=True)
class TextStage(Stage, ABC):
    """A normalizer or a split."""

    @abstractmethod
    def apply(self, block: Block) -> Block: ...

    def quickly(self, text: bytes) -> bytes | None:
        """What becomes of one short text that is not empty, if that can be told at a glance and it stays whole."""
        return None


def applied(stages: Iterable[TextStage], block: Block) -> Block:
    for stage in stages:
        block = stage.apply(block)
    return block


def _plain(value: Any, write_pattern: Callable[[Pattern], Any]) -> Any:
    if isinstance(value, Sought):
        return {"String": value.what} if isinstance(value.what, str) else {"Regex": write_pattern(value.what)}
    if isinstance(value, Stage):
        return value.to_json(write_pattern)
    if isinstance(value, tuple):
        return [_plain(each, write_pattern) for each in value]
    return value


def _shown(value: Any) -> str:
    if isinstance(value, Sought):
        return repr(value.what) if isinstance(value.what, str) else value.what.name or f"/{value.what.text}/"
    if isinstance(value, tuple):
        return " ".join(map(str, value))
    return f"{value!r:.80}"


Kind = TypeVar("Kind", bound=Stage)


def read_stage(
    saved: Mapping[str, Any],
    kinds: Iterable[type[Kind]],
    noun: str,
    read_pattern: Callable[[Any], Pattern] = Pattern.from_json,
) -> Kind:
    """The inverse of `to_json`, for one of these kinds. Keys that the kind does not have are passed over."""
    by_name = {kind.__name__: kind for kind in kinds}

    def read_value(field: Field[Any], name: str, value: Any) -> Any:
        if field.type is Sought:
            return Sought(_of_type(name, value["String"], str) if "String" in value else read_pattern(value["Regex"]))
        if field.type is int:
            return whole_number(name, value, 0, 2**31)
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
