"""`Quantizer`, which has a row of cells for each step, and sorted levels for each dimension.

Without a *layout*, its levels are of the actions themselves. With one, they are of offsets, as `Robot` defines them,
which count from an origin at order 0, and else from the start. A layout has these entries:

kinds    the kinds of the robot's dimensions
middle   the action in the middle of the fitted range
absent   the dimensions that have no cells: constants, and the fourth of a quaternion
anchors  0 or a factor for each dimension. If any has a factor, a first row of cells takes the place of the start,
         which is then the middle, plus that row's levels times their factors.
columns  the `bins` and `zeros` of a vocabulary that several robots share, or None. Dimension d takes column d.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from workbench.actions.bounded import BoundedQuantizer
from workbench.actions.cells.atoms import ABSENT
from workbench.actions.levels.fitting import LevelFitter, check_one_order
from workbench.actions.levels.kernels import Ladders, follow_rotation
from workbench.actions.robot.declaring import Dims, Kinds, Rotations, Thresholds
from workbench.actions.robot.robot import wrapped
from workbench.support.arrays import Array, frozen
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_BINS, MAX_DIMENSIONS
from workbench.support.messages import Part, Setting, warn

_QUANTIZED_AT_ORDER = ("value", "move", "change of velocity")


class Quantizer(BoundedQuantizer):
    """Each dimension has sorted `levels`, for its value (order 0), its move (1) or its change of velocity (2).

    Moves are measured from the reconstruction, so the error stays within `max_error` and never builds up.
    `max_error` and `order` are scalars, or one per dimension. `horizon` is the steps of a chunk, or None
    for whole episodes. `bins` counts each dimension's levels. Most quantizers are made by `fit`,
    which also fills in `layout` where there are kinds of dimension, or no start.

    >>> wb.Quantizer([[-1, 0, 1], [0, 1]], max_error=0.5, order=[1, 0], names=["x", "grip"])
    Quantizer with 5 atoms
    dimension  order  max_error   bins
    x              1        0.5      3
    grip           0        0.5      2
    """

    public_name = "Quantizer"
    rows_are_steps = True

    def __init__(
        self,
        levels: Sequence[ArrayLike],
        *,
        max_error: ArrayLike,
        order: ArrayLike,
        horizon: int | None = None,
        names: Sequence[str] | None = None,
        fps: float | None = None,
        layout: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(len(levels), max_error, order, horizon, names, fps)
        self.levels = tuple(_checked_levels(dim, own) for dim, own in enumerate(levels))
        self.bins = self._own_bins = tuple(map(len, self.levels))
        self.zeros = [int(np.searchsorted(own, 0)) for own in self.levels]
        self.column_names = list(self.names)
        self.middle = np.array([own[np.abs(own - (own[0] + own[-1]) / 2).argmin()] for own in self.levels])
        self.has_layout = layout is not None
        self._ladders = Ladders.of(self.levels, self.order)
        self._shared_columns: dict[str, list[int]] | None = None
        if layout is not None:
            self._take_layout(layout)

    @classmethod
    def fit(
        cls,
        episodes: Iterable[ArrayLike],
        *,
        max_error: ArrayLike | Sequence[float | None] | None = None,
        order: ArrayLike | Sequence[int | None] | None = None,
        horizon: int | None = None,
        needs_start: bool = True,
        angles: Dims = None,
        rotations: Rotations = None,
        deltas: Dims = None,
        binary: Thresholds = None,
    ) -> Self:
        """Fit levels that cover every frame, with a margin. Settings are scalars, or one per dimension.

        By default the bound is 0.5% of a dimension's range, and the order is 0 or 1, whichever gives the cells
        less entropy. Chunks that start anywhere are covered, unless you ask for order 2 and give no `horizon`.
        A dimension with one or two distinct values gets just those, at order 0.

        Args:
            needs_start: With False, a chunk's cells also say where it starts, and constant dimensions have none.
            angles: Dimensions, by number or name, in radians and within one turn. The bound is around the circle.
            rotations: As `{(3, 4, 5, 6): "quat_xyzw"}`, or "quat_wxyz" or "rotvec". The bound is on the angle.
            deltas: Dimensions that the robot adds up. The bound is on their running sum within a chunk.
            binary: As `{6: 0.5}`: a threshold, from which up a dimension is at the higher of two values.
                One that is not mostly at two values, give or take its `max_error`, is refused.

        >>> ramp = np.linspace(0, 1, 50)[:, None]
        >>> quantizer = wb.Quantizer.fit([ramp], max_error=0.01, order=1)
        >>> cells = quantizer.quantize(ramp, start=ramp[0])
        >>> bool(np.abs(quantizer.dequantize(cells, start=ramp[0]) - ramp).max() <= 0.01)
        True
        """
        kinds = Kinds(angles=angles, rotations=rotations, deltas=deltas, binary=binary)
        return cls.with_habits(
            *LevelFitter(episodes, max_error, order, horizon, needs_start, **kinds).fit(is_shared=False)
        )

    def __repr__(self) -> str:
        title = f"Quantizer with {sum(self.bins):,} atoms"
        if self.horizon:
            title += f", for chunks of {self.horizon} steps"
        width = max(len(name) for name in (*self.names, "dimension"))
        lines = [title, f"{'dimension':{width}}  order  max_error   bins"]
        for dim, (name, kind) in enumerate(zip(self.names, self.kinds, strict=True)):
            line = f"{name:{width}}  {self.order[dim]:5}  {self.bounds[dim]:9.3g}  {len(self.levels[dim]):5}"
            lines.append(line if kind == "value" else f"{line}  {kind}")
        return "\n".join(lines)

    # Actions to cells, and back

    def n_rows(self, n_steps: int) -> int:
        return self.n_lead_rows + n_steps

    @property
    def takes_stacks(self) -> bool:
        return not self.has_layout

    def to_cells(self, chunk: Array, start: Array) -> tuple[Array, Array]:
        if self.has_layout:
            return self._to_laid_out_cells(chunk, start)
        cells = np.empty(chunk.shape, np.int64)
        return cells, np.abs(self._ladders.follow(start, cells, chunk) - chunk) > self.bounds

    def to_actions(self, cells: Array, start: Array) -> Array:
        if not self.has_layout:
            return self._ladders.follow(start, cells)
        if len(cells) <= self.n_lead_rows:
            raise ValueError("the stream holds only where the chunk starts, and no step")
        own_cells = np.ascontiguousarray(cells[:, : len(start)] - self._shifts)
        own_cells[:, self._absent] = self._own_zeros[self._absent]
        return self._follow_chunk(own_cells, start, None)

    def _to_laid_out_cells(self, chunk: Array, start: Array) -> tuple[Array, Array]:
        own_cells = np.empty((self.n_rows(len(chunk)), len(start)), np.int64)
        reconstructed = self._follow_chunk(own_cells, start, chunk)
        if self.n_lead_rows:  # A dimension that has no anchor repeats its first cell, which merges best.
            own_cells[0] = np.where(self._anchors, own_cells[0], own_cells[1])
        cells = np.full((len(own_cells), len(self.bins)), ABSENT)
        cells[:, self.active_columns] = (own_cells + self._shifts)[:, self.active_columns]
        overflows = self.robot.distances(reconstructed, chunk) > self.bounds
        for switch in self.robot.switches:  # A switch promises only the side of its threshold.
            overflows[:, switch.dim] = switch.is_high(reconstructed) != switch.is_high(chunk)
        return cells, overflows

    def _follow_chunk(self, own_cells: Array, start: Array, chunk: Array | None) -> Array:
        """Reconstruct a chunk from cells that count each dimension's own levels. Given a chunk, choose them first."""
        if self.n_lead_rows:
            first_step = None if chunk is None else chunk[:1]
            (start,) = self._follow_offsets(self._anchor_ladders, own_cells[:1], self.middle, first_step)
        base = np.where(self._is_relative, start, self._origin)
        return self._follow_offsets(self._ladders, own_cells[self.n_lead_rows :], base, chunk)

    def _follow_offsets(self, ladders: Ladders, cells: Array, base: Array, actions: Array | None) -> Array:
        choose = actions is not None
        wanted = None if actions is None else self._without_rotations.offsets(actions, base)
        for dim, _ in self.robot.angles:
            if wanted is not None and ladders.orders[dim] == 0:
                wanted[:, dim] = wrapped(wanted[:, dim])
        offsets = ladders.follow(np.zeros(len(base)), cells, wanted)
        reconstructed = self._without_rotations.actions(offsets, base)
        for rotation in self.robot.rotations:
            path = np.empty((len(cells), 4)) if actions is None else np.ascontiguousarray(rotation.read(actions))
            follow_rotation(ladders, np.array(rotation.axes), path, rotation.read(base), cells, choose, np.empty(3))
            rotation.write(reconstructed, path)
        return reconstructed

    # The saved form and the layout

    def arguments(self) -> dict[str, Any]:
        arguments = {
            "max_error": list(self.bounds),
            "order": list(self.order),
            "horizon": self.horizon,
            "names": list(self.names),
            "fps": self.fps,
            "levels": [own.tolist() for own in self.levels],
        }
        return arguments | {"layout": self._layout()} if self.has_layout else arguments

    def _layout(self) -> dict[str, Any]:
        own = {"absent": self._absent, "anchors": self._anchors.tolist(), "columns": self._shared_columns}
        return super()._layout() | own

    def _take_layout(self, layout: Mapping[str, Any]) -> None:
        if "components" in layout:
            raise ValueError("a layout with components is ActionCodec2's; open its folder with load_tokenizer")
        super()._take_layout(layout)
        n_dims = len(self.names)
        self._absent = sorted({whole_number("an absent dimension", dim, 0, n_dims - 1) for dim in layout["absent"]})
        self._anchors = np.array([whole_number("an anchor", factor, 0, MAX_BINS) for factor in layout["anchors"]])
        if len(self._anchors) != n_dims or len(self._absent) == n_dims:
            raise ValueError("a layout needs an anchor for each dimension, and some dimension that is not absent")
        for rotation in self.robot.rotations:
            check_one_order(rotation, [self.order[dim] for dim in rotation.dims])
        self.active_columns = [dim for dim in range(n_dims) if dim not in self._absent]
        self._without_rotations = replace(self.robot, rotations=())
        self._take_bases()
        self._take_columns(layout["columns"])

    def _take_bases(self) -> None:
        """Work out what each dimension counts from: its origin, the start, or an anchor in place of the start."""
        self._origin = np.where(self.robot.is_value, 0, self.middle)
        self._origin[self._absent] = self.middle[self._absent]
        for switch in self.robot.switches:
            self._origin[switch.dim] = switch.low
        self._is_relative = np.array(self.order) > 0
        self._is_relative[list(self.robot.deltas)] = False
        self.n_lead_rows = int(self._anchors.any())
        self.needs_start = bool(self._is_relative.any()) and not self.n_lead_rows
        self._ladders = self._ladders._replace(n_settling=self.n_lead_rows)
        self._anchor_ladders = self._ladders._replace(
            levels=self._ladders.levels * np.repeat(self._anchors, self._own_bins),
            orders=np.zeros(len(self.names), np.int64),
        )

    def _take_columns(self, shared: dict[str, list[int]] | None) -> None:
        """Place each dimension's levels in its column, shifted so that their zero is the column's."""
        n_dims = len(self.names)
        self._shared_columns = shared
        self._own_zeros = np.array(self.zeros)
        if shared is not None:
            n_columns = whole_number("the number of columns", len(shared["bins"]), n_dims, MAX_DIMENSIONS)
            self.bins = tuple(whole_number("a column's bins", n_bins, 1, MAX_BINS) for n_bins in shared["bins"])
            columns = zip(shared["zeros"], self.bins, strict=True)
            self.zeros = [whole_number("a column's zero", zero, 0, n_bins - 1) for zero, n_bins in columns]
            self.column_names += [f"(column {column})" for column in range(n_dims, n_columns)]
        self._shifts = np.array(self.zeros[:n_dims]) - self._own_zeros
        stops = self._shifts + self._own_bins
        if (self._shifts < 0).any() or (stops > self.bins[:n_dims]).any():
            raise ValueError("some dimension has more levels than its column has bins")
        lowest, highest = np.full((2, len(self.bins)), ABSENT)
        lowest[self.active_columns] = self._shifts[self.active_columns]
        highest[self.active_columns] = stops[self.active_columns] - 1
        self.cell_limits = lowest, highest

    # Several robots

    @classmethod
    def fit_to_share(cls, episodes: Any, **settings: Any) -> Self:
        """Fit as `fit` does, but always with a layout, since that is what holds the shared columns."""
        return cls.with_habits(*LevelFitter(episodes, **settings).fit(is_shared=True))

    def with_atoms_of(self, others: Sequence[Self]) -> Self:
        """Give each column as many levels below zero, and above, as any of the others has. Warn if any is lost."""
        zeros = _most(other.zeros for other in others)
        n_from_zero = _most(np.subtract(other.bins, other.zeros).tolist() for other in others)
        if len(self.names) > len(zeros):
            raise ValueError(
                f"this robot has {len(self.names)} dimensions, but the vocabulary has columns for {len(zeros)}; "
                "train with it, or use the scheme tube, which serves any width"
            )
        columns = zip(self.levels, self.zeros, zeros, n_from_zero, strict=False)
        levels = [own[max(zero - n_below, 0) : zero + n_from] for own, zero, n_below, n_from in columns]
        cut = [name for name, own, n_bins in zip(self.names, levels, self.bins, strict=True) if len(own) < n_bins]
        if cut:
            warn(
                f"the shared vocabulary has fewer levels than this robot wants for {', '.join(cut)}, so its largest "
                "moves may not encode; analysis.errors counts those. Train with it, allow more error, or use the "
                "scheme tube"
            )
        shared = {"bins": np.add(zeros, n_from_zero).tolist(), "zeros": zeros}
        return self.replaced(levels=levels, layout=self._layout() | {"columns": shared})

    # What cells mean

    def identity(self, token_cells: Array) -> Hashable:
        rows = token_cells.tolist()
        if self._shared_columns is not None:
            return tuple((time, column, cell - self.zeros[column]) for time, column, cell in rows)
        return tuple((time, dim, self.order[dim], self.levels[dim][cell]) for time, dim, cell in rows)

    def motion(self, token_cells: Array, first_row: int) -> Array:
        """With a layout, the motion is in offsets, and leaves out what this robot lacks of a shared token."""
        if not self.has_layout:
            return super().motion(token_cells, first_row)
        own_cells = np.tile(self._own_zeros, (token_cells[:, 0].max() + 1, 1))
        rows, columns, cells = token_cells[self.is_usable(token_cells[:, 1], token_cells[:, 2])].T
        own_cells[rows, columns] = cells - self._shifts[columns]
        return self._ladders._replace(n_settling=0).follow(np.zeros(len(self.names)), own_cells)

    @property
    def padding_dims(self) -> list[int]:
        is_plain = self.robot.is_value & (np.array(self.order) == 0)
        return [dim for dim, own in enumerate(self.levels) if is_plain[dim] and len(own) == 1 and not self.middle[dim]]

    def settings_by_dimension(self) -> dict[str, Sequence[object]]:
        return {"order": self.order, "bins": self._own_bins, "max_error": self.bounds}

    def cause_of_atoms(self) -> tuple[Part, ...]:
        dim = int(np.argmax(self._own_bins))
        return (
            f"The error bound sets the number of atoms: at {self.bounds[dim]:g}, {self.name_of(dim)} "
            f"alone has {self._own_bins[dim]:,}. For fewer, pass a larger ",
            Setting("max_error"),
        )

    def _describe_overflow(self, step: int, dim: int) -> str:
        levels = self.levels[dim]
        return (
            f"step {step}, {self.name_of(dim)}: the {_QUANTIZED_AT_ORDER[self.order[dim]]} is not within "
            f"{self.bounds[dim]:g} of any of the {len(levels)} fitted levels, from {levels[0]:g} to {levels[-1]:g}"
        )


def _checked_levels(dim: int, given: ArrayLike) -> Array:
    levels = np.array(given, np.float64)
    if levels.ndim != 1 or not np.isfinite(levels).all() or not (np.diff(levels) > 0).all() or 0 not in levels:
        raise ValueError(f"the levels of dimension {dim} must be finite, rising, and include zero")
    whole_number("the number of levels", len(levels), 1, MAX_BINS)
    return frozen(levels)


def _most(counts: Iterable[list[int]]) -> list[int]:
    """Return the greatest count in each column, of lists that may differ in length."""
    return list(map(max, zip_longest(*counts, fillvalue=0)))
