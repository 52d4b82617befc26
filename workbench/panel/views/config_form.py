"""The form for a tokenizer's roles, template and length. Its fields come from the table of options."""

from collections.abc import Mapping
from typing import Any

import ipywidgets as ui

from workbench.options import CONFIG, ROLES, Option
from workbench.options.syntax import FLAG, INTEGER, TEMPLATE, TEXT
from workbench.panel.elements import field, row, styled
from workbench.text.bpe.tokenizer import BPETokenizer

_N_SUGGESTED = 200


class ConfigForm:
    """The fields for a tokenizer's roles and template. An empty field means none."""

    def __init__(self) -> None:
        self.widgets = {option.name: _input(option) for option in CONFIG}
        self._shown: dict[str, str | bool] = {}
        self._config: dict[str, Any] = {}
        typed = [self.widgets[option.name] for option in CONFIG if option.syntax in (TEXT, INTEGER)]
        sources = [row(self.widgets[option.name]) for option in CONFIG if option.syntax is TEMPLATE]
        self.rows = [styled(ui.Box(typed), "wb-fields"), *sources]
        self.switches = [self.widgets[option.name] for option in CONFIG if option.syntax is FLAG]

    def show(self, tokenizer: BPETokenizer) -> None:
        """What was typed stays for as long as the tokenizer's own settings do."""
        suggested = tuple(tokenizer.special_tokens)[-_N_SUGGESTED:]
        for role in ROLES:
            self.widgets[role.name].options = suggested
        config = dict(tokenizer.config)
        if self._config == config:
            return
        self._config = config
        for name, widget in self.widgets.items():
            has_several = isinstance(config[name], Mapping)
            widget.disabled = has_several
            self._shown[name] = f"Several, by name: {', '.join(config[name])}" if has_several else _typed(config[name])
            widget.value = self._shown[name]

    def changes(self) -> dict[str, Any]:
        """Return the keywords for `with_config` that differ from what the tokenizer has."""
        changes = {}
        for option in CONFIG:
            value = self.widgets[option.name].value
            if value != self._shown[option.name]:
                changes[option.name] = _parsed(option, value)
        for role in ("bos", "eos"):  # A tokenizer that states no template would otherwise add its new one.
            if role in changes and not self.widgets[f"add_{role}"].value:
                changes[f"add_{role}"] = False
        return changes


def _input(option: Option) -> ui.ValueWidget:
    if option.syntax is FLAG:
        return ui.Checkbox(description=option.label, tooltip=option.help, indent=False, layout={"width": "auto"})
    if option.syntax is TEMPLATE:
        return field(ui.Textarea, option.label, None, rows=2, placeholder=option.help)
    kind = ui.Combobox if option in ROLES else ui.Text
    return field(kind, option.label, None, placeholder="none", tooltip=option.help)


def _typed(value: object) -> str | bool:
    if isinstance(value, bool):
        return value
    return "" if value is None else str(value)


def _parsed(option: Option, value: str | bool) -> object:
    if isinstance(value, bool):
        return value
    if not value.strip():
        return None
    return option.parse(value if option.syntax is TEMPLATE else value.strip())
