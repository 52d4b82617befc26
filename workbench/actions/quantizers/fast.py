"""FAST's first stage: the rounded cosine transform of a chunk."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from workbench.actions.episodes import as_episodes, checked_actions, positive
from workbench.actions.quantizers.levels import MARGIN, RESOLUTION, BaseQuantizer
from workbench.support.checks import MAX_BINS, MAX_LOOKAHEAD, Array, whole_number

_FITTED_CELLS = 20_000_000  # above this, not every start of a chunk is tried


class FastQuantizer(BaseQuantizer):
    """Scales each dimension to [-1, 1], takes the orthonormal DCT-II along time, multiplies by `scale` and rounds.

    The cells are one column: every dimension's lowest frequency, then the next. A dimension
    of order 1 is taken relative to `start`. The error has no guaranteed bound.
    """

    horizon: int

    def __init__(
        self,
        *,
        low: Sequence[float],
        high: Sequence[float],
        coefficients: Sequence[int],
        horizon: int,
        scale: float,
        order: Any = 0,
        names: Sequence[str] | None = None,
        fps: float | None = None,
    ) -> None:
        self._low, self._high = checked_actions([low, high], "the range")
        super().__init__(order, len(low), whole_number("horizon", horizon, 1, MAX_LOOKAHEAD // len(low)), names, fps)
        whole_number("FAST's order", max(self.order), 0, 1)
        self._lowest, highest = (whole_number("a coefficient", each, -MAX_BINS, MAX_BINS) for each in coefficients)
        self.scale = positive("scale", scale)
        self._zeros = [-self._lowest]
        self.bins = (whole_number("the number of levels", highest - self._lowest + 1, 1, MAX_BINS),)
        half_range = (self._high - self._low) / 2
        self._gain = self.scale / np.where(half_range > RESOLUTION * np.abs(self._high), half_range, 1)

    @classmethod
    def fit(cls, episodes: Any, *, horizon: int | None = None, scale: float = 10, order: Any = 0) -> Self:
        """Scale by the least and greatest values. The horizon defaults to one second, or to 16 steps."""
        episodes = as_episodes(episodes)
        values, horizon = np.concatenate(episodes), episodes._usual_horizon if horizon is None else horizon
        settings: dict[str, Any] = {"low": values.min(0), "high": values.max(0), "horizon": horizon, "scale": scale}
        settings |= {"order": order, "names": episodes.names, "fps": episodes.fps}
        trial, low, high = cls(coefficients=(0, 0), **settings), 0.0, 0.0
        stride = horizon if values.size * horizon > _FITTED_CELLS else 1
        for episode in episodes:
            padded = np.pad(episode, ((1, horizon - 1), (0, 0)), "edge")
            windows = sliding_window_view(padded, horizon + 1, axis=0)[::stride].swapaxes(1, 2)
            found = trial._transform(windows[:, 1:], windows[:, :1])
            low, high = min(low, found.min()), max(high, found.max())
        margin = MARGIN * (high - low)
        if not high - low + 2 * margin < MAX_BINS - 2:
            raise ValueError(f"{scale=} needs more than {MAX_BINS:,} levels; lower it")
        return cls(coefficients=(int(np.floor(low - margin)), int(np.ceil(high + margin))), **settings)

    def __repr__(self) -> str:
        shape = f"{self.horizon} × {len(self.order)}"
        return f"<FastQuantizer: chunks of {shape}, scale {self.scale:g}, {self.bins[0]:,} atoms>"

    def _origin(self, start: Array) -> Array:
        return np.where(self.order, start, (self._low + self._high) / 2)

    def _transform(self, actions: Array, start: Array) -> Array:
        from scipy.fft import dct

        return np.rint(dct((actions - self._origin(start)) * self._gain, axis=-2, norm="ortho"))

    def _quantize(self, actions: Array, start: Array) -> tuple[Array, Array]:
        if len(actions) != self.horizon:
            raise ValueError(f"the chunk has {len(actions)} steps, but FAST takes exactly {self.horizon}; pad it")
        wanted = self._transform(actions, start) - self._lowest
        cells = np.clip(wanted, 0, self.bins[0] - 1)
        return cells.astype(np.int64).reshape(-1, 1), cells != wanted

    def _dequantize(self, cells: Array, start: Array) -> Array:
        from scipy.fft import idct

        if len(cells) != self.horizon * len(start):
            raise ValueError(f"the stream has {len(cells)} coefficients, but a chunk has {self.horizon} × {len(start)}")
        scaled = idct(cells.reshape(self.horizon, -1) + float(self._lowest), axis=0, norm="ortho")
        return scaled / self._gain + self._origin(start)

    def _describe_overflow(self, step: int, dim: int) -> str:
        return f"frequency {step}, dimension {dim} ({self.names[dim]}): the coefficient is beyond the fitted range"

    def _to_dict(self) -> dict[str, Any]:
        ranges = {"low": self._low.tolist(), "high": self._high.tolist()}
        settings = {name: getattr(self, name) for name in ("horizon", "scale", "order", "names", "fps")}
        return {**ranges, "coefficients": [self._lowest, self._lowest + self.bins[0] - 1], **settings}
