"""What the quantizers with a guaranteed error, those of levels and of tube, have in common.

Both are fitted from a survey of the recording, know the kinds of its dimensions, and let several robots share atoms.
"""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

from workbench.actions.checks import asked_bounds, per_dimension, positive
from workbench.actions.episodes import as_episodes, common_length
from workbench.actions.habits import Habits, is_in_raw_units
from workbench.actions.quantizer import BaseQuantizer
from workbench.actions.robot.bounds import ranges_of, usual_bound, warn_of_glitches
from workbench.actions.robot.declaring import Kinds, declare, restore_robot
from workbench.actions.robot.undeclared import warn_of_undeclared
from workbench.support.messages import InputError, Setting


class Survey:
    """A recording with the kinds, the ranges and the error bounds of its dimensions.

    Making one warns of kinds that look undeclared, and of glitches that would set a default bound.
    """

    def __init__(self, episodes: object, max_error: object = None, **kinds: Unpack[Kinds]) -> None:
        self.episodes = as_episodes(episodes)
        self.frames = np.concatenate(self.episodes)
        asked = asked_bounds(max_error, self.episodes.names)
        self.robot = declare(self.frames, self.episodes.names, kinds, asked)
        self.middle, self.extents, sizes = ranges_of(self.robot, self.frames)
        self.bounds = tuple(
            usual_bound(extent, size) if bound is None else bound
            for bound, extent, size in zip(asked, self.extents, sizes, strict=True)
        )
        warn_of_undeclared(self.robot, self.episodes, self.frames)
        with_default_bound = [dim for dim, bound in enumerate(asked) if bound is None]
        warn_of_glitches(self.robot, self.episodes, self.frames, self.middle, self.bounds, with_default_bound)
        self.habits = Habits(in_raw_units=is_in_raw_units(self.frames, self.bounds))

    @property
    def constant_dims(self) -> list[int]:
        """The plain dimensions that never change. If all are so, the first is left out, since a chunk needs one."""
        is_constant = self.robot.is_value & (self.extents == 0)
        dims = np.flatnonzero(is_constant).tolist()
        return dims[1:] if is_constant.all() else dims

    @property
    def batch_horizon(self) -> int | None:
        """The length of the episodes if they are a data loader's chunks. A single one may be a short episode."""
        return common_length(self.episodes) if len(self.episodes) > 1 else None

    def arguments(self) -> dict[str, Any]:
        """Return the arguments that every bounded quantizer takes from its recording."""
        return {"max_error": self.bounds, "names": self.episodes.names, "fps": self.episodes.fps}

    def layout(self) -> dict[str, Any]:
        """Return the entries that every layout begins with."""
        return {"kinds": self.robot.to_json(), "middle": self.middle.tolist()}


class BoundedQuantizer(BaseQuantizer):
    """A quantizer whose error stays within `max_error` in each dimension."""

    bounds: tuple[float, ...]

    def __init__(
        self,
        n_dims: int,
        max_error: ArrayLike,
        order: ArrayLike,
        horizon: int | None,
        names: Sequence[str] | None,
        fps: float | None,
    ) -> None:
        super().__init__(n_dims, order, horizon, names, fps)
        setting = Setting("max_error")
        self.bounds = tuple(positive(setting, bound) for bound in per_dimension(setting, max_error, n_dims))

    @property
    def max_error(self) -> tuple[float, ...]:
        """The greatest error of each dimension, in its own units."""
        return self.bounds

    def _take_layout(self, layout: Mapping[str, Any]) -> None:
        """Read the entries that every layout begins with. A subclass reads the rest."""
        self.robot = restore_robot(layout["kinds"], self.names)
        self.middle = self._checked_action("middle", layout["middle"])
        for dims, _ in self.robot.rotations:
            own = [self.bounds[dim] for dim in dims]
            if len(set(own)) > 1:
                rule = "a rotation has one bound, an angle in radians, but "
                raise InputError(rule, Setting("max_error"), f" gives {dims} the bounds {own}")

    def _layout(self) -> dict[str, Any]:
        """Return the layout as plain data. A subclass adds its own entries."""
        return {"kinds": self.robot.to_json(), "middle": self.middle.tolist()}

    def replaced(self, **arguments: object) -> Self:
        """Return a copy with the same habits, and with some of the constructor's arguments replaced."""
        return self.with_habits(self.arguments() | arguments, self.habits)

    @classmethod
    def fit_to_share(cls, episodes: Any, **settings: Any) -> Self:
        """Fit one of several robots, so that `with_atoms_of` can take it."""
        return cls.fit(episodes, **settings)

    @abstractmethod
    def with_atoms_of(self, others: Sequence[Self]) -> Self:
        """Return a copy that has the fewest atoms which cover those of all the others."""

    @classmethod
    def newcomer_needs_start(cls, members: Sequence[Self]) -> bool:
        """Tell whether one more robot, which joins these, is by default fitted with a start."""
        return any(member.needs_start for member in members)
