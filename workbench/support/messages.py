"""Warnings to the user, which a thread can collect for itself. `warnings.catch_warnings` would take every thread's."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


def warn(message: str) -> None:
    """A `UserWarning` that points at the user's own line."""
    collected = _collected.get()
    if collected is not None:
        collected.append(message)
        return
    frame = inspect.currentframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").startswith("workbench."):
        frame = frame.f_back
        level += 1
    warnings.warn(message, stacklevel=level)


@contextmanager
def collecting_warnings() -> Iterator[list[str]]:
    """Yield a list that takes this thread's messages, in place of their being shown."""
    collected: list[str] = []
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)
