"""Figures of actions: trajectories, the tokens and bins that cover them, and one token's cells and motion."""

import colorsys
from collections.abc import Iterable
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

import numpy as np
import plotly.graph_objects as go
from numpy.typing import ArrayLike

from workbench import analysis
from workbench.actions.checks import by_name
from workbench.actions.episodes import Episodes, episodes_by_name
from workbench.actions.quantizer import BaseQuantizer
from workbench.analysis.actions import (
    Reconstructor,
    can_decode,
    cells_from_zero,
    chunk_at,
    has_frequencies,
    quantizer_of,
    steps_within,
    streams_over,
    trip_through,
)
from workbench.analysis.chunks import tokens_for_step
from workbench.analysis.inputs import ActionOrShared, Actions, is_actions
from workbench.plots.style import (
    INK,
    LEGEND_ABOVE,
    Properties,
    axis,
    colour,
    figure,
    heatmap,
    line,
    literal,
    named_axis,
    shortened,
    wrapped,
)
from workbench.plots.tokens import NOT_DECODABLE
from workbench.support.arrays import Array
from workbench.support.checks import whole_number
from workbench.support.messages import Setting

if TYPE_CHECKING:
    from workbench.actions.tokenizer import ActionTokenizer

_MAX_POINTS = 2000
_MAX_DIMENSIONS = 8  # the most that are drawn unasked, or named in a legend
_MAX_OUTLINED_STEPS = 300
_MAX_STREAMED_STEPS = 100
_MAX_FOOTPRINT_ROWS = 12  # With more dimensions, those that a token does not cover are left out.
_MAX_NUMBERED_STEPS = 16  # In a longer footprint, zeros are left blank.
_MAX_NAME_CHARS = 60
_TITLE_CHARS = 44
_MAX_NAMED_ABOVE = 4  # A longer legend stands beside the figure.
_MAX_PARTED_TOKENS = 40  # A higher stack has no room for gaps.
_GOLDEN_ANGLE = 137.508  # the degrees between the hues of consecutive ids
_FAINT = 0.22  # an opacity
_TRAJECTORY_PIXELS = 110
_STACK_PIXELS = 160
_NOISE_IN_BOUNDS = 20  # A dimension whose range is smaller than this does not fill the height.
_OWN_STEPS = "Step, from the token's first"
_RECORDED_LINE = {"color": "rgba(125,133,144,.55)", "width": 4}
_RECONSTRUCTED_LINE = {"color": colour(1), "width": 1.3}
_NEGATIVE_TO_POSITIVE = [[0, "#7fb2ee"], [0.5, "#d9dde2"], [1, "#f5a660"]]
_BLUES = [[0, "rgba(47,126,216,0.16)"], [1, "rgba(47,126,216,0.95)"]]


def reconstruction(quantizer: Reconstructor, episode: ArrayLike, *, dims: Iterable[int] | None = None) -> go.Figure:
    """Draw an episode with its reconstruction laid over it, a row per dimension: the first eight, or `dims`.

    Pass a quantizer or a tokenizer. In the tube scheme the path depends on the merges, so pass the tokenizer.

    >>> quantizer = wb.Quantizer([[0, 1, 2]], max_error=0.5, order=0)
    >>> recorded, reconstructed = wb.plots.reconstruction(quantizer, [[0.25], [1.75]]).data
    >>> reconstructed.y.tolist()
    [0.0, 2.0]
    """
    fitted = quantizer_of(quantizer)
    whole = np.asarray(by_name(fitted.names, episode, "the episode"))
    recorded = whole[:_MAX_POINTS]
    reconstructed = trip_through(quantizer, [whole[: _MAX_POINTS + (fitted.horizon or 0)]]).reconstructed[:_MAX_POINTS]
    dims = list(range(min(recorded.shape[1], _MAX_DIMENSIONS)) if dims is None else dims)
    x_title = _steps_title(range(len(recorded)), len(whole))
    if len(dims) < recorded.shape[1]:
        x_title += f"; {len(dims)} of the {recorded.shape[1]} dimensions"

    traces = []
    names = []
    axes = {"xaxis": axis(x_title, anchor=f"y{len(dims)}")}
    for row, dim in enumerate(dims):
        place = {"yaxis": f"y{row + 1}", "showlegend": row == 0}
        traces.append(line("recorded", recorded[:, dim], 0, line=_RECORDED_LINE, **place))
        traces.append(line("reconstructed", reconstructed[:, dim], 0, line=_RECONSTRUCTED_LINE, **place))
        bottom, top = 1 - (row + 1) / len(dims), 1 - (row + 0.24) / len(dims)
        axes[f"yaxis{row + 1}"] = axis(domain=[max(bottom, 0), top], nticks=3, tickfont={"size": 9})
        names.append(_heading(shortened(fitted.names[dim], _MAX_NAME_CHARS), top))
    return figure(traces, 70 + 78 * len(dims), annotations=names, **axes)


