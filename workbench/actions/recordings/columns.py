"""Telling from their names which columns of a recording are its actions, and which mark its episodes."""

import re
from collections import Counter
from collections.abc import Sequence, Set
from fnmatch import fnmatchcase
from typing import NamedTuple

from workbench.actions.recordings.recording import COLUMN, EPISODE_COLUMN, Place, Request
from workbench.files.column_names import find_column, listed, plain
from workbench.support.messages import InputError

ACTION_NAMES = ("action", "actions")
EPISODE_WORDS = "episode|ep|demo|demonstration|traj|trajectory|rollout|trial"

LENGTHS = re.compile(rf"({EPISODE_WORDS})[ _]?len(gth)?s?")

_NUMBERING = r"([ _.-]?(index|idx|id|no|nr|num|number|count|#))?"
_UNIT = r"([ _.(\[]*([mnuµ]?s|n?secs?|seconds)[)\]]?)?"
_EPISODE = re.compile(rf"({EPISODE_WORDS}){_NUMBERING}")
_SESSION = re.compile(rf"(env|session|run|subject){_NUMBERING}")
_TASK = re.compile(rf"task({_NUMBERING}|[ _.-]?name)")
_STEP = re.compile(rf"((episode|ep)[ _])?(frame|step|time[ _]?step){_NUMBERING}")
_TIME = re.compile(rf"(t|ts|elapsed|((episode|ep|sim)[ _])?time|time[ _]?stamp){_UNIT}")
_ROW_LABEL = re.compile(r"|index|unnamed: \d+(\.\d+)?|level_\d+|__index_level_\d+__")  # pandas calls its index so.
_OF_AN_ACTION = re.compile(r"action[ _.-]?(index|idx|id|mode|type|label|count)")  # It may be one, or only describe one.
_FIRST = re.compile(r"is_first|episode_starts?")
_LAST = re.compile(r"terminals?|timeouts?|is_last")
_OVER = re.compile(r"(next\.)?(dones?|terminated|truncated|terminations?|truncations?|is_terminal)")
_BOOKKEEPING = re.compile(
    "|".join(
        [
            *(each.pattern for each in (_EPISODE, _SESSION, _TASK, _STEP, _TIME, _ROW_LABEL, _FIRST, _LAST, _OVER)),
            # These are other counters.
            rf"(tick|row|sample|(.*\.)?seq){_NUMBERING}",
            r"idx|id|#|seed|(episode|ep)[ _]ends|(.*[ _.])?is[ _]pad",
            LENGTHS.pattern,
            # These are other times.
            rf"(dt|(.*[ _.%])?time){_UNIT}",
            r".*stamp.*",
            r"(time|date|datetime|n?secs?|seconds)([ _.(\[].*)?",
            # These are outcomes.
            r"(next\.|episode[ _]|is_)?(rewards?|returns?|success|discounts?)",
        ]
    )
)


class Markers(NamedTuple):
    """The columns that say where episodes begin and end."""

    episode: str | None
    task: str | None = None  # the column that names the episodes' groups
    sessions: Sequence[str] = ()  # columns such as `env_id`, within which every episode lies
    scopes: Sequence[str] = ()  # columns such as `task`, which may number the episodes anew or be their phases
    counters: Sequence[str] = ()  # the steps and then the times, or else the labels of the rows
    firsts: Sequence[str] = ()  # the flags of an episode's first step
    lasts: Sequence[str] = ()  # the flags of its last step
    overs: Sequence[str] = ()  # the flags that may stay raised until its last step

    @property
    def labels(self) -> list[str]:
        """The columns whose values are only compared."""
        return [name for name in (self.episode, *self.sessions, *self.scopes) if name is not None]

    @property
    def numbers(self) -> list[str]:
        """The columns whose values are counts or flags."""
        return [*self.counters, *self.firsts, *self.lasts, *self.overs]


def is_bookkeeping(name: str) -> bool:
    """Tell whether a column's name says that it holds times, indices or outcomes."""
    return _BOOKKEEPING.fullmatch(plain(name)) is not None


def says_action(name: str) -> bool:
    """Tell whether a column's name says that it holds actions, so that the other columns need no mention."""
    return plain(name).startswith("action")


def is_row_label(name: str) -> bool:
    """Tell whether a column is the index that pandas saves with a table."""
    return _ROW_LABEL.fullmatch(plain(name)) is not None


