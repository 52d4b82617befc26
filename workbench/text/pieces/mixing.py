# TEMPORARY: all of this file.
# mypy: ignore-errors
from typing import NamedTuple

from workbench.text.counts.weights import multipliers_of, weighted


class Mix(NamedTuple):
    multipliers: dict
    unit: int

    def applied(self, groups):
        return weighted(groups, self.multipliers)


def mix_of(*arguments):
    return Mix(*multipliers_of(*arguments))
