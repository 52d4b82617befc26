"""What a recording showed beyond its range. Habits shape masks, holding and warnings, and never an id."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from workbench.support.arrays import Array
from workbench.support.checks import whole_number
from workbench.support.messages import warn

NORMALISED_REACH = 2  # Quantiles and standard scores go somewhat beyond 1.
COARSE_ERROR = 0.05  # For normalised actions, this is ten times the default bound.
_STRETCH = 8  # steps


class Habits(NamedTuple):
    """The habits of one robot. A quantizer that was not fitted has none."""

    unused_zeros: tuple[int, ...] = ()  # the dimensions that have a level zero beside their only values
    in_raw_units: bool = False  # whether the recording's units are so large that normalised chunks would be mistakes
    longest_move: int | None = None  # the tube scheme's longest usual move, in error bounds

    def warn_of_units(self, chunks: Sequence[Array]) -> None:
        if self.in_raw_units and any(map(_looks_normalised, chunks)):
            warn(
                f"a chunk lies within ±{NORMALISED_REACH}, as normalised actions do, but this tokenizer was fitted on "
                "larger units, and its error is in those. Pass raw actions, or fit on normalised ones"
            )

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


def _looks_normalised(chunk: Array) -> bool:
    """Its first action mostly settles it, and is quicker to look at."""
    is_near = len(chunk) > 1 and max(map(abs, chunk[0].tolist())) <= NORMALISED_REACH
    return is_near and 0 < np.abs(chunk).max() <= NORMALISED_REACH


def is_in_raw_units(frames: Array, errors: Sequence[float] | Array) -> bool:
    """Tell whether no stretch of a recording looks normalised, and these errors would be coarse if one did."""
    if max(errors) <= COARSE_ERROR or not frames.any():
        return False
    reaches = np.abs(frames).max(axis=1)
    reaches = reaches[reaches > 0]  # Zeros, which a log has before the robot starts, are the same in any units.
    n_large = np.cumsum(np.append(0, reaches > NORMALISED_REACH))
    stretch = min(_STRETCH, len(reaches))
    return bool((n_large[stretch:] > n_large[:-stretch]).all())
