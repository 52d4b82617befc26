"""Curves: compression, coverage, rank against frequency, superwords' transitions, and rate against distortion."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from workbench import analysis
from workbench.analysis.actions import short_label
from workbench.analysis.display import title_of
from workbench.analysis.groups import Grouped
from workbench.analysis.inputs import Corpus, is_shared, stands_for_actions
from workbench.analysis.rate_distortion import CURVES, Contender
from workbench.analysis.usage import before_superwords, headline_rate
from workbench.core.tokenizer import Tokenizer
from workbench.plots.style import (
    COLOURS,
    GREY,
    HEADLINE_PIXELS,
    Properties,
    axis,
    colour,
    figure,
    headline,
    line,
    literal,
    shortened,
    token_text,
)
from workbench.schemes import FAST_PLUS

_LOG_SCALE: Properties = {"type": "log", "dtick": 1, "tickformat": ","}
_FINE_LOG_SCALE: Properties = {"type": "log", "dtick": "D2", "tickformat": ",~r"}  # A format spells out 20 and 50.
_MAX_POINTS = 400
_MAX_MARKED_POINTS = 20
_MAX_TICKED_SIZES = 5
_WIDE_RATIO = 8  # Sizes are on a logarithmic axis if the largest is more than this many times the smallest.
_MAX_NAME_CHARS = 28
_LEGEND_ROW_PIXELS = 20
_COSTLIEST_COLOURS = ("#d1495b", "#e8710a", "#b59a14")
_CHEAPEST_COLOURS = ("#8a6fd1", "#1a9e77", "#2f7ed8")
_FAINT_LINE = {"color": "rgba(125,133,144,.35)", "width": 1}
_MARKED_SHARES = (0.5, 0.9)


def compression(
    tokenizer: Tokenizer | Mapping[str, Tokenizer],
    corpus: "Corpus | Mapping[str, Corpus]",
    *,
    n_merges: int | None = None,
) -> go.Figure:
    """Draw compression against vocabulary size. Either argument may be a mapping from names, for a curve each.

    `n_merges` marks a step of a single tokenizer, whose transition to superwords is marked too.
    For a shared vocabulary, a mapping of recordings is one corpus: `compression_by_group` has a curve for each robot.

    >>> tokenizer = wb.TextTrainer(["low lower lowest"]).train(258).tokenizer()
    >>> figure = wb.plots.compression(tokenizer, {"seen": ["low"], "new": ["log"]})
    >>> [(curve.name, curve.y.tolist()) for curve in figure.data]
    [('seen', [1.0, 1.5, 3.0]), ('new', [1.0, 1.5, 1.5])]
    """
    tokenizers = tokenizer if isinstance(tokenizer, Mapping) else {"": tokenizer}
    corpora = _named_corpora(corpus, are_robots=any(map(is_shared, tokenizers.values())))
    tables = {
        (tokenizer_name, corpus_name): analysis.compression(tokenizers[tokenizer_name], corpora[corpus_name])
        for tokenizer_name, corpus_name in product(tokenizers, corpora)
    }
    rate = headline_rate(*tables.values())
    traces = []
    for number, ((tokenizer_name, corpus_name), table) in enumerate(tables.items()):
        name = ", ".join(each for each in (tokenizer_name, corpus_name) if each)
        dash = "dot" if tokenizer_name and number % 2 else "solid"
        look = {"color": colour(number), "width": 2, "dash": dash}
        traces.append(_compression_curve(table, rate) | {"name": literal(name), "line": look})

    marks = [] if isinstance(tokenizer, Mapping) else _marks(tokenizer, n_merges, is_rising=rate == "bytes_per_token")
    x_axis = _size_axis(max(map(len, tables.values())))
    sizes = [each.vocab_size for each in tokenizers.values()]
    if max(sizes) > _WIDE_RATIO * min(sizes):  # The small one would be an upright line on a linear axis.
        x_axis |= _FINE_LOG_SCALE
    y_axis = axis(title_of(rate))
    if rate != "bytes_per_token":  # The other rates fall steeply.
        y_axis |= _FINE_LOG_SCALE
    height = 260 + _LEGEND_ROW_PIXELS * max(len(traces) - 2, 0)
    return figure(traces, height, xaxis=x_axis, yaxis=y_axis, shapes=marks)


def _named_corpora(corpus: Any, are_robots: bool) -> Mapping[str, Corpus]:
    """Return the corpora by name. One corpus gets an empty name, even if it is a mapping of robots."""
    is_several = isinstance(corpus, Mapping)
    if is_several and are_robots:
        is_several = all(isinstance(each, Mapping) for each in corpus.values())
    return corpus if is_several else {"": corpus}


def _size_axis(n_sizes: int) -> Properties:
    """Make the axis of vocabulary sizes. A few sizes get a tick each, since plotly would put ticks between them."""
    return axis("Vocabulary size (tokens)", tickformat=",", dtick=1 if n_sizes <= _MAX_TICKED_SIZES else None)


def _compression_curve(table: pd.DataFrame, rate: str) -> Properties:
    points = _thinned(table)
    return {
        "type": "scatter",
        "mode": "lines" if len(points) > _MAX_MARKED_POINTS else "lines+markers",
        "x": points["vocab_size"].to_numpy(),
        "y": points[rate].to_numpy(),
        "hovertemplate": f"%{{x:,}} tokens: %{{y:.3f}} {title_of(rate).lower()}<extra></extra>",
    }


def _thinned(table: pd.DataFrame) -> pd.DataFrame:
    """Keep the rows to draw of a long curve: spread on a linear and on a logarithmic axis, with both ends."""
    if len(table) <= _MAX_POINTS:
        return table
    linear = np.linspace(1, len(table), _MAX_POINTS // 2)
    logarithmic = np.geomspace(1, len(table), _MAX_POINTS // 2)
    numbers = np.rint(np.append(linear, logarithmic)).astype(int)
    return table.iloc[np.unique(numbers) - 1]


def _marks(tokenizer: Tokenizer, n_merges: int | None, *, is_rising: bool = False) -> list[Properties]:
    """Mark a step before the last, and the transition to superwords, whose label keeps clear of the curve."""
    sizes = tokenizer.vocabulary.sizes_by_step
    marks = []
    if n_merges is not None and n_merges < tokenizer.n_merges:
        marks.append(_upright_line(int(sizes[n_merges])))
    if narrow := before_superwords(tokenizer):
        marks.append(_upright_line(int(sizes[narrow.n_merges]), "superwords", is_label_low=is_rising))
    return marks


def _upright_line(x: float, label: str = "", *, is_label_low: bool = False) -> Properties:
    """Make a line across the whole height: dashed if it has a label, and else dotted."""
    look = {"color": GREY, "dash": "dash" if label else "dot", "width": 1.5}
    shape: Properties = {"type": "line", "x0": x, "x1": x, "y0": 0, "y1": 1, "yref": "paper", "line": look}
    if label:
        end, edge = ("start", "bottom") if is_label_low else ("end", "top")
        shape["label"] = {"text": label, "textposition": end, "textangle": 0, "xanchor": "left", "yanchor": edge}
    return shape


def compression_by_group(tokenizer: Tokenizer, corpus: Grouped, *, n_merges: int | None = None) -> go.Figure:
    """Draw each group's cost against vocabulary size, the costliest first. `n_merges` marks a step.

    Parallel groups are drawn alone, and their cost is in tokens. Any other cost is in tokens per byte or per step.
    The axis is logarithmic, so equal gaps are equal ratios. Of more than eight groups, the three costliest and the
    three cheapest at the end have a colour, and the others are grey and named under the pointer.

    >>> corpus = wb.TextCorpus({"en": ["yes"] * 10, "el": ["ναι"] * 10})
    >>> tokenizer = wb.TextTrainer(corpus, balance=corpus).train(259).tokenizer()
    >>> [(curve.name, curve.y.tolist()) for curve in wb.plots.compression_by_group(tokenizer, corpus).data]
    [('el', [60, 50, 40, 30]), ('en', [30, 30, 30, 30])]
    """
    table = analysis.compression_by_group(tokenizer, corpus)
    is_parallel = "parity" in table
    if is_parallel:
        table = table[table["parity"].notna().to_numpy()]
        title, costs = "Tokens for the same text", table["n_tokens"].to_numpy()
    elif "bytes_per_token" in table:
        title, costs = "Tokens per byte", 1 / table["bytes_per_token"].to_numpy()
    else:
        title, costs = "Tokens per step", table["tokens_per_step"].to_numpy()
    sizes = table["vocab_size"].to_numpy()
    groups = sorted(table.groupby("group").indices.items())  # The order of names keeps each one's colour.
    ranked = sorted(enumerate(groups), key=lambda entry: -costs[entry[1][1][-1]])
    traces = []
    for place, (number, (name, rows)) in enumerate(ranked):
        hover = f"{literal(name)}<br>%{{y:,.4~r}} at a size of %{{x:,}}<extra></extra>"
        look = _picked_out(place, len(ranked)) if len(ranked) > len(COLOURS) else {}
        curve = line(shortened(str(name), _MAX_NAME_CHARS), costs[rows], number, x=sizes[rows], hovertemplate=hover)
        traces.append(curve | look)
    layout: Properties = {}
    if is_parallel:
        gap = table["parity"].to_numpy()[sizes == sizes.max()].max()
        layout = headline(f"The costliest ends at {gap:.2f} times the cheapest")
    return figure(
        traces,
        320 + HEADLINE_PIXELS * is_parallel,
        xaxis=_size_axis(tokenizer.n_merges + 1),
        yaxis=axis(title, type="log", tickformat=",~r", nticks=6),
        shapes=_marks(tokenizer, n_merges),
        legend={"font": {"size": 11}, "traceorder": "normal"},
        **layout,
    )


def _picked_out(place: int, n_groups: int) -> Properties:
    """Style the curve of one of many groups by its place from the costliest. The grey ones share a legend's entry."""
    n_grey = n_groups - len(_COSTLIEST_COLOURS) - len(_CHEAPEST_COLOURS)
    shade = [*_COSTLIEST_COLOURS, *[""] * n_grey, *_CHEAPEST_COLOURS][place]
    if shade:
        return {"line": {"color": shade, "width": 2}, "zorder": 1}
    grey = {"line": _FAINT_LINE, "legendgroup": "others"}
    return grey | ({"name": f"{n_grey} others"} if place == len(_COSTLIEST_COLOURS) else {"showlegend": False})


