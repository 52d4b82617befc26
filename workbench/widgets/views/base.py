"""What every view shares: its empty state, and drawing in two stages."""

from abc import ABC, abstractmethod
from typing import Any

import ipywidgets as ui

from workbench.widgets.context import Context
from workbench.widgets.elements import Html, grid, show_if, styled
from workbench.widgets.session import Moment


class View(ABC):
    """Widgets are made on the notebook's thread, and drawn on the worker's, only while they are visible."""

    title: str
    needs_corpus = False

    def __init__(self, context: Context) -> None:
        self.context, self.session, self.worker = context, context.session, context.worker
        self._empty, self._cards = Html(), grid(*self.build())
        self.widget = styled(ui.VBox([self._empty, self._cards]), "wb-view")
        show_if(False, self._cards)

    @abstractmethod
    def build(self) -> list[Any]:
        """The view's cards."""

    @abstractmethod
    def draw(self, moment: Moment) -> None: ...

    def draw_later(self, moment: Moment) -> None:  # noqa: B027
        """Whatever may have to read the corpus, or replay the run."""

    def show(self, moment: Moment | None) -> None:
        ready = self._is_ready(moment)
        message = "This view measures a corpus. Load one under Corpus." if moment else "Load a corpus under Corpus."
        self._empty.value = "" if ready else f'<div class="wb-empty">{message}</div>'
        show_if(ready, self._cards)
        if moment and ready:
            self.draw(moment)

    def show_later(self, moment: Moment | None) -> None:
        if moment and self._is_ready(moment):
            self.draw_later(moment)

    def redraw_on(self, *widgets: Any) -> None:
        def redraw(_: object) -> None:
            if not self.worker.is_current_thread:
                self.worker.redraw()

        for widget in widgets:
            widget.observe(redraw, "value")

    def _is_ready(self, moment: Moment | None) -> bool:
        return moment is not None and (moment.data is not None or not self.needs_corpus)
