"""Corpus: load data, choose a scheme, or open a tokenizer."""

import html
from collections.abc import Callable, Mapping
from typing import Any

import ipywidgets as ui

from workbench import analysis, options, plots
from workbench.analysis.display import figures_html, table_html
from workbench.analysis.inputs import has_documents, is_shared
from workbench.core.tokenizer import Tokenizer
from workbench.core.trainer import Trainer
from workbench.loading import load_tokenizer
from workbench.options.syntax import ITSELF
from workbench.panel.data import Data, Loaded, each_of, episodes_of, has_samples, held_out_share, training_of
from workbench.panel.elements import Html, Plot, button, card, field, note, row, show_if, typed_path, warning
from workbench.panel.matching import data_for, resume_on, warn_of_all_misses
from workbench.panel.option_fields import OptionFields
from workbench.panel.session import Moment
from workbench.panel.views.base import View
from workbench.panel.views.corpus_form import CorpusForm
from workbench.panel.wording import in_labels
from workbench.parameters import open_settings
from workbench.runs.fitting import check_can_read, warn_of_misses
from workbench.runs.origins import Extended, Files, Resumed, Saved, Started, as_origins, from_origins
from workbench.runs.planning import PLANNED_SIZE
from workbench.schemes import scheme_named
from workbench.support.messages import collecting_warnings, warn
from workbench.text.bpe.saved_run import lacks_parallel
from workbench.text.bpe.tokenizer import BPETokenizer
from workbench.training import make_trainer

_PREVIEW_CHARS = 600
_N_PLOTTED_DIMS = 8
_FIT_TO_ALL = "To fit it to every episode, load again with “Held out (%)” at 0."
_FIT_TO_IT = "To fit one to this corpus, press Load."
_NOT_ITS_CORPUS = (
    "Its run cannot resume, as it was not trained on the loaded corpus. To resume, load its corpus with the same "
    "options. If the run does not store its split, put its share in “Held out (%)” too."
)


