"""Recordings in NumPy files, HDF5 files and zarr replay buffers. Each is opened as arrays that have paths."""

import json
import math
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from workbench.actions.recordings.columns import action_columns
from workbench.actions.recordings.named_arrays import ENDS_PATH, NAME_LISTS, find_groups, from_named_arrays
from workbench.actions.recordings.recording import COLUMN, Recording, Request
from workbench.files.column_names import plain
from workbench.files.finding import kind_of
from workbench.files.opening import first_bytes, refuse_lfs_pointer, reporting_damage
from workbench.files.stored_arrays import UNNAMED, StoredArray, open_arrays
from workbench.files.tables import Column
from workbench.support.arrays import Array
from workbench.support.extras import import_extra
from workbench.support.messages import InputError

if TYPE_CHECKING:
    import h5py

NUMPY_SUFFIXES = (".npy", ".npz")
HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf")

_Folder = Path | zipfile.Path

_HDF5_DAMAGE = (OSError, KeyError, RuntimeError)
_HDF5_NEVER_CLOSED = re.compile(rb"\x89HDF\r\n\x1a\n\x03..[^\0]", re.DOTALL)  # The last byte holds a writer's flags.
_ZARR_DAMAGE = (ValueError, RuntimeError, KeyError, TypeError, EOFError, FileNotFoundError, zipfile.BadZipFile)
_MAX_ARRAYS_LISTED = 500


def read_numpy(path: Path, request: Request) -> Recording:
    """Read a single array, an array for each episode, or an array for each column."""
    with open_arrays(path) as arrays:
        if list(arrays) == [UNNAMED] and request.column is not None:
            raise InputError(
                f"{path} is a single array, so it has no column {request.column!r}; leave ", COLUMN, " out"
            )
        return from_named_arrays(path, arrays, request)


def read_hdf5(path: Path, request: Request) -> Recording:
    """Read a file with a group for each episode, or with arrays of steps. It may still be being written."""
    start = first_bytes(path)
    try:
        return _read_hdf5(path, request)
    except _HDF5_DAMAGE as error:
        if not isinstance(error, BlockingIOError) and not _HDF5_NEVER_CLOSED.search(start):
            raise ValueError(f"{path} is a truncated or damaged HDF5 file ({error})") from None
    try:
        recording = _read_hdf5(path, request, locking=False, swmr=True)
    except (*_HDF5_DAMAGE, ValueError):
        raise ValueError(
            f"{path} is still being written; load it once its program has closed it. "
            "If that program has crashed, run `h5clear -s` on the file"
        ) from None
    request.refuse_incomplete(
        f"{path} is still being written, or was never closed, so its last steps may be missing or unfinished"
    )
    return recording


def _read_hdf5(path: Path, request: Request, **access: bool) -> Recording:
    import h5py

    with h5py.File(path, "r", **access) as file:
        datasets = _datasets(file) | _linked_datasets(path, file, request)
        arrays = {name: _stored_dataset(dataset) for name, dataset in datasets.items()}
        recording = from_named_arrays(path, arrays, request, lambda name: _stated_names(datasets[name]))
        settings = _simulator_settings(file["data"].attrs if "data" in file else {})
    with suppress(KeyError, TypeError, ValueError):
        recording = recording._replace(fps=float(settings["control_freq"]))
    robots = settings.get("robots")
    if isinstance(robots, list):
        robots = " and ".join(map(str, robots))
    return recording._replace(robot=robots if isinstance(robots, str) else None)


def _datasets(group: "h5py.Group", limit: float = math.inf) -> dict[str, "h5py.Dataset"]:
    """Return the datasets below a group by their paths, up to a limit."""
    import h5py

    datasets: dict[str, h5py.Dataset] = {}

    def note(name: str, item: object) -> bool | None:
        if isinstance(item, h5py.Dataset):
            datasets[name] = item
        return True if len(datasets) >= limit else None  # Anything but None ends the visit.

    group.visititems(note)
    return datasets


def _linked_datasets(path: Path, file: "h5py.File", request: Request) -> dict[str, "h5py.Dataset"]:
    """Follow the links to groups at the top and under `data`, which is where links gather episodes."""
    import h5py

    datasets: dict[str, h5py.Dataset] = {}
    under_data = [f"data/{name}" for name in file["data"]] if isinstance(file.get("data"), h5py.Group) else []
    for name in [*file, *under_data]:
        link = file.get(name, getlink=True)
        if isinstance(link, h5py.HardLink):
            continue
        target = file.get(name)
        if target is None and isinstance(link, h5py.ExternalLink):
            request.refuse_incomplete(f"{path}: {name!r} is a link into {link.filename}, which cannot be opened")
        elif isinstance(target, h5py.Group) and (isinstance(link, h5py.ExternalLink) or name in under_data):
            datasets |= {f"{name}/{inner}": dataset for inner, dataset in _datasets(target).items()}
    return datasets


def _stored_dataset(dataset: "h5py.Dataset") -> StoredArray:
    shape = dataset.shape or ()
    return StoredArray(shape + dataset.dtype.shape, dataset.dtype.base, lambda: np.asarray(dataset[()]))


def _stated_names(dataset: "h5py.Dataset") -> list[str] | None:
    """Return the dimensions' names from an attribute of the dataset, its group or the file."""
    for owner in (dataset, dataset.parent, dataset.file):
        for key in NAME_LISTS:
            names = np.ravel(owner.attrs.get(key, [])).tolist()
            if names and all(isinstance(name, str | bytes) for name in names):
                return [name.decode(errors="replace") if isinstance(name, bytes) else name for name in names]
    return None


