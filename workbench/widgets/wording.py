"""The library's messages, with the form's labels in place of its keywords."""

import re
from collections.abc import Iterable

from workbench import options
from workbench.option_names import SHARING_CALL, advised_value, as_typed, reworded
from workbench.option_stages import all_options
from workbench.options import Option

FOR_ONE_ROBOT = "To set it for one, press “Change” beside it under “Several robots”, and add it again."

_OTHER_LABELS = {"vocab_size": "to size", "planned_vocab_size": "to size", "separator": "After each document"}
_VALUES = {"True": "yes", "False": "no", "None": "none"}
_PASSING = re.compile(r"\b([Pp])ass (?:(that as|its) )?(“[^”]*”)( with\b)?")
_CALLS = {
    "see Episodes.resampled": "bring them to one with “Resample to (fps)”, under “More settings”",
    f"pass them as {SHARING_CALL}": "add each under “Several robots”",
}


def in_labels(message: str, preferred: Iterable[Option] = ()) -> str:
    """Where two fields have one keyword, those `preferred` are meant."""
    labels = {option.name: option.label for option in (*options.OPENING, *all_options().values(), *preferred)}
    names = {name: f"“{label}”" for name, label in (_OTHER_LABELS | labels).items()}
    message = reworded(message, names, lambda name, value: f"{name} ({_value_as_typed(value)})")
    for call, advice in _CALLS.items():
        message = message.replace(call, advice)
    message, n_settings = _PASSING.subn(_as_setting, message)
    if n_settings and message.startswith("robot "):
        return f"{message}. {FOR_ONE_ROBOT}"
    return message


def _value_as_typed(source: str) -> str:
    """Texts stay as Python writes them, since their quotes show where they end."""
    robot, value = advised_value(source)
    if robot is not None:  # the message names it
        return as_typed(value)
    if isinstance(value, list | dict) and value and not any(isinstance(each, str) for each in value):
        return as_typed(value)
    return _VALUES.get(source, source)


def _as_setting(found: re.Match[str]) -> str:
    verb = "Set" if found[1] == "P" else "set"
    ending = " to that" if found[2] == "that as" else " to" if found[4] else ""
    return f"{verb} {found[3]}{ending}"
