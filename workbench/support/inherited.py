"""The default of an argument for which None has a meaning of its own."""

from typing import Any


class _Inherited:
    def __repr__(self) -> str:
        return "<inherited>"


INHERITED: Any = _Inherited()
