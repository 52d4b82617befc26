"""Episodes from arrays that have paths, as NumPy, HDF5 and zarr files all keep them.

Either the paths show that each episode has a group or an array of its own, or the arrays beside the actions say where
the episodes end.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from workbench.actions.recordings.clocks import clocks_among
from workbench.actions.recordings.columns import (
    ACTION_NAMES,
    EPISODE_WORDS,
    LENGTHS,
    Markers,
    action_columns,
    as_patterns,
    find_markers,
    fits,
)
from workbench.actions.recordings.cutting import Labels, MarkedTable
from workbench.actions.recordings.joining import aligned
from workbench.actions.recordings.recording import (
    EPISODE_COLUMN,
    EPISODES_FIRST,
    STEPS_LAST,
    Episode,
    Place,
    Recording,
    Request,
    arranged,
    check_columns,
    side_by_side,
)
from workbench.files.column_names import plain
from workbench.files.finding import natural_order
from workbench.files.stored_arrays import UNNAMED, Arrays, StoredArray
from workbench.support.arrays import Array
from workbench.support.limits import MAX_TRAINING_ATOMS
from workbench.support.messages import InputError, Part, Setting

ENDS_PATH = "meta/episode_ends"
"""The array in which a replay buffer says at which step each episode ends."""

NAME_LISTS = ("action_names", "joint_names", "names")
"""The names of an array or an attribute that names the dimensions."""

_ENDS_NAMES = (ENDS_PATH, "episode_ends")
_NUMBERED = re.compile(rf"(arr|{EPISODE_WORDS})[ _-]?\d+")
_BODY_PART = re.compile(r".*(robot|agent|arm|hand|finger|gripper|leg|joint|motor)[ _-]?\d+")
_MAX_LABEL_BYTES = 1 << 12


class Group(NamedTuple):
    """The arrays of an episode, or of a whole file."""

    path: str
    paths: dict[str, str]  # the paths of its arrays, by their names within it
    column: str | Sequence[str] | None  # what was asked for, in those names
    is_one_episode: bool = False


def from_named_arrays(
    file: Place, arrays: Arrays, request: Request, stated_names: Callable[[str], list[str] | None] = lambda path: None
) -> Recording:
    """Read the episodes of a file. `stated_names` gives the names that it attaches to an array's dimensions."""
    groups = {
        f"{file}, {own.path}" if own.path else str(file): own for own in find_groups(list(arrays), request.column)
    }
    if request.column is None:
        _refuse_bare_columns(file, list(groups.values()), arrays)
    chosen = {place: _action_arrays(place, group, arrays, request) for place, group in groups.items()}
    _check_size(file, [array for columns in chosen.values() for array in columns.values()])

    recordings = {}
    for place, group in groups.items():
        actions, names = side_by_side(place, chosen[place])
        first = next(iter(chosen[place]))
        is_named = all(len(array.shape) == 1 for array in chosen[place].values())
        if names is None or first == UNNAMED:
            stated = stated_names(group.paths[first]) or _listed_names(arrays, actions.shape[-1])
            names = stated if stated and len(stated) == actions.shape[-1] else None
            is_named = names is not None
        may_go_on = request.may_be_sharded and len(groups) == 1 and not group.is_one_episode
        recording = _Siblings(place, group, first, arrays).cut(actions, request._replace(may_be_sharded=may_go_on))
        recordings[place] = recording._replace(names=names, is_by_step=recording.is_by_step or is_named)
    return _as_one(aligned(recordings, request), groups)


def _refuse_bare_columns(file: Place, groups: list[Group], arrays: Arrays) -> None:
    """Refuse what `np.savez(file, x, y, z)` writes, which may be three dimensions or three episodes."""
    unnamed = [arrays[own.path] for own in groups if own.path.startswith("arr_") and UNNAMED in own.paths]
    if len(unnamed) > 1 and all(len(array.shape) == 1 for array in unnamed):
        raise InputError(
            f"{file}: each of its arrays may be a dimension or an episode. If they are dimensions, pass ",
            Setting("column", "arr_*"),
            "; otherwise save them as [steps, 1]",
        )


