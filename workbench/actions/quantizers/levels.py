"""Floats to integer cells, within a guaranteed error."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from workbench.actions.episodes import Episodes, as_episodes, checked_actions, positive
from workbench.kernels.jit import kernel
from workbench.support.checks import MAX_BINS, MAX_HORIZON, Array, ends_of, frozen, one_of, whole_number
from workbench.support.warnings import warn

MARGIN = 0.25  # of the fitted range, on each side, for unseen data
RESOLUTION = 1e-6  # of a value's size; smaller differences are the rounding noise of float32
_DEFAULT_ERROR = 0.005  # of a dimension's range
_ORDER_2_HANDICAP = 1.2  # BPE finds steady moves itself, and at order 2 a policy's mistake grows with every step
_SPACING = 2 * (1 - 2**-20)  # in error bounds; a hair under two, so that rounding stays within the bound


class BaseQuantizer(ABC):
    """What `ActionTokenizer` needs of its first stage."""

    bins: tuple[int, ...]
    _zeros: list[int]  # by column of cells, the cell that stands for zero

    def __init__(
        self, order: Any, n_dims: int, horizon: int | None, names: Sequence[str] | None, fps: float | None
    ) -> None:
        self.order = tuple(whole_number("order", each, 0, 2) for each in per_dimension("order", order, n_dims))
        self.horizon = None if horizon is None else whole_number("horizon", horizon, 1, MAX_HORIZON)
        described = Episodes([np.zeros((1, n_dims))], fps, names)
        self.names, self.fps = tuple(described.names), described.fps

    def quantize(self, actions: Any, start: Any = None, *, on_overflow: str = "raise") -> Array:
        """Integer cells. `start` is the action before the first; orders above 0 need it.

        What lies beyond the fitted range raises, or with `on_overflow="clip"` is clipped and counted in a warning.
        """
        one_of("on_overflow", on_overflow, ("raise", "clip"))
        cells, overflows = self._quantize(self._checked(actions), self._start(start))
        if overflows.any():
            if on_overflow == "raise":
                raise ValueError(
                    f"{self._describe_overflow(*np.argwhere(overflows)[0])}; fit on more data "
                    'and with the horizon= of your chunks, or pass on_overflow="clip"'
                )
            warn(f"{overflows.sum():,} of {overflows.size:,} cells were clipped to the fitted range")
        return cells

    def count_overflows(self, actions: Any, start: Any = None) -> int:
        """How many cells `on_overflow="clip"` would clip."""
        return int(self._quantize(self._checked(actions), self._start(start))[1].sum())

    def dequantize(self, cells: Any, start: Any = None) -> Array:
        values = np.asarray(cells)
        if values.dtype.kind not in "iu" or values.ndim != 2 or values.shape[1] != len(self.bins):
            raise ValueError(f"expected integer cells as [steps, {len(self.bins)}], not {values.dtype} {values.shape}")
        for step, dim in np.argwhere((values < 0) | (values >= self.bins))[:1]:
            raise ValueError(
                f"step {step}, dimension {dim}: cell {values[step, dim]} is outside 0–{self.bins[dim] - 1}"
            )
        return self._dequantize(np.array(values, np.int64, order="C"), self._start(start))

    @abstractmethod
    def _quantize(self, actions: Array, start: Array) -> tuple[Array, Array]:
        """The cells, clipped, and which of them were."""

    @abstractmethod
    def _dequantize(self, cells: Array, start: Array) -> Array: ...

    @abstractmethod
    def _describe_overflow(self, step: int, dim: int) -> str: ...

    @abstractmethod
    def _to_dict(self) -> dict[str, Any]:
        """The constructor's arguments."""

    def _checked(self, actions: Any) -> Array:
        values = checked_actions(actions, "the chunk")
        if values.shape[1] != len(self.order):
            raise ValueError(f"the chunk has {values.shape[1]} dimensions, but the quantizer has {len(self.order)}")
        return values

    def _start(self, start: Any) -> Array:
        if start is None and any(self.order):
            raise ValueError("orders 1 and 2 quantize moves, so pass start=: the action before the chunk, or its first")
        values = np.zeros(len(self.order)) if start is None else np.array(np.asarray(start), np.float64)
        if values.shape != (len(self.order),) or not np.isfinite(values).all():
            raise ValueError(f"start must be {len(self.order)} finite numbers, not {start!r:.100}")
        return values


