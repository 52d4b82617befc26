"""The scheme FAST: a chunk's rounded cosine coefficients, and then flat BPE whose tokens may span the whole chunk."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from workbench.actions.checks import by_name, checked_actions, positive
from workbench.actions.encoder import ActionEncoder
from workbench.actions.episodes import Episodes, as_episodes, usual_horizon
from workbench.actions.flat_bpe import FlatTask
from workbench.actions.habits import Habits, is_in_raw_units
from workbench.actions.quantizer import MARGIN, BaseQuantizer
from workbench.actions.robot.bounds import RESOLUTION
from workbench.actions.robot.undeclared import warn_of_kinds_in_fast
from workbench.support.arrays import Array
from workbench.support.checks import whole_number
from workbench.support.limits import MAX_BINS, MAX_LOOKAHEAD
from workbench.support.messages import InputError, Part, Setting

_FITTED_CELLS = 20_000_000  # Above this, not every start of a chunk is tried.
_LARGEST = 1e290  # This leaves room in a float64 for a chunk's values and for the sums of the transform.


def cosine_transform(actions: Array) -> Array:
    """Return the orthonormal DCT-II of `[..., steps, dimensions]` along time."""
    from scipy.fft import dct

    return dct(actions, axis=-2, norm="ortho")


def inverse_cosine_transform(coefficients: Array) -> Array:
    from scipy.fft import idct

    return idct(coefficients, axis=-2, norm="ortho")


class FastEncoder(ActionEncoder):
    """The encoder of FAST, whose chunks all have one length."""

    def checked_horizon(self, horizon: int | None) -> int:
        n_steps = super().checked_horizon(horizon)
        if n_steps != self.quantizer.horizon:
            raise ValueError(f"FAST takes chunks of exactly {self.quantizer.horizon} steps, not horizon={n_steps}")
        return n_steps

    def _hold(self, prefix: list[int], start: Array | None, n_steps: int) -> Array:
        """Coefficients have no order in time, so those that are missing are zero, and the chunk gets smoother."""
        quantizer = self.quantizer
        cells = self._decoder.whole_rows(prefix, quantizer.n_rows(n_steps))
        if len(cells) < len(quantizer.names):
            return super()._hold([], start, n_steps)
        missing = np.full((quantizer.n_rows(n_steps) - len(cells), 1), quantizer.zeros[0])
        return quantizer.dequantize(np.concatenate([cells, missing]), start)


class FastQuantizer(BaseQuantizer):
    """Scales each dimension to [-1, 1], takes the orthonormal DCT-II along time, multiplies by `scale` and rounds.

    The cells are one column: every dimension's lowest frequency, then the next. A dimension
    of order 1 is taken relative to `start`. The error has no guaranteed bound. `low` and `high` are each
    dimension's range, and `coefficients` the least and greatest that have a cell. Most are made by `fit`.

    >>> quantizer = wb.FastQuantizer(low=[-1], high=[1], coefficients=(-20, 20), horizon=4, scale=10)
    >>> quantizer.quantize([[0.5]] * 4).tolist()
    [[30], [20], [20], [20]]
    """

    public_name = "FastQuantizer"
    scheme = "fast"
    encoder_class = FastEncoder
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
        self._low, self._high = checked_actions([low, high], "the range")
        horizon = whole_number(Setting("horizon"), horizon, 1, MAX_LOOKAHEAD // len(low))
        super().__init__(len(low), order, horizon, names, fps)
        if max(self.order) > 1:
            raise InputError("FAST's ", Setting("order"), f" is {max(self.order)}, outside 0–1")
        least, greatest = (whole_number("a coefficient", each, -MAX_BINS, MAX_BINS) for each in coefficients)
        self.scale = positive(Setting("scale"), scale)
        self.bins = (whole_number("the number of levels", greatest - least + 1, 1, MAX_BINS),)
        self.zeros = [-least]
        self.column_names = ["coefficient"]
        self.lookahead = self.n_rows(horizon)
        self._least = least
        with np.errstate(all="ignore"):
            self.middle = (self._low + self._high) / 2
            half_range = (self._high - self._low) / 2
            is_varying = half_range > RESOLUTION * np.abs(self._high)
            self._gain = self.scale / np.where(is_varying, half_range, 1)
            largest = np.abs([self.middle, self._gain, 1 / self._gain, self._gain * half_range]).max()
        if not largest < _LARGEST:
            raise InputError(
                Setting("scale", self.scale),
                f" on values from {self._low.min():g} to {self._high.max():g} takes numbers beyond {_LARGEST:g}, "
                "which would overflow; use a scale near 10, and ordinary units",
            )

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
        recording = as_episodes(episodes)
        frames = np.concatenate(recording)
        trial = cls(
            low=frames.min(axis=0),
            high=frames.max(axis=0),
            coefficients=(0, 0),
            horizon=usual_horizon(recording) if horizon is None else horizon,
            scale=scale,
            order=by_name(recording.names, order, "order"),
            names=recording.names,
            fps=recording.fps,
        )
        stride = trial.horizon if frames.size * trial.horizon > _FITTED_CELLS else 1
        least, greatest = _coefficient_range(trial, recording, stride)
        margin = MARGIN * (greatest - least)
        if not greatest - least + 2 * margin < MAX_BINS - 2:
            raise InputError(Setting("scale", scale), f" needs more than {MAX_BINS:,} levels; lower it")
        warn_of_kinds_in_fast(recording, frames)
        coefficients = int(np.floor(least - margin)), int(np.ceil(greatest + margin))
        habits = Habits(in_raw_units=is_in_raw_units(frames, trial.usual_errors))
        return cls.with_habits(trial.arguments() | {"coefficients": coefficients}, habits)

    def __repr__(self) -> str:
        shape = f"{self.horizon} × {len(self.names)}"
        return f"<FastQuantizer: chunks of {shape}, scale {self.scale:g}, {self.bins[0]:,} atoms>"

    def transform(self, actions: Array, start: Array) -> Array:
        """Return the rounded coefficients `[..., frequencies, dimensions]` of actions `[..., steps, dimensions]`."""
        return np.rint(cosine_transform((actions - self._origin(start)) * self._gain))

    @property
    def takes_stacks(self) -> bool:
        return True

    def to_cells(self, chunk: Array, start: Array) -> tuple[Array, Array]:
        if (n_steps := chunk.shape[-2]) != self.horizon:
            raise ValueError(f"the chunk has {n_steps} steps, but FAST takes exactly {self.horizon}; pad it")
        wanted = self.transform(chunk, start[..., None, :]) - self._least
        cells = np.clip(wanted, 0, self.bins[0] - 1)
        return cells.astype(np.int64).reshape(*chunk.shape[:-2], -1, 1), cells != wanted

    def to_actions(self, cells: Array, start: Array) -> Array:
        if len(cells) != self.n_rows(self.horizon):
            raise ValueError(f"the stream has {len(cells)} coefficients, but a chunk has {self.horizon} × {len(start)}")
        coefficients = cells.reshape(self.horizon, -1) + float(self._least)
        return inverse_cosine_transform(coefficients) / self._gain + self._origin(start)

    def _origin(self, start: Array) -> Array:
        return np.where(self.order, start, self.middle)

    def n_rows(self, n_steps: int) -> int:
        return n_steps * len(self.names)

    def arguments(self) -> dict[str, Any]:
        return {
            "low": self._low.tolist(),
            "high": self._high.tolist(),
            "coefficients": [self._least, self._least + self.bins[0] - 1],
            "horizon": self.horizon,
            "scale": self.scale,
            "order": list(self.order),
            "names": list(self.names),
            "fps": self.fps,
        }

    def identity(self, token_cells: Array) -> Hashable:
        return tuple(cell + self._least for _, _, cell in token_cells.tolist())

    @property
    def usual_errors(self) -> Array:
        """The error that rounding gives a step in each dimension, roughly."""
        return (self._high - self._low) / 2 / self.scale / 4

    @property
    def padding_dims(self) -> list[int]:
        return [dim for dim in range(len(self.names)) if self._low[dim] == self._high[dim] == 0]

    def cause_of_atoms(self) -> tuple[Part, ...]:
        return f"FAST's scale, {self.scale:g}, sets the number of atoms. For fewer, pass a smaller ", Setting("scale")

    def _describe_overflow(self, step: int, dim: int) -> str:
        return f"frequency {step}, {self.name_of(dim)}: the coefficient is beyond the fitted range"


def _coefficient_range(quantizer: FastQuantizer, episodes: Episodes, stride: int) -> tuple[float, float]:
    """Return the least and the greatest of zero and the coefficients of chunks that start every `stride` steps."""
    least = greatest = 0.0
    for episode in episodes:
        padded = np.pad(episode, ((1, quantizer.horizon - 1), (0, 0)), "edge")
        windows = sliding_window_view(padded, quantizer.horizon + 1, axis=0)[::stride]
        windows = windows.swapaxes(1, 2)  # [chunks, the start and then the steps, dimensions]
        coefficients = quantizer.transform(windows[:, 1:], windows[:, :1])
        least = min(least, coefficients.min())
        greatest = max(greatest, coefficients.max())
    return least, greatest


class FastTask(FlatTask):
    """The task of flat BPE, with FAST's quantizer."""

    quantizer_class = FastQuantizer
