"""Errors and warnings in one line each, with no traceback."""

import shlex
import sys
import warnings
from typing import Any, NoReturn

import click

from workbench.option_names import SHARING_CALL, advised_value, as_typed, reworded

_INTERRUPTED = 130


class OneLineErrors(click.Group):
    def invoke(self, context: click.Context) -> Any:
        """The library's keywords become the command's flags."""

        def in_flags(message: object) -> str:
            command = self.commands.get(context.invoked_subcommand or "", self)
            flags = {each.name or "": each.opts[0] for each in command.params if isinstance(each, click.Option)}
            return reworded(str(message).replace(SHARING_CALL, "--robots NAME=PATH NAME=PATH"), flags, _flag_with)

        warnings.showwarning = lambda message, *place, **more: click.echo(f"Warning: {in_flags(message)}", err=True)
        try:
            return super().invoke(context)
        except ValueError as error:
            raise ValueError(in_flags(error)) from None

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


def _flag_with(flag: str, value: str) -> str:
    """`value` is written as Python has it."""
    robot, read = advised_value(value)
    if robot is not None:
        return "--robot-setting " + shlex.quote(f"{robot}.{flag[2:]}={as_typed(read)}")
    if isinstance(read, dict) or (isinstance(read, list) and str not in map(type, read)):
        return f"{flag} {shlex.quote(as_typed(read))}"
    if value.startswith("["):
        return " ".join(f"{flag} {item.strip()}" for item in value[1:-1].split(","))
    spellings = {"True": flag, "False": f"--no-{flag[2:]}", "None": f"{flag} none"}
    return spellings.get(value, f"{flag} {value}")


def _fail(message: str, status: int) -> NoReturn:
    line = " ".join(message.splitlines())
    click.echo(f"Error: {line}", err=True)
    sys.exit(status)
