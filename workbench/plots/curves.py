"""Compression, coverage and frequency curves."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import plotly.graph_objects as go

from workbench import analysis
from workbench.analysis.display import title_of
from workbench.analysis.metrics import vocab_sizes
from workbench.core.tokenizer import Tokenizer
from workbench.plots.style import GREY, axis, colour, figure, literal, thinned, token_text

_LOGARITHMIC = {"type": "log", "dtick": 1, "tickformat": ","}


def compression(
    tokenizer: Tokenizer | Mapping[str, Tokenizer], corpus: Any, *, n_merges: int | None = None
) -> go.Figure:
    """Compression against vocabulary size. Either argument may be a mapping from names, for a curve each.

    `n_merges` marks a step of a single tokenizer.
    """
    traces, rate = [], "bytes_per_token"
    named = (each if isinstance(each, Mapping) else {"": each} for each in (tokenizer, corpus))
    for number, ((name, each), (part_name, part)) in enumerate(product(*(each.items() for each in named))):
        table = analysis.compression(each, part)
        table, rate = table.iloc[thinned(len(table))], table.columns[-1]
        traces.append(
            {
                "type": "scatter",
                "mode": "lines" if len(table) > 20 else "lines+markers",
                "x": table["vocab_size"].to_numpy(),
                "y": table[rate].to_numpy(),
                "name": literal(", ".join(filter(None, [name, part_name]))),
                "line": {"color": colour(number), "width": 2, "dash": "dot" if name and number % 2 else "solid"},
                "hovertemplate": f"%{{x:,}} tokens: %{{y:.3f}} {title_of(rate).lower()}<extra></extra>",
            }
        )
    marks = []
    if isinstance(tokenizer, Tokenizer) and n_merges is not None and n_merges < tokenizer.n_merges:
        x = int(vocab_sizes(tokenizer)[n_merges])
        marks = [
            {
                "type": "line",
                "x0": x,
                "x1": x,
                "y0": 0,
                "y1": 1,
                "yref": "paper",
                "line": {"color": GREY, "dash": "dot"},
            }
        ]
    x_axis = axis("Vocabulary size (tokens)", tickformat=",")
    if all(len(trace["x"]) < 6 for trace in traces):
        x_axis["dtick"] = 1
    falling = {} if rate == "bytes_per_token" else {"type": "log", "dtick": "D2", "minorloglabels": "complete"}
    return figure(traces, xaxis=x_axis, yaxis=axis(title_of(rate), **falling), shapes=marks)


def _by_top(tokenizer: Tokenizer, corpus: Any, n_merges: int | None, column: str, hover: str) -> dict[str, Any]:
    table = analysis.coverage(tokenizer, corpus, n_merges=n_merges)
    table = table.iloc[thinned(len(table))]
    return {
        "type": "scatter",
        "mode": "lines",
        "x": table["top"].to_numpy(),
        "y": table[column].to_numpy(),
        "text": [token_text(token) for token in table["token"]],
        "line": {"color": colour(0), "width": 2},
        "hovertemplate": f"number %{{x:,}}: %{{text}}<br>{hover}<extra></extra>",
    }


def coverage(tokenizer: Tokenizer, corpus: Any, *, n_merges: int | None = None) -> go.Figure:
    """The share of the corpus that its most used tokens cover."""
    trace = _by_top(tokenizer, corpus, n_merges, "coverage", "%{y:.1%} covered")
    return figure(
        [trace | {"fill": "tozeroy", "fillcolor": "rgba(47,126,216,0.12)"}],
        xaxis=axis("Most used tokens", **_LOGARITHMIC),
        yaxis=axis(f"Share of {tokenizer._atom_name}s covered", tickformat=".0%", range=[0, 1.02]),
    )


def rank_frequency(tokenizer: Tokenizer, corpus: Any, *, n_merges: int | None = None) -> go.Figure:
    """Each token's uses against its rank by use, on logarithmic axes."""
    trace = _by_top(tokenizer, corpus, n_merges, "uses", "%{y:,} uses")
    return figure([trace], xaxis=axis("Rank by use", **_LOGARITHMIC), yaxis=axis("Uses", **_LOGARITHMIC))