def _by_top(tokenizer: Tokenizer, table: pd.DataFrame, column: str, hover: str) -> Properties:
    """Make the curve of one column of the table of `analysis.coverage`."""
    points = _thinned(table)
    if stands_for_actions(tokenizer):
        labels = [short_label(tokenizer, id) for id in points["id"].tolist()]
    else:
        labels = points["token"].tolist()
    return {
        "type": "scatter",
        "mode": "lines",
        "x": points["top"].to_numpy(),
        "y": points[column].to_numpy(),
        "text": [token_text(label) for label in labels],
        "line": {"color": colour(0), "width": 2},
        "hovertemplate": f"number %{{x:,}}: %{{text}}<br>{hover}<extra></extra>",
    }


def coverage(tokenizer: Tokenizer, corpus: Corpus, *, n_merges: int | None = None) -> go.Figure:
    """Draw the share of the corpus that its most used tokens cover, and say how many cover half, and nine tenths.

    >>> wb.plots.coverage(wb.ByteTokenizer(), ["aaab"]).data[0].y.tolist()
    [0.75, 1.0]
    """
    table = analysis.coverage(tokenizer, corpus, n_merges=n_merges)
    trace = _by_top(tokenizer, table, "coverage", "%{y:.1%} covered")
    trace |= {"fill": "tozeroy", "fillcolor": "rgba(47,126,216,0.12)"}
    half, most = (np.searchsorted(table["coverage"].to_numpy(), _MARKED_SHARES) + 1).tolist()
    summary = f"Tokens needed: {half:,} to cover 50%, and {most:,} for 90%"
    return figure(
        [trace],
        260,
        **(headline(summary) if most <= len(table) else {}),
        xaxis=axis("Number of tokens, the most used first", **_LOG_SCALE),
        yaxis=axis(f"Share of {tokenizer.vocabulary.atom_name}s covered", tickformat=".0%", range=[0, 1.02]),
    )


