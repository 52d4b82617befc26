"""Tables as Spark, Hive and Delta Lake lay them out in folders: partitions, working folders and stale versions."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from workbench.files.finding import whole_path
from workbench.files.tables import open_parquet

_LOG_FOLDER = "_delta_log"
_COMMIT = re.compile(r"(\d+)\.json")
_CHECKPOINT = re.compile(r"(\d+)\.checkpoint(?:\.\d+\.(\d+))?\.parquet")  # The groups are its version and parts.
_REMEDY = "save its present version as plain Parquet, or name the files to read"

_Action = dict[str, Any]

WORKING_FOLDERS = frozenset({"_temporary", "_spark_metadata", "_change_data", _LOG_FOLDER})
"""The folders that hold logs, and rows that are unfinished or are copies."""


def partition_value(path: Path, column: str) -> str | None:
    """Return the value that a folder such as `lang=de` gives a column. The files below it do not store that column."""
    for folder in path.parents:
        name, equals, value = folder.name.partition("=")
        if equals and unquote(name) == column:
            return "None" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
    return None


def in_working_folders(paths: Collection[Path], named: Iterable[Path]) -> set[Path]:
    """Return the paths that lie in a working folder.

    One that holds all the paths and all the `named` folders does not count, since the caller has asked for it.
    """
    folders = {path.parent for path in paths} | set(filter(Path.is_dir, named))
    whole = {folder: whole_path(folder) for folder in folders}
    top = os.path.commonpath(list(whole.values())) if paths else ""
    return {path for path in paths if WORKING_FOLDERS.intersection(whole[path.parent].relative_to(top).parts)}


def stale_delta_files(paths: Iterable[Path]) -> set[Path]:
    """Return the Parquet files among these that lie in a Delta table and are not in its present version."""

    @cache
    def table_above(folder: Path) -> Path | None:
        whole = whole_path(folder)
        return next((each for each in (whole, *whole.parents) if os.path.isdir(each / _LOG_FOLDER)), None)

    by_table = defaultdict(list)
    for path in paths:
        if path.suffix == ".parquet" and (table := table_above(path.parent)):
            by_table[table].append(path)
    return {path for table, files in by_table.items() for path in _stale_in(table, files)}


def _stale_in(table: Path, files: list[Path]) -> list[Path]:
    try:
        present, removed = _replay(table)
    except (KeyError, TypeError, AttributeError, json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise ValueError(f"{table} is a Delta table with a damaged log ({error!r:.100}); {_REMEDY}") from None
    names = {path: whole_path(path).relative_to(table).as_posix() for path in files}
    if not any(name in present or name in removed for name in names.values()):
        return []  # The log says nothing of these files.
    for name, added in present.items():
        if added.get("deletionVector"):
            raise ValueError(f"{table} is a Delta table with rows that a deletion vector removes; {_REMEDY}")
        if not (table / name).is_file():
            raise ValueError(f"{table} is a Delta table that lacks its file {name!r:.200}; {_REMEDY}")
    return [path for path, name in names.items() if name not in present]


def _replay(table: Path) -> tuple[dict[str, _Action], set[str]]:
    """Return the present files, each with the action that added it, and the files that were removed."""
    present: dict[str, _Action] = {}
    removed = set()
    for file in _log_files(table):
        actions = _actions(file)
        # A file that gets a deletion vector is removed and added at once, in any order.
        for name in (unquote(action["remove"]["path"]) for action in actions if action.get("remove")):
            present.pop(name, None)
            removed.add(name)
        present |= {unquote(action["add"]["path"]): action["add"] for action in actions if action.get("add")}
    return present, removed


def _log_files(table: Path) -> list[Path]:
    """Return the last whole checkpoint's parts, if there is one, and the commits after it."""
    commits = {}
    checkpoints = defaultdict(list)
    for file in sorted((table / _LOG_FOLDER).iterdir()):
        if found := _COMMIT.fullmatch(file.name):
            commits[int(found[1])] = file
        elif found := _CHECKPOINT.fullmatch(file.name):
            checkpoints[int(found[1]), int(found[2] or 1)].append(file)
    whole = {version: parts for (version, n_parts), parts in checkpoints.items() if len(parts) == n_parts}
    start = -1 if len(commits) == max([*commits, *whole], default=-1) + 1 else max(whole, default=-1)
    versions = range(start + 1, max(commits, default=start) + 1)
    for version in versions:
        if version not in commits:
            raise ValueError(f"{table} is a Delta table whose log lacks version {version}; {_REMEDY}")
    return [*whole.get(start, []), *(commits[version] for version in versions)]


def _actions(file: Path) -> list[_Action]:
    if file.suffix == ".json":
        return [json.loads(line) for line in file.read_bytes().splitlines() if line.strip()]
    with open_parquet(file) as checkpoint:
        rows = checkpoint.read(columns=["add.path", "add.deletionVector", "remove.path", "sidecar.path"]).to_pylist()
    if any(row.get("sidecar") for row in rows):
        raise ValueError(f"{file.parents[1]} is a Delta table whose checkpoint has sidecar files; {_REMEDY}")
    return rows
