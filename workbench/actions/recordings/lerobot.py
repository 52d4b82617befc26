"""LeRobot datasets of version 2 and 3, without their videos. The `meta` folder decides which episodes belong."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from workbench.actions.recordings.columns import action_columns
from workbench.actions.recordings.cutting import rows_by_key
from workbench.actions.recordings.parquet_files import joined_columns, read_arrays
from workbench.actions.recordings.recording import (
    EPISODE_COLUMN,
    EPISODES_FIRST,
    STEPS_LAST,
    Episode,
    Recording,
    Request,
)
from workbench.files.column_names import listed
from workbench.files.definitions import parsing, read_json, read_text
from workbench.files.finding import find_files, kind_of
from workbench.files.hub import download, tags
from workbench.files.tables import open_parquet
from workbench.support.arrays import Array
from workbench.support.messages import InputError, Setting, warn

INFO_FILE = "meta/info.json"

_HUB_FILES = r"meta/info\.json|meta/tasks\..*|meta/episodes\.jsonl|(meta/episodes|data)/.*\.parquet"
_VERSION_TAGS = ("v3.0", "v2.1", "v2.0")  # These are the values of LeRobot's CODEBASE_VERSION, newest first.
_NUMERIC_TYPES = ("float", "int", "uint", "bool")
_FIELD = re.compile(r"\{(\w+)(?::0(\d)d)?\}")  # A data file's path has fields, as in `{episode_index:06d}.parquet`.
_V3_COLUMNS = ("episode_index", "length", "data/chunk_index", "data/file_index")


class _Listing(NamedTuple):
    """What the meta says of one episode."""

    n_steps: int | None = None
    file: str | None = None  # its path within the dataset's folder


class Meta(NamedTuple):
    """What the `meta` folder says of a dataset's features, episodes and tasks."""

    fps: float
    robot: str | None
    names: dict[str, list[str]]  # the names of the dimensions of each numeric feature
    n_episodes: int
    episodes: dict[int, _Listing]  # the episodes that it lists, by number
    file_pattern: re.Pattern[str] | None  # what a data file's path is like
    tasks: dict[int, str]


class _Steps(NamedTuple):
    """The rows of an episode, or those of them that one file has."""

    file: str
    actions: Array  # [steps, dimensions]
    frames: Array | None  # [steps], each one's position in its episode
    task: int


_Found = dict[int, list[_Steps]]
"""The steps of each episode, by its number, in each file that has any."""


def is_lerobot(folder: Path) -> bool:
    """Tell whether a folder is a LeRobot dataset."""
    return (folder / INFO_FILE).is_file()


def fetch_lerobot(name: str, revision: str | None, subfolder: str) -> Path:
    """Download a dataset without its videos. Like LeRobot, read its version's tag, and `main` only if it has none."""
    if revision is None:
        present = tags(name, "dataset")
        revision = next((tag for tag in _VERSION_TAGS if tag in present), "main")
    return download(name, "dataset", _HUB_FILES, revision=revision, subfolder=subfolder, usual=[INFO_FILE])


def read_lerobot(folder: Path, request: Request) -> Recording:
    """Read the episodes that a dataset lists, each in the order of its frames."""
    meta = read_meta(folder)
    _check_episode_columns(folder, meta, request)
    chosen = action_columns(folder, request.column, list(meta.names))
    found, names = _read_listed(folder, meta, chosen, request)
    whole = {number: _joined(folder, number, parts) for number, parts in found.items()}
    _check_whole(folder, meta, whole, request)
    episodes = [
        Episode(actions, meta.tasks.get(steps.task, f"task {steps.task}"))
        for steps in whole.values()
        for actions in (steps.actions if steps.actions.ndim == 3 else [steps.actions])  # Each row may be a chunk.
    ]

    stated_names = _distinct_names({column: meta.names[column] for column in chosen})
    if {episode.actions.shape[1] for episode in episodes} == {len(stated_names)} == {len(set(stated_names))}:
        names = stated_names
    return Recording(episodes, names, meta.fps, meta.robot, is_by_step=True)


def _check_episode_columns(folder: Path, meta: Meta, request: Request) -> None:
    others = [name for name in request.episode_columns if name != "episode_index"]
    if request.cut_at == "files" or any(name in meta.names for name in others):
        raise InputError(
            f"{folder} is a LeRobot dataset, whose episodes are its episode_index. Leave ",
            EPISODE_COLUMN,
            " and ",
            Setting("cut_at", ...),
            " out, or load its data folder as plain tables",
        )
    if others:
        request.warn_of_own_episodes(folder)


