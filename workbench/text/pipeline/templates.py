"""Post-processors: the tokens that a model expects around a text, or around a pair of texts.

A pipeline's template is a tuple of these. They name tokens by their text, never by id.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Literal, Self

from workbench.text.pipeline.stage import Stage


@dataclass(frozen=True)
class SpecialToken(Stage):
    """A token in a template."""

    text: str
    type_id: int = 0

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Sequence(Stage):
    """The place in a template of the first text, "A", or of the second, "B"."""

    id: Literal["A", "B"]
    type_id: int = 0

    def __str__(self) -> str:
        return f"${self.id}"


Part = SpecialToken | Sequence


@dataclass(frozen=True)
class Processor(Stage):
    """A post-processor, which by default adds no token."""

    @property
    def wrapping(self) -> tuple[list[str], list[str]]:
        """The tokens before and after a single text."""
        return [], []

    @property
    def tokens(self) -> list[str]:
        """All the tokens that it adds, to a single text or to a pair."""
        head, tail = self.wrapping
        return head + tail

    def swapping(self, new: Mapping[str, str]) -> Self:
        """Return the post-processor with other tokens. `new` maps each old token to its replacement."""
        return self


@dataclass(frozen=True)
class TemplateProcessing(Processor):
    """One template for a single text, and one for a pair."""

    single: tuple[Part, ...]
    pair: tuple[Part, ...]

    def __post_init__(self) -> None:
        if not all(isinstance(part, Part) for part in self.single + self.pair):
            raise ValueError("a template holds only special tokens and sequences")
        if [part.id for part in self.single if isinstance(part, Sequence)] != ["A"]:
            raise ValueError(f"the template {' '.join(map(str, self.single)):.200} must hold the text exactly once")

    @classmethod
    def around(cls, head: list[str], tail: list[str]) -> "TemplateProcessing":
        """Make the template that transformers would: each text of a pair is wrapped as a single one is."""

        def wrapped(id: Literal["A", "B"], type_id: int) -> tuple[Part, ...]:
            before = [SpecialToken(text, type_id) for text in head]
            after = [SpecialToken(text, type_id) for text in tail]
            return *before, Sequence(id, type_id), *after

        return cls(wrapped("A", 0), wrapped("A", 0) + wrapped("B", 1))

    @property
    def wrapping(self) -> tuple[list[str], list[str]]:
        place = next(place for place, part in enumerate(self.single) if isinstance(part, Sequence))
        return _texts(self.single[:place]), _texts(self.single[place:])

    @property
    def tokens(self) -> list[str]:
        return _texts(self.single + self.pair)

    def swapping(self, new: Mapping[str, str]) -> Self:
        def swapped(part: Part) -> Part:
            return replace(part, text=new.get(part.text, part.text)) if isinstance(part, SpecialToken) else part

        return replace(self, single=tuple(map(swapped, self.single)), pair=tuple(map(swapped, self.pair)))


def _texts(parts: Iterable[Part]) -> list[str]:
    return [part.text for part in parts if isinstance(part, SpecialToken)]


@dataclass(frozen=True)
class BertProcessing(Processor):
    """A post-processor that puts `cls` before a text, and `sep` after it."""

    sep: str
    cls: str

    @property
    def wrapping(self) -> tuple[list[str], list[str]]:
        return [self.cls], [self.sep]

    def swapping(self, new: Mapping[str, str]) -> Self:
        return replace(self, sep=new.get(self.sep, self.sep), cls=new.get(self.cls, self.cls))


@dataclass(frozen=True)
class RobertaProcessing(BertProcessing):
    trim_offsets: bool = True
    add_prefix_space: bool = True


@dataclass(frozen=True)
class ByteLevel(Processor):
    """A post-processor that adds no token. It tells tokenizers whether to leave spaces out of its offsets."""

    add_prefix_space: bool = True
    trim_offsets: bool = True
    use_regex: bool = True


KINDS = (TemplateProcessing, BertProcessing, RobertaProcessing, ByteLevel, SpecialToken, Sequence)
