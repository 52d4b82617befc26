"""What a panel shows: a corpus, a run, and a step on its timeline."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from workbench.actions.episodes import Episodes
from workbench.actions.quantizers.levels import Quantizer
from workbench.actions.serializers.base import Serializer
from workbench.actions.tokenizer import ActionTokenizer
from workbench.analysis.usage import held_out_parts
from workbench.core.tokenizer import Tokenizer
from workbench.core.trainer import Trainer
from workbench.text.corpus.documents import TextCorpus


@dataclass(frozen=True)
class Data:
    """A corpus, its parts, and the code that makes it."""

    corpus: Any
    training: Any
    held_out: Any = None
    code: str = "...  # your corpus"
    share: float = 0
    is_foreign: bool = False  # the held-out data is a corpus of its own

    @classmethod
    def split(cls, corpus: Any, share: float, code: str = code) -> "Data":
        training, held_out = held_out_parts(corpus, share)
        return cls(corpus, training, held_out, code, 0 if held_out is None else share)

    @property
    def judged(self) -> Any:
        return self.training if self.held_out is None else self.held_out

    @property
    def whole(self) -> Any:
        """What groups and examples are taken from."""
        return self.held_out if self.is_foreign else self.corpus

    @property
    def judged_name(self) -> str:
        return "whole corpus" if self.held_out is None else "held-out data"

    @cached_property
    def sample(self) -> Any:
        """A few lines of text, or the start of an episode."""
        if isinstance(self.judged, Episodes):
            return self.judged[0][:60]
        text = self.judged.preview(2000) if isinstance(self.judged, TextCorpus) else ""
        lines = [line.strip() for line in text.splitlines()]
        wordy = (at for at, line in enumerate(lines) if len(line) > 30 and line[0].isalpha() and not line[0].islower())
        joined = " ".join(filter(None, lines[next(wordy, 0) :]))
        return joined if len(joined) <= 200 else joined[: max(joined.rfind(" ", 0, 200), 100)]


@dataclass(frozen=True)
class Moment:
    """One consistent state to draw. `run` has every merge so far, and `tokenizer` the first `step` of them."""

    data: Data | None
    trainer: Trainer[Any] | None
    run: Any
    step: int
    first_step: int  # the merges before it belong to a base tokenizer

    @cached_property
    def tokenizer(self) -> Any:
        return self.run.truncate(self.step)

    @property
    def is_actions(self) -> bool:
        return isinstance(self.run, ActionTokenizer)

    @property
    def latest_id(self) -> int | None:
        return int(self.run._rules["id"][self.step - 1]) if self.step else None


@dataclass
class Session:
    data: Data | None = None
    trainer: Trainer[Any] | None = None
    opened: Tokenizer | None = None  # shown when there is no trainer
    recipe: str = ""  # the code that makes the trainer, or opens the tokenizer
    step: int | None = None  # None follows the end of the run
    kept: dict[str, Any] = field(default_factory=dict)
    _built: tuple[Any, Any, Any] = (None, None, None)  # whose tokenizer, the tokenizer, and how views see it
    _moment: Moment | None = None

    def start(self, data: Data | None, source: Trainer[Any] | Tokenizer, recipe: str) -> None:
        self.trainer, self.opened = (source, None) if isinstance(source, Trainer) else (None, source)
        self.data, self.recipe, self.step = data, recipe, None

    def moment(self) -> Moment | None:
        """Looks at the trainer afresh, since the next cell may have trained it."""
        trainer, (owner, made, run) = self.trainer, self._built
        if trainer is None and self.opened is None:
            return None
        if owner is not (trainer or self.opened) or (trainer and not _is_current(made, trainer)):
            made = trainer.tokenizer() if trainer else self.opened
            run = with_unit_levels(made) if isinstance(made, Serializer) else made
            self._built = trainer or self.opened, made, run
        step = run.n_merges if self.step is None else min(self.step, run.n_merges)
        moment = Moment(self.data, trainer, run, step, run.n_merges - (run._run.n_merges if trainer else 0))
        last = self._moment
        if last is None or last.run is not run or last.step != step or last.data is not self.data:
            last = self._moment = moment
        return last

    def tokenizer(self) -> Any:
        """At the timeline's step, and of the kind that was given or trained."""
        moment = self.moment()
        if moment is None:
            return None
        return moment.tokenizer.serializer if isinstance(self._built[1], Serializer) else moment.tokenizer

    def keep(self, tokenizer: Any, name: str | None = None) -> None:
        name = name or f"{tokenizer.scheme}, {tokenizer.vocab_size:,}"
        options = (name if number == 1 else f"{name} ({number})" for number in range(1, len(self.kept) + 2))
        self.kept = self.kept | {next(each for each in options if each not in self.kept): tokenizer}

    def branch(self) -> Trainer[Any]:
        """Drop the steps after the timeline's, keeping the bans that were in force there."""
        moment = self.moment()
        assert moment and self.trainer
        if moment.step < moment.run.n_merges:
            self.rewind(moment.step - moment.first_step)
        self.step = None
        return self.trainer

    def rewind(self, n_merges: int, lifted: object = None) -> None:
        """Rewind, and make that step's bans again, all but one."""
        assert self.trainer
        bans = [ban for ban in self.trainer.bans if ban.n_merges == n_merges and ban != lifted]
        self.trainer.rewind(n_merges)
        for _, *pair in bans:
            self.trainer.ban(*pair)
        self.step = None

    def code(self) -> str:
        """The lines that make the tokenizer at the timeline's step."""
        moment, lines = self.moment(), ["import workbench as wb", ""]
        assert moment
        if self.data and self.trainer:
            split = (
                f"training, held_out = corpus.hold_out({self.data.share:g})" if self.data.share else "training = corpus"
            )
            lines += [f"corpus = {self.data.code}", split]
        if self.trainer is None:
            cut = f".truncate({moment.step})" * (moment.step < moment.run.n_merges)
            return "\n".join([*lines, f"tokenizer = {self.recipe}{cut}"])
        n_merges, first_size = moment.step - moment.first_step, self.trainer._initial_vocab_size
        run, rules = moment.run._run.truncate(max(n_merges, 0)), moment.run._rules[moment.first_step :]
        events = [(step, "ban", pair) for step, *pair in run.bans]
        events += [(step, "force", list(rules[step].item()[:3])) for step in run.forced]
        lines, n_done = [*lines, f"trainer = {self.recipe}"], 0
        if self.recipe.startswith("wb.resume"):
            lines.append("trainer.rewind(0)")
        for step, verb, (left, right, offset) in [*sorted(events), (max(n_merges, 0), "", (0, 0, 0))]:
            lines += [f"trainer.train({first_size + step})"] * (step > n_done)
            lines += [f"trainer.{verb}({left}, {right}{f', {offset}' * bool(offset)})"] * bool(verb)
            n_done = step + (verb == "force")
        return "\n".join([*lines, "tokenizer = trainer.tokenizer()" + f".truncate({moment.step})" * (n_merges < 0)])


def _is_current(made: Any, trainer: Trainer[Any]) -> bool:
    with trainer._lock:
        rules = trainer._rules[: trainer.n_merges]
        own = made._rules[made.n_merges - made._run.n_merges :]
        return bool(made._run == trainer._run(len(rules)) and own.tobytes() == rules.tobytes())


def with_unit_levels(serializer: Serializer) -> ActionTokenizer:
    """Cells seen as actions whose levels are 0, 1, 2, ..., so that the action views can show them."""
    return ActionTokenizer(Quantizer([np.arange(n) for n in serializer.bins], max_error=0.5, order=0), serializer)
