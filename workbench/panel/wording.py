"""The library's messages in the panel's words: a setting is the label of its field, or else Python to paste."""

from collections.abc import Mapping

from workbench import options
from workbench.support.messages import NO_VALUE, Setting, settings_in, spelled

KEYWORDS_LABEL = "More, as Python"

_LABELS = {option.name: option.label for option in options.CONFIG} | {
    "vocab_size": "to size",
    "separator": "After each document",
    "scheme": "Scheme",
    "held_out": "Held out (%)",
    "base": "Start from",
    "needs_start": "What is it for?",
}


def describe(error: Exception) -> str:
    """Write any error or warning for the user."""
    if isinstance(error, FileNotFoundError) and error.filename:
        return (
            f"{error.filename} has been moved or deleted, so it cannot be read. "
            "The run is intact: save it under Export, or set up its new place."
        )
    if isinstance(error, ValueError | OSError | ImportError | Warning):
        return in_labels(error)
    return f"{type(error).__name__}: {error}"


def in_labels(error: BaseException, **own_labels: str) -> str:
    """Write a message with each setting as its field's label. The caller gives those that only it has on show."""
    labels = _LABELS | own_labels
    message = spelled(error, lambda setting: _as_field(setting, labels))
    to_paste = [each for each in settings_in(error) if each.value is not NO_VALUE and _is_keyword(each, labels)]
    return f"{message.rstrip('.')}. Keywords go in “{KEYWORDS_LABEL}”, under Set up." if to_paste else message


def _is_keyword(setting: Setting, labels: Mapping[str, str]) -> bool:
    """Tell whether a setting has no field, or a value that its field cannot take."""
    is_compound = setting.robot is not None or isinstance(setting.value, list | dict)
    return not setting.in_python and (setting.name not in labels or is_compound)


def _as_field(setting: Setting, labels: Mapping[str, str]) -> str:
    if setting.in_python or _is_keyword(setting, labels):
        return str(setting)
    label = f"“{labels[setting.name]}”"
    if setting.value is NO_VALUE or setting.value is ...:
        return label
    if setting.name == "needs_start":
        return f"{label} ({'my own code' if setting.value else 'a policy'})"
    if isinstance(setting.value, bool):
        return f"{label} ({'yes' if setting.value else 'no'})"
    return f"{label} ({setting.value!r})"
