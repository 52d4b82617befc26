"""A report: gathered in a notebook, and written as one HTML file that needs no network."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

import pandas as pd

from workbench.analysis.display import CSS, table_html, with_index
from workbench.analysis.findings import Caution
from workbench.analysis.holding_out import held_out_parts
from workbench.core.tokenizer import Tokenizer, saved_files
from workbench.core.tokenizer_folder import write_tokenizer
from workbench.files.definitions import json_bytes
from workbench.loading import load_tokenizer
from workbench.option_stages import Stage, domain_options, stage_options
from workbench.option_text import as_keywords
from workbench.options import BALANCE, KINDS
from workbench.reports import provenance
from workbench.reports.corpus import described, described_part, load_one, load_several
from workbench.reports.page import figure_html, page_html, section_html
from workbench.reports.parameters import interpret
from workbench.reports.paths import distinct_names, without_folders
from workbench.runs.parallel import with_parallel
from workbench.runs.robots import ByRobot, naming, resampled, settings_by_robot
from workbench.schemes import SCHEMES, Scheme, scheme_named, schemes_for

if TYPE_CHECKING:
    import plotly.graph_objects as go
    from IPython.display import HTML

    from workbench import Episodes, PieceCounts, TextCorpus, Tokens

_METRICS_VERSION = 1
_Corpus = TypeVar("_Corpus", "TextCorpus", "PieceCounts", "Episodes", dict[str, "Episodes"])


class Report:
    """Findings first, then the sections in the order added, then the settings and versions.

    In a parameterised notebook, end the parameters cell with `_declared = dir()`, and start the next with
    `Report(title, globals(), _declared)`. A name that papermill injected between them is a misspelt
    parameter, and raises, unless it is an option for the kind of data that the `scheme` parameter trains on.

    >>> report = wb.Report("Three words")
    >>> tokenizer = wb.TextTrainer(["low lower lowest"]).train(258).tokenizer()
    >>> report.add("A sample", tokenizer.tokenize("slow"))
    ['s', 'low']
    >>> report.save("report", tokenizer).name
    'report.html'
    """

    def __init__(
        self, title: str, parameters: Mapping[str, object] | None = None, declared: Iterable[str] | None = None
    ) -> None:
        self.title = title
        self._about = ""
        self._training: object = None
        self._own_settings: ByRobot = {}
        self._sections: list[str] = []
        self._tables: dict[str, object] = {}

        namespace = parameters or {}
        found = {name: value for name, value in namespace.items() if _is_parameter(name, value)}
        listed = set(found) if declared is None else found.keys() & declared
        known = listed | _options_for(found.get("scheme"))
        unknown = found.keys() - known
        is_run_again = any(isinstance(value, Report) for value in namespace.values())
        if unknown and not is_run_again:  # on a second run, the later cells' variables are there too
            raise ValueError(f"unknown parameter {_listing(unknown)}; this report takes {_listing(known)}")
        self._parameters = {name: value for name, value in found.items() if name in known}
        self._unused = set() if is_run_again else self._set_parameters().keys() - listed

    @property
    def scheme(self) -> Scheme:
        """What the `scheme` parameter names. It has a `domain`, "text" or "actions", and says if it `takes_counts`."""
        name = self._parameters.get("scheme")
        return schemes_for("text")[0] if name is None else scheme_named(name)

    def given(self, *names: str, stage: Stage | None = None) -> dict[str, Any]:
        """Those of these parameters that are set, ready to pass as keywords.

        A `stage` adds all its options: "reading" for `load_text` and `load_actions`, "counting" for `count_pieces`,
        "quantizing" for `Quantizer.fit` and `analysis.rate_distortion`, and "training" for `make_trainer`.
        A `balance` is read as the corpus is. If it is the corpus itself, call `hold_out` first.

        >>> report = wb.Report("Title", {"column": "text", "ties": None, "special_tokens": "<s>", "split": "none"})
        >>> report.given("column", "ties")
        {'column': 'text'}
        >>> report.given(stage="training")
        {'split': None, 'special_tokens': ['<s>']}
        """
        wanted = list(names)
        if stage is not None:
            wanted += [name for name in stage_options(stage) if name in self._parameters]
        keywords: dict[str, Any] = {}
        for name in wanted:
            value = self._parameters[name]
            if value is not None:
                keywords[name] = interpret(name, value)
        self._unused -= keywords.keys()
        if BALANCE.name in keywords:
            keywords[BALANCE.name] = self._parallel(keywords[BALANCE.name])
        if BALANCE.name in keywords.get("sweep", ()):
            keywords["sweep"][BALANCE.name] = list(map(self._parallel, keywords["sweep"][BALANCE.name]))
        if stage == "training":
            keywords = settings_by_robot(keywords, self._own_settings)
        return as_keywords(keywords)

    def load(self, *, robots: bool = False) -> Any:
        """The data that the parameters name: `corpus` or `sample`, read for the `scheme`, at the rate `resample`.

        With `robots`, each entry of `corpus` is NAME=PATH, and the result is a mapping by robot. What `robot_setting`
        says of each is then part of `given(stage="training")`.

        >>> wb.Report("Title", {"scheme": "tube", "sample": "actions", "resample": 10}).load().fps
        10.0
        """
        given = self._given_of("corpus", "sample", "resample", "robot_setting")
        reading = self.given(stage="reading")
        if self.scheme.domain != "actions" and (robots or "resample" in given):
            raise ValueError(f"robots and resample are for recordings, but the scheme {self.scheme.name} is for text")
        if robots:
            recordings, self._own_settings = load_several(given, reading)
            for name, episodes in recordings.items():
                with naming(name):
                    recordings[name] = self._resampled(episodes, self._own_settings[name])
            return recordings
        if "robot_setting" in given:
            raise ValueError("robot_setting is for one of several robots, so it needs robots")
        return self._resampled(load_one(self.scheme.domain, given, reading), {})

    def compared(self) -> dict[str, Tokenizer]:
        """The tokenizers that the parameter `compare` names, each under the last part of its path.

        >>> _ = wb.ByteTokenizer().save_pretrained("models/bytes")
        >>> list(wb.Report("Title", {"compare": "models/bytes"}).compared())
        ['bytes']
        """
        paths = self._given_of("compare").get("compare", [])
        return dict(zip(distinct_names(paths), map(load_tokenizer, paths), strict=True))

    def hold_out(self, corpus: _Corpus, share: float) -> tuple[_Corpus, _Corpus]:
        """(training, measured) data, noted under the title. A corpus that is too small to split is both.

        >>> episodes = wb.load_actions([np.zeros((5, 2))] * 10)
        >>> training, measured = wb.Report("Title").hold_out(episodes, 0.2)
        >>> len(training), len(measured)
        (8, 2)
        """
        training, measured = held_out_parts(corpus, share)
        self._training = training
        if measured is None:
            measured = training
            part = "all of it, which was also trained on"
        else:
            part = described_part(training, measured)
        self._about = f"Corpus: {described(corpus)}. Measured on {part}."
        return training, measured

    def add(
        self,
        title: str,
        content: "go.Figure | pd.DataFrame | Tokens | HTML",
        caption: str = "",
        *,
        key: str | None = None,
    ) -> "go.Figure | HTML | Tokens":
        """Add a plotly figure, a table or tokens as a section. Returns the content, so that the cell shows it.

        A table that has a `key` goes into `metrics.json` too, whole.

        >>> wb.Report("Title").add("A sample", wb.ByteTokenizer().tokenize("hi"), "One token a byte.")
        ['h', 'i']
        """
        if isinstance(content, pd.DataFrame):
            return self._add_table(title, content, caption, key)
        if hasattr(content, "to_plotly_json"):
            body = figure_html(content, len(self._sections))
        else:
            body = content._repr_html_()
        self._sections.append(section_html(title, caption, body))
        return content

    def save(
        self,
        directory: str | os.PathLike[str],
        tokenizer: Tokenizer,
        *,
        findings: Iterable[str] = (),
        metrics: Mapping[str, object] | None = None,
    ) -> Path:
        """Write `report.html`, `metrics.json` and the tokenizer, all or none. Returns the path of the first.

        `findings` are sentences, and `metrics` are numbers such as those of `analysis.summary`.

        >>> page = wb.Report("Bytes").save("bytes", wb.ByteTokenizer(), findings=["Nothing is merged."])
        >>> sorted(path.name for path in page.parent.glob("[!.]*"))
        ['bpe.json', 'metrics.json', 'report.html', 'workbench.json']
        """
        if self._unused:  # or else the settings would show an option that had no effect
            raise ValueError(f"unknown parameter {_listing(self._unused)}; this report neither declares nor uses it")
        findings = sorted(findings, key=lambda sentence: not isinstance(sentence, Caution))
        metrics = dict(metrics or {})
        settings = without_folders(self._set_parameters())
        page = page_html(
            title=self.title,
            about=self._about,
            findings=findings,
            metrics=metrics,
            sections=self._sections,
            facts=provenance.facts(tokenizer, settings),
        )
        record = {
            "format_version": _METRICS_VERSION,
            "findings": findings,
            "metrics": metrics,
            "tables": self._tables,
            "settings": settings,
            "fingerprint": provenance.fingerprint(tokenizer),
            "versions": provenance.versions(),
            "cautions": [sentence for sentence in findings if isinstance(sentence, Caution)],
        }
        pages = {"report.html": page.encode(errors="replace"), "metrics.json": json_bytes(record)}
        saved = write_tokenizer(Path(directory), *saved_files(tokenizer), others=pages, exports_follow=True)
        return saved.with_name("report.html")

    def _given_of(self, *names: str) -> dict[str, Any]:
        """A notebook need not declare them all."""
        return self.given(*(name for name in names if name in self._parameters))

    def _resampled(self, data: Any, own_settings: Mapping[str, Any]) -> Any:
        rate = self._parameters.get("resample")
        if rate is None:
            return data
        return resampled(data, cast(float, rate), {**self._given_of(*(kind.name for kind in KINDS)), **own_settings})

    def _parallel(self, balance: object) -> object:
        return with_parallel({BALANCE.name: balance}, self.given(stage="reading"), self._training)[BALANCE.name]

    def _set_parameters(self) -> dict[str, object]:
        return {name: value for name, value in self._parameters.items() if value is not None}

    def _add_table(self, title: str, table: pd.DataFrame, caption: str, key: str | None) -> "HTML":
        from IPython.display import HTML

        body = table_html(table)
        if key:
            records = with_index(table).to_json(orient="records")
            self._tables[key] = json.loads(records)
        self._sections.append(section_html(title, caption, body))
        return HTML(f"<style>{CSS}</style>{body}")  # pandas would let MathJax typeset users' text


def _is_parameter(name: str, value: object) -> bool:
    """Whether a notebook's global is plain data of the user's, and not IPython's or papermill's own."""
    if name.startswith(("_", "PAPERMILL")) or name in ("In", "Out"):
        return False
    return isinstance(value, str | int | float | list | dict | None)


def _options_for(scheme: object) -> set[str]:
    """Those that a report on this scheme takes without declaring them. A user's `scheme` may mean anything."""
    if not isinstance(scheme, str) or scheme not in SCHEMES:
        return set()
    return set(domain_options(SCHEMES[scheme].domain))


def _listing(names: Iterable[str]) -> str:
    return ", ".join(sorted(names))
