"""One look for all figures, on a light or a dark page."""

import html
from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from workbench.support.arrays import Array
from workbench.support.visible import visible

Properties = dict[str, object]
"""A trace, an axis or another part of a figure, as plotly takes it."""

COLOURS = ("#2f7ed8", "#e8710a", "#1a9e77", "#c2479b", "#8a6fd1", "#b59a14", "#d1495b", "#17a2b8")
GREY = "#7d8590"
GRID = "rgba(128,128,128,0.18)"
CLEAR = "rgba(0,0,0,0)"
INK = "#444c56"  # of numbers in heat maps, whose cells are light and opaque on any page
MONOSPACE = "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace"
BLUES = [[0, "rgba(47,126,216,0.16)"], [1, "rgba(47,126,216,0.95)"]]
FINE_LOG_SCALE: Properties = {"type": "log", "dtick": "D2", "minorloglabels": "complete"}
_DASHES = ("solid", "dash", "dot")


def literal(text: object) -> str:
    """Users' text, so that plotly reads no markup, template or mathematics in it."""
    escaped = html.escape(str(text), quote=False)
    return escaped.replace("$", "&#36;").replace("%", "&#37;")


def token_text(label: str, max_length: int = 24) -> str:
    return literal(visible(label, max_length))


def shortened(name: str, max_length: int) -> str:
    """Cut in the middle, since names differ at either end."""
    n_first = max_length // 3
    return name if len(name) <= max_length else f"{name[:n_first]}…{name[n_first + 1 - max_length :]}"


def upright_line(x: float, label: str = "", *, is_label_low: bool = False) -> Properties:
    look = {"color": GREY, "dash": "dash" if label else "dot", "width": 1.5}
    shape: Properties = {"type": "line", "x0": x, "x1": x, "y0": 0, "y1": 1, "yref": "paper", "line": look}
    if label:
        end, edge = ("start", "bottom") if is_label_low else ("end", "top")
        shape["label"] = {"text": label, "textposition": end, "textangle": 0, "xanchor": "left", "yanchor": edge}
    return shape


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def line(name: str, y: Sequence[float] | Array, number: int, **options: object) -> Properties:
    """One of several named lines. When the colours run out, the dashes change."""
    dash = _DASHES[number // len(COLOURS) % len(_DASHES)]
    look = {"color": colour(number), "width": 1.6, "dash": dash}
    return {"type": "scatter", "mode": "lines", "name": literal(name), "y": y, "line": look, **options}


def axis(text: str | None = None, **options: object) -> Properties:
    return {
        "gridcolor": GRID,
        "zeroline": False,
        "automargin": True,
        "ticklabelstandoff": 4,
        "title": {"text": text, "standoff": 8, "font": {"size": 12}},
        **options,
    }


def named_axis(names: Sequence[str], **options: object) -> Properties:
    """Rows 0, 1, 2, ... from the top, labelled. Numbering them keeps equal or numeric names apart."""
    rows = list(range(len(names)))
    return axis(range=[len(names) - 0.5, -0.5], showgrid=False, tickvals=rows, ticktext=list(names)) | options


def figure(traces: Sequence[Properties], height: int = 260, **layout: object) -> go.Figure:
    in_legend = [trace for trace in traces if "name" in trace and trace.get("showlegend", True)]
    defaults = {
        "template": {},
        "height": height,
        "margin": {"l": 8, "r": 12, "t": 10, "b": 8},
        "paper_bgcolor": CLEAR,
        "plot_bgcolor": CLEAR,
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": GREY},
        "showlegend": len(in_legend) > 1,
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "hovermode": "closest",
    }
    return go.Figure(traces, defaults | layout)


def thinned(n_rows: int, n_points: int = 400) -> Array:
    """The rows to draw of a long curve: spread on a linear and on a logarithmic axis, with both ends."""
    if n_rows <= n_points:
        return np.arange(n_rows)
    linear = np.linspace(1, n_rows, n_points // 2)
    logarithmic = np.geomspace(1, n_rows, n_points // 2)
    numbers = np.rint(np.append(linear, logarithmic)).astype(int)
    return np.unique(numbers) - 1