def rank_frequency(tokenizer: Tokenizer, corpus: Corpus, *, n_merges: int | None = None) -> go.Figure:
    """Draw each token's uses against its rank by use, on logarithmic axes.

    >>> curve = wb.plots.rank_frequency(wb.ByteTokenizer(), ["aaab"]).data[0]
    >>> curve.text, curve.y.tolist()
    (('a', 'b'), [3, 1])
    """
    table = analysis.coverage(tokenizer, corpus, n_merges=n_merges)
    trace = _by_top(tokenizer, table, "uses", "%{y:,} uses")
    return figure([trace], xaxis=axis("Rank by use", **_LOG_SCALE), yaxis=axis("Uses", **_LOG_SCALE))


def transitions(table: pd.DataFrame) -> go.Figure:
    """Draw the table of `analysis.transitions`: compression against the size from which tokens may span words.

    >>> text = ["to be or not to be"] * 2
    >>> table = wb.analysis.transitions(text, text, vocab_size=263, superwords_from=[259])
    >>> wb.plots.transitions(table).data[0].text
    ('12.5% fewer', 'plain BPE')
    """
    savings = [f"{abs(saving):.1%} {'more' if saving < 0 else 'fewer'}" for saving in table["saving"].iloc[:-1]]
    trace = line(
        "superwords",
        table["bytes_per_token"].tolist(),
        0,
        x=table["superwords_from"].tolist(),
        mode="lines+markers+text",
        text=[*savings, "plain BPE"],
        textposition=[*(("top center", "bottom center")[at % 2] for at in range(len(savings))), "middle left"],
        cliponaxis=False,
        hovertemplate="from %{x:,}: %{y:.3f} bytes per token<extra></extra>",
    )
    return figure(
        [trace],
        300,
        xaxis=axis("Superwords from (vocabulary size)<br>The labels compare tokens with plain BPE", tickformat=","),
        yaxis=axis("Bytes per token, held out"),
        margin={"l": 8, "r": 24, "t": 24, "b": 8},
    )


