"""A report's HTML. `page.html` is its template, and every text that goes into it is escaped here."""

import html
from collections.abc import Iterable, Mapping
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING

import pandas as pd

from workbench.analysis.checks import conclusion
from workbench.analysis.display import CSS, checks_html, figures_html, table_html
from workbench.analysis.findings import Caution

if TYPE_CHECKING:
    import plotly.graph_objects as go

_HEADLINE = (
    "vocab_size",
    "bytes_per_token",
    "tokens_per_second",
    "tokens_per_step",
    "fertility",
    "worst_error",
    "worst_error_bounds",
    "utilization",
)
_PLOTLY_CONFIG = {"displayModeBar": False, "responsive": True, "typesetMath": False}


def figure_html(figure: "go.Figure", number: int) -> str:
    """Return a figure's HTML, which scrolls sideways in a window that is narrower than the figure can be."""
    plot = figure.to_html(full_html=False, include_plotlyjs=False, config=_PLOTLY_CONFIG, div_id=f"figure-{number}")
    meta = figure.layout.meta or {}
    width = meta.get("min_width", 0)
    return f'<div class="wb-scroll"><div style="min-width:{width}px">{plot}</div></div>'


def section_html(title: str, caption: str, body: str) -> str:
    heading = f"<h2>{html.escape(title)}</h2>"
    if caption:
        heading += f"<p>{html.escape(caption)}</p>"
    return f"<section>{heading}{body}</section>"


def page_html(
    *,
    title: str,
    about: str,
    checks: pd.DataFrame | None,
    findings: Iterable[str],
    metrics: Mapping[str, object],
    sections: Iterable[str],
    facts: Mapping[str, str],
) -> str:
    """Return the whole page. The `sections` are HTML already, and the `facts` make the table of settings."""
    from plotly.offline import get_plotlyjs

    items = []
    for sentence in findings:
        kind = ' class="wb-caution"' if isinstance(sentence, Caution) else ""
        items.append(f"<li{kind}>{html.escape(sentence)}</li>")
    headline = {name: metrics[name] for name in _HEADLINE if name in metrics}
    facts_table = pd.DataFrame(facts.items(), columns=["name", "value"])
    return Template(_read("page.html")).substitute(
        title=html.escape(title),
        style=CSS + _read("report.css"),
        plotly=get_plotlyjs(),
        about=html.escape(about),
        checks="" if checks is None else section_html("Checks", conclusion(checks), checks_html(checks)),
        findings="".join(items),
        headline=figures_html(headline),
        sections="".join(sections),
        facts=table_html(facts_table),
    )


def _read(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")
