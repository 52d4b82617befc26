"""Joining several recordings: matching their dimensions by name, and mending episodes that shards cut through."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from itertools import groupby

import numpy as np

from workbench.actions.recordings.recording import EPISODE_COLUMN, Count, Episode, Recording, Request
from workbench.files.column_names import listed
from workbench.support.arrays import Array
from workbench.support.messages import InputError, Setting, warn

_MAX_GAP = 1.9  # Clocks jitter, so a gap of up to this many usual steps is no break.

_Key = tuple[tuple[str, ...] | None, str | None]
"""A session, and an episode's number in it."""


def aligned(recordings: Mapping[str, Recording], request: Request) -> dict[str, Recording]:
    """Put the dimensions of recordings, which are given by place, in the order of the first that names them.

    If the caller gives names, those that cannot be matched by name are matched by position.
    """
    _warn_of_robots(recordings)
    matched = dict(recordings)
    first, names = next(((place, own.names) for place, own in recordings.items() if own.names), ("", []))
    unnamed = []
    for place, recording in recordings.items():
        if not names or not recording.episodes or recording.episodes[0].actions.shape[1] != len(names):
            continue  # `Episodes` refuses another width, and names the episode.
        episodes = _in_order_of(names, recording)
        if episodes is not None:
            matched[place] = recording._replace(episodes=episodes, names=names)
        elif not recording.names:
            unnamed.append(place)
        elif request.names is None:
            raise ValueError(
                f"{first} and {place} name their dimensions differently: {listed(names)} and "
                f"{listed(recording.names)}; load them apart, or match them by position with load_actions(..., names=)"
            )
    if unnamed and request.names is None:
        raise ValueError(
            f"the dimensions have no names in {listed(unnamed)}, so they cannot be matched with those of {first}. "
            f"If they are in the same order, pass load_actions(..., names={names!r:.600}); if not, load them apart"
        )
    return matched


def _in_order_of(names: list[str], recording: Recording) -> list[Episode] | None:
    """Return the episodes with their dimensions in this order, or None if the recording has other names."""
    wanted = [name.casefold() for name in names]
    own = [name.casefold() for name in recording.names or []]
    if wanted == own:
        return recording.episodes
    has_repeats = len(set(own)) < len(own)
    if has_repeats or sorted(wanted) != sorted(own):
        return None
    order = [own.index(name) for name in wanted]
    return [replace(episode, actions=episode.actions[:, order]) for episode in recording.episodes]


def _warn_of_robots(recordings: Mapping[str, Recording]) -> None:
    places: dict[str, str] = {}
    for place, recording in recordings.items():
        if recording.robot:
            places.setdefault(recording.robot.casefold(), place)
    if len(places) > 1:
        robots = ", ".join(f"{recordings[place].robot!r:.50} in {place}" for place in places.values())
        warn(
            f"the recordings are of different robots ({robots}); load them apart unless their dimensions mean the same"
        )


def whole_episodes(recordings: Mapping[str, Recording], request: Request) -> list[Episode]:
    """Return the episodes of all files, which are given by name and in order, each with all its pieces joined."""
    pieces = []
    for name, recording in recordings.items():
        for piece in recording.episodes:
            piece.origin = name
            pieces.append(piece)
    if not request.may_be_sharded or len({piece.actions.shape[1] for piece in pieces}) > 1:
        return pieces
    shards = _Shards([piece for piece in pieces if piece.session is not None], request)
    chains: list[list[Episode]] = []
    latest: dict[_Key, list[Episode]] = {}
    for piece in pieces:
        chain = latest.get(_key(piece))
        if not chain or not shards.goes_on(chain[-1], piece):
            chain = latest[_key(piece)] = []
            chains.append(chain)
        chain.append(piece)
    return list(map(_joined, chains))


