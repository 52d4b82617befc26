"""The robots of a run with their recordings and quantizers: one robot, or several that share a vocabulary."""

from collections.abc import Mapping
from typing import Any, Generic, TypeVar, cast

import numpy as np

from workbench.actions.bounded import BoundedQuantizer
from workbench.actions.cells.serializer import Serializer
from workbench.actions.episodes import Episodes, as_episodes, episodes_by_name, overlap_within
from workbench.actions.quantizer import BaseQuantizer
from workbench.actions.sharing import SharedTokenizer, as_recordings
from workbench.actions.tokenizer import ActionTokenizer
from workbench.support.arrays import Array
from workbench.support.checks import reusable
from workbench.support.messages import InputError, Part, Setting, naming_robot, warn

_ALONE = ""  # the name of a robot that shares nothing
_MAPPED_SETTINGS = ("rotations", "binary")  # For these, one robot's value is a mapping too.
_SIMILAR_RATES = 1.25
_OVERLAPPING_VALUES = 1 << 20  # More overlap than gives this many values takes time, and saves hardly a token.

_Quantizer = TypeVar("_Quantizer", bound=BaseQuantizer)


class Fleet(Generic[_Quantizer]):
    """Each robot's recording and quantizer, by the robot's name. All the quantizers have the same `bins`.

    `overlap` is the number of chunks in `cells` that share a step. A policy's chunks start at any step,
    so a small recording has more to teach than its consecutive chunks hold. It is the same for all robots.
    """

    def __init__(
        self, recordings: dict[str, Episodes], quantizers: Mapping[str, _Quantizer], overlap: int | None = None
    ) -> None:
        self.recordings = recordings
        self.quantizers = quantizers
        horizons = [quantizer.horizon for quantizer in quantizers.values()]
        self.overlap = overlap or overlap_within(_OVERLAPPING_VALUES, recordings.values(), horizons)
        self.first = next(iter(quantizers.values()))
        self.is_shared = _ALONE not in recordings
        self.corpus = dict(recordings) if self.is_shared else recordings[_ALONE]

    @staticmethod
    def fit(kind: type[BaseQuantizer], corpus: object, settings: Mapping[str, Any]) -> "Fleet[Any]":
        """Fit a quantizer to one robot's episodes, or one to each recording of a mapping of robots.

        A setting is the same for all robots, or a mapping by robot in which those that are left out have the default.
        """
        if not isinstance(corpus, Mapping):
            episodes = as_episodes(corpus)
            return Fleet({_ALONE: episodes}, {_ALONE: kind.fit(episodes, **settings)})
        if not issubclass(kind, BoundedQuantizer):
            raise ValueError("FAST takes one robot's episodes; several share a vocabulary in tube, set_bpe or bpe")
        recordings = as_recordings(corpus)
        _warn_of_unlike_rates(recordings)
        settings = {name: reusable(value) for name, value in settings.items()}
        fitted = {}
        for robot, episodes in recordings.items():
            own_settings = _settings_of(robot, settings, recordings)
            with naming_robot(robot):
                fitted[robot] = kind.fit_to_share(episodes, **own_settings)
        return Fleet(recordings, {robot: own.with_atoms_of([*fitted.values()]) for robot, own in fitted.items()})

    @staticmethod
    def of_tokenizer(tokenizer: ActionTokenizer | SharedTokenizer, corpus: object, overlap: int) -> "Fleet[Any]":
        """Pair the quantizers and the overlap of a saved run with the corpus that it is to go on with."""
        if isinstance(tokenizer, ActionTokenizer):
            episodes = episodes_by_name(tokenizer.quantizer.names, corpus)
            return Fleet({_ALONE: episodes}, {_ALONE: tokenizer.quantizer}, overlap)
        given = as_recordings(corpus)
        if set(given) != set(tokenizer.robots):
            raise ValueError(f"the run had the robots {', '.join(tokenizer.robots)}, not {', '.join(given)}")
        quantizers = {robot: tokenizer.for_robot(robot).quantizer for robot in tokenizer.robots}
        recordings = {robot: episodes_by_name(own.names, given[robot]) for robot, own in quantizers.items()}
        return Fleet(recordings, quantizers, overlap)

    def cells(self) -> list[Array]:
        """Quantize every chunk of every recording, and warn if any cell was clipped."""
        chunks = []
        n_clipped = 0
        for robot, episodes in self.recordings.items():
            for _, cells, overflows in self.quantizers[robot].quantize_episodes(episodes, self.overlap):
                chunks.append(cells)
                n_clipped += int(np.count_nonzero(overflows))
        if n_clipped:
            warn(f"{n_clipped:,} cells of the corpus were clipped to the fitted range")
        return chunks

    def tokenizer(self, serializer: Serializer) -> ActionTokenizer | SharedTokenizer:
        if self.is_shared:
            return SharedTokenizer(cast(Mapping[str, BoundedQuantizer], self.quantizers), serializer)
        return ActionTokenizer(self.first, serializer)

    def cause_of_atoms(self) -> tuple[Part, ...]:
        """Return a further sentence that names the setting which made the atoms so many, or no parts if none did."""
        robot = max(self.quantizers, key=lambda robot: _n_usable_atoms(self.quantizers[robot]))
        cause = self.quantizers[robot].cause_of_atoms()
        return (". ", *cause, f" for the robot {robot!r}" if self.is_shared else "") if cause else ()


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
