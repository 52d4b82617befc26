"""What the toolbar and the views share: the session, the worker, and the status line."""

import html
import threading
from collections.abc import Callable, Mapping

from workbench.analysis.display import CSS
from workbench.analysis.examples import Example
from workbench.panel.elements import STATIC, Html, action, text
from workbench.panel.session import Session
from workbench.panel.worker import MessageKind, Work, Worker, describe
from workbench.runs.planning import DEFAULT_SIZE

_CANCEL = "Cancel"


class _StyledHtml(Html):
    _css = CSS + (STATIC / "panel.css").read_text("utf-8")


class Context:
    """The state that all parts of a panel share, and the worker's `Screen`. The toolbar sets its callbacks."""

    def __init__(self, draw: Work, draw_later: Work) -> None:
        self.session = Session()
        self.worker = Worker(self)
        self.status = _StyledHtml()
        self.message = Html(self._answer)
        self.on_busy: Callable[[bool], object] = lambda busy: None
        self.planned_vocab_size: Callable[[], int] = lambda: DEFAULT_SIZE
        self.show_token: Callable[[int], object] = lambda id: None  # A click calls it to open the tree.
        self.show_example: Callable[[Example], object] = lambda example: None  # A click calls it to open Try.
        self._draw = draw
        self._draw_later = draw_later
        self._answers: Mapping[str, Work] = {}
        self._saying = threading.RLock()
        self._lines: list[str] = []  # the message or the question, and what was added to it
        self._kind = ""
        self._trouble = ""
        self._headline = ""
        self._progress = ""

    def draw(self) -> None:
        self._draw()

    def draw_later(self) -> None:
        self._draw_later()

    def show_status(self, content: str) -> None:
        self._headline = content
        self.status.value = f'<div class="wb-status"><span>{content}</span>{self._progress}</div>'

    def show_progress(self, activity: str | None, share: float | None) -> None:
        bar = "<progress></progress>" if share is None else f'<progress value="{share:.3f}"></progress>'
        self._progress = f"<span>{html.escape(activity)}{bar}</span>" if activity else ""
        self.show_status(self._headline)
        self.on_busy(bool(activity))

    def say(self, message: str, kind: MessageKind = "") -> None:
        """Show a message in place of the last message or question. An empty one shows nothing."""
        with self._saying:
            if kind in ("", "error"):
                self._answers = {}
                self._lines = []
            if kind in ("", "error") or (kind == "warning" and not self._kind):
                self._kind = kind
            if message and message not in self._lines:
                self._lines.append(message)
            self._show_message()

    def ask(self, question: str, answers: Mapping[str, Work]) -> None:
        """Ask a question. What is added to it is said again after the answer."""
        with self._saying:
            self._answers = {**answers, _CANCEL: lambda: None}
            self._lines = [question]
            self._kind = ""
            self._show_message()

    def show_trouble(self, error: Exception | None) -> None:
        trouble = "" if error is None else f"This view could not be drawn in full: {describe(error)}"
        if isinstance(error, FileNotFoundError) and error.filename:
            trouble = (
                f"{error.filename} has been moved or deleted, so the corpus cannot be measured. "
                "The run is intact: save it under Export, or load the corpus from its new place."
            )
        with self._saying:
            if trouble != self._trouble:
                self._trouble = trouble
                self._show_message()

    def replace_run(self, what: str, work: Work, *, n_merges_kept: int = 0, keeps_edits: bool = False) -> None:
        """Do `work`, after asking if it would discard merges or edits that are kept nowhere else."""
        moment = self.session.moment()
        n_lost = moment.trainer.n_merges - n_merges_kept if moment and moment.trainer else 0
        loses_edits = self.session.can_undo and not keeps_edits
        if moment is None or (n_lost <= 0 and not loses_edits) or self.session.is_kept(moment.full):
            work()
            return

        def keep() -> None:
            self.session.keep(moment.full)
            work()

        merges = "merge" if n_lost == 1 else "merges"
        lost = f"{n_lost:,} {merges} of this run" if n_lost > 0 else "the edits of this tokenizer"
        self.ask(f"{what} drops {lost}.", {"Keep it for Compare": keep, "Discard it": work})

    def _show_message(self) -> None:
        content = text("\n".join(self._lines))
        if self._answers:
            buttons = "".join(action(label, label) for label in self._answers)
            box = f'<div role="alertdialog" tabindex="-1" class="wb-message wb-question">{content} {buttons}</div>'
        elif self._lines:
            role = "alert" if self._kind == "error" else "status"
            box = f'<div role="{role}" class="wb-message wb-{self._kind}">{content}</div>'
        else:
            box = ""
        if self._trouble:
            role = "status" if box else "alert"
            box += f'<div role="{role}" class="wb-trouble wb-error">{text(self._trouble)}</div>'
        self.message.value = box

    def _answer(self, label: str) -> None:
        with self._saying:
            work = self._answers.get(label)
            if work is None:
                return
            added = [] if label == _CANCEL else self._lines[1:]
            kind: MessageKind = "warning" if self._kind else "more"
            self._answers = {}

        def answer() -> None:
            work()
            for line in added:
                self.say(line, kind)

        self.worker.submit(answer)
