"""LeRobot v2 and v3 folders, without their videos. The `meta` folder decides which files and episodes belong."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from workbench.actions.readers.boundaries import rows_by_key
from workbench.actions.readers.columns import action_columns
from workbench.actions.readers.lerobot_meta import INFO_FILE, Meta, distinct_names, read_meta
from workbench.actions.readers.parquet_files import parquet_columns
from workbench.actions.readers.recording import Recording, Request, side_by_side
from workbench.files.column_names import listed
from workbench.files.finding import find_files, kind_of
from workbench.files.parquet import open_parquet
from workbench.support.arrays import Array
from workbench.support.warnings import warn

HUB_FILES = r"meta/info\.json|meta/tasks\..*|meta/episodes\.jsonl|(meta/episodes|data)/.*\.parquet"
_MAX_NUMBERS_SHOWN = 10


class _Steps(NamedTuple):
    """The rows of an episode in one file."""

    file: str
    actions: Array  # [steps, dimensions]
    frames: Array | None  # [steps], each one's position in its episode
    task: int


def is_lerobot(folder: Path) -> bool:
    return (folder / INFO_FILE).is_file()


def read_lerobot(folder: Path, request: Request) -> Recording:
    if request.episode_column != "episode_index":
        request.warn_of_own_episodes(folder)
    meta = read_meta(folder)
    chosen = action_columns(folder, request.column, list(meta.names))
    found, names = _read_data(folder, _data_files(folder, meta), chosen)
    found = _listed_episodes(folder, meta, found)

    episodes = {number: _in_frame_order(folder, number, parts) for number, parts in found.items()}
    _warn_of_missing(folder, meta, found)
    tasks = [meta.tasks.get(parts[0].task, f"task {parts[0].task}") for parts in found.values()]

    stated_names = distinct_names({column: meta.names[column] for column in chosen})
    widths = {episode.shape[1] for episode in episodes.values()}
    if widths == {len(stated_names)} == {len(set(stated_names))}:
        names = stated_names
    return Recording(list(episodes.values()), names, meta.fps, tasks, meta.robot)


def _data_files(folder: Path, meta: Meta) -> list[str]:
    """Those that the meta lists, or else that are named as it says. If there are none, it says nothing of them."""
    paths, _ = find_files(folder / "data", lambda path: kind_of(path) == ".parquet")
    present = [path.relative_to(folder).as_posix() for path in paths]
    stated = {episode.file for episode in meta.episodes.values()}
    files = [file for file in present if file in stated]
    if not files and meta.file_pattern:
        files = [file for file in present if meta.file_pattern.fullmatch(file)]
    if not files:
        return present
    others = sorted(set(present) - set(files))
    if others:
        warn(f"{folder}: passed over files that its meta does not list: {listed(others)}")
    return files


def _read_data(folder: Path, files: list[str], chosen: list[str]) -> tuple[dict[int, list[_Steps]], list[str] | None]:
    """By an episode's number, its steps in each file that has any. Also the names that the columns give."""
    found = defaultdict(list)
    names = None
    for file in files:
        columns = _read_columns(folder / file, chosen)
        actions, names = side_by_side(folder / file, {name: columns[name] for name in chosen})
        numbers = columns["episode_index"].ravel()
        for rows in rows_by_key(numbers):
            frames = columns["frame_index"].ravel()[rows] if "frame_index" in columns else None
            task = columns["task_index"].ravel()[rows[0]] if "task_index" in columns else 0
            found[int(numbers[rows[0]])].append(_Steps(file, actions[rows], frames, task))
    return dict(sorted(found.items())), names


def _read_columns(path: Path, chosen: list[str]) -> dict[str, Array]:
    with open_parquet(path) as table:
        present = table.schema_arrow.names
        for name in (*chosen, "episode_index"):
            if name not in present:
                raise ValueError(
                    f"{path} has no column {name!r}, which {INFO_FILE} calls for; it has {listed(present)}"
                )
        optional = [name for name in ("frame_index", "task_index") if name in present]
        return parquet_columns(path, table, [*chosen, "episode_index", *optional])


def _listed_episodes(folder: Path, meta: Meta, found: dict[int, list[_Steps]]) -> dict[int, list[_Steps]]:
    """Those that the meta lists. One that is whole in the file that it names is taken from that file alone."""
    if not meta.episodes:
        return found
    kept = {}
    strays = []
    for number, parts in found.items():
        if number in meta.episodes:
            n_steps, file = meta.episodes[number]
            kept[number] = [part for part in parts if (len(part.actions), part.file) == (n_steps, file)] or parts
        if len(kept.get(number, [])) < len(parts):
            strays.append(number)
    if strays:
        warn(f"{folder}: passed over rows that its meta does not list, of {_episodes(strays)}")
    return kept


def _in_frame_order(folder: Path, number: int, parts: list[_Steps]) -> Array:
    """An episode's actions, from all the files that hold some."""
    actions = np.concatenate([part.actions for part in parts])
    frames = _frames(parts)
    if frames is None and len(parts) == 1:
        return actions
    if frames is None or len(np.unique(frames)) < len(frames):
        holders = "several files hold" if len(parts) > 1 else "one file holds twice"
        files = listed([part.file for part in parts])
        raise ValueError(f"{folder}: {holders} the same frames of episode {number} ({files}); remove the copies")
    return actions[np.argsort(frames)]


def _frames(parts: list[_Steps]) -> Array | None:
    frames = [part.frames for part in parts if part.frames is not None]
    return np.concatenate(frames) if len(frames) == len(parts) else None


def _warn_of_missing(folder: Path, meta: Meta, found: dict[int, list[_Steps]]) -> None:
    n_declared = len(meta.episodes) or meta.n_episodes
    if n_declared is not None and n_declared != len(found):
        absent = sorted(meta.episodes.keys() - found.keys())
        which = f"; it lacks {_episodes(absent)}" if absent else ""
        warn(f"{folder} declares {n_declared} episodes, but holds {len(found)}{which}")

    with_gaps = []
    of_other_length = []
    for number, parts in found.items():
        frames = _frames(parts)
        n_steps = sum(len(part.actions) for part in parts)
        if frames is not None and np.ptp(frames) + 1 != n_steps:
            with_gaps.append(number)
        elif number in meta.episodes and meta.episodes[number].n_steps not in (None, n_steps):
            of_other_length.append(number)
    if with_gaps:
        warn(
            f"{folder}: frame_index has gaps in {_episodes(with_gaps)}. "
            "The frames on either side of a gap are read as neighbours, so the actions may jump there"
        )
    if of_other_length:
        warn(f"{folder}: the frames of {_episodes(of_other_length)} are not as many as its meta says")


def _episodes(numbers: Iterable[int]) -> str:
    texts = [str(number) for number in numbers]
    n_more = len(texts) - _MAX_NUMBERS_SHOWN
    shown = ", ".join(texts[:_MAX_NUMBERS_SHOWN]) + (f" and {n_more:,} more" if n_more > 0 else "")
    return f"episode {shown}" if len(texts) == 1 else f"episodes {shown}"
