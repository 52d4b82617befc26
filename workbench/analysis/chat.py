"""Trying a chat template as transformers would: with its tags, and in Jinja's sandbox."""

import json
from typing import NoReturn

from jinja2 import TemplateSyntaxError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

from workbench.text.pipeline.pipeline import Pipeline


class _Generation(Extension):
    """The tag with which transformers marks the assistant's part."""

    tags = {"generation"}

    def parse(self, parser: Parser) -> list[nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


class _Refusal(Exception):
    """A template has raised an error on purpose, as one does that wants a system message."""


def _refuse(message: str) -> NoReturn:
    raise _Refusal(message)


_JINJA = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, loopcontrols])
_JINJA.filters["tojson"] = json.dumps
_JINJA.globals |= {"raise_exception": _refuse, "strftime_now": str}


def syntax_error(source: str) -> str:
    """Say why a template does not compile, or return "" if it does."""
    try:
        _JINJA.compile(source)
    except TemplateSyntaxError as error:
        return f"line {error.lineno}: {str(error.message).removesuffix('.')}."
    except SyntaxError as error:  # Jinja leaves a `break` outside a loop for Python to find.
        return f"{error.msg}."
    return ""


def rendered_prompt(pipeline: Pipeline) -> tuple[str, str]:
    """Return the default template's prompt for one message of the user's, and any error that it ran into instead."""
    tokens = {f"{role}_token": text for role, text in pipeline.exported_roles.items()}
    messages = [{"role": "user", "content": "Hello"}]
    try:
        template = _JINJA.from_string(pipeline.chat_templates.get("default", ""))
        return template.render(messages=messages, add_generation_prompt=True, tools=None, documents=None, **tokens), ""
    except _Refusal:
        return "", ""
    except Exception as error:  # noqa: BLE001 - a template is a program, and may raise anything
        return "", str(error)