def per_dimension(name: str, value: Any, n_dims: int) -> list[Any]:
    values = [value] * n_dims if np.ndim(value) == 0 else list(value)
    if len(values) != n_dims:
        raise ValueError(f"{name} has {len(values)} values; give one, or one for each of the {n_dims} dimensions")
    return values


@kernel
def _follow(
    actions: Array, start: Array, orders: Array, levels: Array, edges: Array, cells: Array, choose: bool, out: Array
) -> None:
    """Reconstruct into `out`. With `choose`, each cell is first set to the level nearest its action."""
    for dim in range(len(start)):
        own = levels[edges[dim] : edges[dim + 1]]
        position, velocity = start[dim], 0.0
        for step in range(len(cells)):
            predicted = position + velocity if orders[dim] else 0.0
            if choose:
                move, low, high = actions[step, dim] - predicted, 0, len(own) - 1
                while low < high:
                    middle = (low + high) >> 1
                    low, high = (low, middle) if move - own[middle] <= own[middle + 1] - move else (middle + 1, high)
                cells[step, dim] = low
            position = out[step, dim] = predicted + own[cells[step, dim]]
            if orders[dim] == 2:
                velocity += own[cells[step, dim]]


class Quantizer(BaseQuantizer):
    """Each dimension has sorted `levels`, for its value (order 0), its move (1) or its change of velocity (2).

    Moves are measured from the reconstruction, so the error stays within `max_error` and never builds up.
    """

    def __init__(
        self,
        levels: Sequence[Any],
        *,
        max_error: Any,
        order: Any,
        horizon: int | None = None,
        names: Sequence[str] | None = None,
        fps: float | None = None,
    ) -> None:
        super().__init__(order, len(levels), horizon, names, fps)
        self.levels = tuple(frozen(np.array(own, np.float64)) for own in levels)
        self.max_error = tuple(positive("max_error", x) for x in per_dimension("max_error", max_error, len(levels)))
        for dim, own in enumerate(self.levels):
            if own.ndim != 1 or not np.isfinite(own).all() or (np.diff(own) <= 0).any() or 0 not in own:
                raise ValueError(f"the levels of dimension {dim} must be finite, rising, and include zero")
        self.bins = tuple(whole_number("the number of levels", len(own), 1, MAX_BINS) for own in self.levels)
        self._tables = np.array(self.order), np.concatenate(self.levels), ends_of([0, *self.bins])
        self._zeros = [int(np.searchsorted(own, 0)) for own in self.levels]

    @classmethod
    def fit(cls, episodes: Any, *, max_error: Any = None, order: Any = None, horizon: int | None = None) -> Self:
        """Fit levels that cover every frame, with a margin. Settings are scalars, or one per dimension.

        By default the bound is 0.5% of a dimension's range, and the order is the one whose cells have the
        least entropy; order 2 has to win clearly. With a `horizon`, chunks that start anywhere are covered too.
        A dimension with one or two distinct values gets just those and zero, at order 0.
        """
        episodes = as_episodes(episodes)
        n_dims, fitted = len(episodes.names), []
        asked = zip(per_dimension("max_error", max_error, n_dims), per_dimension("order", order, n_dims), strict=True)
        for dim, (bound, own_order) in enumerate(asked):
            series = [episode[:, dim] for episode in episodes]
            fitted.append(_fit_dimension(series, bound, own_order, horizon, f"dimension {dim} ({episodes.names[dim]})"))
        levels, bounds, orders = zip(*fitted, strict=True)
        return cls(levels, max_error=bounds, order=orders, horizon=horizon, names=episodes.names, fps=episodes.fps)

    def __repr__(self) -> str:
        width = max(map(len, [*self.names, "dimension"]))
        rows = zip(self.names, self.order, self.max_error, self.bins, strict=True)
        lines = [f"{name:{width}}  {order:5}  {bound:9.3g}  {n_bins:5}" for name, order, bound, n_bins in rows]
        title = f"Quantizer with {sum(self.bins):,} atoms" + f", for chunks of {self.horizon} steps" * bool(
            self.horizon
        )
        return "\n".join([title, f"{'dimension':{width}}  order  max_error   bins", *lines])

    def _quantize(self, actions: Array, start: Array) -> tuple[Array, Array]:
        cells, reconstructed = np.empty(actions.shape, np.int64), np.empty(actions.shape)
        _follow(actions, start, *self._tables, cells, True, reconstructed)
        return cells, np.abs(reconstructed - actions) > self.max_error

    def _dequantize(self, cells: Array, start: Array) -> Array:
        reconstructed = np.empty(cells.shape)
        _follow(reconstructed, start, *self._tables, cells, False, reconstructed)
        return reconstructed

    def _describe_overflow(self, step: int, dim: int) -> str:
        what, levels = ("value", "move", "change of velocity")[self.order[dim]], self.levels[dim]
        return (
            f"step {step}, dimension {dim} ({self.names[dim]}): the {what} is not within {self.max_error[dim]:g} "
            f"of any of the {len(levels)} fitted levels, from {levels[0]:g} to {levels[-1]:g}"
        )

    def _to_dict(self) -> dict[str, Any]:
        settings = {name: getattr(self, name) for name in ("max_error", "order", "horizon", "names", "fps")}
        return {**settings, "levels": [own.tolist() for own in self.levels]}


