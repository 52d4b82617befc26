"""A quantizer from what its pickle holds."""

from collections.abc import Mapping
from typing import Any, TypeVar

import workbench
from workbench.actions.quantizers.base import BaseQuantizer
from workbench.actions.quantizers.habits import Habits

AnyQuantizer = TypeVar("AnyQuantizer", bound=BaseQuantizer)


def restore_quantizer(
    public_name: str, arguments: Mapping[str, object], habits: Mapping[str, Any] | None = None
) -> BaseQuantizer:
    kind = getattr(workbench, public_name)
    quantizer: BaseQuantizer = kind(**arguments)
    if habits is not None:
        quantizer.habits = Habits.from_json(habits, len(quantizer.bins))
    return quantizer


def changed(quantizer: AnyQuantizer, **arguments: object) -> AnyQuantizer:
    """A copy with some of its constructor's arguments replaced."""
    kind: Any = type(quantizer)
    copy: AnyQuantizer = kind(**quantizer.grid.arguments() | arguments)
    copy.habits = quantizer.habits
    return copy
