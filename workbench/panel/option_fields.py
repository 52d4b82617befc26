"""An input for each row of the table of options, chosen by the option's kind."""

import csv
from collections.abc import Collection, Iterable
from typing import Any

import ipywidgets as ui

from workbench.options import Option, parse_keywords, syntax, with_stated_ids
from workbench.panel.elements import field, show_if

_FLAG_TEXTS = {"yes": "true", "no": "false"}
_UNSET = "automatic"
_LABEL_CHAR_PIXELS = 7
_CHAR_PIXELS = 6
_PADDING_PIXELS = 32
_ARROW_CHARS = 4
_LEAST_CHARS = 8
_LIST_CHARS = 20


class OptionFields:
    """The inputs of some options, in `widgets` by name. A tokenizer has none, as the Corpus view opens those."""

    def __init__(self, options: Iterable[Option]) -> None:
        typed = dict.fromkeys(with_stated_ids(options))
        self.widgets = {option.name: _input(option) for option in typed if option.syntax is not syntax.PATH}

    def show_only(self, options: Collection[Option]) -> None:
        names = {option.name for option in with_stated_ids(options)}
        for name, widget in self.widgets.items():
            show_if(name in names, widget)

    def of(self, options: Iterable[Option]) -> list[ui.Text | ui.Dropdown]:
        return [self.widgets[option.name] for option in options if option.name in self.widgets]

    def n_filled(self, options: Iterable[Option]) -> int:
        return sum(bool(widget.value.strip()) for widget in self.of(options))

    def chosen(self, options: Iterable[Option]) -> dict[str, Any]:
        """Return the values of the options that were filled in or changed."""
        offered = [option for option in with_stated_ids(options) if option.name in self.widgets]
        texts = {option: self.widgets[option.name].value.strip() for option in offered}
        return parse_keywords(offered, {option.name: _words(option, text) for option, text in texts.items() if text})


def join_names(names: Iterable[str]) -> str:
    """Join names as a field takes several."""
    quoted = ['"' + name.replace('"', '""') + '"' if "," in name or '"' in name else name for name in names]
    return ", ".join(quoted)


def _input(option: Option) -> ui.Text | ui.Dropdown:
    """Make an option's input. Its value is text, which is empty while the option is at its default."""
    entries = _menu(option)
    placeholder = option.default or option.syntax.example or "optional"
    if entries:
        width = _width(option, max(map(len, entries)) + _ARROW_CHARS)
        if option.only_suggests:
            traits = {"options": option.choices, "placeholder": placeholder}
            return field(ui.Combobox, option.label, width, tooltip=option.help, **traits)
        return field(ui.Dropdown, option.label, width, options=entries, value="", tooltip=option.help)
    n_chars = max(len(placeholder), _LIST_CHARS if option.syntax.is_list else _LEAST_CHARS)
    return field(ui.Text, option.label, _width(option, n_chars), placeholder=placeholder, tooltip=option.help)


def _menu(option: Option) -> dict[str, str]:
    """Return the text of each choice by its label, the default first. An option that is typed has none."""
    if option.syntax is syntax.FLAG:
        texts = _FLAG_TEXTS
        default = option.default or "no"
    elif option.choices:
        texts = {choice: choice for choice in option.choices}
        default = option.default or _UNSET
    else:
        return {}
    others = {label: text for label, text in texts.items() if label != default}
    return {default: ""} | others


def _width(option: Option, n_chars: int) -> int:
    return max(len(option.label) * _LABEL_CHAR_PIXELS, n_chars * _CHAR_PIXELS + _PADDING_PIXELS)


def _words(option: Option, typed: str) -> str | list[str]:
    """Cut a field's text as its option takes it. Spaces separate a list, but commas do names, which may hold spaces."""
    if option.syntax is syntax.COLUMNS:
        return [name.strip() for name in next(csv.reader([typed], skipinitialspace=True)) if name.strip()] or typed
    if option.syntax.is_list:
        return typed.split()
    if option.syntax is syntax.PER_DIMENSION:
        return ",".join(number for part in typed.split(",") for number in part.split() or [""])
    return typed
