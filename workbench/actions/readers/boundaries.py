"""Cutting rows into episodes, by their numbers, by counters that start again, and by flags."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from workbench.actions.readers.columns import Markers, is_row_label, is_step_counter
from workbench.actions.readers.recording import Count, Piece, Place, Recording, Request
from workbench.files.column_names import listed
from workbench.support.arrays import Array

CUTS = ("breaks", "files", "columns")
"""The values of `cut_at`."""

_N_SAMPLED_STEPS = 10_000
_JITTER = 0.9  # in steps


class Labels(NamedTuple):
    """A column whose values are only compared."""

    codes: Array  # [rows], each a position in `texts`
    texts: Sequence[str]

    def tasks_at(self, rows: Sequence[int]) -> list[str]:
        """What these rows of a task column say."""
        return [self.texts[self.codes[row]].strip() or "no task" for row in rows]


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

    rows: Array  # one part after another
    is_first: Array  # for each of those, whether it starts a part

    def each(self) -> list[Array]:
        """Each part's rows, with the parts in the order of their first steps."""
        return sorted(np.split(self.rows, np.flatnonzero(self.is_first)[1:]), key=lambda rows: rows[0])

    def cut_after(self, is_last: Array) -> "_Parts":
        """`is_last` has an entry for each of `rows` but the last."""
        return _Parts(self.rows, self.is_first | np.append(False, is_last))


class _Flags(NamedTuple):
    """For each row, whether any flag of that kind is raised."""

    is_first: Array
    is_last: Array
    is_over: Array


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
    is_numbered = markers.episode in marks.labels
    if is_numbered:  # then `done` may only mean success, but a first step is still a first step
        markers = markers._replace(firsts=[] if request.episode_columns else markers.firsts, lasts=[], overs=[])
    flags = _flags(len(values), markers, marks.numbers)
    in_order = None
    if request.cut_at == "files":
        parts = _gathered(np.zeros(len(values)))
    else:
        parts = _cut_at_flags(_by_labels(place, request, len(values), markers, marks.labels, counters), flags)
        in_order = _sorted_by_step(parts, counters) if is_numbered and request.cut_at != "breaks" else None
        parts = _cut_at_restarts(place, request, in_order or parts, counters)
    episode_rows = parts.each()

    episodes = [values[rows] if in_order else _taken(values, rows) for rows in episode_rows]
    pieces = _pieces(episode_rows, markers, marks.labels, counters, flags) if request.may_be_sharded else None
    is_marked = is_numbered or not all(map(is_row_label, marks.numbers))
    recording = Recording(episodes, names, pieces=pieces, is_by_step=is_marked and len(episodes) < len(values))
    if markers.task is None or markers.task not in marks.labels:
        return recording
    return recording._replace(tasks=marks.labels[markers.task].tasks_at([rows[0] for rows in episode_rows]))


def _pieces(
    episode_rows: list[Array],
    markers: Markers,
    labels: Mapping[str, Labels],
    counters: Mapping[str, Array],
    flags: _Flags | None,
) -> list[Piece]:
    steps = _step_counter(counters)
    times = next((own for name, own in counters.items() if not is_step_counter(name) and not is_row_label(name)), None)

    firsts = [rows[0] for rows in episode_rows]
    lasts = [rows[-1] for rows in episode_rows]
    texts = {name: [own.texts[code] for code in own.codes[firsts].tolist()] for name, own in labels.items()}
    numbers = texts.get(markers.episode) if markers.episode is not None else None
    sessions = [texts[name] for name in markers.sessions if name in texts]
    step_counts = _counts(steps, episode_rows, firsts, lasts)
    time_counts = _counts(times, episode_rows, firsts, lasts)

    pieces = []
    for at, rows in enumerate(episode_rows):
        count = step_counts[at]
        is_even = count is not None and count.last - count.first + 1 == len(rows)
        piece = Piece(
            number=numbers[at] if numbers else None,
            session=tuple(own[at] for own in sessions),
            steps=count,
            times=time_counts[at],
            uneven_steps=None if steps is None or is_even else steps[rows],
            is_flagged_first=bool(flags and flags.is_first[firsts[at]]),
            is_flagged_last=bool(flags.is_last[lasts[at]] or flags.is_over[lasts[at]]) if flags else None,
        )
        pieces.append(piece)
    return pieces


