"""How much memory there is, and building many small objects cheaply."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def available_bytes() -> int:
    """Return the memory that this process can still take, also within a container's limit."""
    import psutil

    available = int(psutil.virtual_memory().available)
    with suppress(OSError, ValueError):
        limit = int(Path("/sys/fs/cgroup/memory.max").read_text())
        available = min(available, limit - psutil.Process().memory_info().rss)
    return max(available, 0)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pause the garbage collector, which would go over millions of new objects again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