def _heading(text: str, y: float) -> Properties:
    place = {"x": 0, "y": y, "xref": "paper", "yref": "paper", "xanchor": "left", "yanchor": "bottom"}
    return {"text": literal(text), "showarrow": False, "borderpad": 0, "font": {"size": 11}, **place}


def _steps_title(steps: range, n_steps: int) -> str:
    return "Step" if len(steps) == n_steps else f"Step ({steps[0]:,}–{steps[-1]:,} of {n_steps:,})"


def tiling(
    tokenizer: "ActionTokenizer", episode: ArrayLike, *, marked: int | None = None, steps: range | None = None
) -> go.Figure:
    """Draw an episode's cells, with a colour for each id and a line between tokens, above its trajectory.

    `marked` picks out one id, and `steps` some of the steps. A FAST token lasts for its whole chunk,
    so each chunk is a stack of its tokens, with the lowest frequencies at the bottom.

    >>> quantizer = wb.Quantizer([[0, 1]], max_error=0.5, order=0)
    >>> tokenizer = wb.ActionTokenizer(quantizer, wb.BPESerializer(bins=[2], lookahead=2, merges=[[0, 1]]))
    >>> wb.plots.tiling(tokenizer, [[0], [1], [1]]).data[0].customdata
    ([2, 2, 1],)
    """
    quantizer = quantizer_of(tokenizer)
    (values,) = episodes_by_name(quantizer.names, Episodes([episode]))
    steps = steps_within(values, steps)
    names = [literal(name) for name in quantizer.names]
    if has_frequencies(tokenizer):
        tiles, outlines = _stacks(tokenizer, values, steps, marked), []
        y_axis = axis("Tokens of a chunk", showgrid=False, tickformat="d", nticks=5)
        grid_pixels = _STACK_PIXELS
    else:
        table = analysis.tiling(tokenizer, episode, steps=steps)
        ids, positions = (table[column].to_numpy().reshape(len(steps), -1).T for column in ("id", "position"))
        tiles = [layer | {"x0": steps.start} for layer in _tiles(ids, marked, "step %{x}")]
        outlines = [_outlines(positions, steps.start)] if len(steps) <= _MAX_OUTLINED_STEPS else []
        y_axis = named_axis(names, ticks="", tickfont={"size": 10})
        grid_pixels = max(len(names) * (20 if len(names) < 12 else 13), 50)

    curves = _trajectory(quantizer, values, steps)
    split = _TRAJECTORY_PIXELS / (_TRAJECTORY_PIXELS + grid_pixels)
    return figure(
        tiles + curves + outlines,
        grid_pixels + 190,
        yaxis=y_axis | {"domain": [split, 1]},
        **_above_trajectory(quantizer, steps, len(values), split - 0.04),
    )


def _stacks(tokenizer: "ActionTokenizer", values: Array, steps: range, marked: int | None) -> list[Properties]:
    """Colour the tokens of each chunk that the steps touch, in a column that is as wide as the chunk lasts."""
    horizon = tokenizer.quantizer.horizon or len(values)
    first_step, streams = streams_over(tokenizer, values, steps)
    ids = np.array(list(zip_longest(*streams, fillvalue=-1)))
    edges = {"x": first_step + np.arange(len(streams) + 1) * horizon - 0.5, "y": np.arange(len(ids) + 1) + 0.5}
    gaps = {"xgap": int(len(streams) <= _MAX_PARTED_TOKENS), "ygap": int(len(ids) <= _MAX_PARTED_TOKENS)}
    return [layer | edges | gaps for layer in _tiles(ids, marked, "number %{y} of its chunk")]


