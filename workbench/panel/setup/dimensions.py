"""What is chosen for a recording's dimensions. Each choice is stored under the recording and the dimension's name."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from workbench.actions.checks import per_dimension
from workbench.actions.episodes import Episodes
from workbench.actions.robot.declaring import as_declared
from workbench.options import KINDS, MAX_ERROR, ORDER, Option
from workbench.options.syntax import NUMBER
from workbench.panel.fields import Menu, Text, Tick, Typed
from workbench.support.messages import Setting

PER_DIMENSION = {MAX_ERROR: "Bound", ORDER: "Order"}
"""The settings that take a number for each dimension, with their headings."""

_UNNAMED = re.compile(r"d(\d+)")
_DIGITS = 3  # the digits of a threshold, counted from the gap between the two states
_KINDS = {
    "value": "value",
    "angles": "angle",
    "deltas": "delta",
    "binary": "binary",
    **{axis: f"quaternion {axis}" for axis in "xyzw"},
    "rotvec": "rotation vector",
}


@dataclass(frozen=True)
class Dimensions:
    """The fields of one recording's table, and what was typed into them."""

    scope: str  # what the keys of that recording's fields begin with
    columns: tuple[str, ...]  # the columns that are read
    typed: Typed

    def use(self, name: str) -> Tick:
        return Tick(f"Use {name}", "yes", self._key("use", name))

    def kind(self, name: str) -> Menu:
        return Menu(f"Kind of {name}", name=self._key("kind", name), choices=_KINDS)

    def number(self, option: Option, name: str, hint: str = "") -> Text:
        return Text(f"{PER_DIMENSION[option]} of {name}", name=self._key(option.name, name), hint=hint)

    def threshold(self, name: str, hint: str = "") -> Text:
        return Text(f"Threshold of {name}", name=self._key("threshold", name), hint=hint)

    def used(self, names: Sequence[str]) -> list[str]:
        used = [name for name in names if self.use(name).read(self.typed)]
        if not used:
            raise ValueError("No dimension is used. Tick at least one.")
        return used

    def kinds(self, episodes: Episodes) -> dict[str, Any]:
        """Return the keywords that declare the kinds of these dimensions."""
        marked: dict[str, list[str]] = {kind: [] for kind in _KINDS}
        for name in episodes.names:
            marked[self.kind(name).read(self.typed)].append(name)
        ranges = ranges_of(episodes)
        thresholds = {name: self._number(self.threshold(name), midpoint(*ranges[name])) for name in marked["binary"]}
        rotations = _rotations(marked, episodes.names)
        kinds = {"angles": marked["angles"], "rotations": rotations, "deltas": marked["deltas"], "binary": thresholds}
        return {name: value for name, value in kinds.items() if value}

    def numbers(self, episodes: Episodes, settings: Mapping[str, Any]) -> dict[str, list[float | None]]:
        """Return the settings in which any dimension has a number of its own. The others keep that of `settings`."""
        lists = {}
        for option in PER_DIMENSION:
            common = per_dimension(Setting(option.name), settings.get(option.name), len(episodes.names))
            own = [
                self._number(self.number(option, name), each) for name, each in zip(episodes.names, common, strict=True)
            ]
            if own != common:
                lists[option.name] = own
        return lists

    def taking(self, recording: Episodes, keywords: Mapping[str, Any]) -> tuple[dict[str, str], dict[str, Any]]:
        """Return what the table's fields hold once they say what some `positional` keywords do.

        Rotations that the table would group in another way stay a keyword. That is returned too, with names.
        """
        episodes = recording.with_dimensions(self.used(recording.names))
        names = episodes.names
        kinds = {option.name: keywords[option.name] for option in KINDS if option.name in keywords}
        robot = as_declared(np.concatenate(episodes), names, **kinds)
        marks = {angle.dim: "angles" for angle in robot.angles} | dict.fromkeys(robot.deltas, "deltas")
        marks |= {switch.dim: "binary" for switch in robot.switches}
        typed = {self.kind(names[dim]).key: mark for dim, mark in marks.items()}
        typed |= {self.threshold(names[switch.dim]).key: str(switch.threshold) for switch in robot.switches}
        for option in (each for each in PER_DIMENSION if each.name in keywords):
            numbers = per_dimension(Setting(option.name), keywords[option.name], len(names))
            for name, number in zip(names, numbers, strict=True):
                typed[self.number(option, name).key] = "" if number is None else str(number)

        rotations = {tuple(names[dim] for dim in dims): form for dims, form in robot.rotations}
        parts = {}
        for own, form in rotations.items():
            axes = [form] * 3 if form == "rotvec" else form.removeprefix("quat_")
            parts |= {self.kind(name).key: axis for name, axis in zip(own, axes, strict=True)}
        if replace(self, typed=parts).kinds(episodes).get("rotations", {}) == rotations:
            return typed | parts, {}
        return typed, {"rotations": rotations}

    def _key(self, choice: str, name: str) -> str:
        """Store a choice under the name that the reader gives a dimension when it reads several columns."""
        if len(self.columns) == 1 and not name.startswith(column := self.columns[0]):
            name = f"{column}[{unnamed[1]}]" if (unnamed := _UNNAMED.fullmatch(name)) else f"{column}.{name}"
        return f"{self.scope}{choice} of {name}"

    def _number(self, field: Text, default: float | None) -> float | None:
        typed = field.read(self.typed).strip()
        return NUMBER.parse(Setting(field.key, in_python=f"“{field.label}”"), typed) if typed else default


def positional(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keywords that say something of single dimensions, which they may name by position."""
    found = {option.name: keywords[option.name] for option in KINDS if keywords.get(option.name)}
    return found | {each.name: keywords[each.name] for each in PER_DIMENSION if np.ndim(keywords.get(each.name))}


def ranges_of(episodes: Episodes) -> dict[str, tuple[float, float]]:
    """Return the lowest and the highest value of each dimension, by its name."""
    lows = np.min([episode.min(axis=0) for episode in episodes], axis=0).tolist()
    highs = np.max([episode.max(axis=0) for episode in episodes], axis=0).tolist()
    return dict(zip(episodes.names, zip(lows, highs, strict=True), strict=True))


def midpoint(low: float, high: float) -> float:
    return round((low + high) / 2, _DIGITS - int(np.ceil(np.log10(high - low)))) if high > low else low


def _rotations(marked: Mapping[str, list[str]], names: list[str]) -> dict[tuple[str, ...], str]:
    """Group the parts of rotations: the first x with the first y, z and w, and those of vectors in threes."""
    parts = [marked[axis] for axis in "xyzw"]
    if len(set(map(len, parts))) > 1:
        counts = ", ".join(f"{len(own)} as {axis}" for axis, own in zip("xyzw", parts, strict=True))
        raise ValueError(f"A quaternion has an x, a y, a z and a w, but of the dimensions in use there are {counts}.")
    vectors = marked["rotvec"]
    if len(vectors) % 3:
        raise ValueError(f"A rotation vector has three dimensions, but those in use are {', '.join(vectors)}.")
    rotations = {tuple(vectors[at : at + 3]): "rotvec" for at in range(0, len(vectors), 3)}
    for x, y, z, w in zip(*parts, strict=True):
        is_w_first = names.index(w) < names.index(x)
        rotations |= {(w, x, y, z): "quat_wxyz"} if is_w_first else {(x, y, z, w): "quat_xyzw"}
    return rotations
