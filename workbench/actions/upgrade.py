"""What the older formats of `workbench.json` left out, for actions.

Formats 1 to 3 left out the `habits` of one robot's quantizer wherever they could be told from the rest of the file.
"""

from typing import Any

import numpy as np

from workbench.actions.fast import FastQuantizer
from workbench.actions.habits import COARSE_ERROR, NORMALISED_REACH, Habits
from workbench.actions.levels.quantizer import Quantizer
from workbench.actions.quantizer import MARGIN
from workbench.actions.trainer import make_quantizer
from workbench.core.saved_form import SavedForm


def upgrade(saved: SavedForm) -> SavedForm:
    """Return the saved form as the newest format has it."""
    if saved.details["quantizer"] is None or "habits" in saved.details:
        return saved
    return SavedForm(saved.merges, saved.details | {"habits": _presumed_habits(saved).to_json()})


def _presumed_habits(saved: SavedForm) -> Habits:
    """Tell a quantizer's habits from its arguments. Only that of a run is known to be fitted, and so has any."""
    scheme, arguments = saved.details["scheme"], saved.details["quantizer"]
    if saved.details["run"] is None or scheme == "tube":
        return Habits()
    if scheme == "fast":
        is_coarse = max(FastQuantizer(**arguments).usual_errors) > COARSE_ERROR
        is_far_out = max(arguments["low"]) > NORMALISED_REACH or min(arguments["high"]) < -NORMALISED_REACH
        return Habits(in_raw_units=bool(is_coarse and is_far_out))
    quantizer: Any = make_quantizer(Quantizer, arguments, None)
    return Habits(_unused_zeros(quantizer, saved.merges), _has_raw_levels(quantizer))


def _unused_zeros(quantizer: Quantizer, merges: dict[str, Any]) -> tuple[int, ...]:
    """Find the dimensions that had two values other than zero.

    Such a dimension has three levels, its two values and zero, and they lie further apart than fitted ones otherwise
    do. If some merge takes the zero, then the recording had it after all.
    """
    zero_atoms = quantizer.zero_atoms.tolist()
    lists = [rules for rules in merges.values() if isinstance(rules, list)]  # The merges are not checked yet.
    pairs = [rule[:2] for rules in lists for rule in rules if isinstance(rule, list)]
    dims = []
    for dim, (levels, order, bound) in enumerate(zip(quantizer.levels, quantizer.order, quantizer.bounds, strict=True)):
        has_gaps = order == 0 and len(levels) == 3 and np.diff(levels).max() > 2 * bound
        if has_gaps and not any(zero_atoms[dim] in pair for pair in pairs):
            dims.append(dim)
    return tuple(dims)


def _has_raw_levels(quantizer: Quantizer) -> bool:
    """Tell whether the bounds are coarse, and some level lies further out than normalised actions would put one."""
    dimensions = zip(quantizer.levels, quantizer.order, quantizer.bounds, strict=True)
    is_far_out = any(np.abs(own).max() > 2**order * (1 + 2 * MARGIN + bound) for own, order, bound in dimensions)
    return is_far_out and max(quantizer.bounds) > COARSE_ERROR