def _tiles(ids: Array, marked: int | None, place: str) -> list[Properties]:
    """Colour a grid of ids in one layer, or in a faint one under the cells of the marked token."""
    distinct = np.unique(ids)
    shades = np.where(ids < 0, np.nan, distinct.searchsorted(ids) + 0.5)
    bands = []
    for number, id in enumerate(distinct.tolist()):
        bands.append([number / len(distinct), _colour_of(id)])
        bands.append([(number + 1) / len(distinct), _colour_of(id)])
    tiles = heatmap(shades, bands, zmin=0, zmax=len(distinct), customdata=ids.tolist(), hoverongaps=False)
    tiles["hovertemplate"] = place + ": token %{customdata}<extra></extra>"
    if marked is None or marked not in ids:
        return [tiles]
    marked_shades = np.where(ids == marked, shades, np.nan)
    return [tiles | {"opacity": _FAINT}, tiles | {"z": marked_shades}]


def _colour_of(id: int) -> str:
    channels = colorsys.hls_to_rgb(id * _GOLDEN_ANGLE / 360 % 1, 0.5 + 0.1 * (id % 3), 0.45 + 0.05 * (id % 7))
    return "#" + bytes(round(255 * channel) for channel in channels).hex()


def _outlines(positions: Array, first_step: int) -> Properties:
    """Draw a line wherever two neighbouring cells of `[dimensions, steps]` belong to different tokens."""
    dims, steps = np.nonzero(np.diff(positions, axis=1))
    upright = np.stack([steps + 0.5, steps + 0.5, dims - 0.5, dims + 0.5], axis=1)
    dims, steps = np.nonzero(np.diff(positions, axis=0))
    level = np.stack([steps - 0.5, steps + 0.5, dims + 0.5, dims + 0.5], axis=1)
    ends = np.concatenate([upright, level])
    gaps = np.full((len(ends), 1), np.nan)
    return {
        "type": "scatter",
        "mode": "lines",
        "x": np.hstack([ends[:, :2] + first_step, gaps]).ravel().astype(np.float32),
        "y": np.hstack([ends[:, 2:], gaps]).ravel().astype(np.float32),
        "line": {"color": "rgba(20,23,28,.7)", "width": 0.7},
        "hoverinfo": "skip",
        "showlegend": False,
    }


def _trajectory(quantizer: BaseQuantizer, episode: Array, steps: range) -> list[Properties]:
    """Make a line per dimension over some steps, each scaled to its own range."""
    values = episode[steps.start : steps.stop]
    bounds = quantizer.bounds
    noise = _NOISE_IN_BOUNDS * np.array(1e-300 if bounds is None else bounds)
    middles = (values.min(axis=0) + values.max(axis=0)) / 2
    ranges = np.maximum(np.ptp(values, axis=0), noise)
    scaled = (values - middles) / ranges
    return [line(name, scaled[:, dim], dim, x0=steps.start, yaxis="y2") for dim, name in enumerate(quantizer.names)]