def _step_counter(counters: Mapping[str, Array]) -> Array | None:
    return next((own for name, own in counters.items() if is_step_counter(name)), None)


def _counts(
    counter: Array | None, episode_rows: list[Array], firsts: list[int], lasts: list[int]
) -> list[Count | None]:
    """Return one for each episode. `firsts` and `lasts` are the rows at which the episodes begin and end."""
    if counter is None:
        return [None] * len(episode_rows)
    usual_step = _usual_step(counter[max(episode_rows, key=len)])
    ends = zip(counter[firsts].tolist(), counter[lasts].tolist(), strict=True)
    return [Count(first, last, usual_step) for first, last in ends]


def _taken(values: Array, rows: Array) -> Array:
    """The `rows` must rise. They are not copied if they are neighbours."""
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
    place: Place,
    request: Request,
    n_rows: int,
    markers: Markers,
    labels: Mapping[str, Labels],
    counters: Mapping[str, Array],
) -> _Parts:
    names = [name for name in (markers.episode, *markers.sessions) if name is not None and name in labels]
    keys = np.zeros(n_rows, np.int64)
    for name in names:
        keys = _paired(keys, labels[name].codes)
    parts = _gathered(keys)
    if not names or any(_counts_steps(name, own, _cut_at_falls(parts, own)) for name, own in counters.items()):
        return parts

    for scope in markers.scopes:
        if scope in labels and _is_numbered_anew(place, request, names[0], keys, scope, labels[scope]):
            keys = _paired(keys, labels[scope].codes)
            parts = _gathered(keys)
    runs = _Parts(np.arange(n_rows), _changes(keys))
    n_keys = parts.is_first.sum()
    run_lengths = np.diff(np.flatnonzero(runs.is_first), append=n_rows)
    take_turns = np.median(run_lengths) == 1  # as parallel simulations do
    if len(run_lengths) == n_keys or take_turns:
        return parts
    if request.cut_at == "breaks":
        return runs
    if request.episode_columns:
        return parts
    raise ValueError(
        f"{place}: values of {listed(names)} come back after other episodes. If each value is one episode, "
        f"{n_keys:,} in all, pass episode_column={names[0]!r}; "
        f"if each stretch of rows is one, {len(run_lengths):,} in all, cut_at='breaks'"
    )


def _is_numbered_anew(place: Place, request: Request, name: str, keys: Array, scope: str, labels: Labels) -> bool:
    """Whether equal `keys` under different `labels` are different episodes, and not one that goes through phases."""
    is_new = _changes(keys) | _changes(labels.codes)
    keys, codes = keys[is_new], labels.codes[is_new]
    n_keys = len(np.unique(keys))
    n_pairs = len(np.unique(_paired(keys, codes)))
    if n_pairs == n_keys:
        return False
    if _changes(keys).sum() > n_keys:
        return True

    # Each number's rows stand together. If every label had numbers of its own, all would begin with the same one,
    # and no label would come back under one number.
    first_keys = keys[np.unique(codes, return_index=True)[1]]
    if request.episode_columns or np.ptp(first_keys) > 0 or n_pairs < len(keys):
        return False
    raise ValueError(
        f"{place}: {scope!r} changes while {name!r} stays the same. If one episode goes through phases, pass "
        f"episode_column={name!r}; if a new one starts there, episode_column={[name, scope]!r}"
    )


def _flags(n_rows: int, markers: Markers, numbers: Mapping[str, Array]) -> _Flags | None:
    """Return None if no flag is ever raised. A column with other values than 0 and 1 is no flag."""

    def raised(names: list[str]) -> Array:
        columns = [numbers[name] for name in names if name in numbers]
        flags = [column == 1 for column in columns if np.isin(column, (0, 1)).all()]
        return np.any([np.zeros(n_rows, bool), *flags], axis=0)

    flags = _Flags(raised(markers.firsts), raised(markers.lasts), raised(markers.overs))
    return flags if any(own.any() for own in flags) else None


