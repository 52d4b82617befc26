"""A merge, as users see it and as kernels store it."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field

import numpy as np

from workbench.core.checks import Array

RULE = np.dtype([(name, np.int64) for name in ("left", "right", "offset", "count", "id")])
"""One step. A list of them, in rank order, is called `rules` everywhere."""

ADMIT = -1
"""The `left` of a step that admits a character; its `right` is the code point."""


@dataclass(frozen=True, slots=True)
class Merge:
    """One training step: `left` and `right` became the token `id`, having been seen `count` times.

    In Set-BPE, `right` is anchored `offset` time steps after `left`. A step that admits
    a character has it in `char`, and its `left` and `right` are None.
    """

    left: int | None
    right: int | None
    id: int
    count: int
    offset: int = 0
    char: str | None = None
    forced: bool = field(default=False, compare=False)


def as_rules(rows: Iterable[tuple[int, int, int, int, int]] = ()) -> Array:
    return np.array(list(rows), RULE)


def as_merges(rules: Array, forced_ids: Container[int] = ()) -> list[Merge]:
    return [
        Merge(None, None, id, count, char=chr(right))
        if left == ADMIT
        else Merge(left, right, id, count, offset, forced=id in forced_ids)
        for left, right, offset, count, id in rules.tolist()
    ]
