"""What every view shares: its empty state, and drawing in two stages."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import ipywidgets as ui

from workbench.panel.context import Context
from workbench.panel.elements import Html, grid, placeholder, show_if, styled
from workbench.panel.session import Moment
from workbench.panel.worker import Work
from workbench.support.progress import announce


class View(ABC):
    """A tab of the panel. Its widgets are made on the notebook's thread, and drawn on the worker's while visible."""

    title: str
    needs_corpus = False
    why_empty = "This view measures a corpus. Load one under Corpus."

    def __init__(self, context: Context) -> None:
        self.context = context
        self.session = context.session
        self.worker = context.worker
        self._drawn_for: tuple[int, int] | None = None
        self.empty = Html()
        self.cards = grid(*self.build())
        self.widget = styled(ui.VBox([self.empty, self.cards]), "wb-view")
        show_if(False, self.cards)

    @abstractmethod
    def build(self) -> list[ui.Widget]:
        """Make the view's cards."""

    @abstractmethod
    def draw(self, moment: Moment) -> None: ...

    def draw_later(self, moment: Moment) -> None:  # noqa: B027
        """Draw whatever may have to read the corpus, or replay the run."""

    def can_draw(self, moment: Moment) -> bool:
        return moment.data is not None or not self.needs_corpus

    def show(self, moment: Moment | None) -> None:
        if moment is None:
            self._show_empty("Load a corpus under Corpus.")
        elif not self.can_draw(moment):
            self._show_empty(self.why_empty)
        else:
            self.empty.value = ""
            show_if(True, self.cards)
            self.hide_outdated(moment)
            self.draw(moment)

    def show_later(self, moment: Moment | None) -> None:
        if moment and self.can_draw(moment):
            self.draw_later(moment)
            self._drawn_for = (self.session.n_changes, id(moment.data))
            self.cards.remove_class("wb-outdated")

    def hide_outdated(self, moment: Moment) -> None:
        """The figures of another tokenizer or corpus stay out of sight until all are drawn anew."""
        if self._drawn_for not in (None, (self.session.n_changes, id(moment.data))):
            self.cards.add_class("wb-outdated")

    def job(self, work: Work) -> Callable[[], None]:
        """Return a button's handler, which hands the work to the worker."""

        def announced() -> None:
            announce("Working")
            work()

        return lambda: self.worker.submit(announced)

    def redraw_on(self, *widgets: ui.Widget) -> None:
        def redraw(_: object) -> None:
            if not self.worker.is_current_thread:
                self.worker.redraw()

        for widget in widgets:
            widget.observe(redraw, "value")

    def _show_empty(self, message: str) -> None:
        self.empty.value = placeholder(message)
        show_if(False, self.cards)
