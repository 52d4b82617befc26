"""A report: gathered in a notebook, and written as one HTML file that needs no network."""

import json
import os
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import pandas as pd

from workbench.analysis import check, rate_distortion
from workbench.analysis.checks import conclusion
from workbench.analysis.display import CSS, table_html, with_index
from workbench.analysis.findings import Caution
from workbench.analysis.held_out import held_out_parts
from workbench.analysis.inputs import has_episodes, is_universal
from workbench.analysis.rate_distortion import as_baseline
from workbench.core.tokenizer import Tokenizer, saved_files
from workbench.core.tokenizer_folder import write_tokenizer
from workbench.files.definitions import json_bytes
from workbench.loading import load_tokenizer
from workbench.parameters import (
    Stage,
    cluster,
    count,
    load_data,
    of_stage,
    open_settings,
    parameter_options,
    parse_parameters,
    scheme_options,
    stage_options,
    training_settings,
    trains_from_counts,
)
from workbench.reports import provenance
from workbench.reports.page import figure_html, page_html, section_html
from workbench.schemes import SCHEMES, Scheme, scheme_named, schemes_for
from workbench.support.caching import cached_property
from workbench.support.checks import as_plain, one_of
from workbench.support.messages import InputError, Setting, settings_in

if TYPE_CHECKING:
    import plotly.graph_objects as go
    from IPython.display import HTML

    from workbench import Episodes, PieceCounts, TextCorpus, Tokens

_METRICS_VERSION = 1
_OF_EVERY_REPORT = {"corpus", "sample", "out", "vocab_size", "scheme", "held_out", "scheduler"}
_Corpus = TypeVar("_Corpus", "TextCorpus", "PieceCounts", "Episodes", dict[str, "Episodes"])


