"""Bar charts, and the overlap of vocabularies."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from workbench import analysis
from workbench.analysis.display import title_of
from workbench.analysis.metrics import token_columns
from workbench.core.tokenizer import Tokenizer
from workbench.core.trainer import Trainer
from workbench.plots.style import BLUES, INK, axis, colour, figure, literal, named_axis, token_text

_MAX_BARS = 40


def _ranked_bars(names: list[str], values: Any, title: str, number_format: str) -> go.Figure:
    trace = {"type": "bar", "orientation": "h", "x": list(values), "y": list(range(len(names))), "hovertext": names}
    labelled = {"texttemplate": f"%{{x:{number_format}}}", "textposition": "outside", "cliponaxis": False}
    bars = trace | labelled | {"marker": {"color": colour(0)}, "hoverinfo": "text"}
    x_axis = axis(title, range=[0, 1.12 * max(values, default=1)])
    return figure([bars], 70 + 22 * len(names), xaxis=x_axis, yaxis=named_axis(names))


def candidates(trainer: Trainer[Any], n: int = 10, *, n_merges: int | None = None) -> go.Figure:
    """A trainer's best next merges and their counts."""
    table = analysis.candidates(trainer, n, n_merges=n_merges)
    names = [
        " + ".join(map(token_text, filter(None, [row.left_token, row.right_token])))
        + f" at +{row.offset}" * bool(row.offset)
        for row in table.itertuples()
    ]
    return _ranked_bars(names, table["count"].tolist(), "Count", ",")


def token_lengths(tokenizer: Tokenizer, corpus: Any, *, n_merges: int | None = None) -> go.Figure:
    """The share of each token length, in the vocabulary and in the encoded corpus."""
    columns = token_columns(tokenizer, corpus, n_merges)
    longest = int(np.quantile(columns["length"], 0.98)) + 1
    lengths, traces = np.minimum(columns["length"], longest), []
    for number, (name, weights) in enumerate({"in the vocabulary": None, "in use": columns["uses"]}.items()):
        counts = np.bincount(lengths, weights)[1:]
        shares = {"x": np.arange(1, len(counts) + 1), "y": counts / max(counts.sum(), 1)}
        traces.append({"type": "bar", "name": name, "marker": {"color": colour(number)}, **shares})
    last_bar = f"; the last is {longest} or more" * bool(columns["length"].max() > longest)
    title = f"Token length ({tokenizer._atom_name}s{last_bar})"
    x_axis = axis(title, dtick=1 if lengths.max() < 12 else None)
    return figure(traces, xaxis=x_axis, yaxis=axis("Share of tokens", tickformat=".0%"))


def by_group(
    tokenizer: Tokenizer | pd.DataFrame,
    corpus: Any = None,
    *,
    reference: str | None = None,
    n_merges: int | None = None,
) -> go.Figure:
    """The groups of a corpus, the worst served first: by parity on parallel text, and else by compression.

    In place of the tokenizer and corpus it takes the table of `analysis.by_group`.
    """
    table: Any = tokenizer
    if isinstance(tokenizer, Tokenizer):
        table = analysis.by_group(tokenizer, corpus, reference=reference, n_merges=n_merges)
    column = next(
        name for name in ("parity", "bytes_per_token", "tokens_per_second", "tokens_per_step") if name in table
    )
    title = "Parity (tokens, relative to the group at 1.00)" if column == "parity" else title_of(column)
    title += f", for the {_MAX_BARS} worst served of {len(table):,}" * (len(table) > _MAX_BARS)
    table = table.head(_MAX_BARS)
    return _ranked_bars([literal(name[-40:]) for name in table["group"]], table[column].tolist(), title, ".2f")


def overlap(tokenizers: Mapping[str, Tokenizer]) -> go.Figure:
    """The share of each row's tokens that each column has too."""
    names = [literal(name[:28]) for name in tokenizers]
    trace = {"type": "heatmap", "z": analysis.overlap(tokenizers).to_numpy().tolist(), "zmin": 0, "zmax": 1.6}
    look = {
        "colorscale": BLUES,
        "showscale": False,
        "texttemplate": "%{z:.0%}",
        "textfont": {"color": INK},
        "xgap": 2,
        "ygap": 2,
        "hoverinfo": "skip",
    }
    columns = named_axis(names, range=[-0.5, len(names) - 0.5], ticks="")
    return figure([trace | look], max(260, 60 + 36 * len(names)), xaxis=columns, yaxis=named_axis(names, ticks=""))