def _action_arrays(place: Place, group: Group, arrays: Arrays, request: Request) -> dict[str, StoredArray]:
    """Choose the actions of a group, and check them without reading them."""
    columns = {}
    for name in action_columns(place, group.column, list(group.paths)):
        array = arrays[group.paths[name]]
        if len(array.shape) <= 3:  # A picture for each step has more axes, and is refused below.
            is_by_step = group.is_one_episode or _Siblings(place, group, name, arrays).count_rows_as_steps(array)
            array = arranged(place, name, array, request.axes, is_by_step=is_by_step)
        columns[name] = array
    check_columns(place, columns)
    return columns


def _check_size(file: Place, arrays: list[StoredArray]) -> None:
    """Refuse too many numbers, since a small file may declare arrays of any size or hold them compressed."""
    n_numbers = sum(math.prod(max(size, 1) for size in array.shape) for array in arrays)
    if n_numbers > MAX_TRAINING_ATOMS:
        raise ValueError(
            f"{file} has {n_numbers:,} numbers as its actions, and the limit is {MAX_TRAINING_ATOMS:,}; "
            "save a part of it"
        )


def _listed_names(arrays: Arrays, n_dims: int) -> list[str] | None:
    """Return the dimensions' names if an array of the file lists them."""
    for path in NAME_LISTS:
        if (texts := _entries(arrays, path, n_dims, "SUO")) is not None:
            return list(map(Labels.of(texts).at, range(n_dims)))
    return None


def _entries(arrays: Arrays, path: str, n_entries: int, kinds: str | None = None) -> Array | None:
    """Read an array flat, if it is there and has so many numbers or short texts, of these `kinds` of dtype."""
    try:
        shape, dtype, read = arrays[path]
    except (KeyError, ValueError):  # It is absent, or pickled.
        return None
    is_fit = math.prod(shape) == n_entries and dtype.itemsize <= _MAX_LABEL_BYTES
    return read().ravel() if is_fit and (kinds is None or dtype.kind in kinds) else None


def _as_one(recordings: Mapping[str, Recording], groups: Mapping[str, Group]) -> Recording:
    """Join the recordings of a file's groups. If those lie in several folders, each folder is a task."""
    parts = list(recordings.values())
    if len(parts) == 1:
        return parts[0]
    folders = {place: _parent(group.path) or "/" for place, group in groups.items()}
    has_tasks = len(set(folders.values())) > 1
    episodes = [
        Episode(episode.actions, folders[place] if has_tasks else None)
        for place, recording in recordings.items()
        for episode in recording.episodes
    ]
    names = next((part.names for part in parts if part.names), None)
    return Recording(episodes, names, is_by_step=any(part.is_by_step for part in parts))


