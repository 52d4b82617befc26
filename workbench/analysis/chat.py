"""Trying a chat template as transformers would: with its tags, and in Jinja's sandbox."""

from contextlib import suppress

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


_JINJA = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, loopcontrols])


def syntax_error(source: str) -> str:
    """Say why a template does not compile, or return "" if it does."""
    try:
        _JINJA.compile(source)
    except TemplateSyntaxError as error:
        return f"line {error.lineno}: {str(error.message).removesuffix('.')}."
    return ""


def rendered_prompt(pipeline: Pipeline) -> str:
    """Return the prompt for one message of the user's, or "" if there is no template that renders that."""
    tokens = {f"{role}_token": text for role, text in pipeline.exported_roles.items()}
    with suppress(Exception):  # A template is a program, which may want tools or images and raise anything.
        template = _JINJA.from_string(pipeline.chat_templates["default"])
        messages = [{"role": "user", "content": "Hello"}]
        return template.render(messages=messages, add_generation_prompt=True, strftime_now=str, **tokens)
    return ""