def has_words(names: Sequence[str]) -> bool:
    """Tell whether a header names its columns, and does not just number them as pandas does."""
    return any(character.isalpha() for name in names for character in name)


def is_step_counter(name: str) -> bool:
    """Tell whether a column counts steps or frames, and not time."""
    return _STEP.fullmatch(plain(name)) is not None


def find_markers(place: Place, request: Request, names: Sequence[str]) -> Markers:
    """Find the markers among a table's columns. The first episode column gives the numbers, and others are sessions."""
    stated = [find_column(place, name, names, "episode_column") for name in request.episode_columns]
    episode = stated[0] if stated else _usual_episode_column(place, request, names)
    others = [name for name, n_uses in Counter(names).items() if name not in (episode, *stated) and n_uses == 1]

    def like(*patterns: re.Pattern[str]) -> list[str]:
        return [name for pattern in patterns for name in others if pattern.fullmatch(plain(name))]

    task = next((name for name in (*others, *stated[1:]) if plain(name) == "task"), None)
    counters = like(_STEP, _TIME)
    if episode is None and not counters:
        counters = like(_ROW_LABEL)
    scopes = like(_TASK, _EPISODE)
    sessions = stated[1:] + like(_SESSION)
    return Markers(episode, task, sessions, scopes, counters, like(_FIRST), like(_LAST), like(_OVER))


def _usual_episode_column(place: Place, request: Request, names: Sequence[str]) -> str | None:
    possible = [name for name in names if _EPISODE.fullmatch(plain(name))]
    likely = [name for name in possible if plain(name).startswith("ep")]
    found = likely or possible
    if not found or request.cut_at == "files":
        return None
    if len(found) == 1:
        return found[0]
    if "episode_index" in found:
        return "episode_index"
    if len(set(found)) == 1:
        raise ValueError(f"{place} has several columns named {found[0]!r}")
    raise InputError(
        f"{place}: which column numbers the episodes? Pass ", EPISODE_COLUMN, f" with one of {listed(found)}"
    )


def as_patterns(column: str | Sequence[str] | None) -> Sequence[str]:
    """Return the names or patterns in an argument that takes one, several or none."""
    if column is None:
        return []
    return [column] if isinstance(column, str) else column


def fits(name: str, pattern: str) -> bool:
    """Tell whether a column has this name or fits this pattern, in any letter case."""
    return plain(name) == plain(pattern) or fnmatchcase(plain(name), plain(pattern))


def action_columns(
    place: Place, column: str | Sequence[str] | None, names: Sequence[str], scalars: Set[str] = frozenset()
) -> list[str]:
    """Choose the action columns among `names`. `scalars` are those that hold one number for each step."""
    if column is None:
        chosen = _obvious_actions(names, scalars)
    else:
        chosen = [name for pattern in as_patterns(column) for name in _matching(place, pattern, names)]
    if not names:
        raise ValueError(f"{place} holds no columns of numbers")
    if not chosen:
        raise InputError(
            f"{place}: which columns are the actions? Pass ",
            COLUMN,
            f" with a name, list or pattern among {listed(names)}",
        )
    n_uses = Counter(names)
    repeated = [name for name in chosen if n_uses[name] > 1]
    if repeated:
        raise ValueError(f"{place} has several columns named {repeated[0]!r}")
    return list(dict.fromkeys(chosen))


def _matching(place: Place, pattern: str, names: Sequence[str]) -> list[str]:
    """Return the column of this very name, or else those that fit it as a pattern, less bookkeeping."""
    is_a_name = plain(pattern) in map(plain, names)
    usable = [] if is_a_name else [name for name in names if fits(name, pattern) and not is_bookkeeping(name)]
    return usable or [find_column(place, pattern, names)]


def _obvious_actions(names: Sequence[str], scalars: Set[str]) -> list[str]:
    """Return one column, or several that each hold one number a step. Return none if the names do not settle it."""
    usable = [name for name in names if not is_bookkeeping(name)]
    if len(usable) == 1:
        return usable
    chosen = (
        [name for name in usable if plain(name) in ACTION_NAMES]
        or [name for name in usable if says_action(name)]
        or [name for name in usable if name not in scalars and plain(name).rpartition("/")[2] in ACTION_NAMES]
        or [name for name in usable if name in scalars]
    )
    if len(chosen) == 1 and _OF_AN_ACTION.fullmatch(plain(chosen[0])) and len(scalars & set(usable)) > 1:
        return []
    return chosen if len(chosen) == 1 or all(name in scalars for name in chosen) else []
