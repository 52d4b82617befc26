"""The arithmetic of one ActionCodec2 component, in the precision in which ActionCodec2 does each step.

Arrays are `[steps, the component's dimensions]`. Actions are in the caller's units.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from workbench.actions.actioncodec2.components import Component
from workbench.actions.actioncodec2.kernels import Line, Turns, accumulate, choose_turns, follow_line
from workbench.actions.robot import rotations
from workbench.support.arrays import Array

SLACK = 8 * np.finfo(np.float32).eps
"""By which smooth selection may exceed the limit."""

_MAX_TRIED_TURNS = 32**3  # in each step; ActionCodec2's own levels give at most 4**3


class Coder(ABC):
    def __init__(self, component: Component) -> None:
        self.component = component
        self.dims = list(component.dims)
        self._scale = np.array(component.scale, np.float32)

    @abstractmethod
    def encode(self, actions: Array) -> Array: ...

    @abstractmethod
    def decode(self, cells: Array) -> Array: ...

    @abstractmethod
    def relative(self, actions: Array, start: Array) -> Array:
        """The actions as seen from the start."""

    @abstractmethod
    def absolute(self, actions: Array, start: Array) -> Array:
        """The inverse of `relative`."""

    @abstractmethod
    def distances(self, actions: Array, others: Array) -> Array:
        """Between the places that two chunks lead to."""

    def _scaled(self, actions: Array) -> Array:
        values: Array = actions.astype(np.float32) * self._scale
        if self.component.clip:
            low, high = np.array(self.component.constraints[f"order_{self.component.input_order}"], np.float32)
            values = np.clip(values, low, high)
        return values

    def _unscaled(self, values: Array) -> Array:
        actions: Array = (values / self._scale).astype(np.float32).astype(np.float64)
        return actions


class AdditiveCoder(Coder):
    def __init__(self, component: Component, levels: Sequence[Array]) -> None:
        super().__init__(component)
        self._float = np.float64 if component.primitive_order == 2 else np.float32
        self._lines = [self._line(at, own) for at, own in enumerate(levels)]

    def encode(self, actions: Array) -> Array:
        wanted = _summed(self._scaled(actions).astype(self._float), self.component.input_order)
        cells = np.empty(wanted.shape[::-1], np.int64)
        for line, own_wanted, own_cells in zip(self._lines, wanted.T.copy(), cells, strict=True):
            follow_line(line, own_wanted, own_cells, True, np.empty_like(own_wanted))
        return cells.T

    def decode(self, cells: Array) -> Array:
        by_line = list(zip(self._lines, cells.T.copy(), strict=True))
        if self.component.primitive_order == 2:
            changes = np.column_stack([line.levels[own] for line, own in by_line])
            return self._unscaled(_summed(changes, 2 - self.component.input_order))
        values = np.empty(cells.shape[::-1], np.float32)
        for (line, own), positions in zip(by_line, values, strict=True):
            follow_line(line, positions, own, False, positions)
        for _ in range(self.component.input_order):
            values = np.diff(values, prepend=np.float32(0))
        return self._unscaled(values.T)

    def relative(self, actions: Array, start: Array) -> Array:
        moves: Array = actions - start
        return moves

    def absolute(self, actions: Array, start: Array) -> Array:
        positions: Array = actions + start
        return positions

    def distances(self, actions: Array, others: Array) -> Array:
        misses: Array = np.abs(_summed(actions - others, self.component.input_order))
        return misses

    def _line(self, at: int, levels: Array) -> Line:
        component = self.component
        rest_within = np.float32(-1)
        if component.primitive_selection == "smooth":
            rest_within = np.float32(component.distortion_limit[at])
            if component.primitive_order == 1:
                rest_within += SLACK
        low, high = -np.inf, np.inf
        if component.primitive_order == 1 and "order_0" in component.constraints:
            low, high = (ends[at] for ends in component.constraints["order_0"])
        own = levels.astype(np.float32).astype(self._float)
        if not np.isfinite(own).all():
            raise ValueError(f"the component {component.name!r:.60} has levels beyond the range of float32")
        zero = int(np.searchsorted(levels, 0))
        return Line(own, zero, component.primitive_order, *np.array([rest_within, low, high], self._float))


class RotationCoder(Coder):
    def __init__(self, component: Component, levels: Sequence[Array]) -> None:
        super().__init__(component)
        self._is_euler = component.representation == "euler_xyz"
        xs, ys, zs = (np.array(own) for own in levels)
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

    def encode(self, actions: Array) -> Array:
        cells = np.empty(actions.shape, np.int64)
        choose_turns(self._turns, self._path(self._scaled(actions).astype(np.float64)), cells)
        return cells

    def decode(self, cells: Array) -> Array:
        vectors = np.column_stack([own[cells[:, axis]] for axis, own in enumerate(self._turns.levels)])
        lengths = np.linalg.norm(vectors, axis=1)
        is_long = lengths > self._turns.longest
        vectors[is_long] *= self._turns.longest / lengths[is_long, None]
        n_sums = self.component.primitive_order - self.component.input_order
        if n_sums == 0 and not self._is_euler:
            return self._unscaled(vectors)
        return self._unscaled(self._written(self._accumulated(rotations.from_vectors(vectors), n_sums)))

    def relative(self, actions: Array, start: Array) -> Array:
        return self._after(rotations.inverse(self._read(start * self._scale)), actions)

    def absolute(self, actions: Array, start: Array) -> Array:
        return self._after(self._read(start * self._scale), actions)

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
        turned: Array = self._written(both) / self._scale
        return turned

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
