"""Running work on every core, or on an executor."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextvars import copy_context
from itertools import chain, islice
from typing import TypeVar

from workbench.support.progress import progress

Item = TypeVar("Item")
Result = TypeVar("Result")

_ITEMS_AHEAD_PER_CORE = 3
_JOBS_AHEAD = 64  # An executor gets no more jobs at once, so that results do not pile up.


def _count_cores() -> int:
    """Count the cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def map_on_cores(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Map in threads, in order, holding only a few items at a time. A single item starts no thread."""
    n_cores = _count_cores()
    items = iter(items)
    first = list(islice(items, 2))
    if len(first) < 2 or n_cores == 1:
        yield from map(function, chain(first, items))
        return
    with ThreadPoolExecutor(n_cores) as pool:
        running: deque[Future[Result]] = deque()
        for item in chain(first, items):
            context = copy_context()  # Progress and warnings then reach the caller's listeners.
            running.append(pool.submit(context.run, function, item))
            if len(running) > _ITEMS_AHEAD_PER_CORE * n_cores:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def batched(items: Iterable[Item], weigh: Callable[[Item], int], weight: int) -> Iterator[list[Item]]:
    """Yield consecutive items in lists that each just reach `weight`. Every item weighs at least one."""
    batch: list[Item] = []
    total = 0
    for item in items:
        batch.append(item)
        total += weigh(item) or 1
        if total >= weight:
            yield batch
            batch = []
            total = 0
    if batch:
        yield batch


def map_on(
    executor: Executor | None, function: Callable[..., Result], jobs: Sequence[tuple[object, ...]], activity: str
) -> Iterator[Result]:
    """Yield `function(*job)` for each job, in order. It runs on the executor's workers, or else here."""
    futures: deque[Future[Result]] = deque()
    submitted = (executor.submit(function, *job) for job in jobs) if executor else iter(())
    futures.extend(islice(submitted, _JOBS_AHEAD))
    try:
        with progress(activity, len(jobs), " jobs") as advance:
            for job in jobs:
                if executor:
                    yield futures.popleft().result()
                    futures.extend(islice(submitted, 1))
                else:
                    yield function(*job)
                advance(1)
    finally:
        for future in futures:
            future.cancel()
