"""FAST's grid: one column, of a chunk's rounded cosine coefficients."""

from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from workbench.actions.checks import checked_actions, positive
from workbench.actions.quantizers.grid import Grid
from workbench.actions.quantizers.habits import Habits, are_coarse
from workbench.actions.robot.bounds import RESOLUTION
from workbench.support.arrays import Array
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_BINS, MAX_LOOKAHEAD
from workbench.support.messages import ConfigError


class CosineGrid(Grid):
    rows_are_steps = False
    horizon: int

    def __init__(
        self,
        low: Sequence[float] | Array,
        high: Sequence[float] | Array,
        coefficients: Sequence[int],
        horizon: int,
        scale: float,
        order: ArrayLike,
        names: Sequence[str] | None = None,
        fps: float | None = None,
    ) -> None:
        self._low, self._high = checked_actions([low, high], "the range")
        horizon = whole_number("horizon", horizon, 1, MAX_LOOKAHEAD // len(low))
        super().__init__(len(low), order, horizon, names, fps)
        whole_number("FAST's order", max(self.order), 0, 1)
        lowest, highest = (whole_number("a coefficient", each, -MAX_BINS, MAX_BINS) for each in coefficients)
        self.scale = positive("scale", scale)
        self.bins = (whole_number("the number of levels", highest - lowest + 1, 1, MAX_BINS),)
        self.zeros = [-lowest]
        self.column_names = ["coefficient"]
        self._lowest = lowest
        self._highest = highest
        self.middle = (self._low + self._high) / 2
        half_range = (self._high - self._low) / 2
        is_varying = half_range > RESOLUTION * np.abs(self._high)
        self._gain = self.scale / np.where(is_varying, half_range, 1)

    def transform(self, actions: Array, start: Array) -> Array:
        """The rounded coefficients `[..., frequencies, dimensions]` of actions `[..., steps, dimensions]`."""
        from scipy.fft import dct

        scaled = (actions - self._origin(start)) * self._gain
        return np.rint(dct(scaled, axis=-2, norm="ortho"))

    def n_rows(self, n_steps: int) -> int:
        return n_steps * len(self.order)

    def check_horizon(self, n_steps: int) -> None:
        if n_steps != self.horizon:
            raise ValueError(f"FAST takes chunks of exactly {self.horizon} steps, not horizon={n_steps!r}")

    def scheme_with(self, serializer_scheme: str, is_flat: bool) -> str:
        if not is_flat:
            raise ConfigError("FAST merges neighbouring coefficients, so it takes a BPESerializer")
        return "fast"

    def identity(self, token_cells: Array) -> Hashable:
        return tuple(value + self._lowest for _, _, value in token_cells.tolist())

    @property
    def usual_errors(self) -> Array:
        """By dimension, what rounding does to a step, roughly."""
        errors: Array = (self._high - self._low) / 2 / self.scale / 4
        return errors

    @property
    def zero_dims(self) -> list[int]:
        return [dim for dim in range(len(self.names)) if self._low[dim] == self._high[dim] == 0]

    def presumed_habits(self) -> Habits:
        is_beyond_normalised = (self._low > 2).any() or (self._high < -2).any()
        return Habits(in_raw_units=are_coarse(self.usual_errors) and bool(is_beyond_normalised))

    def completed(self, cells: Array, start: Array | None, n_steps: int) -> Array:
        """Coefficients have no order in time, so those that are missing are zero: the chunk gets smoother."""
        if len(cells) < len(self.names):
            return super().completed(cells[:0], start, n_steps)
        missing = np.full((self.n_rows(n_steps) - len(cells), 1), self.zeros[0])
        return self.dequantize(np.concatenate([cells, missing]), start)

    def cause_of_atoms(self) -> str:
        return f"FAST's scale, {self.scale:g}, sets the number of atoms. For fewer, pass a smaller scale"

    def describe_overflow(self, step: int, dim: int) -> str:
        return f"frequency {step}, dimension {dim} ({self.names[dim]}): the coefficient is beyond the fitted range"

    def arguments(self) -> dict[str, object]:
        return {
            "low": self._low.tolist(),
            "high": self._high.tolist(),
            "coefficients": [self._lowest, self._highest],
            "horizon": self.horizon,
            "scale": self.scale,
            "order": list(self.order),
            "names": list(self.names),
            "fps": self.fps,
        }

    def _origin(self, start: Array) -> Array:
        return np.where(self.order, start, self.middle)

    def quantize_checked(self, actions: Array, start: Array) -> tuple[Array, Array]:
        if len(actions) != self.horizon:
            raise ValueError(f"the chunk has {len(actions)} steps, but FAST takes exactly {self.horizon}; pad it")
        wanted = self.transform(actions, start) - self._lowest
        cells = np.clip(wanted, 0, self.bins[0] - 1)
        column = cells.astype(np.int64).reshape(-1, 1)
        return column, cells != wanted

    def _dequantize(self, cells: Array, start: Array) -> Array:
        from scipy.fft import idct

        if len(cells) != self.n_rows(self.horizon):
            raise ValueError(f"the stream has {len(cells)} coefficients, but a chunk has {self.horizon} × {len(start)}")
        coefficients = cells.reshape(self.horizon, -1) + float(self._lowest)
        scaled: Array = idct(coefficients, axis=0, norm="ortho")
        actions: Array = scaled / self._gain + self._origin(start)
        return actions
