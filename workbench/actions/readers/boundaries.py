"""Cutting rows into episodes, by their numbers, by counters that start again, and by flags."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from workbench.actions.readers.columns import Markers, is_row_label
from workbench.actions.readers.recording import Place, Recording, Request
from workbench.files.column_names import listed
from workbench.support.arrays import Array
from workbench.support.warnings import warn

_N_SAMPLED_STEPS = 10_000
_JITTER = 0.9  # in steps


class Labels(NamedTuple):
    """A column whose values are only compared."""

    codes: Array  # [rows], each a position in `texts`
    texts: Sequence[str]


class Marks(NamedTuple):
    """What the `Markers` hold, with an entry per row. A column that holds something else is left out."""

    labels: Mapping[str, Labels]
    numbers: Mapping[str, Array]


def as_labels(values: Array) -> Labels:
    distinct, codes = np.unique(values, return_inverse=True)
    texts = [each.decode(errors="replace") if isinstance(each, bytes) else str(each) for each in distinct.tolist()]
    return Labels(codes, texts)


class _Parts(NamedTuple):
    """A table's rows, parted."""

    rows: Array  # one part after another, each in the table's order
    is_first: Array  # for each of those, whether it starts a part

    def each(self) -> list[Array]:
        """Each part's rows, with the parts in the order in which they are first met."""
        return sorted(np.split(self.rows, np.flatnonzero(self.is_first)[1:]), key=lambda rows: rows[0])

    def cut_after(self, is_last: Array) -> "_Parts":
        """`is_last` has an entry for each of `rows` but the last."""
        return _Parts(self.rows, self.is_first | np.append(False, is_last))


def rows_by_key(keys: Array) -> list[Array]:
    """The rows that have each key, with the keys in the order in which they are first met."""
    return _gathered(keys).each() if len(keys) else []


def cut_table(
    place: Place, request: Request, values: Array, names: list[str] | None, markers: Markers, marks: Marks
) -> Recording:
    """A row per step, as episodes. An episode's task is that of its first row."""
    if len(values) == 0:
        return Recording([], names)
    if request.is_former:
        numbers = marks.labels.get(markers.episode or "")
        keys = numbers.codes if numbers else np.zeros(len(values))
        return Recording([values[rows] for rows in rows_by_key(keys)], names)
    counters = {name: marks.numbers[name] for name in markers.counters if name in marks.numbers}
    counters = {name: counter for name, counter in counters.items() if np.isfinite(counter).all()}
    parts = _by_labels(place, request, len(values), markers, marks.labels, list(counters.values()))
    if markers.episode not in marks.labels:
        parts = _cut_at_flags(parts, markers, marks.numbers)
    episode_rows = _cut_at_restarts(place, parts, counters).each()

    episodes = [_taken(values, rows) for rows in episode_rows]
    if markers.task is None or markers.task not in marks.labels:
        return Recording(episodes, names)
    codes, texts = marks.labels[markers.task]
    return Recording(episodes, names, tasks=[texts[codes[rows[0]]].strip() or "no task" for rows in episode_rows])


def _taken(values: Array, rows: Array) -> Array:
    """Without a copy, if the rows are neighbours."""
    first, last = rows[0], rows[-1]
    return values[first : last + 1] if last - first + 1 == len(rows) else values[rows]


def _changes(keys: Array) -> Array:
    """Where a run of equal keys starts."""
    return np.append(True, keys[1:] != keys[:-1])


def _gathered(keys: Array) -> _Parts:
    rows = np.argsort(keys, kind="stable")
    return _Parts(rows, _changes(keys[rows]))


def _paired(keys: Array, codes: Array) -> Array:
    """A small number for each distinct pair."""
    pairs = keys.astype(np.int64) * (int(codes.max()) + 1) + codes
    return pairs if pairs.max() < len(pairs) else np.unique(pairs, return_inverse=True)[1]


