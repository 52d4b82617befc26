"""Errors and warnings in one line each, with no traceback, and with the library's settings spelled as flags."""

import shlex
import sys
import warnings
from functools import cache, partial
from typing import Any, NoReturn

import click

from workbench.options import SPECIAL_TOKEN_IDS, SPECIAL_TOKENS
from workbench.options.syntax import NONE, as_typed
from workbench.parameters import robot_entries
from workbench.support.messages import NO_VALUE, SEVERAL_ROBOTS, Message, Setting, spelled

_INTERRUPTED = 130


class OneLineErrors(click.Group):
    """A group of commands that tells the user of every error and warning in one line."""

    def invoke(self, context: click.Context) -> Any:
        def in_flags(message: Any) -> str:
            command = self.commands.get(context.invoked_subcommand or "", self)
            return spelled(message, partial(_as_flag, command))

        print_once = cache(partial(click.echo, err=True))  # Two stages of a run may see the same sign in its data.
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *place, **more: print_once(f"Warning: {in_flags(message)}")
            try:
                return super().invoke(context)
            except Message as error:
                raise click.ClickException(in_flags(error)) from None

    def main(self, *args: Any, **options: Any) -> Any:
        options["standalone_mode"] = False
        try:
            return super().main(*args, **options)
        except click.exceptions.NoArgsIsHelpError as error:
            error.show()
            sys.exit(2)
        except click.Abort:
            _fail("stopped", _INTERRUPTED)
        except click.ClickException as error:
            _fail(error.format_message(), error.exit_code)
        except (ValueError, TypeError, OSError, ImportError, MemoryError) as error:
            _fail(str(error) or type(error).__name__, 1)
        except Exception as error:
            if sys.flags.dev_mode:
                raise
            _fail(f"unexpected {type(error).__name__}: {error} (set PYTHONDEVMODE=1 to see where)", 1)


def _fail(message: str, status: int) -> NoReturn:
    line = " ".join(message.splitlines())
    click.echo(f"Error: {line}", err=True)
    sys.exit(status)


def _as_flag(command: click.Command, setting: Setting) -> str:
    """Spell a setting so that it can be pasted after the command. One that has no flag there stays as Python has it."""
    flags = {each.name: each for each in command.params if isinstance(each, click.Option)}
    if setting.name not in flags:
        return str(setting)
    if setting == SEVERAL_ROBOTS:
        return "--robots NAME=PATH NAME=PATH"
    if entries := robot_entries(setting):
        return " ".join(f"--robot-setting {shlex.quote(entry)}" for entry in entries)
    if setting.name == SPECIAL_TOKENS.name and isinstance(setting.value, dict):
        return _with_value(flags[SPECIAL_TOKEN_IDS.name], [f"{token}={id}" for token, id in setting.value.items()])
    return _with_value(flags[setting.name], setting.value)


def _with_value(flag: click.Option, value: object) -> str:
    spelling = flag.opts[0]
    if value is NO_VALUE or value is ... or value is True:
        return spelling
    if value is False:
        return flag.secondary_opts[0] if flag.secondary_opts else f"no {spelling}"
    if value is None:
        return f"{spelling} {NONE}"
    if isinstance(value, str):
        return f"{spelling} {value!r}"
    if isinstance(value, list) and any(isinstance(each, str) for each in value):
        return " ".join(_with_value(flag, each) for each in value)
    return f"{spelling} {shlex.quote(as_typed(value))}"
