"""The part of the Corpus form that says what a path holds, and offers its columns."""

import os
from collections.abc import Callable
from typing import Any

import ipywidgets as ui

from workbench import options
from workbench.actions.episodes import Episodes
from workbench.panel.elements import Html, note, row, show_if, ticks_html, warning
from workbench.panel.option_fields import OptionFields, join_names
from workbench.panel.setup.preview import Preview, preview
from workbench.panel.wording import in_labels
from workbench.parameters import stage_options
from workbench.support.messages import collecting_warnings

_NOTHING = Preview("")
_NOT_HERE = "For a LeRobot dataset on the hub, choose a scheme for actions and press Load."


class ReadingForm:
    """The fields for reading files. Ticks show their choice or else the reader's, and a click on one fills a field."""

    def __init__(self, on_change: Callable[[], object]) -> None:
        self.fields = OptionFields(stage_options("reading").values())
        self.about = Html()
        self.ticks = Html(self._on_tick)
        self.outcome = Html()
        self.found = _NOTHING
        self.episodes: Episodes | None = None  # the first recording, if it could be tried
        self._fields_row = row(*self.fields.widgets.values())
        self.widget = ui.VBox([self.about, self.ticks, self._fields_row, self.outcome], layout={"grid_gap": "6px"})
        self._domain = "text"
        self._looked_at: tuple[str, str, bool | None] = ("", "", None)
        self._tried: object = None
        self._ticked: dict[str, str] = {}  # by field, what a tick last wrote there
        for widget in self.fields.widgets.values():
            widget.observe(lambda _: on_change(), "value")

    def chosen(self) -> dict[str, Any]:
        """Return the reader's keywords. Commas part the names of action columns, unless one column is called so."""
        chosen = self.fields.chosen(options.READING[self._domain])
        typed = self.fields.widgets[options.COLUMN.name].value.strip()
        if typed and (self._domain == "text" or typed in self.found.columns):
            chosen[options.COLUMN.name] = typed
        if self._domain == "actions" and len(names := self._episode_columns()) == 1:
            chosen[options.EPISODE_COLUMN.name] = names[0]
        return chosen

    def look(self, location: str, *, afresh: bool = False) -> bool:
        """Look at a path, and return whether something new is found there."""
        stated = self.fields.chosen([options.HEADER, options.SUBFOLDER]) if self._domain == "actions" else {}
        if location and options.SUBFOLDER.name in stated:
            location = os.path.join(location, stated[options.SUBFOLDER.name])
        subject = (location, self._typed(options.ENCODING.name) or "utf-8", stated.get(options.HEADER.name))
        if subject == self._looked_at and not afresh:
            return False
        before = self.found
        self._looked_at = subject
        self.found = preview(*subject) if location else _NOTHING
        if self.found.first is not None:
            self._clear_foreign_ticks()
        return self.found != before

    def show(self, domain: str) -> None:
        self._domain = domain
        found = self.found
        self.fields.show_only(options.READING[domain])
        rate = f"{found.fps:g}, as it states" if found.fps else "optional"
        self.fields.widgets[options.FPS.name].placeholder = rate
        self.about.value = _about(found, domain, self._looked_at[0])
        self.ticks.value = "".join(self._ticks_html(name) for name in self._offers())
        show_if(self.ticks.value, self.ticks)

    def try_reading(self) -> None:
        """Say what Load would make of the first recording, or why it would refuse."""
        subject = (self.found, self._domain, [widget.value for widget in self.fields.widgets.values()])
        if subject == self._tried:
            return
        self.episodes = None
        self.outcome.value = self._trial() if self._domain == "actions" and self._domain in self.found.domains else ""
        self._tried = subject

    def _trial(self) -> str:
        try:
            with collecting_warnings() as notes:
                episodes = self.found.try_actions(**self.chosen())
        except (ValueError, OSError, ImportError) as error:
            return warning(in_labels(error))
        if episodes is None or self.found.first is None:
            return ""
        self.episodes = episodes
        contents = repr(episodes)[1:-1].removeprefix("Episodes: ")
        warnings = "".join(warning(in_labels(each)) for each in notes)
        return note(f"{self.found.first.name} has {contents}.") + warnings

    def _offers(self) -> dict[str, list[str]]:
        """Return, by field, the columns that may go there."""
        found = self.found
        if self._domain == "text":
            offers = {options.COLUMN.name: found.text_columns(), options.GROUP_BY.name: found.labels("text")}
        else:
            offers = {options.COLUMN.name: found.action_columns(), options.EPISODE_COLUMN.name: found.labels("actions")}
        taken = self._in_force(options.COLUMN.name)
        for name in offers.keys() - {options.COLUMN.name}:
            offers[name] = [each for each in offers[name] if each not in taken or self._domain == "actions"]
        return {name: columns for name, columns in offers.items() if columns}

    def _in_force(self, name: str) -> list[str]:
        if name == options.COLUMN.name:
            try:
                return self.found.chosen(self._domain, self.chosen().get(name), self._episode_columns())
            except ValueError:  # a field is half typed
                return []
        if name != options.EPISODE_COLUMN.name:
            return [each for each in [self._typed(name)] if each]
        return self._episode_columns() or [each for each in [self.found.episode_column()] if each]

    def _episode_columns(self) -> list[str]:
        """Return the episode columns. Commas part their names, unless one column is called so."""
        typed = self._typed(options.EPISODE_COLUMN.name)
        if typed in self.found.columns:
            return [typed] if typed else []
        names = self.fields.chosen([options.EPISODE_COLUMN]).get(options.EPISODE_COLUMN.name, [])
        return [names] if isinstance(names, str) else names

    def _typed(self, name: str) -> str:
        return str(self.fields.widgets[name].value).strip()

    def _ticks_html(self, name: str) -> str:
        in_force = self._in_force(name)
        ticks = []
        for column in self._offers()[name]:
            width = self.found.columns[column].width
            label = column if width in (1, None) else f"{column} ×{width}"
            ticks.append((label, f"{name} {column}"))
        marked = {f"{name} {column}" for column in in_force}
        return ticks_html(self.fields.widgets[name].description, ticks, marked)

    def _on_tick(self, clicked: str) -> None:
        name, _, column = clicked.partition(" ")
        in_force = self._in_force(name)
        if name == options.COLUMN.name and self._domain == "actions":
            wanted = set(in_force) ^ {column}
            typed = join_names(each for each in self.found.columns if each in wanted)
        else:
            typed = "" if column in in_force else column
        self._ticked[name] = typed
        self.fields.widgets[name].value = typed

    def _clear_foreign_ticks(self) -> None:
        """Clear the ticks that were made for another file, and do not suit this one."""
        for name, typed in list(self._ticked.items()):
            in_force = self._in_force(name)
            if self._typed(name) == typed and not (in_force and set(in_force) <= set(self.found.columns)):
                self.fields.widgets[name].value = ""


def _about(found: Preview, domain: str, location: str) -> str:
    if not found.description:
        return ""
    if not found.domains:
        may_be_name = found.first is None and location.count("/") == 1 and not location.startswith(("/", ".", "~"))
        description = in_labels(found.error) if found.error else found.description
        return note(f"{description} {_NOT_HERE if may_be_name else ''}")
    if domain not in found.domains:
        return warning(f"{found.description} It looks like {found.domains[0]}, but the scheme is for {domain}.")
    other = "".join(f" For {each}, choose another scheme." for each in found.domains if each != domain)
    return note(f"{found.description} It will be read as {domain}.{other}")
