"""What every bounded quantizer first learns of a recording: its kinds of dimension, its ranges and its bounds."""

from typing import NamedTuple

import numpy as np

from workbench.actions.checks import asked_bounds
from workbench.actions.episodes import Episodes, as_episodes
from workbench.actions.robot.bounds import Ranges, check_rotation_bounds, ranges_of, usual_bound, warn_of_glitches
from workbench.actions.robot.declaring import Kinds, declare
from workbench.actions.robot.robot import Robot
from workbench.actions.robot.undeclared import warn_of_undeclared
from workbench.support.arrays import Array

_LONGEST_CHUNK = 256  # in steps; what is longer is an episode


class Survey(NamedTuple):
    episodes: Episodes
    values: Array  # all frames
    robot: Robot
    ranges: Ranges
    bounds: tuple[float, ...]

    @property
    def constant_dims(self) -> list[int]:
        """The plain values that never change. Some dimension is always left out, as a chunk needs one."""
        is_constant = (np.array(self.robot.kinds) == "value") & (self.ranges.extents == 0)
        dims: list[int] = np.flatnonzero(is_constant).tolist()
        return dims[1:] if is_constant.all() else dims

    def place(self, dim: int) -> str:
        return f"dimension {dim} ({self.episodes.names[dim]})"


def survey(episodes: object, max_error: object, kinds: Kinds) -> Survey:
    """It warns of what looks undeclared, and of glitches that would set a bound."""
    recorded = as_episodes(episodes)
    values = np.concatenate(recorded)
    asked = asked_bounds(max_error, recorded.names)
    robot = declare(values, recorded.names, kinds, asked)
    ranges = ranges_of(robot, values)
    bounds = tuple(
        usual_bound(extent, size) if bound is None else bound
        for bound, extent, size in zip(asked, ranges.extents, ranges.sizes, strict=True)
    )
    check_rotation_bounds(robot, bounds)
    warn_of_undeclared(robot, recorded, values)
    by_range = [dim for dim, bound in enumerate(asked) if bound is None]
    warn_of_glitches(robot, recorded, ranges.middle, bounds, by_range)
    return Survey(recorded, values, robot, ranges, bounds)


def batch_horizon(episodes: Episodes) -> int | None:
    """The length of chunks from a data loader, which are short, all alike and have no rate. None for anything else."""
    lengths = {len(episode) for episode in episodes}
    is_batch = len(episodes) > 1 and len(lengths) == 1 and max(lengths) <= _LONGEST_CHUNK and episodes.fps is None
    return lengths.pop() if is_batch else None
