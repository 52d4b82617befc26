"""A run as the lines of Python that make it again."""

from collections.abc import Mapping
from typing import assert_never

import regex

from workbench.core.run import HoldOut, Run
from workbench.panel.steering import Steering, steerings_of
from workbench.runs.origins import (
    CorpusOrigin,
    Edited,
    Extended,
    Files,
    Given,
    Kept,
    Listed,
    Origin,
    Pasted,
    Pruned,
    Recipe,
    Resampled,
    Resumed,
    Robots,
    Sample,
    Saved,
    Started,
    TrainingPart,
)
from workbench.support.arrays import Array

_IMPORT_REGEX = "import regex"
_FILL_IN = "# Fill in what is marked as yours: it came from your own code, which the panel cannot see."
_READERS = {"text": "wb.load_text", "actions": "wb.load_actions"}


def as_code(recipe: Recipe) -> str:
    """Write the code that opens, trains, steers and edits, and leaves the result in `tokenizer`."""
    script = _Script()
    script.make(recipe)
    remark = [_FILL_IN] if script.has_blanks else []
    return "\n".join([*remark, *script.imports, "", *script.lines])


class _Script:
    def __init__(self) -> None:
        self.imports = ["import workbench as wb"]
        self.lines: list[str] = []
        self.has_blanks = False
        self._loaded: tuple[CorpusOrigin | Robots | None, HoldOut] | None = None

    def make(self, recipe: Recipe) -> None:
        if recipe.initial_vocab_size is not None:
            self._train(recipe, recipe.initial_vocab_size)
            return
        match recipe.origin:
            case Recipe() as source:
                self.make(source)
            case Edited(source, method, options):
                self.make(source)
                self.lines.append("tokenizer = " + self._call(f"tokenizer.{method}", [], options))
            case Pruned(source, options):
                self.make(source)
                self._load_corpus(source)
                self.lines.append("tokenizer, new_ids = " + self._call("tokenizer.prune", ["training"], options))
            case origin:
                self.lines.append("tokenizer = " + self._expression(origin, given="your_tokenizer"))
        if recipe.n_merges < recipe.tokenizer.n_merges:
            self.lines.append(f"tokenizer = tokenizer.truncate({recipe.n_merges})")

    def _train(self, recipe: Recipe, initial_vocab_size: int) -> None:
        origin = recipe.origin
        run = recipe.tokenizer.run
        if run is None:
            raise ValueError("this tokenizer holds no training run")
        if isinstance(origin, Extended) and isinstance(origin.base, Recipe):
            self.make(origin.base)
        if isinstance(origin, Resumed) and isinstance(origin.tokenizer, Recipe):
            self.make(origin.tokenizer)
        self._load_corpus(recipe)
        self.lines.append("trainer = " + self._expression(origin, given="...  # your trainer"))
        if isinstance(origin, Resumed):
            self.lines.append("trainer.rewind(0)")

        n_own_merges = max(recipe.n_merges - run.first_rank, 0)
        rules = recipe.tokenizer.vocabulary.rules
        self.lines += _training_lines(run.truncate(n_own_merges), rules, initial_vocab_size)
        if recipe.n_merges < run.first_rank:
            self.lines.append(f"tokenizer = trainer.tokenizer().truncate({recipe.n_merges})")
        else:
            self.lines.append("tokenizer = trainer.tokenizer()")

    def _load_corpus(self, recipe: Recipe) -> None:
        wanted = (recipe.corpus, recipe.hold_out)
        if recipe.corpus is None or self._loaded == wanted:
            return
        self._loaded = wanted
        if isinstance(recipe.corpus, Robots):
            self._load_robots(recipe.corpus)
            return
        self.lines.append("corpus = " + self._expression(recipe.corpus, given="...  # your corpus"))
        if recipe.hold_out.share:
            self.lines.append(f"training, held_out = corpus.{recipe.hold_out}")
        else:
            self.lines.append("training = corpus")

    def _load_robots(self, robots: Robots) -> None:
        self.lines.append("training = {")
        for name, (origin, hold_out) in robots.members.items():
            part = f".{hold_out}[0]" if hold_out.share else ""
            self.lines.append(f"    {name!r}: {self._expression(origin, given=f'your_robots[{name!r}]')}{part},")
        self.lines.append("}")

    def _expression(self, origin: Origin | Recipe, given: str = "...") -> str:
        """Write the expression for an origin. `given` stands in for an object from the user's own code."""
        match origin:
            case Given() | Kept():
                self.has_blanks = True
                return given
            case Recipe() | Edited() | Pruned():  # Earlier lines have made it.
                return "tokenizer"
            case Sample(None):
                return "wb.load_sample()"
            case Sample(name):
                return f"wb.load_sample({name!r})"
            case Pasted(text):
                return f"wb.TextCorpus([{text!r}])"
            case Listed(groups):
                return f"wb.TextCorpus({groups!r})"
            case Files(path, domain, options):
                return self._call(_READERS[domain], [repr(path)], options)
            case Resampled(source, fps, kinds):
                episodes = self._expression(source, given="your_episodes")
                return self._call(f"{episodes}.resampled", [repr(fps)], kinds)
            case Saved(path, options):
                return self._call("wb.load_tokenizer", [repr(path)], options)
            case Started(scheme, settings):
                arguments = ["training"] if scheme is None else ["training", repr(scheme)]
                return self._call("wb.make_trainer", arguments, settings)
            case Extended(base):
                return f"wb.make_trainer(training, base={self._expression(base)})"
            case Resumed(Saved(path, options), unsaved) if not options:
                return self._call("wb.resume", [repr(path), "training"], unsaved)
            case Resumed(tokenizer, unsaved):
                return self._call("wb.resume", [self._expression(tokenizer), "training"], unsaved)
        assert_never(origin)

    def _call(self, function: str, arguments: list[str], options: Mapping[str, object]) -> str:
        keywords = [f"{name}={self._value(value)}" for name, value in options.items()]
        return f"{function}({', '.join(arguments + keywords)})"

    def _value(self, value: object) -> str:
        if isinstance(value, TrainingPart):
            return "training"
        if isinstance(value, Files):
            return self._expression(value)
        if not isinstance(value, regex.Pattern):
            return repr(value)
        if _IMPORT_REGEX not in self.imports:
            self.imports.insert(0, _IMPORT_REGEX)
        return f"regex.compile({value.pattern!r})"  # a typed pattern has its flags within it


def _training_lines(run: Run, rules: Array, initial_vocab_size: int) -> list[str]:
    lines = []
    n_done = 0
    for steering in sorted(steerings_of(run, rules)):
        if steering.n_merges > n_done:
            lines.append(f"trainer.train({initial_vocab_size + steering.n_merges})")
        lines.append(_steering_line(steering))
        n_done = steering.n_merges
        if steering.verb == "force":
            n_done += 1
    if run.n_merges > n_done:
        lines.append(f"trainer.train({initial_vocab_size + run.n_merges})")
    return lines


def _steering_line(steering: Steering) -> str:
    left, right, offset = steering.pair
    arguments = f"{left}, {right}, {offset}" if offset else f"{left}, {right}"
    return f"trainer.{steering.verb}({arguments})"
