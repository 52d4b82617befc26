"""LeRobot v2 and v3 folders, without their videos. The `meta` folder decides which files and episodes belong."""

import math
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from workbench.actions.readers.axes import EPISODES_FIRST, STEPS_LAST
from workbench.actions.readers.boundaries import rows_by_key
from workbench.actions.readers.columns import action_columns
from workbench.actions.readers.lerobot_meta import INFO_FILE, Meta, distinct_names, read_meta
from workbench.actions.readers.parquet_files import action_values, parquet_columns
from workbench.actions.readers.recording import Recording, Request
from workbench.files.column_names import listed
from workbench.files.finding import find_files, kind_of
from workbench.files.hub import download, tags
from workbench.files.tables import open_parquet
from workbench.support.arrays import Array
from workbench.support.messages import warn

_HUB_FILES = r"meta/info\.json|meta/tasks\..*|meta/episodes\.jsonl|(meta/episodes|data)/.*\.parquet"
_VERSION_TAGS = ("v3.0", "v2.1", "v2.0")  # LeRobot's CODEBASE_VERSION, newest first
_MAX_NUMBERS_SHOWN = 10


class _Steps(NamedTuple):
    """The rows of an episode in one file."""

    file: str
    actions: Array  # [steps, dimensions]
    frames: Array | None  # [steps], each one's position in its episode
    task: int


_Found = dict[int, list[_Steps]]
"""By an episode's number, its steps in each file that has any."""


def is_lerobot(folder: Path) -> bool:
    return (folder / INFO_FILE).is_file()


def fetch_lerobot(name: str, revision: str | None, subfolder: str) -> Path:
    """Download a dataset without its videos. Like LeRobot, read its version's tag, and `main` only if it has none."""
    if revision is None:
        present = tags(name, "dataset")
        revision = next((tag for tag in _VERSION_TAGS if tag in present), "main")
    return download(name, "dataset", _HUB_FILES, revision=revision, subfolder=subfolder, usual=[INFO_FILE])


def read_lerobot(folder: Path, request: Request) -> Recording:
    meta = read_meta(folder)
    _check_episode_columns(folder, meta, request)
    chosen = action_columns(folder, request.column, list(meta.names))
    found, names = _read_listed(folder, meta, chosen, request)
    episodes = {number: _in_frame_order(folder, number, parts) for number, parts in found.items()}
    _check_whole(folder, meta, found, request)
    tasks = [meta.tasks.get(parts[0].task, f"task {parts[0].task}") for parts in found.values()]

    stated_names = distinct_names({column: meta.names[column] for column in chosen})
    widths = {episode.shape[-1] for episode in episodes.values()}
    if widths == {len(stated_names)} == {len(set(stated_names))}:
        names = stated_names
    arrays = list(episodes.values())
    if any(episode.ndim == 3 for episode in arrays):  # each frame holds a chunk
        tasks = [task for task, episode in zip(tasks, arrays, strict=True) for _ in episode]
        arrays = [chunk for episode in arrays for chunk in episode]
    return Recording(arrays, names, meta.fps, tasks, meta.robot, is_by_step=True)


def _check_episode_columns(folder: Path, meta: Meta, request: Request) -> None:
    others = [name for name in request.episode_columns if name != "episode_index"]
    if request.cut_at == "files" or any(name in meta.names for name in others):
        raise ValueError(
            f"{folder} is a LeRobot dataset, whose episodes are its episode_index. "
            "Leave episode_column= and cut_at= out, or load its data folder as plain tables"
        )
    if others:
        request.warn_of_own_episodes(folder)


def _read_listed(folder: Path, meta: Meta, chosen: list[str], request: Request) -> tuple[_Found, list[str] | None]:
    """Read the episodes that the meta lists, wherever they lie.

    LeRobot reads every data file and never asks which one the meta names, so a dataset may name the wrong one.
    """
    paths, _ = find_files(folder / "data", lambda path: kind_of(path) == ".parquet")
    present = [path.relative_to(folder).as_posix() for path in paths]
    usual = [file for file in present if meta.file_pattern and meta.file_pattern.fullmatch(file)] or present
    stated = {episode.file for episode in meta.episodes.values()}
    files = [file for file in present if file in stated] or usual
    found, names = _read_data(folder, meta, files, chosen, request)
    if not _has_all_listed(meta, found) and set(usual) - set(files):
        files = [file for file in present if file in stated or file in usual]
        found, names = _read_data(folder, meta, files, chosen, request)

    kept, strays = _listed_episodes(meta, found)
    other_files = sorted(set(present) - set(files))
    if meta.episodes and (meta.n_episodes or 0) > len(meta.episodes) and (other_files or found.keys() - kept.keys()):
        request.refuse_incomplete(
            f"{folder} declares {meta.n_episodes} episodes, but lists {len(meta.episodes)}, and only those can be read"
        )
    if other_files:
        warn(f"{folder}: passed over files that its meta does not list: {listed(other_files)}")
    if strays:
        warn(f"{folder}: passed over rows that its meta does not list, of {_episodes(strays)}")
    return kept, names


