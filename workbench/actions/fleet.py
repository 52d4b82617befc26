"""The robots of a run with their recordings and quantizers: one robot, or several that share a vocabulary."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self, cast

from workbench.actions.bounded import BoundedQuantizer
from workbench.actions.cells.serializer import Serializer
from workbench.actions.episodes import Episodes, as_episodes, episodes_by_name
from workbench.actions.quantizer import BaseQuantizer
from workbench.actions.sharing import SharedTokenizer, as_recordings
from workbench.actions.tokenizer import ActionTokenizer
from workbench.support.arrays import Array
from workbench.support.checks import reusable, whole_number
from workbench.support.limits import MAX_VOCAB_SIZE
from workbench.support.messages import InputError, Part, Setting, collecting_warnings, parts_of, warn

_ALONE = ""  # the name of a robot that shares nothing
_MAPPED_SETTINGS = ("rotations", "binary")  # For these, one robot's value is a mapping too.
_SIMILAR_RATES = 1.25


class Fleet:
    """Each robot's recording and quantizer, by the robot's name. All the quantizers have the same `bins`."""

    def __init__(self, recordings: dict[str, Episodes], quantizers: Mapping[str, BaseQuantizer]) -> None:
        self.recordings = recordings
        self.quantizers = quantizers
        self.bins = next(iter(quantizers.values())).bins
        self.is_shared = _ALONE not in recordings
        self.corpus = dict(recordings) if self.is_shared else recordings[_ALONE]

    @classmethod
    def fit(cls, kind: type[BaseQuantizer], corpus: object, settings: Mapping[str, Any]) -> Self:
        """Fit a quantizer to one robot's episodes, or one to each recording of a mapping of robots.

        A setting is the same for all robots, or a mapping by robot in which those that are left out have the default.
        """
        if not isinstance(corpus, Mapping):
            episodes = as_episodes(corpus)
            return cls({_ALONE: episodes}, {_ALONE: kind.fit(episodes, **settings)})
        if not issubclass(kind, BoundedQuantizer):
            raise ValueError("FAST takes one robot's episodes; several share a vocabulary in tube, set_bpe or bpe")
        recordings = as_recordings(corpus)
        _warn_of_unlike_rates(recordings)
        settings = {name: reusable(value) for name, value in settings.items()}
        quantizers = []
        for robot, episodes in recordings.items():
            own_settings = _settings_of(robot, settings, recordings)
            with _naming(robot):
                quantizers.append(kind.fit_to_share(episodes, **own_settings))
        return cls(recordings, dict(zip(recordings, kind.share(quantizers), strict=True)))

    @classmethod
    def of_tokenizer(cls, tokenizer: ActionTokenizer | SharedTokenizer, corpus: object) -> Self:
        """Pair the quantizers of a saved run with the corpus that it is to go on with."""
        if isinstance(tokenizer, ActionTokenizer):
            return cls({_ALONE: episodes_by_name(tokenizer.quantizer.names, corpus)}, {_ALONE: tokenizer.quantizer})
        given = as_recordings(corpus)
        if set(given) != set(tokenizer.robots):
            raise ValueError(f"the run had the robots {', '.join(tokenizer.robots)}, not {', '.join(given)}")
        quantizers = {robot: tokenizer.for_robot(robot).quantizer for robot in tokenizer.robots}
        return cls({robot: episodes_by_name(own.names, given[robot]) for robot, own in quantizers.items()}, quantizers)

    def cells(self) -> list[Array]:
        """Quantize every chunk of every recording, and warn if any cell was clipped."""
        chunks = []
        n_clipped = 0
        for robot, episodes in self.recordings.items():
            for _, cells, overflows in self.quantizers[robot].quantize_episodes(episodes):
                chunks.append(cells)
                n_clipped += int(overflows.sum())
        if n_clipped:
            warn(f"{n_clipped:,} cells of the corpus were clipped to the fitted range")
        return chunks

    def tokenizer(self, serializer: Serializer) -> ActionTokenizer | SharedTokenizer:
        if self.is_shared:
            return SharedTokenizer(cast(Mapping[str, BoundedQuantizer], self.quantizers), serializer)
        return ActionTokenizer(self.quantizers[_ALONE], serializer)

    def check_room(self, name: str, size: int) -> None:
        """Raise if the setting `name` is too small a size for the atoms, and name the setting that made so many."""
        n_atoms = sum(self.bins)
        if whole_number(Setting(name), size, 0, MAX_VOCAB_SIZE) >= n_atoms:
            return
        problem: list[Part] = [Setting(name, int(size)), f" is smaller than the alphabet; ask for at least {n_atoms:,}"]
        robot = max(self.quantizers, key=lambda robot: _n_usable_atoms(self.quantizers[robot]))
        if cause := self.quantizers[robot].cause_of_atoms():
            problem += [". ", *cause]
            if self.is_shared:
                problem.append(f" for the robot {robot!r}")
        raise InputError(*problem)


def _n_usable_atoms(quantizer: BaseQuantizer) -> int:
    lowest, highest = quantizer.cell_limits
    return int((highest - lowest + 1).sum())


def _warn_of_unlike_rates(recordings: Mapping[str, Episodes]) -> None:
    rates = {robot: episodes.fps for robot, episodes in recordings.items() if episodes.fps}
    if rates and max(rates.values()) > _SIMILAR_RATES * min(rates.values()):
        listed = ", ".join(f"{robot} {fps:g}" for robot, fps in rates.items())
        warn(
            f"the robots' rates differ ({listed} fps), so a step is not one length of time; see ",
            Setting("resample", in_python="Episodes.resampled"),
        )


def _settings_of(robot: str, settings: Mapping[str, Any], robots: Mapping[str, object]) -> dict[str, Any]:
    """Pick out the settings that hold for one robot."""
    own = {}
    for name, value in settings.items():
        is_by_robot = isinstance(value, Mapping)
        if is_by_robot and name in _MAPPED_SETTINGS:
            is_by_robot = all(each is None or isinstance(each, Mapping) for each in value.values())
        if not is_by_robot:
            own[name] = value
            continue
        for key in value:
            if key not in robots:
                raise InputError("a robot in ", Setting(name), f" is {key!r:.60}; choose one of {', '.join(robots)}")
        if robot in value:
            own[name] = value[robot]
    return own


@contextmanager
def _naming(robot: str) -> Iterator[None]:
    """Make errors and warnings say whose they are. Their advice is for this robot alone, not for all."""

    def own_parts(message: Exception) -> list[Part]:
        parts = [replace(part, robot=robot) if isinstance(part, Setting) else part for part in parts_of(message)]
        return [f"robot {robot!r}: ", *parts]

    try:
        with collecting_warnings() as notices:
            yield
    except ValueError as error:
        raise InputError(*own_parts(error)) from None
    for notice in notices:
        warn(*own_parts(notice))
