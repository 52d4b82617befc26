"""The part of the Corpus form that offers a recording's dimensions, to be marked with their kinds."""

from collections.abc import Callable, Mapping
from typing import Any

import ipywidgets as ui

from workbench.actions.episodes import Episodes
from workbench.options import BINARY, KINDS, MAX_ERROR
from workbench.options.syntax import as_typed
from workbench.panel.elements import Html, field, row, show_if, ticks_html, warning
from workbench.panel.option_fields import OptionFields
from workbench.panel.wording import in_labels
from workbench.runs.kinds import MARKS, doubts_about, kind_by_dimension, toggled

_TITLE = "Dimensions"


class KindsForm:
    """The fields for the kinds of dimensions. Ticks show their choice, and a click on one changes the fields."""

    def __init__(self, settings: OptionFields, on_change: Callable[[], object]) -> None:
        self._settings = settings
        self._fields = {option.name: settings.widgets[option.name] for option in KINDS}
        self.mark = field(ui.Dropdown, "A tick marks", 220, options={title: name for name, title in MARKS.items()})
        self.ticks = Html(self._on_tick)
        self.remark = Html()
        self.widget = ui.VBox(
            [row(self.mark, *self._fields.values()), self.ticks, self.remark], layout={"grid_gap": "6px"}
        )
        self._episodes: Episodes | None = None
        self._shown: object = None
        self._watched = [*self._fields.values(), settings.widgets[MAX_ERROR.name]]
        for widget in self._watched:
            widget.observe(lambda _: on_change(), "value")

    def show(self, episodes: Episodes | None) -> bool:
        """Draw the ticks, and return whether there are new doubts. Without episodes, kinds can only be typed."""
        self._episodes = episodes
        show_if(episodes, self.mark, self.ticks, self.remark)
        subject = (episodes, [widget.value for widget in self._watched])
        if episodes is None or subject == self._shown:
            return False
        self._shown = subject
        kinds = {}
        try:
            kinds = kind_by_dimension(episodes, self._chosen())
            doubts = doubts_about(episodes, self._chosen())
        except ValueError as error:
            doubts = [error]
        ticks = []
        for dim, name in enumerate(episodes.names):
            ticks.append((f"{dim} {name}: {kinds[dim]}" if dim in kinds else f"{dim} {name}", str(dim)))
        self.ticks.value = ticks_html(_TITLE, ticks, set(map(str, kinds)))
        self.remark.value = "".join(warning(in_labels(doubt)) for doubt in doubts)
        return bool(doubts)

    def _chosen(self) -> Mapping[str, Any]:
        kinds = self._settings.chosen(KINDS)
        return kinds | self._settings.chosen([MAX_ERROR]) if BINARY.name in kinds else kinds

    def _on_tick(self, clicked: str) -> None:
        if self._episodes is None:
            return
        try:
            kinds = toggled(self._episodes, self._chosen(), int(clicked), self.mark.value)
        except ValueError as error:
            self.remark.value = warning(in_labels(error))
            return
        for name, widget in self._fields.items():
            widget.value = as_typed(kinds[name])
