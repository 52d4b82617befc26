"""Cutting the rows of a table into episodes: by their numbers, by counters that start again, and by flags.

What the columns state is followed. Where they allow two readings, the table is refused with the argument for each.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from workbench.actions.recordings.columns import Markers, is_row_label, is_step_counter
from workbench.actions.recordings.recording import EPISODE_COLUMN, Count, Episode, Place, Recording, Request
from workbench.files.column_names import listed
from workbench.support.arrays import Array
from workbench.support.messages import InputError, Setting

_N_SAMPLED_STEPS = 10_000
_JITTER = 0.9  # A clock may start this many steps late.


class Labels(NamedTuple):
    """A column whose values are only compared."""

    codes: Array  # [rows], each a position in `texts`
    texts: Sequence[str]

    @classmethod
    def of(cls, values: Array) -> "Labels":
        """Give equal values one code."""
        distinct, codes = np.unique(values, return_inverse=True)
        texts = [each.decode(errors="replace") if isinstance(each, bytes) else str(each) for each in distinct.tolist()]
        return cls(codes, texts)

    def at(self, row: int) -> str:
        """Return the text in a row."""
        return self.texts[self.codes[row]]


def task_at(row: int, markers: Markers, labels: Mapping[str, Labels]) -> str | None:
    """Return the task of the episode that starts in a row, if the table has a column of tasks."""
    if markers.task is None or markers.task not in labels:
        return None
    return labels[markers.task].at(row).strip() or "no task"


def rows_by_key(keys: Array) -> list[Array]:
    """Return the rows that have each key, with the keys in the order in which they are first met."""
    return _Parts.by_key(keys).each() if len(keys) else []


class _Parts(NamedTuple):
    """The rows of a table in parts, which are cut further until they are its episodes."""

    rows: Array  # the rows of one part after another
    is_first: Array  # for each of those rows, whether it starts a part
    is_reordered: bool = False  # whether the rows of a part may be in another order than in the table

    @classmethod
    def by_key(cls, keys: Array) -> "_Parts":
        """Gather the rows that have the same key."""
        rows = np.argsort(keys, kind="stable")
        return cls(rows, _changes(keys[rows]))

    @property
    def n_parts(self) -> int:
        return int(self.is_first.sum())

    def each(self) -> list[Array]:
        """Return each part's rows, with the parts in the order of their first steps."""
        return sorted(np.split(self.rows, np.flatnonzero(self.is_first)[1:]), key=lambda rows: rows[0])

    def take(self, actions: Array, rows: Array) -> Array:
        """Return the actions of a part, without a copy if its rows follow each other in the table."""
        first, last = rows[0], rows[-1]
        are_neighbours = last - first + 1 == len(rows) and not self.is_reordered
        return actions[first : last + 1] if are_neighbours else actions[rows]

    def cut_after(self, is_last: Array) -> "_Parts":
        """Cut after some rows. `is_last` has an entry for each of `rows` but the last."""
        return self._replace(is_first=self.is_first | np.append(False, is_last))

    def cut_at_falls(self, counter: Array) -> "_Parts":
        return self.cut_after(np.diff(counter[self.rows]) < 0)

    def rise(self, counter: Array) -> bool:
        """Tell whether a counter rises from each row of a part to the next."""
        return bool(((np.diff(counter[self.rows]) > 0) | self.is_first[1:]).all())

    def fall(self, counter: Array) -> bool:
        """Tell whether a counter goes back anywhere within a part."""
        return bool(((np.diff(counter[self.rows]) < 0) & ~self.is_first[1:]).any())

    def start_alike(self, counter: Array) -> bool:
        """Tell whether every part starts within a usual step of a counter's least value. Clocks jitter."""
        counts = counter[self.rows]
        usual_step = _usual_step(counts)
        return usual_step is not None and bool((counts[self.is_first] < counts.min() + _JITTER * usual_step).all())


