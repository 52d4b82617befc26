"""The few kinds of widget that views are made of."""

import html
from collections.abc import Callable, Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any, ClassVar

import anywidget
import ipywidgets as ui
import traitlets

STATIC = Path(__file__).parent / "static"


class _Clickable(anywidget.AnyWidget):
    def __init__(self, on_click: Callable[[str], object] | None = None, **traits: Any) -> None:
        super().__init__(**traits)
        if on_click:
            self.on_msg(lambda _, action, __: on_click(action))


class Html(_Clickable):
    """`value` must be escaped. A click on an element with `data-action` sends that attribute."""

    _esm = (STATIC / "html.js").read_text("utf-8")
    value = traitlets.Unicode().tag(sync=True)


class Slider(anywidget.AnyWidget):
    _esm = (STATIC / "slider.js").read_text("utf-8")
    label = traitlets.Unicode().tag(sync=True)
    value = traitlets.Int().tag(sync=True)
    max = traitlets.Int().tag(sync=True)


class _PlotlyHost(anywidget.AnyWidget):
    """Never displayed. It sends plotly.js once, where each `FigureWidget` would send its own 5 MB."""

    _esm = (STATIC / "plotly-host.js").read_text("utf-8")
    source = traitlets.Unicode().tag(sync=True)


class Plot(_Clickable):
    """A plotly figure. A click on a point sends its `customdata`."""

    _esm = (STATIC / "plot.js").read_text("utf-8")
    figure = traitlets.Unicode().tag(sync=True)
    subject = traitlets.Unicode("figure").tag(sync=True)  # zoom survives redraws until this changes
    _host: ClassVar[_PlotlyHost | None] = None
    _open: ClassVar[set[int]] = set()

    def __init__(self, on_click: Callable[[str], object] | None = None) -> None:
        if Plot._host is None or Plot._host.comm is None:
            Plot._host = _PlotlyHost(source=(files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8"))
        Plot._open.add(id(self))
        super().__init__(on_click)

    def show(self, figure: Any, subject: object = "figure") -> None:
        with self.hold_sync():
            self.figure, self.subject = figure.to_json(validate=False, remove_uids=False), str(subject)

    def close(self) -> None:
        super().close()
        Plot._open.discard(id(self))
        if not Plot._open and Plot._host is not None:
            host, Plot._host = Plot._host, None
            close_all(host)


def _parts(widget: Any) -> Iterator[Any]:
    for child in getattr(widget, "children", ()):
        yield from _parts(child)
    yield widget
    yield from (part for name in ("layout", "style") if isinstance(part := getattr(widget, name, None), ui.Widget))


def close_all(widget: Any) -> None:
    for part in list(_parts(widget)):
        ui.Widget.close(part) if part is widget else part.close()


def styled(widget: Any, *classes: str) -> Any:
    widget._dom_classes = (*widget._dom_classes, *classes)
    return widget


def show_if(condition: object, *widgets: Any) -> None:
    for widget in widgets:
        widget.layout.display = None if condition else "none"


def text(content: object) -> str:
    """Users' text as HTML."""
    return f'<code class="wb-text">{html.escape(str(content))}</code>'


def note(content: object) -> str:
    return f'<div class="wb-note">{text(content)}</div>'


def action(label: str, name: str) -> str:
    return f'<button data-action="{html.escape(name)}">{html.escape(label)}</button>'


def button(label: str, on_click: Callable[[], object], tooltip: str = "", *, primary: bool = False) -> Any:
    widget = ui.Button(description=label, tooltip=tooltip or label, button_style="primary" if primary else "")
    widget.on_click(lambda _: on_click())
    return widget


def field(kind: Any, label: str, width: int | None = 130, **traits: Any) -> Any:
    """An input with its label above it. With no width it takes the room that is left."""
    widget = kind(description=label, layout={"width": f"{width}px"} if width else {}, **traits)
    return styled(widget, "wb-field", *["wb-grow"] * (not width))


def row(*children: Any) -> Any:
    return styled(ui.HBox(children), "wb-row")


def card(title: str, hint: str, *children: Any, wide: bool = False) -> Any:
    heading = Html(value=f'<span class="wb-title">{title}</span><span class="wb-note">{hint}</span>')
    return styled(ui.VBox([heading, *children]), "wb-card", *["wb-wide"] * wide)


def grid(*cards: Any) -> Any:
    return styled(ui.Box(cards), "wb-grid")
