"""Bar charts of candidates, token lengths and groups, and a heat map of the overlap of vocabularies."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from workbench import analysis
from workbench.analysis.actions import short_label
from workbench.analysis.coverage import token_columns
from workbench.analysis.display import title_of
from workbench.analysis.groups import Grouped
from workbench.analysis.inputs import Corpus, stands_for_actions
from workbench.analysis.usage import headline_rate
from workbench.core.tokenizer import Tokenizer
from workbench.core.trainer import Trainer
from workbench.plots.style import (
    INK,
    Properties,
    axis,
    colour,
    figure,
    heatmap,
    literal,
    named_axis,
    shortened,
    sum_text,
    wrapped,
)
from workbench.plots.tokens import key_to_signs
from workbench.support.arrays import Array

_MAX_BARS = 40
_TITLE_CHARS = 48
_HEADING_CHARS = 14
_OVERLAP_COLOURS = [[0, "#e6effa"], [1, "#86b7f0"]]


def _ranked_bars(names: list[str], values: list[float], title: str, number_format: str) -> go.Figure:
    trace: Properties = {
        "type": "bar",
        "orientation": "h",
        "x": values,
        "y": list(range(len(names))),
        "hovertext": names,
        "hoverinfo": "text",
        "texttemplate": f"%{{x:{number_format}}}",
        "textposition": "outside",
        "cliponaxis": False,
        "marker": {"color": colour(0)},
    }
    x_axis = axis(title, range=[0, 1.16 * max(values, default=1)], separatethousands=True)
    return figure([trace], 70 + 16 * title.count("<br>") + 22 * len(names), xaxis=x_axis, yaxis=named_axis(names))


def candidates(trainer: Trainer[Tokenizer], n: int = 10, *, n_merges: int | None = None) -> go.Figure:
    """Draw a trainer's `n` best next merges and their counts.

    >>> figure = wb.plots.candidates(wb.TextTrainer(["ababab"]))
    >>> figure.layout.yaxis.ticktext, figure.data[0].x
    (('a + b', 'b + a'), (3, 2))
    """
    table = analysis.candidates(trainer, n, n_merges=n_merges)
    tokenizer = trainer.tokenizer(n_merges)
    names, shown = [], []
    for row in table.itertuples():
        is_pair = row.left is not pd.NA
        labels = [short_label(tokenizer, id) for id in (row.left, row.right)] if is_pair else [row.left_token]
        shown += labels
        name = sum_text(labels)
        if row.offset:
            name += f" at +{row.offset}t"
        names.append(name)
    title = "Times that the pair occurs"
    if not stands_for_actions(tokenizer) and (signs := key_to_signs(shown)):
        title += f"<br>{wrapped(signs, _TITLE_CHARS)}"
    return _ranked_bars(names, table["count"].tolist(), title, ",")


def token_lengths(tokenizer: Tokenizer, corpus: Corpus, *, n_merges: int | None = None) -> go.Figure:
    """Draw the share of each token length, in the vocabulary and in the encoded corpus.

    >>> tokenizer = wb.TextTrainer(["abab"]).train(257).tokenizer()
    >>> in_vocabulary, in_use = wb.plots.token_lengths(tokenizer, ["abababc"]).data
    >>> in_use.y.tolist()
    [0.25, 0.75]
    """
    columns = token_columns(tokenizer, corpus, n_merges)
    longest = int(np.quantile(columns["length"], 0.98)) + 1
    lengths = np.minimum(columns["length"], longest)
    traces = [
        _share_bars("in the vocabulary", np.bincount(lengths), 0),
        _share_bars("in use", np.bincount(lengths, columns["uses"]), 1),
    ]
    unit = f"{tokenizer.vocabulary.atom_name}s"
    if columns["length"].max() > longest:
        unit += f"; the last is {longest} or more"
    x_axis = axis(f"Token length ({unit})", dtick=1 if lengths.max() < 12 else None)
    return figure(traces, xaxis=x_axis, yaxis=axis("Share of tokens", tickformat=".0%"))


def _share_bars(name: str, counts_by_length: Array, number: int) -> Properties:
    counts = counts_by_length[1:]
    return {
        "type": "bar",
        "name": name,
        "marker": {"color": colour(number)},
        "x": np.arange(1, len(counts) + 1),
        "y": counts / max(counts.sum(), 1),
    }


def by_group(
    tokenizer: Tokenizer | pd.DataFrame,
    corpus: Grouped | None = None,
    *,
    reference: str | None = None,
    n_merges: int | None = None,
) -> go.Figure:
    """Draw the parity of a corpus's parallel groups, the worst served first, or else each group's compression.

    In place of the tokenizer and corpus it takes the table of `analysis.by_group`.

    >>> corpus = wb.TextCorpus({"en": ["yes"], "el": ["ναι"]})
    >>> figure = wb.plots.by_group(wb.ByteTokenizer(), corpus, reference="en")
    >>> figure.layout.yaxis.ticktext, figure.data[0].x
    (('el', 'en'), (2.0, 1.0))
    """
    if isinstance(tokenizer, pd.DataFrame):
        table = tokenizer
    elif corpus is None:
        raise TypeError("by_group needs a corpus with the tokenizer, or else the table of analysis.by_group")
    else:
        table = analysis.by_group(tokenizer, corpus, reference=reference, n_merges=n_merges)
    column = "parity" if "parity" in table else headline_rate(table)
    title = (
        "Parity: tokens for the same text,<br>relative to the group at 1.00" if column == "parity" else title_of(column)
    )
    shown = table.dropna(subset=column).head(_MAX_BARS)
    if len(shown) < len(table):
        title += f"<br>for the first {len(shown)} of {len(table):,} groups"
    names = [literal(shortened(name, 40)) for name in shown["group"]]
    return _ranked_bars(names, shown[column].tolist(), title, ".2f")


def overlap(tokenizers: Mapping[str, Tokenizer]) -> go.Figure:
    """Draw the share of each row's tokens that each column has too.

    >>> trainer = wb.TextTrainer(wb.load_sample()).train(512)
    >>> wb.plots.overlap({"bytes": trainer.tokenizer(0), "trained": trainer.tokenizer()}).data[0].z
    ([1.0, 1.0], [0.5, 1.0])
    """
    names = [wrapped(shortened(name, 2 * _HEADING_CHARS), _HEADING_CHARS) for name in tokenizers]
    shares = analysis.overlap(tokenizers).to_numpy()
    labels = [{"x": column, "y": row, "text": _percent(share)} for (row, column), share in np.ndenumerate(shares)]
    trace = heatmap(shares.tolist(), _OVERLAP_COLOURS, zmin=0, zmax=1, xgap=2, ygap=2, hoverinfo="skip")
    look = {"ticks": "", "tickfont": {"size": 11}}
    rows = named_axis(names, "Of the tokens of…", **look)
    columns = named_axis(names, "…the share that is also in", side="top", autotickangles=[0, -90], **look)
    return figure(
        [trace],
        max(220, 140 + 40 * len(names)),
        template={"layout": {"annotationdefaults": {"showarrow": False, "font": {"color": INK}}}},
        annotations=labels,
        xaxis=columns | {"range": [-0.5, len(names) - 0.5]},
        yaxis=rows,
    )


def _percent(share: float) -> str:
    """Spell a share so that only none reads 0%, and only all reads 100%."""
    if 0 < share < 0.01:
        return "&lt;1%"
    return "&gt;99%" if 0.99 < share < 1 else f"{share:.0%}"
