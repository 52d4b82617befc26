"""What a panel trains on and what it measures on, each with its name."""

from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from workbench.actions.episodes import as_episodes, episodes_by_name
from workbench.actions.sharing import SharedTokenizer, as_recordings
from workbench.analysis.inputs import has_documents, has_episodes
from workbench.analysis.usage import remembered
from workbench.panel.script import Line
from workbench.support.arrays import Array
from workbench.support.caching import cached_property
from workbench.support.utf8 import has_columns
from workbench.text.corpus.text_corpus import are_apart, as_corpus
from workbench.text.counts.piece_counts import PieceCounts

Corpus = Any
"""A `TextCorpus`, `PieceCounts`, `Episodes`, or `Episodes` by robot. The tokenizer that it goes with tells which."""

_SAMPLE_STEPS = 60
_SAMPLE_CHARS = 200


@dataclass(frozen=True, eq=False)
class Data:
    """A corpus, its two parts, and perhaps another corpus to measure on."""

    name: str
    lines: tuple[Line, ...]  # the code that makes `corpus`, and in its last line `training`
    corpus: Corpus
    training: Corpus
    held_out: Corpus | None = None
    other: Corpus | None = None
    other_name: str = ""
    other_overlaps: bool = False  # whether the other corpus holds some of the training part
    is_trained_on: bool = True  # whether the tokenizer has learned from the training part

    @property
    def measured(self) -> Corpus:
        """What metrics are measured on."""
        return next(part for part in (self.other, self.held_out, self.training) if part is not None)

    @property
    def whole(self) -> Corpus:
        """What examples and the uses of single tokens are taken from."""
        return self.corpus if self.other is None else self.other

    @property
    def is_unseen(self) -> bool:
        """Whether what is measured on is new to the tokenizer, as far as the panel knows."""
        return not self.is_trained_on or not (self.measured is self.training or self.other_overlaps)

    @property
    def training_name(self) -> str:
        if self.held_out is None:
            return self.name
        if has_documents(self.corpus):
            return f"{100 * (1 - self.training.held_out_by.share):.3g}% of {self.name}"
        return f"{_n_episodes(self.training):,} of the {_n_episodes(self.corpus):,} episodes of {self.name}"

    @property
    def measured_name(self) -> str:
        if self.other is not None:
            return self.other_name if self.is_unseen else f"{self.other_name}, the training data included"
        if has_documents(self.held_out):
            return f"the held-out {100 * self.training.held_out_by.share:.3g}%"
        if self.held_out is not None:
            n_episodes = _n_episodes(self.held_out)
            return f"the {n_episodes:,} held-out episodes" if n_episodes > 1 else "the held-out episode"
        return "the training data itself" if self.is_trained_on else self.name

    @property
    def whole_name(self) -> str:
        return f"all of {self.name}" if self.other is None else self.other_name

    @cached_property
    def sample(self) -> str | Array:
        """A few lines of the measured text, or the start of a measured episode."""
        if has_episodes(self.measured):
            return self.measured[0][:_SAMPLE_STEPS]
        return _opening_words(self.measured.preview(10 * _SAMPLE_CHARS)) if has_documents(self.measured) else ""

    def has_trained_on(self, shown: "Data") -> bool:
        """Tell whether a run on this data has seen some of what other data measures on."""
        return self.is_trained_on and overlap(self.training, shown.measured)

    def as_seen_by(self, robot: str, names: Sequence[str]) -> "Data | None":
        """Return one robot's data, or None if it has none, with the dimensions in the order of `names`.

        The views take single episodes, which have no names, so the order must be the tokenizer's.
        """
        key = (robot, *names)
        if key not in self._seen:
            parts = {name: getattr(self, name) for name in ("corpus", "training", "held_out", "other")}
            if robot:
                parts = {name: part and part.get(robot) for name, part in parts.items()}
            if parts["held_out"] is parts["training"]:  # A robot that has one episode is not split.
                parts["held_out"] = None
            ordered = {id(part): episodes_by_name(names, part) for part in parts.values() if part is not None}
            own: dict[str, Any] = {name: ordered.get(id(part)) for name, part in parts.items()}
            self._seen[key] = None if own["corpus"] is None else replace(self, **own)
        return self._seen[key]

    @cached_property
    def _seen(self) -> dict[tuple[str, ...], "Data | None"]:
        return {}


