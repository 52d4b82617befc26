"""Telling from the paths of a file's arrays which belong to which episode."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from workbench.actions.readers.columns import ACTION_NAMES, EPISODE_WORDS, as_patterns, fits
from workbench.files.column_names import plain
from workbench.files.finding import natural_order

_NUMBERED = re.compile(rf"(arr|{EPISODE_WORDS})[ _-]?\d+")
_BODY_PART = re.compile(r".*(robot|agent|arm|hand|finger|gripper|leg|joint|motor)[ _-]?\d+")

UNNAMED = "the array"
"""What messages call an array that has no name of its own as a column."""


class EpisodeGroup(NamedTuple):
    """The arrays of an episode, or of a whole file."""

    path: str
    paths: dict[str, str]  # of its arrays, by their names within it
    column: str | Sequence[str] | None  # what was asked for, in those names
    is_one_episode: bool = False  # or else its arrays may hold several

    @classmethod
    def whole(cls, paths: Iterable[str], column: str | Sequence[str] | None) -> "EpisodeGroup":
        return cls("", {path: path for path in paths}, column)

    @property
    def parent(self) -> str:
        return self.path.rpartition("/")[0] or "/"

    def beside(self, name: str) -> dict[str, str]:
        """Its `paths`, in which the arrays that lie in one folder with this one go by their last names."""
        folder = name[: name.rfind("/") + 1]
        return self.paths | {other.removeprefix(folder): path for other, path in self.paths.items()}


def episode_groups(paths: list[str], column: str | Sequence[str] | None) -> list[EpisodeGroup]:
    """Those that hold what was asked for, in order. Empty if the file does not keep its episodes apart."""
    patterns = as_patterns(column)
    holders = _holders(paths, patterns)
    if any(plain(path) in ACTION_NAMES for path in paths):
        return []
    members: dict[str, dict[str, str]] = {}
    for path in sorted(paths, key=natural_order):
        episode = _episode_of(path, holders)
        if episode:
            members.setdefault(episode, {})[path[len(episode) + 1 :]] = path
    if not members:
        return _array_per_episode(paths, patterns)

    groups = [EpisodeGroup(episode, own, column, is_one_episode=True) for episode, own in members.items()]
    if all(any(fits(name, pattern) for own in members.values() for name in own) for pattern in patterns):
        return groups
    by_path = [group._replace(column=_fitting(group.paths, patterns)) for group in groups]
    if all(any(fits(path, pattern) for path in paths) for pattern in patterns):
        return [group for group in by_path if group.column]
    return groups  # whose refusal lists the columns


def _fitting(paths: dict[str, str], patterns: Sequence[str]) -> list[str]:
    return [name for pattern in patterns for name, path in paths.items() if fits(path, pattern)]


def _holders(paths: list[str], patterns: Sequence[str]) -> set[str]:
    """The groups that have actions directly in them."""
    wanted = {*ACTION_NAMES, *(plain(pattern).partition("/")[0] for pattern in patterns)}
    holders: set[str] = set()
    for path in paths:
        parts = path.split("/")
        holders.update("/".join(parts[:at]) for at, part in enumerate(parts) if plain(part) in wanted)
    return holders


def _episode_of(path: str, holders: set[str]) -> str | None:
    """The group that is this array's episode: `traj_0`, another with a number and actions, or any under `data`."""
    *folders, _ = path.split("/")
    groups = {"/".join(folders[: at + 1]): plain(folder) for at, folder in enumerate(folders)}
    for group, name in groups.items():
        if group in holders and re.search(r"\d", name) and not _BODY_PART.fullmatch(name):
            return group
    for group, name in reversed(groups.items()):
        if _NUMBERED.fullmatch(name):
            return group
    if len(folders) > 1 and folders[0] == "data" and "data" not in holders:
        return f"data/{folders[1]}"
    return None


def _array_per_episode(paths: list[str], patterns: Sequence[str]) -> list[EpisodeGroup]:
    """Such as `episode_0`, `episode_1`, or `actions/traj_0`, `actions/traj_1`."""
    numbered = [path for path in paths if _NUMBERED.fullmatch(plain(path.rpartition("/")[2]))]
    if patterns:
        chosen = [path for path in paths if any(fits(path, each) or fits(path, f"{each}/*") for each in patterns)]
        is_side_by_side = all(path.startswith("arr_") for path in chosen)  # as `np.savez(file, x, y)` calls columns
        if is_side_by_side or not set(chosen) <= set(numbered):
            return []
    else:
        chosen = [path for path in numbered if plain(path.rpartition("/")[0]) in ACTION_NAMES]
        chosen = chosen or (numbered if len(numbered) == len(paths) else [])
    if len({path.rpartition("/")[0] for path in chosen}) > 1:
        return []
    return [
        EpisodeGroup(path, {UNNAMED: path}, None, is_one_episode=not path.startswith("arr_"))
        for path in sorted(chosen, key=natural_order)
    ]
