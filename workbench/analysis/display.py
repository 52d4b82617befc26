"""Numbers and tables as people read them, for the panel and for reports."""

import html
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from workbench.support.chips import visible

CSS = Path(__file__).with_suffix(".css").read_text("utf-8")
_TITLES = {
    "vocab_size": "Vocabulary",
    "n_tokens": "Tokens",
    "rank": "Rank",
    "fertility": "Tokens per word",
    "rms_error": "RMS error",
    "max_error": "Error bound",
    "worst_error_share": "Worst error, of range",
    "rms_error_share": "RMS error, of range",
    "n_clipped": "Cells clipped",
    "renyi_efficiency_seen": "Rényi eff., tokens seen",
    "renyi_efficiency_vocab": "Rényi eff., vocabulary",
    "utilization": "Vocabulary used",
}
_SHARES = ("utilization", "byte_fallback", "unknown", "coverage", "worst_error_share", "rms_error_share")


def title_of(name: str) -> str:
    return _TITLES.get(name) or name.removeprefix("n_").replace("_", " ").capitalize()


def shown(name: str, value: Any) -> str:
    """A cell as HTML. Text is escaped, and put in `<code>`, which MathJax leaves alone."""
    if not (pd.api.types.is_number(value) or pd.api.types.is_bool(value) or value is None or value is pd.NA):
        value = str(value)
        if name != "token":
            return f'<code class="wb-text" dir="auto">{html.escape(value)}</code>'
        text = html.escape(visible(value, 80))
        return f'<code class="wb-token" dir="auto" title="{text}">{text}</code>'
    if pd.isna(value) or (name == "rank" and value == 0):
        return "–"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if name == "id":
        return str(value)
    if name == "rank":
        return f"#{value}"
    if name in _SHARES:
        return f"{value:.2%}" if 0 < value < 0.1 else f"{value:.1%}"
    return f"{value:,.0f}" if isinstance(value, int | np.integer) or abs(value) >= 1000 else f"{value:.3g}"


def with_index(table: pd.DataFrame) -> pd.DataFrame:
    """With its row names as a column, if it has any."""
    return table if table.index.dtype.kind == "i" and table.index.name is None else table.reset_index()


def table_html(table: pd.DataFrame, *, max_rows: int = 60, clickable: bool = False) -> str:
    """With `clickable`, a row sends its `id` when clicked."""
    table = with_index(table).rename(columns=str)
    sides = {name: "" if pd.api.types.is_numeric_dtype(table[name]) else ' class="wb-left"' for name in table}
    rows = ["<tr>" + "".join(f"<th{side}>{html.escape(title_of(name))}</th>" for name, side in sides.items()) + "</tr>"]
    for row in table.head(max_rows).to_dict("records"):
        cells = "".join(f"<td{sides[name]}>{shown(name, row[name])}</td>" for name in row)
        rows.append(f'<tr data-action="{row["id"]}" tabindex="0">{cells}</tr>' if clickable else f"<tr>{cells}</tr>")
    rest = f'<div class="wb-note">and {len(table) - max_rows:,} more</div>' if len(table) > max_rows else ""
    return f'<div class="wb-scroll"><table class="wb-table">{"".join(rows)}</table></div>{rest}'


def figures_html(metrics: Mapping[str, Any]) -> str:
    tiles = (f"<div><b>{shown(name, value)}</b> <span>{title_of(name)}</span></div>" for name, value in metrics.items())
    return f'<div class="wb-figures">{"".join(tiles)}</div>'
