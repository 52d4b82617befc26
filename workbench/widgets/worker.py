"""The one background thread of a panel. Clicks return at once, and their work happens here, in order."""

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple, Protocol

from workbench.support.progress import reporting_to
from workbench.support.warnings import collecting_warnings

_FRAME_SECONDS = 0.12  # more updates than this trip the server's rate limit


class Screen(Protocol):
    def draw(self) -> None:
        """Redraw what is quick."""

    def draw_later(self) -> None:
        """Redraw what may be slow. It is put off while the user is busy."""

    def show_progress(self, activity: str | None, share: float | None) -> None: ...

    def say(self, message: str, kind: str = "") -> None: ...


class _Stopped(BaseException):
    """Raised at a safe point of long work. It is no error, so nothing below should catch it."""


class _Job(NamedTuple):
    work: Callable[[], object]
    kind: str  # "job" runs to its end unless stopped, "live" gives way to any job, "draw" to any change


class Worker:
    """The thread lives only while there is work."""

    def __init__(self, screen: Screen) -> None:
        self._screen, self._jobs = screen, deque[_Job]()
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None
        self._current: _Job | None = None
        self._needs_draw = self._needs_later = self._stopping = self._closed = self._in_frame = False
        self._next_report = self._next_frame = self._next_slow_frame = 0.0

    @property
    def is_current_thread(self) -> bool:
        return threading.current_thread() is self._thread

    @property
    def is_live(self) -> bool:
        return self._current is not None and self._current.kind == "live"

    def submit(self, work: Callable[[], object], *, live: bool = False) -> None:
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
            self._stopping, self._needs_later = self._current is not None, False
            self._changed.notify_all()

    def wait(self, *, for_drawing: bool = False) -> None:
        """Until the jobs are done, but for training that goes on."""

        def is_done() -> bool:
            busy = self._jobs or (self._current is not None and self._current.kind == "job")
            return self._thread is None or not (busy or for_drawing)

        with self._changed:
            self._changed.wait_for(lambda: self.is_current_thread or is_done())

    def close(self) -> None:
        with self._changed:
            self._closed, thread = True, self._thread
            self.stop()
        if thread and thread is not threading.current_thread():
            thread.join()

    def rest(self, seconds: float) -> None:
        """For live jobs: show the state, then wait, redrawing on request."""
        until = time.monotonic() + seconds
        self._frame()
        self._screen.show_progress(None, None)
        while not self._should_stop() and (left := until - time.monotonic()) > 0:
            with self._changed:
                self._changed.wait_for(lambda: self._needs_draw or self._should_stop(), left)
            if self._needs_draw:
                self._frame()
        if self._should_stop():
            raise _Stopped
        self._next_report = self._next_frame = time.monotonic() + _FRAME_SECONDS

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
            self._needs_draw, self._needs_later = False, True
            return _Job(self._screen.draw, "draw")
        was_needed, self._needs_later = self._needs_later, False
        return _Job(self._screen.draw_later, "draw") if was_needed else None

    def _loop(self) -> None:
        while True:
            with self._changed:
                self._current = None
                self._changed.notify_all()
                job = self._current = self._next_job()
                self._stopping = False
                if job is None:
                    self._thread = None
                    self._changed.notify_all()
                    return
            self._run(job)

    def _run(self, job: _Job) -> None:
        self._next_report = self._next_frame = time.monotonic() + _FRAME_SECONDS
        try:
            with reporting_to(self._on_progress), collecting_warnings() as notes:
                if job.kind == "job":
                    self._screen.say("")
                job.work()
            if notes:
                self._screen.say("\n".join(dict.fromkeys(notes)), "more")
        except _Stopped:
            if self._stopping and job.kind != "live" and not self._closed:
                self._screen.say("Stopped.")
        except Exception as error:  # noqa: BLE001 - a thread's traceback would go to a closed log
            expected = isinstance(error, ValueError | OSError | ImportError)
            self._screen.say(str(error) if expected else f"{type(error).__name__}: {error}", "error")
            self._needs_later &= job.kind != "draw"
        finally:
            self._needs_draw |= job.kind != "draw"
            self._screen.show_progress(None, None)

    def _should_stop(self) -> bool:
        kind = self._current.kind if self._current else "job"
        return self._stopping or (kind != "job" and bool(self._jobs)) or (kind == "draw" and self._needs_draw)

    def _on_progress(self, activity: str, share: float | None) -> None:
        is_compiling = activity.startswith("Compiling")  # said from inside Numba, where raising is not safe
        if not is_compiling and self._should_stop():
            raise _Stopped
        if is_compiling or time.monotonic() > self._next_report:
            self._next_report = time.monotonic() + _FRAME_SECONDS
            self._screen.show_progress(activity, share)
        if activity == "Merging" and self.is_live and not self._in_frame and time.monotonic() > self._next_frame:
            self._frame()

    def _frame(self) -> None:
        """Redraw during training, leaving most of the time to the training."""
        started, self._in_frame, self._needs_draw = time.monotonic(), True, False
        try:
            self._screen.draw()
            drawn = time.monotonic()
            if drawn > self._next_slow_frame:
                self._screen.draw_later()
                self._next_slow_frame = 3 * time.monotonic() - 2 * drawn
            self._next_frame = time.monotonic() + max(_FRAME_SECONDS, drawn - started)
        finally:
            self._in_frame = False
