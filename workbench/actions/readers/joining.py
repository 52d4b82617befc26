"""Several recordings as one, with their dimensions matched by name."""

from collections.abc import Mapping

from workbench.actions.readers.recording import Recording
from workbench.files.column_names import listed
from workbench.support.arrays import Array
from workbench.support.messages import warn


def aligned(recordings: Mapping[str, Recording], *, is_renamed: bool = False) -> dict[str, Recording]:
    """The recordings, by place, with their dimensions in the order of the first that names them.

    If the user gives names, `is_renamed`, those that cannot be matched by name are matched by position.
    """
    _warn_of_robots(recordings)
    first = next((place for place, recording in recordings.items() if recording.names), None)
    if first is None:
        return dict(recordings)
    names = recordings[first].names or []
    matched = dict(recordings)
    unnamed = []
    for place, recording in recordings.items():
        if not recording.episodes or recording.episodes[0].shape[1] != len(names):
            continue  # `Episodes` refuses another width, naming the episode
        episodes = _in_order_of(names, recording)
        if episodes is not None:
            matched[place] = recording._replace(episodes=episodes, names=names)
        elif not recording.names:
            unnamed.append(place)
        elif not is_renamed:
            raise ValueError(
                f"{first} and {place} name their dimensions differently: {listed(names)} and "
                f"{listed(recording.names)}; load them apart, or match them by position with load_actions(..., names=)"
            )
    if unnamed and not is_renamed:
        raise ValueError(
            f"the dimensions have no names in {listed(unnamed)}, so they cannot be matched with those of {first}. "
            f"If they are in the same order, pass load_actions(..., names={names!r:.600}); if not, load them apart"
        )
    return matched


def _in_order_of(names: list[str], recording: Recording) -> list[Array] | None:
    wanted = [name.casefold() for name in names]
    own = [name.casefold() for name in recording.names or []]
    if wanted == own:
        return recording.episodes
    has_repeats = len(set(own)) < len(own)
    if has_repeats or sorted(wanted) != sorted(own):
        return None
    order = [own.index(name) for name in wanted]
    return [episode[:, order] for episode in recording.episodes]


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
