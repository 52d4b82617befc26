"""The one background thread of a panel. Clicks return at once, and their work happens here, in order."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from math import inf
from time import monotonic
from typing import Literal, Protocol

from workbench.support.messages import collecting_warnings
from workbench.support.progress import Update, reporting_to

Work = Callable[[], object]
Training = Iterator[float]
"""Steps that go on until any job comes. After each it yields the seconds to rest."""

_Kind = Literal["job", "quiet job", "training", "drawing"]
_FRAME_SECONDS = 0.12  # More updates than this trip the server's rate limit.


class Display(Protocol):
    """What the worker draws on, and tells of its work."""

    def draw(self) -> None:
        """Redraw what is quick."""

    def draw_later(self) -> None:
        """Redraw what may be slow. It is put off while the user is busy."""

    def show_activity(self) -> None: ...

    def begin_job(self) -> None: ...

    def report(self, outcome: Exception | str) -> None:
        """Show an error, or add a warning or a remark to what has been said."""


class _Stopped(BaseException):
    """A stop, raised at a safe point of long work. It is no error, so nothing below should catch it."""


class Worker:
    """A queue of jobs, and a thread that lives only while there is work. Between jobs it trains and draws by turns."""

    def __init__(self, display: Display) -> None:
        self.activity: Update | None = None
        self._display = display
        self._jobs: deque[tuple[_Kind, Work]] = deque()
        self._training: Training | None = None
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None
        self._doing: _Kind | None = None
        self._needs_draw = False
        self._is_stopping = False
        self._is_closed = False
        self._seconds_taken: dict[Work, float] = {}  # how long each kind of drawing last took
        # The earliest times, by the monotonic clock, for the next progress bar, training step and slow drawing.
        self._report_due = 0.0
        self._training_due = 0.0
        self._later_due = inf

    @property
    def is_training(self) -> bool:
        return self._training is not None

    @property
    def has_jobs(self) -> bool:
        return bool(self._jobs)

    def submit(self, work: Work, *, is_quiet: bool = False) -> None:
        """Queue a job. A quiet one leaves the last message, and any training, as they are."""
        with self._changed:
            self._jobs.append(("quiet job" if is_quiet else "job", work))
            self._wake()

    def train(self, training: Training) -> None:
        """Have training begin once the jobs before it are done."""
        self.submit(lambda: setattr(self, "_training", training))

    def redraw(self) -> None:
        with self._changed:
            self._needs_draw = True
            self._wake()

    def stop(self) -> None:
        with self._changed:
            self._jobs.clear()
            self._is_stopping = self._doing == "training" or not self.is_training  # A frame of training just gives way.
            self._needs_draw |= self.is_training
            self._training = None
            self._later_due = inf
            self._changed.notify_all()

    def wait(self, *, for_drawing: bool = False) -> None:
        """Wait until the jobs are done. To wait `for_drawing` is to wait for any training too."""
        with self._changed:
            self._changed.wait_for(
                lambda: not self._thread or not (for_drawing or self._jobs or self._doing in ("job", "quiet job"))
            )

    def close(self) -> None:
        self._is_closed = True
        self.stop()
        if (thread := self._thread) and thread is not threading.current_thread():
            thread.join()

    def _wake(self) -> None:
        self._changed.notify_all()
        if self._thread is None and not self._is_closed:
            self._thread = threading.Thread(target=self._loop, name="workbench-panel", daemon=True)
            self._thread.start()

    def _loop(self) -> None:
        while True:
            with self._changed:
                self._doing = None
                self._changed.notify_all()
                self._doing, work = self._next()
                self._is_stopping = False
                if work is None:
                    self._thread = None
                    self._changed.notify_all()
                    return
            self._run(work)

    def _next(self) -> tuple[_Kind | None, Work | None]:
        """Choose what to do, and wait for it if it is not yet due. Training gets most of the time."""
        while not self._is_closed:
            if self._jobs:
                return self._jobs.popleft()
            if self._needs_draw:
                self._needs_draw = False
                if not self.is_training or self._later_due == inf:
                    seconds = self._seconds_taken.get(self._display.draw_later, 0) if self.is_training else 0
                    self._later_due = monotonic() + max(_FRAME_SECONDS, 2 * seconds)
                return "drawing", self._display.draw
            if self._later_due <= monotonic():
                self._later_due = inf
                return "drawing", self._display.draw_later
            training_due = self._training_due if self.is_training else inf
            if training_due <= monotonic():
                return "training", self._train_for_a_frame
            if min(training_due, self._later_due) == inf:
                break
            self._changed.wait(min(training_due, self._later_due) - monotonic())
        return None, None

    def _train_for_a_frame(self) -> None:
        until = monotonic() + max(_FRAME_SECONDS, self._seconds_taken.get(self._display.draw, 0))
        for rest in self._training or ():  # Steps that have raised have ended, so the next frame finds none.
            if rest or monotonic() > until or self._should_stop():
                self._training_due = monotonic() + rest
                return
        self._training = None

    def _run(self, work: Work) -> None:
        started = monotonic()
        self._report_due = started + _FRAME_SECONDS
        was_training = self._doing == "job" and self.is_training
        if self._doing == "job":
            self._training = None
            self._display.begin_job()
        with collecting_warnings() as warnings, reporting_to(self._on_progress):
            try:
                work()
            except _Stopped:
                if self._is_stopping and self._doing != "training":
                    self._display.report("Stopped.")
            except Exception as error:  # noqa: BLE001 - a thread's traceback would go to a closed log
                self._display.report(error)
        for warning in warnings:
            self._display.report(warning)
        if was_training and not self.is_training:
            self._display.report("Training was paused for this. Press Play or Run to go on.")
        if self._doing == "drawing":
            self._seconds_taken[work] = monotonic() - started
        else:
            self._needs_draw = True
        if not self.is_training:
            self.activity = None
        self._display.show_activity()

    def _should_stop(self) -> bool:
        """Training gives way to a job, and drawing to any change."""
        gives_way = self._doing != "job" and bool(self._jobs)
        return self._is_stopping or gives_way or (self._doing == "drawing" and self._needs_draw)

    def _on_progress(self, update: Update) -> None:
        if update.can_stop and self._should_stop():
            raise _Stopped
        is_only_report = not update.can_stop  # No other will follow until that work is done.
        if is_only_report or monotonic() > self._report_due:
            self._report_due = monotonic() + _FRAME_SECONDS
            self.activity = update
            self._display.show_activity()
