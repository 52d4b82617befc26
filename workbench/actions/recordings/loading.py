"""`load_actions`: finding recordings, handing each to the reader of its format, and making `Episodes` of them all."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeGuard

from numpy.typing import ArrayLike

from workbench.actions.checks import as_array, names_of
from workbench.actions.episodes import Episodes, as_episodes, group_names
from workbench.actions.recordings.array_files import (
    HDF5_SUFFIXES,
    NUMPY_SUFFIXES,
    is_zarr,
    read_hdf5,
    read_numpy,
    read_zarr,
)
from workbench.actions.recordings.columns import as_patterns
from workbench.actions.recordings.csv_files import read_csv
from workbench.actions.recordings.joining import aligned, whole_episodes
from workbench.actions.recordings.lerobot import fetch_lerobot, is_lerobot, read_lerobot
from workbench.actions.recordings.parquet_files import read_parquet
from workbench.actions.recordings.recording import AXES, COLUMN, CUTS, EPISODE_COLUMN, STEPS_LAST, Recording, Request
from workbench.files.column_names import listed
from workbench.files.finding import Location, expanded, find_files, kind_of, n_bytes, names_within, short_names
from workbench.files.hub import inner_path, is_hub_name, refuse_revision
from workbench.files.spark import WORKING_FOLDERS, in_working_folders, stale_delta_files
from workbench.files.stored_arrays import refuse_steps_as_columns
from workbench.support.checks import one_of, true_or_false
from workbench.support.messages import InputError, Setting
from workbench.support.progress import progress

_READERS: dict[str, Callable[[Path, Request], Recording]] = {
    **dict.fromkeys(HDF5_SUFFIXES, read_hdf5),
    **dict.fromkeys(NUMPY_SUFFIXES, read_numpy),
    ".csv": read_csv,
    ".tsv": read_csv,
    ".parquet": read_parquet,
}
_READERS_IF_NAMED = {".txt": read_csv, ".dat": read_csv, ".zip": read_zarr}  # In a folder, these may be anything.
_WHAT_WE_READ = f"we read {', '.join(_READERS)}, .zarr.zip, and LeRobot and zarr folders"
_WORKBOOKS = (".xls", ".xlsx", ".xlsm", ".xlsb", ".ods")
_UNREAD_DATA = (*_WORKBOOKS, *".arrow .bag .feather .jsonl .mat .mcap .pickle .pkl .tar .tfrecord .tgz .zip".split())


def load_actions(
    source: Location | Iterable[Location] | ArrayLike | Iterable[ArrayLike],
    *,
    column: str | Sequence[str] | None = None,
    episode_column: str | Sequence[str] | None = None,
    fps: float | None = None,
    names: Sequence[str] | None = None,
    encoding: str = "utf-8",
    cut_at: str | None = None,
    axes: str | None = None,
    header: bool | None = None,
    allow_incomplete: bool = False,
    revision: str | None = None,
    subfolder: Location | None = None,
) -> Episodes:
    r"""Read episodes from files, folders, globs, a LeRobot dataset's name on the hub, or arrays.

    It reads CSV, TSV, Parquet, HDF5 and NumPy files, LeRobot folders and zarr replay buffers.
    Several recordings are matched by the names of their dimensions. A file that can be read in two ways is refused,
    and the error names the argument that settles it.

    Args:
        source: One or several locations, or arrays `[steps, dimensions]`, one for each episode.
        column: A name, a list or a pattern such as "joint*_cmd". By default `action` or `actions`. In a table
            without one, the columns that start with `action`, or else all numeric ones but times, counters and flags.
        episode_column: The column of which each value is an episode, or a list of columns that are so together.
        fps: Steps a second, in place of what the recording says.
        names: The dimensions' names, in place of what the recording says.
        encoding: The encoding of CSV and TSV files.
        cut_at: Where episodes end. With "breaks" the rows are in order, and an episode ends where its number changes,
            a count starts again, a flag says so or its file ends. With "files" each file is one episode. With "columns"
            the files are shards of one table, so an episode may go on in the next.
        axes: "steps,dimensions", "dimensions,steps", or "episodes,steps,dimensions" for a chunk or episode in each row.
        header: Whether the first row of a CSV file names its columns.
        allow_incomplete: Read what there is of a LeRobot dataset or an HDF5 file that lacks episodes or steps.
        revision: A branch, tag or commit on the hub. By default the version's tag that LeRobot reads.
        subfolder: Where the recordings lie within the folder or the hub's repository.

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
    request = Request(
        column=column,
        episode_columns=list(dict.fromkeys(as_patterns(episode_column))),
        encoding=encoding,
        cut_at=None if cut_at is None else one_of(Setting("cut_at"), cut_at, CUTS),
        axes=None if axes is None else one_of(Setting("axes"), str(axes).replace(" ", ""), AXES),
        header=None if header is None else true_or_false(Setting("header"), header),
        allow_incomplete=true_or_false(Setting("allow_incomplete"), allow_incomplete),
        names=None if names is None else list(names),
    )
    if request.episode_columns and cut_at == "files":
        raise InputError(
            Setting("cut_at", "files"),
            " makes each file one episode, so ",
            EPISODE_COLUMN,
            " cannot apply; leave one out",
        )
    sources = _as_list(source)
    if not _are_locations(sources):
        _refuse_for_arrays(cut_at=cut_at, header=header, revision=revision, subfolder=subfolder)
        return _from_arrays(sources, request, fps)

    locations = _on_this_machine(source, sources, revision, subfolder)
    paths = _find_recordings(locations, str(source))
    request = request._replace(may_be_sharded=len(paths) > 1 and cut_at in (None, "columns"))
    recordings = {}
    with progress("Reading", len(paths), " files") as advance:
        for name, path in zip(names_within(paths, locations), paths, strict=True):
            recordings[name] = _read(path, request)
            advance(1)
    return _from_recordings(recordings, request, fps)


