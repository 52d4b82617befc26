"""Choosing which columns of a recording are its actions, and which of its rows make an episode."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence, Set
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import numpy as np

from workbench.files.delimited import find_column, listed, plain
from workbench.support.checks import Array

_NUMBERING = r"([ _.-]?(index|idx|id|no|nr|num|number|count|#))?"
_UNIT = r"([ _.(\[]*([mnuµ]?s|n?secs?|seconds)[)\]]?)?"
EPISODE = re.compile(rf"(episode|ep|demo|traj|trajectory|rollout|trial){_NUMBERING}")
_BOOKKEEPING = re.compile(
    rf"{EPISODE.pattern}|(frame|step|time[ _]?step|tick|row|sample|task|(.*\.)?seq){_NUMBERING}|index|idx|id|#|"
    rf"|unnamed: \d+|__index_level_\d+__|(d?t|ts|elapsed|(.*[ _.%])?time){_UNIT}|.*stamp.*"
    r"|(time|date|datetime|n?secs?|seconds)([ _.(\[].*)?"
    r"|(next\.)?(rewards?|dones?|success|terminated|truncated|is_(first|last|terminal))"
)


class Request(NamedTuple):
    column: str | Sequence[str] | None
    episode_column: str | None
    encoding: str


class Recording(NamedTuple):
    episodes: list[Array]
    names: list[str] | None = None
    fps: float | None = None
    tasks: list[str] | None = None


def is_bookkeeping(name: str) -> bool:
    return bool(_BOOKKEEPING.fullmatch(plain(name)))


def episode_column(place: object, request: Request, names: Sequence[str]) -> str | None:
    if request.episode_column is not None:
        return names[find_column(str(place), request.episode_column, names)]
    found = [name for name in names if EPISODE.fullmatch(plain(name))]
    found = [name for name in found if plain(name).startswith("ep")] or found
    if len(found) > 1 and "episode_index" not in found:
        raise ValueError(
            f"{place}: which column numbers the episodes? Pass episode_column= with one of {listed(found)}"
        )
    return "episode_index" if len(found) > 1 else next(iter(found), None)


def rows_by_episode(keys: Any, n_rows: int) -> list[Array]:
    """The rows of each episode, with the episodes in the order in which they are first met."""
    if keys is None or n_rows == 0:
        return [np.arange(n_rows)] * bool(n_rows)
    _, firsts, numbers = np.unique(keys, return_index=True, return_inverse=True)
    rows = np.argsort(firsts[numbers], kind="stable")
    return np.split(rows, np.flatnonzero(np.diff(numbers[rows])) + 1)


def choose(
    place: object, column: str | Sequence[str] | None, names: Sequence[str], scalars: Set[str] = frozenset()
) -> list[str]:
    """The action columns among `names`. `scalars` are those that hold one number per step."""
    chosen: list[str] = []
    for wanted in [column] if isinstance(column, str) else column or ():
        literal = plain(wanted) in map(plain, names)
        matches = [] if literal else [name for name in names if fnmatchcase(plain(name), plain(wanted))]
        chosen += [name for name in matches if not is_bookkeeping(name)] or [
            names[find_column(str(place), wanted, names)]
        ]
    if column is None:
        usable = [name for name in names if not is_bookkeeping(name)]
        called = [name for name in usable if plain(name) in ("action", "actions")]
        called = called or [name for name in usable if plain(name).startswith("action")]
        chosen = called or [name for name in usable if name in scalars or len(usable) == 1]
        if len(chosen) > 1 and not {*chosen} <= scalars:
            chosen = []
    if not chosen:
        raise ValueError(
            f"{place}: which columns are the actions? Pass column= with a name, list or pattern among {listed(names)}"
        )
    n_uses = Counter(names)
    if repeated := [name for name in chosen if n_uses[name] > 1]:
        raise ValueError(f"{place} has several columns named {repeated[0]!r}")
    return list(dict.fromkeys(chosen))


def side_by_side(place: object, columns: Mapping[str, Any]) -> tuple[Array, list[str] | None]:
    """Columns joined along their last axis, and the dimensions' names if the columns give any."""
    arrays, names = [], []
    for name, column in columns.items():
        values = np.asarray(column)
        if values.dtype.kind not in "fiub" or not 1 <= values.ndim <= 3:
            raise ValueError(f"{place}: {name!r} holds {values.dtype} in the shape {values.shape}, not numbers by step")
        arrays.append(values[:, None] if values.ndim == 1 else values)
        names += [name.strip()] if values.ndim == 1 else [f"{name}[{at}]" for at in range(values.shape[-1])]
    if len({values.shape[:-1] for values in arrays}) > 1:
        raise ValueError(f"{place}: the columns {listed(list(columns))} differ in their number of steps")
    return np.concatenate(arrays, axis=-1), names if len(arrays) > 1 or len(names) == 1 else None
