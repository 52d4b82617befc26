"""Records of where a corpus, a tokenizer and a trainer came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from workbench.core.run import HoldOut
from workbench.core.tokenizer import Tokenizer
from workbench.options import BALANCE
from workbench.parameters import open_settings
from workbench.text.corpus.loading import load_text


@dataclass(frozen=True)
class Given:
    """An object from the user's own code, which we cannot make again."""


@dataclass(frozen=True)
class Sample:
    """A built-in corpus."""

    name: str | None = None  # None is the default one


@dataclass(frozen=True)
class Pasted:
    """A corpus of one document."""

    text: str


@dataclass(frozen=True)
class Listed:
    """A corpus that is small enough to be written out."""

    groups: Mapping[str, list[str]]


@dataclass(frozen=True)
class Files:
    """A corpus that was read from a file, a folder or a glob."""

    path: str | list[str]
    domain: str
    options: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Resampled:
    """Episodes that were brought to another rate."""

    source: "CorpusOrigin"
    fps: float
    kinds: Mapping[str, object]


@dataclass(frozen=True)
class Robots:
    """Several recordings: by robot, where its own came from and how it was split."""

    members: Mapping[str, tuple["CorpusOrigin", HoldOut]]


@dataclass(frozen=True)
class TrainingPart:
    """The corpus that is trained on, where it is the value of a setting."""


@dataclass(frozen=True)
class Saved:
    """A tokenizer that was loaded from a folder, a file or the hub."""

    path: str
    options: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Edited:
    """A tokenizer that a method of another returned."""

    source: "Recipe"
    method: str
    options: Mapping[str, object]


@dataclass(frozen=True)
class Pruned:
    """A tokenizer that was pruned on the training part of its source's corpus."""

    source: "Recipe"
    options: Mapping[str, object]


@dataclass(frozen=True)
class Kept:
    """A tokenizer that the panel keeps for Compare. A recipe has that tokenizer's own origin in its place."""

    name: str


@dataclass(frozen=True)
class Started:
    """A trainer that began from atoms."""

    scheme: str | None = None  # None is the default for the corpus
    settings: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Extended:
    """A trainer that began from another tokenizer's tokens."""

    base: "Saved | Recipe"


@dataclass(frozen=True)
class Resumed:
    """A trainer that began where a tokenizer's run had stopped."""

    tokenizer: "Saved | Kept | Recipe"
    unsaved: Mapping[str, object] = field(default_factory=dict)  # the settings that it must be given again


CorpusOrigin = Given | Sample | Pasted | Listed | Files | Resampled
TokenizerOrigin = Given | Saved | Kept | Edited | Pruned
TrainerOrigin = Given | Started | Extended | Resumed
Origin = CorpusOrigin | TokenizerOrigin | TrainerOrigin


@dataclass(frozen=True)
class Recipe:
    """All that it takes to make the first `n_merges` merges of a tokenizer again, those of any base included."""

    origin: "TokenizerOrigin | TrainerOrigin | Recipe"
    tokenizer: Tokenizer
    n_merges: int
    initial_vocab_size: int | None  # its trainer's size before any step, or None if it has no trainer
    corpus: CorpusOrigin | Robots | None
    hold_out: HoldOut


def from_origins(settings: Mapping[str, Any], training: object) -> dict[str, Any]:
    """Return the settings with the parallel corpus itself in place of its origin."""
    source = settings.get(BALANCE.name)
    if isinstance(source, Files):
        reading: Mapping[str, Any] = source.options
        return {**settings, BALANCE.name: load_text(source.path, **reading)}
    return {**settings, BALANCE.name: training} if isinstance(source, TrainingPart) else dict(settings)


def as_origins(settings: Mapping[str, Any], reading: Mapping[str, Any], training: object) -> dict[str, Any]:
    """Return the settings as code can state them, with the origin of the parallel corpus in place of its path."""
    source = settings.get(BALANCE.name)
    if not isinstance(source, str):
        return dict(settings)
    is_own = open_settings(settings, reading, training)[BALANCE.name] is training
    return {**settings, BALANCE.name: TrainingPart() if is_own else Files(source, "text", reading)}
