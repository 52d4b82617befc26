"""The scheme tube: the fewest tokens whose reconstruction stays within the error bound."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any, cast

from workbench.actions.episodes import as_episodes
from workbench.actions.fleet import Fleet, former_robots, one_robot, several_robots
from workbench.actions.quantizers.sharing import with_shared_alphabet
from workbench.actions.quantizers.tube import TubeQuantizer
from workbench.actions.quantizers.tube_grid import TubeGrid
from workbench.actions.schemes import common
from workbench.actions.serializer import Serializer
from workbench.actions.serializers.flat import BPESerializer
from workbench.actions.trainers.on_episodes import EpisodeTrainer, trainer_kind
from workbench.actions.trainers.tasks import EpisodeTask
from workbench.actions.tube.task import TubeTask
from workbench.core.run import Run
from workbench.core.saved_form import SavedForm
from workbench.core.trainer import resumed
from workbench.support.messages import ConfigError


def make_trainer(scheme: str, corpus: object, planned_vocab_size: int | None, **settings: Any) -> EpisodeTrainer[Any]:
    if isinstance(corpus, Mapping):
        fleet = several_robots(corpus, settings, TubeQuantizer.fit, with_shared_alphabet)
    else:
        episodes = as_episodes(corpus)
        fleet = one_robot(episodes, TubeQuantizer.fit(episodes, **settings))
    return trainer_kind(fleet)(_task(fleet))


def restore(saved: SavedForm) -> common.Restored:
    restored = common.restore_with(saved, BPESerializer, TubeQuantizer)
    if isinstance(restored, Serializer):
        raise ConfigError("a tokenizer of the scheme tube needs its quantizer")
    return restored


def resume(tokenizer: Any, run: Run, corpus: object) -> common.Resumed:
    common.check_settings(run)
    fleet = former_robots(tokenizer, corpus)
    return resumed(trainer_kind(fleet), _task(fleet), tokenizer.vocabulary.rules, run)


def _task(fleet: Fleet) -> EpisodeTask:
    grids = [cast(TubeGrid, quantizer.grid) for quantizer in fleet.quantizers.values()]
    return EpisodeTask(fleet, TubeTask(list(zip(fleet.recordings.values(), grids, strict=True))))


TubeCalls: Any = SimpleNamespace(make_trainer=make_trainer, restore=restore, resume=resume)  # TEMPORARY