class MarkedTable:
    """Actions `[rows, dimensions]`, with the columns that mark their episodes.

    `labels` and `numbers` hold the columns that the `markers` name, with an entry for each row. They leave out a
    column that holds something else.
    """

    def __init__(
        self,
        place: Place,
        request: Request,
        actions: Array,
        markers: Markers,
        labels: Mapping[str, Labels],
        numbers: Mapping[str, Array],
    ) -> None:
        self.place = place
        self.request = request
        self.actions = actions
        self.n_rows = n_rows = len(actions)
        self.markers = markers
        self.labels = labels
        self.counters = {
            name: numbers[name] for name in markers.counters if name in numbers and np.isfinite(numbers[name]).all()
        }
        self.steps = next((own for name, own in self.counters.items() if is_step_counter(name)), None)

        self.is_numbered = markers.episode in labels
        if not self.is_numbered and request.cut_at != "files":
            self._refuse_gaps(numbers)
        self.is_marked = self.is_numbered or not all(map(is_row_label, numbers))
        if self.is_numbered:  # Then `done` may only mean success, but a first step is still a first step.
            markers = markers._replace(firsts=() if request.episode_columns else markers.firsts, lasts=(), overs=())
        self.is_first = _raised(markers.firsts, numbers, n_rows)
        self.is_last = _raised(markers.lasts, numbers, n_rows)
        self.is_over = _raised(markers.overs, numbers, n_rows)
        self.has_flags = bool(self.is_first.any() or self.is_last.any() or self.is_over.any())

    def cut(self) -> Recording:
        """Return the episodes, in the order of their first rows."""
        if self.n_rows == 0:
            return Recording([])
        parts = self._parts()
        episode_rows = parts.each()
        episodes = [
            Episode(parts.take(self.actions, rows), task_at(rows[0], self.markers, self.labels))
            for rows in episode_rows
        ]
        if self.request.may_be_sharded:
            self._note_seams(episodes, episode_rows)
        return Recording(episodes, is_by_step=self.is_marked and len(episodes) < self.n_rows)

    def _refuse_gaps(self, numbers: Mapping[str, Array]) -> None:
        """Refuse a counter with empty cells that goes back, unless a whole one shows where the episodes end."""
        if any(not is_row_label(name) and (np.diff(own) < 0).any() for name, own in self.counters.items()):
            return
        for name in self.markers.counters:
            if name in numbers and name not in self.counters:
                is_filled = np.isfinite(numbers[name])
                if (np.diff(numbers[name][is_filled]) < 0).any():
                    raise InputError(
                        f"{self.place}: {name!r} starts again, but has no number at step {is_filled.argmin():,}, so it "
                        "cannot tell where episodes end. Fill it in, or if the file is one episode pass ",
                        Setting("cut_at", "files"),
                    )

    def _parts(self) -> _Parts:
        """Apply the rules in turn: labels, flags, the order of the steps, and counters that start again."""
        if self.request.cut_at == "files":
            return _Parts.by_key(np.zeros(self.n_rows))
        parts = self._cut_at_flags(self._by_labels())
        if self.is_numbered and self.request.cut_at != "breaks":
            parts = self._sorted_by_step(parts)
        if not any(map(parts.fall, self.counters.values())):
            return parts
        parts = self._cut_at_restarts(parts)
        if self.request.cut_at != "breaks":
            self._refuse_disorder(parts)
        return parts

    def _by_labels(self) -> _Parts:
        """Gather the rows that have the same episode number and session."""
        names = [name for name in self.markers.labels if name in self.labels and name not in self.markers.scopes]
        keys = np.zeros(self.n_rows, np.int64)
        for name in names:
            keys = _paired(keys, self.labels[name].codes)
        parts = _Parts.by_key(keys)
        if not names or any(_counts_steps(name, own, parts.cut_at_falls(own)) for name, own in self.counters.items()):
            return parts

        for scope in self.markers.scopes:
            if scope in self.labels and self._is_numbered_anew(names[0], keys, scope):
                keys = _paired(keys, self.labels[scope].codes)
                parts = _Parts.by_key(keys)
        runs = _Parts(np.arange(self.n_rows), _changes(keys))
        run_lengths = np.diff(np.flatnonzero(runs.is_first), append=self.n_rows)
        take_turns = np.median(run_lengths) == 1  # Parallel simulations do.
        if runs.n_parts == parts.n_parts or take_turns:
            return parts
        if self.request.cut_at == "breaks":
            return runs
        if self.request.episode_columns:
            return parts
        raise InputError(
            f"{self.place}: values of {listed(names)} come back after other episodes. If each value is one episode, "
            f"{parts.n_parts:,} in all, pass ",
            Setting("episode_column", names[0]),
            f"; if each stretch of rows is one, {runs.n_parts:,} in all, ",
            Setting("cut_at", "breaks"),
        )

    def _is_numbered_anew(self, name: str, keys: Array, scope: str) -> bool:
        """Tell whether equal `keys` in different scopes are different episodes, and not one that has phases."""
        codes = self.labels[scope].codes
        is_new = _changes(keys) | _changes(codes)
        keys, codes = keys[is_new], codes[is_new]
        n_keys = len(np.unique(keys))
        n_pairs = len(np.unique(_paired(keys, codes)))
        if n_pairs == n_keys:
            return False
        if _changes(keys).sum() > n_keys:
            return True

        # Each number's rows stand together. If every scope had numbers of its own, all would begin with the same one,
        # and no scope would come back under one number.
        first_keys = keys[np.unique(codes, return_index=True)[1]]
        if self.request.episode_columns or np.ptp(first_keys) > 0 or n_pairs < len(keys):
            return False
        raise InputError(
            f"{self.place}: {scope!r} changes while {name!r} stays the same. If one episode goes through phases, pass ",
            Setting("episode_column", name),
            "; if a new one starts there, ",
            Setting("episode_column", [name, scope]),
        )

    def _cut_at_flags(self, parts: _Parts) -> _Parts:
        if not self.has_flags:
            return parts
        is_first, is_last, is_over = (own[parts.rows] for own in (self.is_first, self.is_last, self.is_over))
        return parts.cut_after(is_last[:-1] | is_first[1:] | (is_over[:-1] & ~is_over[1:]))

    def _sorted_by_step(self, parts: _Parts) -> _Parts:
        """Put the shuffled rows of each part in the order of their step counter, unless it repeats within a part."""
        if self.steps is None or not parts.fall(self.steps):
            return parts
        order = np.lexsort((self.steps[parts.rows], np.cumsum(parts.is_first)))
        in_order = _Parts(parts.rows[order], parts.is_first, is_reordered=True)
        return in_order if in_order.rise(self.steps) else parts

    def _cut_at_restarts(self, parts: _Parts) -> _Parts:
        """Cut wherever a counter goes back to its start."""
        for name, counter in self.counters.items():
            if not parts.fall(counter):
                continue
            restarted = parts.cut_at_falls(counter)
            starts = restarted.is_first
            if self.request.cut_at == "columns":  # A shard may begin within an episode, so only later starts count.
                starts = starts & ~parts.is_first
            if not _Parts(parts.rows, starts).start_alike(counter):
                continue
            if is_row_label(name) and self.request.cut_at is None:
                raise InputError(
                    f"{self.place}: its index starts again. If each start is an episode, {restarted.n_parts:,} in all, "
                    "pass ",
                    Setting("cut_at", "breaks"),
                    "; if the file is one episode, ",
                    Setting("cut_at", "files"),
                    "; or name the column that numbers the episodes as ",
                    EPISODE_COLUMN,
                )
            parts = restarted
        return parts

    def _refuse_disorder(self, parts: _Parts) -> None:
        """Refuse a counter that goes back within a part, unless a step counter shows that the rows are in order."""
        falling = [name for name, own in self.counters.items() if not is_row_label(name) and parts.fall(own)]
        if falling and not any(is_step_counter(name) and parts.rise(own) for name, own in self.counters.items()):
            raise InputError(
                f"{self.place}: {falling[0]!r} goes backwards, but does not count each episode from one start. "
                "If the rows are in order all the same, pass ",
                Setting("cut_at", "breaks"),
                "; if the file is a shard that begins within an episode, ",
                Setting("cut_at", "columns"),
                ". Otherwise sort the rows, or name a column that numbers the episodes as ",
                EPISODE_COLUMN,
            )

    def _note_seams(self, episodes: list[Episode], episode_rows: list[Array]) -> None:
        """Note in each episode what tells whether another file goes on with it."""
        clocks = (own for name, own in self.counters.items() if not is_step_counter(name) and not is_row_label(name))
        times = _counts(next(clocks, None), episode_rows, keeps_uneven=False)
        steps = _counts(self.steps, episode_rows, keeps_uneven=True)
        numbers = None if self.markers.episode is None else self.labels.get(self.markers.episode)
        sessions = [self.labels[name] for name in self.markers.sessions if name in self.labels]
        for episode, rows, own_steps, own_times in zip(episodes, episode_rows, steps, times, strict=True):
            episode.session = tuple(own.at(rows[0]) for own in sessions)
            episode.number = numbers.at(rows[0]) if numbers else None
            episode.steps, episode.times = own_steps, own_times
            if self.has_flags:
                episode.is_flagged_first = bool(self.is_first[rows[0]])
                episode.is_flagged_last = bool(self.is_last[rows[-1]] or self.is_over[rows[-1]])