def _has_all_listed(meta: Meta, found: _Found) -> bool:
    return all(
        number in found and _n_steps(found[number]) >= (episode.n_steps or 0)
        for number, episode in meta.episodes.items()
    )


def _n_steps(parts: list[_Steps]) -> int:
    return sum(len(part.actions) for part in parts)


def _read_data(
    folder: Path, meta: Meta, files: list[str], chosen: list[str], request: Request
) -> tuple[_Found, list[str] | None]:
    """Return the episodes' steps, and the names that the columns give."""
    found = defaultdict(list)
    names = None
    for file in files:
        columns = _read_columns(folder / file, chosen)
        if request.axes in (STEPS_LAST, EPISODES_FIRST) and any(columns[name].ndim < 3 for name in chosen):
            raise ValueError(f"{folder} is a LeRobot dataset with one step in each row; leave axes= out")
        named = {name: _flat_if_named(columns[name], meta.names[name]) for name in chosen}
        actions, names = action_values(folder / file, named, request)
        numbers = columns["episode_index"].ravel()
        for rows in rows_by_key(numbers):
            frames = columns["frame_index"].ravel()[rows] if "frame_index" in columns else None
            task = columns["task_index"].ravel()[rows[0]] if "task_index" in columns else 0
            found[int(numbers[rows[0]])].append(_Steps(file, actions[rows], frames, task))
    return dict(sorted(found.items())), names


def _flat_if_named(column: Array, names: list[str]) -> Array:
    """A row is one step, whatever its shape, if the meta has a name for each of its numbers."""
    is_named = column.ndim > 2 and math.prod(column.shape[1:]) == len(names)
    return column.reshape(len(column), len(names)) if is_named else column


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


def _listed_episodes(meta: Meta, found: _Found) -> tuple[_Found, list[int]]:
    """Return those that the meta lists, and the numbers of the rows that are left over.

    An episode that is whole in the file that the meta names is taken from that file alone.
    """
    if not meta.episodes:
        return found, []
    kept = {}
    strays = []
    for number, parts in found.items():
        if number in meta.episodes:
            n_steps, file = meta.episodes[number]
            kept[number] = [part for part in parts if (len(part.actions), part.file) == (n_steps, file)] or parts
        if len(kept.get(number, [])) < len(parts):
            strays.append(number)
    return kept, strays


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


def _check_whole(folder: Path, meta: Meta, found: _Found, request: Request) -> None:
    """Refuse a dataset that lacks episodes or frames, as one does whose download or recording broke off."""
    n_declared = len(meta.episodes) or meta.n_episodes or 0
    if n_declared > len(found):
        absent = sorted(meta.episodes.keys() - found.keys())
        which = f"; it lacks {_episodes(absent)}" if absent else ""
        request.refuse_incomplete(f"{folder} declares {n_declared} episodes, but holds {len(found)}{which}")

    of_other_length = []
    with_lost_frames: list[int] = []
    with_removed_frames: list[int] = []  # as a filter of idle frames leaves them
    for number, parts in found.items():
        frames = _frames(parts)
        n_listed = meta.episodes[number].n_steps if number in meta.episodes else None
        if n_listed not in (None, _n_steps(parts)):
            of_other_length.append(number)
        elif frames is not None and np.ptp(frames) + 1 != len(frames):
            (with_lost_frames if n_listed is None else with_removed_frames).append(number)
    if of_other_length:
        request.refuse_incomplete(
            f"{folder}: the frames of {_episodes(of_other_length)} are not as many as its meta says"
        )
    if with_lost_frames:
        request.refuse_incomplete(f"{folder}: frame_index has gaps in {_episodes(with_lost_frames)}")
    if with_removed_frames:
        warn(
            f"{folder}: frame_index has gaps in {_episodes(with_removed_frames)}, though all the frames that its meta "
            "counts are there. As in LeRobot, the frames on either side of a gap are neighbours"
        )


def _episodes(numbers: Iterable[int]) -> str:
    texts = [str(number) for number in numbers]
    n_more = len(texts) - _MAX_NUMBERS_SHOWN
    shown = ", ".join(texts[:_MAX_NUMBERS_SHOWN]) + (f" and {n_more:,} more" if n_more > 0 else "")
    return f"episode {shown}" if len(texts) == 1 else f"episodes {shown}"
