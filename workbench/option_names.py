"""The library's messages, in the words of the command line or of a form."""

import ast
import re
from collections.abc import Callable, Mapping

SHARING_CALL = 'make_trainer({"one": these, "other": those})'
"""As the error about recordings of different widths advises it."""

_QUOTED = r"""(?<!\w)(?:'[^'\n]*'|"[^"\n]*"|“[^”\n]*”)"""
_CALL = r"\w+\([^()\n]*\)"
_VALUE = r"""'[^'\n]*'|"[^"\n]*"|\[[^\]\n]*\]|\{(?:[^{}\n]|\{[^{}\n]*\})*\}|[\w.+-]*\w"""
_NAME = rf"(?<![\w/\\.=-])(?P<name>[a-z_]+)(?:(?P<equals>=)(?P<value>{_VALUE})?|(?![\w/\\-]|\.\w))"
_PARTS = re.compile(f"{_QUOTED}|{_CALL}|{_NAME}")
_AS_SUBJECT = re.compile(r"( (is|must|names|lacks|needs|lets|does)|'s|,) ")


def advised_value(source: str) -> tuple[str | None, object]:
    """The robot, if a value in a message is for one alone, and the value. That is None if Python cannot read it."""
    try:
        value = ast.literal_eval(source)
    except (ValueError, SyntaxError):
        return None, None
    if isinstance(value, dict) and [type(key) for key in value] == [str]:
        return value.popitem()
    return None, value


# TEMPORARY
def reworded(message: str, names: Mapping[str, str], setting: Callable[[str, str], str]) -> str:
    """With each keyword as `names` has it. `setting` writes such a name with the value that it should be given.

    Quoted text, paths and calls stay. So does a keyword that is a plain word, unless it opens the message.
    """

    def replaced(found: re.Match[str]) -> str:
        name = found["name"]
        if name not in names:
            return found[0]
        if found["value"]:
            return setting(names[name], found["value"])
        is_subject = found.start() == 0 and _AS_SUBJECT.match(message, found.end())
        return names[name] if found["equals"] or "_" in name or is_subject else found[0]

    return _PARTS.sub(replaced, message)