class Report:
    """One page with any checks and the findings, then the sections in the order added, then the settings and versions.

    In a notebook, follow the parameters cell with `Report(title, globals(), declared)`. Every report takes `corpus`,
    `sample`, `out`, `vocab_size`, `scheme`, `held_out`, `scheduler`, and the options for its scheme's kind of data.
    `declared` lists the notebook's other parameters. Any further name is a misspelt parameter, and raises.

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
        self._checks: pd.DataFrame | None = None
        self._sections: list[str] = []
        self._tables: dict[str, object] = {}
        self._connections = ExitStack()

        namespace = dict(parameters or {})
        declared = None if declared is None else list(declared)
        taken = namespace.keys() & {*(declared or ()), *_OF_EVERY_REPORT, *_options_for(namespace.get("scheme"))}
        namespace |= {name: _as_data(namespace[name]) for name in taken}
        found = {name: value for name, value in namespace.items() if _is_parameter(name, value)}
        listed = found.keys() if declared is None else found.keys() & {*declared, *_OF_EVERY_REPORT}
        known = listed | _options_for(found.get("scheme"))
        unknown = found.keys() - known
        is_run_again = any(isinstance(value, Report) for value in namespace.values())
        if unknown and not is_run_again:  # On a second run, the later cells' variables are there too.
            raise ValueError(f"unknown parameter {_listing(unknown)}; this report takes {_listing(known)}")
        for name in sorted(taken - found.keys()):
            if declared is not None and name in parameter_options():  # Without it, the report would be of other data.
                raise InputError(
                    Setting(name), f" must be text, a path, a number or a list, not {namespace[name]!r:.60}"
                )
        self._names = known
        self._typed = {name: value for name, value in found.items() if name in known and value is not None}
        self._unused = set() if is_run_again else self._typed.keys() - listed

    @cached_property
    def _values(self) -> dict[str, Any]:
        return parse_parameters(self._typed)

    @property
    def scheme(self) -> Scheme:
        """The scheme that the parameter `scheme` names. It has a `domain`, "text" or "actions", and `takes_counts`."""
        return scheme_named(self._typed.get("scheme", schemes_for("text")[0].name))

    @cached_property
    def executor(self) -> Executor | None:
        """The executor of the Dask cluster that the parameter `scheduler` names, or None if it names none."""
        return self._connections.enter_context(cluster(self._values.get("scheduler") or None))

    def given(self, *names: str, stage: Stage | None = None) -> dict[str, Any]:
        """Return those of these parameters that are set, ready to pass as keywords.

        A `stage` adds all its options: "reading" for `load_text` and `load_actions`, "counting" for `count_pieces`,
        "quantizing" for `Quantizer.fit` and `analysis.rate_distortion`, and "training" for `make_trainer`.
        A `balance` is read as the corpus is. If it is the corpus itself, call `hold_out` first.

        >>> report = wb.Report("Title", {"column": "text", "ties": None, "special_tokens": "<s>", "split": "none"})
        >>> report.given("column", "ties")
        {'column': 'text'}
        >>> report.given(stage="training")
        {'split': None, 'special_tokens': ['<s>']}
        """
        for name in names:
            one_of("the parameter", name, sorted({*self._names, *parameter_options()}))
        self._unused -= {*names, *(stage_options(stage) if stage else ())}
        named = {name: self._values[name] for name in names if name in self._values}
        keywords = open_settings(named, of_stage("reading", self._values), self._training)
        if stage == "training":
            return keywords | training_settings(self._values, self._training)
        return keywords | of_stage(stage, self._values) if stage else keywords

    def load(self, *, robots: bool | None = False) -> Any:
        """Load the data that the parameters name: `corpus` or `sample`, read for the `scheme`, at the rate `resample`.

        With `robots`, each entry of `corpus` is NAME=PATH, and the result is a mapping by robot. What `robot_setting`
        says of each is then part of `given(stage="training")`.

        >>> wb.Report("Title", {"scheme": "tube", "sample": "actions", "resample": 10}).load().fps
        10.0
        """
        self._unused -= stage_options("reading").keys()
        self._values["robots"] = robots
        return load_data(self.scheme, self._values)

    def counted(self, corpus: "TextCorpus") -> "TextCorpus | PieceCounts | dict[str, PieceCounts]":
        """Count a corpus's pieces on the cluster, for `make_trainer`.

        The corpus is returned as it is if there is no cluster, or if the scheme or its settings need running text.

        >>> corpus = wb.load_sample()
        >>> wb.Report("Title").counted(corpus) is corpus
        True
        """
        if self.executor is None or not trains_from_counts(self.scheme, self._values):
            return corpus
        return count(corpus, self._values, self.executor)

    def compared(self) -> dict[str, Tokenizer]:
        """Open the tokenizers that the parameter `compare` names, each under the last part of its path.

        After `hold_out`, FAST+ is given the training part's quantiles, and chunks of the parameter `horizon`.

        >>> _ = wb.ByteTokenizer().save_pretrained("models/bytes")
        >>> list(wb.Report("Title", {"compare": "models/bytes"}).compared())
        ['bytes']
        """
        paths = self._values.get("compare", [])
        return dict(zip(provenance.distinct_names(paths), map(self._open, paths), strict=True))

    def _open(self, path: str) -> Tokenizer:
        opened = load_tokenizer(path)
        if is_universal(opened) and has_episodes(self._training):
            return as_baseline(opened, self._training, self._values.get("horizon"))
        return opened

    def hold_out(self, corpus: _Corpus, share: float) -> tuple[_Corpus, _Corpus]:
        """Split a corpus into (training, measured) data, and say so under the title. One that is too small is both.

        >>> episodes = wb.load_actions([np.zeros((5, 2))] * 10)
        >>> training, measured = wb.Report("Title").hold_out(episodes, 0.2)
        >>> len(training), len(measured)
        (8, 2)
        """
        training, held_out = held_out_parts(corpus, share)
        self._training = training
        self._about = f"Corpus: {_described(corpus)}. Measured on {_described_part(training, held_out)}."
        return training, (training if held_out is None else held_out)

    def rank_schemes(
        self, training: "Episodes", measured: "Episodes", vocab_size: int, **settings: Any
    ) -> pd.DataFrame | None:
        """Return `analysis.rate_distortion` on the two parts that `hold_out` gave, with the report's settings.

        Any `settings` replace those. If nothing was held out, it holds out a part of its own.
        Overlapping chunks cannot be held out, so the result is None.

        >>> wave = wb.load_actions([np.sin(np.arange(64) / 4).reshape(-1, 1)])
        >>> sorted(set(wb.Report("Title").rank_schemes(wave, wave, 1000)["scheme"]))
        ['binning', 'bpe', 'fast', 'set_bpe', 'tube']
        """
        unseen = None if measured is training else measured
        terms = self.given(stage="quantizing") | settings
        try:
            return rate_distortion(training, unseen, vocab_size=vocab_size, executor=self.executor, **terms)
        except InputError as error:
            if Setting("measured", ...) in settings_in(error):
                return None
            raise

    def check(self, tokenizer: Tokenizer, training: "TextCorpus | None" = None) -> pd.DataFrame:
        """Open the page with `analysis.check` of a text tokenizer, and return that table. A failure is a caution too.

        >>> set(wb.Report("Title").check(wb.TextTrainer(["low"]).tokenizer())["status"])
        {'pass'}
        """
        self._checks = check(tokenizer, training)
        self._tables["checks"] = self._checks.to_dict("records")
        return self._checks

    def add(
        self,
        title: str,
        content: "go.Figure | pd.DataFrame | Tokens | HTML",
        caption: str = "",
        *,
        key: str | None = None,
    ) -> "go.Figure | HTML | Tokens":
        """Add a plotly figure, a table or tokens as a section. Return the content, so that the cell shows it.

        A table that has a `key` goes into `metrics.json` too, whole.

        >>> wb.Report("Title").add("A sample", wb.ByteTokenizer().tokenize("hi"), "One token a byte.")
        ['h', 'i']
        """
        if isinstance(content, pd.DataFrame):
            from IPython.display import HTML

            if key:
                self._tables[key] = json.loads(with_index(content).to_json(orient="records"))
            body = table_html(content)
            content = HTML(f"<style>{CSS}</style>{body}")  # pandas would let MathJax typeset users' text.
        elif hasattr(content, "to_plotly_json"):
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
        """Write `report.html`, `metrics.json` and the tokenizer, all or none, and return the path of the first.

        `findings` are sentences, and `metrics` are numbers such as those of `analysis.summary`.

        >>> page = wb.Report("Bytes").save("bytes", wb.ByteTokenizer(), findings=["Nothing is merged."])
        >>> sorted(path.name for path in page.parent.glob("[!.]*"))
        ['bpe.json', 'metrics.json', 'report.html', 'workbench.json']
        """
        if self._unused:  # The settings would show an option that had no effect.
            raise ValueError(f"unknown parameter {_listing(self._unused)}; this report neither declares nor uses it")
        if self._checks is not None and (self._checks["status"] == "fail").any():
            findings = [Caution(conclusion(self._checks)), *findings]
        findings = sorted(findings, key=lambda sentence: not isinstance(sentence, Caution))
        metrics = {name: as_plain(value) for name, value in (metrics or {}).items()}
        settings = provenance.without_folders(self._typed)
        page = page_html(
            title=self.title,
            about=self._about,
            checks=self._checks,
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


def _as_data(value: Any) -> object:
    """Turn a path, a tuple or NumPy's values into what papermill would give."""
    if isinstance(value, list | tuple):
        return list(map(_as_data, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else as_plain(value)


def _is_parameter(name: str, value: object) -> bool:
    """Tell whether a notebook's global is plain data of the user's, and not IPython's or papermill's own."""
    if name.startswith(("_", "PAPERMILL")) or name in ("In", "Out"):
        return False
    return isinstance(value, str | int | float | list | dict | None)


def _options_for(scheme: object) -> set[str]:
    """Name the options that a report on this scheme takes undeclared. A user's own `scheme` may mean anything."""
    if not isinstance(scheme, str) or scheme not in SCHEMES:
        return set()
    return set(scheme_options(*schemes_for(SCHEMES[scheme].domain)))


def _listing(names: Iterable[str]) -> str:
    return ", ".join(sorted(names))


def _described(corpus: object) -> str:
    if isinstance(corpus, Mapping):
        return "; ".join(f"{name}, {_described(episodes)}" for name, episodes in corpus.items())
    return repr(corpus)[1:-1].partition(": ")[2]


def _described_part(training: Any, held_out: Any) -> str:
    """Say how much was really held out, which is seldom exactly the share that was asked for."""
    if held_out is None:
        return "all of it, which was also trained on"
    if has_episodes(held_out):
        return f"{len(held_out):,} of the episodes, held out"
    if isinstance(held_out, Mapping):
        return "these episodes: " + ", ".join(f"{len(each):,} of {name}" for name, each in held_out.items())
    n_trained, n_held_out = (part.summary()["bytes"] for part in (training, held_out))
    return f"a held-out {n_held_out / (n_trained + n_held_out):.1%} of it"
