"""Floats to integer cells, within a guaranteed error."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self, TypeVar

from numpy.typing import ArrayLike

from workbench.actions.checks import by_name, per_dimension
from workbench.actions.quantizers.base import BaseQuantizer
from workbench.actions.quantizers.component_grid import ComponentGrid
from workbench.actions.quantizers.habits import Habits, is_in_raw_units
from workbench.actions.quantizers.level_fitting import fit_dimension
from workbench.actions.quantizers.level_grid import LevelGrid
from workbench.actions.quantizers.robot_fitting import fit_robot
from workbench.actions.quantizers.robot_grid import RobotGrid
from workbench.actions.quantizers.survey import Survey, batch_horizon, survey
from workbench.actions.robot.declaring import Dims, Kinds, Rotations, Thresholds
from workbench.support.checks import true_or_false


class Quantizer(BaseQuantizer):
    """Each dimension has sorted `levels`, for its value (order 0), its move (1) or its change of velocity (2).

    Moves are measured from the reconstruction, so the error stays within `max_error` and never builds up.
    `max_error` and `order` are scalars, or one per dimension. `horizon` is the steps of a chunk, or None
    for whole episodes. `bins` counts each dimension's levels. Most quantizers are made by `fit`,
    which also fills in `layout` where there are kinds of dimension, or no start.

    >>> wb.Quantizer([[-1, 0, 1], [0, 1]], max_error=0.5, order=[1, 0], names=["x", "grip"])
    Quantizer with 5 atoms
    dimension  order  max_error   bins
    x              1        0.5      3
    grip           0        0.5      2
    """

    _public_name = "Quantizer"
    grid: LevelGrid

    def __init__(
        self,
        levels: Sequence[ArrayLike],
        *,
        max_error: ArrayLike,
        order: ArrayLike,
        horizon: int | None = None,
        names: Sequence[str] | None = None,
        fps: float | None = None,
        layout: Mapping[str, Any] | None = None,
    ) -> None:
        arguments = levels, max_error, order, horizon, names, fps
        if layout is None:
            grid = LevelGrid(*arguments)
        elif "components" in layout:
            grid = ComponentGrid(*arguments, layout)
        else:
            grid = RobotGrid(*arguments, layout)
        super().__init__(grid)
        self.levels = grid.levels
        self.max_error = grid.bounds

    @classmethod
    def fit(
        cls,
        episodes: Iterable[ArrayLike],
        *,
        max_error: ArrayLike | Sequence[float | None] | None = None,
        order: ArrayLike | Sequence[int | None] | None = None,
        horizon: int | None = None,
        needs_start: bool = True,
        angles: Dims = None,
        rotations: Rotations = None,
        deltas: Dims = None,
        binary: Thresholds = None,
    ) -> Self:
        """Fit levels that cover every frame, with a margin. Settings are scalars, or one per dimension.

        By default the bound is 0.5% of a dimension's range, and the order is 0 or 1, whichever gives the cells
        less entropy. Chunks that start anywhere are covered, unless you ask for order 2 and give no `horizon`.
        A dimension with one or two distinct values gets just those, at order 0.

        Args:
            needs_start: With False, a chunk's cells also say where it starts, and constant dimensions have none.
            angles: Dimensions, by number or name, in radians and within one turn. The bound is around the circle.
            rotations: As `{(3, 4, 5, 6): "quat_xyzw"}`, or "quat_wxyz" or "rotvec". The bound is on the angle.
            deltas: Dimensions that the robot adds up. The bound is on their running sum within a chunk.
            binary: As `{6: 0.5}`: a threshold, from which up a dimension is at the higher of two values.
                One that is not mostly at two values, give or take its `max_error`, is refused.

        >>> ramp = np.linspace(0, 1, 50)[:, None]
        >>> quantizer = wb.Quantizer.fit([ramp], max_error=0.01, order=1)
        >>> cells = quantizer.quantize(ramp, start=ramp[0])
        >>> bool(np.abs(quantizer.dequantize(cells, start=ramp[0]) - ramp).max() <= 0.01)
        True
        """
        found = survey(episodes, max_error, Kinds(angles=angles, rotations=rotations, deltas=deltas, binary=binary))
        return fit_levels(cls, found, order, horizon, needs_start)

    def __repr__(self) -> str:
        title = f"Quantizer with {sum(self.bins):,} atoms"
        if self.horizon:
            title += f", for chunks of {self.horizon} steps"
        width = max(len(name) for name in (*self.names, "dimension"))
        lines = [title, f"{'dimension':{width}}  order  max_error   bins"]
        for dim, (name, kind) in enumerate(zip(self.names, self.kinds, strict=True)):
            line = f"{name:{width}}  {self.order[dim]:5}  {self.max_error[dim]:9.3g}  {len(self.levels[dim]):5}"
            lines.append(line if kind == "value" else f"{line}  {kind}")
        return "\n".join(lines)


AnyQuantizer = TypeVar("AnyQuantizer", bound=Quantizer)


def fit_levels(
    kind: type[AnyQuantizer],
    found: Survey,
    order: object,
    horizon: int | None,
    needs_start: bool,
    *,
    is_shared: bool = False,
) -> AnyQuantizer:
    """It gets a layout only where it needs one, so that older releases can read the rest."""
    recorded = found.episodes
    orders = per_dimension("order", by_name(recorded.names, order, "order"), len(recorded.names))
    if not true_or_false("needs_start", needs_start) and horizon is None:
        horizon = batch_horizon(recorded)
    layout = None
    if found.robot.is_plain and needs_start and not is_shared:
        fits = [
            fit_dimension([episode[:, dim] for episode in recorded], bound, orders[dim], horizon, found.place(dim))
            for dim, bound in enumerate(found.bounds)
        ]
    else:
        fits, layout = fit_robot(found, orders, horizon, needs_start)
    quantizer = kind(
        [fit.levels for fit in fits],
        max_error=found.bounds,
        order=[fit.order for fit in fits],
        horizon=horizon,
        names=recorded.names,
        fps=recorded.fps,
        **({"layout": layout} if layout else {}),
    )
    unused_zeros = tuple(dim for dim, fit in enumerate(fits) if fit.has_unused_zero)
    quantizer.habits = Habits(unused_zeros, is_in_raw_units(found.values, found.bounds))
    return quantizer
