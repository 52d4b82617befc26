"""A grid of levels that knows the kinds of dimension, may do without a start, and may share its columns.

Its levels are of offsets, as `Robot` defines them. At order 0 they count from an origin, and else from the start.
Its *layout* says the rest:

kinds    the robot's
middle   the action in the middle of the fitted range
absent   the dimensions that have no cells: constants, and the fourth of a quaternion
anchors  by dimension, 0 or a factor. If any has one, a first row of cells takes the place of the start:
         that is the middle, plus the row's levels times their factors.
columns  `bins` and `zeros` of a vocabulary that several robots share, or None. Dimension d takes column d.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from workbench.actions.levels.kernels import Ladders, follow, follow_rotation
from workbench.actions.quantizers.level_grid import LevelGrid
from workbench.actions.robot.bounds import check_rotation_bounds
from workbench.actions.robot.declaring import restore_robot
from workbench.actions.robot.robot import wrapped
from workbench.support.arrays import Array
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_BINS, MAX_DIMENSIONS

_ABSENT = -1


class RobotGrid(LevelGrid):
    format_version = 2

    def __init__(
        self,
        levels: Sequence[ArrayLike],
        max_error: ArrayLike,
        order: ArrayLike,
        horizon: int | None,
        names: Sequence[str] | None,
        fps: float | None,
        layout: Mapping[str, Any],
    ) -> None:
        super().__init__(levels, max_error, order, horizon, names, fps)
        n_dims = len(self.order)
        self.robot = restore_robot(layout["kinds"], self.names)
        self.middle = self.checked_action("middle", layout["middle"])
        self._absent = sorted({whole_number("an absent dimension", dim, 0, n_dims - 1) for dim in layout["absent"]})
        self._anchors = np.array([whole_number("an anchor", factor, 0, MAX_BINS) for factor in layout["anchors"]])
        self._check_kinds()
        self.active_columns = [dim for dim in range(n_dims) if dim not in self._absent]
        self.n_lead_rows = int(self._anchors.any())
        self._is_relative = np.array(self.order) > 0
        self._is_relative[list(self.robot.deltas)] = False
        self.needs_start = bool(self._is_relative.any()) and not self.n_lead_rows
        self._origin = self._find_origin()
        self._unturned = replace(self.robot, rotations=())
        self._ladders = self._ladders._replace(n_settling=self.n_lead_rows)
        self._anchor_ladders = self._ladders._replace(
            levels=self._ladders.levels * np.repeat(self._anchors, self.n_levels), orders=np.zeros(n_dims, np.int64)
        )
        self._own_zeros = np.array(self.zeros)
        self._columns = layout["columns"]
        if self._columns is not None:
            self._take_columns(self._columns["bins"], self._columns["zeros"])
        self._shifts = np.array(self.zeros[:n_dims]) - self._own_zeros

    def n_rows(self, n_steps: int) -> int:
        return self.n_lead_rows + n_steps

    def usable_cells(self) -> tuple[Array, Array]:
        lowest = np.full(len(self.bins), _ABSENT)
        highest = lowest.copy()
        dims = self.active_columns
        lowest[dims] = self._shifts[dims]
        highest[dims] = (self._shifts + self.n_levels)[dims] - 1
        return lowest, highest

    def identity(self, token_cells: Array) -> Hashable:
        if self._columns is None:
            return super().identity(token_cells)
        return tuple((time, column, value - self.zeros[column]) for time, column, value in token_cells.tolist())

    def motion(self, token_cells: Array, first_row: int) -> Array:
        """In offsets. What this robot lacks of a shared token is left out."""
        lowest, highest = self.usable_cells()
        rows, columns, values = token_cells.T
        is_own = (lowest[columns] <= values) & (values <= highest[columns])
        cells = np.tile(self._own_zeros, (rows.max() + 1, 1))
        cells[rows[is_own], columns[is_own]] = values[is_own] - self._shifts[columns[is_own]]
        offsets = np.empty(cells.shape)
        follow(self._ladders._replace(n_settling=0), offsets, np.zeros(len(self.order)), cells, False, offsets)
        return offsets

    def arguments(self) -> dict[str, object]:
        layout = {
            "kinds": self.robot.to_json(),
            "middle": self.middle.tolist(),
            "absent": self._absent,
            "anchors": self._anchors.tolist(),
            "columns": self._columns,
        }
        return super().arguments() | {"layout": layout}

    def _check_kinds(self) -> None:
        if len(self._anchors) != len(self.order) or len(self._absent) == len(self.order):
            raise ValueError("a layout needs an anchor for each dimension, and some dimension that is not absent")
        check_rotation_bounds(self.robot, self.bounds)
        for rotation in self.robot.rotations:
            if len({self.order[dim] for dim in rotation.dims}) > 1:
                raise ValueError(f"the dimensions {rotation.dims} are one rotation, so they must have one order")

    def _find_origin(self) -> Array:
        origin = np.where(np.array(self.robot.kinds) == "value", 0, self.middle)
        origin[self._absent] = self.middle[self._absent]
        for switch in self.robot.switches:
            origin[switch.dim] = switch.low
        return origin

    def _take_columns(self, bins: Sequence[int], zeros: Sequence[int]) -> None:
        n_dims = len(self.order)
        whole_number("the number of columns", len(bins), n_dims, MAX_DIMENSIONS)
        self.bins = tuple(whole_number("a column's bins", n_bins, 1, MAX_BINS) for n_bins in bins)
        self.zeros = [whole_number("a column's zero", zero, 0, n - 1) for zero, n in zip(zeros, self.bins, strict=True)]
        self.column_names += [f"(column {column})" for column in range(n_dims, len(bins))]
        shifts = np.array(self.zeros[:n_dims]) - self._own_zeros
        if (shifts < 0).any() or (shifts + self.n_levels > self.bins[:n_dims]).any():
            raise ValueError("some dimension has more levels than its column has bins")

    def quantize_checked(self, actions: Array, start: Array) -> tuple[Array, Array]:
        own = np.empty((self.n_rows(len(actions)), len(start)), np.int64)
        reconstructed = self._follow_chunk(own, start, actions)
        if self.n_lead_rows:  # what has no anchor repeats its first cell, which merges best
            own[0] = np.where(self._anchors, own[0], own[1])
        cells = np.full((len(own), len(self.bins)), _ABSENT)
        cells[:, self.active_columns] = (own + self._shifts)[:, self.active_columns]
        overflows = self.robot.distances(reconstructed, actions) > self.bounds
        for switch in self.robot.switches:  # whose only promise is the side of its threshold
            overflows[:, switch.dim] = switch.is_high(reconstructed) != switch.is_high(actions)
        return cells, overflows

    def _dequantize(self, cells: Array, start: Array) -> Array:
        if len(cells) <= self.n_lead_rows:
            raise ValueError("the stream holds only where the chunk starts, and no step")
        own = np.ascontiguousarray(cells[:, : len(start)] - self._shifts)
        own[:, self._absent] = self._own_zeros[self._absent]
        return self._follow_chunk(own, start, None)

    def _follow_chunk(self, cells: Array, start: Array, actions: Array | None) -> Array:
        """The reconstruction from cells that are not shifted. Given actions, the cells are first chosen."""
        if self.n_lead_rows:
            first = None if actions is None else actions[:1]
            (start,) = self._follow(self._anchor_ladders, cells[:1], self.middle, first)
        base = np.where(self._is_relative, start, self._origin)
        return self._follow(self._ladders, cells[self.n_lead_rows :], base, actions)

    def _follow(self, ladders: Ladders, cells: Array, base: Array, actions: Array | None) -> Array:
        choose = actions is not None
        wanted = np.zeros(cells.shape) if actions is None else self._unturned.offsets(actions, base)
        for dim, _ in self.robot.angles:
            if ladders.orders[dim] == 0:
                wanted[:, dim] = wrapped(wanted[:, dim])
        offsets = np.empty(cells.shape)
        follow(ladders, wanted, np.zeros(len(base)), cells, choose, offsets)
        reconstructed = self._unturned.actions(offsets, base)
        for rotation in self.robot.rotations:
            path = np.empty((len(cells), 4)) if actions is None else np.ascontiguousarray(rotation.read(actions))
            follow_rotation(ladders, np.array(rotation.axes), path, rotation.read(base), cells, choose, np.empty(3))
            rotation.write(reconstructed, path)
        return reconstructed
