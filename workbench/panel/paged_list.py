"""A list of any length, shown a page at a time."""

import threading
from collections.abc import Callable

import ipywidgets as ui

from workbench.panel.elements import Html, OnClick, button, note, repeating, row, show_if, styled

DrawPage = Callable[[slice], str]
"""A function that draws some of the items. A click may call it on the notebook's thread, so it must be quick."""


class PagedList:
    """A list in pages. Its `widget` has the page, its place in the whole, and buttons if there are more pages."""

    def __init__(self, page_size: int, on_click: OnClick | None = None) -> None:
        self.items = Html(on_click)
        self.position = Html()
        self.previous = button("Previous", lambda: self.turn(-1))
        self.next = button("Next", lambda: self.turn(1))
        self._paging = styled(repeating(row(self.previous, self.next, self.position)), "wb-middle")
        self.widget = styled(ui.VBox([self.items, self._paging]), "wb-paged")
        self._page_size = page_size
        self._lock = threading.Lock()
        self._page = 0
        self._subject: object = None
        self.show(0, lambda items: "")

    def show(self, n_items: int, draw: DrawPage, *, subject: object = None, empty: str = "") -> None:
        """The page stays until `subject` changes. `empty` is HTML, for a list of nothing."""
        with self._lock:
            if subject != self._subject:
                self._page = 0
            self._subject = subject
            self._n_items = n_items
            self._draw_page = draw if n_items else lambda items: empty
        self.turn(0)

    def turn(self, n_pages: int) -> None:
        with self._lock:
            last_page = max(self._n_items - 1, 0) // self._page_size
            self._page = min(max(self._page + n_pages, 0), last_page)
            first = self._page * self._page_size
            stop = min(first + self._page_size, self._n_items)
            self.items.value = self._draw_page(slice(first, stop))
            self.position.value = note(f"{first + 1:,}–{stop:,} of {self._n_items:,}") if stop else ""
            self.previous.disabled = self._page == 0
            self.next.disabled = self._page == last_page
            show_if(last_page, self.previous, self.next)
            show_if(stop, self._paging)
