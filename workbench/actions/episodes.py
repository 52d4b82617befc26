"""Recorded actions in memory."""

import html
import random
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, count
from typing import Any, ClassVar, Literal, NamedTuple, cast, overload

import numpy as np
from numpy.typing import ArrayLike

import workbench
from workbench.actions.checks import (
    as_array,
    asked_bounds,
    by_name,
    checked_actions,
    checked_fps,
    checked_names,
    names_of,
    positions_of,
    positive,
)
from workbench.actions.repeats import find_repeats
from workbench.actions.robot.bounds import has_two_values
from workbench.actions.robot.declaring import Dims, Kinds, Rotations, Thresholds, declare
from workbench.actions.robot.robot import resample
from workbench.actions.robot.undeclared import refuse_undeclared_jumps, warn_of_undeclared
from workbench.core.run import HoldOut
from workbench.files.stored_arrays import refuse_steps_as_columns
from workbench.support.arrays import Array, frozen
from workbench.support.checks import as_plain, one_of, whole_number
from workbench.support.limits import MAX_HORIZON, MAX_TRAINING_ATOMS
from workbench.support.messages import SEVERAL_ROBOTS, InputError, Setting

_MAX_SHOWN_NAMES = 40
_HORIZON_WITHOUT_RATE = 16
_LONGEST_CHUNK = 256  # Anything of more steps is an episode.


class Chunk(NamedTuple):
    """Some steps of an episode, and the action `start` that they follow.

    The `actions` from `n_steps` on repeat the episode's last, to fill the horizon.
    """

    actions: Array
    start: Array
    n_steps: int


