"""Reading recordings. Only the columns asked for are read, and nothing is unpickled."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TypeGuard

from numpy.typing import ArrayLike

from workbench.actions.episodes import Episodes, as_episodes, group_names
from workbench.actions.readers.csv_files import read_csv
from workbench.actions.readers.hdf5_files import read_hdf5
from workbench.actions.readers.joining import aligned
from workbench.actions.readers.lerobot import HUB_FILES, is_lerobot, read_lerobot
from workbench.actions.readers.numpy_files import read_numpy
from workbench.actions.readers.parquet_files import read_parquet
from workbench.actions.readers.recording import Recording, Request
from workbench.actions.readers.zarr_stores import is_zarr, read_zarr, read_zipped_zarr
from workbench.files.column_names import listed
from workbench.files.finding import Location, find_files, kind_of, short_names
from workbench.files.hub import download, is_hub_name
from workbench.files.spark import WORKING_FOLDERS, warn_of_removed_rows
from workbench.support.arrays import Array
from workbench.support.progress import progress
from workbench.support.warnings import warn

_READERS: dict[str, Callable[[Path, Request], Recording]] = {
    ".h5": read_hdf5,
    ".hdf5": read_hdf5,
    ".hdf": read_hdf5,
    ".npy": read_numpy,
    ".npz": read_numpy,
    ".csv": read_csv,
    ".tsv": read_csv,
    ".parquet": read_parquet,
}
_READERS_IF_NAMED = {".txt": read_csv, ".dat": read_csv, ".zip": read_zipped_zarr}  # in a folder these may be anything
_WORKBOOKS = (".xls", ".xlsx", ".xlsm", ".xlsb", ".ods")
_UNREAD_DATA = (*_WORKBOOKS, *".arrow .bag .feather .jsonl .mat .mcap .pickle .pkl .tar .tfrecord .tgz .zip".split())


def load_actions(
    source: Location | Iterable[Location] | ArrayLike | Iterable[ArrayLike],
    *,
    column: str | Sequence[str] | None = None,
    episode_column: str | None = None,
    fps: float | None = None,
    names: Sequence[str] | None = None,
    encoding: str = "utf-8",
) -> Episodes:
    r"""Read episodes from files, folders, globs, a LeRobot dataset's name on the hub, or arrays.

    It reads CSV, TSV, Parquet, HDF5 and NumPy files, LeRobot folders and zarr replay buffers.
    Several recordings are matched by the names of their dimensions.

    Args:
        source: One or several locations, or arrays `[steps, dimensions]`, one for each episode.
        column: A name, a list or a pattern such as "joint*_cmd". By default `action` or `actions`,
            and in a table without one, every numeric column but times, indices and episode numbers.
        episode_column: The column that tells episodes apart, if its name is not a usual one such as `episode`.
        fps: Steps a second, in place of what the recording says.
        names: The dimensions' names, in place of what the recording says.
        encoding: That of CSV and TSV files.

    >>> from pathlib import Path
    >>> _ = Path("arm.csv").write_text("episode,time,x,y\n0,0.0,1,2\n0,0.1,3,4\n1,0.0,5,6\n")
    >>> episodes = wb.load_actions("arm.csv", fps=10)
    >>> episodes.names
    ['x', 'y']
    >>> episodes[0].tolist()
    [[1.0, 2.0], [3.0, 4.0]]
    >>> len(wb.load_actions(np.zeros((5, 20, 7))))
    5
    """
    names = None if names is None else list(names)
    sources = _listed_sources(source)
    if not _are_locations(sources):
        if column is not None or episode_column is not None:
            raise ValueError("arrays have no named columns; slice them, instead of passing column= or episode_column=")
        return _from_arrays(sources, fps, names)

    if _is_hub_dataset(source):
        sources = [download(source, "dataset", HUB_FILES)]
    paths, skipped = find_files(sources, _has_reader, _is_unit)
    warn_of_removed_rows(paths)
    paths = [path for path in paths if path.name not in WORKING_FOLDERS]
    if not paths:
        raise ValueError(
            f"the corpus is empty: found no recording in {source!s:.200} ({len(skipped)} files passed over); "
            f"{_what_we_read()}"
        )
    _warn_of_unread(paths, skipped)
    request = Request(column, episode_column, encoding)
    episodes = _from_files(paths, request, fps, names)
    episodes.read_former = partial(_from_files, paths, request._replace(is_former=True), fps, names)
    return episodes


def _from_files(paths: list[Path], request: Request, fps: float | None, names: Sequence[str] | None) -> Episodes:
    recordings = []
    with progress("Reading", len(paths), " files") as advance:
        for path in paths:
            recordings.append(_read(path, request))
            advance(1)
    return _from_recordings(paths, recordings, fps, names)


def _listed_sources(source: object) -> object:
    """One location, an iterator or a set as a list, so that its first item can be looked at."""
    if isinstance(source, str | os.PathLike):
        return [source]
    if isinstance(source, Iterator | set):
        return list(source)
    return source


def _are_locations(sources: object) -> TypeGuard[Sequence[Location]]:
    if not isinstance(sources, list | tuple) or not sources:
        return False
    return isinstance(sources[0], str | os.PathLike)


def _is_hub_dataset(source: object) -> TypeGuard[str]:
    """A name such as `runs/arm.csv` is a mistyped file, however well it would suit the hub."""
    if not is_hub_name(source) or "/" not in source:
        return False
    return kind_of(Path(source)) not in (*_READERS, *_READERS_IF_NAMED, ".zarr")


def _has_reader(path: Path) -> bool:
    is_lock_file = path.name.startswith("~$")  # Excel's, beside a file that it has open
    return (kind_of(path) in _READERS and not is_lock_file) or path.name.lower().endswith(".zarr.zip")


def _what_we_read() -> str:
    return f"we read {', '.join(_READERS)}, .zarr.zip, and LeRobot and zarr folders"


def _warn_of_unread(paths: list[Path], skipped: list[Path]) -> None:
    """Videos, pictures and notes belong beside recordings, so only what may be a recording itself is weighed."""
    unread = [path for path in skipped if kind_of(path) in _UNREAD_DATA and path.is_file()]
    if not unread:
        return
    files = [file for path in paths for file in (path.rglob("*") if path.is_dir() else [path]) if file.is_file()]
    if sum(path.stat().st_size for path in unread) > sum(path.stat().st_size for path in files):
        warn(f"passed over {listed(short_names(unread))}, with more bytes than all that was read; {_what_we_read()}")


def _is_unit(folder: Path) -> bool:
    """Whether it is read whole, or passed over whole."""
    return is_lerobot(folder) or is_zarr(folder) or folder.name in WORKING_FOLDERS


def _read(path: Path, request: Request) -> Recording:
    if path.is_dir():
        reader = read_lerobot if is_lerobot(path) else read_zarr
        return reader(path, request)
    kind = kind_of(path)
    if kind in _WORKBOOKS:
        raise ValueError(f"{path} is a spreadsheet; save its sheet as CSV")
    readers = _READERS | _READERS_IF_NAMED
    if kind not in readers:
        raise ValueError(f"{path} is no recording; {_what_we_read()}")
    return readers[kind](path, request)


def _from_arrays(arrays: object, fps: float | None, names: Sequence[str] | None) -> Episodes:
    given = as_episodes(arrays)
    if fps is None:
        fps = given.fps
    return Episodes(given, fps, names or given.names, group_names(given))


def _from_recordings(
    paths: list[Path], recordings: list[Recording], fps: float | None, names: Sequence[str] | None
) -> Episodes:
    by_origin = aligned(dict(zip(short_names(paths), recordings, strict=True)), is_renamed=names is not None)
    episodes: list[Array] = []
    groups: list[str] = []
    origins: list[str] = []
    for origin, recording in by_origin.items():
        own_origins = [origin] * len(recording.episodes)
        episodes += recording.episodes
        origins += own_origins
        groups += recording.tasks or own_origins
        if recording.episodes and not names:
            names = recording.names
    if fps is None:
        fps = _common_rate(recordings)
    return Episodes(episodes, fps, names, groups, origins)


def _common_rate(recordings: list[Recording]) -> float | None:
    rates = sorted({recording.fps for recording in recordings if recording.fps})
    if len(rates) > 1:
        raise ValueError(f"the recordings have different rates ({rates} fps); load them apart, or pass fps=")
    return rates[0] if rates else None
