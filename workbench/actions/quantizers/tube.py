"""The tube scheme's first stage."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from workbench.actions.episodes import usual_horizon
from workbench.actions.quantizers.base import BaseQuantizer
from workbench.actions.quantizers.grid import MARGIN
from workbench.actions.quantizers.habits import Habits, is_in_raw_units
from workbench.actions.quantizers.survey import Survey, batch_horizon, survey
from workbench.actions.quantizers.tube_grid import USUAL_REACH, TubeGrid
from workbench.actions.robot.bounds import has_two_values
from workbench.actions.robot.declaring import Dims, Kinds, Rotations, Thresholds
from workbench.support.checks import true_or_false

_BEAM = 16
_MAX_FITTED_REACH = 512


class TubeQuantizer(BaseQuantizer):
    """Writes a chunk one dimension after another, as moves in thirds of the dimension's error bound.

    The atoms are the same for every dimension and robot: a move of up to `reach` bounds, or a carry that adds to the
    next one. So nothing is clipped. With merges, an `ActionTokenizer` searches for the fewest tokens that stay within
    the bound, keeping `beam` ways open. `layout` holds what `fit` learned of the dimensions. Make one with `fit`.

    >>> ramp = np.linspace(0, 1, 50)[:, None]
    >>> quantizer = wb.TubeQuantizer.fit([ramp], max_error=0.01, horizon=10)
    >>> jump = np.array([[0.0], [5000.0]])
    >>> cells = quantizer.quantize(jump, start=[0.0])
    >>> bool(np.abs(quantizer.dequantize(cells, start=[0.0]) - jump).max() <= 0.01)
    True
    """

    _public_name = "TubeQuantizer"
    grid: TubeGrid
    horizon: int

    def __init__(
        self,
        *,
        max_error: ArrayLike,
        horizon: int,
        layout: Mapping[str, Any],
        reach: int = USUAL_REACH,
        beam: int = _BEAM,
        needs_start: bool = True,
        names: Sequence[str] | None = None,
        fps: float | None = None,
    ) -> None:
        grid = TubeGrid(max_error, horizon, names, fps, reach, beam, true_or_false("needs_start", needs_start), layout)
        super().__init__(grid)
        self.max_error = grid.bounds

    @classmethod
    def fit(
        cls,
        episodes: Iterable[ArrayLike],
        *,
        max_error: ArrayLike | Sequence[float | None] | None = None,
        horizon: int | None = None,
        needs_start: bool = True,
        angles: Dims = None,
        rotations: Rotations = None,
        deltas: Dims = None,
        binary: Thresholds = None,
    ) -> Self:
        """The settings are those of `Quantizer.fit`. The horizon defaults to one second, or to 16 steps.

        >>> wb.TubeQuantizer.fit(wb.load_actions(np.zeros((2, 40, 3)), fps=20)).horizon
        20
        """
        found = survey(episodes, max_error, Kinds(angles=angles, rotations=rotations, deltas=deltas, binary=binary))
        needs_start = true_or_false("needs_start", needs_start)
        if horizon is None:
            horizon = (None if needs_start else batch_horizon(found.episodes)) or usual_horizon(found.episodes)
        layout = {
            "kinds": found.robot.to_json(),
            "middle": found.ranges.middle.tolist(),
            "speeds": _speeds(found),
            "values": _only_values(found),
        }
        quantizer = cls(
            max_error=found.bounds,
            horizon=horizon,
            layout=layout,
            reach=USUAL_REACH if needs_start else _reach_from_middle(found),
            needs_start=needs_start,
            names=found.episodes.names,
            fps=found.episodes.fps,
        )
        longest_move = quantizer.grid.speeds_in_bounds.max(initial=0)
        if not needs_start:
            longest_move = max(longest_move, (0.5 + MARGIN) * _widest_range(found))
        in_raw_units = is_in_raw_units(found.values, found.bounds)
        quantizer.habits = Habits(in_raw_units=in_raw_units, longest_move=math.ceil(longest_move))
        return quantizer

    def __repr__(self) -> str:
        width = max(len(name) for name in (*self.names, "dimension"))
        lines = [f"TubeQuantizer with {self.bins[0]:,} atoms, for chunks of {self.horizon} steps"]
        lines.append(f"{'dimension':{width}}  max_error  kind")
        for name, bound, kind in zip(self.names, self.max_error, self.kinds, strict=True):
            lines.append(f"{name:{width}}  {bound:9.3g}  {kind}")
        return "\n".join(lines)


def _speeds(found: Survey) -> list[float]:
    """By dimension, the longest move of its offset that a decoded chunk of this robot would show, with a margin."""
    frames = found.values
    before = np.concatenate([np.concatenate([episode[:1], episode[:-1]]) for episode in found.episodes])
    fastest = np.abs(found.robot.offsets(frames[:, None], before)).max(axis=(0, 1))
    for rotation in found.robot.rotations:
        fastest[rotation.axes] = np.linalg.norm(fastest[rotation.axes])
    return [float(f"{speed:.3g}") for speed in (1 + MARGIN) * fastest + 2.1 * np.array(found.bounds)]


def _only_values(found: Survey) -> list[list[float]]:
    """Each plain dimension that is constant, or that has two values; with those."""
    is_plain = np.array(found.robot.kinds) == "value"
    is_switch = is_plain & has_two_values(found.values) & (found.ranges.extents > 0)
    dims = sorted([*found.constant_dims, *np.flatnonzero(is_switch).tolist()])
    return [[dim, float(found.values[:, dim].min()), float(found.values[:, dim].max())] for dim in dims]


def _widest_range(found: Survey) -> float:
    """In error bounds, of the dimensions that a chunk may start anywhere in."""
    in_bounds = found.ranges.extents / found.robot.offset_bounds(found.bounds)
    has_place = ~np.isin(found.robot.kinds, ("delta", "binary")) & ~has_two_values(found.values)
    return float(in_bounds.max(where=has_place, initial=0))


def _reach_from_middle(found: Survey) -> int:
    """So that one move takes each track from the middle to wherever a chunk starts."""
    half = (1 + MARGIN / 2) * _widest_range(found) / 2
    return min(max(2 * math.ceil(half / 2), USUAL_REACH), _MAX_FITTED_REACH)
