"""Corpus: load data, choose a scheme, or open a tokenizer."""

import html
from contextlib import suppress
from dataclasses import replace
from typing import Any

import ipywidgets as ui

from workbench import analysis, plots
from workbench.actions.episodes import Episodes
from workbench.analysis.display import figures_html, table_html
from workbench.loading import load_tokenizer
from workbench.samples import load_sample
from workbench.schemes import make_trainer, resume
from workbench.text.bpe.tokenizer import BPETokenizer
from workbench.text.corpus.documents import TextCorpus
from workbench.text.tokenizer import TextTokenizer
from workbench.widgets.elements import Html, Plot, button, card, field, note, row, show_if
from workbench.widgets.session import Data, Moment
from workbench.widgets.views.base import View
from workbench.widgets.views.corpus_form import CorpusForm, arguments


class CorpusView(View):
    title = "Corpus"

    def build(self) -> list[Any]:
        self.form, self._seen = CorpusForm(), False
        self.tokenizer_path = field(
            ui.Text, "Tokenizer folder, file or hub name", None, placeholder="openai-community/gpt2"
        )
        self._figures, self._preview, self._errors, self._plot = Html(), Html(), Html(), Plot()
        self._episode = field(ui.BoundedIntText, "Episode", 90, min=0, max=0)
        self._first_dim = field(ui.BoundedIntText, "From dimension", 110, min=0, max=0, step=1)
        self.redraw_on(self._episode, self._first_dim)
        load = button("Load", self._ask(self.load), "Load the corpus, and start a new run", primary=True)
        measure = button(
            "Only measure on it", lambda: self.worker.submit(self.measure), "Load the corpus, and keep the tokenizer"
        )
        opening = row(
            self.tokenizer_path,
            button("Open", self._ask(self.open)),
            button("Open and train on", self._ask(lambda: self.open(train=True)), "Resume its run, or else extend it"),
        )
        self._summary = card("Loaded", "", self._figures, self._preview, wide=True)
        self._motion = [
            card("Reconstruction", "after quantizing", row(self._episode, self._first_dim), self._plot, wide=True),
            card("Quantizer", "errors in the data's own units, on the whole corpus", self._errors, wide=True),
        ]
        show_if(False, self._summary, *self._motion)
        return [
            card("Train a new tokenizer", "", *self.form.rows, self.form.settings_row, row(load, measure), wide=True),
            card("Or open one", "it is measured on the corpus that is loaded", opening, wide=True),
            self._summary,
            *self._motion,
        ]

    def load(self) -> None:
        scheme, settings, data = self.form.scheme.value, self.form.chosen_settings(), self._data()
        if scheme == "set_bpe":
            settings["planned_vocab_size"] = self.context.planned_vocab_size()
        trainer = make_trainer(data.training, scheme, **settings)
        self.session.start(data, trainer, f"wb.make_trainer(training, {arguments(scheme, **settings)})")
        unsplit = " It is too small to hold any of it out." * (bool(self.form.share.value) and data.held_out is None)
        self.context.say(f"Loaded. Press Step, Play or Run, and watch under Train.{unsplit}")

    def measure(self) -> None:
        moment, data = self.session.moment(), self._data()
        if moment is None or moment.is_actions != isinstance(data.corpus, Episodes):
            raise ValueError("There is no tokenizer for this kind of corpus yet; press Load to train one.")
        own = self.session.data if moment.trainer else None
        if own and (data.corpus is own.corpus or (data.code == own.code and data.code.startswith("wb."))):
            raise ValueError("That is the corpus that this run trains on; choose another to measure on.")
        self.session.data = (
            replace(own, held_out=data.corpus, is_foreign=True)
            if own
            else Data(data.corpus, data.corpus, code=data.code)
        )
        self.context.say("This corpus is now the held-out data that the views measure on.")

    def open(self, train: bool = False) -> None:
        path, data = self.tokenizer_path.value.strip().strip('"'), self.session.data
        if not path:
            raise ValueError("Give the tokenizer's folder, file or name first.")
        tokenizer, code = load_tokenizer(path), f"wb.load_tokenizer({path!r})"
        is_text = isinstance(tokenizer, TextTokenizer)
        if data is None or is_text == isinstance(data.corpus, Episodes):
            data = Data.split(load_sample(), 0.1, "wb.load_sample()") if is_text else None
        if not train:
            self.session.start(data, tokenizer, code)
            return
        if data is None:
            raise ValueError("Load the recording that this tokenizer was trained on first.")
        for option in (data, Data(data.corpus, data.corpus, code=data.code)):
            with suppress(ValueError):
                self.session.start(option, resume(tokenizer, option.training), f"wb.resume({path!r}, training)")
                self.context.say("Resumed: this is the corpus that the run was trained on.")
                return
        if not isinstance(tokenizer, BPETokenizer):
            raise ValueError("This scheme trains on only with the corpus that it was trained on; load that first.")
        self.session.start(data, make_trainer(data.training, base=tokenizer), f"wb.make_trainer(training, base={code})")
        self.context.say("Extending: every id stays, and new tokens are learned from the corpus that is loaded.")

    def show(self, moment: Moment | None) -> None:
        data = moment.data if moment else None
        show_if(True, self._cards)
        show_if(data, self._summary)
        show_if(moment and data and moment.is_actions, *self._motion)
        if moment and data:
            self.draw(moment)

    def draw(self, moment: Moment) -> None:
        assert moment.data
        corpus = moment.data.corpus
        if not self._seen:  # the panel was opened on something, so the form starts from that
            self._seen, self.form.scheme.value = True, moment.run.scheme
            if not moment.data.code.startswith("wb."):
                self.form.offer_current()
        start = f"<pre>{html.escape(corpus.preview(600))}</pre>" if isinstance(corpus, TextCorpus) else ""
        self._preview.value = note(repr(corpus)[1:-1]) + start
        if moment.is_actions:
            self._episode.max, self._first_dim.max = len(corpus) - 1, max(len(corpus.names) - 8, 0)
            dims = range(self._first_dim.value, len(corpus.names))[:8]
            figure = plots.reconstruction(moment.run.quantizer, corpus[self._episode.value], dims=dims)
            self._plot.show(figure, (id(corpus), self._episode.value, dims))
            show_if(self._first_dim.max, self._first_dim)

    def draw_later(self, moment: Moment) -> None:
        if moment.data and hasattr(corpus := moment.data.corpus, "summary"):
            self._figures.value = figures_html({name: n for name, n in corpus.summary().items() if n})
            if moment.is_actions:
                self._errors.value = table_html(analysis.errors(moment.run.quantizer, corpus))

    def _data(self) -> Data:
        current = self.session.data if self.form.source.value == "Current" else None
        corpus, code = (current.corpus, current.code) if current else self.form.load()
        return Data.split(corpus, self.form.share.value / 100, code)

    def _ask(self, work: Any) -> Any:
        return lambda: self.worker.submit(lambda: self.context.replace_run("Starting again", work))
