"""The inside of a quantizer: how its cells are laid out, what they stand for, and the arithmetic."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from workbench.actions.checks import as_array, by_name, checked_actions, checked_fps, checked_names, per_dimension
from workbench.actions.quantizers.habits import Habits
from workbench.actions.robot.robot import Robot
from workbench.actions.spelling import spell
from workbench.support.arrays import Array
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_DIMENSIONS, MAX_HORIZON

MARGIN = 0.25  # of the fitted range, on each side, for unseen data


class Grid(ABC):
    """Turns actions `[steps, dimensions]` into cells `[rows, columns]`, and back. It never changes."""

    rows_are_steps: ClassVar[bool]
    bins: tuple[int, ...]  # by column
    zeros: list[int]  # by column, the cell that stands for zero
    column_names: list[str]
    bounds: tuple[float, ...] | None = None  # by dimension, the greatest error, if one is guaranteed
    middle: Array  # the action in the middle of the fitted range
    active_columns: list[int] | None = None  # those that have cells, if not all do
    n_lead_rows = 0  # that come before those of the steps
    format_version = 1  # the oldest that holds it
    atom_name = "cell"
    overflow_remedy = "fit on more data and with the horizon= of your chunks"
    motion_unit = "own units"

    def __init__(
        self, n_dims: int, order: ArrayLike, horizon: int | None, names: Sequence[str] | None, fps: float | None
    ) -> None:
        whole_number("the number of dimensions", n_dims, 1, MAX_DIMENSIONS)
        orders = per_dimension("order", order, n_dims)
        self.order = tuple(whole_number("order", each, 0, 2) for each in orders)
        self.horizon = None if horizon is None else whole_number("horizon", horizon, 1, MAX_HORIZON)
        self.names = tuple(checked_names(names, n_dims))
        self.fps = checked_fps(fps)
        self.robot = Robot(n_dims)
        self.needs_start = any(self.order)

    def quantize(self, actions: ArrayLike, start: ArrayLike | None) -> tuple[Array, Array]:
        """The cells, clipped, and as `[steps, dimensions]` which of them were."""
        return self.quantize_checked(self.checked_chunk(actions), self.checked_start(start))

    def dequantize(self, cells: ArrayLike, start: ArrayLike | None) -> Array:
        return self._dequantize(self._checked_cells(cells), self.checked_start(start))

    def completed(self, cells: Array, start: Array | None, n_steps: int) -> Array:
        """A whole chunk from its first rows of cells, which may be none. It holds still where they end."""
        actions = np.empty((0, len(self.names)))
        if len(cells) > self.n_lead_rows:
            actions = self.dequantize(cells, start)
            last = actions[-1]
        elif start is not None:
            last = start
        else:
            self.check_holds_unaided(range(len(self.names)))
            last = self.middle
        return np.concatenate([actions, np.tile(self.robot.held(last), (n_steps - len(actions), 1))])

    def check_holds_unaided(self, dims: Iterable[int]) -> None:
        """Raise unless these dimensions can hold still wherever the robot is, as deltas and padding can."""
        for dim in dims:
            if dim not in self.robot.deltas and dim not in self.zero_dims:
                raise ValueError(
                    f"it does not say for sure where dimension {dim} ({self.names[dim]}) is, so there is no place "
                    "to hold; pass start=, the robot's present action"
                )

    def usable_cells(self) -> tuple[Array, Array]:
        """By column, the lowest and the highest. Both are -1 where a column is not active."""
        return np.zeros(len(self.bins), np.int64), np.array(self.bins) - 1

    @property
    @abstractmethod
    def zero_dims(self) -> list[int]:
        """Those that were zero in all of the recording, as padding is."""

    @property
    def n_own_atoms(self) -> int:
        """How many atoms this robot can use. A shared vocabulary may have more."""
        lowest, highest = self.usable_cells()
        return int((highest - lowest + 1).sum())

    @abstractmethod
    def cause_of_atoms(self) -> str | None:
        """A sentence that names the setting that makes the atoms so many, if any does."""

    def presumed_habits(self) -> Habits:
        """Of a fitted grid whose file states none."""
        return Habits()

    def settings_by_dimension(self) -> dict[str, Sequence[object]]:
        """For a table."""
        return {"order": self.order}

    def from_zero(self, columns: Any, cells: Any) -> Array:
        """Cells as people are shown them: in levels from the one that stands for zero."""
        levels: Array = cells - np.array(self.zeros)[columns]
        return levels

    def label(self, footprint: Array) -> str:
        return spell(footprint, self.column_names, self.zeros)

    @property
    def motion_names(self) -> Sequence[str]:
        return self.names

    def motion(self, token_cells: Array, first_row: int) -> Array:
        """What a token adds to a chunk at rest, by step and `motion_names`, if it begins in that row."""
        rows, columns, values = token_cells.T
        n_rows = rows.max() + 1 if self.rows_are_steps else self.n_rows(self.horizon or 0)
        at_rest = np.tile(self.zeros, (n_rows, 1))
        with_token = at_rest.copy()
        with_token[first_row + rows, columns] = values
        start = np.zeros(len(self.names))
        change: Array = self.dequantize(with_token, start) - self.dequantize(at_rest, start)
        return change

    def checked_chunk(self, actions: ArrayLike) -> Array:
        values = checked_actions(by_name(self.names, actions, "the chunk"), "the chunk")
        if values.shape[1] != len(self.order):
            raise ValueError(f"the chunk has {values.shape[1]} dimensions, but the quantizer has {len(self.order)}")
        return values

    def checked_start(self, start: ArrayLike | None) -> Array:
        if start is None and self.needs_start:
            raise ValueError(
                "this quantizes moves, so pass start=: the action before the chunk, or its first. "
                "One that is fitted with needs_start=False does without"
            )
        return self.middle if start is None else self.checked_action("start", start)

    def checked_action(self, name: str, action: ArrayLike) -> Array:
        values = np.array(as_array(by_name(self.names, action, name)), np.float64)
        if values.shape != (len(self.order),) or not np.isfinite(values).all():
            raise ValueError(f"{name} must be {len(self.order)} finite numbers, not {action!r:.100}")
        return values

    @abstractmethod
    def n_rows(self, n_steps: int) -> int:
        """The rows of cells in a chunk of that many steps."""

    @abstractmethod
    def check_horizon(self, n_steps: int) -> None:
        """Raise if a chunk cannot have that many steps."""

    @abstractmethod
    def scheme_with(self, serializer_scheme: str, is_flat: bool) -> str:
        """The scheme that this makes together with a serializer. Raises if the two do not go together."""

    @abstractmethod
    def identity(self, token_cells: Array) -> Hashable:
        """What rows of (time offset, column, value) stand for, whichever grid numbered them."""

    @abstractmethod
    def describe_overflow(self, step: int, dim: int) -> str: ...

    @abstractmethod
    def arguments(self) -> dict[str, object]:
        """Those of the quantizer's constructor, as plain data. Files hold them in this order."""

    @abstractmethod
    def quantize_checked(self, actions: Array, start: Array) -> tuple[Array, Array]:
        """As `quantize`, for a chunk and a start that have passed the checks."""

    @abstractmethod
    def _dequantize(self, cells: Array, start: Array) -> Array: ...

    @cached_property
    def _usable_cells(self) -> tuple[Array, Array]:
        return self.usable_cells()

    def _checked_cells(self, cells: ArrayLike) -> Array:
        values = np.asarray(cells)
        if values.dtype.kind not in "iu" or values.ndim != 2 or values.shape[1] != len(self.bins):
            raise ValueError(f"expected integer cells as [steps, {len(self.bins)}], not {values.dtype} {values.shape}")
        lowest, highest = self._usable_cells
        is_outside = (values < lowest) | (values > highest)
        if is_outside.any():
            step, dim = np.argwhere(is_outside)[0]
            usable = f"{lowest[dim]}–{highest[dim]}"
            raise ValueError(f"step {step}, dimension {dim}: cell {values[step, dim]} is outside {usable}")
        return np.array(values, np.int64, order="C")