def streaming(
    tokenizer: "ActionTokenizer", episode: ArrayLike, *, step: int = 0, n_tokens: int | None = None
) -> go.Figure:
    """Draw how many tokens must arrive before each step of a chunk is known, above its trajectory.

    The chunk is the one that holds `step`, and of a long one the first hundred steps are drawn.
    With `n_tokens`, the steps that are not known after that many are faint.

    >>> quantizer = wb.Quantizer([[0, 1]], max_error=0.5, order=0)
    >>> tokenizer = wb.ActionTokenizer(quantizer, wb.BPESerializer(bins=[2], lookahead=2, merges=[[0, 1]]))
    >>> wb.plots.streaming(tokenizer, [[0], [1], [1]]).data[0].y
    (1, 1, 2)
    """
    quantizer = quantizer_of(tokenizer)
    (values,) = episodes_by_name(quantizer.names, Episodes([episode]))
    steps, start, ids = chunk_at(tokenizer, values, whole_number(Setting("step"), step, 0, len(values) - 1))
    n_arrived = len(ids) if n_tokens is None else whole_number(Setting("n_tokens"), n_tokens, 0, len(ids))
    horizon = quantizer.horizon or len(values)
    steps = steps[:_MAX_STREAMED_STEPS]
    waits = [tokens_for_step(tokenizer, ids, start, horizon, at) for at in range(len(steps))]
    is_known = np.array(waits) <= n_arrived

    bars = {
        "type": "bar",
        "x0": steps.start,
        "y": waits,
        "hovertemplate": "step %{x}: after %{y} tokens<extra></extra>",
        "marker": {"color": colour(0), "opacity": np.where(is_known, 1, _FAINT).tolist()},
        "showlegend": False,
    }
    curves: list[dict[str, Any]] = _trajectory(quantizer, values, steps)
    whole = [curve | {"opacity": _FAINT, "showlegend": False, "hoverinfo": "skip"} for curve in curves]
    dotted = {"mode": "lines+markers", "marker": {"size": 4}}
    known = [curve | dotted | {"y": np.where(is_known, curve["y"], np.nan)} for curve in curves]
    return figure(
        [bars, *whole, *known],
        310,
        yaxis=axis("Tokens needed", domain=[0.52, 1], tickformat="d", nticks=5),
        **_above_trajectory(quantizer, steps, len(values), 0.48),
    )


def _above_trajectory(quantizer: BaseQuantizer, steps: range, n_steps: int, top: float) -> Properties:
    """Lay out the steps, and the lines of `_trajectory` up to that share of the height, with their legend."""
    x_range = [steps.start - 0.5, steps.stop - 0.5]
    return {
        "xaxis": axis(_steps_title(steps, n_steps), anchor="y2", range=x_range, showgrid=False, tickformat="d"),
        "yaxis2": axis("Actions, scaled", domain=[0, top], showticklabels=False, showgrid=False),
        "showlegend": len(quantizer.names) <= _MAX_DIMENSIONS,
        "legend": {"orientation": "h", "y": 0, "yref": "container", "yanchor": "bottom", "font": {"size": 11}},
    }


def footprint(tokenizer: ActionOrShared, id: int) -> go.Figure:
    """Draw the cells that a token covers on a time × dimension grid, with their bins counted from zero.

    >>> quantizer = wb.Quantizer([[-1, 0, 1]], max_error=0.5, order=1)
    >>> tokenizer = wb.ActionTokenizer(quantizer, wb.BPESerializer(bins=[3], lookahead=2, merges=[[2, 0]]))
    >>> wb.plots.footprint(tokenizer, 3).data[0].text
    (['1', '-1'],)
    """
    quantizer = tokenizer.vocabulary.quantizer
    n_dims = len(quantizer.column_names)
    cells = cells_from_zero(tokenizer, id)
    steps, dims, bins = np.nan_to_num(cells).astype(np.int64).T
    drawn_dims = np.unique(dims) if n_dims > _MAX_FOOTPRINT_ROWS else np.arange(n_dims)
    rows = drawn_dims.searchsorted(dims)
    n_steps = int(steps.max()) + 1
    values = np.full((len(drawn_dims), n_steps), None)
    values[rows, steps] = bins
    labels = np.full(values.shape, "", object)
    labels[rows, steps] = [str(each) if each or n_steps <= _MAX_NUMBERED_STEPS else "" for each in bins.tolist()]
    is_partial = np.isnan(cells[:, 2])
    labels[rows[is_partial], steps[is_partial]] = "…"
    reach = int(np.abs(bins).max(initial=1))
    trace = heatmap(values.tolist(), _NEGATIVE_TO_POSITIVE, zmin=-reach, zmax=reach, xgap=2, ygap=2, hoverinfo="skip")
    trace |= {"text": labels.tolist(), "texttemplate": "%{text}", "textfont": {"color": INK}}

    x_title = "Coefficient, from low frequencies to high" if has_frequencies(tokenizer) else _OWN_STEPS
    if len(drawn_dims) < n_dims:
        x_title += f"<br>in {len(drawn_dims)} of {n_dims} dimensions"
    x_axis = axis(x_title, range=[-0.5, max(n_steps, 8) - 0.5], showgrid=False, tickformat="d")
    names = [literal(quantizer.column_names[dim]) for dim in drawn_dims]
    return figure([trace], max(76 + 22 * len(names), 140), xaxis=x_axis, yaxis=named_axis(names, ticks=""))


