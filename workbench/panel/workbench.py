"""`Workbench`: the toolbar and the views, as one widget."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar, cast

import ipywidgets as ui
from numpy.typing import ArrayLike

from workbench.actions.episodes import Episodes, as_episodes
from workbench.actions.sharing import as_recordings
from workbench.analysis.inputs import has_episodes, is_shared, is_text
from workbench.core.tokenizer import Tokenizer
from workbench.core.trainer import Trainer
from workbench.panel.context import Context
from workbench.panel.data import Corpus, Data, Loaded, corpus_of_all, training_of
from workbench.panel.elements import PanelScript, PlotlyHost, close_all, styled
from workbench.panel.matching import by_robot_of, warn_of_all_misses
from workbench.panel.toolbar import Toolbar
from workbench.panel.views.base import View
from workbench.panel.views.compare import CompareView
from workbench.panel.views.corpus import CorpusView
from workbench.panel.views.coverage import CoverageView
from workbench.panel.views.edit import EditView
from workbench.panel.views.export import ExportView
from workbench.panel.views.playground import TryView
from workbench.panel.views.train import TrainView
from workbench.panel.views.tree import TreeView
from workbench.runs.origins import Given, Started
from workbench.runs.planning import DEFAULT_SIZE, PLANNED_SIZE
from workbench.schemes import scheme_named
from workbench.support.checks import one_of
from workbench.support.utf8 import has_columns
from workbench.text.corpus.text_corpus import as_corpus
from workbench.training import make_trainer

AView = TypeVar("AView", bound=View)
CorpusLike = Corpus | Mapping[str, Episodes] | Iterable[str] | Sequence[ArrayLike] | ArrayLike
_Given = Corpus | dict[str, Episodes]

_VIEWS: dict[str, tuple[type[View], ...]] = {
    "corpus": (CorpusView, EditView),
    "train": (TrainView,),
    "tree": (TreeView,),
    "coverage": (CoverageView,),
    "try": (TryView,),
    "compare": (CompareView,),
    "export": (ExportView,),
}


class Workbench(ui.VBox):
    """The panel. `source` is a corpus, a trainer or a tokenizer, and defaults to a sample of prose.

    `corpus` is what the views measure on. Without one, `held_out` is the share of a `source` corpus
    that is set aside for that. Either corpus may be a mapping of recordings by robot. `views` picks some of
    "corpus", "train", "tree", "coverage", "try", "compare" and "export", or one of them; "corpus" brings Edit with it.
    As the last line of a cell, the panel shows itself.

    >>> panel = wb.Workbench(["low lower lowest"], held_out=0, views="try")
    >>> panel.trainer.train(258)
    <TextTrainer: 2 merges, 258 tokens>
    >>> panel.tokenizer.tokenize("lower")
    ['low', 'e', 'r']
    >>> panel.close()
    """

    def __init__(
        self,
        source: Trainer[Tokenizer] | Tokenizer | CorpusLike | None = None,
        corpus: CorpusLike | None = None,
        *,
        held_out: float = 0.1,
        views: str | Sequence[str] = tuple(_VIEWS),
    ) -> None:
        if isinstance(views, str):
            views = [views]
        names = [one_of("the view", name, _VIEWS) for name in views]
        if not names or not 0 <= held_out < 1:
            raise ValueError("name at least one view, and a held-out share from 0 to below 1")
        if source is None:
            source = corpus
            corpus = None
        subject = source if isinstance(source, Trainer | Tokenizer | None) else _as_corpus(source)
        measured = None if corpus is None else _as_corpus(corpus)

        plotly = PlotlyHost.hold()  # It comes first, so that no other widget waits while the page reads it.
        self._context = Context(self._draw, self._draw_later)
        self._toolbar = Toolbar(self._context)
        self._kinds = [kind for name in names for kind in _VIEWS[name]]
        self._views: dict[int, View] = {}  # by tab
        self._tabs = ui.Tab(
            [ui.VBox() for _ in self._kinds],
            titles=[kind.title for kind in self._kinds],
            selected_index=self._kinds.index(TrainView) if "train" in names else 0,
        )
        self._tabs.observe(self._open_view, "selected_index")
        self._context.show_token = lambda id: self._lead_to(TreeView, lambda view: view.choose(str(id)))
        self._context.show_example = lambda example: self._lead_to(TryView, lambda view: view.show_example(example))
        self._n_changes_seen = 0
        header = styled(ui.VBox([self._toolbar.widget, self._context.status, self._context.message]), "wb-header")
        super().__init__([header, self._tabs, PanelScript(self._on_page_event), plotly])
        styled(self, "wb-panel")

        self._context.show_status("Loading…")
        self._context.worker.submit(lambda: self._start(subject, measured, held_out))
        self._open_view()

    @property
    def corpus(self) -> Corpus | dict[str, Episodes] | None:
        """The whole corpus, held-out part included. Of several robots, the recordings by their names."""
        self._context.worker.wait()
        loaded = self._context.session.loaded
        return corpus_of_all(loaded) if loaded else None

    @property
    def trainer(self) -> Trainer[Any] | None:
        """The trainer, or None while a tokenizer is only being viewed. After using it in a cell, call `refresh`."""
        self._context.worker.wait()
        return self._context.session.trainer

    @property
    def tokenizer(self) -> Tokenizer | None:
        """The tokenizer at the timeline's step."""
        self._context.worker.wait()
        return self._context.session.tokenizer()

    @property
    def kept(self) -> dict[str, Tokenizer]:
        """The tokenizers kept for Compare, by name."""
        self._context.worker.wait()
        return dict(self._context.session.kept_whole)

    def refresh(self) -> None:
        """Redraw, and return once that is done. Call it after a cell has used the panel's trainer.

        >>> panel = wb.Workbench(["low lower lowest"], held_out=0, views="try")
        >>> panel.trainer.step().id
        256
        >>> panel.refresh()
        >>> panel.close()
        """
        worker = self._context.worker
        worker.redraw()
        worker.wait(for_drawing=not worker.is_live)

    def close(self) -> None:
        """Stop the panel's thread and close its widgets. Its corpus, trainer and tokenizer stay usable.

        >>> panel = wb.Workbench(["low lower lowest"], held_out=0, views="try")
        >>> trainer = panel.trainer
        >>> panel.close()
        >>> trainer.train(258).n_merges
        2
        """
        is_open = self.comm is not None  # ipywidgets also closes a widget whose constructor raised
        if is_open:
            self._context.worker.close()
            close_all(self)

    def __repr__(self) -> str:
        return "<Workbench: open this notebook in JupyterLab to see the panel>"

    def _start(
        self, source: Trainer[Tokenizer] | Tokenizer | _Given | None, measured: _Given | None, share: float
    ) -> None:
        session = self._context.session
        if isinstance(source, Trainer):
            own = source.run_history.task.corpus
            training = None if own is None else _as_corpus(own)
            session.start(_given_data(source.tokenizer(0), training, measured), source, Given())
        elif isinstance(source, Tokenizer):
            needs_sample = measured is None and is_text(source)
            session.open(Data.default(0) if needs_sample else _given_data(source, None, measured), source, Given())
        else:
            data = _data_to_train_on(source, measured, share)
            trainer = make_trainer(training_of(data))
            is_planned = scheme_named(trainer.tokenizer().scheme).plans_phases
            session.start(data, trainer, Started(None, {PLANNED_SIZE: DEFAULT_SIZE} if is_planned else {}))
            warn_of_all_misses(trainer.tokenizer(), data, "To fit it to every episode, train on all, with held_out=0.")

    def _on_page_event(self, event: str) -> None:
        if event == "long paste":
            self._context.say("That is too much text to paste. Save it as a file, and use Upload or Path.", "error")
        elif self._context.worker.is_live:
            self._context.worker.stop()
            self._context.say("Training was paused when the panel left the page. Press Play or Run to go on.")

    def _open_view(self, _: object = None) -> None:
        """A view's widgets are made when it is first shown."""
        index = self._tabs.selected_index
        if index is not None and index not in self._views:
            view = self._kinds[index](self._context)
            self._views[index] = view
            self._tabs.children[index].children = [view.widget]
        self._context.worker.redraw()

    def _lead_to(self, kind: type[AView], arrive: Callable[[AView], None]) -> None:
        if kind not in self._kinds:
            self._context.say(f"This panel was opened without the view “{kind.title}”.")
            return
        index = self._kinds.index(kind)
        self._tabs.selected_index = index
        arrive(cast(AView, self._views[index]))

    def _draw(self) -> None:
        moment = self._context.session.moment()
        self._toolbar.draw(moment)
        if self._n_changes_seen != self._context.session.n_changes:
            self._n_changes_seen = self._context.session.n_changes
            for each in list(self._views.values()):
                if isinstance(each, TreeView):
                    each.chosen = None
        view = self._views.get(self._tabs.selected_index)
        if view:
            view.show(moment)

    def _draw_later(self) -> None:
        view = self._views.get(self._tabs.selected_index)
        if view:
            view.show_later(self._context.session.moment())


