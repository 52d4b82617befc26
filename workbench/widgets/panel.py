"""`Workbench`: the toolbar and the views, as one widget."""

from collections.abc import Sequence
from typing import Any

import ipywidgets as ui

from workbench.actions.episodes import as_episodes
from workbench.core.tokenizer import Tokenizer
from workbench.core.trainer import Trainer
from workbench.samples import load_sample
from workbench.schemes import make_trainer
from workbench.support.checks import one_of
from workbench.text.corpus.documents import as_corpus
from workbench.text.pieces.counting import PieceCounts
from workbench.text.tokenizer import TextTokenizer
from workbench.widgets.context import Context
from workbench.widgets.elements import close_all, styled
from workbench.widgets.session import Data
from workbench.widgets.toolbar import Toolbar
from workbench.widgets.views.base import View
from workbench.widgets.views.compare import CompareView
from workbench.widgets.views.corpus import CorpusView
from workbench.widgets.views.coverage import CoverageView
from workbench.widgets.views.export import ExportView
from workbench.widgets.views.playground import TryView
from workbench.widgets.views.train import TrainView
from workbench.widgets.views.tree import TreeView

_VIEWS: dict[str, type[View]] = {
    "corpus": CorpusView,
    "train": TrainView,
    "tree": TreeView,
    "coverage": CoverageView,
    "try": TryView,
    "compare": CompareView,
    "export": ExportView,
}


class Workbench(ui.VBox):
    """The panel. `source` is a corpus, a trainer or a tokenizer, and defaults to a sample of prose.

    `corpus` is what the views measure on. Without one, `held_out` is the share of a `source` corpus
    that is set aside for that. `views` picks some of "corpus", "train", "tree", "coverage", "try", "compare"
    and "export", or one of them.
    """

    def __init__(
        self,
        source: Any = None,
        corpus: Any = None,
        *,
        held_out: float = 0.1,
        views: str | Sequence[str] = tuple(_VIEWS),
    ) -> None:
        names = [one_of("the view", name, _VIEWS) for name in ([views] if isinstance(views, str) else views)]
        if not names or not 0 <= held_out < 1:
            raise ValueError("name at least one view, and a held-out share from 0 to below 1")
        if source is None:
            source, corpus = corpus, None
        if not isinstance(source, Trainer | Tokenizer | None):
            source = _as_corpus(source)
        corpus = None if corpus is None else _as_corpus(corpus)
        self._context = context = Context(self._draw, self._draw_later)
        self._toolbar = Toolbar(context)
        self._kinds, self._views = [_VIEWS[name] for name in names], dict[int, View]()
        pages = [ui.VBox() for _ in names]
        first = names.index("train") if "train" in names else 0
        self._tabs = ui.Tab(pages, titles=[kind.title for kind in self._kinds], selected_index=first)
        self._tabs.observe(self._open_view, "selected_index")
        super().__init__([self._toolbar.widget, context.status, context.message, self._tabs])
        styled(self, "wb-panel")
        context.show_status("Loading…")
        context.worker.submit(lambda: self._start(source, corpus, held_out))
        self._open_view()

    @property
    def corpus(self) -> Any:
        """The whole corpus, held-out part included."""
        self._context.worker.wait()
        return self._context.session.data.corpus if self._context.session.data else None

    @property
    def trainer(self) -> Any:
        """The trainer, or None while a tokenizer is only being viewed. After using it in a cell, call `refresh`."""
        self._context.worker.wait()
        return self._context.session.trainer

    @property
    def tokenizer(self) -> Any:
        """The tokenizer at the timeline's step."""
        self._context.worker.wait()
        return self._context.session.tokenizer()

    @property
    def kept(self) -> dict[str, Any]:
        """The tokenizers kept for Compare, by name."""
        self._context.worker.wait()
        return dict(self._context.session.kept)

    def refresh(self) -> None:
        """Redraw, and return once that is done."""
        self._context.worker.redraw()
        self._context.worker.wait(for_drawing=not self._context.worker.is_live)

    def close(self) -> None:
        """Stop the panel's thread and close its widgets. Its corpus, trainer and tokenizer stay usable."""
        if getattr(self, "comm", None) is not None and hasattr(self, "_context"):
            self._context.worker.close()
            close_all(self)

    def __repr__(self) -> str:
        return "<Workbench: open this notebook in JupyterLab to see the panel>"

    def _start(self, source: Any, corpus: Any, share: float) -> None:
        session = self._context.session
        if isinstance(source, Trainer):
            own = None if (given := source._corpus()) is None else _as_corpus(given)
            session.start(_data(own, corpus), source, "...  # your trainer")
        elif isinstance(source, Tokenizer):
            corpus = load_sample() if corpus is None and isinstance(source, TextTokenizer) else corpus
            session.start(_data(None, corpus), source, "your_tokenizer")
        else:
            data = Data.split(load_sample(), share, "wb.load_sample()") if source is None else Data.split(source, share)
            data = data if corpus is None else Data(source, source, corpus, is_foreign=True)
            session.start(data, make_trainer(data.training), "wb.make_trainer(training)")

    def _open_view(self, _: object = None) -> None:
        """A view's widgets are made when it is first shown."""
        index = self._tabs.selected_index
        if index is not None and index not in self._views:
            self._views[index] = self._kinds[index](self._context)
            self._tabs.children[index].children = [self._views[index].widget]
        self._context.worker.redraw()

    def _draw(self) -> None:
        moment = self._context.session.moment()
        self._toolbar.draw(moment)
        if view := self._views.get(self._tabs.selected_index):
            view.show(moment)

    def _draw_later(self) -> None:
        if view := self._views.get(self._tabs.selected_index):
            view.show_later(self._context.session.moment())


def _data(training: Any, measured: Any) -> Data | None:
    if training is None or measured is None or training is measured:
        only = measured if training is None else training
        return None if only is None else Data(only, only)
    return Data(training, training, measured, is_foreign=True)


def _as_corpus(corpus: Any) -> Any:
    if isinstance(corpus, PieceCounts):
        return corpus
    holds_arrays = isinstance(corpus, Sequence) and len(corpus) > 0 and not isinstance(corpus[0], str)
    return as_episodes(corpus) if holds_arrays or getattr(corpus, "ndim", 1) > 1 else as_corpus(corpus)
