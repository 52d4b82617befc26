"""The few kinds of widget that views are made of."""

import html
import uuid
from collections.abc import Callable, Container, Iterable, Iterator
from importlib.resources import files
from pathlib import Path
from typing import ClassVar, TypeVar

import anywidget
import ipywidgets as ui
import traitlets
from plotly.graph_objects import Figure

STATIC = Path(__file__).parent / "static"

OnClick = Callable[[str], object]
Styled = TypeVar("Styled", bound=ui.DOMWidget)


def script(name: str) -> str:
    """Read the JavaScript of a `Scripted` widget."""
    return (STATIC / "connected.js").read_text("utf-8") + (STATIC / name).read_text("utf-8")


class Scripted(anywidget.AnyWidget):
    """A widget whose script can find its model by `comm_id`."""

    comm_id = traitlets.Unicode().tag(sync=True)

    def __init__(self, **traits: object) -> None:
        id = uuid.uuid4().hex
        super().__init__(model_id=id, comm_id=id, **traits)


class _Clickable(Scripted):
    def __init__(self, on_click: OnClick | None = None, **traits: object) -> None:
        super().__init__(**traits)
        if on_click:
            self.on_msg(lambda widget, clicked, buffers: on_click(clicked))


class Html(_Clickable):
    """HTML in which a click on an element with `data-action` sends that attribute. `value` must be escaped."""

    _esm = script("html.js")
    value = traitlets.Unicode().tag(sync=True)


class Slider(Scripted):
    _esm = script("slider.js")
    label = traitlets.Unicode().tag(sync=True)
    value = traitlets.Int().tag(sync=True)
    max = traitlets.Int().tag(sync=True)
    marks = traitlets.List[tuple[int, str]]().tag(sync=True)  # each a value and its name


class PanelScript(_Clickable):
    """An unseen widget that sends "gone" when its panel leaves the page, and "long paste" when it has refused one."""

    _esm = (STATIC / "panel.js").read_text("utf-8")


class PlotlyHost(anywidget.AnyWidget):
    """An unseen child of every panel. It sends plotly.js once, where each `FigureWidget` would send its own 5 MB."""

    _esm = (STATIC / "plotly-host.js").read_text("utf-8")
    source = traitlets.Unicode().tag(sync=True)
    _shared: ClassVar["PlotlyHost | None"] = None
    n_holders = 0

    @classmethod
    def hold(cls) -> "PlotlyHost":
        """Return the one host, which is closed when its last holder closes it."""
        if cls._shared is None or cls._shared.comm is None:
            library = files("plotly") / "package_data" / "plotly.min.js"
            cls._shared = cls(source=library.read_text("utf-8"))
        cls._shared.n_holders += 1
        return cls._shared

    def close(self) -> None:
        self.n_holders -= 1
        if self.n_holders == 0:
            close_all(self)


class Plot(_Clickable):
    """A plotly figure, within a panel. A click on a point sends its `customdata`."""

    _esm = script("plot.js")
    figure = traitlets.Unicode().tag(sync=True)
    subject = traitlets.Unicode("figure").tag(sync=True)  # zoom survives redraws until this changes

    def show(self, figure: Figure, subject: object = "figure") -> None:
        with self.hold_sync():
            self.figure = figure.to_json(validate=False, remove_uids=False)
            self.subject = str(subject)


class Fold:
    """A heading that shows or hides what is under it."""

    def __init__(self, title: str, content: ui.Box) -> None:
        self._title = title
        self._content = content
        self._heading = styled(button(title, lambda: self.unfold(content.layout.display == "none")), "wb-fold")
        self.widget = ui.VBox([row(self._heading), content])
        self.unfold(False)

    def holds(self, widget: ui.Widget) -> bool:
        return widget in parts_of(self._content)

    def unfold(self, is_unfolded: bool = True) -> None:
        (self._heading.add_class if is_unfolded else self._heading.remove_class)("wb-unfolded")
        show_if(is_unfolded, self._content)

    def show(self, condition: object, n_set: int) -> None:
        """The heading tells how much is set under it."""
        self._heading.description = f"{self._title} ({n_set} set)" if n_set else self._title
        show_if(condition, self.widget)


