"""The table of a recording's dimensions, with a row for each: its name, its range, its use, its kind and its bound."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from workbench import options
from workbench.actions.checks import asked_bounds
from workbench.actions.episodes import Episodes
from workbench.actions.recordings.columns import fits
from workbench.actions.robot.declaring import declare
from workbench.actions.robot.undeclared import warn_of_undeclared
from workbench.analysis.inputs import has_episodes
from workbench.panel.drawing import Part, slow
from workbench.panel.elements import button, note, row, tag, text, warning
from workbench.panel.fields import Text, Tick
from workbench.panel.script import Script
from workbench.panel.setup.answers import Keywords, SetUp
from workbench.panel.setup.dimensions import Dimensions, midpoint, range_of
from workbench.panel.setup.starting import read_as_it_is
from workbench.panel.state import Cell, State
from workbench.panel.wording import in_labels
from workbench.support.messages import collecting_warnings

_PATTERN = Text("Pattern", hint="joint*_cmd", width=150)


class _Reading(NamedTuple):
    episodes: Episodes | None
    remarks: str  # HTML


class _Row(NamedTuple):
    label: str
    use: Tick
    name: str | None  # the dimension's name, while it is read


def tick_matching(state: State, keys: dict[str, str], pattern: str | None) -> None:
    """Tick those of some ticks, given by their labels, that fit a pattern or else the typed one. Untick the rest."""
    patterns = (state[_PATTERN] if pattern is None else pattern).replace(",", " ").split()
    widened = [each if set(each) & set("*?") else f"*{each}*" for each in patterns]
    state.fields |= {key: "yes" if any(fits(label, each) for each in widened) else "no" for label, key in keys.items()}


def contents(state: State, setup: SetUp) -> Iterable[str | Part]:
    """Draw the choice of columns and the table. Where each column is one dimension, the table chooses them."""
    ticks = setup.column_ticks
    are_dimensions = bool(ticks) and all(setup.found.columns[name].width == 1 for name in ticks)
    if ticks and not are_dimensions:
        yield tag("div", note("Columns") + "".join(map(str, ticks.values())), class_="wb-ticks")
    if setup.has_files and not setup.found.is_small:
        asked = Tick("Read it now, to list its dimensions", name=f"is read: {setup.location}")
        yield str(asked)
        if not state[asked]:
            return
    try:
        episodes, remarks = state.remember(_read, setup.source, setup.location, setup.reading(), state.cell)
    except ValueError as error:
        episodes, remarks = None, warning(in_labels(error))
    yield remarks

    dimensions = setup.dimensions
    ranged = episodes
    if are_dimensions:
        names = dict(zip(dimensions.columns, episodes.names if episodes else (), strict=False))
        rows = [_Row(column, tick, names.get(column)) for column, tick in ticks.items()]
        ranged = state.remember(_read_every_column, setup.source, setup.location, _every(setup), state.cell).episodes
    else:
        rows = [_Row(name, dimensions.use(name), name) for name in (episodes.names if episodes else ())]
    if rows:
        yield _table(setup, rows, episodes, ranged)
    if episodes and setup.has_kinds:
        yield slow(_doubts, episodes, dimensions, setup.common_bound)


def _read(source: str, location: str, reading: Keywords, cell: Cell) -> _Reading:
    try:
        with collecting_warnings() as notices:
            corpus = read_as_it_is(Script(), source, location, "actions", reading, cell)
    except (ValueError, OSError, ImportError) as error:
        return _Reading(None, warning(in_labels(error)))
    if not has_episodes(corpus):
        return _Reading(None, note("Each robot has its own dimensions. Give their kinds by robot, as Python."))
    amounts = repr(corpus)[1:-1].removeprefix("Episodes: ").partition(", of ")[0]
    return _Reading(corpus, note(f"It has {amounts}.") + "".join(warning(in_labels(each)) for each in notices))


def _read_every_column(source: str, location: str, reading: Keywords, cell: Cell) -> _Reading:
    """This is `_read` under another name, so that each has its latest result remembered."""
    return _read(source, location, reading, cell)


def _every(setup: SetUp) -> Keywords:
    """Return the keywords that read every column that is offered, for the ranges of those that are not in use."""
    return setup.stated_reading | {options.COLUMN.name: list(setup.column_ticks)}


def _table(setup: SetUp, rows: Sequence[_Row], episodes: Episodes | None, ranged: Episodes | None) -> str:
    dimensions = setup.dimensions
    headings = ["Use", "", "Dimension", "Range", *(["Kind", "Error bound"] if setup.has_kinds else [])]
    lines = ["".join(tag("th", heading) for heading in headings)]
    n_used = 0
    for label, use, name in rows:
        is_used = setup[use] and name is not None
        span = _range(episodes, name) or _range(ranged, label)
        cells = [
            use.control(),
            str(n_used) if is_used else "",
            text(label),
            "{:.4g} to {:.4g}".format(*span) if span else "–",
        ]
        if setup.has_kinds:
            cells += _choices(setup, dimensions, name, span) if is_used and name and span else ["", ""]
        lines.append("".join(tag("td", cell) for cell in cells))
        n_used += is_used
    table = tag("table", "".join(tag("tr", line) for line in lines), class_="wb-table", aria_label="Dimensions")
    keys = {each.label: each.use.key for each in rows}
    choosing = row(
        note(f"{n_used} of {len(rows)} dimensions in use"),
        button("All", tick_matching, keys, "*", style="wb-small"),
        button("None", tick_matching, keys, "", style="wb-small"),
        _PATTERN.control(),
        button("Only these", tick_matching, keys, None, style="wb-small"),
        middle=True,
    )
    return tag("div", choosing + tag("div", table, class_="wb-rows"), class_="wb-dimensions")


def _range(episodes: Episodes | None, name: str | None) -> tuple[float, float] | None:
    return range_of(episodes, name) if episodes and name is not None and name in episodes.names else None


def _choices(setup: SetUp, dimensions: Dimensions, name: str, span: tuple[float, float]) -> list[str]:
    kind = dimensions.kind(name)
    threshold = dimensions.threshold(name, f"on from {midpoint(*span):g}").control() if setup[kind] == "binary" else ""
    usual = options.MAX_ERROR.default if setup.common_bound is None else f"{setup.common_bound}"
    return [kind.control() + threshold, dimensions.bound(name, usual).control()]


def _doubts(episodes: Episodes, dimensions: Dimensions, common_bound: float | None) -> str:
    """Say what training would make of these kinds: which the recording contradicts, and which it seems to lack."""
    try:
        used = episodes.with_dimensions(dimensions.used(episodes.names))
        kinds = dimensions.keywords(used, common_bound)
        bounds = asked_bounds(kinds.pop(options.MAX_ERROR.name, common_bound), used.names)
        values = np.concatenate(used)
        with collecting_warnings() as doubts:
            warn_of_undeclared(declare(values, used.names, kinds, bounds), used, values)  # type: ignore[arg-type]
    except ValueError as error:
        return warning(in_labels(error))
    return "".join(warning(in_labels(doubt)) for doubt in doubts)
