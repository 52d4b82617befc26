"""Fields: how each kind is drawn, and how it is read. What is typed into all of them is one mapping of texts."""

import html
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

from workbench.options.syntax import INTEGER
from workbench.panel.elements import note, row, tag
from workbench.support.messages import Setting

Value = TypeVar("Value")
Typed = Mapping[str, str]


@dataclass(frozen=True)
class Field(Generic[Value]):
    """A control with its label above it. As a string it is its HTML, which the page fills with what was typed."""

    label: str
    default: str = ""
    name: str = ""  # its key among what is typed, where the label is not enough
    hint: str = ""  # what it shows in grey while it is empty
    width: int | None = None  # in pixels; with none it takes the room that is left

    @property
    def key(self) -> str:
        return self.name or self.label

    def text_in(self, typed: Typed) -> str:
        return typed.get(self.key, self.default)

    def read(self, typed: Typed) -> Value:
        raise NotImplementedError

    def control(self) -> str:
        """Draw the control without a visible label."""
        return self._tag("input", None, spellcheck="false", autocomplete="off")

    def __str__(self) -> str:
        style = "flex:1 1 160px" if self.width is None else f"width:{self.width}px"
        return tag("label", tag("span", html.escape(self.label)) + self.control(), class_="wb-field", style=style)

    def _tag(self, element: str, content: str | None, **attributes: object) -> str:
        own = {"name": self.key, "data_default": self.default, "aria_label": self.label}
        return tag(element, content, **(own | {"placeholder": self.hint or None} | attributes))


@dataclass(frozen=True)
class Text(Field[str]):
    """A line of text, as it was typed."""

    on_leaving: str | None = None  # the action that is sent when the user has finished a change
    suggestions: str | None = None  # the id of a `datalist`

    def read(self, typed: Typed) -> str:
        return self.text_in(typed)

    def control(self) -> str:
        plain = {"spellcheck": "false", "autocomplete": "off"}
        return self._tag("input", None, data_action=self.on_leaving, list=self.suggestions, **plain)


class Location(Text):
    """A path or a hub name, without the quotes that a file manager puts around a copied one."""

    def read(self, typed: Typed) -> str:
        return self.text_in(typed).strip().strip('"')


@dataclass(frozen=True)
class Lines(Text):
    n_rows: int = 2

    def control(self) -> str:
        return self._tag("textarea", "", rows=self.n_rows, spellcheck="false")


class Size(Field[int]):
    """A whole number, which may be typed as the panel shows it: `1,500`."""

    def read(self, typed: Typed) -> int:
        return INTEGER.parse(Setting(self.key, in_python=f"“{self.label}”"), self.text_in(typed))


@dataclass(frozen=True)
class Number(Field[float]):
    """A number from 0 to `most`, with arrows. Anything else counts as the nearest of those."""

    most: float = 0
    step: float = 1

    def read(self, typed: Typed) -> float:
        number = min(max(float(self.text_in(typed) or self.default or 0), 0), self.most)
        return int(number) if self.step == 1 else number

    def control(self) -> str:
        return self._tag("input", None, type="number", min=0, max=self.most, step=self.step)


@dataclass(frozen=True)
class Slider(Number):
    marks: Sequence[tuple[int, str]] = ()  # each a value and its name

    def __str__(self) -> str:
        track = self._tag("input", None, type="range", min=0, max=self.most)
        for value, name in self.marks:
            side = "wb-mark wb-late" if value > 0.7 * self.most else "wb-mark"
            track += tag("i", name, class_=side, style=f"--share:{value / self.most}", aria_hidden="true")
        return tag("label", self.label + tag("span", track), class_="wb-slider")


class Tick(Field[bool]):
    """A checkbox, whose texts are "yes" and "no"."""

    def read(self, typed: Typed) -> bool:
        return self.text_in(typed) == "yes"

    def control(self) -> str:
        return self._tag("input", None, type="checkbox")

    def __str__(self) -> str:
        return tag("label", self.control() + html.escape(self.label), class_="wb-tick")


@dataclass(frozen=True)
class Menu(Field[str]):
    """One of some `choices`, which are labels by value. One that is no longer offered gives way to the default."""

    choices: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.default not in self.choices:
            object.__setattr__(self, "default", next(iter(self.choices)))

    def read(self, typed: Typed) -> str:
        chosen = self.text_in(typed)
        return chosen if chosen in self.choices else self.default

    def control(self) -> str:
        options = (tag("option", html.escape(label), value=value) for value, label in self.choices.items())
        return self._tag("select", "".join(options), data_choices=json.dumps(list(self.choices)))


@dataclass(frozen=True)
class Toggles(Menu):
    """A menu whose choices are all in view, as buttons or as tabs."""

    are_tabs: bool = False

    def __str__(self) -> str:
        shared = {"aria_label": None, "data_choices": json.dumps(list(self.choices))}
        buttons = [
            self._tag("button", html.escape(label), value=value, role="tab" if self.are_tabs else None, **shared)
            for value, label in self.choices.items()
        ]
        role, style = ("tablist", "wb-tabs") if self.are_tabs else ("group", "wb-toggles")
        return tag("div", "".join(buttons), role=role, aria_label=self.label, class_=style)


def as_choices(*labels: str) -> dict[str, str]:
    """Return choices that are their own values."""
    return {label: label for label in labels}


class Pager(NamedTuple):
    """The buttons that turn the pages of one list. `typed` is what the last one stored: a subject and a page."""

    key: str
    typed: str

    def page(self, items: Any, size: int, draw: Callable[[Any], str], subject: object, at: int = 0) -> str:
        """Draw a page of the items, with its place in the whole. A new `subject` opens at the item `at`."""
        mark = str(hash(subject))
        typed_mark, _, number = self.typed.partition(" ")
        last = (len(items) - 1) // size
        page = min(int(number) if typed_mark == mark else at // size, last)
        first, stop = page * size, min((page + 1) * size, len(items))

        def turning(label: str, to: int) -> str:
            is_off = not 0 <= to <= last
            return tag("button", label, name=self.key, value=f"{mark} {to}", class_="wb-repeats", disabled=is_off)

        buttons = [turning("Previous", page - 1), turning("Next", page + 1)] if last else []
        return draw(items[first:stop]) + row(*buttons, note(f"{first + 1:,}–{stop:,} of {len(items):,}"), middle=True)
