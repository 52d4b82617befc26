"""The parallel text of a balanced run, from where the user said that it is."""

from collections.abc import Mapping
from typing import Any

from workbench.option_text import ITSELF
from workbench.options import BALANCE
from workbench.runs.origins import Files, TrainingPart
from workbench.text.corpus.documents import TextCorpus
from workbench.text.corpus.loading import load_text


def with_parallel(settings: Mapping[str, Any], reading: Mapping[str, Any], training: object) -> dict[str, Any]:
    """With a typed `balance` read as the corpus was. The corpus's own files mean its training part alone."""
    source = settings.get(BALANCE.name)
    if not isinstance(source, str):
        return dict(settings)
    if source == ITSELF:
        if not isinstance(training, TextCorpus):
            raise ValueError(f"balance is {ITSELF!r}, so it needs the corpus as text; give the parallel text's path")
        return {**settings, BALANCE.name: training}
    parallel = load_text(source, **reading)
    is_own = isinstance(training, TextCorpus) and parallel.files == training.files
    return {**settings, BALANCE.name: training if is_own else parallel}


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
    is_own = with_parallel(settings, reading, training)[BALANCE.name] is training
    return {**settings, BALANCE.name: TrainingPart() if is_own else Files(source, "text", reading)}
