"""What a panel shows: a corpus, a run, and a step on its timeline."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, cast

from workbench.actions.cells.serializer import Serializer
from workbench.actions.quantizer import BaseQuantizer
from workbench.actions.tokenizer import ActionTokenizer, with_unit_levels
from workbench.analysis.inputs import has_episodes, is_actions, is_shared
from workbench.analysis.usage import remembered
from workbench.core.merges import Merge
from workbench.core.run import HoldOut
from workbench.core.tokenizer import Tokenizer
from workbench.core.trainer import Trainer
from workbench.loading import load_tokenizer
from workbench.panel.data import Data, Loaded, each_of, robot_of
from workbench.panel.script import as_code
from workbench.runs.origins import (
    CorpusOrigin,
    Given,
    Kept,
    Recipe,
    Resumed,
    Robots,
    Saved,
    Started,
    TokenizerOrigin,
    TrainerOrigin,
)
from workbench.runs.planning import replan
from workbench.schemes import Scheme, scheme_named

_NAME_CHARS = 40
_Origin = TrainerOrigin | TokenizerOrigin | Recipe


def viewable(tokenizer: Tokenizer, robot: str = "") -> Tokenizer:
    """The views show text or one robot's actions, so cells are seen as actions whose levels are 0, 1, 2, ...

    A shared vocabulary is seen, with its run, as that robot's or else as its first robot's.
    """
    if is_shared(tokenizer):
        name = robot if robot in tokenizer.robots else tokenizer.robots[0]
        quantizer = tokenizer.for_robot(name).quantizer
        serializer = tokenizer.serializer
        return remembered(f"as {name}", tokenizer, tokenizer, lambda: ActionTokenizer(quantizer, serializer))
    if tokenizer.domain == "cells":
        return with_unit_levels(cast(Serializer, tokenizer))
    return tokenizer


@dataclass(frozen=True)
class Moment:
    """One consistent state to draw. `full` has every merge so far, and `tokenizer` the first `step` of them."""

    data: Data | None
    trainer: Trainer[Tokenizer] | None
    full: Tokenizer
    step: int

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return self.full.truncate(self.step)

    @property
    def first_step(self) -> int:
        """The merges before it are not the trainer's: they belong to a base, or to a tokenizer that was opened."""
        if self.trainer is None or self.full.run is None:
            return self.full.n_merges
        return self.full.run.first_rank

    @property
    def trainer_step(self) -> int:
        """The step as the trainer counts it, which is negative within a base."""
        return self.step - self.first_step

    @property
    def scheme(self) -> Scheme:
        return scheme_named(self.full.scheme)

    @property
    def is_actions(self) -> bool:
        return is_actions(self.full)

    @property
    def action_tokenizer(self) -> ActionTokenizer:
        """The `tokenizer`, for code that draws only if `is_actions`."""
        assert is_actions(self.tokenizer)
        return self.tokenizer

    @property
    def full_action_tokenizer(self) -> ActionTokenizer:
        """The `full` tokenizer, for code that draws only if `is_actions`."""
        assert is_actions(self.full)
        return self.full

    @property
    def quantizer(self) -> BaseQuantizer:
        return self.full_action_tokenizer.quantizer

    @property
    def latest(self) -> Merge | None:
        if not self.step:
            return None
        merge = self.full.vocabulary.merge_at(self.step - 1)
        run = self.full.run
        if run is None or not run.groups or self.step <= run.first_rank:
            return merge
        served = run.served[self.step - 1 - run.first_rank]
        return merge if served < 0 else replace(merge, group=run.groups[served])

    @property
    def latest_id(self) -> int | None:
        latest = self.latest
        return None if latest is None else latest.id


class _Built(NamedTuple):
    source: Trainer[Tokenizer] | Tokenizer
    tokenizer: Tokenizer  # It is of the kind that was given or trained.
    viewed: Tokenizer


class _Shown(NamedTuple):
    """What a session showed until an edit."""

    data: Data | None
    built: _Built
    origin: _Origin
    step: int | None
    before: Tokenizer | None


