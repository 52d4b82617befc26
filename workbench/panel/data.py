"""The corpus that a panel shows, and its parts."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeGuard

from workbench.actions.episodes import Episodes, episodes_by_name
from workbench.actions.sharing import SharedTokenizer
from workbench.analysis.held_out import held_out_parts, split_by
from workbench.analysis.inputs import has_documents, has_episodes
from workbench.core.run import HoldOut, hold_out_of
from workbench.runs.given import origin_of
from workbench.runs.origins import CorpusOrigin, Given, Resampled, Sample
from workbench.samples import load_sample
from workbench.support.arrays import Array
from workbench.text.corpus.text_corpus import TextCorpus
from workbench.text.counts.piece_counts import PieceCounts

Corpus = TextCorpus | PieceCounts | Episodes

_SAMPLE_STEPS = 60
_SAMPLE_CHARS = 200


def has_samples(corpus: Corpus) -> TypeGuard[TextCorpus | Episodes]:
    """Tell whether the corpus holds documents or episodes, and not only counts."""
    return has_episodes(corpus) or has_documents(corpus)


def episodes_of(corpus: Corpus) -> Episodes:
    """Return the corpus if it holds episodes, which an action tokenizer is measured on, or else raise."""
    if not has_episodes(corpus):
        raise ValueError("An action tokenizer is measured on episodes, not on text. Load some under Corpus.")
    return corpus


@dataclass(frozen=True)
class Data:
    """A corpus, its parts, and where it came from."""

    corpus: Corpus
    training: Corpus
    held_out: Corpus | None = None
    origin: CorpusOrigin = Given()
    hold_out: HoldOut = HoldOut()  # how the corpus was split
    is_foreign: bool = False  # whether the held-out data is a corpus of its own
    unmeasured: "Data | None" = field(default=None, compare=False)  # what was loaded before this was measured on

    @classmethod
    def split(cls, corpus: Corpus, share: float, origin: CorpusOrigin) -> "Data":
        training, held_out = held_out_parts(corpus, share)
        return cls(corpus, training, held_out, origin, hold_out_of(training) if held_out is not None else HoldOut())

    @classmethod
    def default(cls, share: float) -> "Data":
        return cls.split(load_sample(), share, Sample())

    @property
    def share(self) -> float:
        """The share of the corpus that is held out."""
        return self.hold_out.share

    def split_as(self, hold_out: HoldOut) -> "Data":
        """Split the corpus as a run did. What the panel was told to measure on stays."""
        training, held_out = split_by(self.corpus, hold_out)
        own = Data(self.corpus, training, held_out, self.origin, HoldOut() if training is self.corpus else hold_out)
        return replace(own, held_out=self.held_out, is_foreign=True, unmeasured=own) if self.is_foreign else own

    def in_order_of(self, names: tuple[str, ...]) -> "Data":
        """The views take single episodes, which have no names, so the dimensions must be in the tokenizer's order."""
        if names not in self._by_order:
            parts = {"corpus": self.corpus, "training": self.training, "held_out": self.held_out}
            ordered = {id(part): episodes_by_name(names, part) for part in parts.values() if has_episodes(part)}
            changed: dict[str, Any] = {
                field: ordered[id(part)] for field, part in parts.items() if ordered.get(id(part), part) is not part
            }
            self._by_order[names] = replace(self, **changed) if changed else self
        return self._by_order[names]

    @cached_property
    def _by_order(self) -> dict[tuple[str, ...], "Data"]:
        return {}

    def unsplit(self) -> "Data":
        return Data(self.corpus, self.corpus, origin=self.origin)

    @property
    def is_given(self) -> bool:
        """Whether the corpus came from a cell, so that the form cannot load it again."""
        return self.origin == Given()

    @cached_property
    def stated_origin(self) -> CorpusOrigin:
        """The origin, in a form that code can state."""
        return origin_of(self.corpus) if self.is_given else self.origin

    def resampled(self, fps: float, kinds: Mapping[str, Any]) -> "Data":
        episodes = episodes_of(self.corpus).resampled(fps, **kinds)
        return Data(episodes, episodes, origin=Resampled(self.stated_origin, fps, kinds))

    def has_corpus_of(self, other: "Data") -> bool:
        if self.corpus is other.corpus:
            return True
        return not self.is_given and self.origin == other.origin

    @property
    def judged(self) -> Corpus:
        """What metrics are measured on."""
        return self.training if self.held_out is None else self.held_out

    @property
    def whole(self) -> Corpus:
        """What examples are taken from."""
        return self.judged if self.is_foreign else self.corpus

    @property
    def judged_name(self) -> str:
        return "whole corpus" if self.held_out is None else "held-out data"

    def judged_text(self, n_chars: int) -> str:
        """Return the start of what metrics are measured on, or nothing if that holds no documents."""
        return self.judged.preview(n_chars) if has_documents(self.judged) else ""

    @cached_property
    def sample(self) -> str | Array:
        """A few lines of text, or the start of an episode."""
        if has_episodes(self.judged):
            return self.judged[0][:_SAMPLE_STEPS]
        return _opening_words(self.judged_text(10 * _SAMPLE_CHARS))


Loaded = Data | Mapping[str, Data]
"""One corpus, or one for each of several robots."""


def each_of(loaded: Loaded) -> Mapping[str, Data]:
    """Return the data by robot. A single corpus has an empty name."""
    return {"": loaded} if isinstance(loaded, Data) else loaded


def training_of(loaded: Loaded) -> Corpus | dict[str, Episodes]:
    if isinstance(loaded, Data):
        return loaded.training
    return {robot: episodes_of(data.training) for robot, data in loaded.items()}


def corpus_of_all(loaded: Loaded) -> Corpus | dict[str, Episodes]:
    if isinstance(loaded, Data):
        return loaded.corpus
    return {robot: episodes_of(data.corpus) for robot, data in loaded.items()}


def held_out_share(loaded: Loaded) -> float:
    return max(data.share for data in each_of(loaded).values())


def robot_of(shared: SharedTokenizer, episodes: Episodes) -> str | None:
    """Return the first robot whose dimensions are named as these are, or else the only one that has as many."""
    names = {robot: list(shared.for_robot(robot).quantizer.names) for robot in shared.robots}
    as_wide = [robot for robot, own in names.items() if len(own) == len(episodes.names)]
    alike = [robot for robot in as_wide if sorted(names[robot]) == sorted(episodes.names)]
    if alike:
        return alike[0]
    return as_wide[0] if len(as_wide) == 1 else None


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
