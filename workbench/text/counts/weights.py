"""How much each group of a corpus counts."""

import math
from collections.abc import Collection, Mapping
from fractions import Fraction
from numbers import Real
from typing import NamedTuple

from workbench.files.column_names import listed
from workbench.support.limits import MAX_COUNT
from workbench.text.pieces.counts import Counted, PieceCounts
from workbench.text.pieces.tally import Tally

_MAX_EXACT_UNIT = 1000
_LEAST_ROUNDED = 256  # so a weight that must be rounded is right to 0.2%


class Mix(NamedTuple):
    """Counts stay whole numbers, so a fraction is a whole multiplier over a larger unit."""

    multipliers: Mapping[str, int]  # by group
    unit: int

    def applied(self, groups: Mapping[str, PieceCounts]) -> Counted:
        tally = Tally()
        for name, pieces in groups.items():
            if multiplier := self.multipliers[name]:
                tally.add(pieces.counted.data, pieces.counted.ends, pieces.counted.counts * multiplier)
        return Counted(*tally.result(), pieces.counted.pipeline, n_special=0)


def checked_number(name: str, value: object, *, allows_zero: bool) -> float:
    if not isinstance(value, Real) or isinstance(value, bool) or not 0 <= float(value) < math.inf:
        raise ValueError(f"{name} must be a finite number that is not negative, not {value!r:.60}")
    if not value and not allows_zero:
        raise ValueError(f"{name} must be above 0")
    return float(value)


def checked_by_group(name: str, values: object, *, allows_zero: bool) -> dict[str, float]:
    if not isinstance(values, Mapping):
        raise ValueError(f"{name} must map the names of groups to numbers, not {values!r:.60}")
    return {
        str(group): checked_number(f"{name}[{group!r}]", value, allows_zero=allows_zero)
        for group, value in values.items()
    }


def groups_meant(setting: str, name: str, groups: Collection[str]) -> list[str]:
    """A group that is a file may be named without its suffix, and a folder stands for the files in it."""
    if name in groups:
        return [name]
    meant = [group for group in groups if group.startswith((f"{name}.", f"{name.rstrip('/')}/"))]
    if not meant:
        raise ValueError(f"{setting} names the group {name!r:.60}, but the corpus has {listed(list(groups))}")
    return meant


def mix_of(groups: Mapping[str, PieceCounts], weights: Mapping[str, float], temperature: float | None) -> Mix:
    """Under a temperature the largest group keeps its counts, and the others are scaled to their shares."""
    factors = dict.fromkeys(groups, 1.0)
    for name, weight in weights.items():
        for group in groups_meant("weights", name, groups):
            factors[group] *= weight
    largest = max(pieces.n_bytes for pieces in groups.values())
    for name, pieces in groups.items():
        if temperature is not None and pieces.n_bytes:
            factors[name] *= (pieces.n_bytes / largest) ** (temperature - 1)
    if not any(factor and len(groups[name]) for name, factor in factors.items()):
        raise ValueError("the corpus is empty: every group that has any text has the weight 0")
    unit = _unit_for([factor for factor in factors.values() if factor])
    if sum(factors[name] * unit * pieces.n_bytes for name, pieces in groups.items()) > MAX_COUNT / 4:
        raise ValueError(f"the weights are too far apart: counts would pass the limit of {MAX_COUNT:,}")
    return Mix({name: round(factor * unit) for name, factor in factors.items()}, unit)


def _unit_for(factors: list[float]) -> int:
    fractions = [Fraction(factor).limit_denominator(_MAX_EXACT_UNIT) for factor in factors]
    exact_unit = math.lcm(*(fraction.denominator for fraction in fractions))
    is_exact = all(math.isclose(fraction, factor) for fraction, factor in zip(fractions, factors, strict=True))
    if is_exact and exact_unit <= _MAX_EXACT_UNIT:
        return exact_unit
    return math.ceil(min(_LEAST_ROUNDED / min(*factors, 1), MAX_COUNT))
