"""The robots of a run: one, or several that share a vocabulary."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

from workbench.actions.chunks import quantized_chunks
from workbench.actions.episodes import Episodes, episodes_by_name
from workbench.actions.quantizers.base import BaseQuantizer
from workbench.actions.serializer import Serializer
from workbench.actions.sharing import SharedTokenizer, as_recordings
from workbench.actions.tokenizer import ActionTokenizer
from workbench.support.arrays import Array
from workbench.support.checks import one_of, reusable, whole_number
from workbench.support.limits import MAX_VOCAB_SIZE
from workbench.support.messages import collecting_warnings, warn

Fitted = TypeVar("Fitted", bound=BaseQuantizer)

_ALONE = ""  # the name of a robot that shares nothing
_MAPPED_SETTINGS = ("rotations", "binary")  # one robot's value is a mapping too
_ADVICE = re.compile(r"(pass \w+)=(\[[^]]*]|\{[^}]*}|[\w.+-]*\w)")
_SIMILAR_RATES = 1.25


class Fleet(NamedTuple):
    """Both are by robot."""

    recordings: Mapping[str, Episodes]
    quantizers: Mapping[str, BaseQuantizer]

    @property
    def is_shared(self) -> bool:
        return _ALONE not in self.recordings

    @property
    def corpus(self) -> Episodes | dict[str, Episodes]:
        return dict(self.recordings) if self.is_shared else self.recordings[_ALONE]

    @property
    def bins(self) -> tuple[int, ...]:
        return next(iter(self.quantizers.values())).bins

    def check_room(self, name: str, size: int) -> None:
        """Raise if a vocabulary of that size cannot hold the atoms, and name the setting that made so many."""
        n_atoms = sum(self.bins)
        if whole_number(name, size, 0, MAX_VOCAB_SIZE) >= n_atoms:
            return
        robot, quantizer = max(self.quantizers.items(), key=lambda entry: entry[1].grid.n_own_atoms)
        problem = f"{name}={size} is smaller than the alphabet; ask for at least {n_atoms:,}"
        if cause := quantizer.grid.cause_of_atoms():
            problem += f". {cause}" + (f" for the robot {robot!r}" if self.is_shared else "")
        raise ValueError(problem)

    def cells(self) -> list[Array]:
        """Those of each chunk. Warns if any were clipped."""
        chunks = []
        n_clipped = 0
        for name, episodes in self.recordings.items():
            for _, cells, overflows in quantized_chunks(self.quantizers[name], episodes):
                chunks.append(cells)
                n_clipped += int(overflows.sum())
        if n_clipped:
            warn(f"{n_clipped:,} cells of the corpus were clipped to the fitted range")
        return chunks

    def tokenizer(self, serializer: Serializer) -> ActionTokenizer | SharedTokenizer:
        if self.is_shared:
            return SharedTokenizer(self.quantizers, serializer)
        return ActionTokenizer(self.quantizers[_ALONE], serializer)


def one_robot(episodes: Episodes, quantizer: BaseQuantizer) -> Fleet:
    return Fleet({_ALONE: episodes}, {_ALONE: quantizer})


def several_robots(
    corpus: object,
    settings: Mapping[str, Any],
    fit: Callable[..., Fitted],
    share: Callable[[dict[str, Fitted]], Mapping[str, BaseQuantizer]],
) -> Fleet:
    """A setting is the same for all, or a mapping by robot in which those left out have the default."""
    recordings = as_recordings(corpus)
    rates = {name: episodes.fps for name, episodes in recordings.items() if episodes.fps}
    if rates and max(rates.values()) > _SIMILAR_RATES * min(rates.values()):
        listed = ", ".join(f"{name} {fps:g}" for name, fps in rates.items())
        warn(f"the robots' rates differ ({listed} fps), so a step is not one length of time; see Episodes.resampled")
    settings = {name: reusable(value) for name, value in settings.items()}
    quantizers = {}
    for name, episodes in recordings.items():
        with _naming(name):
            quantizers[name] = fit(episodes, **_own_settings(name, settings, recordings))
    return Fleet(recordings, share(quantizers))


def former_robots(tokenizer: ActionTokenizer | SharedTokenizer, corpus: object) -> Fleet:
    """Those of a saved run, with the corpus that it is to go on with."""
    if isinstance(tokenizer, ActionTokenizer):
        return one_robot(episodes_by_name(tokenizer.quantizer.names, corpus), tokenizer.quantizer)
    recordings = as_recordings(corpus)
    if set(recordings) != set(tokenizer.robots):
        raise ValueError(f"the run had the robots {', '.join(tokenizer.robots)}, not {', '.join(recordings)}")
    quantizers = {name: tokenizer.for_robot(name).quantizer for name in tokenizer.robots}
    return Fleet({name: episodes_by_name(own.names, recordings[name]) for name, own in quantizers.items()}, quantizers)


def _own_settings(robot: str, settings: Mapping[str, Any], robots: Mapping[str, object]) -> dict[str, Any]:
    own = {}
    for name, value in settings.items():
        is_by_robot = isinstance(value, Mapping)
        if is_by_robot and name in _MAPPED_SETTINGS:
            is_by_robot = all(each is None or isinstance(each, Mapping) for each in value.values())
        if not is_by_robot:
            own[name] = value
            continue
        for key in value:
            one_of(f"a robot in {name}", key, robots)
        if robot in value:
            own[name] = value[robot]
    return own


@contextmanager
def _naming(robot: str) -> Iterator[None]:
    """Errors and warnings say whose they are."""
    try:
        with collecting_warnings() as messages:
            yield
    except ValueError as error:
        raise ValueError(_for_robot(robot, str(error))) from None
    for message in messages:
        warn(_for_robot(robot, str(message)))


def _for_robot(robot: str, message: str) -> str:
    """Its advice is for this robot alone, since a plain setting would hold for all."""
    own = _ADVICE.sub(lambda advice: f"{advice[1]}={{{robot!r}: {advice[2]}}}", message)
    return f"robot {robot!r}: {own}"
