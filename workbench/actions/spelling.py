"""A token's cells as a label."""

from collections.abc import Sequence
from itertools import groupby

from workbench.support.arrays import Array

_MAX_SPELLED = 256  # cells, and steps


def spell(footprint: Array, names: Sequence[str], zeros: Sequence[int]) -> str:
    """`names` and `zeros` are by dimension. Values are counted from the zeros."""
    cells = footprint[:_MAX_SPELLED].tolist()
    if len(cells) == 1 and len(names) > 1:
        _, dim, value = cells[0]
        return f"{names[dim]}:{value - zeros[dim]}"

    last_time = cells[-1][0]
    n_steps = min(last_time + 1, _MAX_SPELLED)
    spelled = [(time, dim, value) for time, dim, value in cells if time < n_steps]
    rows = [["_"] * len(names) for _ in range(n_steps)]
    for time, dim, value in spelled:
        rows[time][dim] = str(value - zeros[dim])

    separator = "|" if len(names) > 1 else ","
    label = separator.join(with_repeats_counted([_spell_step(row) for row in rows]))
    if len(spelled) < len(footprint):
        label += "…"
    return label


def _spell_step(row: list[str]) -> str:
    """A gap needs no comma beside it."""
    return ",".join(row).replace("_,", "_").replace(",_", "_")


def with_repeats_counted(steps: list[str]) -> list[str]:
    runs = []
    for step, repeats in groupby(steps):
        n_repeats = len(list(repeats))
        runs.append(f"{step}×{n_repeats}" if n_repeats > 1 else step)
    return runs
