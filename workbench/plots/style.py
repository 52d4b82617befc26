"""One look for all figures, on a light or a dark page: colours, safe text, traces, axes and the figure itself."""

import html
import textwrap
from collections.abc import Sequence

import plotly.graph_objects as go

from workbench.plots.direction import leftward, reads_leftward
from workbench.support.arrays import Array
from workbench.support.visible import visible

Properties = dict[str, object]
"""A trace, an axis or another part of a figure, as plotly takes it."""

COLOURS = ("#2f7ed8", "#e8710a", "#1a9e77", "#c2479b", "#8a6fd1", "#b59a14", "#d1495b", "#17a2b8")
GREY = "#7d8590"
GRID = "rgba(128,128,128,0.18)"
CLEAR = "rgba(0,0,0,0)"
INK = "#444c56"  # the colour of numbers in heat maps, whose cells are light and opaque on any page
MONOSPACE = "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace"
HEADLINE_PIXELS = 22
LEGEND_ABOVE: Properties = {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"}
_DASHES = ("solid", "dash", "dot")


def literal(text: object) -> str:
    """Escape users' text, so that plotly reads no markup, template or mathematics in it."""
    escaped = html.escape(str(text), quote=False)
    return escaped.replace("$", "&#36;").replace("%", "&#37;")


def token_text(label: str, max_length: int = 24) -> str:
    """Escape a token's label, with its white space shown, and in the direction in which it reads."""
    shown = visible(label, max_length)
    return literal(leftward(shown) if not label.isascii() and reads_leftward(label) else shown)


def sum_text(labels: Sequence[str], max_length: int = 24) -> str:
    """Write the parts of a merge as `a + b`. Parts that read from right to left stand in that order."""
    if not "".join(labels).isascii() and reads_leftward(*labels):  # Mere bytes stay in their order.
        return literal(leftward(" + ".join(visible(label, max_length) for label in labels)))
    return " + ".join(token_text(label, max_length) for label in labels)


def wrapped(text: str, max_length: int) -> str:
    """Escape a text and break it into lines, which plotly does not do by itself."""
    return "<br>".join(map(literal, textwrap.wrap(text, max_length)))


def shortened(name: str, max_length: int) -> str:
    """Cut a long name in the middle, since names differ at either end."""
    n_first = max_length // 3
    return name if len(name) <= max_length else f"{name[:n_first]}…{name[n_first + 1 - max_length :]}"


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def line(name: str, y: Sequence[float] | Array, number: int, **options: object) -> Properties:
    """Make one of several named lines. When the colours run out, the dashes change."""
    dash = _DASHES[number // len(COLOURS) % len(_DASHES)]
    look = {"color": colour(number), "width": 1.6, "dash": dash}
    return {"type": "scatter", "mode": "lines", "name": literal(name), "y": y, "line": look, **options}


def heatmap(z: object, colorscale: object, **options: object) -> Properties:
    """Make a heat map without a colour bar."""
    return {"type": "heatmap", "z": z, "colorscale": colorscale, "showscale": False, **options}


def axis(text: str | None = None, **options: object) -> Properties:
    return {
        "gridcolor": GRID,
        "zeroline": False,
        "automargin": True,
        "ticklabelstandoff": 4,
        "title": {"text": text, "standoff": 8, "font": {"size": 12}},
        **options,
    }


def named_axis(names: Sequence[str], text: str | None = None, **options: object) -> Properties:
    """Make an axis that labels rows 0, 1, 2, ... from the top. Numbering them keeps equal or numeric names apart."""
    rows = list(range(len(names)))
    return axis(text, range=[len(names) - 0.5, -0.5], showgrid=False, tickvals=rows, ticktext=list(names)) | options


def headline(text: str) -> Properties:
    """Make the layout of a line of text above a figure, which then needs `HEADLINE_PIXELS` more height."""
    title = {"text": text, "x": 0, "y": 1, "yanchor": "top", "pad": {"l": 4, "t": 5}, "font": {"size": 12}}
    return {"title": title, "margin": {"l": 4, "r": 4, "t": 4 + HEADLINE_PIXELS, "b": 4}}


def figure(traces: Sequence[Properties], height: int = 260, **layout: object) -> go.Figure:
    """Make a figure with a clear background. It has a legend if several traces have names."""
    in_legend = [trace for trace in traces if "name" in trace and trace.get("showlegend", True)]
    defaults = {
        "template": {},
        "height": height,
        "margin": {"l": 8, "r": 12, "t": 10, "b": 8},
        "paper_bgcolor": CLEAR,
        "plot_bgcolor": CLEAR,
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": GREY},
        "showlegend": len(in_legend) > 1,
        "legend": LEGEND_ABOVE,
        "hovermode": "closest",
    }
    return go.Figure(traces, defaults | layout)
