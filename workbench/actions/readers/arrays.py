"""Episodes from named arrays, as NumPy, HDF5 and zarr files all keep them."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from workbench.actions.readers.boundaries import Marks, as_labels, cut_table
from workbench.actions.readers.columns import LENGTHS, Markers, action_columns, find_markers
from workbench.actions.readers.episode_groups import UNNAMED, EpisodeGroup, episode_groups
from workbench.actions.readers.joining import aligned
from workbench.actions.readers.recording import Place, Recording, Request, check_columns, check_size, side_by_side
from workbench.files.column_names import plain
from workbench.files.stored_arrays import StoredArray
from workbench.support.arrays import Array
from workbench.support.warnings import warn

ENDS_NAME = "meta/episode_ends"
"""Where a replay buffer says at which step each episode ends."""

NAME_LISTS = ("action_names", "joint_names", "names")
"""What an array or an attribute that names the dimensions is called."""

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
    chosen = [_chosen(own, group, arrays) for own, group in zip(places, groups, strict=True)]
    check_size(place, (array for columns in chosen for array in columns.values()))

    recordings = {}
    for own, group, columns in zip(places, groups, chosen, strict=True):
        values, names = side_by_side(own, {name: array.read() for name, array in columns.items()})
        first = next(iter(columns))
        if names is None or first == UNNAMED:
            n_dims = values.shape[-1]
            stated = stated_names(group.paths[first]) or _listed_names(arrays, n_dims)
            names = stated if stated and len(stated) == n_dims else None
        recordings[own] = Recording(_cut(own, values, group, first, arrays, request), names)
    parts = list(aligned(recordings).values())
    if len(parts) == 1:
        return parts[0]
    episodes = [episode for part in parts for episode in part.episodes]
    tasks = [group.parent for group, part in zip(groups, parts, strict=True) for _ in part.episodes]
    names = next((part.names for part in parts if part.names), None)
    return Recording(episodes, names, tasks=tasks if len(set(tasks)) > 1 else None)


def _chosen(place: Place, group: EpisodeGroup, arrays: Arrays) -> dict[str, StoredArray]:
    columns = {name: arrays[group.paths[name]] for name in action_columns(place, group.column, list(group.paths))}
    if group.is_one_episode:
        columns = {name: _by_step(array) for name, array in columns.items()}
    check_columns(place, columns)
    return columns


def _by_step(array: StoredArray) -> StoredArray:
    """Two arms of seven joints, `[steps, 2, 7]`, as 14 dimensions."""
    if len(array.shape) != 3:
        return array
    shape = (array.shape[0], math.prod(array.shape[1:]))
    return StoredArray(shape, array.dtype, lambda: array.read().reshape(shape))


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


def _cut(
    place: Place, values: Array, group: EpisodeGroup, column: str, arrays: Arrays, request: Request
) -> list[Array]:
    """`[episodes, steps, dimensions]`, or `[steps, dimensions]` cut as the arrays beside the `column` say."""
    if values.ndim == 3:
        request.warn_of_own_episodes(place)
        return list(values)
    beside = group.beside(column)
    for name in (ENDS_NAME, "episode_ends"):
        if name in beside:
            request.warn_of_own_episodes(place)
            return _cut_at_ends(place, values, arrays[beside[name]])
    ends = None if request.is_former else _ends_from_lengths(place, len(values), beside, arrays)
    if ends is not None:
        request.warn_of_own_episodes(place)
        return np.split(values, ends[:-1])
    markers = find_markers(place, request, list(beside))
    if group.is_one_episode:
        markers = Markers(markers.episode, None, [], [], [], [], [], [])
    marks = _read_marks(place, len(values), markers, beside, arrays)
    return cut_table(place, request, values, None, markers, marks).episodes or [values]


def _cut_at_ends(place: Place, values: Array, stored: StoredArray) -> list[Array]:
    if stored.dtype.kind in "iu" and 1 <= math.prod(stored.shape) <= len(values):
        ends = stored.read().ravel().astype(np.int64)
        if ends[-1] == len(values) and (np.diff(ends, prepend=0) >= 1).all():
            return np.split(values, ends[:-1])
    raise ValueError(f"{place}: episode_ends must be whole numbers that rise to the {len(values):,} steps")


def _ends_from_lengths(place: Place, n_steps: int, paths: Mapping[str, str], arrays: Arrays) -> Array | None:
    """From an array such as `traj_lengths`. One with a single entry, or one for each step, parts nothing."""
    for name in paths:
        if not LENGTHS.fullmatch(plain(name)):
            continue
        stored = arrays[paths[name]]
        if stored.dtype.kind not in "iuf" or not 1 < math.prod(stored.shape) < n_steps:
            continue
        lengths = stored.read().ravel()
        if lengths.sum() == n_steps and (lengths >= 1).all() and not (lengths % 1).any():
            return np.cumsum(lengths.astype(np.int64))
        warn(f"{place}: {name!r} does not add up to the {n_steps:,} steps, so it does not part the episodes")
    return None


def _read_marks(place: Place, n_steps: int, markers: Markers, paths: Mapping[str, str], arrays: Arrays) -> Marks:
    def by_step(names: Sequence[str]) -> dict[str, Array]:
        fitting = [name for name in names if _has_entries(arrays, paths[name], n_steps)]
        return {name: arrays[paths[name]].read().ravel() for name in fitting}

    labels = by_step(markers.labels)
    numbers = {name: own.astype(float) for name, own in by_step(markers.numbers).items() if own.dtype.kind in "fiub"}
    for name in [markers.episode, *markers.firsts, *markers.lasts]:
        if name is None or name in labels or name in numbers:
            continue
        n_entries = math.prod(arrays[paths[name]].shape)
        if n_entries == 1:  # it is of the file's only episode
            continue
        problem = f"{place}: {name!r} has {n_entries:,} entries for {n_steps:,} steps"
        if name == markers.episode:
            raise ValueError(problem)
        warn(f"{problem}, so it does not part the episodes")
    return Marks({name: as_labels(own) for name, own in labels.items()}, numbers)
