"""FAST's first stage: the rounded cosine transform of a chunk."""

from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from workbench.actions.checks import by_name
from workbench.actions.episodes import Episodes, as_episodes, usual_horizon
from workbench.actions.quantizers.base import BaseQuantizer
from workbench.actions.quantizers.cosine_grid import CosineGrid
from workbench.actions.quantizers.grid import MARGIN
from workbench.actions.quantizers.habits import Habits, is_in_raw_units
from workbench.actions.robot.undeclared import warn_of_kinds_in_fast
from workbench.support.arrays import Array
from workbench.support.limits import MAX_BINS

_FITTED_CELLS = 20_000_000  # above this, not every start of a chunk is tried


class FastQuantizer(BaseQuantizer):
    """Scales each dimension to [-1, 1], takes the orthonormal DCT-II along time, multiplies by `scale` and rounds.

    The cells are one column: every dimension's lowest frequency, then the next. A dimension
    of order 1 is taken relative to `start`. The error has no guaranteed bound. `low` and `high` are each
    dimension's range, and `coefficients` the least and greatest that have a cell. Most are made by `fit`.

    >>> quantizer = wb.FastQuantizer(low=[-1], high=[1], coefficients=(-20, 20), horizon=4, scale=10)
    >>> quantizer.quantize([[0.5]] * 4).tolist()
    [[30], [20], [20], [20]]
    """

    _public_name = "FastQuantizer"
    horizon: int

    def __init__(
        self,
        *,
        low: Sequence[float] | Array,
        high: Sequence[float] | Array,
        coefficients: Sequence[int],
        horizon: int,
        scale: float,
        order: ArrayLike = 0,
        names: Sequence[str] | None = None,
        fps: float | None = None,
    ) -> None:
        grid = CosineGrid(low, high, coefficients, horizon, scale, order, names, fps)
        super().__init__(grid)
        self.scale = grid.scale

    @classmethod
    def fit(
        cls, episodes: Iterable[ArrayLike], *, horizon: int | None = None, scale: float = 10, order: ArrayLike = 0
    ) -> Self:
        """Scale by the least and greatest values. The horizon defaults to one second, or to 16 steps.

        A greater `scale` gives a smaller error and more atoms. `order` is 0 or 1, once or per dimension.

        >>> ramp = np.linspace(0, 1, 50)[:, None]
        >>> wb.FastQuantizer.fit([ramp], horizon=8).quantize(ramp[:8]).shape
        (8, 1)
        """
        recorded = as_episodes(episodes)
        order = by_name(recorded.names, order, "order")
        if horizon is None:
            horizon = usual_horizon(recorded)
        values = np.concatenate(recorded)
        low, high = values.min(axis=0), values.max(axis=0)
        trial = CosineGrid(low, high, (0, 0), horizon, scale, order)
        stride = horizon if values.size * horizon > _FITTED_CELLS else 1
        least, greatest = _coefficient_range(trial, recorded, stride)
        margin = MARGIN * (greatest - least)
        if not greatest - least + 2 * margin < MAX_BINS - 2:
            raise ValueError(f"{scale=} needs more than {MAX_BINS:,} levels; lower it")
        quantizer = cls(
            low=low,
            high=high,
            coefficients=(int(np.floor(least - margin)), int(np.ceil(greatest + margin))),
            horizon=horizon,
            scale=scale,
            order=order,
            names=recorded.names,
            fps=recorded.fps,
        )
        warn_of_kinds_in_fast(recorded, values)
        quantizer.habits = Habits(in_raw_units=is_in_raw_units(values, trial.usual_errors))
        return quantizer

    def __repr__(self) -> str:
        shape = f"{self.horizon} × {len(self.order)}"
        return f"<FastQuantizer: chunks of {shape}, scale {self.scale:g}, {self.bins[0]:,} atoms>"


def _coefficient_range(grid: CosineGrid, episodes: Episodes, stride: int) -> tuple[float, float]:
    """Over chunks that start every `stride` steps. It includes zero."""
    least = greatest = 0.0
    for episode in episodes:
        padded = np.pad(episode, ((1, grid.horizon - 1), (0, 0)), "edge")
        windows = sliding_window_view(padded, grid.horizon + 1, axis=0)[::stride]
        windows = windows.swapaxes(1, 2)  # [chunks, the start and then the steps, dimensions]
        coefficients = grid.transform(windows[:, 1:], windows[:, :1])
        least = min(least, coefficients.min())
        greatest = max(greatest, coefficients.max())
    return least, greatest
