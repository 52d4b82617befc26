"""A quantizer that gives ActionCodec2's cells, computing each step in the precision in which ActionCodec2 does.

ActionCodec2 begins every chunk at zero. So a component that takes positions and quantizes moves is given the chunk
as seen from the start, and a start of zeros gives ActionCodec2's own cells.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from workbench.actions.actioncodec2.components import Component, bounds_and_orders, layout_of, read_components
from workbench.actions.actioncodec2.kernels import Line, Turns, accumulate, choose_turns, follow_line
from workbench.actions.levels.quantizer import Quantizer
from workbench.actions.robot import rotations
from workbench.actions.robot.robot import Robot
from workbench.support.arrays import Array

_SLACK = 8 * np.finfo(np.float32).eps  # Smooth selection may exceed the limit by this.
_ROUNDING = 1e-3  # Sums in float32 may add this share to a bound.
_MAX_TRIED_TURNS = 32**3  # A step may try this many. ActionCodec2's own levels give at most 4**3.


class ComponentQuantizer(Quantizer):
    """A `Quantizer` that was opened from ActionCodec2. Its `layout` holds the `components` of the configuration."""

    _overflow_remedy = ("check the units and start= (ActionCodec2 clips such a chunk in silence)",)

    def __init__(self, levels: Sequence[ArrayLike], *, layout: Mapping[str, Any], **arguments: Any) -> None:
        super().__init__(levels, **arguments)
        n_dims = len(self.names)
        self.components = read_components(layout["components"], n_dims)
        if (self.bounds, self.order) != bounds_and_orders(self.components):
            raise ValueError("max_error and order must be those that the layout's components state")
        with np.errstate(over="ignore"):
            self._coders = tuple(
                (_RotationCoder if own.is_rotation else _AdditiveCoder)(own, self.levels) for own in self.components
            )
        deltas = tuple(dim for component in self.components if component.input_order for dim in component.dims)
        self.robot = _ComponentRobot(n_dims, deltas=deltas, coders=self._coders)
        self.middle = np.zeros(n_dims)
        self.needs_start = any(component.counts_from_start for component in self.components)
        self._tolerances = np.array(self.bounds) * (1 + _ROUNDING)
        for component in self.components:
            if not component.is_rotation:
                self._tolerances[list(component.dims)] += _SLACK / np.array(component.scale)

    @property
    def takes_stacks(self) -> bool:
        return False  # Its coders follow one chunk at a time.

    def to_cells(self, chunk: Array, start: Array) -> tuple[Array, Array]:
        cells = np.empty(chunk.shape, np.int64)
        with np.errstate(all="ignore"):  # What float32 cannot hold is reported as clipped.
            for coder in self._coders:
                cells[:, coder.dims] = coder.to_cells(chunk[:, coder.dims], start[coder.dims])
            return cells, ~(self.robot.distances(self.to_actions(cells, start), chunk) <= self._tolerances)

    def to_actions(self, cells: Array, start: Array) -> Array:
        actions = np.empty(cells.shape)
        for coder in self._coders:
            actions[:, coder.dims] = coder.to_actions(cells[:, coder.dims], start[coder.dims])
        return actions

    def checked_start(self, start: ArrayLike | None) -> Array:
        if start is None and self.needs_start:
            raise ValueError(
                "this quantizes moves, so pass start=: the action before the chunk, "
                f"or np.zeros({len(self.names)}) to begin where ActionCodec2 does"
            )
        return super().checked_start(start)

    def _describe_overflow(self, step: int, dim: int) -> str:
        (name,) = (component.name for component in self.components if dim in component.dims)
        return (
            f"step {step}, {self.name_of(dim)}: the levels and constraints of the component "
            f"{name!r} do not reach within {self.bounds[dim]:g} of the chunk"
        )

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {"layout": layout_of(self.components)}


@dataclass(frozen=True)
class _ComponentRobot(Robot):
    """A robot that serves only to measure and to hold. Its `deltas` include turns, which also hold still at zero."""

    coders: tuple["_AdditiveCoder | _RotationCoder", ...] = ()

    @property
    def kinds(self) -> list[str]:
        turning = {dim for coder in self.coders if coder.component.is_rotation for dim in coder.dims}
        return ["rotation" if dim in turning else kind for dim, kind in enumerate(super().kinds)]

    def held(self, action: Array) -> Array:
        for component in (coder.component for coder in self.coders):
            if component.input_order == 2:
                raise ValueError(f"{component.name!r} takes changes of velocity, so zeros would not hold it still")
        return super().held(action)

    def distances(self, actions: Array, others: Array) -> Array:
        distances = np.empty(actions.shape)
        for coder in self.coders:
            distances[:, coder.dims] = coder.distances(actions[:, coder.dims], others[:, coder.dims])
        return distances


class _Coder:
    """The arithmetic of one component. Arrays are `[steps, its dimensions]`, with actions in the caller's units.

    Each kind has `to_cells`, `to_actions`, and the `distances` between the places that two chunks lead to.
    """

    def __init__(self, component: Component) -> None:
        self.component = component
        self.dims = list(component.dims)
        self._scale = np.array(component.scale, np.float32)

    def _is_displaced(self, start: Array) -> bool:
        return self.component.counts_from_start and bool(start.any())

    def _scaled(self, actions: Array) -> Array:
        values: Array = actions.astype(np.float32) * self._scale
        if self.component.clip:
            low, high = np.array(self.component.constraints[f"order_{self.component.input_order}"], np.float32)
            values = np.clip(values, low, high)
        return values

    def _unscaled(self, values: Array) -> Array:
        return (values / self._scale).astype(np.float32).astype(np.float64)


class _AdditiveCoder(_Coder):
    """The arithmetic of a component whose dimensions are plain numbers."""

    def __init__(self, component: Component, levels: Sequence[Array]) -> None:
        super().__init__(component)
        self._float = np.float64 if component.primitive_order == 2 else np.float32
        self._lines = [self._line(at, levels[dim]) for at, dim in enumerate(self.dims)]

    def to_cells(self, actions: Array, start: Array) -> Array:
        if self._is_displaced(start):
            actions = actions - start
        wanted = _summed(self._scaled(actions).astype(self._float), self.component.input_order)
        cells = np.empty(wanted.shape[::-1], np.int64)
        for line, own_wanted, own_cells in zip(self._lines, wanted.T.copy(), cells, strict=True):
            follow_line(line, own_wanted, own_cells, True, np.empty_like(own_wanted))
        return cells.T

    def to_actions(self, cells: Array, start: Array) -> Array:
        actions = self._unscaled(self._from_zero(cells))
        return actions + start if self._is_displaced(start) else actions

    def _from_zero(self, cells: Array) -> Array:
        by_line = list(zip(self._lines, cells.T.copy(), strict=True))
        if self.component.primitive_order == 2:
            changes = np.column_stack([line.levels[own] for line, own in by_line])
            return _summed(changes, 2 - self.component.input_order)
        values = np.empty(cells.shape[::-1], np.float32)
        for (line, own), positions in zip(by_line, values, strict=True):
            follow_line(line, positions, own, False, positions)
        for _ in range(self.component.input_order):
            values = np.diff(values, prepend=np.float32(0))
        return values.T

    def distances(self, actions: Array, others: Array) -> Array:
        return np.abs(_summed(actions - others, self.component.input_order))

    def _line(self, at: int, levels: Array) -> Line:
        component = self.component
        rest_within = np.float32(-1)
        if component.primitive_selection == "smooth":
            rest_within = np.float32(component.distortion_limit[at])
            if component.primitive_order == 1:
                rest_within += _SLACK
        low, high = -np.inf, np.inf
        if component.primitive_order == 1 and "order_0" in component.constraints:
            low, high = (ends[at] for ends in component.constraints["order_0"])
        own = levels.astype(np.float32).astype(self._float)
        if not np.isfinite(own).all():
            raise ValueError(f"the component {component.name!r:.60} has levels beyond the range of float32")
        zero = int(np.searchsorted(levels, 0))
        return Line(own, zero, component.primitive_order, *np.array([rest_within, low, high], self._float))


class _RotationCoder(_Coder):
    """The arithmetic of a component whose three dimensions are one rotation."""

    def __init__(self, component: Component, levels: Sequence[Array]) -> None:
        super().__init__(component)
        self._is_euler = component.representation == "euler_xyz"
        xs, ys, zs = (np.array(levels[dim]) for dim in self.dims)
        self._turns = Turns(
            levels=(xs, ys, zs),
            zeros=(int(xs.searchsorted(0)), int(ys.searchsorted(0)), int(zs.searchsorted(0))),
            order=component.primitive_order,
            is_left=component.multiplication == "left",
            limit=component.distortion_limit[0],
            longest=self._longest_turn(),
            searches=component.primitive_selection != "nearest",
            is_lazy=component.primitive_selection == "momentum_lazy",
        )
        self._check_search()

    def to_cells(self, actions: Array, start: Array) -> Array:
        if self._is_displaced(start):
            actions = self._after(rotations.inverse(self._read(start * self._scale)), actions)
        cells = np.empty(actions.shape, np.int64)
        choose_turns(self._turns, self._path(self._scaled(actions).astype(np.float64)), cells)
        return cells

    def to_actions(self, cells: Array, start: Array) -> Array:
        vectors = np.column_stack([own[cells[:, axis]] for axis, own in enumerate(self._turns.levels)])
        lengths = np.linalg.norm(vectors, axis=1)
        is_long = lengths > self._turns.longest
        vectors[is_long] *= self._turns.longest / lengths[is_long, None]
        n_sums = self.component.primitive_order - self.component.input_order
        if n_sums or self._is_euler:
            vectors = self._written(self._accumulated(rotations.from_vectors(vectors), n_sums))
        actions = self._unscaled(vectors)
        return self._after(self._read(start * self._scale), actions) if self._is_displaced(start) else actions

    def distances(self, actions: Array, others: Array) -> Array:
        return rotations.angles_between(self._path(actions * self._scale), self._path(others * self._scale))[:, None]

    def _read(self, values: Array) -> Array:
        return rotations.from_euler(values) if self._is_euler else rotations.from_vectors(values)

    def _written(self, quaternions: Array) -> Array:
        return rotations.to_euler(quaternions) if self._is_euler else rotations.to_form(quaternions, "rotvec")

    def _path(self, values: Array) -> Array:
        return self._accumulated(self._read(values), self.component.input_order)

    def _accumulated(self, turns: Array, n_times: int) -> Array:
        path = np.array(turns, order="C")
        for _ in range(n_times):
            accumulate(path, self._turns.is_left)
        return path

    def _after(self, first: Array, actions: Array) -> Array:
        turns = self._read(actions * self._scale)
        both = rotations.product(turns, first) if self._turns.is_left else rotations.product(first, turns)
        return self._written(both) / self._scale

    def _longest_turn(self) -> float:
        if self.component.primitive_order == 1:
            return np.inf
        corner = np.abs(self.component.constraints["order_2"]).max(axis=0)
        radius = corner.sum() if self._is_euler else np.linalg.norm(corner)
        return min(np.pi, float(radius) + 3 * self.component.distortion_limit[0])

    def _check_search(self) -> None:
        n_tried = 1
        for own in self._turns.levels:
            n_tried *= int((own.searchsorted(own + 4 * self._turns.limit, "right") - np.arange(len(own))).max())
        if self._turns.searches and n_tried > _MAX_TRIED_TURNS:
            raise ValueError(
                f"the component {self.component.name!r:.60} has levels so much finer than its distortion_limit that "
                f"each step would try {n_tried:,} turns; the limit is {_MAX_TRIED_TURNS:,}"
            )


def _summed(values: Array, n_times: int) -> Array:
    for _ in range(n_times):
        values = np.cumsum(values, axis=0)
    return values