class _Siblings:
    """The other arrays of the group that holds an array of actions, and what they say of its episodes."""

    def __init__(self, place: Place, group: Group, name: str, arrays: Arrays) -> None:
        self.place = place
        self.arrays = arrays
        self.is_one_episode = group.is_one_episode
        folder = name[: name.rfind("/") + 1]  # The arrays in the same folder also go by their last names.
        self.paths = group.paths | {other.removeprefix(folder): path for other, path in group.paths.items()}
        self.lengths_names = [other for other in self.paths if LENGTHS.fullmatch(plain(other))]

    def count_rows_as_steps(self, array: StoredArray) -> bool:
        """Tell whether an array has three axes, and episode ends or lengths add up to its number of rows."""
        if len(array.shape) != 3:
            return False
        n_rows = array.shape[0]
        ends = [own[-1] for name in _ENDS_NAMES if len(own := self._short_list(name, n_rows))]
        totals = [self._short_list(name, n_rows).sum() for name in self.lengths_names]
        return n_rows in (*ends, *totals)

    def cut(self, actions: Array, request: Request) -> Recording:
        """Return the episodes of actions `[episodes, steps, dimensions]` or `[steps, dimensions]`."""
        if actions.ndim == 3:
            request.warn_of_own_episodes(self.place)
            episodes = list(actions) if request.axes == EPISODES_FIRST else self._without_padding(actions)
            return Recording(list(map(Episode, episodes)))
        has_episode_column = any(plain(name) in map(plain, self.paths) for name in request.episode_columns)
        if request.cut_at != "files" and not has_episode_column and (ends := self._ends(len(actions))) is not None:
            request.warn_of_own_episodes(self.place)
            return Recording(list(map(Episode, np.split(actions, ends[:-1]))), is_by_step=True)
        recording = self._cut_as_table(actions, request)
        return recording if recording.episodes else Recording([Episode(actions)])

    def _without_padding(self, actions: Array) -> list[Array]:
        """Shorten each episode of `[episodes, steps, dimensions]` to the length that is stated for it."""
        for name in self.lengths_names:
            lengths = _entries(self.arrays, self.paths[name], len(actions), "iuf")
            if lengths is None:
                continue
            if not np.isin(lengths, np.arange(actions.shape[1]) + 1).all():
                raise InputError(
                    f"{self.place}: {name!r} must be whole numbers from 1 to {actions.shape[1]:,}, the steps in a row. "
                    "Mend it, or to read every row whole pass ",
                    Setting("axes", EPISODES_FIRST),
                )
            return [episode[: int(length)] for episode, length in zip(actions, lengths, strict=True)]
        return list(actions)

    def _ends(self, n_steps: int) -> Array | None:
        """Return the step at which each episode ends, if an array of ends or lengths says so."""
        for name in _ENDS_NAMES:
            if name in self.paths:
                ends = self._short_list(name, n_steps + 1, "iu").astype(np.int64)
                if not len(ends) or ends[-1] != n_steps or (np.diff(ends, prepend=0) < 1).any():
                    raise ValueError(
                        f"{self.place}: episode_ends must be whole numbers that rise to the {n_steps:,} steps"
                    )
                return ends
        for name in self.lengths_names:
            lengths = self._short_list(name, n_steps)
            if len(lengths) > 1 and lengths.sum() == n_steps and (lengths >= 1).all() and not (lengths % 1).any():
                return np.cumsum(lengths.astype(np.int64))
        return None

    def _cut_as_table(self, actions: Array, request: Request) -> Recording:
        """Cut by the arrays that have an entry for each step, as if they were the columns of a table."""
        markers = find_markers(self.place, request, list(self.paths))
        if self.is_one_episode:  # Only episode numbers, and the sessions that the caller names, cut such a group.
            markers = Markers(markers.episode, sessions=markers.sessions[: len(request.episode_columns[1:])])
        labels = {name: Labels.of(own) for name, own in self._by_step(markers.labels, len(actions)).items()}
        numbers = {
            name: own.astype(float) for name, own in self._by_step(markers.numbers, len(actions), "fiub").items()
        }
        numbers |= clocks_among(self._by_step(markers.counters, len(actions), "mMOSU"))
        if markers.episode is not None and markers.episode not in labels:
            self._refuse_misfit(markers.episode, actions)
        if markers.episode not in labels and request.cut_at is None:
            cut_at = Setting("cut_at", "breaks" if labels or numbers else "files")
            remedy = (". Mend it, name another array as ", EPISODE_COLUMN, ", or pass ", cut_at, " to do without it")
            for name in self.lengths_names:
                if len(self._short_list(name, len(actions))) > 1:
                    raise InputError(f"{self.place}: {name!r} does not add up to the {len(actions):,} steps", *remedy)
            for name in (*markers.firsts, *markers.lasts):
                if name not in numbers:
                    self._refuse_misfit(name, actions, *remedy)
        return MarkedTable(self.place, request, actions, markers, labels, numbers).cut()

    def _by_step(self, names: Sequence[str], n_steps: int, kinds: str | None = None) -> dict[str, Array]:
        """Read those of the named arrays that have an entry for each step."""
        read = {name: _entries(self.arrays, self.paths[name], n_steps, kinds) for name in names}
        return {name: own for name, own in read.items() if own is not None}

    def _short_list(self, name: str, limit: int, kinds: str = "iuf") -> Array:
        """Read the numbers of this name if there are fewer than `limit`. Otherwise return no numbers."""
        stored = self.arrays[self.paths[name]] if name in self.paths else None
        if stored is None or stored.dtype.kind not in kinds or math.prod(stored.shape) >= limit:
            return np.zeros(0)
        return stored.read().ravel()

    def _refuse_misfit(self, name: str, actions: Array, *remedy: Part) -> None:
        """Refuse an array that should have an entry for each step. A single entry is that of the only episode."""
        n_entries = math.prod(self.arrays[self.paths[name]].shape)
        if n_entries != 1:
            turning = (". If the steps are the columns, pass ", Setting("axes", STEPS_LAST))
            raise InputError(
                f"{self.place}: {name!r} has {n_entries:,} entries for {len(actions):,} steps",
                *(turning if n_entries == actions.shape[1] else ()),
                *remedy,
            )


