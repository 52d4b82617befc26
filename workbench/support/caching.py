"""`cached_property` as Python 3.12 has it. In 3.11 it takes a lock, which a fork might find held for ever."""

import functools
from collections.abc import Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING

__all__ = ["cached_property"]

if TYPE_CHECKING:
    from functools import cached_property
else:

    class cached_property(functools.cached_property):
        """A property that is kept once it is computed. Threads that ask at the same time may each compute it."""

        def __init__(self, function: Callable[..., object]) -> None:
            super().__init__(function)
            self.lock = nullcontext()