class Episodes(Sequence[Array]):
    """Float arrays `[steps, dimensions]`, with `fps` (or None) and the dimensions' `names`. Made by `load_actions`.

    An index gives one episode, and a slice gives `Episodes`.

    >>> episodes = wb.load_actions([np.zeros((5, 2)), np.ones((3, 2))], fps=10, names=["x", "y"])
    >>> episodes
    <Episodes: 2 episodes, 8 steps at 10 fps, of x, y>
    >>> episodes[1].shape
    (3, 2)
    """

    domain: ClassVar[Literal["actions"]] = "actions"
    held_out_by = HoldOut()  # the call that made it, if it is a training part; a run stores it

    def __init__(
        self,
        arrays: Iterable[ArrayLike],
        fps: float | None = None,
        names: Sequence[str] | None = None,
        groups: Sequence[str] | None = None,
        origins: Sequence[str] | None = None,
    ) -> None:
        arrays = list(arrays)
        stated = next(filter(None, map(names_of, arrays)), None)  # A table names its columns.
        self._arrays = _checked_episodes(arrays, stated, origins)
        self.names = checked_names(stated if names is None else names, self._arrays[0].shape[1])
        self.fps = checked_fps(fps)
        self._groups = _checked_groups(groups, len(self))

    def __len__(self) -> int:
        return len(self._arrays)

    @overload
    def __getitem__(self, index: int) -> Array: ...
    @overload
    def __getitem__(self, index: slice) -> "Episodes": ...
    def __getitem__(self, index: int | slice) -> "Array | Episodes":
        if isinstance(index, slice):
            return self._select(range(len(self))[index])
        return self._arrays[index]

    def __contains__(self, value: Any) -> bool:
        return any(np.array_equal(episode, value) for episode in self._arrays)

    def count(self, value: ArrayLike) -> int:
        """How many episodes equal this array.

        >>> wb.load_actions([[[0.0], [1.0]], [[0.0], [1.0]], [[2.0], [1.0]]]).count([[0.0], [1.0]])
        2
        """
        return sum(np.array_equal(episode, value) for episode in self._arrays)

    def index(self, value: ArrayLike, start: int = 0, stop: int = sys.maxsize) -> int:
        """The number of the first episode that equals this array.

        >>> episodes = wb.load_actions([np.zeros((5, 2)), np.ones((3, 2))])
        >>> episodes.index(episodes[1])
        1
        """
        for number in range(len(self))[start:stop]:
            if np.array_equal(self._arrays[number], value):
                return number
        raise ValueError("that array is none of these episodes")

    @property
    def groups(self) -> dict[str, "Episodes"]:
        """The episodes by task, or else by file."""
        numbers: dict[str, list[int]] = {}
        for number, group in enumerate(self._groups):
            numbers.setdefault(group, []).append(number)
        return {group: self._select(members) for group, members in numbers.items()}

    def hold_out(
        self, share: float = 0.1, *, seed: int = 0, keep_repeats: bool = False
    ) -> tuple["Episodes", "Episodes"]:
        """Split by episode into (training, held-out), each with at least one. A seed always gives the same split.

        What is held out is new: an episode that repeats one of the training part is in neither. Overlapping chunks
        are refused, so split their episodes instead. `keep_repeats=True` skips both checks and gives the same
        training part, which serves to resume a run but not to measure one.

        >>> training, held_out = wb.load_actions(np.zeros((10, 5, 2))).hold_out(0.2)
        >>> len(training), len(held_out)
        (8, 2)
        """
        if not 0 < share < 1:
            raise ValueError(f"the held-out share is {share}; it must be above 0 and below 1")
        if len(self) < 2:
            raise ValueError("a single episode cannot be split; use a held-out share of 0")
        seed = cast(int, as_plain(seed))
        generator = random.Random(seed)
        shuffled = sorted(range(len(self)), key=lambda _: generator.random())
        n_held = min(max(round(share * len(self)), 1), len(self) - 1)
        training = sorted(shuffled[n_held:])
        held_out = sorted(shuffled[:n_held])
        if not keep_repeats:
            held_out = self._new_among(held_out, training)
        training_part = self._select(training)
        training_part.held_out_by = HoldOut.of(share, seed, keep_repeats=keep_repeats)
        return training_part, self._select(held_out)

    def chunks(self, horizon: int | None, overlap: int = 1) -> Iterator[Chunk]:
        """Consecutive chunks of `horizon` steps, or whole episodes for None, each as (actions, start, n_steps).

        `start` is the action before the chunk, or an episode's first. The last chunk of an
        episode is filled up with its last action, and `n_steps` counts the real ones.
        `overlap` is the number of chunks that share a step. At `horizon`, one starts at every step.

        >>> first, last = wb.load_actions([[[1.0], [2.0], [3.0]]]).chunks(2)
        >>> last.actions.tolist(), last.start.tolist(), last.n_steps
        ([[3.0], [3.0]], [2.0], 1)
        >>> [chunk.actions.tolist() for chunk in wb.load_actions([[[1.0], [2.0], [3.0]]]).chunks(2, overlap=2)]
        [[[1.0], [2.0]], [[2.0], [3.0]]]
        """
        if horizon is not None:
            horizon = whole_number(Setting("horizon"), horizon, 1, MAX_HORIZON)
        overlap = whole_number("overlap", overlap, 1, horizon or 1)
        for episode in self._arrays:
            size = horizon or len(episode)
            for number in count():
                first = number * size // overlap
                actions = episode[first : first + size]
                start = episode[max(first - 1, 0)]
                yield Chunk(_padded(actions, size), start, len(actions))
                if first + size >= len(episode):
                    break

    def resampled(
        self,
        fps: float,
        *,
        angles: Dims = None,
        rotations: Rotations = None,
        deltas: Dims = None,
        binary: Thresholds = None,
        max_error: ArrayLike | Sequence[float | None] | None = None,
    ) -> "Episodes":
        """The same motion at another rate. The kinds of dimension are declared as for `Quantizer.fit`.

        Values are interpolated, and angles and rotations the short way round. Deltas keep their sum. A dimension
        that is binary, or has only two values, keeps its latest. Nothing is smoothed first.
        `max_error` only says how noisy a binary dimension may be.

        It refuses to interpolate across what looks like a wrap or a flip of sign while `angles` or `rotations` is
        None. To have such jumps taken as plain numbers, pass `angles=[]` or `rotations={}`.

        >>> episodes = wb.load_actions([[[0.0, 1.0], [1.0, 1.0], [2.0, 1.0], [3.0, 1.0]]], fps=30)
        >>> episodes.resampled(fps=15, deltas=[1])[0].tolist()
        [[0.0, 2.0], [2.0, 2.0]]
        """
        if self.fps is None:
            raise InputError("these episodes have no rate to start from; load them with ", Setting("fps", ...))
        stride = self.fps / positive(Setting("fps"), fps)
        values = np.concatenate(self._arrays)
        if values.size / stride > MAX_TRAINING_ATOMS:
            raise ValueError(f"a rate of {fps:g} would give more than {MAX_TRAINING_ATOMS:,} values")
        kinds = Kinds(angles=angles, rotations=rotations, deltas=deltas, binary=binary)
        robot = declare(values, self.names, kinds, asked_bounds(max_error, self.names))
        unstated = [name for name, stated in kinds.items() if stated is None]
        if unstated and not stride.is_integer():
            refuse_undeclared_jumps(robot, self._arrays, values, unstated)
        warn_of_undeclared(robot, self._arrays, values)
        held_dims = np.flatnonzero(has_two_values(values) & robot.is_value)
        arrays = [resample(robot, episode, stride, held_dims) for episode in self._arrays]
        return _made_from(self, arrays, fps, self.names)

    def with_dimensions(self, names: Iterable[str]) -> "Episodes":
        """The same episodes with only these dimensions, in this order.

        >>> wb.load_sample("actions").with_dimensions(["x", "y", "gripper"])[0].shape[1]
        3
        """
        wanted = [one_of("the dimension", name, self.names) for name in ([names] if isinstance(names, str) else names)]
        if repeated := [name for name in wanted if wanted.count(name) > 1 or self.names.count(name) > 1]:
            raise ValueError(f"the dimension {repeated[0]!r} is named twice; load the recording with names= of its own")
        return _with_columns(self, [self.names.index(name) for name in wanted])

    def summary(self) -> dict[str, int]:
        """How much there is. The shortest and longest episodes are in steps.

        >>> wb.load_actions([np.zeros((5, 2)), np.ones((3, 2))]).summary()
        {'episodes': 2, 'groups': 1, 'steps': 8, 'dimensions': 2, 'shortest': 3, 'longest': 5}
        """
        lengths = [len(episode) for episode in self._arrays]
        return {
            "episodes": len(self),
            "groups": len(set(self._groups)),
            "steps": sum(lengths),
            "dimensions": len(self.names),
            "shortest": min(lengths),
            "longest": max(lengths),
        }

    def __repr__(self) -> str:
        n_steps = self.summary()["steps"]
        rate = f" at {self.fps:g} fps" if self.fps else ""
        names = ", ".join(self.names[:_MAX_SHOWN_NAMES])
        if len(self.names) > _MAX_SHOWN_NAMES:
            names += ", …"
        how_many = "1 episode" if len(self) == 1 else f"{len(self):,} episodes"
        return f"<Episodes: {how_many}, {n_steps:,} steps{rate}, of {names}>"

    def __reduce__(self) -> tuple[object, ...]:
        arguments = ("Episodes", self._arrays, self.fps, self.names, self._groups)
        return workbench.unpickle, arguments, {"held_out_by": self.held_out_by}

    def _repr_html_(self) -> str:
        return f"<code>{html.escape(repr(self)[1:-1])}</code>"

    def _new_among(self, held_out: list[int], training: list[int]) -> list[int]:
        """Return the held-out episodes that repeat no training episode.

        Overlapping chunks are refused, since the few that repeat nothing would be no fair sample.
        """
        episodes = [self._arrays[number] for number in held_out]
        is_copy, overlaps = find_repeats(episodes, [self._arrays[number] for number in training])
        is_new = ~(is_copy | overlaps)
        n_new = sum(np.ptp(own, axis=0).any() for own in compress(episodes, is_new))  # A still one is no evidence.
        unmeasured = (
            ", or hold nothing out, as a report and the panel do with ",
            Setting("held_out", 0),
            ". To resume a run, call hold_out(keep_repeats=True)",
        )
        if overlaps.sum() > n_new:
            raise InputError(
                f"these are overlapping chunks: {overlaps.sum():,} of the {len(episodes):,} that would be held out "
                "share steps with the training part. Split the episodes before you cut them into chunks",
                *unmeasured,
            )
        if is_copy.any() and not n_new:
            raise InputError(
                "every episode that would be held out has a copy in the training part. Drop the copies", *unmeasured
            )
        return list(compress(held_out, is_new))

    def _select(self, numbers: Sequence[int]) -> "Episodes":
        arrays = [self._arrays[number] for number in numbers]
        groups = [self._groups[number] for number in numbers]
        return Episodes(arrays, self.fps, self.names, groups)