class _Shards:
    """What the files that may be shards of one table show when they are taken together."""

    def __init__(self, pieces: list[Episode], request: Request) -> None:
        self.request = request
        self.has_several_in_a_file = len(pieces) > len({piece.origin for piece in pieces})
        self.is_one_numbering = _is_one_numbering(pieces)
        by_key = defaultdict(list)
        for piece in pieces:
            if piece.number is not None:
                by_key[_key(piece)].append(piece)
        self.counted = {key for key, own in by_key.items() if _steps_fit_together(own)}

    def goes_on(self, before: Episode, after: Episode) -> bool:
        """Tell whether a piece continues the last one with its session and number. Refuse files that do not say."""
        if _key(after) in self.counted:
            return True
        if after.session is None or before.origin == after.origin:
            return False
        step_gap = _gap(before.steps, after.steps)
        gap = _gap(before.times, after.times) if step_gap is None else step_gap
        starts_again = gap is not None and gap <= 0
        if starts_again or before.is_flagged_last or after.is_flagged_first:
            return False

        counts_on = gap is not None and gap <= _MAX_GAP
        marks_episodes = after.number is not None or self.has_several_in_a_file
        is_stated = self.request.cut_at == "columns" or (self.is_one_numbering and bool(self.request.episode_columns))
        if is_stated or (counts_on and marks_episodes):
            return True

        has_flags = before.is_flagged_last is not None or after.is_flagged_last is not None
        if self.is_one_numbering:
            sign = f"both have rows of episode {after.number!r:.50}"
        elif counts_on and step_gap is not None:
            sign = "count their steps on from one to the other"
        elif gap is None and has_flags and self.has_several_in_a_file:
            sign = "have no flag between them that ends an episode"
        else:
            return False
        raise InputError(
            f"{before.origin} and {after.origin} {sign}. If an episode goes on from one file to the next, ",
            *(("name its column as ", EPISODE_COLUMN, ", or ") if self.is_one_numbering else ()),
            "pass ",
            Setting("cut_at", "columns"),
            "; if each file has episodes of its own, ",
            Setting("cut_at", "breaks"),
        )


def _key(piece: Episode) -> _Key:
    return piece.session, piece.number


def _is_one_numbering(pieces: list[Episode]) -> bool:
    """Tell whether the numbers run on from file to file: they change, and none comes back after another."""
    by_session = defaultdict(list)
    for piece in pieces:
        by_session[piece.session].append(piece.number)
    runs = [[number for number, _ in groupby(numbers)] for numbers in by_session.values()]
    return any(len(own) > 1 for own in runs) and all(len(own) == len(set(own)) for own in runs)


def _steps_fit_together(pieces: list[Episode]) -> bool:
    """Tell whether pieces lie in different files, and their step counters together have no gap and no repeat."""
    if len(pieces) < 2 or len({piece.origin for piece in pieces}) < len(pieces):
        return False
    steps = _all_steps(pieces)
    return steps is not None and bool((np.diff(np.sort(steps)) == 1).all())


def _all_steps(pieces: list[Episode]) -> Array | None:
    """Return the value of the step counter in each row of some pieces, or None if one of them has no counter."""
    steps = []
    for piece in pieces:
        if piece.steps is None:
            return None
        uneven = piece.steps.uneven
        steps.append(piece.steps.first + np.arange(len(piece.actions)) if uneven is None else uneven)
    return np.concatenate(steps)


def _gap(before: Count | None, after: Count | None) -> float | None:
    """Return how far a counter moves from one piece to the next, in its usual steps."""
    if before is None or after is None:
        return None
    gap = after.first - before.last
    usual_step = before.usual_step or after.usual_step
    if usual_step is None:
        return gap if gap <= 0 else None
    return gap / usual_step


def _joined(pieces: list[Episode]) -> Episode:
    if len(pieces) == 1:
        return pieces[0]
    actions = np.concatenate([piece.actions for piece in pieces])
    steps = _all_steps(pieces)
    if steps is not None:
        actions = actions[np.argsort(steps, kind="stable")]
    return Episode(actions, pieces[0].task, pieces[0].origin)
