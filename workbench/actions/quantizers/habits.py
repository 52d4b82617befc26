"""What a recording showed beyond its range. It shapes masks and warnings, and never an id."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from workbench.support.arrays import Array
from workbench.support.checks import whole_number
from workbench.support.messages import warn

_NORMALISED_REACH = 2  # quantiles and standard scores go somewhat beyond 1
_COARSE_BOUND = 0.05  # for normalised actions: ten times the default
_STRETCH = 8  # steps


class Habits(NamedTuple):
    unused_zeros: tuple[int, ...] = ()  # the dimensions that have a level zero beside their only values
    in_raw_units: bool = False  # whether a chunk that looks normalised is both foreign and coarsely served
    longest_move: int | None = None  # in the tube scheme, in error bounds and with a margin

    def to_json(self) -> dict[str, object]:
        saved: dict[str, object] = {"unused_zeros": list(self.unused_zeros), "in_raw_units": self.in_raw_units}
        if self.longest_move is not None:
            saved["longest_move"] = self.longest_move
        return saved

    @classmethod
    def from_json(cls, saved: Mapping[str, Any], n_dims: int) -> Self:
        dims = tuple(whole_number("a dimension of unused_zeros", dim, 0, n_dims - 1) for dim in saved["unused_zeros"])
        longest_move = saved.get("longest_move")
        if longest_move is not None:
            longest_move = whole_number("longest_move", longest_move, 0, 2**62)
        return cls(dims, bool(saved["in_raw_units"]), longest_move)


def are_coarse(bounds: Sequence[float] | Array) -> bool:
    return bool(max(bounds) > _COARSE_BOUND)


def is_in_raw_units(values: Array, bounds: Sequence[float] | Array) -> bool:
    """From all frames: whether no stretch of them looks normalised, and the bounds would be coarse if one did."""
    if not are_coarse(bounds) or not values.any():
        return False
    reaches = np.abs(values).max(axis=1)
    reaches = reaches[reaches > 0]  # zeros, as a log has before the robot starts, are the same in any units
    n_large = np.cumsum(np.append(0, reaches > _NORMALISED_REACH))
    stretch = min(_STRETCH, len(reaches))
    return bool((n_large[stretch:] > n_large[:-stretch]).all())


def warn_if_normalised(chunks: Iterable[Array]) -> None:
    if any(len(chunk) > 1 and 0 < np.abs(chunk).max() <= _NORMALISED_REACH for chunk in chunks):
        warn(
            f"a chunk lies within ±{_NORMALISED_REACH}, as normalised actions do, but this tokenizer was fitted on "
            "larger units, and its error is in those. Pass raw actions, or fit on normalised ones"
        )
