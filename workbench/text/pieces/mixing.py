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


from workbench.text.counts.weights import checked_by_group as checked_by_group  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.text.counts.weights import checked_number as checked_number  # MOVED  # noqa  # fmt: skip  # isort: skip
from workbench.text.counts.weights import groups_meant as groups_meant  # MOVED  # noqa  # fmt: skip  # isort: skip
