"""A session, which is a run or a tokenizer with its data and its code, and a moment of it, which the views draw."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, cast

from workbench.actions.cells.serializer import Serializer
from workbench.actions.tokenizer import ActionTokenizer, with_unit_levels
from workbench.analysis.inputs import is_actions, is_shared, is_universal
from workbench.analysis.usage import remembered
from workbench.core.merges import Merge
from workbench.core.tokenizer import Tokenizer
from workbench.core.trainer import Trainer
from workbench.panel.data import Data
from workbench.panel.script import Line, training_lines
from workbench.schemes import Scheme, scheme_named
from workbench.support.caching import cached_property


@dataclass(frozen=True, eq=False)
class Session:
    """What a start or an edit made. Only its trainer ever changes."""

    source: Trainer[Tokenizer] | Tokenizer
    data: Data | None
    lines: tuple[Line, ...]  # the code that makes the source
    answers: Mapping[str, str]  # what the set-up held when it was started
    opened: str = ""  # the name of the tokenizer that it began from
    settings: Mapping[str, Any] | None = None  # the keywords of `make_trainer`, if the panel made that call
    loads_data: bool = True  # whether its lines include those of its data
    warnings: tuple[str, ...] = ()
    before: Tokenizer | None = None  # what the first edit began from
    undone: "tuple[Session, int | None] | None" = None  # the session before the last edit, and its step
    prepared: object = None  # what a kept run resumes on; the last of its lines then still makes a trainer

    @property
    def trainer(self) -> Trainer[Tokenizer] | None:
        return self.source if isinstance(self.source, Trainer) else None

    @cached_property
    def original(self) -> Tokenizer | None:
        """What the edits began from, or else what the run extends."""
        if self.before is not None:
            return self.before
        tokenizer = self.source.tokenizer(0) if isinstance(self.source, Trainer) else self.source
        run = tokenizer.run
        return None if run is None or run.n_base_merges is None else tokenizer.truncate(run.n_base_merges)


def viewable(tokenizer: Tokenizer, robot: str = "") -> Tokenizer:
    """The views show text or one robot's actions, so cells are seen as actions whose levels are 0, 1, 2, ...

    A shared vocabulary is seen, with its run, as that robot's or else as its first robot's.
    FAST+ that has no robot is seen with one dimension.
    """
    if is_universal(tokenizer):
        return tokenizer.stand_in
    if is_shared(tokenizer):
        name = robot if robot in tokenizer.robots else tokenizer.robots[0]
        quantizer = tokenizer.for_robot(name).quantizer
        serializer = tokenizer.serializer
        return remembered(f"as {name}", tokenizer, tokenizer, lambda: ActionTokenizer(quantizer, serializer))
    if tokenizer.domain == "cells":
        return with_unit_levels(cast(Serializer, tokenizer))
    return tokenizer


@dataclass(frozen=True, eq=False)
class Moment:
    """A session at one step, as one robot sees it. `full` and `tokenizer` are text's or that robot's."""

    session: Session
    native: Tokenizer  # every merge so far, in the kind of tokenizer that was given or trained
    full: Any  # the same merges, as `viewable` gives them
    step: int
    robot: str

    @cached_property
    def tokenizer(self) -> Any:
        """The first `step` merges of `full`."""
        return self.full.truncate(self.step)

    @cached_property
    def result(self) -> Tokenizer:
        """The first `step` merges of `native`."""
        return self.tokenizer if self.native is self.full else self.native.truncate(self.step)

    @property
    def data(self) -> Data | None:
        data = self.session.data
        return data.as_seen_by(self.robot, self.full.quantizer.names) if data and self.is_actions else data

    @property
    def trainer(self) -> Trainer[Tokenizer] | None:
        return self.session.trainer

    @property
    def first_step(self) -> int:
        """The merges before it are not the trainer's: they belong to a base, or to a tokenizer that was opened."""
        if self.trainer is None or self.full.run is None:
            return self.full.n_merges
        return self.full.run.first_rank

    @property
    def trainer_step(self) -> int | None:
        """The step as the trainer counts it, or None if there is no trainer or the step lies within its base."""
        return self.step - self.first_step if self.trainer and self.step >= self.first_step else None

    @property
    def vocab_size(self) -> int:
        return int(self.full.vocabulary.sizes_by_step[self.step])

    @property
    def scheme(self) -> Scheme:
        return scheme_named(self.full.scheme)

    @property
    def is_actions(self) -> bool:
        return is_actions(self.full)

    @cached_property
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
        return None if self.latest is None else self.latest.id

    def lines(self) -> list[Line]:
        """Return the code that leaves the `result` in the variable `tokenizer`."""
        if self.trainer:
            return [*self.session.lines, *training_lines(self.trainer, self.native, self.step)]
        truncating = [f"tokenizer = tokenizer.truncate({self.step})"] if self.step < self.native.n_merges else []
        return [*self.session.lines, *truncating]
