"""Weighting the groups of a corpus by `weights` and `temperature`.

Counts stay whole numbers, so a weight that is a fraction becomes a whole multiplier over a larger unit.
"""

import math
from collections.abc import Collection, Mapping
from fractions import Fraction
from numbers import Real

from workbench.files.column_names import listed
from workbench.support.limits import MAX_COUNT
from workbench.support.messages import InputError, Part, Setting
from workbench.text.counts.piece_counts import PieceCounts, Tally

_MAX_EXACT_UNIT = 1000
_LEAST_ROUNDED = 256  # No multiplier that is rounded is smaller, so each is right to 0.2%.


def checked_number(name: Part, value: object, *, allows_zero: bool, entry: str = "") -> float:
    """Return a weight, a ratio or a temperature as a float. It may be an `entry` of the setting, such as `['en']`."""
    if not isinstance(value, Real) or isinstance(value, bool) or not 0 <= float(value) < math.inf:
        raise InputError(name, f"{entry} must be a finite number that is not negative, not {value!r:.60}")
    if not value and not allows_zero:
        raise InputError(name, f"{entry} must be above 0")
    return float(value)


def checked_by_group(name: Part, values: object, *, allows_zero: bool) -> dict[str, float]:
    """Return a mapping from the names of groups to weights or ratios, as strings and floats."""
    if not isinstance(values, Mapping):
        raise InputError(name, f" must map the names of groups to numbers, not {values!r:.60}")
    return {
        str(group): checked_number(name, value, allows_zero=allows_zero, entry=f"[{group!r}]")
        for group, value in values.items()
    }


def groups_meant(setting: Part, name: str, groups: Collection[str]) -> list[str]:
    """Return the groups that a name means. A file may be named without its suffix, and a folder means its files."""
    if name in groups:
        return [name]
    meant = [group for group in groups if group.startswith((f"{name}.", f"{name.rstrip('/')}/"))]
    if not meant:
        raise InputError(setting, f" names the group {name!r:.60}, but the corpus has {listed(list(groups))}")
    return meant


def multipliers_of(
    groups: Mapping[str, PieceCounts], weights: Mapping[str, float], temperature: float | None
) -> tuple[dict[str, int], int]:
    """Return the multiplier of each group's counts, and the unit: the multiplier that stands for a weight of 1.

    Under a temperature the largest group keeps its counts, and the others are scaled to their shares.
    """
    factors = dict.fromkeys(groups, 1.0)
    for name, weight in weights.items():
        for group in groups_meant(Setting("weights"), name, groups):
            factors[group] *= weight
    largest = max(counts.n_bytes for counts in groups.values())
    for name, counts in groups.items():
        if temperature is not None and counts.n_bytes:
            factors[name] *= (counts.n_bytes / largest) ** (temperature - 1)
    if not any(factor and len(groups[name]) for name, factor in factors.items()):
        raise ValueError("the corpus is empty: every group that has any text has the weight 0")
    unit = _unit_for([factor for factor in factors.values() if factor])
    if sum(factors[name] * unit * counts.n_bytes for name, counts in groups.items()) > MAX_COUNT / 4:
        raise ValueError(f"the weights are too far apart: counts would pass the limit of {MAX_COUNT:,}")
    return {name: round(factor * unit) for name, factor in factors.items()}, unit


def _unit_for(factors: list[float]) -> int:
    """Return the least unit that makes every factor whole, or if that is large, one that makes rounding harmless."""
    fractions = [Fraction(factor).limit_denominator(_MAX_EXACT_UNIT) for factor in factors]
    exact_unit = math.lcm(*(fraction.denominator for fraction in fractions))
    is_exact = all(math.isclose(fraction, factor) for fraction, factor in zip(fractions, factors, strict=True))
    if is_exact and exact_unit <= _MAX_EXACT_UNIT:
        return exact_unit
    return math.ceil(min(_LEAST_ROUNDED / min(*factors, 1), MAX_COUNT))


def weighted(groups: Mapping[str, PieceCounts], multipliers: Mapping[str, int]) -> PieceCounts:
    """Add up the counts of one or more groups, each times its multiplier."""
    tally = Tally()
    n_bytes = 0
    for name, counts in groups.items():
        if multiplier := multipliers[name]:
            tally.add(counts.data, counts.ends, counts.counts * multiplier)
            n_bytes += counts.n_bytes * multiplier
    return PieceCounts(*tally.arrays(), counts.pipeline, n_bytes)
