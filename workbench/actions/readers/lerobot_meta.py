"""What the `meta` folder of a LeRobot dataset says of its features, episodes and tasks."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from workbench.files.definitions import parsing, read_json, read_text
from workbench.files.tables import open_parquet

INFO_FILE = "meta/info.json"
_NUMERIC_TYPES = ("float", "int", "uint", "bool")
_FIELD = re.compile(r"\{(\w+)(?::0(\d)d)?\}")  # of a path such as `episode_{episode_index:06d}.parquet`
_V3_COLUMNS = ["episode_index", "length", "data/chunk_index", "data/file_index"]


class ListedEpisode(NamedTuple):
    n_steps: int | None
    file: str | None  # within the dataset's folder


class Meta(NamedTuple):
    fps: float
    robot: str | None
    names: dict[str, list[str]]  # for each numeric feature, those of its dimensions
    n_episodes: int | None
    episodes: dict[int, ListedEpisode]  # by number; empty if they are not listed
    file_pattern: re.Pattern[str] | None  # what a data file's path is like
    tasks: dict[int, str]


def read_meta(folder: Path) -> Meta:
    with parsing(folder / INFO_FILE):
        info = read_json(folder / INFO_FILE)
        numeric = {name: own for name, own in info["features"].items() if own["dtype"].startswith(_NUMERIC_TYPES)}
        robot = info.get("robot_type")
        return Meta(
            fps=float(info["fps"]),
            robot=str(robot) if robot and robot != "unknown" else None,
            names={name: _flat_names(feature.get("names")) for name, feature in numeric.items()},
            n_episodes=info.get("total_episodes"),
            episodes=_read_episodes(folder / "meta", info),
            file_pattern=_file_pattern(info.get("data_path")),
            tasks=_read_tasks(folder / "meta"),
        )


def distinct_names(parts: Mapping[str, list[str]]) -> list[str]:
    """The names of all parts, each after its part's if two parts share one, as two arms do."""
    names = [name for own in parts.values() for name in own]
    if len(set(names)) == len(names):
        return names
    return [f"{part}.{name}" for part, own in parts.items() for name in own]


def _flat_names(names: object) -> list[str]:
    """`names` may be a list, a nested list, a mapping such as {"motors": [...]}, or one from names to positions."""
    if isinstance(names, str):
        return [names]
    if isinstance(names, list):
        return [name for each in names for name in _flat_names(each)]
    if not isinstance(names, dict):
        return []
    if all(type(value) is int for value in names.values()):
        return sorted(names, key=lambda name: names[name])
    return distinct_names({part: _flat_names(own) for part, own in names.items()})


def _file_pattern(template: str | None) -> re.Pattern[str] | None:
    if not template:
        return None
    literals = _FIELD.split(template)[::3]
    return re.compile(r"\d+".join(map(re.escape, literals)))


def _file(template: str | None, **numbers: int | None) -> str | None:
    """Not by `str.format`, which would let a template reach into objects."""
    if not template or any(numbers.get(field) is None for field, _ in _FIELD.findall(template)):
        return None
    return _FIELD.sub(lambda field: str(numbers[field[1]]).zfill(int(field[2] or 0)), template)


def _read_episodes(meta: Path, info: dict[str, Any]) -> dict[int, ListedEpisode]:
    template = info.get("data_path")
    episodes = {}
    v3_paths = sorted(meta.glob("episodes/*/[!.]*.parquet"))
    for path in v3_paths:
        with parsing(path), open_parquet(path) as table:
            present = [name for name in _V3_COLUMNS if name in table.schema_arrow.names]
            for row in table.read(columns=present).to_pylist():
                file = _file(template, chunk_index=row.get("data/chunk_index"), file_index=row.get("data/file_index"))
                episodes[int(row["episode_index"])] = ListedEpisode(row.get("length"), file)
    v2_path = meta / "episodes.jsonl"
    if not v3_paths and v2_path.is_file():
        chunk_size = int(info.get("chunks_size") or 1000)
        with parsing(v2_path):
            for row in _json_lines(v2_path):
                number = int(row["episode_index"])
                file = _file(template, episode_chunk=number // chunk_size, episode_index=number)
                episodes[number] = ListedEpisode(row.get("length"), file)
    return episodes


def _read_tasks(meta: Path) -> dict[int, str]:
    """Each task's text by its number."""
    v2_path = meta / "tasks.jsonl"
    if v2_path.is_file():
        with parsing(v2_path):
            return {record["task_index"]: str(record["task"]) for record in _json_lines(v2_path)}
    v3_path = meta / "tasks.parquet"
    if v3_path.is_file():
        with parsing(v3_path), open_parquet(v3_path) as table:
            columns = table.read().to_pydict()
            texts = columns.get("task") or columns.get("__index_level_0__", [])  # pandas's index, named or not
            return {number: str(text) for number, text in zip(columns["task_index"], texts, strict=False)}
    return {}


def _json_lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in read_text(path).split("\n") if line.strip()]
