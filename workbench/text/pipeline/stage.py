"""What all stages share: they are frozen data, under the names that `tokenizer.json` uses for them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import MISSING, Field, dataclass, fields
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
import regex

from workbench.support.arrays import Array
from workbench.support.checks import whole_number
from workbench.text.pipeline.block import Block
from workbench.text.split.pattern import Pattern

Json = dict[str, Any]


class Sought(str):  # TEMPORARY: a stage's pattern is a plain `str | Pattern`
    def __new__(cls, what: Any) -> Any:
        return super().__new__(cls, what) if isinstance(what, str) else what

    what = property(str)


@lru_cache(32)
def regex_pattern(text: str) -> Pattern:
    return Pattern.of(regex.compile(text))


def as_pattern(pattern: str | Pattern) -> Pattern:
    return regex_pattern(regex.escape(pattern)) if isinstance(pattern, str) else pattern


def find_matches(pattern: str | Pattern, block: Block) -> tuple[Array, Array, Array]:
    if not isinstance(pattern, str) or len(pattern.encode()) != 1:
        return as_pattern(pattern).matches(block.data, block.ends)
    starts = np.flatnonzero(block.data == ord(pattern))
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
            value = getattr(self, field.name)
            if field.name == "pattern":
                saved["pattern"] = {"String": value} if isinstance(value, str) else {"Regex": write_pattern(value)}
            else:
                saved[field.name] = _plain(value, write_pattern)
        return saved

    def __str__(self) -> str:
        values = (_shown(getattr(self, field.name)) for field in fields(self))
        return f"{self.kind}({', '.join(values)})".removesuffix("()")


@dataclass(frozen=True)
class TextStage(Stage, ABC):
    """A normalizer or a split."""

    @abstractmethod
    def apply(self, block: Block) -> Block: ...

    def apply_short(self, text: bytes) -> bytes | None:
        """What becomes of one short text that is not empty, if that can be told at a glance and it stays whole."""
        return None

    def quickly(self, text: bytes) -> bytes | None:  # TEMPORARY
        return self.apply_short(text)


def apply_stages(stages: Iterable[TextStage], block: Block) -> Block:
    for stage in stages:
        block = stage.apply(block)
    return block


def _plain(value: Any, write_pattern: Callable[[Pattern], Any]) -> Any:
    if isinstance(value, Stage):
        return value.to_json(write_pattern)
    if isinstance(value, tuple):
        return [_plain(each, write_pattern) for each in value]
    return value


def _shown(value: Any) -> str:
    if isinstance(value, Pattern):
        return value.name or f"/{value.text}/"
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
        if field.name == "pattern":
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


from workbench.text.pipeline.stage import apply_stages as applied  # MOVED  # noqa  # fmt: skip  # isort: skip
