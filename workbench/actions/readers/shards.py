"""Joining the episodes of a table that was cut into several files without regard for them."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from workbench.actions.readers.recording import Count, Piece, Recording, Request
from workbench.support.arrays import Array

_MAX_GAP = 1.9  # in usual steps, since clocks jitter

_Key = tuple[tuple[str, ...], str | None]
"""A session and an episode's number in it."""


class Episode(NamedTuple):
    actions: Array  # [steps, dimensions]
    origin: str  # the file that it starts in
    task: str | None


class _Found(NamedTuple):
    """An episode as one file has it."""

    episode: Episode
    piece: Piece | None

    @property
    def key(self) -> _Key | None:
        return self.piece and (self.piece.session, self.piece.number)

    def steps(self) -> Array | None:
        """Return the value of the step counter for each row."""
        if self.piece is None or self.piece.steps is None:
            return None
        if self.piece.uneven_steps is not None:
            return self.piece.uneven_steps
        return self.piece.steps.first + np.arange(len(self.episode.actions))


class _Table(NamedTuple):
    """What all the files show together."""

    has_several_in_a_file: bool  # so the columns part episodes, and the files alone do not
    is_one_numbering: bool


def whole_episodes(recordings: Mapping[str, Recording], request: Request) -> list[Episode]:
    """Return the episodes of all files, which `recordings` has by name and in order."""
    found = []
    for origin, recording in recordings.items():
        for at, actions in enumerate(recording.episodes):
            episode = Episode(actions, origin, recording.tasks[at] if recording.tasks else None)
            found.append(_Found(episode, recording.pieces[at] if recording.pieces else None))
    if not request.may_be_sharded or len({each.episode.actions.shape[1] for each in found}) > 1:
        return [each.episode for each in found]
    return [_joined(chain) for chain in _chains(found, request)]


def _chains(found: list[_Found], request: Request) -> list[list[_Found]]:
    """Return the pieces of each episode."""
    by_key: dict[_Key, list[_Found]] = defaultdict(list)
    for each in found:
        if each.key:
            by_key[each.key].append(each)
    counted = {key for key, pieces in by_key.items() if key[1] is not None and _steps_fit_together(pieces)}
    tabled = [each for each in found if each.piece]
    table = _Table(len(tabled) > len({each.episode.origin for each in tabled}), _is_one_numbering(tabled))

    chains: list[list[_Found]] = []
    latest: dict[_Key | None, list[_Found]] = {}
    for each in found:
        chain = latest.get(each.key)
        if chain and (each.key in counted or _goes_on(chain[-1], each, request, table)):
            chain.append(each)
        else:
            latest[each.key] = [each]
            chains.append(latest[each.key])
    return chains


def _steps_fit_together(pieces: list[_Found]) -> bool:
    """Whether their step counters, taken together, count on without a gap or a repeat."""
    if len(pieces) < 2 or len({each.episode.origin for each in pieces}) < len(pieces):
        return False
    steps = _all_steps(pieces)
    return steps is not None and bool((np.diff(np.sort(steps)) == 1).all())


def _all_steps(pieces: list[_Found]) -> Array | None:
    counters = [steps for each in pieces if (steps := each.steps()) is not None]
    return np.concatenate(counters) if len(counters) == len(pieces) else None


def _is_one_numbering(found: list[_Found]) -> bool:
    """Whether the numbers run on from file to file: they change, and none comes back after another."""
    numbers: dict[tuple[str, ...], list[str | None]] = defaultdict(list)  # by session, without repeats in a row
    for session, number in (each.key for each in found if each.key):
        if numbers[session][-1:] != [number]:
            numbers[session].append(number)
    changes = any(len(own) > 1 for own in numbers.values())
    return changes and all(len(own) == len(set(own)) for own in numbers.values())


def _goes_on(earlier: _Found, later: _Found, request: Request, table: _Table) -> bool:
    """Whether `later` continues `earlier`, which has the same session and number. Raises if the files do not say."""
    before, after = earlier.piece, later.piece
    if not before or not after or earlier.episode.origin == later.episode.origin:
        return False
    step_gap = _gap(before.steps, after.steps)
    gap = _gap(before.times, after.times) if step_gap is None else step_gap
    starts_again = gap is not None and gap <= 0
    if starts_again or before.is_flagged_last or after.is_flagged_first:
        return False

    counts_on = gap is not None and gap <= _MAX_GAP
    marks_episodes = after.number is not None or table.has_several_in_a_file
    is_stated = request.cut_at == "columns" or (table.is_one_numbering and bool(request.episode_columns))
    if is_stated or (counts_on and marks_episodes):
        return True

    has_flags = before.is_flagged_last is not None or after.is_flagged_last is not None
    if table.is_one_numbering:
        sign = f"both have rows of episode {after.number!r:.50}"
    elif counts_on and step_gap is not None:
        sign = "count their steps on from one to the other"
    elif gap is None and has_flags and table.has_several_in_a_file:
        sign = "have no flag between them that ends an episode"
    else:
        return False
    naming = "name its column as episode_column=, or " if table.is_one_numbering else ""
    raise ValueError(
        f"{earlier.episode.origin} and {later.episode.origin} {sign}. If an episode goes on from one file to the next, "
        f"{naming}pass cut_at='columns'; if each file has episodes of its own, cut_at='breaks'"
    )


def _gap(before: Count | None, after: Count | None) -> float | None:
    """Return how far a counter moves from one piece to the next, in its usual steps."""
    if before is None or after is None:
        return None
    gap = after.first - before.last
    usual_step = before.usual_step or after.usual_step
    if usual_step is None:
        return gap if gap <= 0 else None
    return gap / usual_step


def _joined(chain: list[_Found]) -> Episode:
    if len(chain) == 1:
        return chain[0].episode
    actions = np.concatenate([each.episode.actions for each in chain])
    steps = _all_steps(chain)
    if steps is not None:
        actions = actions[np.argsort(steps, kind="stable")]
    return chain[0].episode._replace(actions=actions)
