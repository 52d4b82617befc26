"""A report: gathered in a notebook, and written as one HTML file that needs no network."""

import html
import json
import os
import platform
import tempfile
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

import workbench
from workbench.actions.episodes import Episodes
from workbench.analysis.display import CSS, figures_html, table_html, with_index
from workbench.analysis.usage import held_out_parts
from workbench.core.artifact import json_bytes
from workbench.core.tokenizer import Tokenizer
from workbench.files.saving import write_files
from workbench.reports.parameters import interpret

_METRICS_VERSION = 1
_HEADLINE = (
    "vocab_size",
    "bytes_per_token",
    "tokens_per_second",
    "tokens_per_step",
    "fertility",
    "worst_error",
    "utilization",
)


def _spelled(value: Any) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


class Report:
    """Findings first, then the sections in the order added, then the settings and versions.

    In a parameterised notebook, end the parameters cell with `_declared = dir()`, and start the next with
    `Report(title, globals(), _declared)`. A name that papermill injected between them is a misspelt
    parameter, and raises.
    """

    def __init__(
        self, title: str, parameters: Mapping[str, Any] | None = None, declared: Iterable[str] | None = None
    ) -> None:
        self.title, self._sections, self._tables = title, list[str](), dict[str, Any]()
        self._about = ""
        plain = (str, int, float, list, dict, type(None))
        self._parameters = {
            name: value
            for name, value in (parameters or {}).items()
            if isinstance(value, plain)
            and not name.startswith("_")
            and name not in ("In", "Out")
            and not name.startswith("PAPERMILL")
        }
        known = self._parameters.keys() & (self._parameters if declared is None else declared)
        if any(isinstance(value, Report) for value in (parameters or {}).values()):  # the cell is being run again
            self._parameters = {name: value for name, value in self._parameters.items() if name in known}
        if unknown := sorted(self._parameters.keys() - known):
            raise ValueError(f"unknown parameter {', '.join(unknown)}; this report takes {', '.join(sorted(known))}")

    def given(self, *names: str) -> dict[str, Any]:
        """Those of these parameters that are set, ready to pass as keywords."""
        return {name: interpret(name, self._parameters[name]) for name in names if self._parameters[name] is not None}

    def hold_out(self, corpus: Any, share: float) -> tuple[Any, Any]:
        """(training, measured) data, noted under the title. A corpus that is too small to split is both."""
        training, measured = held_out_parts(corpus, share)
        how = "all of it, which was also trained on" if measured is None else f"a held-out {share:.0%} of it"
        how = f"{len(measured):,} of the episodes, held out" if isinstance(measured, Episodes) else how
        self._about = f"Corpus: {repr(corpus)[1:-1].partition(': ')[2]}. Measured on {how}."
        return training, training if measured is None else measured

    def add(self, title: str, content: Any, caption: str = "", *, key: str | None = None) -> Any:
        """Add a plotly figure, a table or tokens as a section. Returns the content, so that the cell shows it.

        A table that has a `key` goes into `metrics.json` too, whole.
        """
        if isinstance(content, pd.DataFrame):
            body = table_html(content)
            self._tables |= {key: json.loads(with_index(content).to_json(orient="records"))} if key else {}
        elif hasattr(content, "to_plotly_json"):
            config = {"displayModeBar": False, "responsive": True, "typesetMath": False}
            body = content.to_html(
                full_html=False, include_plotlyjs=False, config=config, div_id=f"figure-{len(self._sections)}"
            )
            width = (content.layout.meta or {}).get("min_width", 0)
            body = f'<div class="wb-scroll"><div style="min-width:{width}px">{body}</div></div>'
        else:
            body = content._repr_html_()
        heading = f"<h2>{html.escape(title)}</h2>" + f"<p>{html.escape(caption)}</p>" * bool(caption)
        self._sections.append(f"<section>{heading}{body}</section>")
        if isinstance(content, pd.DataFrame):
            from IPython.display import HTML

            return HTML(f"<style>{CSS}</style>{body}")  # pandas would let MathJax typeset users' text
        return content

    def save(
        self,
        directory: str | os.PathLike[str],
        tokenizer: Tokenizer,
        *,
        findings: Iterable[str] = (),
        metrics: Mapping[str, Any] | None = None,
    ) -> Path:
        """Write `report.html`, `metrics.json` and the tokenizer, all or none. Returns the path of the first."""
        from plotly.offline import get_plotlyjs

        findings, metrics = list(findings), dict(metrics or {})
        settings = {name: value for name, value in self._parameters.items() if value is not None}
        fingerprint = tokenizer._run.fingerprint if tokenizer._run else None
        versions = {"workbench": workbench.__version__, "python": platform.python_version()}
        versions |= {name: version(name) for name in ("numpy", "numba", "regex", "plotly")}
        used = {"scheme": tokenizer.scheme, **(tokenizer._run.settings if tokenizer._run else {}), **settings}
        facts = {name: _spelled(value) for name, value in used.items() if value is not None and name != "extends"}
        facts |= {"split": str(tokenizer.split)} if hasattr(tokenizer, "split") else {}
        facts |= {"corpus fingerprint": fingerprint or "none", "versions": ", ".join(map(" ".join, versions.items()))}
        page = f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>{html.escape(self.title)}</title><link rel="icon" href="data:,">
<style>{CSS}{Path(__file__).with_name("report.css").read_text("utf-8")}</style>
<script>{get_plotlyjs()}</script></head>
<body><h1>{html.escape(self.title)}</h1><p>{html.escape(self._about)}</p>
<h2>Findings</h2><ul>{"".join(f"<li>{html.escape(sentence)}</li>" for sentence in findings)}</ul>
{figures_html({name: metrics[name] for name in _HEADLINE if name in metrics})}
{"".join(self._sections)}
<section class="wb-settings"><h2>Settings</h2>
{table_html(pd.DataFrame(facts.items(), columns=["name", "value"]))}</section>
</body></html>
"""
        record = {"format_version": _METRICS_VERSION, "findings": findings, "metrics": metrics, "tables": self._tables}
        record |= {"settings": settings, "fingerprint": fingerprint, "versions": versions}
        with tempfile.TemporaryDirectory() as scratch:
            artifact = {
                path.name: path.read_bytes() for path in sorted(tokenizer.save_pretrained(scratch).parent.iterdir())
            }
        contents = {"report.html": page.encode(errors="replace"), "metrics.json": json_bytes(record), **artifact}
        return write_files(Path(directory), contents)
