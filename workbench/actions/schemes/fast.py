"""The scheme FAST: cosine coefficients, then flat BPE whose tokens may span a whole chunk."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from numpy.typing import ArrayLike

from workbench.actions.episodes import as_episodes
from workbench.actions.fleet import one_robot
from workbench.actions.quantizers.fast import FastQuantizer
from workbench.actions.schemes import common, flat
from workbench.actions.serializers.flat import BPESerializer
from workbench.actions.trainers.flat_task import FlatTask
from workbench.actions.trainers.on_episodes import ActionTrainer
from workbench.actions.trainers.tasks import EpisodeTask
from workbench.core.run import Run
from workbench.core.saved_form import SavedForm


def make_trainer(
    scheme: str,
    corpus: object,
    planned_vocab_size: int | None,
    *,
    scale: float = 10,
    order: ArrayLike = 0,
    horizon: int | None = None,
) -> ActionTrainer:
    if isinstance(corpus, Mapping):
        raise ValueError("FAST takes one robot's episodes; several share a vocabulary in tube, set_bpe or bpe")
    episodes = as_episodes(corpus)
    quantizer = FastQuantizer.fit(episodes, horizon=horizon, scale=scale, order=order)
    fleet = one_robot(episodes, quantizer)
    on_cells = FlatTask(fleet.cells(), quantizer.bins, lookahead=quantizer.grid.n_rows(quantizer.horizon))
    return ActionTrainer(EpisodeTask(fleet, on_cells))


def restore(saved: SavedForm) -> common.Restored:
    return common.restore_with(saved, BPESerializer, FastQuantizer)


def resume(tokenizer: common.Restored, run: Run, corpus: object) -> common.Resumed:
    """The tokenizer holds its quantizer and its lookahead, which are all that differ from flat BPE."""
    return flat.resume(tokenizer, run, corpus)


FastCalls: Any = SimpleNamespace(make_trainer=make_trainer, restore=restore, resume=resume)  # TEMPORARY
