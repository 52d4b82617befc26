"""An input for each row of the table of options, chosen by the option's kind."""

import csv
from collections.abc import Collection, Iterable
from typing import Any

import ipywidgets as ui

from workbench.option_text import as_keywords, parse_list, parse_option
from workbench.options import Option, with_stated_ids
from workbench.support.messages import InputError, Setting, parts_of, settings_in
from workbench.widgets.elements import field, show_if

_FLAG_TEXTS = {"yes": "true", "no": "false"}
_EXAMPLES = {"tokens": "<s> </s> …", "token-ids": "<pad>=0 <s>=1 …"}
_EXAMPLES |= {"dimensions": "as in 0,1 or 3-5", "rotations": "as in 3-6=quat_xyzw", "thresholds": "as in 6=0.5"}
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
        self.widgets = {option.name: _input(option) for option in typed if option.kind != "tokenizer"}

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
        values = {}
        for option in with_stated_ids(options):
            widget = self.widgets.get(option.name)
            typed = widget.value.strip() if widget else ""
            if not typed:
                continue
            try:
                values[option.name] = _parse(option, typed)
            except ValueError as error:
                if settings_in(error):
                    raise
                raise InputError(Setting(option.name), ": ", *parts_of(error)) from None
        return as_keywords(values)


def join_names(names: Iterable[str]) -> str:
    """Join names as a field takes several."""
    quoted = ['"' + name.replace('"', '""') + '"' if "," in name or '"' in name else name for name in names]
    return ", ".join(quoted)


def _input(option: Option) -> ui.Text | ui.Dropdown:
    """Make an option's input. Its value is text, which is empty while the option is at its default."""
    entries = _menu(option)
    placeholder = option.default or _EXAMPLES.get(option.kind, "optional")
    if entries:
        width = _width(option, max(map(len, entries)) + _ARROW_CHARS)
        if option.only_suggests:
            traits = {"options": option.choices, "placeholder": placeholder}
            return field(ui.Combobox, option.label, width, tooltip=option.help, **traits)
        return field(ui.Dropdown, option.label, width, options=entries, value="", tooltip=option.help)
    n_chars = max(len(placeholder), _LIST_CHARS if option.is_list else _LEAST_CHARS)
    return field(ui.Text, option.label, _width(option, n_chars), placeholder=placeholder, tooltip=option.help)


def _menu(option: Option) -> dict[str, str]:
    """Return the text of each choice by its label, the default first. An option that is typed has none."""
    if option.kind == "flag":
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


def _parse(option: Option, typed: str) -> object:
    """Spaces separate the items of a list. Commas do if they are names, which may hold spaces."""
    if option.bare_if_one:
        names = [name.strip() for name in next(csv.reader([typed], skipinitialspace=True)) if name.strip()]
        return names if len(names) > 1 else "".join(names) or typed
    if option.is_list:
        return parse_list(option, typed.split())
    if option.kind == "per-dimension":
        numbers = [number for part in typed.split(",") for number in part.split() or [""]]
        return parse_option(option, ",".join(numbers))
    return parse_option(option, typed)