def _simulator_settings(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings that robomimic and robosuite save with their data."""
    for name in ("env_args", "env_info"):
        with suppress(KeyError, TypeError, ValueError, AttributeError):
            settings = json.loads(attributes[name])
            return dict(settings.get("env_kwargs", settings))
    return {}


def is_zarr(folder: _Folder) -> bool:
    """Tell whether a folder is a zarr group, of version 2 or 3."""
    return (folder / ".zgroup").is_file() or (folder / "zarr.json").is_file()


def read_zarr(path: Path, request: Request) -> Recording:
    """Read a replay buffer, as a folder or zipped. It has its arrays under `data`, and its ends under `meta`."""
    with _zarr_root(path) as root:
        names = _zarr_names(root)
        if not names or not (root / ENDS_PATH).is_dir():
            raise ValueError(f"{path} is no replay buffer: it needs `data/action` and `{ENDS_PATH}`")
        chosen = action_columns(path, request.column, names)
        numbering = [name for name in names if plain(name) in map(plain, request.episode_columns)]
        inner_paths = {name: f"data/{name}" for name in (*chosen, *numbering)} | {ENDS_PATH: ENDS_PATH}
        with _zarr_store(path) as store:
            arrays = {name: _stored_zarr(path / inner, root / inner, store) for name, inner in inner_paths.items()}
            return from_named_arrays(path, arrays, request._replace(column=chosen))


@contextmanager
def _zarr_root(path: Path) -> Iterator[_Folder]:
    """Find the top of a buffer. A zip file is as zarr writes one, or is of a folder that was zipped whole."""
    if path.is_dir():
        yield path
        return
    refuse_lfs_pointer(path)
    with reporting_damage(path, "zip", zipfile.BadZipFile):
        archive = zipfile.ZipFile(path)
    with archive:
        top = zipfile.Path(archive)
        roots = [top] if is_zarr(top) else [each for each in top.iterdir() if each.is_dir() and is_zarr(each)]
        if len(roots) != 1:
            raise ValueError(f"{path} is a zip file, but not of one zarr replay buffer; unpack it and load its folder")
        yield roots[0]


@contextmanager
def _zarr_store(path: Path) -> Iterator[object]:
    """Open the store of a zip file. The arrays of a folder need none."""
    if path.is_dir():
        yield None
        return
    store = import_extra("zarr.storage", "zarr").ZipStore(path, mode="r")
    try:
        yield store
    finally:
        with suppress(AttributeError):  # This is how zarr fails to close a store that it has not yet opened.
            store.close()


def _zarr_names(root: _Folder) -> list[str]:
    data = root / "data"
    return sorted(each.name for each in data.iterdir() if each.is_dir()) if data.is_dir() else []


def _stored_zarr(place: Path, folder: _Folder, store: object) -> StoredArray:
    zarr = import_extra("zarr", "zarr")
    with _reporting_zarr_damage(place):
        if _is_pickled(folder):
            raise ValueError("it holds pickled objects, and nothing is ever unpickled")
        if isinstance(folder, zipfile.Path):
            array = zarr.open_array(store, path=folder.at, mode="r")
        else:
            array = zarr.open_array(folder, mode="r")

    def read() -> Array:
        with _reporting_zarr_damage(place):
            return array[...]

    return StoredArray(array.shape, array.dtype, read)


@contextmanager
def _reporting_zarr_damage(place: Path) -> Iterator[None]:
    try:
        yield
    except (*_ZARR_DAMAGE, zlib.error) as error:
        raise ValueError(f"{place} cannot be read as a zarr array: {error}") from None


def _is_pickled(folder: _Folder) -> bool:
    """Tell whether an array's description names a pickle. It is parsed, since JSON can spell the word with escapes."""
    for description in (folder / ".zarray", folder / "zarr.json"):
        if description.is_file():
            settings = json.loads(description.read_bytes())
            if "pickle" in str([settings[key] for key in settings if key != "attributes"]):
                return True
    return False


def array_columns(path: Path) -> dict[str, Column]:
    """List the arrays of numbers among which `column=` chooses, from headers alone. Of groups, the first is listed."""
    if kind_of(path) not in (*NUMPY_SUFFIXES, *HDF5_SUFFIXES):
        with _zarr_root(path) as root:
            return {name: Column(True, None) for name in _zarr_names(root)}
    arrays = _first_arrays(path)
    shapes = {name: shape for name, (shape, dtype, _) in arrays.items() if dtype.kind in "fiub"}
    paths = find_groups(list(shapes), None)[0].paths
    widths = {name: shapes[inner][-1] if len(shapes[inner]) > 1 else 1 for name, inner in paths.items()}
    return {name: Column(True, width) for name, width in widths.items() if name != UNNAMED}


def _first_arrays(path: Path) -> dict[str, StoredArray]:
    """Describe the first arrays of a NumPy or HDF5 file. The file is closed again, so they cannot be read."""
    if kind_of(path) in HDF5_SUFFIXES:
        import h5py

        with h5py.File(path, "r") as file:
            datasets = _datasets(file, _MAX_ARRAYS_LISTED)
            return {name: _stored_dataset(own) for name, own in datasets.items() if 1 <= own.ndim <= 3}
    described = {}
    with open_arrays(path) as arrays:
        for name in islice(arrays, _MAX_ARRAYS_LISTED):
            with suppress(ValueError):  # It is pickled.
                described[name] = arrays[name]
    return described
