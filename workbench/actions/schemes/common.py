"""What every action scheme does to start, restore and resume, given its own classes."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, cast

from numpy.typing import ArrayLike

from workbench.actions.episodes import as_episodes
from workbench.actions.fleet import Fleet, former_robots, one_robot, several_robots
from workbench.actions.formats.processor_folder import OPTIONS_KEY
from workbench.actions.quantizers.base import BaseQuantizer
from workbench.actions.quantizers.habits import Habits
from workbench.actions.quantizers.levels import Quantizer
from workbench.actions.quantizers.sharing import fit_for_sharing, with_shared_columns
from workbench.actions.serializer import Serializer, assembled
from workbench.actions.sharing import SharedTokenizer
from workbench.actions.tokenizer import ActionTokenizer, presumed_habits
from workbench.actions.trainers.on_cells import CellTrainer
from workbench.actions.trainers.on_episodes import EpisodeTrainer, trainer_kind
from workbench.actions.trainers.tasks import CellTask, EpisodeTask
from workbench.core.run import PhasesOf, Run, single_phase
from workbench.core.saved_form import SavedForm, saved_counts
from workbench.core.trainer import resumed
from workbench.support.messages import ConfigError

Restored = ActionTokenizer | SharedTokenizer | Serializer
Resumed = EpisodeTrainer[Any] | CellTrainer[Serializer]
TaskOf = Callable[[Iterable[ArrayLike]], CellTask[Serializer]]
"""Prepares episodes of cells as a saved run did."""


def with_levels(corpus: object, settings: Mapping[str, Any]) -> Fleet:
    """The robot or robots of a corpus, each with a fitted `Quantizer`."""
    if isinstance(corpus, Mapping):
        return several_robots(corpus, settings, fit_for_sharing, with_shared_columns)
    episodes = as_episodes(corpus)
    return one_robot(episodes, Quantizer.fit(episodes, **settings))


def restore_with(
    saved: SavedForm,
    serializer_kind: type[Serializer],
    quantizer_kind: Callable[..., BaseQuantizer],
    phases_of: PhasesOf = single_phase,
) -> Restored:
    """A serializer alone, if it was saved without a quantizer."""
    merges, details = saved
    uncounted = serializer_kind.from_dict(merges, bins=details["bins"], lookahead=details["lookahead"])
    vocabulary = uncounted.vocabulary.with_counts(saved_counts(details, uncounted.n_merges))
    run = Run.from_json(details["run"], vocabulary.rules, phases_of)
    if run is not None and run.n_base_merges is not None:
        raise ConfigError("the saved run extends another tokenizer, which only a run on text can")
    serializer = assembled(serializer_kind, vocabulary, run)

    def quantizer_in(part: Mapping[str, Any]) -> BaseQuantizer:
        quantizer = quantizer_kind(**part["quantizer"])
        if "habits" in part:
            quantizer.habits = Habits.from_json(part["habits"], len(quantizer.bins))
        elif quantizer.bins == serializer.bins:
            quantizer.habits = presumed_habits(quantizer, serializer)
        return quantizer

    if details.get("robots"):
        return SharedTokenizer({name: quantizer_in(part) for name, part in details["robots"].items()}, serializer)
    if details["quantizer"] is None:
        return serializer
    tokenizer = ActionTokenizer(quantizer_in(details), serializer)
    tokenizer.export_options = dict(details.get(OPTIONS_KEY, {}))
    return tokenizer


def serializer_of(tokenizer: Restored) -> Serializer:
    return tokenizer if isinstance(tokenizer, Serializer) else tokenizer.serializer


def check_settings(run: Run, known: Collection[str] = ()) -> None:
    """A scheme's other options are saved with the quantizer and the serializer, never with the run."""
    unknown = sorted(name for name in run.settings if name not in known)
    if unknown:
        raise ConfigError(f"the saved run has settings that its scheme lacks: {', '.join(unknown)}")


def resume_with(
    tokenizer: Restored, run: Run, corpus: object, task_of: TaskOf, cell_trainer_kind: type[CellTrainer[Serializer]]
) -> Resumed:
    """A serializer alone goes on with episodes of cells, and any other with episodes of actions."""
    rules = tokenizer.vocabulary.rules
    if isinstance(tokenizer, Serializer):
        cells = cast(Iterable[ArrayLike], corpus)  # the task checks them
        return resumed(cell_trainer_kind, task_of(cells), rules, run)
    fleet = former_robots(tokenizer, corpus)
    return resumed(trainer_kind(fleet), EpisodeTask(fleet, task_of(fleet.cells())), rules, run)
