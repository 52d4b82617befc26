"""Running work on every core, or on an executor."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextvars import copy_context
from itertools import chain, islice
from typing import Any, TypeVar

from workbench.support.progress import progress

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_on_cores(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, in order, holding only a few items at a time. A single item starts no thread."""
    n_cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    items = iter(items)
    first = list(islice(items, 2))
    if len(first) < 2 or n_cores == 1:
        yield from map(function, chain(first, items))
        return
    with ThreadPoolExecutor(n_cores) as pool:
        running: deque[Future[Result]] = deque()
        for item in chain(first, items):
            running.append(pool.submit(copy_context().run, function, item))
            if len(running) > 3 * n_cores:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def batched(items: Iterable[Item], weigh: Callable[[Item], int], weight: int) -> Iterator[list[Item]]:
    """Consecutive items in lists that each just reach `weight`. Every item weighs at least one."""
    batch: list[Item] = []
    total = 0
    for item in items:
        batch.append(item)
        total += weigh(item) or 1
        if total >= weight:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def map_on(
    executor: Executor | None, function: Callable[..., Result], jobs: Sequence[tuple[Any, ...]], activity: str
) -> Iterator[Result]:
    """`function(*job)` for each job, in order: on the executor's workers, or else here."""
    futures = deque(executor.submit(function, *job) for job in jobs) if executor else deque()
    try:
        with progress(activity, len(jobs), " jobs") as advance:
            for job in jobs:
                yield futures.popleft().result() if executor else function(*job)
                advance(1)
    finally:
        for future in futures:
            future.cancel()
