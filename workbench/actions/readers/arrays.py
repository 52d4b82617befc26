"""Episodes from named arrays, as NumPy, HDF5 and zarr files all keep them."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from workbench.actions.readers.axes import EPISODES_FIRST, STEPS_LAST, arranged
from workbench.actions.readers.boundaries import Marks, as_labels, cut_table
from workbench.actions.readers.columns import LENGTHS, Markers, action_columns, find_markers
from workbench.actions.readers.episode_groups import UNNAMED, EpisodeGroup, episode_groups
from workbench.actions.readers.joining import aligned
from workbench.actions.readers.recording import Place, Recording, Request, check_columns, check_size, side_by_side
from workbench.files.column_names import plain
from workbench.files.stored_arrays import StoredArray
from workbench.support.arrays import Array

ENDS_NAME = "meta/episode_ends"
"""Where a replay buffer says at which step each episode ends."""

NAME_LISTS = ("action_names", "joint_names", "names")
"""What an array or an attribute that names the dimensions is called."""

_ENDS_NAMES = (ENDS_NAME, "episode_ends")
_MAX_LABEL_BYTES = 1 << 12

Arrays = Mapping[str, StoredArray]
"""By path, such as `traj_0/actions`."""


def from_named_arrays(
    place: Place,
    arrays: Arrays,
    request: Request,
    stated_names: Callable[[str], list[str] | None] = lambda path: None,
) -> Recording:
    """`stated_names` gives those of an array's dimensions, where the file has a place for them."""
    groups = episode_groups(list(arrays), request.column) or [EpisodeGroup.whole(arrays, request.column)]
    places = [f"{place}, {group.path}" if group.path else str(place) for group in groups]
    chosen = [_chosen(own, group, arrays, request) for own, group in zip(places, groups, strict=True)]
    check_size(place, (array for columns in chosen for array in columns.values()))

    recordings = {}
    for own, group, columns in zip(places, groups, chosen, strict=True):
        values, names = side_by_side(own, {name: array.read() for name, array in columns.items()})
        first = next(iter(columns))
        is_named = all(len(array.shape) == 1 for array in columns.values())
        if names is None or first == UNNAMED:
            n_dims = values.shape[-1]
            stated = stated_names(group.paths[first]) or _listed_names(arrays, n_dims)
            names = stated if stated and len(stated) == n_dims else None
            is_named = names is not None
        recording = _cut(own, values, group, first, arrays, request)
        recordings[own] = recording._replace(names=names, is_by_step=recording.is_by_step or is_named)
    parts = list(aligned(recordings, is_renamed=request.is_renamed).values())
    if len(parts) == 1:
        return parts[0]._replace(pieces=None) if groups[0].is_one_episode else parts[0]
    episodes = [episode for part in parts for episode in part.episodes]
    tasks = [group.parent for group, part in zip(groups, parts, strict=True) for _ in part.episodes]
    names = next((part.names for part in parts if part.names), None)
    is_by_step = any(part.is_by_step for part in parts)
    return Recording(episodes, names, tasks=tasks if len(set(tasks)) > 1 else None, is_by_step=is_by_step)


def _chosen(place: Place, group: EpisodeGroup, arrays: Arrays, request: Request) -> dict[str, StoredArray]:
    columns = {}
    for name in action_columns(place, group.column, list(group.paths)):
        array = arrays[group.paths[name]]
        if len(array.shape) <= 3:  # a picture for each step has more axes, and is refused below
            is_by_step = group.is_one_episode or _has_ends(array, group.beside(name), arrays)
            array = arranged(place, name, array, request.axes, is_by_step=is_by_step)
        columns[name] = array
    check_columns(place, columns)
    return columns


def _has_ends(array: StoredArray, beside: Mapping[str, str], arrays: Arrays) -> bool:
    """Whether an array of three axes has episode ends or lengths beside it that count its rows as steps."""
    if len(array.shape) != 3:
        return False
    n_rows = array.shape[0]
    ends = [own[-1] for name in _ENDS_NAMES if len(own := _short_row(name, n_rows, beside, arrays))]
    totals = [_short_row(name, n_rows, beside, arrays).sum() for name in _lengths_names(beside)]
    return n_rows in (*ends, *totals)


def _short_row(name: str, n_rows: int, beside: Mapping[str, str], arrays: Arrays) -> Array:
    """Return the numbers of this name if there are fewer than rows, and otherwise none."""
    stored = arrays[beside[name]] if name in beside else None
    if stored is None or stored.dtype.kind not in "iuf" or math.prod(stored.shape) >= n_rows:
        return np.zeros(0)
    return stored.read().ravel()


def _lengths_names(beside: Mapping[str, str]) -> list[str]:
    return [name for name in beside if LENGTHS.fullmatch(plain(name))]


def _listed_names(arrays: Arrays, n_dims: int) -> list[str] | None:
    for path in NAME_LISTS:
        if _has_entries(arrays, path, n_dims) and arrays[path].dtype.kind in "SUO":
            codes, texts = as_labels(arrays[path].read().ravel())
            return [texts[code] for code in codes]
    return None


def _has_entries(arrays: Arrays, path: str, n_entries: int) -> bool:
    """Whether there is such an array of so many numbers or short texts."""
    try:
        array = arrays[path]
    except (KeyError, ValueError):  # absent, or pickled
        return False
    return math.prod(array.shape) == n_entries and array.dtype.itemsize <= _MAX_LABEL_BYTES


