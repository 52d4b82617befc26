"""Moving the end of a run's first phase when the size that it is to reach changes."""

from typing import Any

from workbench.core.tokenizer import Tokenizer
from workbench.core.trainer import Trainer
from workbench.options import SPATIAL_VOCAB_SIZE
from workbench.runs.origins import Started
from workbench.support.messages import collecting_warnings
from workbench.training import make_trainer

PLANNED_SIZE = "planned_vocab_size"
DEFAULT_SIZE = 4096


def replan(trainer: Trainer[Tokenizer], origin: Started, vocab_size: int) -> Started:
    """Plan for another size, and return how that run is started. A stated plan stays, as does an ended phase."""
    history = trainer.run_history
    if origin.settings.get(PLANNED_SIZE, vocab_size) == vocab_size or history.run().next_phase is None:
        return origin
    if SPATIAL_VOCAB_SIZE.name in origin.settings:
        return origin

    def planned_with(**settings: int) -> tuple[Started, Trainer[Tokenizer]]:
        chosen: dict[str, Any] = {**origin.settings, **settings}
        with collecting_warnings():  # they were given when the run began
            return Started(origin.scheme, chosen), make_trainer(history.task.corpus, origin.scheme, **chosen)

    started, planned = planned_with(**{PLANNED_SIZE: vocab_size})
    if planned.run_history.task.settings[SPATIAL_VOCAB_SIZE.name] < trainer.vocab_size:
        started, planned = planned_with(**{SPATIAL_VOCAB_SIZE.name: trainer.vocab_size})
    if planned.run_history.task.fingerprint != history.task.fingerprint:
        return origin
    with history.lock:
        history.change_task(planned.run_history.task)
    return started
