"""The one background thread of a panel. Clicks return at once, and their work happens here, in order."""

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Literal, NamedTuple, Protocol

from workbench.support.messages import collecting_warnings
from workbench.support.progress import Update, reporting_to

Work = Callable[[], object]

_JobKind = Literal["job", "live", "draw"]
"""A "job" runs to its end unless stopped, "live" gives way to any job, and "draw" to any change."""

_FRAME_SECONDS = 0.12  # more updates than this trip the server's rate limit
_PAUSED = "Training was paused for this. Press Play or Run to go on."


class Display(Protocol):
    """What the worker tells of its work."""

    def draw(self) -> None:
        """Redraw what is quick."""

    def draw_later(self) -> None:
        """Redraw what may be slow. It is put off while the user is busy."""

    def show_progress(self, activity: str | None, share: float | None) -> None: ...

    def begin_job(self) -> None: ...

    def report(self, outcome: Exception | str) -> None:
        """Show an error, or add a warning or a remark to what has been said."""


class _Stopped(BaseException):
    """A stop, raised at a safe point of long work. It is no error, so nothing below should catch it."""


class _Job(NamedTuple):
    work: Work
    kind: _JobKind


class Worker:
    """A queue of jobs, and a thread that lives only while there is work."""

    def __init__(self, display: Display) -> None:
        self._display = display
        self._jobs: deque[_Job] = deque()
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None
        self._current: _Job | None = None
        self._needs_draw = False
        self._needs_later = False
        self._stopping = False
        self._closed = False
        self._in_frame = False
        self._has_paused_training = False  # The job that comes next says so.
        # The earliest times, by the monotonic clock, for the next progress bar, `draw` and `draw_later`.
        self._next_report = 0.0
        self._next_frame = 0.0
        self._next_slow_frame = 0.0

    @property
    def is_current_thread(self) -> bool:
        return threading.current_thread() is self._thread

    @property
    def is_live(self) -> bool:
        return self._current_kind == "live"

    def submit(self, work: Work, *, live: bool = False) -> None:
        """A `live` job is training: the view is redrawn as it goes, and any other job pauses it."""
        with self._changed:
            self._jobs.append(_Job(work, "live" if live else "job"))
            self._wake()

    def redraw(self) -> None:
        with self._changed:
            self._needs_draw = True
            self._wake()

    def stop(self) -> None:
        with self._changed:
            self._jobs.clear()
            self._stopping = self._current is not None
            self._needs_later = False
            self._changed.notify_all()

    def wait(self, *, for_drawing: bool = False) -> None:
        """Wait until the jobs are done, but not for training that goes on."""

        def is_done() -> bool:
            if self._thread is None or self.is_current_thread:
                return True
            is_busy = bool(self._jobs) or self._current_kind == "job"
            return not is_busy and not for_drawing

        with self._changed:
            self._changed.wait_for(is_done)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            thread = self._thread
            self.stop()
        if thread and thread is not threading.current_thread():
            thread.join()

    def rest(self, seconds: float) -> None:
        """Show a live job's state, then wait, redrawing on request."""
        until = time.monotonic() + seconds
        self._frame()
        self._display.show_progress(None, None)
        while not self._should_stop():
            seconds_left = until - time.monotonic()
            if seconds_left <= 0:
                self._put_off_frames()
                return
            with self._changed:
                self._changed.wait_for(lambda: self._needs_draw or self._should_stop(), seconds_left)
            if self._needs_draw:
                self._frame()
        raise _Stopped

    @property
    def _current_kind(self) -> _JobKind | None:
        job = self._current
        return job.kind if job else None

    def _wake(self) -> None:
        self._changed.notify_all()
        if self._thread is None and not self._closed:
            self._thread = threading.Thread(target=self._loop, name="workbench-panel", daemon=True)
            self._thread.start()

    def _next_job(self) -> _Job | None:
        if self._needs_later:
            self._changed.wait_for(lambda: self._jobs or self._needs_draw or self._closed, _FRAME_SECONDS)
        if self._closed:
            return None
        if self._jobs:
            return self._jobs.popleft()
        if self._needs_draw:
            self._needs_draw = False
            self._needs_later = True
            return _Job(self._display.draw, "draw")
        if self._needs_later:
            self._needs_later = False
            return _Job(self._display.draw_later, "draw")
        return None

    def _loop(self) -> None:
        while True:
            with self._changed:
                self._current = None
                self._changed.notify_all()
                job = self._next_job()
                self._current = job
                self._stopping = False
                if job is None:
                    self._thread = None
                    self._changed.notify_all()
                    return
            self._run(job)

    def _run(self, job: _Job) -> None:
        self._put_off_frames()
        has_paused_training = self._has_paused_training and job.kind == "job"
        self._has_paused_training = False
        if job.kind != "draw":
            self._display.begin_job()
        with collecting_warnings() as notes:
            self._attempt(job)
        for note in notes:
            self._display.report(note)
        if has_paused_training:
            self._display.report(_PAUSED)
        if job.kind != "draw":
            self._needs_draw = True
        self._display.show_progress(None, None)

    def _attempt(self, job: _Job) -> None:
        try:
            with reporting_to(self._on_progress):
                job.work()
        except _Stopped:
            self._has_paused_training = job.kind == "live" and not self._stopping
            if self._stopping and job.kind != "live" and not self._closed:
                self._display.report("Stopped.")
        except Exception as error:  # noqa: BLE001 - a thread's traceback would go to a closed log
            self._display.report(error)

    def _put_off_frames(self) -> None:
        self._next_report = time.monotonic() + _FRAME_SECONDS
        self._next_frame = self._next_report

    def _should_stop(self) -> bool:
        if self._stopping:
            return True
        if self._current_kind == "live":
            return bool(self._jobs)
        if self._current_kind == "draw":
            return bool(self._jobs) or self._needs_draw
        return False

    def _on_progress(self, update: Update) -> None:
        if update.can_stop and self._should_stop():
            raise _Stopped
        is_only_report = not update.can_stop  # no other will follow until that work is done
        if is_only_report or time.monotonic() > self._next_report:
            self._next_report = time.monotonic() + _FRAME_SECONDS
            self._display.show_progress(update.activity, update.share)
        is_training = update.is_merging and self.is_live
        if is_training and not self._in_frame and time.monotonic() > self._next_frame:
            self._frame()

    def _frame(self) -> None:
        """Redraw during training, leaving most of the time to the training."""
        started = time.monotonic()
        self._in_frame = True
        self._needs_draw = False
        try:
            self._display.draw()
            drawn = time.monotonic()
            if drawn > self._next_slow_frame:
                self._display.draw_later()
                slow_seconds = time.monotonic() - drawn
                self._next_slow_frame = time.monotonic() + 2 * slow_seconds
            self._next_frame = time.monotonic() + max(_FRAME_SECONDS, drawn - started)
        finally:
            self._in_frame = False
