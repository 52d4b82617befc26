"""Looking over a folder once a tokenizer has been saved into it."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from workbench.files.finding import expanded

_watched: ContextVar[Path | None] = ContextVar("watched", default=None)


@contextmanager
def saving_into(folder: Path) -> Iterator[None]:
    """Warn if the folder ends up with files of different tokenizers. Of nested blocks, only the outermost looks."""
    folder = expanded(folder)
    needs_a_look = _watched.get() != folder and folder.is_dir() and any(folder.iterdir())
    token = _watched.set(folder)
    try:
        yield
    finally:
        _watched.reset(token)
    if needs_a_look:  # that takes every format's reader, so it is named as the tables name their code
        importlib.import_module("workbench.neighbours").warn_of_mixture(folder)
