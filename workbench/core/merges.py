"""A merge, as users see it and as kernels store it."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field

import numpy as np

from workbench.support.checks import Array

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


def are_nested(rules: Array) -> bool:
    """Whether each token is made by at most one rule, and before any rule uses it."""
    ranks, merges = np.arange(len(rules)), rules["left"] != ADMIT
    made_at = np.full(max(rules[side].max(initial=0) for side in ("left", "right", "id")) + 1, -1)
    made_at[rules["id"]] = ranks
    parts_made_at = np.maximum(made_at[rules["left"][merges]], made_at[rules["right"][merges]])
    return bool((made_at[rules["id"]] == ranks).all() and (parts_made_at < ranks[merges]).all())
