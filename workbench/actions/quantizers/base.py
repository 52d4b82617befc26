"""What every quantizer offers."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

import workbench
from workbench.actions.quantizers.grid import Grid
from workbench.actions.quantizers.habits import Habits, warn_if_normalised
from workbench.support.arrays import Array
from workbench.support.checks import one_of
from workbench.support.messages import warn


class BaseQuantizer:
    """The first stage of an `ActionTokenizer`. `kinds` names each dimension's, such as "value" or "angle".

    Its `grid` and `habits` serve this library's upper layers, and are not public.
    """

    _public_name: ClassVar[str]  # pickles hold it

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.bins = grid.bins
        self.order = grid.order
        self.horizon = grid.horizon
        self.names = grid.names
        self.fps = grid.fps
        self.kinds = tuple(grid.robot.kinds)
        self.needs_start = grid.needs_start
        self.habits = Habits()

    def quantize(self, actions: ArrayLike, start: ArrayLike | None = None, *, on_overflow: str = "raise") -> Array:
        """Integer cells for `[steps, dimensions]`. `start` is the action before the first; orders above 0 need it.

        What lies beyond the fitted range raises, or with `on_overflow="clip"` is clipped and counted in a warning.

        >>> quantizer = wb.Quantizer([[-1, 0, 1]], max_error=0.5, order=1)
        >>> quantizer.quantize([[6.0], [6.2], [5.0]], start=[5.0]).tolist()
        [[2], [1], [0]]
        """
        chunk = self.grid.checked_chunk(actions)
        cells, overflows = self.grid.quantize_checked(chunk, self.grid.checked_start(start))
        report_misfits(self, [chunk], [overflows], on_overflow)
        return cells

    def count_overflows(self, actions: ArrayLike, start: ArrayLike | None = None) -> int:
        """How many cells `on_overflow="clip"` would clip.

        >>> wb.Quantizer([[-1, 0, 1]], max_error=0.5, order=0).count_overflows([[0.9], [7.0]])
        1
        """
        _, overflows = self.grid.quantize(actions, start)
        return int(overflows.sum())

    def dequantize(self, cells: ArrayLike, start: ArrayLike | None = None) -> Array:
        """The actions `[steps, dimensions]` that cells stand for. `start` must be the one that `quantize` had.

        >>> quantizer = wb.Quantizer([[-1, 0, 1]], max_error=0.5, order=1)
        >>> quantizer.dequantize([[2], [1], [0]], start=[5.0]).tolist()
        [[6.0], [6.0], [5.0]]
        """
        return self.grid.dequantize(cells, start)

    def __reduce__(self) -> tuple[object, ...]:
        return workbench.unpickle, ("quantizer", self._public_name, self.grid.arguments(), self.habits.to_json())


def report_misfits(
    quantizer: BaseQuantizer, chunks: Sequence[Array], overflows: Sequence[Array], on_overflow: str
) -> None:
    """Raise or warn for what was clipped, and warn of chunks that look as if they were in other units."""
    one_of("on_overflow", on_overflow, ("raise", "clip"))
    if quantizer.habits.in_raw_units:
        warn_if_normalised(chunks)
    counts = [np.count_nonzero(own) for own in overflows]
    if not any(counts):
        return
    if on_overflow == "clip":
        warn(f"{sum(counts):,} of {sum(own.size for own in overflows):,} cells were clipped to the fitted range")
        return
    raise ValueError(f'{first_overflow(quantizer.grid, overflows)}, or pass on_overflow="clip"')


def first_overflow(grid: Grid, overflows: Sequence[Array]) -> str:
    """Where the first of some chunks goes beyond the fitted range, and the remedy."""
    number = next(number for number, own in enumerate(overflows) if own.any())
    step, dim = np.argwhere(overflows[number])[0]
    place = f"chunk {number}, " if len(overflows) > 1 else ""
    return f"{place}{grid.describe_overflow(step, dim)}; {grid.overflow_remedy}"
