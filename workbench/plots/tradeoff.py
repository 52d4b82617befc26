"""Rate against distortion."""

import pandas as pd
import plotly.graph_objects as go

from workbench.analysis.display import title_of
from workbench.analysis.tradeoff import CONTENDERS, Contender
from workbench.plots.style import FINE_LOG_SCALE, GREY, Properties, axis, colour, figure, line, upright_line


def rate_distortion(table: pd.DataFrame) -> go.Figure:
    """The table of `analysis.rate_distortion`: tokens against the worst and the RMS error. Lower left is better.

    The upright line is the error bound. A hollow point had moves that were out of range, and clipped.

    >>> wave = [np.sin(np.arange(64) / 4).reshape(-1, 1)]
    >>> table = wb.analysis.rate_distortion(wave, wave, vocab_size=200, error_factors=[1], fast_scales=[10])
    >>> [trace.name for trace in wb.plots.rate_distortion(table).data if trace.showlegend]
    ['Set-BPE', 'flat BPE', 'FAST', 'tube', 'plain binning']
    """
    rate = "tokens_per_second" if "tokens_per_second" in table else "tokens_per_step"
    has_bound = "worst_error_bounds" in table  # an earlier release's table lacks it
    worst = "worst_error_bounds" if has_bound else "worst_error_share"
    traces = []
    for number, contender in enumerate(CONTENDERS.values()):
        rows = table[table["scheme"] == contender.name]
        if rows.empty:
            continue
        curve = _curve(contender, number, rows, rate)
        traces.append(curve | {"x": rows[worst].tolist(), "xaxis": "x1", "showlegend": True})
        traces.append(curve | {"x": rows["rms_error_share"].tolist(), "xaxis": "x2", "showlegend": False})
    worst_axis = axis("Worst error (share of a dimension's range)", tickformat="~%")
    if has_bound:
        worst_axis = axis("Worst error (times the bound)", tickformat="~g")
    return figure(
        traces,
        340,
        shapes=[upright_line(1, " the bound", is_label_low=True)] if has_bound else [],
        xaxis=worst_axis | FINE_LOG_SCALE | {"domain": [0, 0.48]},
        xaxis2=axis("RMS error (share of a dimension's range)", domain=[0.52, 1], tickformat="~%", **FINE_LOG_SCALE),
        yaxis=axis(title_of(rate), **FINE_LOG_SCALE),
    )


def _curve(contender: Contender, number: int, rows: pd.DataFrame, rate: str) -> Properties:
    """All that the two halves of the figure share."""
    shade = colour(number) if contender.merges else GREY
    symbols = ["circle-open" if n_clipped else "circle" for n_clipped in rows["n_clipped"]]
    notes = [f"{contender.spelled(row.setting)}, {row.n_clipped:,} cells clipped" for row in rows.itertuples()]
    return line(
        contender.title,
        rows[rate].tolist(),
        number,
        mode="lines+markers",
        marker={"size": 8, "color": shade, "symbol": symbols},
        line={"color": shade, "width": 1.6},
        text=notes,
        legendgroup=contender.name,
    )
