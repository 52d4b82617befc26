"""Recordings kept as named arrays: HDF5, NumPy files and zarr replay buffers."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from workbench.actions.readers.columns import Recording, Request, choose, episode_column, rows_by_episode, side_by_side
from workbench.files.opening import natural_order, open_arrays, refuse_lfs_pointer
from workbench.support.checks import Array
from workbench.support.extras import import_extra

_ENDS = "meta/episode_ends"


def _episodes(place: object, arrays: Mapping[str, Any], request: Request, ends: Any = None) -> Recording:
    """`[episodes, steps, dimensions]`, or `[steps, dimensions]` cut at any `ends` or by an array of episode numbers."""
    values, names = side_by_side(place, {name: arrays[name] for name in choose(place, request.column, list(arrays))})
    if values.ndim == 3:
        return Recording(list(values), names)
    if ends is None:
        episode = episode_column(place, request, list(arrays))
        keys = np.ravel(arrays[episode]) if episode else None
        if keys is None or len(keys) == 1:
            return Recording([values], names)
        if len(keys) != len(values):
            raise ValueError(f"{place}: {episode!r} has {len(keys):,} entries for {len(values):,} steps")
        return Recording([values[own] for own in rows_by_episode(keys, len(values))], names)
    ends = np.asarray(ends).ravel()
    if (
        ends.dtype.kind not in "iu"
        or ends[-1:].tolist() != [len(values)]
        or (np.diff(ends.astype(int), prepend=0) < 1).any()
    ):
        raise ValueError(f"{place}: episode_ends must be whole numbers that rise to the {len(values):,} steps")
    return Recording(np.split(values, ends[:-1]), names)


def read_numpy(path: Path, request: Request) -> Recording:
    with open_arrays(path) as loaded:
        if isinstance(loaded, np.ndarray):
            if request.column is not None:
                raise ValueError(f"{path} is a single array, so it has no column {request.column!r}")
            return Recording(_episodes(path, {"the array": loaded}, request).episodes)
        if request.column is None and all(re.fullmatch(r"(arr|episode|demo|traj|ep)_?\d+", name) for name in loaded):
            found = (
                _episodes(path, {"the array": loaded[name]}, request) for name in sorted(loaded, key=natural_order)
            )
            return Recording([episode for each in found for episode in each.episodes])
        return _episodes(path, loaded, request, loaded.get("episode_ends"))


def read_hdf5(path: Path, request: Request) -> Recording:
    """robomimic has a group per episode under `data`; ALOHA has a file per episode."""
    import h5py

    def datasets(group: Any) -> dict[str, Any]:
        found: dict[str, Any] = {}
        group.visititems(lambda name, item: found.update({name: item}) if isinstance(item, h5py.Dataset) else None)
        return found

    refuse_lfs_pointer(path)
    episodes: list[Array] = []
    try:
        with h5py.File(path, "r") as file:
            data = file["data"] if isinstance(file.get("data"), h5py.Group) else {}
            demos = [data[name] for name in sorted(data, key=natural_order) if isinstance(data[name], h5py.Group)]
            for group in demos or [file]:
                recording = _episodes(f"{path}, {group.name}", datasets(group), request, group.get(_ENDS))
                episodes += recording.episodes
            return Recording(episodes, recording.names, _control_rate(data.attrs) if demos else None)  # type: ignore[union-attr]
    except (OSError, KeyError, RuntimeError) as error:
        raise ValueError(f"{path} is a truncated or damaged HDF5 file ({error})") from None


def _control_rate(attributes: Mapping[str, Any]) -> float | None:
    for name in ("env_args", "env_info"):
        with suppress(KeyError, TypeError, ValueError, AttributeError):
            settings = json.loads(attributes[name])
            return float(settings.get("env_kwargs", settings)["control_freq"])
    return None


def read_zarr(folder: Path, request: Request) -> Recording:
    zarr = import_extra("zarr", "zarr")

    def read(path: Path) -> Array:
        try:
            if (path / ".zarray").is_file() and "pickle" in str(json.loads((path / ".zarray").read_bytes())):
                raise ValueError("it holds pickled objects, and nothing is ever unpickled")
            return zarr.open_array(path, mode="r")[...]
        except (ValueError, RuntimeError, KeyError, TypeError) as error:
            raise ValueError(f"{path} cannot be read as a zarr array: {error}") from None

    if not (folder / "data").is_dir() or not (folder / _ENDS).is_dir():
        raise ValueError(f"{folder} is no replay buffer: it needs `data/action` and `{_ENDS}`")
    names = sorted(path.name for path in (folder / "data").iterdir() if path.is_dir())
    chosen = {name: read(folder / "data" / name) for name in choose(folder, request.column, names)}
    return _episodes(folder, chosen, request._replace(column=list(chosen)), read(folder / _ENDS))