def _cut(place: Place, values: Array, group: EpisodeGroup, column: str, arrays: Arrays, request: Request) -> Recording:
    """`[episodes, steps, dimensions]`, or `[steps, dimensions]` cut as the arrays beside the `column` say."""
    beside = group.beside(column)
    if values.ndim == 3:
        request.warn_of_own_episodes(place)
        is_whole = request.is_former or request.axes == EPISODES_FIRST
        return Recording(list(values) if is_whole else _without_padding(values, beside, arrays))
    has_episode_column = any(plain(name) in map(plain, beside) for name in request.episode_columns)
    if request.cut_at != "files" and not has_episode_column:
        episodes = _cut_as_stated(place, values, beside, arrays, request)
        if episodes is not None:
            request.warn_of_own_episodes(place)
            return Recording(episodes, is_by_step=True)
    markers = find_markers(place, request, list(beside))
    if group.is_one_episode:
        stated_sessions = markers.sessions[: len(request.episode_columns[1:])]
        markers = Markers(markers.episode, None, stated_sessions, [], [], [], [], [])
    marks = _read_marks(place, values.shape, markers, beside, arrays)
    if markers.episode not in marks.labels and request.cut_at is None:
        _refuse_misfits(place, values.shape, markers, marks, beside, arrays)
    recording = cut_table(place, request, values, None, markers, marks)
    return recording if recording.episodes else Recording([values])


def _without_padding(values: Array, beside: Mapping[str, str], arrays: Arrays) -> list[Array]:
    """Shorten each episode of `[episodes, steps, dimensions]` to the length that is stated for it."""
    for name in _lengths_names(beside):
        if _has_entries(arrays, beside[name], len(values)) and arrays[beside[name]].dtype.kind in "iuf":
            lengths = arrays[beside[name]].read().ravel()
            if np.isin(lengths, np.arange(values.shape[1]) + 1).all():
                return [episode[: int(length)] for episode, length in zip(values, lengths, strict=True)]
    return list(values)


def _cut_as_stated(
    place: Place, values: Array, beside: Mapping[str, str], arrays: Arrays, request: Request
) -> list[Array] | None:
    """Cut by an array of the episodes' ends or lengths, if there is one."""
    for name in _ENDS_NAMES:
        if name in beside:
            return _cut_at_ends(place, values, arrays[beside[name]])
    for name in [] if request.is_former else _lengths_names(beside):
        lengths = _short_row(name, len(values), beside, arrays)
        if len(lengths) > 1 and lengths.sum() == len(values) and (lengths >= 1).all() and not (lengths % 1).any():
            return np.split(values, np.cumsum(lengths.astype(np.int64))[:-1])
    return None


def _cut_at_ends(place: Place, values: Array, stored: StoredArray) -> list[Array]:
    if stored.dtype.kind in "iu" and 1 <= math.prod(stored.shape) <= len(values):
        ends = stored.read().ravel().astype(np.int64)
        if ends[-1] == len(values) and (np.diff(ends, prepend=0) >= 1).all():
            return np.split(values, ends[:-1])
    raise ValueError(f"{place}: episode_ends must be whole numbers that rise to the {len(values):,} steps")


def _read_marks(
    place: Place, shape: tuple[int, ...], markers: Markers, paths: Mapping[str, str], arrays: Arrays
) -> Marks:
    def by_step(names: Sequence[str]) -> dict[str, Array]:
        fitting = [name for name in names if _has_entries(arrays, paths[name], shape[0])]
        return {name: arrays[paths[name]].read().ravel() for name in fitting}

    labels = by_step(markers.labels)
    numbers = {name: own.astype(float) for name, own in by_step(markers.numbers).items() if own.dtype.kind in "fiub"}
    if markers.episode is not None and markers.episode not in labels:
        n_entries = math.prod(arrays[paths[markers.episode]].shape)
        if n_entries != 1:  # one entry is that of the file's only episode
            raise ValueError(_misfit(place, markers.episode, n_entries, shape))
    return Marks({name: as_labels(own) for name, own in labels.items()}, numbers)


def _refuse_misfits(
    place: Place, shape: tuple[int, ...], markers: Markers, marks: Marks, beside: Mapping[str, str], arrays: Arrays
) -> None:
    """Refuse flags or lengths that are there to part the episodes, but do not fit the steps."""
    n_steps = shape[0]
    cut_at = "breaks" if marks.labels or marks.numbers else "files"
    remedy = f"Mend it, name another array as episode_column=, or pass cut_at={cut_at!r} to do without it"
    for name in _lengths_names(beside):
        if len(_short_row(name, n_steps, beside, arrays)) > 1:
            raise ValueError(f"{place}: {name!r} does not add up to the {n_steps:,} steps. {remedy}")
    for name in (*markers.firsts, *markers.lasts):
        n_entries = math.prod(arrays[beside[name]].shape)
        if name not in marks.numbers and n_entries != 1:
            raise ValueError(f"{_misfit(place, name, n_entries, shape)}. {remedy}")


def _misfit(place: Place, name: str, n_entries: int, shape: tuple[int, ...]) -> str:
    problem = f"{place}: {name!r} has {n_entries:,} entries for {shape[0]:,} steps"
    return f"{problem}. If the steps are the columns, pass axes={STEPS_LAST!r}" if n_entries == shape[1] else problem
