"""Trajectories, the tokens that cover them, and what they cost."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from workbench import analysis
from workbench.actions.quantizers.levels import BaseQuantizer
from workbench.actions.tokenizer import ActionTokenizer
from workbench.analysis.comparison import SCHEME_NAMES
from workbench.analysis.display import title_of
from workbench.analysis.motion import round_trip
from workbench.plots.style import BLUES, COLOURS, GREY, INK, axis, colour, figure, literal, named_axis

_ROW_PIXELS, _MAX_POINTS = 20, 2000


def _line(name: str, y: Any, number: int, **options: Any) -> dict[str, Any]:
    line = {"color": colour(number), "width": 1.6, "dash": ("solid", "dash", "dot")[number // len(COLOURS) % 3]}
    return {"type": "scatter", "mode": "lines", "name": literal(name), "y": y, "line": line} | options


def reconstruction(quantizer: BaseQuantizer, episode: Any, *, dims: Any = None) -> go.Figure:
    """An episode with its reconstruction laid over it, a row per dimension: the first eight, or `dims`."""
    original = np.asarray(episode)[:_MAX_POINTS]
    rebuilt, traces, axes = round_trip(quantizer, [original])[0], [], {}
    dims = list(range(min(original.shape[1], 8)) if dims is None else dims)
    for row, dim in enumerate(dims):
        shared = {"yaxis": f"y{row + 1}", "showlegend": row == 0}
        traces.append(
            _line("recorded", original[:, dim], 0, line={"color": "rgba(125,133,144,.55)", "width": 4}, **shared)
        )
        traces.append(_line("reconstructed", rebuilt[:, dim], 0, line={"color": colour(1), "width": 1.3}, **shared))
        domain = [1 - (row + 0.88) / len(dims), 1 - row / len(dims)]
        name = {"text": literal(quantizer.names[dim][:14]), "font": {"size": 10}, "standoff": 6}
        axes[f"yaxis{row + 1}"] = axis(domain=domain, nticks=3, tickfont={"size": 9}) | {"title": name}
    x_axis = axis("Step", anchor=f"y{len(dims)}")
    return figure(traces, 70 + 78 * len(dims), xaxis=x_axis, **axes)


def tiling(tokenizer: ActionTokenizer, episode: Any, *, marked: int | None = None) -> go.Figure:
    """An episode's cells coloured by the token that covers them, above its trajectory. `marked` picks out one id."""
    values, names = np.asarray(episode), [literal(name) for name in tokenizer.quantizer.names]
    table = analysis.tiling(tokenizer, values)
    ids, positions = (table[column].to_numpy().reshape(values.shape).T for column in ("id", "position"))
    shades = [(number + side) / len(COLOURS) for number in range(len(COLOURS)) for side in (0, 1)]
    faint = marked is not None and marked in ids
    tiles = {
        "type": "heatmap",
        "z": positions % len(COLOURS) + 0.5,
        "zmin": 0,
        "zmax": len(COLOURS),
        "colorscale": [[shade, COLOURS[number // 2]] for number, shade in enumerate(shades)],
        "customdata": ids.tolist(),
        "hovertemplate": "step %{x}: token %{customdata}<extra></extra>",
        "showscale": False,
        "ygap": 1,
        "xgap": int(len(values) <= 130),
    }
    layers = [tiles | {"opacity": 0.3 if faint else 0.9}]
    if faint:
        layers.append(tiles | {"z": np.where(ids == marked, tiles["z"], np.nan), "hoverongaps": False})
    noise = 20 * np.array(getattr(tokenizer.quantizer, "max_error", 1e-300))  # which should not fill the height
    scaled = (values - (values.min(0) + values.max(0)) / 2) / np.maximum(np.ptp(values, axis=0), noise)
    lines = [_line(name, scaled[:, dim], dim, yaxis="y2") for dim, name in enumerate(tokenizer.quantizer.names)]
    grid_pixels = max(len(names) * (_ROW_PIXELS if len(names) < 12 else 13), 50)
    split = 110 / (110 + grid_pixels)
    step = "Step (above, for FAST: frequency within each chunk)" if tokenizer.scheme == "fast" else "Step"
    return figure(
        layers + lines,
        grid_pixels + 190,
        xaxis=axis(step, anchor="y2", range=[-0.5, len(values) - 0.5], showgrid=False),
        yaxis=named_axis(names, domain=[split, 1], ticks="", tickfont={"size": 10}),
        yaxis2=axis("Scaled", domain=[0, split - 0.04], showticklabels=False, showgrid=False),
        showlegend=len(names) <= 8,
        legend={"orientation": "h", "y": 0, "yref": "container", "yanchor": "bottom", "font": {"size": 11}},
    )


def footprint(tokenizer: ActionTokenizer, id: int) -> go.Figure:
    """The cells that a token covers on a time × dimension grid, with their bins counted from zero."""
    quantizer, cells = tokenizer.quantizer, tokenizer.serializer.token_cells(id)
    is_fast = tokenizer.scheme == "fast"
    names = ["coefficient"] if is_fast else [literal(name) for name in quantizer.names]
    grid = np.full((len(names), cells[:, 0].max() + 1), None)
    for time, dim, value in cells.tolist():
        grid[dim, time] = value - quantizer._zeros[dim]
    reach = max(abs(value) for value in grid.ravel() if value is not None) or 1
    scale = [[0, "rgba(47,126,216,.75)"], [0.5, "rgba(128,128,128,.28)"], [1, "rgba(232,113,10,.75)"]]
    trace = {
        "type": "heatmap",
        "z": grid.tolist(),
        "zmin": -reach,
        "zmax": reach,
        "colorscale": scale,
        "showscale": False,
    }
    text = [["" if value is None else str(value) for value in row] for row in grid]
    look = {
        "text": text,
        "texttemplate": "%{text}",
        "textfont": {"color": INK},
        "xgap": 2,
        "ygap": 2,
        "hoverinfo": "skip",
    }
    span = [-0.5, max(grid.shape[1], 8) - 0.5]
    x_axis = axis("Position" if is_fast else "Steps after the anchor", range=span, showgrid=False, tickformat="d")
    return figure([trace | look], max(60 + 22 * len(names), 140), xaxis=x_axis, yaxis=named_axis(names, ticks=""))


def motion(tokenizer: ActionTokenizer, id: int) -> go.Figure:
    """The motion that a token stands for, from rest, in each dimension that it changes."""
    table = analysis.motion(tokenizer, id)
    moving = [dim for dim in range(table.shape[1]) if np.abs(table.iloc[:, dim]).max() > 1e-12]
    traces = [_line(table.columns[dim], [0, *table.iloc[:, dim]], dim, mode="lines+markers", x0=-1) for dim in moving]
    still = {"text": "This token stands for no motion", "xref": "paper", "yref": "paper", "showarrow": False}
    x_axis, y_axis = (
        axis("Steps after the anchor", tickformat="d", dtick=len(table) // 10 + 1),
        axis("Change, in own units"),
    )
    shown = {"visible": bool(moving)}
    return figure(
        traces, 220, xaxis=x_axis | shown, yaxis=y_axis | shown, showlegend=True, annotations=[still] * (not moving)
    )


def bin_use(quantizer: BaseQuantizer, episodes: Any) -> go.Figure:
    """How often each bin of each dimension is used. Blank bins are never used."""
    table = analysis.bin_use(quantizer, episodes)
    rows, low = (table["bin"].diff() != 1).cumsum().to_numpy() - 1, table["bin"].min()
    uses = np.zeros((rows.max() + 1, table["bin"].max() - low + 1))
    uses[rows, table["bin"] - low] = table["uses"]
    names = [literal(name) for name in table["dimension"][np.diff(rows, prepend=-1) > 0]]
    trace = {
        "type": "heatmap",
        "z": np.where(uses > 0, np.log10(np.maximum(uses, 1)) + 1, np.nan),
        "x0": low,
        "zmin": 0,
    }
    look = {
        "colorscale": BLUES,
        "showscale": False,
        "ygap": 2,
        "hoverongaps": False,
        "customdata": uses.astype(int).tolist(),
    }
    hover = {"hovertemplate": "bin %{x}: %{customdata:,} uses<extra></extra>"}
    x_axis = axis("Bin, counted from zero (stronger colour: more used)", showgrid=False)
    return figure(
        [trace | look | hover], max(70 + 18 * len(names), 200), xaxis=x_axis, yaxis=named_axis(names, ticks="")
    )


def rate_distortion(table: pd.DataFrame) -> go.Figure:
    """The table of `analysis.rate_distortion`: tokens against the worst and the RMS error. Lower left is better.

    A hollow point had moves that were out of range, and clipped.
    """
    rate, traces = "tokens_per_second" if "tokens_per_second" in table else "tokens_per_step", []
    for number, (scheme, name) in enumerate(SCHEME_NAMES.items()):
        rows = table[table["scheme"] == scheme]
        setting = "scale {:g}" if scheme == "fast" else "{:g} × the bound"
        for side, error in enumerate(("worst_error_share", "rms_error_share")):
            shade = GREY if scheme == "binning" else colour(number)
            point = {"size": 8, "color": shade, "symbol": ["circle-open" if n else "circle" for n in rows["n_clipped"]]}
            notes = [f"{setting.format(row.setting)}, {row.n_clipped:,} cells clipped" for row in rows.itertuples()]
            where = {"x": rows[error].tolist(), "xaxis": f"x{side + 1}", "legendgroup": scheme, "showlegend": side == 0}
            look = {"mode": "lines+markers", "marker": point, "line": {"color": shade, "width": 1.6}, "text": notes}
            traces.append(_line(name, rows[rate].tolist(), number, **where, **look))
    error_axis = {"type": "log", "tickformat": "~%", "dtick": "D2", "minorloglabels": "complete"}
    return figure(
        traces,
        340,
        xaxis=axis("Worst error (share of a dimension's range)", domain=[0, 0.48], **error_axis),
        xaxis2=axis("RMS error (share of a dimension's range)", domain=[0.52, 1], **error_axis),
        yaxis=axis(title_of(rate), type="log", dtick="D2", minorloglabels="complete"),
    )
