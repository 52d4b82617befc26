"""What the toolbar and the views share: the session, the worker, and the status line."""

import html
from collections.abc import Callable, Mapping
from typing import Any

from workbench.analysis.display import CSS
from workbench.widgets.elements import STATIC, Html, action, text
from workbench.widgets.session import Session
from workbench.widgets.worker import Worker

Work = Callable[[], object]


class _StyledHtml(Html):
    _css = CSS + (STATIC / "panel.css").read_text("utf-8")


class Context:
    def __init__(self, draw: Work, draw_later: Work) -> None:
        self.draw, self.draw_later = draw, draw_later
        self.session, self.worker = Session(), Worker(self)  # type: ignore[arg-type]
        self.status, self.message = _StyledHtml(), Html(self._answer)
        self.on_busy: Callable[[bool], object] = lambda busy: None
        self.planned_vocab_size: Callable[[], int] = lambda: 4096
        self._answers: Mapping[str, Work] = {}
        self._said = self._headline = self._progress = ""

    def show_status(self, content: str) -> None:
        self._headline = content
        self.status.value = f'<div class="wb-status"><span>{content}</span>{self._progress}</div>'

    def show_progress(self, activity: str | None, share: float | None) -> None:
        bar = "<progress></progress>" if share is None else f'<progress value="{share:.3f}"></progress>'
        self._progress = f"<span>{html.escape(activity)}{bar}</span>" if activity else ""
        self.show_status(self._headline)
        self.on_busy(bool(activity))

    def say(self, message: str, kind: str = "") -> None:
        """`kind` is "error", or "more" to add to what has been said."""
        self._said, self._answers = f"{self._said}\n{message}".strip() if kind == "more" else message, {}
        role = "alert" if kind == "error" else "status"
        self.message.value = f'<div role="{role}" class="wb-message wb-{kind}">{text(self._said)}</div>' * bool(message)

    def ask(self, question: str, answers: Mapping[str, Work]) -> None:
        self._answers = {**answers, "Cancel": lambda: None}
        buttons = "".join(action(label, label) for label in self._answers)
        self.message.value = f'<div role="alertdialog" class="wb-message wb-question">{text(question)} {buttons}</div>'

    def replace_run(self, what: str, work: Work, *, n_merges_kept: int = 0) -> None:
        """Do `work`, after asking if it would discard merges that are kept nowhere else."""
        moment = self.session.moment()
        n_lost = moment.trainer.n_merges - n_merges_kept if moment and moment.trainer else 0
        if moment is None or n_lost <= 0 or any(moment.run is each for each in self.session.kept.values()):
            work()
            return

        def keep() -> None:
            self.session.keep(moment.run)
            work()

        question = f"{what} drops {n_lost:,} {'merge' if n_lost == 1 else 'merges'} of this run."
        self.ask(question, {"Keep it for Compare": keep, "Discard it": work})

    def _answer(self, label: Any) -> None:
        if label in self._answers:
            work, self._answers = self._answers[label], {}
            self.worker.submit(work)