def _checked_episodes(
    arrays: Iterable[ArrayLike], names: Sequence[str] | None, origins: Sequence[str] | None
) -> list[Array]:
    def place(number: int) -> str:
        return f"episode {number} ({origins[number]})" if origins else f"episode {number}"

    if names:
        arrays = [by_name(names, array, place(number)) for number, array in enumerate(arrays)]
    episodes = [frozen(checked_actions(array, place(number))) for number, array in enumerate(arrays)]
    if not episodes:
        raise ValueError("the corpus is empty: there are no episodes")
    width = episodes[0].shape[1]
    for number, episode in enumerate(episodes):
        if episode.shape[1] != width:
            raise InputError(
                f"{place(0)} has {width} dimensions, but {place(number)} has {episode.shape[1]}; load them apart. "
                "To share a vocabulary, pass them as ",
                SEVERAL_ROBOTS,
            )
    return episodes


def _checked_groups(groups: Sequence[str] | None, n_episodes: int) -> list[str]:
    if groups is None or len(groups) == 0:
        return ["episodes"] * n_episodes
    if isinstance(groups, str) or len(groups) != n_episodes:
        raise ValueError(f"groups must list a name for each of the {n_episodes:,} episodes, not {groups!r:.60}")
    return list(groups)


def _padded(actions: Array, n_steps: int) -> Array:
    if len(actions) == n_steps:
        return actions
    return np.pad(actions, ((0, n_steps - len(actions)), (0, 0)), "edge")


