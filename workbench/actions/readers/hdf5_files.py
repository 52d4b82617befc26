"""HDF5 files, with a group per episode, or with arrays of steps."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from workbench.actions.readers.arrays import NAME_LISTS, from_named_arrays
from workbench.actions.readers.recording import Recording, Request
from workbench.files.opening import refuse_lfs_pointer
from workbench.files.stored_arrays import StoredArray

if TYPE_CHECKING:
    import h5py

_DAMAGE = (OSError, KeyError, RuntimeError)


def read_hdf5(path: Path, request: Request) -> Recording:
    refuse_lfs_pointer(path)
    try:
        return _read(path, request)
    except _DAMAGE as error:
        if not isinstance(error, BlockingIOError) and "already open for write" not in str(error):
            raise ValueError(f"{path} is a truncated or damaged HDF5 file ({error})") from None
    try:
        recording = _read(path, request, locking=False, swmr=True)
    except (*_DAMAGE, ValueError):
        raise ValueError(
            f"{path} is still being written; load it once its program has closed it. "
            "If that program has crashed, run `h5clear -s` on the file"
        ) from None
    request.refuse_incomplete(
        f"{path} is still being written, or was never closed, so its last steps may be missing or unfinished"
    )
    return recording


def _read(path: Path, request: Request, **access: bool) -> Recording:
    import h5py

    with h5py.File(path, "r", **access) as file:
        datasets = _datasets(path, file, request)
        arrays = {name: _stored(dataset) for name, dataset in datasets.items()}
        recording = from_named_arrays(path, arrays, request, lambda name: _stated_names(datasets[name]))
        settings = _simulator_settings(file["data"].attrs if "data" in file else {})
    return recording._replace(fps=_control_rate(settings), robot=_robot(settings))


def _datasets(path: Path, file: "h5py.File", request: Request) -> dict[str, "h5py.Dataset"]:
    """By path. Links to groups are followed at the top and under `data`, where they gather episodes."""
    import h5py

    datasets = {}

    def collect(prefix: str, group: "h5py.Group") -> None:
        def note(name: str, item: object) -> None:
            if isinstance(item, h5py.Dataset):
                datasets[prefix + name] = item

        group.visititems(note)

    collect("", file)
    under_data = [f"data/{name}" for name in file["data"]] if isinstance(file.get("data"), h5py.Group) else []
    for name in [*file, *under_data]:
        link = file.get(name, getlink=True)
        if isinstance(link, h5py.HardLink):
            continue
        target = file.get(name)
        if target is None and isinstance(link, h5py.ExternalLink):
            request.refuse_incomplete(f"{path}: {name!r} is a link into {link.filename}, which cannot be opened")
        elif isinstance(target, h5py.Group) and (isinstance(link, h5py.ExternalLink) or name in under_data):
            collect(f"{name}/", target)
    return datasets


def _stored(dataset: "h5py.Dataset") -> StoredArray:
    shape = dataset.shape or ()
    return StoredArray(shape + dataset.dtype.shape, dataset.dtype.base, lambda: np.asarray(dataset[()]))


def _stated_names(dataset: "h5py.Dataset") -> list[str] | None:
    """The dimensions' names, from an attribute of the dataset, its group or the file."""
    for owner in (dataset, dataset.parent, dataset.file):
        for key in NAME_LISTS:
            names = np.ravel(owner.attrs.get(key, [])).tolist()
            if names and all(isinstance(name, str | bytes) for name in names):
                return [name.decode(errors="replace") if isinstance(name, bytes) else name for name in names]
    return None


def _simulator_settings(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """As robomimic and robosuite save them with the data."""
    for name in ("env_args", "env_info"):
        with suppress(KeyError, TypeError, ValueError, AttributeError):
            settings = json.loads(attributes[name])
            return dict(settings.get("env_kwargs", settings))
    return {}


def _control_rate(settings: dict[str, Any]) -> float | None:
    with suppress(KeyError, TypeError, ValueError):
        return float(settings["control_freq"])
    return None


def _robot(settings: dict[str, Any]) -> str | None:
    robots = settings.get("robots")
    if isinstance(robots, list):
        return " and ".join(map(str, robots))
    return robots if isinstance(robots, str) else None
