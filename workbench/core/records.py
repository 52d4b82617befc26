"""A row of the tables of formats."""  # TEMPORARY: text/tokenizer.py and actions/formats still import it

import importlib
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Format:
    """Another library's files."""

    name: str
    module: str  # for text, `text/formats/__init__.py` says what it must have

    @property
    def code(self) -> Any:
        return importlib.import_module(self.module)