def _read_listed(folder: Path, meta: Meta, chosen: list[str], request: Request) -> tuple[_Found, list[str] | None]:
    """Read the episodes that the meta lists, wherever they lie.

    LeRobot reads every data file and never asks which one the meta names, so a dataset may name the wrong one.
    """
    paths, _ = find_files([folder / "data"], lambda path: kind_of(path) == ".parquet")
    present = [path.relative_to(folder).as_posix() for path in paths]
    usual = [file for file in present if meta.file_pattern and meta.file_pattern.fullmatch(file)] or present
    stated = {episode.file for episode in meta.episodes.values()}
    files = [file for file in present if file in stated] or usual
    found, names = _read_data(folder, meta, files, chosen, request)
    n_steps = {number: sum(len(part.actions) for part in parts) for number, parts in found.items()}
    lacks_steps = any(n_steps.get(number, 0) < (own.n_steps or 1) for number, own in meta.episodes.items())
    if lacks_steps and set(usual) - set(files):
        files = [file for file in present if file in stated or file in usual]
        found, names = _read_data(folder, meta, files, chosen, request)

    belonging = _listed_among(found, meta) if meta.episodes else found
    strays = [number for number, parts in found.items() if len(belonging.get(number, [])) < len(parts)]
    other_files = sorted(set(present) - set(files))
    if 0 < len(meta.episodes) < meta.n_episodes and (other_files or len(belonging) < len(found)):
        request.refuse_incomplete(
            f"{folder} declares {meta.n_episodes} episodes, but lists {len(meta.episodes)}, and only those can be read"
        )
    if other_files:
        warn(f"{folder}: passed over files that its meta does not list: {listed(other_files)}")
    if strays:
        warn(f"{folder}: passed over rows that its meta does not list, of {_episodes(strays)}")
    return belonging, names


def _listed_among(found: _Found, meta: Meta) -> _Found:
    """Keep the episodes that the meta lists. One that is whole in the file named for it is taken from there alone."""
    return {
        number: [part for part in parts if _Listing(len(part.actions), part.file) == meta.episodes[number]] or parts
        for number, parts in found.items()
        if number in meta.episodes
    }


def _read_data(
    folder: Path, meta: Meta, files: list[str], chosen: list[str], request: Request
) -> tuple[_Found, list[str] | None]:
    """Return the episodes' steps, and the names that the columns give."""
    found = defaultdict(list)
    names = None
    for file in files:
        columns = _read_columns(folder / file, chosen)
        if request.axes in (STEPS_LAST, EPISODES_FIRST) and any(columns[name].ndim < 3 for name in chosen):
            raise InputError(
                f"{folder} is a LeRobot dataset with one step in each row; leave ", Setting("axes", ...), " out"
            )
        features = {name: columns[name] for name in chosen}
        for name, own in features.items():  # A row is one step, whatever its shape, if each of its numbers has a name.
            if own.ndim > 2 and math.prod(own.shape[1:]) == len(meta.names[name]):
                features[name] = own.reshape(len(own), len(meta.names[name]))
        actions, names = joined_columns(folder / file, features, request.axes)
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
        return read_arrays(path, table, [*chosen, "episode_index", *optional])


def _joined(folder: Path, number: int, parts: list[_Steps]) -> _Steps:
    """Join an episode's rows from all the files that hold some, in the order of their frames."""
    numbered = [part.frames for part in parts if part.frames is not None]
    if not numbered and len(parts) == 1:
        return parts[0]
    if len(numbered) == len(parts):
        frames, order = np.unique(np.concatenate(numbered), return_index=True)
        if len(frames) == sum(map(len, numbered)):
            return parts[0]._replace(actions=np.concatenate([part.actions for part in parts])[order], frames=frames)
    holders = "several files hold" if len(parts) > 1 else "one file holds twice"
    files = listed([part.file for part in parts])
    raise ValueError(f"{folder}: {holders} the same frames of episode {number} ({files}); remove the copies")


def _check_whole(folder: Path, meta: Meta, found: Mapping[int, _Steps], request: Request) -> None:
    """Refuse a dataset that lacks episodes or frames, as one does whose download or recording broke off."""
    n_declared = len(meta.episodes) or meta.n_episodes
    if n_declared > len(found):
        absent = sorted(meta.episodes.keys() - found.keys())
        which = f"; it lacks {_episodes(absent)}" if absent else ""
        request.refuse_incomplete(f"{folder} declares {n_declared} episodes, but holds {len(found)}{which}")

    of_other_length = []
    with_lost_frames: list[int] = []
    with_removed_frames: list[int] = []  # A filter of idle frames leaves such gaps.
    for number, (_, actions, frames, _) in found.items():
        n_listed = meta.episodes.get(number, _Listing()).n_steps
        if n_listed not in (None, len(actions)):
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


