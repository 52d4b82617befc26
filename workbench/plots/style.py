"""One look for all figures, on a light or a dark page."""

import html
from typing import Any

import numpy as np
import plotly.graph_objects as go

from workbench.support.checks import Array
from workbench.support.chips import visible

COLOURS = ("#2f7ed8", "#e8710a", "#1a9e77", "#c2479b", "#8a6fd1", "#b59a14", "#d1495b", "#17a2b8")
GREY, GRID = "#7d8590", "rgba(128,128,128,0.18)"
INK = "#444c56"  # of numbers in heat maps; the panel replaces it with the theme's
MONOSPACE = "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace"
BLUES = [[0, "rgba(47,126,216,0.16)"], [1, "rgba(47,126,216,0.95)"]]


def literal(text: object) -> str:
    """Users' text, so that plotly reads no markup, template or mathematics in it."""
    return html.escape(str(text), quote=False).replace("$", "&#36;").replace("%", "&#37;")


def token_text(label: str, max_length: int = 24) -> str:
    return literal(visible(label, max_length))


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def axis(title: str | None = None, **options: Any) -> dict[str, Any]:
    lines = {"gridcolor": GRID, "zeroline": False, "automargin": True, "ticklabelstandoff": 4}
    return lines | {"title": {"text": title, "standoff": 8, "font": {"size": 12}}} | options


def named_axis(names: Any, **options: Any) -> dict[str, Any]:
    """Rows 0, 1, 2, ... from the top, labelled. Numbering them keeps equal or numeric names apart."""
    ticks: dict[str, Any] = {"tickvals": list(range(len(names))), "ticktext": list(names)}
    return axis(range=[len(names) - 0.5, -0.5], showgrid=False, **ticks) | options


def figure(traces: list[dict[str, Any]], height: int = 260, **layout: Any) -> go.Figure:
    clear = "rgba(0,0,0,0)"
    defaults = {
        "template": {},
        "height": height,
        "margin": {"l": 8, "r": 12, "t": 10, "b": 8},
        "paper_bgcolor": clear,
        "plot_bgcolor": clear,
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": GREY},
        "showlegend": sum("name" in trace and trace.get("showlegend", True) for trace in traces) > 1,
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "hovermode": "closest",
    }
    return go.Figure(traces, defaults | layout)


def thinned(n_rows: int, n_points: int = 400) -> Array:
    """The rows to draw of a long curve: spread on a linear and on a logarithmic axis, with both ends."""
    if n_rows <= n_points:
        return np.arange(n_rows)
    spread = np.append(np.linspace(1, n_rows, n_points // 2), np.geomspace(1, n_rows, n_points // 2))
    return np.unique(np.rint(spread).astype(int)) - 1
