"""Progress of long work: a bar in notebooks and terminals, or calls to a listener that may stop the work."""

import sys
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple, Protocol, TypeVar

Item = TypeVar("Item")


class Update(NamedTuple):
    """What a listener is told. `activity` is only for showing: decide by the other fields."""

    activity: str
    share: float | None  # the share of the work that is done, from 0 to 1, or None if the total is unknown
    can_stop: bool = True  # whether the listener may raise


Listener = Callable[[Update], None]
"""A listener stops the work by raising, which it may do only if the update says `can_stop`."""


class _Bar(Protocol):
    total: float | None

    def update(self, amount: int, /) -> object: ...

    def close(self) -> None: ...


_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_QUIET_SECONDS = 0.7


@contextmanager
def reporting_to(listener: Listener) -> Iterator[None]:
    """Within the block, progress goes to the listener instead of a bar."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def silence_progress() -> None:
    """Show no progress from here on, where nobody would see it."""
    _listener.set(lambda update: None)


def announce(message: str) -> None:
    """Tell of work that can be neither measured nor stopped."""
    listener = _listener.get()
    if listener:
        listener(Update(message, None, can_stop=False))
    else:
        print(message, file=sys.stderr, flush=True)


def _open_bar(activity: str, total: int | None, unit: str, done: int) -> _Bar:
    from tqdm.auto import tqdm

    return tqdm(desc=activity, total=total, initial=done, unit=unit, unit_scale=True, leave=False, disable=None)


@contextmanager
def progress(activity: str, total: int | None, unit: str) -> Iterator[Callable[[int], None]]:
    """Yield a function that takes each further amount done. Call it only where stopping is safe."""
    listener = _listener.get()
    started = time.monotonic()
    done = 0
    bar: _Bar | None = None

    def advance(amount: int) -> None:
        nonlocal done, bar
        done += amount
        if listener:
            share = min(done / total, 1) if total else None
            listener(Update(activity, share))
        elif bar is not None:
            bar.update(amount)
        elif time.monotonic() - started > _QUIET_SECONDS:
            bar = _open_bar(activity, total, unit, done)

    try:
        yield advance
    finally:
        if bar is not None:
            bar.total = done  # A total is only an estimate, and a notebook keeps a bar that ends short of it, in red.
            bar.close()


def tracked(items: Collection[Item], activity: str, unit: str) -> Iterator[Item]:
    """Yield the items, and count each as progress once the caller is done with it."""
    with progress(activity, len(items), unit) as advance:
        for item in items:
            yield item
            advance(1)
