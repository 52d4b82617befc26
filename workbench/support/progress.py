"""Progress of long work: a bar in notebooks and terminals, or calls to a listener that may stop the work."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

Listener = Callable[[str, float | None], None]
"""Called with what is being done and the share of it that is done. It stops the work by raising."""

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_QUIET_SECONDS = 0.7


@contextmanager
def reporting_to(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def announce(message: str) -> None:
    if listener := _listener.get():
        listener(message, None)
    else:
        print(message, file=sys.stderr, flush=True)


@contextmanager
def progress(activity: str, total: int | None, unit: str) -> Iterator[Callable[[int], None]]:
    """Yield a function that takes each further amount done. Call it only where stopping is safe."""
    listener, started, done = _listener.get(), time.monotonic(), 0
    bar: Any = None

    def advance(amount: int) -> None:
        nonlocal done, bar
        done += amount
        if listener:
            listener(activity, min(done / total, 1) if total else None)
        elif bar is not None:
            bar.update(amount)
        elif time.monotonic() - started > _QUIET_SECONDS:
            from tqdm.auto import tqdm

            bar = tqdm(desc=activity, total=total, initial=done, unit=unit, unit_scale=True, leave=False, disable=None)

    try:
        yield advance
    finally:
        if bar is not None:
            bar.close()