def _by_labels(
    place: Place, request: Request, n_rows: int, markers: Markers, labels: Mapping[str, Labels], counters: list[Array]
) -> _Parts:
    names = [name for name in (markers.episode, *markers.sessions) if name is not None and name in labels]
    keys = np.zeros(n_rows, np.int64)
    for name in names:
        keys = _paired(keys, labels[name].codes)
    parts = _gathered(keys)
    if not names or any(_counts_steps(counter, _cut_at_falls(parts, counter)) for counter in counters):
        return parts

    for scope in markers.scopes:
        if scope in labels and _is_numbered_anew(place, request, names[0], keys, scope, labels[scope], bool(counters)):
            keys = _paired(keys, labels[scope].codes)
            parts = _gathered(keys)
    runs = _Parts(np.arange(n_rows), _changes(keys))
    n_keys = parts.is_first.sum()
    run_lengths = np.diff(np.flatnonzero(runs.is_first), append=n_rows)
    take_turns = np.median(run_lengths) == 1  # as parallel simulations do
    if len(run_lengths) == n_keys or take_turns:
        return parts
    warn(
        f"{place}: values of {listed(names)} come back after other episodes, so the {n_keys:,} values are read as "
        f"{len(run_lengths):,} episodes. If the same episodes go on there, sort the rows by them"
    )
    return runs


def _is_numbered_anew(
    place: Place, request: Request, name: str, keys: Array, scope: str, labels: Labels, has_counter: bool
) -> bool:
    """Whether equal `keys` under different `labels` are different episodes, and not one that goes through phases."""
    is_new = _changes(keys) | _changes(labels.codes)
    keys, codes = keys[is_new], labels.codes[is_new]
    n_keys = len(np.unique(keys))
    if len(np.unique(_paired(keys, codes))) == n_keys:
        return False
    if _changes(keys).sum() > n_keys:
        return True

    # Each number's rows stand together, so both readings fit.
    if request.episode_column is not None:
        return False
    first_keys = keys[_changes(codes)]
    all_start_alike = len(first_keys) == len(np.unique(codes)) and len(np.unique(first_keys)) == 1
    is_anew = all_start_alike and not has_counter
    reading = "starts a new episode" if is_anew else "is read as a phase of that episode"
    warn(
        f"{place}: {scope!r} changes while {name!r} stays the same, which {reading}. To part them, give each "
        f"episode a number of its own; to keep them whole, pass episode_column={name!r}"
    )
    return is_anew


def _cut_at_flags(parts: _Parts, markers: Markers, numbers: Mapping[str, Array]) -> _Parts:
    def raised(names: list[str]) -> Array:
        columns = [numbers[name][parts.rows] for name in names if name in numbers]
        flags = [column == 1 for column in columns if np.isin(column, (0, 1)).all()]
        return np.any([np.zeros(len(parts.rows), bool), *flags], axis=0)

    is_over = raised(markers.overs)
    return parts.cut_after(raised(markers.lasts)[:-1] | raised(markers.firsts)[1:] | (is_over[:-1] & ~is_over[1:]))


def _cut_at_falls(parts: _Parts, counter: Array) -> _Parts:
    return parts.cut_after(np.diff(counter[parts.rows]) < 0)


def _starts_in_each(counter: Array, parts: _Parts) -> bool:
    """Whether every part starts within a usual step of the counter's least value. Clocks jitter."""
    counts = counter[parts.rows]
    moves = np.diff(counts[:_N_SAMPLED_STEPS])
    rises = moves[moves > 0]
    return len(rises) > 0 and bool((counts[parts.is_first] < counts.min() + _JITTER * np.median(rises)).all())


def _counts_steps(counter: Array, parts: _Parts) -> bool:
    """Whether it counts the steps of each of several parts from the start, which shows that they are episodes."""
    rises = (np.diff(counter[parts.rows]) > 0) | parts.is_first[1:]
    return parts.is_first.sum() > 1 and bool(rises.all()) and _starts_in_each(counter, parts)


def _cut_at_restarts(place: Place, parts: _Parts, counters: Mapping[str, Array]) -> _Parts:
    def falls(counter: Array) -> bool:
        return _cut_at_falls(parts, counter).is_first.sum() > parts.is_first.sum()

    falling = [name for name, counter in counters.items() if falls(counter)]
    for name in falling:
        pieces = _cut_at_falls(parts, counters[name])
        if _starts_in_each(counters[name], pieces):
            parts = pieces
            if is_row_label(name):
                warn(
                    f"{place}: its index starts again, so it is read as {parts.is_first.sum():,} episodes; "
                    "to be sure, number them in a column 'episode'"
                )
    disordered = [name for name in falling if falls(counters[name]) and not is_row_label(name)]
    if disordered:
        warn(
            f"{place}: {listed(disordered)} goes backwards within an episode, whose rows are read in the file's order. "
            "Sort the rows, or give each episode a number of its own"
        )
    return parts