def _as_list(source: object) -> object:
    """Make a list of one location, an iterator or a set, so that its first item can be looked at."""
    if isinstance(source, str | os.PathLike):
        return [source]
    return list(source) if isinstance(source, Iterator | set) else source


def _are_locations(sources: object) -> TypeGuard[Sequence[Location]]:
    return isinstance(sources, list | tuple) and bool(sources) and isinstance(sources[0], str | os.PathLike)


def _on_this_machine(
    source: object, sources: Sequence[Location], revision: str | None, subfolder: Location | None
) -> Sequence[Location]:
    """Return where the sources lie. A dataset on the hub is fetched first.

    A name such as `runs/arm.csv` is a mistyped file, however well it would suit the hub.
    """
    inner = inner_path(subfolder, example="left_arm")
    if is_hub_name(source) and "/" in source and kind_of(Path(source)) not in (*_READERS, *_READERS_IF_NAMED, ".zarr"):
        return [fetch_lerobot(source, revision, inner)]
    refuse_revision(revision, f"{source!s:.200}")
    return [Path(each, inner) for each in sources] if inner else sources


def _find_recordings(locations: Sequence[Location], description: str) -> list[Path]:
    found, skipped = find_files(locations, _has_reader, _is_unit)
    named = set(map(expanded, locations))
    unnamed = [path for path in found if path not in named]
    stale = stale_delta_files(unnamed) | in_working_folders(unnamed, named)  # A glob may reach into one.
    paths = [path for path in found if path.name not in WORKING_FOLDERS and path not in stale]
    if not paths:
        raise ValueError(
            f"the corpus is empty: found no recording in {description:.200} "
            f"({len(skipped) + len(stale)} files passed over); {_WHAT_WE_READ}"
        )
    _refuse_unread(paths, skipped)
    return paths


def _has_reader(path: Path) -> bool:
    is_lock_file = path.name.startswith("~$")  # Excel puts one beside a file that it has open.
    return (kind_of(path) in _READERS and not is_lock_file) or path.name.lower().endswith(".zarr.zip")


def _is_unit(folder: Path) -> bool:
    """Tell whether a folder is read whole or passed over whole, and so is not searched."""
    return is_lerobot(folder) or is_zarr(folder) or folder.name in WORKING_FOLDERS


def _refuse_unread(paths: list[Path], skipped: list[Path]) -> None:
    """Refuse a folder whose recordings are mostly in formats that we cannot read.

    Videos, pictures and notes belong beside recordings. So does the bag or the archive that a file was made from.
    """
    unread = [path for path in skipped if kind_of(path) in _UNREAD_DATA and path.is_file()]
    if not unread:
        return
    read_stems = {_stem(each) for path in paths for each in (path, *path.parents)}
    unread = [path for path in unread if _stem(path) not in read_stems]
    read = (file for path in paths for file in (path.rglob("*") if path.is_dir() else [path]))
    if n_bytes(unread) > n_bytes(read):
        raise ValueError(
            f"{listed(short_names(unread))} cannot be read, and may be most of the recordings; {_WHAT_WE_READ}. "
            f"To read the rest, give a glob as the source, such as {str(paths[0].parent / f'*{paths[0].suffix}')!r}"
        )


