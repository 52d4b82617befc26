"""TEMPORARY: these are methods of the quantizer."""

from workbench.actions.quantizer import BaseQuantizer

quantized_chunks = BaseQuantizer.quantize_episodes
round_trip = BaseQuantizer.round_trip
from workbench.actions.quantizer import Trip as Trip  # MOVED  # noqa  # fmt: skip  # isort: skip
