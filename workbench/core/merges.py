"""A merge, as users see it and as kernels store it."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import astuple, dataclass, field

import numpy as np

import workbench
from workbench.support.arrays import Array

_RULE_FIELDS = ["left", "right", "offset", "count", "id"]

RULE = np.dtype([(name, np.int64) for name in _RULE_FIELDS])
"""One step. An array of them, in rank order, is called `rules` everywhere."""

STEP = np.dtype([*RULE.descr, ("phase", np.int64), ("group", np.int64)])
"""A rule, with the phase of its run and the group that it served (or -1), where the rule cannot tell those."""

Row = tuple[int, int, int, int, int]
"""One rule as a tuple."""

ADMIT = -1
"""The `left` of a step that admits a character; its `right` is the code point."""


@dataclass(frozen=True, slots=True)
class Merge:
    """One training step: `left` and `right` became the token `id`, having been seen `count` times.

    In Set-BPE, `right` is anchored `offset` time steps after `left`. A step that admits
    a character has it in `char`, and its `left` and `right` are None. In a balanced run, `group` names
    the group that the step served, and `count` is that group's.

    >>> merge = wb.TextTrainer(["abab"]).step()
    >>> merge.left, merge.right, merge.id, merge.count
    (97, 98, 256, 2)
    """

    left: int | None
    right: int | None
    id: int
    count: int
    offset: int = 0
    char: str | None = None
    forced: bool = field(default=False, compare=False)
    group: str | None = field(default=None, compare=False)

    def __reduce__(self) -> tuple[object, ...]:
        return workbench.unpickle, ("Merge", *astuple(self))


def as_rules(rows: Iterable[Row] = ()) -> Array:
    return np.array(list(rows), RULE)


def as_steps(rules: Array) -> Array:
    """Copy rules or steps into new steps."""
    if rules.dtype == STEP:
        return rules.copy()
    steps = np.zeros(len(rules), STEP)
    steps[_RULE_FIELDS] = rules
    steps["group"] = -1
    return steps


def rules_of(steps: Array) -> Array:
    """Return the rules of some steps. Rules are returned as they are."""
    return steps if steps.dtype == RULE else steps[_RULE_FIELDS].astype(RULE)


def as_merges(steps: Array, forced_ids: Container[int] = (), groups: Sequence[str] = ()) -> list[Merge]:
    """Make merges from rules, or from steps that served these groups."""
    merges = []
    for left, right, offset, count, id, *more in steps.tolist():
        group = groups[more[1]] if groups and more[1] >= 0 else None
        if left == ADMIT:
            merges.append(Merge(None, None, id, count, char=chr(right), group=group))
        else:
            merges.append(Merge(left, right, id, count, offset, forced=id in forced_ids, group=group))
    return merges


def are_pairs(rules: Array) -> Array:
    """Tell which rules join two tokens. The others admit a character."""
    return rules["left"] != ADMIT


def are_same(rules: Array, others: Array) -> bool:
    """Compare two arrays of rules as words, which is quicker than field by field."""
    return np.array_equal(np.ascontiguousarray(rules).view(np.int64), np.ascontiguousarray(others).view(np.int64))


def are_nested(rules: Array) -> bool:
    """Tell whether each token is made by at most one rule, and before any rule uses it."""
    ranks = np.arange(len(rules))
    highest = max(rules[column].max(initial=0) for column in ("left", "right", "id"))
    made_at = np.full(highest + 1, -1)
    made_at[rules["id"]] = ranks
    if (made_at[rules["id"]] != ranks).any():
        return False
    is_pair = are_pairs(rules)
    parts_made_at = np.maximum(made_at[rules["left"][is_pair]], made_at[rules["right"][is_pair]])
    return bool((parts_made_at < ranks[is_pair]).all())
