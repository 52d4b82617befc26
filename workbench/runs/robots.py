"""Several robots as they are typed: each with a name, its files, and perhaps settings of its own."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import workbench
from workbench.option_text import parse_list, parse_option
from workbench.options import BINARY, KINDS, MAX_ERROR, QUANTIZING, READING
from workbench.support.checks import one_of

if TYPE_CHECKING:
    from workbench import Episodes, SharedTokenizer

_OWN_OPTIONS = {option.name.replace("_", "-"): option for option in (*READING["actions"], *QUANTIZING)}
_ASKED_FOR = re.compile(rf"\b({'|'.join(option.name for option in _OWN_OPTIONS.values())})=(?=[ ,.;]|$)")

ByRobot = dict[str, dict[str, Any]]


def robot_sources(entries: Iterable[str]) -> dict[str, list[str]]:
    """From entries such as `arm=so101/`. A name that comes again adds files."""
    sources: dict[str, list[str]] = {}
    for entry in entries:
        name, _, path = entry.partition("=")
        if not name or not path:
            raise ValueError(f"{entry!r:.60} names no robot; write each like arm=so101/")
        sources.setdefault(name, []).append(path)
    return sources


def own_settings(entries: Iterable[str], robots: Iterable[str]) -> ByRobot:
    """From entries such as `arm.max-error=0.5`. An option that is a list may come again."""
    typed: dict[str, dict[str, list[str]]] = {robot: {} for robot in robots}
    for entry in entries:
        key, _, text = entry.partition("=")
        robot, _, name = key.rpartition(".")
        if not robot or not text:
            raise ValueError(f"{entry!r:.60} is no robot's setting; write it like arm.max-error=0.5")
        one_of("the robot", robot, typed)
        name = one_of("a robot's setting", name.replace("_", "-"), _OWN_OPTIONS)
        typed[robot].setdefault(name, []).append(text)
    return {robot: _keywords(own) for robot, own in typed.items()}


def load_robots(sources: Mapping[str, list[str]], reading: Mapping[str, Any], own: ByRobot) -> dict[str, "Episodes"]:
    """A robot's own way of reading comes before the common one."""
    names = [option.name for option in READING["actions"]]
    for name in reading:
        one_of("a setting for reading recordings", name, names)
    recordings = {}
    for robot, paths in sources.items():
        keywords = {**reading, **{name: own[robot][name] for name in names if name in own[robot]}}
        with naming(robot):
            recordings[robot] = workbench.load_actions(paths[0] if len(paths) == 1 else paths, **keywords)
    return recordings


@contextmanager
def naming(robot: str) -> Iterator[None]:
    """An error says whose it is, and advises a setting for that robot alone."""
    try:
        yield
    except ValueError as error:
        advice = _ASKED_FOR.sub(lambda name: f"robot_setting='{robot}.{name[1]}=…'", str(error))
        raise ValueError(f"robot {robot!r}: {advice}") from None


def settings_by_robot(common: Mapping[str, Any], own: ByRobot) -> dict[str, Any]:
    """For `make_trainer`. A robot's own value comes before the common one."""
    settings = dict(common)
    for option in QUANTIZING:
        stated = {robot: values[option.name] for robot, values in own.items() if option.name in values}
        if stated:
            others = dict.fromkeys(own, common[option.name]) if option.name in common else {}
            settings[option.name] = others | stated
    return settings


def resampled(episodes: "Episodes", fps: float, settings: Mapping[str, Any]) -> "Episodes":
    """With the kinds of dimension that are among a trainer's settings."""
    return episodes.resampled(fps, **kinds_among(settings))


def kinds_among(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The bound is among them if there is a binary dimension, since it says how noisy that may be."""
    options = (*KINDS, MAX_ERROR) if settings.get(BINARY.name) else KINDS
    return {option.name: settings[option.name] for option in options if option.name in settings}


def robot_of(shared: "SharedTokenizer", episodes: "Episodes") -> str | None:
    """The first whose dimensions are named as these are, or else the only one that has as many."""
    names = {robot: list(shared.for_robot(robot).quantizer.names) for robot in shared.robots}
    as_wide = [robot for robot, own in names.items() if len(own) == len(episodes.names)]
    alike = [robot for robot in as_wide if sorted(names[robot]) == sorted(episodes.names)]
    if alike:
        return alike[0]
    return as_wide[0] if len(as_wide) == 1 else None


def _keywords(typed: Mapping[str, list[str]]) -> dict[str, Any]:
    keywords = {}
    for name, texts in typed.items():
        option = _OWN_OPTIONS[name]
        if len(texts) > 1 and not option.is_list:
            raise ValueError(f"{name} is given twice for one robot")
        keywords[option.name] = parse_list(option, texts) if len(texts) > 1 else parse_option(option, texts[0])
    return keywords
