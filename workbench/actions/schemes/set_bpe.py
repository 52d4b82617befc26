"""The scheme Set-BPE: levels, then merges within steps, then merges across them."""

from functools import partial
from types import SimpleNamespace
from typing import Any

from workbench.actions.quantizers.levels import Quantizer
from workbench.actions.schemes import common
from workbench.actions.set_bpe.serializer import SetBPESerializer
from workbench.actions.set_bpe.trainer import SetTask, set_phases
from workbench.actions.trainers.on_cells import DEFAULT_LOOKAHEAD, SetBPETrainer
from workbench.actions.trainers.on_episodes import EpisodeTrainer, trainer_kind
from workbench.actions.trainers.tasks import EpisodeTask
from workbench.core.merges import as_rules
from workbench.core.run import Run
from workbench.core.saved_form import SavedForm
from workbench.support.messages import ConfigError


def make_trainer(
    scheme: str,
    corpus: object,
    planned_vocab_size: int | None,
    *,
    lookahead: int = DEFAULT_LOOKAHEAD,
    spatial_vocab_size: int | None = None,
    **settings: Any,
) -> EpisodeTrainer[Any]:
    fleet = common.with_levels(corpus, settings)
    if spatial_vocab_size is not None:
        fleet.check_room("spatial_vocab_size", spatial_vocab_size)
    on_cells = SetTask(fleet.cells(), fleet.bins, lookahead, spatial_vocab_size)
    if planned_vocab_size is not None:
        on_cells = on_cells.planned_for(planned_vocab_size, as_rules())
    return trainer_kind(fleet)(EpisodeTask(fleet, on_cells))


def restore(saved: SavedForm) -> common.Restored:
    return common.restore_with(saved, SetBPESerializer, Quantizer, set_phases)


def resume(tokenizer: common.Restored, run: Run, corpus: object) -> common.Resumed:
    common.check_settings(run, ["spatial_vocab_size"])
    if "spatial_vocab_size" not in run.settings:
        raise ConfigError("the saved run lacks the setting spatial_vocab_size")
    serializer = common.serializer_of(tokenizer)
    task_of = partial(SetTask, bins=serializer.bins, lookahead=serializer.lookahead, **run.settings)
    return common.resume_with(tokenizer, run, corpus, task_of, SetBPETrainer)


SetBPECalls: Any = SimpleNamespace(make_trainer=make_trainer, restore=restore, resume=resume)  # TEMPORARY