def rate_distortion(table: pd.DataFrame) -> go.Figure:
    """Draw the table of `analysis.rate_distortion`: tokens against the worst and the RMS error.

    The upright line is the error bound, and the axis says so if that is the default one.
    A hollow point had moves that were out of range, and clipped.

    >>> wave = [np.sin(np.arange(64) / 4).reshape(-1, 1)]
    >>> table = wb.analysis.rate_distortion(wave, wave, vocab_size=200, error_factors=[1], fast_scales=[10])
    >>> [trace.name for trace in wb.plots.rate_distortion(table).data if trace.showlegend]
    ['Set-BPE', 'flat BPE', 'FAST', 'tube', 'plain binning']
    """
    rate = headline_rate(table)
    traces = []
    for number, (name, contender) in enumerate(CURVES.items()):
        rows = table[table["scheme"] == name]
        if rows.empty:
            continue
        curve = _contender_curve(contender, number, rows, rate) | {"legendgroup": name}
        traces.append(curve | {"x": rows["worst_error_bounds"].tolist(), "xaxis": "x1", "showlegend": True})
        traces.append(curve | {"x": rows["rms_error_share"].tolist(), "xaxis": "x2", "showlegend": False})
    bound = "the default bound" if table.attrs.get("is_default_bound") else "the bound"
    rms_axis = axis("RMS error<br>(share of the range)", domain=[0.52, 1], **_FINE_LOG_SCALE)
    return figure(
        traces,
        356,
        shapes=[_upright_line(1, " the bound", is_label_low=True)],
        xaxis=axis(f"Worst error<br>(times {bound})", domain=[0, 0.48], **_FINE_LOG_SCALE),
        xaxis2=rms_axis | {"tickformat": "~%"},
        yaxis=axis(title_of(rate), **_FINE_LOG_SCALE),
    )


def _contender_curve(contender: Contender, number: int, rows: pd.DataFrame, rate: str) -> Properties:
    """Make a scheme's curve without its errors, which differ between the two halves of the figure."""
    shade = colour(number) if contender.merges else GREY
    shape, size, outline = ("diamond", 12, 2.5) if contender.scheme == FAST_PLUS.name else ("circle", 8, 0)
    symbols = [f"{shape}-open" if n_clipped else shape for n_clipped in rows["n_clipped"]]
    notes = [f"{contender.spelled(row.setting)}, {row.n_clipped:,} cells clipped" for row in rows.itertuples()]
    return line(
        contender.title,
        rows[rate].tolist(),
        number,
        mode="lines+markers",
        marker={"size": size, "color": shade, "symbol": symbols, "line": {"width": outline}},
        line={"color": shade, "width": 1.6},
        text=notes,
    )