class CorpusView(View):
    title = "Corpus"

    def build(self) -> list[ui.Widget]:
        self.form = CorpusForm(self.worker.redraw, self.job(self.add_robot))
        self.tokenizer_path = field(
            ui.Text, "Tokenizer folder, file or hub name", None, placeholder="openai-community/gpt2"
        )
        self.opening = OptionFields(options.OPENING)
        self.opened = Html()
        self.figures = Html()
        self.preview = Html()
        self.errors = Html()
        self.reconstruction = Plot()
        self._episode = field(ui.BoundedIntText, "Episode", 90, min=0, max=0)
        self._first_dim = field(ui.BoundedIntText, "From dimension", 110, min=0, max=0, step=1)
        self._has_drawn = False
        self.redraw_on(self._episode, self._first_dim)

        self._stop_measuring = button(
            "Stop measuring on it", self.job(self.stop_measuring), "Undo “Only measure on it”"
        )
        loading = row(
            button("Load", self.job(self.load), "Load the corpus, and start a new run", primary=True),
            button("Only measure on it", self.job(self.measure), "Load the corpus, and keep the tokenizer"),
            self._stop_measuring,
        )
        opening = row(
            self.tokenizer_path,
            button("Open", self.job(self.open)),
            button("Open and train on", self.job(self.open_and_train), "Resume its run, or else extend it"),
        )
        opening_rows = [opening, row(*self.opening.widgets.values()), self.opened]
        choosing = row(self._episode, self._first_dim)
        self._summary_card = card("Loaded", "", self.figures, self.preview, wide=True)
        self._action_cards = [
            card("Reconstruction", "after quantizing", choosing, self.reconstruction, wide=True),
            card("Quantizer", "errors in the data's own units, on the whole corpus", self.errors, wide=True),
        ]
        show_if(False, self._summary_card, self._stop_measuring, *self._action_cards)
        return [
            card("Train a new tokenizer", "", *self.form.rows, loading, wide=True),
            card("Or open one", "it is measured on the corpus that is loaded", *opening_rows, wide=True),
            self._summary_card,
            *self._action_cards,
        ]

    def load(self) -> None:
        try:
            data, trainer, origin = self._new_run()
        except ValueError as error:
            self.form.unfold_for(error)
            raise
        message = "Loaded. Press Step, Play or Run, and watch under Train."
        if not isinstance(data, Data):
            message += f" {len(data)} robots share the vocabulary; the toolbar chooses which one the views show."
        for robot, own in each_of(data).items():
            if self.form.share.value and own.held_out is None:
                too_small = f" {robot or 'It'} is too small to hold any of it out."
                message += too_small if has_samples(own.corpus) else " Counts have no part to hold out."
        warn_of_all_misses(trainer.tokenizer(), data, _FIT_TO_ALL)
        self._replace_run(lambda: self.session.start(data, trainer, origin), message)

    def add_robot(self) -> None:
        name = self.form.add_robot()
        self.context.say(f"Added {name}, with its bound and kinds. Choose the next robot's files, or press Load.")

    def measure(self) -> None:
        moment = self.session.moment()
        if moment is None:
            raise ValueError("There is no tokenizer to measure yet; press Load to train one.")
        data = self.form.chosen_data(self.session.data)
        if moment.trainer and moment.data and data.has_corpus_of(moment.data):
            raise ValueError("That is the corpus that this run trains on; choose another to measure on.")
        check_can_read(moment.full, data.corpus)
        analysis.summary(moment.full, data.corpus)  # what else may be wrong with it shows now, and the views reuse this
        warn_of_misses(moment.full, data.corpus, _FIT_TO_IT)
        self.session.measure_on(data)
        self.context.say("This corpus is now the held-out data that the views measure on.")

    def stop_measuring(self) -> None:
        self.session.stop_measuring()
        self.context.say("The views measure on the earlier data again.")

    def open(self) -> None:
        saved, tokenizer = self._open_chosen()
        data = data_for(tokenizer, self.session)
        message = f"Opened {tokenizer.vocab_size:,} tokens."
        if isinstance(tokenizer, BPETokenizer):
            message += " See it work under Try, and change it under Edit."
        if is_shared(tokenizer):
            message += " The toolbar chooses the robot, and “Only measure on it” gives that one a recording."
        if data is not None:
            warn_of_all_misses(tokenizer, data, _FIT_TO_IT)
        self._replace_run(lambda: self.session.open(data, tokenizer, saved), message, saved)

    def open_and_train(self) -> None:
        saved, tokenizer = self._open_chosen()
        data = data_for(tokenizer, self.session)
        if is_shared(tokenizer) and len(each_of(data or {})) < len(tokenizer.robots):
            raise ValueError(
                f"Add the robots that it was trained on first, and load them: {', '.join(tokenizer.robots)}."
            )
        if data is None:
            raise ValueError("Load the recording that this tokenizer was trained on first.")
        parallel = self._parallel_for(tokenizer, data)
        balance = from_origins(parallel, None).get(options.BALANCE.name)
        if found := resume_on(tokenizer, data, self.form.share.value / 100, balance):
            part, trainer = found
            share = held_out_share(part)
            how = f"with {share:.0%} held out" if share else "with nothing held out"
            message = f"Resumed: this is the corpus that the run was trained on, {how}."
            self._replace_run(lambda: self.session.start(part, trainer, Resumed(saved, parallel)), message, saved)
        elif parallel:
            raise ValueError(f"{_NOT_ITS_CORPUS} “{options.BALANCE.label}” must be its parallel corpus, too.")
        elif options.BASE not in scheme_named(tokenizer.scheme).options or not isinstance(data, Data):
            raise ValueError(_NOT_ITS_CORPUS if tokenizer.run else "It holds no run, and its scheme extends nothing.")
        elif tokenizer.run and tokenizer.run.bans:
            question = f"{_NOT_ITS_CORPUS} Extending it keeps every id, but none of its bans."
            self.context.ask(question, {"Extend it": lambda: self._extend(tokenizer, saved, data)})
        else:
            self._extend(tokenizer, saved, data)

    def show(self, moment: Moment | None) -> None:
        """The form shows whatever is loaded, even nothing."""
        show_if(True, self.cards)
        show_if(self.session.can_stop_measuring, self._stop_measuring)
        show_if(moment and moment.data, self._summary_card)
        show_if(moment and moment.data and moment.is_actions, *self._action_cards)
        if moment and moment.data and not self._has_drawn:
            self.form.start_from(moment.full.scheme, moment.data.share, is_given=moment.data.is_given)
        self._has_drawn = True
        self.form.look()
        if moment and moment.data:
            self.hide_outdated(moment)
            self.draw(moment)

    def show_later(self, moment: Moment | None) -> None:
        self.form.try_reading(self.session.loaded)
        super().show_later(moment)

    def draw(self, moment: Moment) -> None:
        assert moment.data
        data = moment.data
        about = note(repr(data.corpus)[1:-1])
        if self.session.robot:
            about = note(f"The robot {self.session.robot}, one of {len(self.session.robots)}.") + about
        if data.is_foreign:
            about += note(f"The views measure on {repr(data.held_out)[1:-1]}")
        try:
            if has_documents(data.corpus):
                about += f"<pre>{html.escape(data.corpus.preview(_PREVIEW_CHARS))}</pre>"
        finally:  # its files may be gone
            self.preview.value = about
        if moment.is_actions:
            self._draw_reconstruction(moment, data)

    def draw_later(self, moment: Moment) -> None:
        if moment.data is None or not has_samples(moment.data.corpus):
            self.figures.value = ""
            return
        corpus = moment.data.corpus
        self.figures.value = figures_html({name: value for name, value in corpus.summary().items() if value})
        if moment.is_actions:
            self.errors.value = table_html(analysis.errors(moment.quantizer, episodes_of(corpus)))

    def _draw_reconstruction(self, moment: Moment, data: Data) -> None:
        episodes = episodes_of(data.corpus)
        n_dims = len(episodes.names)
        self._episode.max = len(episodes) - 1
        self._first_dim.max = max(n_dims - _N_PLOTTED_DIMS, 0)
        dims = range(self._first_dim.value, n_dims)[:_N_PLOTTED_DIMS]
        figure = plots.reconstruction(moment.quantizer, episodes[self._episode.value], dims=dims)
        self.reconstruction.show(figure, (id(episodes), self._episode.value, dims))
        show_if(n_dims > _N_PLOTTED_DIMS, self._first_dim)

    def _new_run(self) -> tuple[Loaded, Trainer[Tokenizer], Started]:
        self.form.look(afresh=True)
        scheme = self.form.chosen_scheme
        data, settings = self.form.chosen_run(self.session.loaded)
        if scheme.plans_phases:
            settings[PLANNED_SIZE] = self.context.planned_vocab_size()
        training = training_of(data)
        reading = _reading_of(data)
        trainer = make_trainer(training, scheme.name, **open_settings(settings, reading, training))
        return data, trainer, Started(scheme.name, as_origins(settings, reading, training))

    def _parallel_for(self, tokenizer: Tokenizer, data: Loaded) -> dict[str, Files]:
        """Return the keyword that gives a saved run its parallel corpus again, if it needs one."""
        if tokenizer.run is None or not lacks_parallel(tokenizer.run):
            return {}
        path = self.form.chosen_settings().get(options.BALANCE.name)
        if not isinstance(path, str) or path == ITSELF:
            raise ValueError(
                f"Its run was balanced on a parallel corpus, which is not saved. Put its path in "
                f"“{options.BALANCE.label}” to resume; or press Open, and extend it under Edit."
            )
        return {options.BALANCE.name: Files(path, "text", _reading_of(data))}

    def _extend(self, tokenizer: Tokenizer, saved: Saved, data: Data) -> None:
        trainer = make_trainer(data.training, base=tokenizer)
        message = "Extending: every id stays, and new tokens are learned from the corpus that is loaded."
        if tokenizer.run:
            message += f" {_NOT_ITS_CORPUS}"
        self._replace_run(lambda: self.session.start(data, trainer, Extended(saved), tokenizer), message, saved)

    def _replace_run(self, begin: Callable[[], None], message: str, saved: Saved | None = None) -> None:
        """Start the new run. All that can fail has been done, so that nobody is asked in vain."""

        def work() -> None:
            begin()
            self.context.say(message)
            if saved is None:
                self.opened.value = ""

        self.context.replace_run("Starting again", work)

    def _open_chosen(self) -> tuple[Saved, Tokenizer]:
        """Open the tokenizer that is typed. The library's warnings stay beside the fields that would mend them."""
        path = typed_path(self.tokenizer_path)
        if not path:
            raise ValueError("Give the tokenizer's folder, file or name first.")
        self.opened.value = ""
        try:
            with collecting_warnings() as notices:
                chosen = self.opening.chosen(options.OPENING)
                tokenizer = load_tokenizer(path, **chosen)
        except ValueError as error:
            raise ValueError(in_labels(error, options.OPENING)) from None
        finally:
            notes = list(dict.fromkeys(in_labels(notice, options.OPENING) for notice in notices))
            for message in notes:
                warn(message)
        self.opened.value = "".join(warning(f"{path}: {message}") for message in notes)
        return Saved(path, chosen), tokenizer


def _reading_of(data: Loaded) -> Mapping[str, Any]:
    return data.origin.options if isinstance(data, Data) and isinstance(data.origin, Files) else {}
