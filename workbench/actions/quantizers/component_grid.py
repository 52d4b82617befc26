"""A grid of levels that quantizes as ActionCodec2 does. Its *layout* holds the `components` of a configuration.

ActionCodec2 begins every chunk at zero. So a component that takes positions and quantizes moves is given the chunk
as seen from the start, and a start of zeros gives ActionCodec2's own cells.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from workbench.actions.actioncodec2.components import Component, read_components
from workbench.actions.actioncodec2.quantizer import SLACK, AdditiveCoder, Coder, RotationCoder
from workbench.actions.quantizers.level_grid import LevelGrid
from workbench.actions.robot.robot import Robot
from workbench.support.arrays import Array

_ROUNDING = 1e-3  # the share of a bound that sums in float32 may add to it


@dataclass(frozen=True)
class ComponentRobot(Robot):
    """For measuring only. Its `deltas` include turns, which likewise hold still at zero."""

    coders: tuple[Coder, ...] = ()

    @property
    def is_plain(self) -> bool:
        return set(self.kinds) == {"value"}

    @property
    def kinds(self) -> list[str]:
        turning = {dim for coder in self.coders if coder.component.is_rotation for dim in coder.dims}
        return ["rotation" if dim in turning else kind for dim, kind in enumerate(super().kinds)]

    def distances(self, actions: Array, others: Array) -> Array:
        distances = np.empty(actions.shape)
        for coder in self.coders:
            distances[:, coder.dims] = coder.distances(actions[:, coder.dims], others[:, coder.dims])
        return distances


class ComponentGrid(LevelGrid):
    format_version = 2
    overflow_remedy = "check the units and start= (ActionCodec2 clips such a chunk in silence)"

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
        self.components = read_components(layout["components"], n_dims)
        if (self.bounds, self.order) != bounds_and_orders(self.components):
            raise ValueError("max_error and order must be those that the layout's components state")
        with np.errstate(over="ignore"):
            self._coders = tuple(map(self._coder, self.components))
        deltas = tuple(dim for component in self.components if component.input_order for dim in component.dims)
        self.robot = ComponentRobot(n_dims, deltas=deltas, coders=self._coders)
        self.middle = np.zeros(n_dims)
        self.needs_start = any(component.counts_from_start for component in self.components)
        self._tolerances = np.array(self.bounds) * (1 + _ROUNDING)
        for component in self.components:
            if not component.is_rotation:
                self._tolerances[list(component.dims)] += SLACK / np.array(component.scale)

    def checked_start(self, start: ArrayLike | None) -> Array:
        if start is None and self.needs_start:
            raise ValueError(
                "this quantizes moves, so pass start=: the action before the chunk, "
                f"or np.zeros({len(self.order)}) to begin where ActionCodec2 does"
            )
        return super().checked_start(start)

    def completed(self, cells: Array, start: Array | None, n_steps: int) -> Array:
        for component in self.components:
            if component.input_order == 2:
                raise ValueError(f"{component.name!r} takes changes of velocity, so zeros would not hold it still")
        return super().completed(cells, start, n_steps)

    def describe_overflow(self, step: int, dim: int) -> str:
        (name,) = (component.name for component in self.components if dim in component.dims)
        return (
            f"step {step}, dimension {dim} ({self.names[dim]}): the levels and constraints of the component "
            f"{name!r} do not reach within {self.bounds[dim]:g} of the chunk"
        )

    def arguments(self) -> dict[str, object]:
        return super().arguments() | {"layout": layout_of(self.components)}

    def _coder(self, component: Component) -> Coder:
        kind = RotationCoder if component.is_rotation else AdditiveCoder
        return kind(component, [self.levels[dim] for dim in component.dims])

    def quantize_checked(self, actions: Array, start: Array) -> tuple[Array, Array]:
        cells = np.empty(actions.shape, np.int64)
        with np.errstate(all="ignore"):  # what float32 cannot hold is reported as clipped
            for coder in self._coders:
                own = actions[:, coder.dims]
                if _is_displaced(coder, start):
                    own = coder.relative(own, start[coder.dims])
                cells[:, coder.dims] = coder.encode(own)
            return cells, ~(self.robot.distances(self._dequantize(cells, start), actions) <= self._tolerances)

    def _dequantize(self, cells: Array, start: Array) -> Array:
        actions = np.empty(cells.shape)
        for coder in self._coders:
            own = coder.decode(cells[:, coder.dims])
            actions[:, coder.dims] = coder.absolute(own, start[coder.dims]) if _is_displaced(coder, start) else own
        return actions


def _is_displaced(coder: Coder, start: Array) -> bool:
    return coder.component.counts_from_start and bool(start[coder.dims].any())


def layout_of(components: Sequence[Component]) -> dict[str, object]:
    return {"components": {component.name: component.to_json() for component in components}}


def bounds_and_orders(components: Sequence[Component]) -> tuple[tuple[float, ...], tuple[int, ...]]:
    """By dimension."""
    rows = [
        (dim, bound, component.primitive_order)
        for component in components
        for dim, bound in zip(component.dims, component.bounds, strict=True)
    ]
    _, bounds, orders = zip(*sorted(rows), strict=True)
    return bounds, orders