def group_names(episodes: Episodes) -> list[str]:
    """Return the name of each episode's group."""
    return list(episodes._groups)  # noqa: SLF001


def episodes_by_name(own: Sequence[str], episodes: object) -> Episodes:
    """Return the episodes with their dimensions in the order of the names `own`."""
    recorded = as_episodes(episodes)
    positions = positions_of(own, recorded.names, "the recording")
    return recorded if positions is None else _with_columns(recorded, positions)


def _with_columns(episodes: Episodes, positions: Sequence[int]) -> Episodes:
    names = [episodes.names[at] for at in positions]
    return _made_from(episodes, [episode[:, positions] for episode in episodes], episodes.fps, names)


def _made_from(episodes: Episodes, arrays: list[Array], fps: float | None, names: Sequence[str]) -> Episodes:
    """Return the same episodes in another form. They keep their groups, and the split that chose them."""
    made = Episodes(arrays, fps, names, group_names(episodes))
    made.held_out_by = episodes.held_out_by
    return made


def overlap_within(n_values: int, recordings: Iterable[Episodes], horizons: Iterable[int | None]) -> int:
    """Return the greatest overlap at which the chunks of these recordings hold about that many values, or else 1."""
    n_recorded = sum(episode.size for episodes in recordings for episode in episodes)
    return min(max(n_values // n_recorded, 1), *(horizon or 1 for horizon in horizons))


def common_length(episodes: Episodes) -> int | None:
    """Return the length of the episodes if they may be a data loader's chunks: short, all alike and without a rate."""
    length, *others = set(map(len, episodes))
    return None if others or length > _LONGEST_CHUNK or episodes.fps else length


def usual_horizon(episodes: Episodes) -> int:
    """Return the steps in one second, or 16 where the rate is unknown."""
    return max(round(episodes.fps or _HORIZON_WITHOUT_RATE), 1)


def as_episodes(episodes: object) -> Episodes:
    """Accept `Episodes`, several arrays `[steps, dimensions]`, or one such array."""
    if isinstance(episodes, Episodes):
        return episodes
    if hasattr(episodes, "keys"):
        raise TypeError(f"expected arrays, not a {type(episodes).__name__}; pass the values of its action columns")
    if isinstance(episodes, str) or not isinstance(episodes, Iterable):
        raise TypeError(f"expected episodes, not {episodes!r:.60}; load_actions reads files")
    items = list(episodes)
    recorded = Episodes([items] if items and _is_step(items[0]) else items)
    refuse_steps_as_columns("the arrays", [episode.shape for episode in recorded])
    return recorded


def _is_step(item: Sequence[ArrayLike]) -> bool:
    """Tell a step from an episode. A bare number counts as a step, which `Episodes` then refuses by its shape."""
    if not hasattr(item, "__len__"):
        return True
    return len(item) > 0 and np.ndim(next(iter(item))) == 0 and as_array(item).ndim == 1
