"""`Workbench`: a state, the page that shows it, and the worker that goes between them."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import ipywidgets
from numpy.typing import ArrayLike

from workbench.actions.episodes import Episodes
from workbench.core.tokenizer import Tokenizer
from workbench.core.trainer import Trainer
from workbench.panel import toolbar
from workbench.panel.data import as_any_corpus
from workbench.panel.drawing import Card, Screen, place_of
from workbench.panel.elements import command_of, placeholder, tag, trouble
from workbench.panel.page import Event, Page, PageView
from workbench.panel.session import Moment
from workbench.panel.setup import questions
from workbench.panel.setup.commands import start_from_cell
from workbench.panel.setup.source import LOCATIONS
from workbench.panel.state import TIMELINE, Cell, State, job
from workbench.panel.views import compare, coverage, edit, export, playground, train, tree
from workbench.panel.wording import describe
from workbench.panel.worker import Worker
from workbench.support.checks import one_of
from workbench.text.corpus.text_corpus import TextCorpus
from workbench.text.counts.piece_counts import PieceCounts

Loaded = TextCorpus | PieceCounts | Episodes | dict[str, Episodes]
CorpusLike = Loaded | Mapping[str, Episodes] | Iterable[str] | Sequence[ArrayLike] | ArrayLike
View = Callable[[State, Moment], Iterable[Card | str]]

_SET_UP = "Set up"
_VIEWS: dict[str, View] = {
    "Edit": edit.cards,
    "Train": train.cards,
    "Merge tree": tree.cards,
    "Coverage": coverage.cards,
    "Try": playground.cards,
    "Compare": compare.cards,
    "Export": export.cards,
}
_TITLES = {
    "corpus": [_SET_UP, "Edit"],
    "train": ["Train"],
    "tree": ["Merge tree"],
    "coverage": ["Coverage"],
    "try": ["Try"],
    "compare": ["Compare"],
    "export": ["Export"],
}


class Workbench(ipywidgets.VBox):
    """The panel. `source` is a corpus, a trainer or a tokenizer, and defaults to a sample of English.

    `corpus` is what the views measure on. Without one, `held_out` is the share of a `source` corpus
    that is set aside for that. Either corpus may be a mapping of recordings by robot. `views` picks some of
    "corpus", "train", "tree", "coverage", "try", "compare" and "export", or one of them; "corpus" is Set up and Edit.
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
        views: str | Sequence[str] = tuple(_TITLES),
    ) -> None:
        names = [one_of("the view", name, _TITLES) for name in ([views] if isinstance(views, str) else views)]
        if not names or not 0 <= held_out < 1:
            raise ValueError("name at least one view, and a held-out share from 0 to below 1")
        self._panel = _Panel([title for name in names for title in _TITLES[name]], _cell_of(source, corpus))
        self._state = self._panel.state
        super().__init__([PageView(self._panel.page)])
        job(start_from_cell)(self._state, 0 if source is corpus is not None else held_out)

    @property
    def corpus(self) -> Loaded | None:
        """The whole corpus, held-out part included. Of several robots, the recordings by their names."""
        self._state.worker.wait()
        session = self._state.session
        return session.data.corpus if session and session.data else None

    @property
    def trainer(self) -> Trainer[Any] | None:
        """The trainer, or None while a tokenizer is only being viewed. After using it in a cell, call `refresh`."""
        self._state.worker.wait()
        return self._state.session.trainer if self._state.session else None

    @property
    def tokenizer(self) -> Tokenizer | None:
        """The tokenizer at the timeline's step."""
        self._state.worker.wait()
        moment = self._state.moment()
        return moment.result if moment else None

    @property
    def kept(self) -> dict[str, Tokenizer]:
        """The tokenizers kept for Compare, by name."""
        self._state.worker.wait()
        return self._state.kept_tokenizers

    def refresh(self) -> None:
        """Redraw, and return once that is done. If a cell has changed the run, the timeline moves to its end.

        >>> panel = wb.Workbench(["low lower lowest"], held_out=0, views="try")
        >>> panel.trainer.step().id
        256
        >>> panel.refresh()
        >>> panel.close()
        """
        self._panel.refresh()

    def close(self) -> None:
        """Stop the panel's thread and close its widgets. Its corpus, trainer and tokenizer stay usable.

        >>> panel = wb.Workbench(["low lower lowest"], held_out=0, views="try")
        >>> trainer = panel.trainer
        >>> panel.close()
        >>> trainer.train(258).n_merges
        2
        """
        if self.comm is None:  # ipywidgets also closes a widget whose constructor raised.
            return
        self._state.worker.close()
        (view,) = self.children
        super().close()
        for widget in (view, view.layout, self.layout, self._panel.page):
            widget.close()

    def __repr__(self) -> str:
        return "<Workbench: open this notebook in JupyterLab to see the panel>"


