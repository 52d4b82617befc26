"""The library's messages, with the form's labels in place of its keywords."""

from collections.abc import Iterable, Mapping

from workbench import options
from workbench.options import Option
from workbench.options.syntax import as_typed
from workbench.parameters import scheme_options
from workbench.support.messages import NO_VALUE, SEVERAL_ROBOTS, Setting, settings_in, spelled

_FOR_ONE_ROBOT = "To set it for one, press “Change” beside it under “Several robots”, and add it again."

_OTHER_LABELS = {
    "vocab_size": "to size",
    "planned_vocab_size": "to size",
    "separator": "After each document",
    options.RESAMPLE.name: options.RESAMPLE.label,
    "add_special_token": "Special tokens",
    "scheme": "Scheme",
    "held_out": "Held out (%)",
    SEVERAL_ROBOTS.name: "Several robots",
}


def in_labels(error: BaseException, preferred: Iterable[Option] = (), **own_labels: str) -> str:
    """Write an error or a warning with each setting as the label of its field.

    Where two fields have one keyword, the `preferred` option or the caller's own label is meant.
    """
    labels = {
        option.name: option.label
        for option in (*options.OPENING, *options.CONFIG, *scheme_options().values(), *preferred)
    }
    labels = _OTHER_LABELS | labels | own_labels
    message = spelled(error, lambda setting: _as_field(setting, labels))
    return f"{message}. {_FOR_ONE_ROBOT}" if is_for_one_robot(error) else message


def is_for_one_robot(error: BaseException) -> bool:
    """Tell whether an error advises a value for one robot of several."""
    return any(setting.robot is not None and setting.value is not NO_VALUE for setting in settings_in(error))


def _as_field(setting: Setting, labels: Mapping[str, str]) -> str:
    if setting.name not in labels:
        return str(setting)
    label = f"“{labels[setting.name]}”"
    if setting.value is NO_VALUE or setting.value is ...:
        return label
    return f"{label} ({_as_entered(setting.value)})"


def _as_entered(value: object) -> str:
    """Write a value as its field takes it. Texts keep their quotes, which show where they end."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value is None:
        return "none"
    if isinstance(value, list | dict) and value and not any(isinstance(each, str) for each in value):
        return as_typed(value)
    return repr(value)
