"""What a reader is asked and what it returns, and putting the latter together from columns."""

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from workbench.files.column_names import bare, listed
from workbench.files.stored_arrays import StoredArray
from workbench.support.arrays import Array
from workbench.support.limits import MAX_DIMENSIONS, MAX_TRAINING_ATOMS
from workbench.support.messages import warn

Place = Path | str
"""A file, or a part of one, as a message names it."""


class Request(NamedTuple):
    """The arguments of `load_actions` that say how to read a file."""

    column: str | Sequence[str] | None = None
    episode_columns: Sequence[str] = ()
    encoding: str = "utf-8"
    cut_at: str | None = None
    axes: str | None = None
    header: bool | None = None
    allow_incomplete: bool = False
    is_renamed: bool = False  # whether the caller gives the dimensions' names
    may_be_sharded: bool = False  # whether an episode may go on in another file
    is_former: bool = False  # to cut by the episodes' numbers alone, as the first release did

    def warn_of_own_episodes(self, place: Place) -> None:
        """Tell the caller that this file needs no episode column, although others in the same call may."""
        if self.episode_columns:
            warn(f"{place} has episodes of its own, so episode_column={listed(self.episode_columns)} was not used")

    def refuse_incomplete(self, problem: str) -> None:
        if not self.allow_incomplete:
            raise ValueError(f"{problem}. To read what is there, pass allow_incomplete=True")


class Count(NamedTuple):
    """The values that a step counter or a clock takes in one episode."""

    first: float
    last: float
    usual_step: float | None  # None if it never rises in this file


class Piece(NamedTuple):
    """What a table's other columns say of one episode. Another file may hold the rest of it."""

    number: str | None  # the value of the episode column
    session: tuple[str, ...]  # the values of columns such as `env_id`
    steps: Count | None
    times: Count | None
    uneven_steps: Array | None  # [steps], all values of the step counter, if it does not go up by one
    is_flagged_first: bool
    is_flagged_last: bool | None  # None if no flags part the episodes


class Recording(NamedTuple):
    """One file or dataset. What it does not state is None."""

    episodes: list[Array]  # each [steps, dimensions]
    names: list[str] | None = None  # one per dimension
    fps: float | None = None
    tasks: list[str] | None = None  # one per episode
    robot: str | None = None
    pieces: list[Piece] | None = None  # one per episode, if the file could be a shard
    is_by_step: bool = False  # whether the file itself shows that its rows are steps


def check_columns(place: Place, columns: Mapping[str, StoredArray] | Mapping[str, Array]) -> None:
    """Refuse by their shapes and types alone what `side_by_side` cannot make actions of."""
    leading_shapes = set()
    n_dims = 0
    for name, column in columns.items():
        shape = column.shape
        if column.dtype.kind not in "fiub" or not 1 <= len(shape) <= 3:
            raise ValueError(f"{place}: {name!r} holds {column.dtype!s:.80} in the shape {shape}, not numbers by step")
        leading_shapes.add(shape[:-1] or shape)
        n_dims += shape[-1] if len(shape) > 1 else 1
    if len(leading_shapes) > 1:
        raise ValueError(f"{place}: the columns {listed(list(columns))} differ in their number of steps")
    if n_dims > MAX_DIMENSIONS:
        raise ValueError(
            f"{place}: the number of dimensions is {n_dims:,}, and the limit is {MAX_DIMENSIONS:,}; "
            "if each column is a step, pass axes='dimensions,steps'"
        )


def check_size(place: Place, arrays: Iterable[StoredArray]) -> None:
    """A small file may declare arrays of any size, or hold them compressed."""
    n_numbers = sum(math.prod(max(size, 1) for size in array.shape) for array in arrays)
    if n_numbers > MAX_TRAINING_ATOMS:
        raise ValueError(
            f"{place} has {n_numbers:,} numbers as its actions, and the limit is {MAX_TRAINING_ATOMS:,}; "
            "save a part of it"
        )


def side_by_side(place: Place, columns: Mapping[str, Array]) -> tuple[Array, list[str] | None]:
    """Columns joined along their last axis, and the dimensions' names if the columns give any."""
    check_columns(place, columns)
    arrays = []
    names = []
    for name, values in columns.items():
        if values.ndim == 1:
            arrays.append(values[:, None])
            names.append(bare(name))
        else:
            arrays.append(values)
            names += [f"{name}[{at}]" for at in range(values.shape[-1])]
    if len(arrays) > 1:
        return np.concatenate(arrays, axis=-1), names
    return arrays[0], names if len(names) == 1 else None  # one wide column says nothing of its dimensions
