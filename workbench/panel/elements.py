"""The HTML that views are made of, and the commands that its buttons send. Users' text is escaped here."""

import html
import json
from collections.abc import Callable, Iterable

Command = Callable[..., object]
"""A function of the state and of some plain values. A click calls it on the notebook's thread, so it must be quick."""

_commands: dict[str, Command] = {}  # those that have been offered, by name


def action(command: Command, *arguments: object) -> str:
    """Write the `data-action` of an element that calls a command when it is clicked."""
    name = f"{command.__module__.rpartition('.')[2]}.{command.__name__}"
    _commands[name] = command
    return json.dumps([name, *arguments])


def command_of(clicked: list[object]) -> tuple[Command, list[object]]:
    """Read what `action` wrote, once it is parsed."""
    name, *arguments = clicked
    return _commands[str(name)], arguments


def tag(element: str, content: str | None, /, **attributes: object) -> str:
    """Write an element around some HTML. An attribute of None or False is left out. In a name, `_` is `-`."""
    opening = element
    for name, value in attributes.items():
        if value is not None and value is not False:
            opening += f' {name.rstrip("_").replace("_", "-")}="{html.escape(str(value))}"'
    return f"<{opening}>" if content is None else f"<{opening}>{content}</{element}>"


def button(label: str, command: Command, *arguments: object, style: str | None = None, **attributes: object) -> str:
    """Draw a button. Its `style` is "wb-primary", "wb-small", or "wb-repeats" if a double click is two clicks."""
    return tag("button", html.escape(label), data_action=action(command, *arguments), class_=style, **attributes)


def text(content: object) -> str:
    return f'<code class="wb-text">{html.escape(str(content))}</code>'


def note(content: object) -> str:
    return f'<div class="wb-note">{text(content)}</div>' if content else ""


def warning(content: object) -> str:
    return f'<div class="wb-warning">{text(content)}</div>'


def trouble(content: object) -> str:
    """Say why something could not be drawn."""
    return f'<div class="wb-trouble wb-error">{text(content)}</div>'


def placeholder(message: str) -> str:
    """Say why there is nothing to show."""
    return f'<div class="wb-empty">{html.escape(message)}</div>'


NEEDS_DATA = placeholder("This view measures a corpus. Choose one under Set up.")


def preformatted(content: object) -> str:
    return f"<pre>{html.escape(str(content))}</pre>"


def row(*children: object, middle: bool = False) -> str:
    """Put fields and HTML side by side, level at their feet or in the `middle`."""
    return tag("div", "".join(map(str, children)), class_="wb-row wb-middle" if middle else "wb-row")


def labelled(rows: Iterable[tuple[str, str, str]]) -> str:
    """Draw rows that each have a name with a remark under it, both as text, and some HTML beside them."""
    cells = []
    for name, remark, content in rows:
        heading = f'<b>{html.escape(name)}</b><span class="wb-note">{html.escape(remark)}</span>'
        cells.append(f"<div>{heading}</div><div>{content}</div>")
    return f'<div class="wb-labelled">{"".join(cells)}</div>'
