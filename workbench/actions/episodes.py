"""Recorded actions in memory."""

import html
import random
from collections.abc import Iterable, Iterator, Sequence
from numbers import Real
from typing import Any, NamedTuple, overload

import numpy as np

from workbench.support.checks import MAX_DIMENSIONS, MAX_HORIZON, Array, frozen, whole_number


def checked_actions(actions: Any, place: str) -> Array:
    """A float64 copy `[steps, dimensions]` that holds only finite numbers."""
    try:
        values = np.asarray(actions)
    except ValueError:
        raise ValueError(f"{place}: its steps differ in width") from None
    if values.dtype.kind not in "fiub" or values.ndim != 2 or values.size == 0:
        raise ValueError(
            f"{place} holds {values.dtype} in the shape {values.shape}; expected numbers as [steps, dimensions]"
        )
    whole_number(f"{place}: the number of dimensions", values.shape[1], 1, MAX_DIMENSIONS)
    values = np.array(values, np.float64, order="C")
    if not np.isfinite(values).all():
        step, dim = np.argwhere(~np.isfinite(values))[0]
        raise ValueError(f"{place}, step {step}, dimension {dim}: {values[step, dim]} is not a finite number")
    return values


def positive(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise ValueError(f"{name} is {value!r:.60}; it must be a number above 0")
    return float(value)


class Chunk(NamedTuple):
    """`actions` follow `start`. Those from `n_steps` on repeat the episode's last, to fill the horizon."""

    actions: Array
    start: Array
    n_steps: int


class Episodes(Sequence[Array]):
    """Float arrays `[steps, dimensions]`, with `fps` (or None) and the dimensions' `names`. Made by `load_actions`."""

    def __init__(
        self,
        arrays: Iterable[Any],
        fps: float | None = None,
        names: Sequence[str] | None = None,
        groups: Sequence[str] | None = None,
        origins: Sequence[str] | None = None,
    ) -> None:
        def place(number: int) -> str:
            return f"episode {number}" + (f" ({origins[number]})" if origins else "")

        self._arrays = [frozen(checked_actions(array, place(number))) for number, array in enumerate(arrays)]
        if not self._arrays:
            raise ValueError("the corpus is empty: there are no episodes")
        width = self._arrays[0].shape[1]
        for number, array in enumerate(self._arrays):
            if array.shape[1] != width:
                raise ValueError(
                    f"{place(0)} has {width} dimensions, but {place(number)} has {array.shape[1]}; load them apart. "
                    "To share a vocabulary, quantize each and give the trainer -1 in absent dimensions"
                )
        if names is not None and len(names) != width:
            raise ValueError(f"there are {len(names)} names for {width} dimensions")
        self.fps = None if fps is None else positive("fps", fps)
        self.names = [f"d{dim}" for dim in range(width)] if names is None else list(map(str, names))
        self._groups = list(groups or ["episodes"] * len(self))

    def __len__(self) -> int:
        return len(self._arrays)

    @overload
    def __getitem__(self, index: int) -> Array: ...
    @overload
    def __getitem__(self, index: slice) -> "Episodes": ...
    def __getitem__(self, index: int | slice) -> "Array | Episodes":
        return self._select(range(len(self))[index]) if isinstance(index, slice) else self._arrays[index]

    @property
    def groups(self) -> dict[str, "Episodes"]:
        """The episodes by task, or else by file."""
        numbers: dict[str, list[int]] = {}
        for number, group in enumerate(self._groups):
            numbers.setdefault(group, []).append(number)
        return {group: self._select(members) for group, members in numbers.items()}

    @property
    def _usual_horizon(self) -> int:
        """One second, or 16 steps where the rate is unknown."""
        return max(round(self.fps or 16), 1)

    def hold_out(self, share: float = 0.1, *, seed: int = 0) -> tuple["Episodes", "Episodes"]:
        """Split by episode into (training, held-out), each with at least one."""
        if not 0 < share < 1:
            raise ValueError(f"the held-out share is {share}; it must be above 0 and below 1")
        if len(self) < 2:
            raise ValueError("a single episode cannot be split; use a held-out share of 0")
        generator = random.Random(seed)
        shuffled = sorted(range(len(self)), key=lambda _: generator.random())
        n_held = min(max(round(share * len(self)), 1), len(self) - 1)
        return self._select(sorted(shuffled[n_held:])), self._select(sorted(shuffled[:n_held]))

    def chunks(self, horizon: int | None) -> Iterator[Chunk]:
        """Consecutive chunks, or whole episodes. Each starts from the action before it, or from its own first."""
        for episode in self._arrays:
            size = len(episode) if horizon is None else whole_number("horizon", horizon, 1, MAX_HORIZON)
            for first in range(0, len(episode), size):
                actions = episode[first : first + size]
                padded = (
                    actions if len(actions) == size else np.pad(actions, ((0, size - len(actions)), (0, 0)), "edge")
                )
                yield Chunk(padded, episode[max(first - 1, 0)], len(actions))

    def summary(self) -> dict[str, int]:
        lengths = list(map(len, self._arrays))
        counts = {"episodes": len(self), "groups": len(set(self._groups)), "steps": sum(lengths)}
        return {**counts, "dimensions": len(self.names), "shortest": min(lengths), "longest": max(lengths)}

    def __repr__(self) -> str:
        rate = f" at {self.fps:g} fps" if self.fps else ""
        names = ", ".join(self.names[:40]) + ", …" * (len(self.names) > 40)
        return f"<Episodes: {len(self):,} episodes, {self.summary()['steps']:,} steps{rate}, of {names}>"

    def _repr_html_(self) -> str:
        return f"<code>{html.escape(repr(self)[1:-1])}</code>"

    def _select(self, numbers: Sequence[int]) -> "Episodes":
        return Episodes(
            [self._arrays[at] for at in numbers], self.fps, self.names, [self._groups[at] for at in numbers]
        )


def as_episodes(episodes: Any) -> Episodes:
    if isinstance(episodes, Episodes):
        return episodes
    if hasattr(episodes, "keys"):
        raise TypeError(f"expected arrays, not a {type(episodes).__name__}; pass the values of its action columns")
    if isinstance(episodes, str) or not hasattr(episodes, "__iter__"):
        raise TypeError(f"expected episodes, not {episodes!r:.60}; load_actions reads files")
    arrays = list(episodes)
    return Episodes([arrays] if arrays and _is_step(arrays[0]) else arrays)


def _is_step(item: Any) -> bool:
    return not hasattr(item, "__len__") or (len(item) > 0 and np.ndim(next(iter(item))) == 0 and np.ndim(item) == 1)