class Session:
    def __init__(self) -> None:
        self.data: Data | None = None
        self.trainer: Trainer[Tokenizer] | None = None
        self.step: int | None = None  # None follows the end of the run
        self.robot = ""  # the robot of a shared vocabulary that the views show; `data` is its own
        self.kept_whole: dict[str, Tokenizer] = {}  # It is replaced and never changed, as two threads read it.
        self.n_changes = 0  # how often the trainer or the tokenizer changed, and with it what an id means
        self._opened: Tokenizer | None = None  # shown when there is no trainer
        self._by_robot: dict[str, Data] = {}  # The entry of the robot on show may be outdated.
        self._origin: _Origin = Given()
        self._kept_recipes: dict[str, Recipe] = {}
        self._built: _Built | None = None
        self._moment: Moment | None = None
        self._before: Tokenizer | None = None
        self._earlier: tuple[_Shown, ...] = ()

    def start(
        self, data: Loaded | None, trainer: Trainer[Tokenizer], origin: TrainerOrigin, base: Tokenizer | None = None
    ) -> None:
        """Show a run that can go on."""
        self._show(trainer)
        self._begin(data, self._traced(origin))
        self._before = base

    def open(self, data: Loaded | None, tokenizer: Tokenizer, origin: TokenizerOrigin) -> None:
        """Show a tokenizer that has no trainer."""
        self._show(tokenizer)
        self._begin(data, self._traced(origin))

    @property
    def robots(self) -> tuple[str, ...]:
        """The robots that share the vocabulary, if any do."""
        built = self._build(self.trainer)
        return built.tokenizer.robots if built and is_shared(built.tokenizer) else ()

    @property
    def loaded(self) -> Loaded | None:
        """The `data`, or that of every robot that has any."""
        if not self.robot:
            return self.data
        by_robot = {robot: self.data if robot == self.robot else self._by_robot.get(robot) for robot in self.robots}
        return {robot: data for robot, data in by_robot.items() if data} or None

    def show_robot(self, robot: str) -> None:
        if robot in self.robots and robot != self.robot:
            self._by_robot = dict(each_of(self.loaded or {}))
            self.robot = robot
            self.data = self._by_robot.get(robot)
            self.n_changes += 1

    def plan_for(self, vocab_size: int) -> None:
        """Let the phases that were left to us follow the size that is now asked for."""
        if self.trainer is not None and self.started:
            self._origin = replan(self.trainer, self.started, vocab_size)

    def measure_on(self, other: Data) -> None:
        """Measure on other data. A run keeps its training data."""
        data = self.data
        earlier = data.unmeasured if data and self.can_stop_measuring else data
        if data is None or self.trainer is None:
            self.data = replace(other.unsplit(), unmeasured=earlier)
        else:
            self.data = replace(data, held_out=other.corpus, is_foreign=True, unmeasured=earlier)

    @property
    def can_stop_measuring(self) -> bool:
        """Whether the earlier data can come back. It cannot once a run trains on what was measured on."""
        if self.data is None or self.data.unmeasured is None:
            return False
        return self.trainer is None or self.data.unmeasured.training is self.data.training

    def stop_measuring(self) -> None:
        if self.data and self.can_stop_measuring:
            self.data = self.data.unmeasured

    def edit(self, result: Trainer[Tokenizer] | Tokenizer, origin: TrainerOrigin | TokenizerOrigin) -> None:
        """Show what was made of the tokenizer at the timeline's step, in a way that `undo` takes back."""
        moment = self.moment()
        assert moment and self._built
        before = self.before()
        self._earlier += (_Shown(self.data, self._built, self._origin, self.step, before),)
        self._before = before or moment.tokenizer
        self._origin = origin
        self.step = None
        self._show(result)

    @property
    def can_undo(self) -> bool:
        return bool(self._earlier)

    def undo(self) -> None:
        last = self._earlier[-1]
        self._earlier = self._earlier[:-1]
        self._show(last.built.source)
        self._built = last.built
        self._origin = last.origin
        self.step = last.step
        self._before = last.before
        if self.trainer is not None:
            self.data = last.data

    def before(self) -> Tokenizer | None:
        """Return what the edits began from, or else what the tokenizer extends."""
        moment = self.moment()
        run = moment.full.run if moment else None
        if self._before is None and moment and run and run.n_base_merges is not None:
            self._before = moment.full.truncate(run.n_base_merges)
        return self._before

    def moment(self) -> Moment | None:
        """Return the state to draw. It looks at the trainer afresh, since the next cell may have trained it."""
        trainer = self.trainer
        built = self._build(trainer)
        if built is None:
            return None
        full = viewable(built.tokenizer, self.robot) if self.robot else built.viewed
        wanted = self.step
        step = full.n_merges if wanted is None else min(wanted, full.n_merges)
        moment = self._moment
        data = self.data.in_order_of(full.quantizer.names) if self.data and is_actions(full) else self.data
        if moment is None or moment.full is not full or moment.step != step or moment.data is not data:
            moment = Moment(data, trainer, full, step)
            self._moment = moment
        return moment

    def tokenizer(self) -> Tokenizer | None:
        """Return the tokenizer at the timeline's step, of the kind that was given or trained."""
        moment = self.moment()
        if moment is None or self._built is None:
            return None
        if self._built.tokenizer.domain == "cells":
            return moment.action_tokenizer.serializer
        return self._built.tokenizer.truncate(moment.step) if self.robot else moment.tokenizer

    @property
    def kept(self) -> dict[str, Tokenizer]:
        """The kept tokenizers, as the views can show them."""
        return {name: viewable(each, self._robot_in(each)) for name, each in self.kept_whole.items()}

    def keep(self, tokenizer: Tokenizer) -> str:
        """Keep the tokenizer of some step on the timeline. Returns the name that it got."""
        recipe = replace(self.recipe(), n_merges=tokenizer.n_merges)
        name = f"{tokenizer.scheme}, {tokenizer.vocab_size:,}"
        if self.robot and self._built:
            return self._keep(self._built.tokenizer.truncate(tokenizer.n_merges), f"shared {name}", recipe)
        return self._keep(tokenizer, name, recipe)

    def keep_saved(self, path: str) -> None:
        if not path:
            raise ValueError("Give the tokenizer's folder, file or name first.")
        opened = load_tokenizer(path)
        tokenizer = opened if is_shared(opened) else viewable(opened)
        self._keep(
            tokenizer, path[-_NAME_CHARS:], Recipe(Saved(path), tokenizer, tokenizer.n_merges, None, None, HoldOut())
        )

    def drop(self, name: str) -> None:
        self.kept_whole = {other: tokenizer for other, tokenizer in self.kept_whole.items() if other != name}
        self._kept_recipes.pop(name, None)

    def is_kept(self, tokenizer: Tokenizer) -> bool:
        return any(tokenizer is each for each in self.kept.values())

    def recipe(self) -> Recipe:
        """Return the recipe of the tokenizer at the timeline's step."""
        moment = self.moment()
        assert moment
        corpus: CorpusOrigin | Robots | None = moment.data.stated_origin if moment.data else None
        if self.robot and (loaded := self.loaded):
            corpus = Robots({robot: (data.stated_origin, data.hold_out) for robot, data in each_of(loaded).items()})
        return Recipe(
            self._origin,
            moment.full,
            moment.step,
            initial_vocab_size=moment.trainer.run_history.task.initial_vocab_size if moment.trainer else None,
            corpus=corpus,
            hold_out=moment.data.hold_out if moment.data else HoldOut(),
        )

    @property
    def started(self) -> Started | None:
        """How the run began, if the panel began it from atoms."""
        return self._origin if isinstance(self._origin, Started) else None

    def code(self) -> str:
        return as_code(self.recipe())

    def _keep(self, tokenizer: Tokenizer, wanted_name: str, recipe: Recipe) -> str:
        name = wanted_name
        number = 1
        while name in self.kept_whole:
            number += 1
            name = f"{wanted_name} ({number})"
        self._kept_recipes[name] = recipe
        self.kept_whole = self.kept_whole | {name: tokenizer}
        return name

    def _robot_in(self, tokenizer: Tokenizer) -> str:
        """Return the robot of a shared vocabulary that suits what is on show."""
        data = self.data
        if not is_shared(tokenizer) or self.robot in tokenizer.robots or not (data and has_episodes(data.corpus)):
            return self.robot
        return robot_of(tokenizer, data.corpus) or ""

    def _traced(self, origin: _Origin) -> _Origin:
        """Put what made a kept tokenizer in place of its name."""
        match origin:
            case Kept(name):
                return self._kept_recipes[name]
            case Resumed(Kept(name)):
                recipe = self._kept_recipes[name]
                return Resumed(recipe) if recipe.initial_vocab_size is None else recipe.origin
        return origin

    def _show(self, source: Trainer[Tokenizer] | Tokenizer) -> None:
        self.n_changes += 1
        self.trainer = source if isinstance(source, Trainer) else None
        self._opened = source if isinstance(source, Tokenizer) else None

    def _begin(self, loaded: Loaded | None, origin: _Origin) -> None:
        """A shared vocabulary comes with its data by robot."""
        by_robot = {robot: replace(data) for robot, data in each_of(loaded or {}).items()}  # views keep results by it
        choices = list(by_robot or self.robots or [""])
        self.robot = self.robot if self.robot in choices else choices[0]
        self.data = by_robot.get(self.robot)
        self._by_robot = by_robot if self.robot else {}
        self._origin = origin
        self.step = None
        self._before = None
        self._earlier = ()

    def _build(self, trainer: Trainer[Tokenizer] | None) -> _Built | None:
        """Return the tokenizer with every merge. It stays the same object while it can, as results are kept by it."""
        built = self._built
        if trainer is not None:
            if built is None or built.source is not trainer or not trainer.run_history.made(built.tokenizer):
                tokenizer = trainer.tokenizer()
                built = _Built(trainer, tokenizer, viewable(tokenizer))
        elif self._opened is None:
            return None
        elif built is None or built.source is not self._opened:
            built = _Built(self._opened, self._opened, viewable(self._opened))
        self._built = built
        return built
