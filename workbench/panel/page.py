"""The two widgets of a panel: a model that holds what the page shows, and the script that shows it."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import anywidget
import ipywidgets
import traitlets

from workbench.analysis.display import CSS

_STATIC = Path(__file__).parent / "static"

Event = Mapping[str, Any]
OnEvent = Callable[[Event, Sequence[memoryview]], object]


class Page(ipywidgets.Widget):
    """Named contents, of which only the changed ones are sent. Both threads may use it.

    They are the widget's state, so a page that is reloaded gets them all. It is a plain widget because anywidget drops
    all messages to one of its own, for good, if a busy page takes two seconds to load the script.
    """

    def __init__(self, fields: dict[str, str], on_event: OnEvent) -> None:
        self._fields = fields
        self._on_event = on_event
        self._contents: dict[str, object] = {}
        self._unsent: set[str] = set()
        self._lock = threading.RLock()
        super().__init__()
        self.on_msg(lambda widget, event, buffers: self._receive(event, buffers))

    def put(self, contents: Mapping[str, object]) -> None:
        """Change some contents. The page gets them, together, at the next `flush`."""
        with self._lock:
            self._unsent.update(name for name, content in contents.items() if self._contents.get(name) != content)
            self._contents.update(contents)

    def flush(self) -> None:
        with self._lock:
            unset = {name: None for name in self._contents if name.startswith("field ")}
            self.put(unset | {f"field {name}": value for name, value in dict(self._fields).items()})
            self.send_state(list(self._unsent))
            self._unsent.clear()

    def get_state(self, key: str | Iterable[str] | None = None, drop_defaults: bool = False) -> dict[str, object]:
        """Return the contents as if they were traits. This is how ipywidgets asks for what it sends."""
        with self._lock:
            if key is None:
                return super().get_state(drop_defaults=drop_defaults) | self._contents
            return {name: self._contents[name] for name in key if name in self._contents}

    def _receive(self, event: Event, buffers: Sequence[memoryview]) -> None:
        """Act on an event. Until the page hears that its edit was seen, it keeps showing what the user typed."""
        if event["kind"] == "plotly":  # A page asks once, where each `FigureWidget` would send its own 5 MB.
            self.send({"plotly": (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8")})
            return
        self._on_event(event, buffers)
        if event["kind"] == "edit":
            self.put({"seen": event["edit"]})
            self.flush()


class PageView(anywidget.AnyWidget):
    """The script that draws a `Page` and sends it the user's clicks and edits."""

    _esm = "\n".join((_STATIC / name).read_text("utf-8") for name in ("patch.js", "plot.js", "upload.js", "panel.js"))
    _css = CSS + (_STATIC / "panel.css").read_text("utf-8")
    page = traitlets.Unicode().tag(sync=True)

    def __init__(self, page: Page) -> None:
        super().__init__(page=f"anywidget:{page.model_id}")