def find_groups(paths: list[str], column: str | Sequence[str] | None) -> list[Group]:
    """Return the episodes' groups that hold what was asked for, or the whole file if it does not keep them apart."""
    whole = [Group("", {path: path for path in paths}, column)]
    if any(plain(path) in ACTION_NAMES for path in paths):
        return whole
    patterns = as_patterns(column)
    holders = _holders(paths, patterns)
    episodes = {path: _episode_of(path, holders) for path in paths}
    episodes |= _fellows(episodes, holders)
    members: dict[str, dict[str, str]] = {}
    for path in sorted(paths, key=natural_order):
        if episode := episodes[path]:
            members.setdefault(episode, {})[path[len(episode) + 1 :]] = path
    if not members:
        return _array_per_episode(paths, patterns) or whole

    groups = [Group(episode, own, column, is_one_episode=True) for episode, own in members.items()]
    are_names = all(any(fits(name, pattern) for own in members.values() for name in own) for pattern in patterns)
    if are_names or not all(any(fits(path, pattern) for path in paths) for pattern in patterns):
        return groups  # If the patterns fit nothing, the first group's refusal lists its columns.
    by_path = [
        group._replace(column=[name for each in patterns for name, path in group.paths.items() if fits(path, each)])
        for group in groups
    ]
    return [group for group in by_path if group.column] or whole


def _holders(paths: list[str], patterns: Sequence[str]) -> set[str]:
    """Find the folders that have actions directly in them."""
    wanted = {*ACTION_NAMES, *(plain(pattern).partition("/")[0] for pattern in patterns)}
    holders: set[str] = set()
    for path in paths:
        parts = path.split("/")
        holders.update("/".join(parts[:at]) for at, part in enumerate(parts) if plain(part) in wanted)
    return holders


def _episode_of(path: str, holders: set[str]) -> str | None:
    """Find the folder that is an array's episode: one with a number and actions, `traj_0`, or any under `data`."""
    *parts, _ = path.split("/")
    folders = {"/".join(parts[: at + 1]): plain(part) for at, part in enumerate(parts)}
    for folder, name in folders.items():
        if folder in holders and re.search(r"\d", name) and not _BODY_PART.fullmatch(name):
            return folder
    for folder, name in reversed(folders.items()):
        if _NUMBERED.fullmatch(name):
            return folder
    if len(parts) > 1 and parts[0] == "data" and "data" not in holders:
        return f"data/{parts[1]}"
    return None


def _fellows(episodes: Mapping[str, str | None], holders: set[str]) -> dict[str, str]:
    """Find the folders beside the episodes that have the same arrays, as `traj_final` may. Return them by path."""
    layouts = {(_parent(episode), path[len(episode) :]) for path, episode in episodes.items() if episode}
    inside = defaultdict(list)
    for path in (path for path, episode in episodes.items() if not episode):
        folder = _parent(path)
        while folder and folder not in holders:
            folder = _parent(folder)
        inside[folder].append(path)
    fellows: dict[str, str] = {}
    for folder, paths in inside.items():
        if folder and all((_parent(folder), path[len(folder) :]) in layouts for path in paths):
            fellows |= dict.fromkeys(paths, folder)
    return fellows


def _parent(path: str) -> str:
    return path.rpartition("/")[0]


def _array_per_episode(paths: list[str], patterns: Sequence[str]) -> list[Group]:
    """Make a group of each array that is numbered as an episode, such as `episode_0` or `actions/traj_0`."""
    numbered = []
    for path in paths:
        is_under_actions = plain(_parent(path)) in ACTION_NAMES  # There, even `traj_1b` can be nothing else.
        if (_NUMBERED.match if is_under_actions else _NUMBERED.fullmatch)(plain(path.rpartition("/")[2])):
            numbered.append(path)
    if patterns:
        chosen = [path for path in paths if any(fits(path, each) or fits(path, f"{each}/*") for each in patterns)]
        are_columns = all(path.startswith("arr_") for path in chosen)  # `np.savez(file, x, y)` calls them so.
        if are_columns or not set(chosen) <= set(numbered):
            return []
    else:
        chosen = [path for path in numbered if plain(_parent(path)) in ACTION_NAMES]
        chosen = chosen or (numbered if len(numbered) == len(paths) else [])
    if len(set(map(_parent, chosen))) > 1:
        return []
    return [
        Group(path, {UNNAMED: path}, None, is_one_episode=not path.startswith("arr_"))
        for path in sorted(chosen, key=natural_order)
    ]