def _cell_of(source: object, corpus: object) -> Cell:
    """Sort the arguments of `Workbench`. A corpus that is only measured on is the set-up's data."""
    measured = None if corpus is None else as_any_corpus(corpus)
    if isinstance(source, Tokenizer):
        return Cell(measured, tokenizer=source)
    trainer = source if isinstance(source, Trainer) else None
    trained_on = trainer.run_history.task.corpus if trainer else source
    if trained_on is None or trained_on is corpus:
        return Cell(measured, trainer=trainer)
    return Cell(as_any_corpus(trained_on), measured, trainer=trainer)


class _Panel:
    """The loop of a panel: events from the page change the state, and the worker then draws it."""

    def __init__(self, titles: Sequence[str], cell: Cell) -> None:
        self.state = State(Worker(self), cell, titles)
        self.page = Page(self.state.fields, self._receive)
        self._screen = Screen(self.page)
        self._drawn: Moment | None = None
        header = tag("div", place_of("header"), class_="wb-header")
        self._screen.put(panel=f"{header}{self.state.tabs}{place_of('view')}", header=toolbar.header(None))
        self.show_activity()

    def refresh(self) -> None:
        worker = self.state.worker
        worker.wait()
        moment = self.state.moment()
        if moment and self._drawn and self._drawn.session is moment.session and self._drawn.native is not moment.native:
            self.state.go_to(None)
        self.state.forget_files()
        worker.redraw()
        worker.wait(for_drawing=not worker.is_training)

    def draw(self) -> None:
        state = self.state
        moment = state.moment()
        title = state[state.tabs]
        self._drawn = moment
        self._screen.put(header=toolbar.header(moment), **toolbar.activity_parts(state))
        try:
            cards = list(self._cards(title, moment))
        except Exception as error:  # noqa: BLE001 - a view that cannot be drawn is no reason to stop training
            cards = [trouble(describe(error))]
        self._screen.draw(title, cards, (title, moment and moment.session, moment and moment.robot))

    def draw_later(self) -> None:
        self._screen.draw_parts("slow")
        if not self.state.worker.is_training:
            self._screen.draw_parts("idle")

    def show_activity(self) -> None:
        self._screen.put(**toolbar.activity_parts(self.state))
        self.page.flush()

    def begin_job(self) -> None:
        if not self.state.notice.outlasts_jobs:
            self.state.say("")
        self.state.forget_files()

    def report(self, outcome: Exception | str) -> None:
        if isinstance(outcome, str):
            self.state.add(outcome)
        elif isinstance(outcome, Warning):
            self.state.add(describe(outcome), "warning")
        else:
            self.state.say(describe(outcome), "error")

    def _cards(self, title: str, moment: Moment | None) -> Iterable[Card | str]:
        if title == _SET_UP:
            return questions.cards(self.state, moment)
        return _VIEWS[title](self.state, moment) if moment else [placeholder("Press Start, under Set up.")]

    def _receive(self, event: Event, buffers: Sequence[memoryview]) -> None:
        state = self.state
        match event["kind"]:
            case "edit" if event["name"] == TIMELINE:
                self._scrub(int(event["value"]))
            case "edit":
                state.fields[event["name"]] = event["value"]
            case "click":
                self._click(json.loads(event["action"]))
                return
            case "upload":
                state.fields[LOCATIONS["Upload"].key] = state.upload.receive(event, buffers)
            case "long paste":
                state.say("That is too much text to paste. Save it as a file, and use Upload or Path.", "error")
            case "gone" if state.worker.is_training:
                state.worker.stop()
                state.say("Training was paused when the panel left the page. Press Play or Run to go on.")
        state.worker.redraw()

    def _scrub(self, step: int) -> None:
        """Move the timeline, which pauses training. A job that was asked for earlier still gets the earlier step."""
        worker = self.state.worker
        if worker.is_training:
            worker.stop()
        if worker.has_jobs:
            worker.submit(lambda: self.state.go_to(step), is_quiet=True)
        else:
            self.state.go_to(step)

    def _click(self, clicked: int | list[object]) -> None:
        """Call a command. A bare id is a token's, wherever it is drawn, and leads to its tree."""
        command, arguments = (tree.show_token, [clicked]) if isinstance(clicked, int) else command_of(clicked)
        command(self.state, *arguments)
        if command is not toolbar.pause:  # A redraw would begin again what was just stopped.
            self.state.worker.redraw()
