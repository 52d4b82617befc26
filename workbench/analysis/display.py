"""Tables as people read them: in a notebook, as HTML for the panel and for reports, and as CSV for spreadsheets."""

import csv
import html
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from workbench.files.saving import write_files
from workbench.support.visible import visible

CSS = Path(__file__).with_suffix(".css").read_text("utf-8")
CHECK_COLUMNS = ["check", "status", "ids", "detail"]

_TITLES = {
    "vocab_size": "Vocabulary",
    "fertility": "Tokens per word",
    "rms_error": "RMS error",
    "max_error": "Error bound",
    "worst_error_share": "Worst error, of range",
    "worst_error_bounds": "Worst error, × the bound",
    "setting": "Setting: × the bound, or FAST's scale",
    "rms_error_share": "RMS error, of range",
    "n_clipped": "Cells clipped",
    "renyi_efficiency_seen": "Rényi eff., tokens seen",
    "renyi_efficiency_vocab": "Rényi eff., vocabulary",
    "utilization": "Vocabulary used",
    "document_share": "Documents that change",
    "growth": "More tokens",
    "own_vocab_size": "Alone: vocabulary",
    "own_tokens_per_step": "Alone: tokens per step",
    "gini": "Gini index",
    "mean_tokens": "Tokens, on average",
    "first_step_tokens": "Tokens for the first step",
    "longest_tokens": "Tokens of the longest",
    "n_over_budget": "Over the budget",
    "token_share": "Old tokens that change",
}
_SHARE_COLUMNS = (
    "utilization",
    "byte_fallback",
    "unknown",
    "coverage",
    "saving",
    "growth",
    "worst_error_share",
    "rms_error_share",
    "document_share",
    "token_share",
)
_TOKEN_COLUMNS = ("token", "left_token", "right_token", "before", "after", "output")
_UNKNOWN_IF_ZERO = ("rank", "count")  # An atom has neither, and a file may record no counts.
_LEAST_SHARE = 0.0001
_MAX_TOKEN_CHARS = 80
_MAX_NOTEBOOK_CHARS = 200
_RISKY_STARTS = ("'", "\t", "\r", "\n")
_FORMULA_STARTS = ("=", "+", "-", "@")


