"""zarr replay buffers, as folders or zipped: arrays under `data`, and the episodes' ends under `meta`."""

import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from workbench.actions.readers.arrays import ENDS_NAME, from_named_arrays
from workbench.actions.readers.columns import action_columns
from workbench.actions.readers.recording import Recording, Request
from workbench.files.column_names import plain
from workbench.files.opening import refuse_lfs_pointer
from workbench.files.stored_arrays import StoredArray
from workbench.support.arrays import Array
from workbench.support.extras import import_extra

_Folder = Path | zipfile.Path
_DAMAGE = (ValueError, RuntimeError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error)


def is_zarr(folder: _Folder) -> bool:
    return (folder / ".zgroup").is_file() or (folder / "zarr.json").is_file()


def read_zarr(folder: Path, request: Request) -> Recording:
    return _read_buffer(folder, folder, folder, "", request)


def read_zipped_zarr(path: Path, request: Request) -> Recording:
    """As zarr writes one, or a folder that was zipped whole."""
    storage = import_extra("zarr.storage", "zarr")
    refuse_lfs_pointer(path)
    try:
        archive = zipfile.ZipFile(path)
    except zipfile.BadZipFile as error:
        raise ValueError(f"{path} is a truncated or damaged zip file ({error})") from None
    with archive:
        top = zipfile.Path(archive)
        roots = [top] if is_zarr(top) else [each for each in top.iterdir() if each.is_dir() and is_zarr(each)]
        if len(roots) != 1:
            raise ValueError(f"{path} is a zip file, but not of one zarr replay buffer; unpack it and load its folder")
        store = storage.ZipStore(path, mode="r")
        try:
            return _read_buffer(path, roots[0], store, roots[0].at, request)
        finally:
            with suppress(AttributeError):  # how zarr fails to close a store that it has not yet opened
                store.close()


def _read_buffer(place: Path, root: _Folder, store: object, prefix: str, request: Request) -> Recording:
    names = _folders(root / "data")
    if not names or not (root / ENDS_NAME).is_dir():
        raise ValueError(f"{place} is no replay buffer: it needs `data/action` and `{ENDS_NAME}`")
    chosen = action_columns(place, request.column, names)
    numbering = [name for name in names if plain(name) in map(plain, request.episode_columns)]
    paths = {name: f"data/{name}" for name in (*chosen, *numbering)} | {ENDS_NAME: ENDS_NAME}
    arrays = {name: _stored(place / path, root / path, store, prefix + path) for name, path in paths.items()}
    return from_named_arrays(place, arrays, request._replace(column=chosen))


def _folders(parent: _Folder) -> list[str]:
    return sorted(each.name for each in parent.iterdir() if each.is_dir()) if parent.is_dir() else []


def _stored(place: Path, folder: _Folder, store: object, path: str) -> StoredArray:
    zarr = import_extra("zarr", "zarr")
    with _reading(place):
        if _is_pickled(folder):
            raise ValueError("it holds pickled objects, and nothing is ever unpickled")
        array = zarr.open_array(store, path=path, mode="r")

    def read() -> Array:
        with _reading(place):
            return array[...]

    return StoredArray(array.shape, array.dtype, read)


@contextmanager
def _reading(place: Path) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, FileNotFoundError) as error:
        raise ValueError(f"{place} cannot be read as a zarr array: {error}") from None


def _is_pickled(folder: _Folder) -> bool:
    """The descriptions are parsed, since JSON can spell the word with escapes."""
    for description in (folder / ".zarray", folder / "zarr.json"):
        if description.is_file():
            settings = json.loads(description.read_bytes())
            if "pickle" in str([settings[key] for key in settings if key != "attributes"]):
                return True
    return False