def overlap(one: Corpus, other: Corpus) -> bool:
    """Tell whether two corpora share files, texts or episodes. The two sides of one split share none."""
    if has_documents(one) and has_documents(other) and are_apart(one, other):
        return False
    return not _items_of(one).isdisjoint(_items_of(other))


def _items_of(corpus: Corpus) -> Set[object]:
    """Return what tells a corpus's sources or episodes from any others, however often they are loaded."""
    if isinstance(corpus, Mapping):
        return set[object]().union(*map(_items_of, corpus.values()))
    if has_documents(corpus):
        return remembered("items", corpus, corpus, lambda: {source.identity for source in corpus.sources})
    if has_episodes(corpus):
        return remembered("items", corpus, corpus, lambda: {hash(episode.tobytes()) for episode in corpus})
    return {(corpus.n_bytes, len(corpus))}


def has_samples(corpus: Corpus) -> bool:
    """Tell whether a corpus holds documents or episodes, and not only counts."""
    return has_episodes(corpus) or has_documents(corpus)


def as_any_corpus(given: object) -> Corpus:
    """Make a corpus of whatever a cell gave: texts, records, a table, arrays, or recordings by robot."""
    if has_samples(given) or isinstance(given, PieceCounts):
        return given
    if isinstance(given, Mapping) and any(map(_holds_episodes, given.values())):
        return as_recordings(given)
    first = given[0] if isinstance(given, Sequence) and len(given) else ""
    if isinstance(first, Mapping) or has_columns(given):
        with suppress(ValueError):  # Without a column of text, it may hold actions.
            return as_corpus(given)
    holds_arrays = not isinstance(first, str) or getattr(given, "ndim", 1) > 1
    return as_episodes(given) if holds_arrays else as_corpus(given)


def _holds_episodes(value: Any) -> bool:
    """Tell a robot's recording from a table's column, whose entries are no `[steps, dimensions]`."""
    first = value[0] if isinstance(value, Sequence | np.ndarray) and len(value) else None
    return getattr(first, "ndim", 0) == 2


def robot_of(shared: SharedTokenizer, names: Sequence[str]) -> str | None:
    """Return the first robot whose dimensions have these names, or else the only one that has as many."""
    own_names = {robot: shared.for_robot(robot).quantizer.names for robot in shared.robots}
    as_wide = [robot for robot, own in own_names.items() if len(own) == len(names)]
    alike = [robot for robot in as_wide if sorted(own_names[robot]) == sorted(names)]
    if alike:
        return alike[0]
    return as_wide[0] if len(as_wide) == 1 else None


def _n_episodes(corpus: Corpus) -> int:
    return sum(map(len, corpus.values())) if isinstance(corpus, Mapping) else len(corpus)


def _opening_words(text: str) -> str:
    """Return the text from the first line that begins a sentence, on one line, and cut at a space."""
    lines = [line.strip() for line in text.splitlines()]
    first = next((at for at, line in enumerate(lines) if _begins_a_sentence(line)), 0)
    joined = " ".join(line for line in lines[first:] if line)
    if len(joined) <= _SAMPLE_CHARS:
        return joined
    last_space = joined.rfind(" ", 0, _SAMPLE_CHARS)
    return joined[: max(last_space, _SAMPLE_CHARS // 2)]


def _begins_a_sentence(line: str) -> bool:
    return len(line) > 30 and line[0].isalpha() and not line[0].islower()
