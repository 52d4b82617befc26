"""The parallel text of a balanced run, from where the user said that it is."""

from collections.abc import Mapping
from typing import Any

from workbench.options import BALANCE
from workbench.parameters import open_settings
from workbench.runs.origins import Files, TrainingPart
from workbench.text.corpus.loading import load_text


# TEMPORARY
def from_origins(settings: Mapping[str, Any], training: object) -> dict[str, Any]:
    """The inverse of `as_origins`."""
    source = settings.get(BALANCE.name)
    if isinstance(source, Files):
        reading: Mapping[str, Any] = source.options
        return {**settings, BALANCE.name: load_text(source.path, **reading)}
    return {**settings, BALANCE.name: training} if isinstance(source, TrainingPart) else dict(settings)


def as_origins(settings: Mapping[str, Any], reading: Mapping[str, Any], training: object) -> dict[str, Any]:
    """The same settings as code can state them."""
    source = settings.get(BALANCE.name)
    if not isinstance(source, str):
        return dict(settings)
    is_own = open_settings(settings, reading, training)[BALANCE.name] is training
    return {**settings, BALANCE.name: TrainingPart() if is_own else Files(source, "text", reading)}
