"""The scheme flat BPE: levels, then merges of neighbouring cells."""

from functools import partial
from types import SimpleNamespace
from typing import Any

from workbench.actions.quantizers.levels import Quantizer
from workbench.actions.schemes import common
from workbench.actions.serializers.flat import BPESerializer
from workbench.actions.trainers.flat_task import FlatTask
from workbench.actions.trainers.on_cells import DEFAULT_LOOKAHEAD, FlatBPETrainer
from workbench.actions.trainers.on_episodes import EpisodeTrainer, trainer_kind
from workbench.actions.trainers.tasks import EpisodeTask
from workbench.core.run import Run
from workbench.core.saved_form import SavedForm


def make_trainer(
    scheme: str, corpus: object, planned_vocab_size: int | None, *, lookahead: int = DEFAULT_LOOKAHEAD, **settings: Any
) -> EpisodeTrainer[Any]:
    fleet = common.with_levels(corpus, settings)
    return trainer_kind(fleet)(EpisodeTask(fleet, FlatTask(fleet.cells(), fleet.bins, lookahead)))


def restore(saved: SavedForm) -> common.Restored:
    return common.restore_with(saved, BPESerializer, Quantizer)


def resume(tokenizer: common.Restored, run: Run, corpus: object) -> common.Resumed:
    common.check_settings(run)
    serializer = common.serializer_of(tokenizer)
    task_of = partial(FlatTask, bins=serializer.bins, lookahead=serializer.lookahead)
    return common.resume_with(tokenizer, run, corpus, task_of, FlatBPETrainer)


FlatBPECalls: Any = SimpleNamespace(make_trainer=make_trainer, restore=restore, resume=resume)  # TEMPORARY