def _data_to_train_on(corpus: _Given | None, measured: _Given | None, share: float) -> Loaded:
    if corpus is None:
        return Data.default(share)
    if measured is not None:
        return _paired(corpus, measured)
    if isinstance(corpus, dict):
        return {robot: Data.split(episodes, share, Given()) for robot, episodes in corpus.items()}
    return Data.split(corpus, share, Given())


def _given_data(tokenizer: Tokenizer, training: _Given | None, measured: _Given | None) -> Loaded | None:
    if is_shared(tokenizer) and measured is not None:
        measured = by_robot_of(tokenizer, measured)
    elif isinstance(measured, dict):
        raise ValueError("This tokenizer is not shared among robots, so give it one corpus to measure on.")
    if training is None:
        return None if measured is None else _paired(measured, measured)
    return _paired(training, training if measured is None else measured)


def _paired(training: _Given, measured: _Given) -> Loaded:
    if not isinstance(training, dict) and not isinstance(measured, dict):
        return _measured_on(training, measured)
    if not isinstance(training, dict) or not isinstance(measured, dict) or measured.keys() - training.keys():
        raise ValueError("Several robots are measured on a mapping of recordings, by the names that they train under.")
    return {robot: _measured_on(own, measured.get(robot, own)) for robot, own in training.items()}


def _measured_on(training: Corpus, measured: Corpus) -> Data:
    return Data(training, training) if measured is training else Data(training, training, measured, is_foreign=True)


def _as_corpus(given: object) -> _Given:
    if isinstance(given, Corpus):
        return given
    if isinstance(given, Mapping) and any(map(has_episodes, given.values())):
        return as_recordings(given)
    holds_arrays = isinstance(given, Sequence) and len(given) > 0 and not isinstance(given[0], str)
    is_array = getattr(given, "ndim", 1) > 1
    holds_records = isinstance(given, Sequence) and len(given) > 0 and isinstance(given[0], Mapping)
    if holds_records or has_columns(given):
        with suppress(ValueError):  # without a text column, it may hold actions
            return as_corpus(given)
    if holds_arrays or is_array:
        return as_episodes(given)
    return as_corpus(given)