def _moves(series: list[Array], order: int) -> Array:
    """What an exact reconstruction would have to quantize, starting at rest from each first value."""
    return np.concatenate([np.diff(each, order, prepend=[each[0]] * order) for each in series])


def _fit_dimension(
    series: list[Array], bound: Any, order: Any, horizon: int | None, place: str
) -> tuple[Array, float, int]:
    values = np.concatenate(series)
    low, high = values.min(), values.max()
    usual = max(_DEFAULT_ERROR * (high - low or abs(high) or 1), RESOLUTION * abs(high))
    bound = positive("max_error", float(f"{usual:.2g}") if bound is None else bound)
    orders = range(3) if order is None else [whole_number("order", order, 0, 2)]
    if ((values == low) | (values == high)).all():
        return np.unique([low, 0, high]) + 0.0, bound, 0
    options = []
    for each in orders:
        moves = _moves(series, each)
        if each == 2 and horizon:  # a chunk may start, or be padded, at full speed
            fastest = np.abs(_moves(series, 1)).max()
            moves = np.append(moves, [-fastest, fastest])
        # The errors of earlier steps add up to 2^order - 1 bounds to a move.
        slack = MARGIN * np.ptp(moves) + (2**each - 1) * bound
        first, last = (
            np.rint(edge / (_SPACING * bound)) for edge in (min(moves.min() - slack, 0), max(moves.max() + slack, 0))
        )
        if last - first < MAX_BINS:
            options.append((np.arange(first, last + 1) * (_SPACING * bound) + 0.0, bound, each))
    if not options:
        raise ValueError(
            f"{place}: max_error={bound:g} needs more than {MAX_BINS:,} levels; allow more, or use another order"
        )
    return options[0] if len(options) == 1 else min(options, key=lambda option: _cost(series, horizon, *option))


def _cost(series: list[Array], horizon: int | None, levels: Array, bound: float, order: int) -> float:
    """Bits per cell on a sample, plus a little for each level, which takes a token's place."""
    trial = Quantizer([levels], max_error=bound, order=order)
    sample = Episodes([each[:2000, None] for each in series[:: len(series) // 50 + 1]])
    cells = np.concatenate(
        [trial._quantize(chunk.actions.copy(), chunk.start.copy())[0] for chunk in sample.chunks(horizon)]
    )
    shares = np.unique(cells, return_counts=True)[1] / len(cells)
    return float(-(shares * np.log2(shares)).sum()) * (_ORDER_2_HANDICAP if order == 2 else 1) + len(levels) / 1000
