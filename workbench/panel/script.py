"""A session as Python. The panel makes its calls through a `Script`, which writes each one down as it is made."""

import inspect
import pickle
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

import regex

from workbench.core.tokenizer import Tokenizer
from workbench.core.trainer import Trainer
from workbench.files.finding import expanded
from workbench.loading import load_tokenizer
from workbench.options import SPATIAL_VOCAB_SIZE
from workbench.panel.steering import steerings_of
from workbench.panel.upload import folder_for
from workbench.support.messages import collecting_warnings

Result = TypeVar("Result")


class Opening(NamedTuple):
    """The line that opens a tokenizer from this machine's files, which may be saved over later."""

    call: str
    path: str
    keywords: Mapping[str, Any]
    tokenizer: Tokenizer

    def check_or_store(self) -> str:
        """Return the call if it still opens that tokenizer. Otherwise store a copy, and open that."""
        with collecting_warnings():
            with suppress(ValueError, OSError):
                if load_tokenizer(self.path, **self.keywords).__reduce__() == self.tokenizer.__reduce__():
                    return self.call
            copy = self.tokenizer.save_pretrained(folder_for(pickle.dumps(self.tokenizer))).parent
        return f"tokenizer = wb.load_tokenizer({str(copy)!r})  # what {self.path!r} held until it was changed"


Line = str | Opening


class Script:
    """The lines so far. An object that a line has named is written by that name."""

    def __init__(self, lines: Iterable[Line] = ("import workbench as wb", ""), **variables: object) -> None:
        self.lines = tuple(lines)
        self._variables = variables

    def call(self, target: str, function: Callable[..., Any], /, *args: object, **kwargs: object) -> Any:
        """Call a public function, or a method of a named object, and name the result."""
        result = function(*args, **kwargs)
        self.add(self.written(target, function, *args, **kwargs), **{target: result})
        return result

    def open(self, path: str, keywords: Mapping[str, Any]) -> Tokenizer:
        tokenizer = load_tokenizer(path, **keywords)
        call = self.written("tokenizer", load_tokenizer, path, **keywords)
        is_local = expanded(path).exists()
        self.add(Opening(call, path, keywords, tokenizer) if is_local else call, tokenizer=tokenizer)
        return tokenizer

    def blank(self, target: str, value: Result, advice: str = "Fill in what you gave the panel.") -> Result:
        """Name an object from the user's own cell, which the panel cannot make again."""
        self.add(f"{target} = ...  # {advice}", **{target: value})
        return value

    def add(self, *lines: Line, **variables: object) -> None:
        self.lines += lines
        self._variables = self._variables | variables

    def written(self, target: str, function: Any, /, *args: object, **kwargs: object) -> str:
        is_method = inspect.ismethod(function) and not inspect.isclass(function.__self__)
        name = f"{self._value(function.__self__)}.{function.__name__}" if is_method else f"wb.{function.__qualname__}"
        keywords = [f"{keyword}={self._value(value)}" for keyword, value in kwargs.items()]
        return f"{target} = {name}({', '.join([*map(self._value, args), *keywords])})"

    def _value(self, value: object) -> str:
        for name, named in reversed(self._variables.items()):
            if named is value:
                return name
        if not isinstance(value, regex.Pattern):
            return repr(value)
        if "import regex" not in self.lines:
            self.lines = ("import regex", *self.lines)
        return f"regex.compile({value.pattern!r})"  # A typed pattern has its flags within it.


def as_code(lines: Iterable[Line]) -> str:
    return "\n".join(line if isinstance(line, str) else line.check_or_store() for line in lines)


def training_lines(trainer: Trainer[Tokenizer], whole: Tokenizer, step: int) -> list[str]:
    """Write the lines that take a trainer from no step to its tokenizer at a step.

    They come from the run itself, so they hold neither an abandoned branch nor less than a cell has trained.
    """
    assert whole.run
    task: Any = trainer.run_history.task
    lines = []
    if SPATIAL_VOCAB_SIZE.name in whole.run.settings:  # Set-BPE turns temporal halfway to the size that is planned.
        lines.append(f"trainer.plan({2 * task.spatial_vocab_size - task.initial_vocab_size})")
    run = whole.run.truncate(max(step - whole.run.first_rank, 0))
    n_done = 0
    for n_merges, verb, pair in steerings_of(run, whole.vocabulary.rules):
        if n_merges > n_done:
            lines.append(f"trainer.train({task.initial_vocab_size + n_merges})")
        lines.append(f"trainer.{verb}{pair if pair[2] else pair[:2]}")
        n_done = n_merges + (verb == "force")
    if run.n_merges > n_done:
        lines.append(f"trainer.train({task.initial_vocab_size + run.n_merges})")
    within_base = f".truncate({step})" if step < run.first_rank else ""
    return [*lines, f"tokenizer = trainer.tokenizer(){within_base}"]
