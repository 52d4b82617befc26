"""The part of the Corpus form that gathers several robots, to share one vocabulary."""

from collections.abc import Callable, Mapping
from pathlib import PurePath
from typing import Any, NamedTuple

import ipywidgets as ui

from workbench.actions.episodes import Episodes
from workbench.options import KINDS, MAX_ERROR, ORDER
from workbench.options.syntax import as_typed
from workbench.panel.elements import Html, action, button, field, note, row, text
from workbench.runs.origins import Files

OWN_OPTIONS = (MAX_ERROR, ORDER, *KINDS)
"""The settings that a robot takes with it when it is added."""

_ADVICE = "To share one vocabulary among several robots, add each with its columns, bound and kinds. Then press Load."


class Added(NamedTuple):
    episodes: Episodes
    origin: Files
    settings: Mapping[str, Any]
    typed: Mapping[ui.Widget, object]  # what the form's fields held


class RobotsForm:
    def __init__(self, on_add: Callable[[], object]) -> None:
        self.added: dict[str, Added] = {}  # It is replaced and never changed, as two threads read it.
        self.name = field(ui.Text, "Robot's name", 160, placeholder="its file's name")
        self.listed = Html(self._on_click)
        adding = button("Add as a robot", on_add, _ADVICE)
        self.widget = ui.VBox([row(self.name, adding), self.listed], layout={"grid_gap": "6px"})
        self._show()

    def add(self, robot: Added) -> str:
        """Add a robot, and return its name."""
        name: str = self.name.value.strip() or PurePath(str(robot.origin.path)).stem
        if name in self.added:
            raise ValueError(f"There is a robot {name!r} already. Remove it, or give this one another name.")
        self.added = self.added | {name: robot}
        self.name.value = ""
        self._show()
        return name

    def _on_click(self, clicked: str) -> None:
        """Remove a robot, or put it back into the form to be changed."""
        verb, _, name = clicked.partition(" ")
        if name not in self.added:
            return
        if verb == "change":
            self.name.value = name
            for widget, value in self.added[name].typed.items():
                widget.value = value
        self.added = {other: robot for other, robot in self.added.items() if other != name}
        self._show()

    def _show(self) -> None:
        lines = []
        for name, robot in self.added.items():
            own = [each for each in OWN_OPTIONS if each.name in robot.settings]
            settings = "".join(f"; {each.label}: {as_typed(robot.settings[each.name])}" for each in own)
            about = repr(robot.episodes)[1:-1].removeprefix("Episodes: ").partition(", of ")[0]
            about += f", {len(robot.episodes.names)} dimensions{settings}"
            buttons = action("Change", f"change {name}") + action("Remove", f"remove {name}")
            lines.append(f'<div class="wb-robot"><b>{text(name)}</b> {text(about)}{buttons}</div>')
        self.listed.value = "".join(lines) or note(_ADVICE)
