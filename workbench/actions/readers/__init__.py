"""Reading recordings. Only the columns asked for are read, and nothing is unpickled."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from workbench.actions.episodes import Episodes, as_episodes
from workbench.actions.readers import arrays, lerobot, tables
from workbench.actions.readers.columns import Recording, Request
from workbench.files.opening import find_files, kind_of, short_names
from workbench.support.extras import download, is_hub_name
from workbench.support.progress import progress

_READERS = {
    **dict.fromkeys([".h5", ".hdf5", ".hdf"], arrays.read_hdf5),
    **dict.fromkeys([".npy", ".npz"], arrays.read_numpy),
    **dict.fromkeys([".csv", ".tsv"], tables.read_csv),
    ".parquet": tables.read_parquet,
}


def _is_dataset(folder: Path) -> bool:
    return any((folder / name).is_file() for name in (lerobot.INFO_FILE, ".zgroup", "zarr.json"))


def _read(path: Path, request: Request) -> Recording:
    if path.is_dir():
        return (lerobot.read if (path / lerobot.INFO_FILE).is_file() else arrays.read_zarr)(path, request)
    if kind_of(path) not in _READERS:
        raise ValueError(f"{path} is no recording; we read {', '.join(_READERS)}, and LeRobot and zarr folders")
    return _READERS[kind_of(path)](path, request)


def load_actions(
    source: Any,
    *,
    column: str | Sequence[str] | None = None,
    episode_column: str | None = None,
    fps: float | None = None,
    names: Sequence[str] | None = None,
    encoding: str = "utf-8",
) -> Episodes:
    """Read episodes from files, folders, globs, a LeRobot dataset's name on the hub, or arrays.

    `column` is a name, a list or a pattern such as `"joint*_cmd"`. It defaults to `action` or `actions`,
    and in a table without one to every numeric column but times, indices and episode numbers.
    `fps` and `names` replace what the recording says.
    """
    names = None if names is None else list(names)
    sources = [source] if isinstance(source, str | os.PathLike) else source
    sources = list(sources) if isinstance(sources, Iterator | set) else sources
    if not (isinstance(sources, list | tuple) and sources and isinstance(sources[0], str | os.PathLike)):
        if column is not None or episode_column is not None:
            raise ValueError("arrays have no named columns; slice them, instead of passing column= or episode_column=")
        given = as_episodes(sources)
        return Episodes(given, given.fps if fps is None else fps, names or given.names, given._groups)
    if is_hub_name(source) and "/" in source and kind_of(Path(source)) not in (*_READERS, ".zarr"):
        sources = [download(source, "dataset", lerobot.HUB_FILES)]
    paths, skipped = find_files(sources, lambda path: kind_of(path) in _READERS, _is_dataset)
    if not paths:
        raise ValueError(
            f"the corpus is empty: found no recording in {source!s:.200} ({len(skipped)} files passed over)"
        )
    request, recordings = Request(column, episode_column, encoding), []
    with progress("Reading", len(paths), " files") as advance:
        for path in paths:
            recordings.append(_read(path, request))
            advance(1)

    episodes, groups, origins, first = [], [], [], recordings[0]
    for name, recording in zip(short_names(paths), recordings, strict=True):
        own = recording.episodes
        if recording.names and first.names and len(recording.names) == len(first.names):
            own = _in_order_of(first.names, recording, f"{paths[0]} and {name}")
        episodes += own
        groups += recording.tasks or [name] * len(own)
        origins += [name] * len(own)
    rates = sorted({recording.fps for recording in recordings if recording.fps})
    if fps is None and len(rates) > 1:
        raise ValueError(f"the recordings have different rates ({rates} fps); load them apart, or pass fps=")
    return Episodes(episodes, next(iter(rates), None) if fps is None else fps, names or first.names, groups, origins)


def _in_order_of(names: list[str], recording: Recording, place: str) -> list[Any]:
    wanted, own = ([name.casefold() for name in each] for each in (names, recording.names or []))
    if wanted == own:
        return recording.episodes
    if sorted(wanted) != sorted(own) or len(set(own)) < len(own):
        raise ValueError(f"{place} name their dimensions differently: {names} and {recording.names}; load them apart")
    return [episode[:, list(map(own.index, wanted))] for episode in recording.episodes]