def _episodes(numbers: Sequence[int]) -> str:
    return f"{'episode' if len(numbers) == 1 else 'episodes'} {listed(numbers)}"


def read_meta(folder: Path) -> Meta:
    """Read the `meta` folder of a dataset."""
    with parsing(folder / INFO_FILE):
        info = read_json(folder / INFO_FILE)
        numeric = {name: own for name, own in info["features"].items() if own["dtype"].startswith(_NUMERIC_TYPES)}
        robot = info.get("robot_type")
        literals = _FIELD.split(info["data_path"])[::3] if info.get("data_path") else None
        return Meta(
            fps=float(info["fps"]),
            robot=str(robot) if robot and robot != "unknown" else None,
            names={name: _flat_names(feature.get("names")) for name, feature in numeric.items()},
            n_episodes=int(info.get("total_episodes") or 0),
            episodes=_read_listings(folder / "meta", info),
            file_pattern=re.compile(r"\d+".join(map(re.escape, literals))) if literals else None,
            tasks=_read_tasks(folder / "meta"),
        )


def _flat_names(names: object) -> list[str]:
    """Flatten a feature's names: a list, a nested list, a mapping of lists, or a mapping from names to positions."""
    if isinstance(names, str):
        return [names]
    if isinstance(names, list):
        return [name for each in names for name in _flat_names(each)]
    if not isinstance(names, dict):
        return []
    if all(type(value) is int for value in names.values()):
        return sorted(names, key=lambda name: names[name])
    return _distinct_names({part: _flat_names(own) for part, own in names.items()})


def _distinct_names(parts: Mapping[str, list[str]]) -> list[str]:
    """Return the names of all parts, each after its part's name if two parts share one, as two arms do."""
    names = [name for own in parts.values() for name in own]
    if len(set(names)) == len(names):
        return names
    return [f"{part}.{name}" for part, own in parts.items() for name in own]


def _read_listings(meta: Path, info: dict[str, Any]) -> dict[int, _Listing]:
    template = info.get("data_path")
    episodes = {}
    v3_paths = sorted(meta.glob("episodes/*/[!.]*.parquet"))
    for path in v3_paths:
        with parsing(path), open_parquet(path) as table:
            present = [name for name in _V3_COLUMNS if name in table.schema_arrow.names]
            for row in table.read(columns=present).to_pylist():
                file = _filled(template, chunk_index=row.get("data/chunk_index"), file_index=row.get("data/file_index"))
                episodes[int(row["episode_index"])] = _Listing(row.get("length"), file)
    v2_path = meta / "episodes.jsonl"
    if not v3_paths and v2_path.is_file():
        chunk_size = int(info.get("chunks_size") or 1000)
        with parsing(v2_path):
            for row in _records(v2_path):
                number = int(row["episode_index"])
                file = _filled(template, episode_chunk=number // chunk_size, episode_index=number)
                episodes[number] = _Listing(row.get("length"), file)
    return episodes


def _filled(template: str | None, **numbers: int | None) -> str | None:
    """Fill in the fields of a data file's path. `str.format` would let a template reach into objects."""
    if not template or any(numbers.get(field) is None for field, _ in _FIELD.findall(template)):
        return None
    return _FIELD.sub(lambda field: str(numbers[field[1]]).zfill(int(field[2] or 0)), template)


def _read_tasks(meta: Path) -> dict[int, str]:
    """Return each task's text by its number."""
    v2_path = meta / "tasks.jsonl"
    if v2_path.is_file():
        with parsing(v2_path):
            return {record["task_index"]: str(record["task"]) for record in _records(v2_path)}
    v3_path = meta / "tasks.parquet"
    if v3_path.is_file():
        with parsing(v3_path), open_parquet(v3_path) as table:
            columns = table.read().to_pydict()
            texts = columns.get("task") or columns.get("__index_level_0__", [])  # The texts are pandas's index.
            return {number: str(text) for number, text in zip(columns["task_index"], texts, strict=False)}
    return {}


def _records(path: Path) -> list[Any]:
    return [json.loads(line) for line in read_text(path).split("\n") if line.strip()]
