"""Errors and warnings that carry the settings which they name as data, so that a front end can spell them its way."""

import inspect
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from pathlib import Path

import workbench


class NO_VALUE:
    """The value of a setting that is only named. It is a class so that it stays itself in a pickle."""


@dataclass(frozen=True)
class Setting:
    """A keyword of a public call, where a message names it.

    `Setting("column")` reads `column`, `Setting("column", ...)` reads `column=`, and `Setting("column", "text")` reads
    `column='text'`. A setting with a `robot` is meant for that robot alone.
    """

    name: str
    value: object = NO_VALUE
    robot: str | None = None
    in_python: str | None = None  # how Python gives it, where that is not as a keyword

    def __str__(self) -> str:
        if self.in_python:
            return self.in_python
        if self.value is NO_VALUE:
            return self.name
        if self.value is ...:
            return f"{self.name}="
        value = self.value if self.robot is None else {self.robot: self.value}
        return f"{self.name}={value!r}"


SEVERAL_ROBOTS = Setting("robots", ..., in_python='make_trainer({"one": these, "other": those})')

Part = str | Path | Setting
"""A part of a message. A message that starts with a `Path` says which file it is about."""

Spelling = Callable[[Setting], str]
"""How a front end writes a setting: as a flag, say, or as the label of a field."""


class Message(Exception):
    """An error or a warning whose arguments are the parts of one sentence."""

    def __init__(self, *parts: Part) -> None:
        super().__init__(*parts)

    def __str__(self) -> str:
        return spelled(self, str)


class InputError(Message, ValueError):
    """The caller's data or settings cannot be used as they are.

    Raise it, and no plain `ValueError`, wherever the message names a setting:
    `InputError("the table has several columns of text; choose one with ", Setting("column", ...))`.
    """


class ConfigError(InputError):
    """A tokenizer's definition or file is broken, inconsistent or past a limit.

    >>> try:
    ...     wb.BPESerializer(bins=[2], lookahead=4, merges=[[0, 7]])
    ... except wb.ConfigError as error:
    ...     print(error)
    merges[0][1] is 7, a token that has not been made yet
    """

    def __reduce__(self) -> tuple[object, ...]:
        return workbench.unpickle, ("ConfigError", str(self))


class WorkbenchWarning(Message, UserWarning):
    """A warning of ours. It is only news: whatever would make a result wrong is an error."""


def parts_of(error: BaseException) -> tuple[Part, ...]:
    """The parts of any error's message, for another message to include with its settings intact."""
    return error.args if isinstance(error, Message) else (str(error),)


def settings_in(error: BaseException) -> list[Setting]:
    """The settings that an error or a warning names."""
    return [part for part in parts_of(error) if isinstance(part, Setting)]


def spelled(error: BaseException, spelling: Spelling) -> str:
    """The message of an error or a warning, with each setting as a front end writes it."""
    return "".join(spelling(part) if isinstance(part, Setting) else str(part) for part in parts_of(error))


_collected: ContextVar[list[WorkbenchWarning] | None] = ContextVar("collected", default=None)


def warn(*parts: Part) -> None:
    """Issue a `WorkbenchWarning` that points at the user's own line."""
    notice = WorkbenchWarning(*parts)
    collected = _collected.get()
    if collected is not None:
        collected.append(notice)
        return
    frame = inspect.currentframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").startswith("workbench."):
        frame = frame.f_back
        level += 1
    warnings.warn(notice, stacklevel=level)


@contextmanager
def collecting_warnings() -> Iterator[list[WorkbenchWarning]]:
    """Yield a list that takes this thread's warnings. `warnings.catch_warnings` would take those of every thread."""
    collected: list[WorkbenchWarning] = []
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)


@contextmanager
def naming_robot(robot: str, as_own: Callable[[Setting], Setting] | None = None) -> Iterator[None]:
    """Make errors and warnings say whose they are. Their advice is for this robot alone, not for all.

    `as_own` replaces each setting, for a caller whose robots get their own values in another way than by a mapping.
    """
    for_robot = as_own or (lambda setting: replace(setting, robot=robot))

    def own_parts(message: Exception) -> list[Part]:
        parts = [for_robot(part) if isinstance(part, Setting) else part for part in parts_of(message)]
        return [f"robot {robot!r}: ", *parts]

    try:
        with collecting_warnings() as notices:
            yield
    except ValueError as error:
        raise InputError(*own_parts(error)) from None
    finally:
        for notice in notices:
            warn(*own_parts(notice))
