"""The table of a recording's dimensions, with a row for each: its name, its range, its use, its kind and its bound."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from workbench.actions.checks import asked_bounds
from workbench.actions.episodes import Episodes
from workbench.actions.recordings.columns import fits
from workbench.actions.robot.declaring import declare
from workbench.actions.robot.undeclared import warn_of_undeclared
from workbench.analysis.inputs import has_episodes
from workbench.analysis.usage import remembered
from workbench.options import COLUMN, MAX_ERROR, ORDER
from workbench.panel.drawing import Part, slow
from workbench.panel.elements import button, note, row, tag, text, warning
from workbench.panel.fields import Text, Tick
from workbench.panel.script import Script
from workbench.panel.setup.answers import SetUp
from workbench.panel.setup.dimensions import Dimensions, midpoint, ranges_of
from workbench.panel.setup.keywords import Keywords
from workbench.panel.setup.source import read_files
from workbench.panel.state import State
from workbench.panel.wording import in_labels
from workbench.support.messages import collecting_warnings

_PATTERN = Text("Pattern", hint="joint*_cmd")


def tick_matching(state: State, keys: dict[str, str], pattern: str | None) -> None:
    """Tick those of some ticks, given by their labels, that fit a pattern or else the typed one. Untick the rest."""
    patterns = (state[_PATTERN] if pattern is None else pattern).replace(",", " ").split()
    widened = [each if set(each) & set("*?") else f"*{each}*" for each in patterns]
    state.fields |= {key: "yes" if any(fits(label, each) for each in widened) else "no" for label, key in keys.items()}


def contents(state: State, setup: SetUp) -> Iterable[str | Part]:
    """Draw the choice of columns and the table. Where each column is one dimension, the table chooses them."""
    source, dimensions = setup.source, setup.source.dimensions
    are_dimensions = bool(source.ticks) and all(source.found.columns[name].width == 1 for name in source.ticks)
    if source.ticks and not are_dimensions:
        yield tag("div", note(COLUMN.label) + "".join(map(str, source.ticks.values())), class_="wb-ticks")
    if len(dimensions.columns) > 1 and not are_dimensions and COLUMN.name not in source.pasted:
        yield note("They are read in the file's order. For another, untick them and type column=[...] as Python.")
    asked = Tick("Read it now, to list its dimensions", name=f"is read: {source.location}")
    is_large = source.has_files and not source.found.is_small
    yield str(asked) if is_large else ""

    episodes, remarks = (None, "") if is_large and not state[asked] else _recording(state, setup)
    yield remarks
    ranges = remembered("ranges", episodes, episodes, lambda: ranges_of(episodes)) if episodes else {}
    if are_dimensions:  # The columns that are not in use have ranges too, if they can be read.
        names = dict(zip(dimensions.columns, ranges, strict=False))
        rows = [(column, tick, names.get(column)) for column, tick in source.ticks.items()]
        if not is_large:
            ranges = state.remember(_ranges, source.location, source.pasted | {COLUMN.name: [*source.ticks]}) | ranges
    else:
        rows = [(name, dimensions.use(name), name) for name in ranges]
    if rows:
        yield _table(setup, rows, ranges)
    if episodes and setup.has_kinds:
        yield slow(_doubts, episodes, dimensions, setup[setup.fields[MAX_ERROR]].strip(), setup.labels)


def _recording(state: State, setup: SetUp) -> tuple[Episodes | None, str]:
    """Read the recording, and say what it has or why it cannot be read."""
    source = setup.source
    try:
        if source.has_files:
            corpus, notices = state.remember(_read, source.location, source.reading())
        else:
            corpus, notices = source.read(Script()), []
    except (ValueError, OSError, ImportError) as error:
        return None, warning(in_labels(error, **setup.labels))
    if not has_episodes(corpus):
        return None, note("Each robot has its own dimensions. Give their kinds by robot, as Python.")
    amounts = repr(corpus)[1:-1].removeprefix("Episodes: ").partition(", of ")[0]
    return corpus, note(f"It has {amounts}.") + "".join(warning(in_labels(each, **setup.labels)) for each in notices)


def _read(location: str, reading: Keywords) -> tuple[Episodes, list[Any]]:
    with collecting_warnings() as notices:
        return read_files(Script(), location, "actions", reading), notices


def _ranges(location: str, reading: Keywords) -> dict[str, tuple[float, float]]:
    try:
        return ranges_of(_read(location, reading)[0])
    except (ValueError, OSError):
        return {}


def _table(setup: SetUp, rows: list[tuple[str, Tick, str | None]], ranges: Mapping[str, tuple[float, float]]) -> str:
    """Draw the rows, each of which is a label, a tick, and the dimension's name if it is read."""
    dimensions = setup.source.dimensions
    has_orders = any(name and setup[dimensions.number(ORDER, name)] for _, _, name in rows)
    choices = ["Kind", "Error bound", *(["Order"] if has_orders else [])] if setup.has_kinds else []
    headings = ["Use", "", "Dimension", "Range", *choices]
    lines = ["".join(tag("th", heading) for heading in headings)]
    used = [label for label, use, _ in rows if setup[use]]
    for label, use, name in rows:
        span = ranges.get(name or label)
        cells = [
            use.control(),
            str(used.index(label)) if setup[use] else "",
            text(label),
            "{:.4g} to {:.4g}".format(*span) if span else "–",
        ]
        if setup.has_kinds and setup[use] and name and span:
            kind = dimensions.kind(name)
            threshold = dimensions.threshold(name, f"on from {midpoint(*span):g}")
            bound = dimensions.number(MAX_ERROR, name, setup[setup.fields[MAX_ERROR]] or "0.5% of range")
            cells += [kind.control() + (threshold.control() if setup[kind] == "binary" else ""), bound.control()]
            cells += [dimensions.number(ORDER, name).control()] if has_orders else []
        lines.append("".join(tag("td", cell) for cell in cells + [""] * (len(headings) - len(cells))))
    table = tag("table", "".join(tag("tr", line) for line in lines), class_="wb-table", aria_label="Dimensions")
    keys = {label: use.key for label, use, _ in rows}
    listed = f": {', '.join(used)}" if 0 < len(used) < len(rows) else ""
    choosing = row(
        note(f"{len(used)} of {len(rows)} dimensions in use{listed}"),
        button("All", tick_matching, keys, "*", style="wb-small"),
        button("None", tick_matching, keys, "", style="wb-small"),
        _PATTERN.control(),
        button("Only these", tick_matching, keys, None, style="wb-small"),
        middle=True,
    )
    return tag("div", choosing + tag("div", table, class_="wb-rows"), class_="wb-dimensions")


def _doubts(episodes: Episodes, dimensions: Dimensions, common_bound: str, labels: Mapping[str, str]) -> str:
    """Say what training would make of these kinds: which the recording contradicts, and which it seems to lack."""
    try:
        used = episodes.with_dimensions(dimensions.used(episodes.names))
        settings = {MAX_ERROR.name: MAX_ERROR.parse(common_bound) if common_bound else None}
        bounds = asked_bounds((settings | dimensions.numbers(used, settings))[MAX_ERROR.name], used.names)
        values = np.concatenate(used)
        kinds: Any = dimensions.kinds(used)
        with collecting_warnings() as doubts:
            warn_of_undeclared(declare(values, used.names, kinds, bounds), used, values)
    except ValueError as error:
        return warning(in_labels(error, **labels))
    return "".join(warning(f"{in_labels(doubt, **labels)} Or choose the kinds in the table.") for doubt in doubts)