def motion(tokenizer: ActionOrShared, id: int, episodes: Actions | None = None) -> go.Figure:
    """Draw the motion that a token stands for, from rest, in each dimension that it changes.

    A FAST token is put where `episodes` use it most often, or else at the start of a chunk. The figure says where.

    >>> quantizer = wb.Quantizer([[-1, 0, 1]], max_error=0.5, order=1)
    >>> tokenizer = wb.ActionTokenizer(quantizer, wb.BPESerializer(bins=[3], lookahead=2, merges=[[2, 2]]))
    >>> wb.plots.motion(tokenizer, 3).data[0].y
    (0, 1.0, 2.0)
    """
    table = analysis.motion(tokenizer, id, episodes)
    traces = []
    for dim, name in enumerate(table.columns):
        changes = table.iloc[:, dim]
        if np.abs(changes).max() > 1e-12:
            traces.append(line(name, [0, *changes], dim, mode="lines+markers", x0=-1))
    is_moving = bool(traces)
    remark = "" if is_moving else "This token stands for no motion"
    if is_actions(tokenizer) and not can_decode(tokenizer, id):
        remark = NOT_DECODABLE
    elif table.empty:
        remark = "No robot can decode this token"
    x_title = _OWN_STEPS
    if "place" in table.attrs:
        x_title = f"Step of the chunk<br>{wrapped(table.attrs['place'], _TITLE_CHARS)}"
    return figure(
        traces,
        240 + 16 * x_title.count("<br>"),
        legend={"font": {"size": 10}} | (LEGEND_ABOVE if len(traces) <= _MAX_NAMED_ABOVE else {}),
        xaxis=axis(x_title, tickformat="d", dtick=len(table) // 10 + 1, visible=is_moving, labelalias={"−1": "rest"}),
        yaxis=axis(f"Change, in {tokenizer.vocabulary.quantizer.motion_unit}", visible=is_moving),
        showlegend=True,
        annotations=[{"text": remark, "xref": "paper", "yref": "paper", "showarrow": False}] if remark else [],
    )


def bin_use(quantizer: Reconstructor, episodes: Actions) -> go.Figure:
    """Draw how often each bin of each dimension is used. Blank bins are never used.

    >>> quantizer = wb.Quantizer([[-1, 0, 1]], max_error=0.5, order=0)
    >>> wb.plots.bin_use(quantizer, [[[0], [0], [1]]]).data[0].customdata
    ([0, 2, 1],)
    """
    table = analysis.bin_use(quantizer, episodes)
    names = [literal(name) for name in quantizer_of(quantizer).column_names]
    rows = np.cumsum(table["bin"].diff() != 1) - 1  # The bins of one dimension rise by one.
    lowest = table["bin"].min()
    columns = table["bin"] - lowest
    uses = np.zeros((len(names), columns.max() + 1))
    uses[rows, columns] = table["uses"]
    strengths = np.where(uses > 0, np.log10(np.maximum(uses, 1)) + 1, np.nan)
    trace = heatmap(strengths, _BLUES, x0=lowest, zmin=0, ygap=2, hoverongaps=False)
    trace |= {"customdata": uses.astype(int).tolist(), "hovertemplate": "bin %{x}: %{customdata:,} uses<extra></extra>"}
    x_axis = axis("Bin, counted from zero<br>A stronger colour is used more", showgrid=False)
    height = max(86 + 18 * len(names), 200)
    return figure([trace], height, xaxis=x_axis, yaxis=named_axis(names, ticks=""))
