"""The Dask cluster that `--scheduler` names."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from workbench.support.extras import import_extra


@contextmanager
def cluster(address: str | None) -> Iterator[Executor | None]:
    if address is None:
        yield None
        return
    distributed = import_extra("distributed", "dask")
    with distributed.Client(address, timeout=10) as client:
        yield client.get_executor()