def _counts_steps(name: str, counter: Array, parts: _Parts) -> bool:
    """Tell whether a counter counts the steps of each part from the start, which shows that the parts are episodes.

    A clock that rises through a single part shows nothing, since it would rise through several episodes too.
    """
    is_telling = parts.n_parts > 1 or (is_step_counter(name) and counter.min() == 0)
    return is_telling and parts.rise(counter) and parts.start_alike(counter)


def _counts(counter: Array | None, episode_rows: list[Array], *, keeps_uneven: bool) -> Sequence[Count | None]:
    """Return the values that a counter takes in each episode."""
    if counter is None:
        return [None] * len(episode_rows)
    usual_step = _usual_step(counter[max(episode_rows, key=len)])
    counts = []
    for rows in episode_rows:
        first, last = counter.item(rows[0]), counter.item(rows[-1])
        is_kept = keeps_uneven and last - first + 1 != len(rows)
        counts.append(Count(first, last, usual_step, counter[rows] if is_kept else None))
    return counts


def _usual_step(counts: Array) -> float | None:
    moves = np.diff(counts[:_N_SAMPLED_STEPS])
    rises = moves[moves > 0]
    return float(np.median(rises)) if len(rises) else None


def _raised(names: Sequence[str], numbers: Mapping[str, Array], n_rows: int) -> Array:
    """Tell for each row whether any of these flags is raised. A column with more than 0, 1 and NaN is no flag."""
    is_raised = np.broadcast_to(False, n_rows)
    for name in names:
        if name in numbers and np.isin(np.nan_to_num(numbers[name]), (0, 1)).all():
            is_raised = is_raised | (numbers[name] == 1)
    return is_raised


def _changes(keys: Array) -> Array:
    """Mark the rows at which a run of equal keys starts."""
    return np.append(True, keys[1:] != keys[:-1])


def _paired(keys: Array, codes: Array) -> Array:
    """Give each distinct pair of a key and a code a small number."""
    pairs = keys.astype(np.int64) * (int(codes.max()) + 1) + codes
    return pairs if pairs.max() < len(pairs) else np.unique(pairs, return_inverse=True)[1]
