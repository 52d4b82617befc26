"""A grid with a row for each step, and sorted levels for each dimension."""

from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from workbench.actions.checks import per_dimension, positive
from workbench.actions.levels.kernels import Ladders, follow
from workbench.actions.quantizers.grid import MARGIN, Grid
from workbench.actions.quantizers.habits import Habits, are_coarse
from workbench.support.arrays import Array, ends_of, frozen
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_BINS

_QUANTIZED_AT_ORDER = ("value", "move", "change of velocity")


class LevelGrid(Grid):
    rows_are_steps = True
    bounds: tuple[float, ...]

    def __init__(
        self,
        levels: Sequence[ArrayLike],
        max_error: ArrayLike,
        order: ArrayLike,
        horizon: int | None = None,
        names: Sequence[str] | None = None,
        fps: float | None = None,
    ) -> None:
        super().__init__(len(levels), order, horizon, names, fps)
        self.levels = tuple(frozen(np.array(own, np.float64)) for own in levels)
        bounds = per_dimension("max_error", max_error, len(levels))
        self.bounds = tuple(positive("max_error", bound) for bound in bounds)
        for dim, own in enumerate(self.levels):
            if not _are_levels(own):
                raise ValueError(f"the levels of dimension {dim} must be finite, rising, and include zero")
        self.bins = tuple(whole_number("the number of levels", len(own), 1, MAX_BINS) for own in self.levels)
        self.zeros = [int(np.searchsorted(own, 0)) for own in self.levels]
        self.column_names = list(self.names)
        self.n_levels = self.bins  # by dimension
        self.middle = np.array([own[np.abs(own - (own[0] + own[-1]) / 2).argmin()] for own in self.levels])
        self._ladders = Ladders(np.concatenate(self.levels), ends_of([0, *self.bins]), np.array(self.order), 0)

    def n_rows(self, n_steps: int) -> int:
        return n_steps

    def check_horizon(self, n_steps: int) -> None:
        """Any will do."""

    def scheme_with(self, serializer_scheme: str, is_flat: bool) -> str:
        return serializer_scheme

    def identity(self, token_cells: Array) -> Hashable:
        return tuple((time, dim, self.order[dim], self.levels[dim][value]) for time, dim, value in token_cells.tolist())

    def settings_by_dimension(self) -> dict[str, Sequence[object]]:
        return {"order": self.order, "bins": self.n_levels, "max_error": self.bounds}

    @property
    def zero_dims(self) -> list[int]:
        is_plain = (np.array(self.robot.kinds) == "value") & (np.array(self.order) == 0)
        return [dim for dim, own in enumerate(self.levels) if is_plain[dim] and len(own) == 1 and not self.middle[dim]]

    def presumed_habits(self) -> Habits:
        """Only fitting one or two values leaves gaps between so few levels."""
        unused_zeros = []
        is_beyond_normalised = False
        for dim, (own, order, bound) in enumerate(zip(self.levels, self.order, self.bounds, strict=True)):
            if order == 0 and len(own) == 3 and np.diff(own).max() > 2 * bound:
                unused_zeros.append(dim)
            is_beyond_normalised |= np.abs(own).max() > 2**order * (1 + 2 * MARGIN + bound)
        return Habits(tuple(unused_zeros), are_coarse(self.bounds) and bool(is_beyond_normalised))

    def cause_of_atoms(self) -> str:
        dim = int(np.argmax(self.n_levels))
        return (
            f"The error bound sets the number of atoms: at {self.bounds[dim]:g}, dimension {dim} ({self.names[dim]}) "
            f"alone has {self.n_levels[dim]:,}. For fewer, pass a larger max_error"
        )

    def describe_overflow(self, step: int, dim: int) -> str:
        what = _QUANTIZED_AT_ORDER[self.order[dim]]
        levels = self.levels[dim]
        return (
            f"step {step}, dimension {dim} ({self.names[dim]}): the {what} is not within {self.bounds[dim]:g} "
            f"of any of the {len(levels)} fitted levels, from {levels[0]:g} to {levels[-1]:g}"
        )

    def arguments(self) -> dict[str, object]:
        return {
            "max_error": list(self.bounds),
            "order": list(self.order),
            "horizon": self.horizon,
            "names": list(self.names),
            "fps": self.fps,
            "levels": [own.tolist() for own in self.levels],
        }

    def quantize_checked(self, actions: Array, start: Array) -> tuple[Array, Array]:
        cells = np.empty(actions.shape, np.int64)
        reconstructed = np.empty(actions.shape)
        follow(self._ladders, actions, start, cells, True, reconstructed)
        return cells, np.abs(reconstructed - actions) > self.bounds

    def _dequantize(self, cells: Array, start: Array) -> Array:
        reconstructed = np.empty(cells.shape)
        unread = reconstructed  # stands in for the actions, which only choosing needs
        follow(self._ladders, unread, start, cells, False, reconstructed)
        return reconstructed


def _are_levels(values: Array) -> bool:
    if values.ndim != 1 or not np.isfinite(values).all():
        return False
    return bool((np.diff(values) > 0).all()) and 0 in values