def _cut_at_flags(parts: _Parts, flags: _Flags | None) -> _Parts:
    if flags is None:
        return parts
    is_first, is_last, is_over = (own[parts.rows] for own in flags)
    return parts.cut_after(is_last[:-1] | is_first[1:] | (is_over[:-1] & ~is_over[1:]))


def _cut_at_falls(parts: _Parts, counter: Array) -> _Parts:
    return parts.cut_after(np.diff(counter[parts.rows]) < 0)


def _starts_in_each(counter: Array, parts: _Parts) -> bool:
    """Whether every part starts within a usual step of the counter's least value. Clocks jitter."""
    counts = counter[parts.rows]
    usual_step = _usual_step(counts)
    return usual_step is not None and bool((counts[parts.is_first] < counts.min() + _JITTER * usual_step).all())


def _usual_step(counts: Array) -> float | None:
    moves = np.diff(counts[:_N_SAMPLED_STEPS])
    rises = moves[moves > 0]
    return float(np.median(rises)) if len(rises) else None


def _rises(counter: Array, parts: _Parts) -> bool:
    """Whether it rises from each row of a part to the next."""
    return bool(((np.diff(counter[parts.rows]) > 0) | parts.is_first[1:]).all())


def _falls(counter: Array, parts: _Parts) -> bool:
    return bool(((np.diff(counter[parts.rows]) < 0) & ~parts.is_first[1:]).any())


def _counts_steps(name: str, counter: Array, parts: _Parts) -> bool:
    """Whether it counts the steps of each part from the start, which shows that the parts are episodes.

    A clock that rises through a single part shows nothing, since it would rise through several episodes too.
    """
    is_telling = parts.is_first.sum() > 1 or (is_step_counter(name) and counter.min() == 0)
    return is_telling and _rises(counter, parts) and _starts_in_each(counter, parts)


def _cut_at_restarts(place: Place, request: Request, parts: _Parts, counters: Mapping[str, Array]) -> _Parts:
    falling = [name for name, counter in counters.items() if _falls(counter, parts)]
    for name in falling:
        counter = counters[name]
        if not _falls(counter, parts):  # another counter has cut there
            continue
        restarted = _cut_at_falls(parts, counter)
        # A shard may begin within an episode, so there only the later starts need be at the counter's least value.
        starts = restarted.is_first & ~parts.is_first if request.cut_at == "columns" else restarted.is_first
        if not _starts_in_each(counter, _Parts(parts.rows, starts)):
            continue
        if is_row_label(name) and request.cut_at is None:
            raise ValueError(
                f"{place}: its index starts again. If each start is an episode, {restarted.is_first.sum():,} in all, "
                "pass cut_at='breaks'; if the file is one episode, cut_at='files'; "
                "or name the column that numbers the episodes as episode_column="
            )
        parts = restarted
    if falling and request.cut_at != "breaks":
        _refuse_disorder(place, parts, counters)
    return parts


def _sorted_by_step(parts: _Parts, counters: Mapping[str, Array]) -> _Parts | None:
    """Put shuffled rows in the order of their step counter. Return None if they are in order, or if it repeats."""
    steps = _step_counter(counters)
    if steps is None or not _falls(steps, parts):
        return None
    order = np.lexsort((steps[parts.rows], np.cumsum(parts.is_first)))
    in_order = _Parts(parts.rows[order], parts.is_first)
    return in_order if _rises(steps, in_order) else None


def _refuse_disorder(place: Place, parts: _Parts, counters: Mapping[str, Array]) -> None:
    """Refuse a counter that goes backwards within a part, unless a step counter shows that the rows are in order."""
    falling = [name for name, counter in counters.items() if not is_row_label(name) and _falls(counter, parts)]
    if not falling or any(is_step_counter(name) and _rises(own, parts) for name, own in counters.items()):
        return
    raise ValueError(
        f"{place}: {falling[0]!r} goes backwards, but does not count each episode from one start. If the rows are in "
        "order all the same, pass cut_at='breaks'; if the file is a shard that begins within an episode, "
        "cut_at='columns'. Otherwise sort the rows, or name a column that numbers the episodes as episode_column="
    )