def parts_of(widget: ui.Widget) -> Iterator[ui.Widget]:
    """Yield all that a widget holds, and then the widget."""
    if isinstance(widget, ui.Box):
        for child in widget.children:
            yield from parts_of(child)
    yield widget


def close_all(widget: ui.Widget) -> None:
    for part in list(parts_of(widget)):
        if part is not widget and isinstance(part, PlotlyHost):
            part.close()
            continue
        ui.Widget.close(part)  # its own `close` may be the caller
        for name in ("layout", "style"):
            if part.has_trait(name):
                getattr(part, name).close()


def styled(widget: Styled, *classes: str) -> Styled:
    for name in classes:
        widget.add_class(name)
    return widget


def show_if(condition: object, *widgets: ui.DOMWidget) -> None:
    for widget in widgets:
        widget.layout.display = None if condition else "none"


def text(content: object) -> str:
    """Escape users' text for HTML."""
    return f'<code class="wb-text">{html.escape(str(content))}</code>'


def note(content: object) -> str:
    return f'<div class="wb-note">{text(content)}</div>'


def warning(content: object) -> str:
    return f'<div class="wb-warning">{text(content)}</div>'


def labelled(rows: Iterable[tuple[str, str, str]]) -> str:
    """Draw rows that each have a name with a remark under it, both as text, and some HTML beside them."""
    cells = []
    for name, remark, content in rows:
        heading = f'<b>{html.escape(name)}</b><span class="wb-note">{html.escape(remark)}</span>'
        cells.append(f"<div>{heading}</div><div>{content}</div>")
    return f'<div class="wb-labelled">{"".join(cells)}</div>'


def placeholder(message: str) -> str:
    """Draw our own words where there is nothing to show."""
    return f'<div class="wb-empty">{message}</div>'


def action(label: str, name: str) -> str:
    return f'<button data-action="{html.escape(name)}">{html.escape(label)}</button>'


def ticks_html(title: str, ticks: Iterable[tuple[str, str]], marked: Container[str]) -> str:
    """Draw ticks, each of which is a label and the action that a click on it sends."""
    buttons = []
    for label, action in ticks:
        state = f'role="checkbox" aria-checked="{str(action in marked).lower()}"'
        buttons.append(f'<button {state} data-action="{html.escape(action)}">{html.escape(label)}</button>')
    heading = f'<span class="wb-note">{html.escape(title)}</span>'
    name = html.escape(f"Ticks for {title}")
    return f'<div class="wb-ticks" role="group" aria-label="{name}">{heading}{"".join(buttons)}</div>'


def repeating(widget: Styled) -> Styled:
    """Let a widget's buttons take a double click as two clicks. Others take it as one."""
    return styled(widget, "wb-repeats")


def button(label: str, on_click: Callable[[], object], tooltip: str = "", *, primary: bool = False) -> ui.Button:
    widget = ui.Button(description=label, tooltip=tooltip or label, button_style="primary" if primary else "")
    widget.on_click(lambda _: on_click())
    return widget


def field(kind: type[Styled], label: str, width: int | None = 130, **traits: object) -> Styled:
    """Make an input with its label above it. `width` is in pixels; with none it takes the room that is left."""
    if width is None:
        return styled(kind(description=label, **traits), "wb-field", "wb-grow")
    return styled(kind(description=label, layout={"width": f"{width}px"}, **traits), "wb-field")


def sentence_field() -> ui.Text:
    return ui.Text(placeholder="Type a sentence of your own", layout={"width": "auto", "margin": "0"})


def typed_path(widget: ui.Text) -> str:
    """Return a field's path without the quotes that a file manager puts around a copied one."""
    return widget.value.strip().strip('"')


def row(*children: ui.Widget) -> ui.HBox:
    return styled(ui.HBox(children), "wb-row")


def card(title: str, hint: str, *children: ui.Widget, wide: bool = False) -> ui.VBox:
    heading = Html(value=f'<span class="wb-title">{title}</span><span class="wb-note">{hint}</span>')
    box = styled(ui.VBox([heading, *children]), "wb-card")
    if wide:
        box.add_class("wb-wide")
    return box


def grid(*cards: ui.Widget) -> ui.Box:
    return styled(ui.Box(cards), "wb-grid")
