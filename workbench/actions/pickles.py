"""Opening the pickle of a quantizer. Tokenizers and trainers pickle as their saved form, and need nothing here."""

from collections.abc import Mapping
from typing import Any

from workbench.actions.fast import FastQuantizer
from workbench.actions.fast_plus.quantizer import FastPlusQuantizer
from workbench.actions.levels.quantizer import Quantizer
from workbench.actions.quantizer import BaseQuantizer
from workbench.actions.trainer import make_quantizer
from workbench.actions.tube.quantizer import TubeQuantizer

_CLASSES: dict[str, type[BaseQuantizer]] = {
    kind.public_name: kind for kind in (Quantizer, FastQuantizer, FastPlusQuantizer, TubeQuantizer)
}


def restore_quantizer(
    public_name: str, arguments: Mapping[str, Any], habits: Mapping[str, Any] | None = None
) -> BaseQuantizer:
    return make_quantizer(_CLASSES[public_name], arguments, habits)
