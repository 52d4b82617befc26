"""LeRobot v2 and v3 folders, without their videos."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from workbench.actions.readers.columns import Recording, Request, choose, rows_by_episode, side_by_side
from workbench.actions.readers.tables import parquet_columns
from workbench.core.artifact import parsing, read_json, read_text
from workbench.files.delimited import find_column, open_parquet
from workbench.files.opening import find_files, kind_of
from workbench.support.warnings import warn

INFO_FILE = "meta/info.json"
HUB_FILES = [INFO_FILE, "meta/tasks.*", "data/*.parquet"]


def _flat(names: Any) -> list[str]:
    """`names` may be a list, a nested list, or a mapping such as {"motors": [...]}."""
    if isinstance(names, dict):
        return (
            sorted(names, key=names.__getitem__)
            if all(type(x) is int for x in names.values())
            else _flat([*names.values()])
        )
    return (
        [name for each in names for name in _flat(each)]
        if isinstance(names, list)
        else [names] * isinstance(names, str)
    )


def _tasks(meta: Path) -> dict[int, str]:
    if (path := meta / "tasks.jsonl").is_file():
        with parsing(path):
            records = [json.loads(line) for line in read_text(path).split("\n") if line.strip()]
            return {record["task_index"]: str(record["task"]) for record in records}
    if (path := meta / "tasks.parquet").is_file():
        with parsing(path), open_parquet(path) as table:
            columns = table.read().to_pydict()  # the text is pandas's index, named or not
            texts = columns.get("task") or columns.get("__index_level_0__", [])
            return dict(zip(columns["task_index"], map(str, texts), strict=False))
    return {}


def read(folder: Path, request: Request) -> Recording:
    with parsing(folder / INFO_FILE):
        info = read_json(folder / INFO_FILE)
        numeric = {
            name: each
            for name, each in info["features"].items()
            if each["dtype"].startswith(("float", "int", "uint", "bool"))
        }
        fps, declared = float(info["fps"]), {name: _flat(each.get("names")) for name, each in numeric.items()}
    chosen = choose(folder, request.column, list(numeric))
    parts, names = defaultdict(list), None
    for path in find_files(folder / "data", lambda path: kind_of(path) == ".parquet")[0]:
        with open_parquet(path) as table:
            present = table.schema_arrow.names
            needed = [present[find_column(path, name, present)] for name in (*chosen, "episode_index")]
            columns = parquet_columns(
                path, table, needed + [name for name in ("frame_index", "task_index") if name in present]
            )
        values, names = side_by_side(path, {name: columns[name] for name in chosen})
        frames, tasks = (
            columns.get(name, np.zeros(len(values), int)).ravel() for name in ("frame_index", "task_index")
        )
        episodes = columns["episode_index"].ravel()
        for rows in rows_by_episode(episodes, len(values)):
            parts[int(episodes[rows[0]])].append((values[rows], frames[rows], tasks[rows]))
    if len(parts) != info.get("total_episodes", len(parts)):
        warn(f"{folder} declares {info['total_episodes']} episodes, but holds {len(parts)}")
    task_names, arrays, groups = _tasks(folder / "meta"), [], []
    for number, own in sorted(parts.items()):
        values, frames, tasks = map(np.concatenate, zip(*own, strict=True))
        if len(own) > 1 and len(np.unique(frames)) < len(frames):
            raise ValueError(f"{folder}: several files hold the same frames of episode {number}; remove the copies")
        arrays.append(values[np.argsort(frames, kind="stable")])
        groups.append(task_names.get(tasks[0], f"task {tasks[0]}"))
    stated = [name for column in chosen for name in declared[column]]
    return Recording(
        arrays, stated if arrays and len(set(stated)) == len(stated) == arrays[0].shape[1] else names, fps, groups
    )