def _stem(path: Path) -> tuple[Path, str]:
    return path.parent, path.name.partition(".")[0]


def _read(path: Path, request: Request) -> Recording:
    if path.is_dir():
        return read_lerobot(path, request) if is_lerobot(path) else read_zarr(path, request)
    if kind_of(path) in _WORKBOOKS:
        raise ValueError(f"{path} is a spreadsheet; save its sheet as CSV")
    reader = (_READERS | _READERS_IF_NAMED).get(kind_of(path))
    if reader is None:
        raise ValueError(f"{path} is no recording; {_WHAT_WE_READ}")
    return reader(path, request)


def _from_recordings(recordings: Mapping[str, Recording], request: Request, fps: float | None) -> Episodes:
    if request.axes is None and not any(recording.is_by_step for recording in recordings.values()):
        shapes = [episode.actions.shape for recording in recordings.values() for episode in recording.episodes]
        refuse_steps_as_columns(listed(list(recordings)[:3]), shapes, request.names)
    recordings = aligned(recordings, request)
    episodes = whole_episodes(recordings, request)
    stated_names = next((own.names for own in recordings.values() if own.episodes and own.names), None)
    _refuse_shuffled_names(stated_names, request.names)
    return Episodes(
        [episode.actions for episode in episodes],
        fps=_common_rate(recordings.values()) if fps is None else fps,
        names=request.names or stated_names,
        groups=[episode.origin if episode.task is None else episode.task for episode in episodes],
        origins=[episode.origin for episode in episodes],
    )


def _common_rate(recordings: Iterable[Recording]) -> float | None:
    rates = sorted({recording.fps for recording in recordings if recording.fps})
    if len(rates) > 1:
        raise InputError(
            f"the recordings have different rates ({rates} fps); load them apart, or pass ", Setting("fps", ...)
        )
    return rates[0] if rates else None


def _refuse_shuffled_names(stated: Sequence[str] | None, names: Sequence[str] | None) -> None:
    """Refuse the recording's own names in another order. `names=` relabels by position, so it would swap joints."""
    if stated and names and list(stated) != list(names) and set(stated) == set(names):
        raise InputError(
            f"names= has the recording's own names in another order than its {listed(stated)}. To reorder the "
            "dimensions, list them as ",
            COLUMN,
            " or select them from the table; to relabel them, pass plain arrays",
        )


def _refuse_for_arrays(**arguments: object) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise InputError(Setting(name, ...), " is for files, and these are arrays; leave it out")


def _from_arrays(arrays: object, request: Request, fps: float | None) -> Episodes:
    if request.column is not None or request.episode_columns:
        raise InputError(
            "arrays have no named columns; slice them, instead of passing ", COLUMN, " or ", EPISODE_COLUMN
        )
    given = _arranged_in_memory(arrays, request)
    _refuse_shuffled_names(names_of(arrays) or (arrays.names if isinstance(arrays, Episodes) else None), request.names)
    return Episodes(given, given.fps if fps is None else fps, request.names or given.names, group_names(given))


def _arranged_in_memory(arrays: Any, request: Request) -> Episodes:
    """Return the episodes of one array or of several, turned as `axes` says."""
    is_checked = isinstance(arrays, Episodes) and request.axes != STEPS_LAST
    if is_checked or not isinstance(arrays, Iterable) or hasattr(arrays, "keys"):
        return as_episodes(arrays)  # It explains what is no array.
    items = list(arrays)
    is_one_episode = bool(items) and len(_shape(items[0])) < 2 and _shape(items[0]) != (0,)
    several = [items] if is_one_episode else items
    if request.axes is None:
        refuse_steps_as_columns("the arrays", [_shape(each) for each in several], request.names)
    return Episodes([as_array(each).T for each in several] if request.axes == STEPS_LAST else several)


def _shape(values: Any) -> tuple[int, ...]:
    """Measure along the first entries, so that ragged lists are left for `Episodes` to explain."""
    if hasattr(values, "shape"):
        return tuple(values.shape)
    if not isinstance(values, Sequence) or isinstance(values, str):
        return ()
    return (len(values), *(_shape(values[0]) if values else ()))