class TokenTable(pd.DataFrame):
    """A DataFrame in all but its HTML, which shows ␣, ↵ and ⇥ and typesets nothing. The values are the tokens' own."""

    @property
    def _constructor(self) -> type["TokenTable"]:
        return TokenTable

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Pickle as a plain DataFrame, so that the pickle names none of our modules."""
        return pd.DataFrame(self).__finalize__(self).__reduce__()

    def _repr_html_(self) -> str | None:
        if list(self.columns) == CHECK_COLUMNS:  # pandas would cut its sentences short.
            return f"<style>{CSS}</style>{checks_html(self)}"
        table = pd.DataFrame(self, copy=True)
        for place, name in enumerate(table.columns):
            if name in _TOKEN_COLUMNS:
                table.isetitem(place, table.iloc[:, place].map(_with_signs))
        if table.index.name in _TOKEN_COLUMNS:
            table.index = table.index.map(_with_signs)
        markup = table._repr_html_()
        return markup and f'<div class="mathjax_ignore tex2jax_ignore">{markup}</div>'


def _with_signs(value: object) -> object:
    if isinstance(value, list):
        return [_with_signs(each) for each in value]
    return visible(value, _MAX_NOTEBOOK_CHARS) if isinstance(value, str) else value


class Markup(str):
    """HTML of our own making, which a table shows as it is."""


def title_of(name: str) -> str:
    """Return the heading of a column or a metric."""
    return _TITLES.get(name) or name.removeprefix("n_").replace("_", " ").capitalize()


def shown(name: str, value: Any) -> str:
    """Write a cell of the column `name` as HTML. Text is escaped, and put in `<code>`, which MathJax leaves alone."""
    if value is None or value is pd.NA:
        return "–"
    if isinstance(value, Markup):
        return value
    if pd.api.types.is_bool(value) or pd.api.types.is_number(value):
        return _shown_number(name, value)
    if isinstance(value, list):
        return " ".join(shown("token", token) for token in value)
    if name == "token":
        text = html.escape(visible(str(value), _MAX_TOKEN_CHARS))
        return f'<code class="wb-token" dir="auto" title="{text}">{text}</code>'
    return f'<code class="wb-text" dir="auto">{html.escape(str(value))}</code>'


def _shown_number(name: str, value: float) -> str:
    if pd.isna(value) or (name in _UNKNOWN_IF_ZERO and value == 0):
        return "–"
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if name == "id":
        return str(value)
    if name == "rank":
        return f"#{value}"
    if name == "bits_per_byte":  # Tokenizers differ in the third place.
        return f"{value:.3f}"
    if name in _SHARE_COLUMNS:
        if 0 < value < _LEAST_SHARE:
            return f"&lt;{_LEAST_SHARE:.2%}"
        return f"{value:.2%}" if 0 < value < 0.1 else f"{value:.1%}"
    if pd.api.types.is_integer(value) or abs(value) >= 1000:
        return f"{value:,.0f}"
    return f"{value:.3g}"


def with_index(table: pd.DataFrame) -> pd.DataFrame:
    """Return the table with its row names as a column, unless its rows are only numbered."""
    is_only_numbered = table.index.dtype.kind == "i" and table.index.name is None
    return table if is_only_numbered else table.reset_index()


def table_html(table: pd.DataFrame, *, max_rows: int = 60, actions: Sequence[object] = ()) -> str:
    """Write a table as HTML, with text on the left. Given `actions`, each row sends its own when it is clicked."""
    table = with_index(table).rename(columns=str)
    sides = {name: "" if pd.api.types.is_numeric_dtype(table[name]) else ' class="wb-left"' for name in table}
    headings = "".join(f"<th{side}>{html.escape(title_of(name))}</th>" for name, side in sides.items())
    rows = [f"<tr>{headings}</tr>"]
    for number, row in enumerate(table.head(max_rows).to_dict("records")):
        cells = "".join(f"<td{sides[name]}>{shown(name, value)}</td>" for name, value in row.items())
        action = f' data-action="{html.escape(str(actions[number]))}" tabindex="0"' if actions else ""
        rows.append(f"<tr{action}>{cells}</tr>")
    markup = f'<div class="wb-scroll"><table class="wb-table">{"".join(rows)}</table></div>'
    if len(table) > max_rows:
        markup += f'<div class="wb-note">and {len(table) - max_rows:,} more</div>'
    return markup


def checks_html(table: pd.DataFrame, offenders: Callable[[str, list[int]], str] = lambda check, ids: "") -> str:
    """Write the table of `check`, the worst first. Under a detail stands any HTML that `offenders` makes of its ids."""
    rows = []
    for row in sorted(table.itertuples(), key=lambda row: (row.status != "fail", row.status != "warn")):
        status = html.escape(row.status)
        badge = f'<span class="wb-badge wb-{status}">{status}</span>'
        detail = shown("detail", row.detail) + (offenders(row.check, row.ids) if row.ids else "")
        rows.append(f"<tr><td>{badge}</td><td><b>{html.escape(row.check)}</b></td><td>{detail}</td></tr>")
    return f'<table class="wb-table wb-checks">{"".join(rows)}</table>'


def figures_html(metrics: Mapping[str, object]) -> str:
    """Write headline metrics as a row of tiles, each with a number and its title."""
    tiles = [f"<div><b>{shown(name, value)}</b> <span>{title_of(name)}</span></div>" for name, value in metrics.items()]
    return f'<div class="wb-figures">{"".join(tiles)}</div>'


def to_csv(table: pd.DataFrame, path: str | os.PathLike[str]) -> Path:
    """Write UTF-8 that spreadsheets recognise, with all text quoted, and return the path.

    Text that a spreadsheet could run as a formula, or that starts with an apostrophe, gets one apostrophe before it.

    >>> table = wb.analysis.coverage(wb.ByteTokenizer(), ["="])
    >>> path = wb.analysis.to_csv(table[["token", "uses"]], "coverage.csv")
    >>> print(path.read_text("utf-8-sig"), end="")
    "token","uses"
    "'=",1
    """
    cells = with_index(table).astype(object)
    safe = cells.map(_without_formula).rename(columns=_without_formula)
    text = safe.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\r\n")
    target = Path(path)
    return write_files(target.parent, {target.name: text.encode("utf-8-sig")})


def _without_formula(cell: object) -> object:
    if isinstance(cell, str) and (cell.startswith(_RISKY_STARTS) or cell.lstrip().startswith(_FORMULA_STARTS)):
        return f"'{cell}"
    return cell
