"""What the reader of a format is asked for and what it returns, and how columns become an array of actions."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from workbench.files.column_names import bare, listed
from workbench.files.stored_arrays import StoredArray
from workbench.support.arrays import Array
from workbench.support.limits import MAX_DIMENSIONS
from workbench.support.messages import InputError, Setting, warn

Place = Path | str
"""A file, or a part of one, as a message names it."""

CUTS = ("breaks", "files", "columns")
"""The values of `cut_at`."""

STEPS_FIRST = "steps,dimensions"
STEPS_LAST = "dimensions,steps"
EPISODES_FIRST = "episodes,steps,dimensions"
AXES = (STEPS_FIRST, STEPS_LAST, EPISODES_FIRST)
"""The values of `axes`."""

N_ARMS = 2

# Messages point to these two keywords wherever names alone do not settle a reading.
COLUMN = Setting("column", ...)
EPISODE_COLUMN = Setting("episode_column", ...)


class Request(NamedTuple):
    """The arguments of `load_actions` that say how to read a file."""

    column: str | Sequence[str] | None = None
    episode_columns: Sequence[str] = ()
    encoding: str = "utf-8"
    cut_at: str | None = None
    axes: str | None = None
    header: bool | None = None
    allow_incomplete: bool = False
    names: Sequence[str] | None = None
    may_be_sharded: bool = False  # whether an episode may go on in another file

    def warn_of_own_episodes(self, place: Place) -> None:
        """Tell the caller that this file needs no episode column, although others in the same call may."""
        if self.episode_columns:
            columns = self.episode_columns[0] if len(self.episode_columns) == 1 else self.episode_columns
            warn(f"{place} has episodes of its own, so ", Setting("episode_column", columns), " was not used")

    def refuse_incomplete(self, problem: str) -> None:
        """Refuse a recording that lacks episodes or steps, unless the caller allows that."""
        if not self.allow_incomplete:
            raise InputError(f"{problem}. To read what is there, pass ", Setting("allow_incomplete", True))


class Count(NamedTuple):
    """The values that a step counter or a clock takes in one episode."""

    first: float
    last: float
    usual_step: float | None  # None if it never rises in this file
    uneven: Array | None = None  # [steps], all values of a step counter that does not go up by one


@dataclass(slots=True)
class Episode:
    """An episode, or as much of one as a single file has.

    The fields from `session` on are what the other columns of a table say of it. They are set only if another file
    may hold the rest of it.
    """

    actions: Array  # [steps, dimensions]
    task: str | None = None
    origin: str = ""  # the name of the file in which it starts
    session: tuple[str, ...] | None = None  # the values of columns such as `env_id`
    number: str | None = None  # the value of the episode column
    steps: Count | None = None
    times: Count | None = None
    is_flagged_first: bool = False
    is_flagged_last: bool | None = None  # None if no flags part its file's episodes


class Recording(NamedTuple):
    """The contents of one file or dataset. What it does not state is None."""

    episodes: list[Episode]
    names: list[str] | None = None  # one for each dimension
    fps: float | None = None
    robot: str | None = None
    is_by_step: bool = False  # whether the file itself shows that its rows are steps


def arranged(place: Place, name: str, array: StoredArray, axes: str | None, *, is_by_step: bool) -> StoredArray:
    """Return an array as `[steps]`, `[steps, dimensions]` or `[episodes, steps, dimensions]`.

    It `is_by_step` if it lies where a row is usually a step: in a table, in an episode's group or beside episode ends.
    """
    shape = array.shape
    if len(shape) < 2:
        return array
    if axes == STEPS_LAST:
        return StoredArray((*shape[:-2], shape[-1], shape[-2]), array.dtype, lambda: array.read().swapaxes(-1, -2))
    if axes == EPISODES_FIRST:
        return _reshaped(array, (*shape[:2], math.prod(shape[2:])))
    if not is_by_step or len(shape) == 2:
        return array
    n_vectors = math.prod(shape[1:-1])  # A step may have one for each arm. More may be the steps of a chunk.
    if axes is None and n_vectors > N_ARMS:
        raise InputError(
            f"{place}: each row of {name!r} has the shape {shape[1:]}. If a row is a chunk or an episode, pass ",
            Setting("axes", EPISODES_FIRST),
            f"; if it is one step of {math.prod(shape[1:]):,} dimensions, ",
            Setting("axes", STEPS_FIRST),
        )
    return _reshaped(array, (shape[0], math.prod(shape[1:])))


def _reshaped(array: StoredArray, shape: tuple[int, ...]) -> StoredArray:
    return StoredArray(shape, array.dtype, lambda: array.read().reshape(shape))


def check_columns(place: Place, columns: Mapping[str, StoredArray]) -> None:
    """Refuse, by their shapes and types alone, columns that cannot be joined as actions."""
    leading_shapes = set()
    n_dims = 0
    for name, (shape, dtype, _) in columns.items():
        if dtype.kind not in "fiub" or not 1 <= len(shape) <= 3:
            raise ValueError(f"{place}: {name!r} holds {dtype!s:.80} in the shape {shape}, not numbers by step")
        leading_shapes.add(shape[:-1] or shape)
        n_dims += shape[-1] if len(shape) > 1 else 1
    if len(leading_shapes) > 1:
        raise ValueError(f"{place}: the columns {listed(list(columns))} differ in their number of steps")
    if n_dims > MAX_DIMENSIONS:
        raise InputError(
            f"{place}: the number of dimensions is {n_dims:,}, and the limit is {MAX_DIMENSIONS:,}; "
            "if each column is a step, pass ",
            Setting("axes", STEPS_LAST),
        )


def side_by_side(place: Place, columns: Mapping[str, StoredArray]) -> tuple[Array, list[str] | None]:
    """Read columns and join them along their last axis. Return the dimensions' names too, if the columns give any."""
    check_columns(place, columns)
    arrays = []
    names = []
    for name, column in columns.items():
        if len(column.shape) == 1:
            arrays.append(column.read()[:, None])
            names.append(bare(name))
        else:
            arrays.append(column.read())
            names += [f"{name}[{at}]" for at in range(column.shape[-1])]
    if len(arrays) > 1:
        return np.concatenate(arrays, axis=-1), names
    return arrays[0], names if len(names) == 1 else None  # One wide column says nothing of its dimensions.
