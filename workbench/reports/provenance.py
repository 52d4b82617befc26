"""What a report says of how its tokenizer was made: its settings, its corpus's fingerprint and the versions.

A report is made to be sent to others, so it names its files without the folders above them.
"""

import os
import platform
import re
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import workbench
from workbench.files.finding import expanded, whole_path
from workbench.files.hub import is_hub_name
from workbench.options import NORMALIZER, SPLIT
from workbench.parameters import parameter_options
from workbench.schemes import scheme_named

if TYPE_CHECKING:
    from workbench import Tokenizer

_LIBRARIES = ("numpy", "numba", "regex", "plotly")
_GLOB = re.compile(r"[*?]")


def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in _LIBRARIES}
    return {"workbench": workbench.__version__, "python": platform.python_version(), **libraries}


def fingerprint(tokenizer: "Tokenizer") -> str | None:
    return tokenizer.run.fingerprint if tokenizer.run else None


def facts(tokenizer: "Tokenizer", parameters: Mapping[str, object]) -> dict[str, str]:
    """Return in words the run's settings, the report's parameters, the fingerprint and the versions."""
    settings = {"scheme": tokenizer.scheme, **(tokenizer.run.settings if tokenizer.run else {}), **parameters}
    spelled = {name: _spelled(value) for name, value in settings.items() if value is not None}
    for option in (SPLIT, NORMALIZER):  # They may be defaults, or come from a base.
        if option in scheme_named(tokenizer.scheme).options:
            spelled[option.name] = _spelled(getattr(tokenizer, option.name))
    spelled["corpus fingerprint"] = fingerprint(tokenizer) or "none"
    spelled["versions"] = ", ".join(f"{name} {number}" for name, number in versions().items())
    return spelled


def _spelled(value: object) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    if isinstance(value, Mapping):
        return ", ".join(f"{name}={each}" for name, each in value.items())
    return str(getattr(value, "pattern", value))


def without_folders(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Return a report's parameters with each path among them shortened."""
    return {name: _shortened(name, value) for name, value in parameters.items()}


def _shortened(name: str, value: Any) -> Any:
    if isinstance(value, list):
        return [_shortened(name, each) for each in value]
    if name == "sweep" and isinstance(value, Mapping):
        return without_folders(value)
    if name == "sweep":
        swept, _, words = value.partition("=")
        return f"{swept}={','.join(_shortened(swept.replace('-', '_'), words.split(',')))}"
    option = parameter_options().get(name)
    if not (isinstance(value, str) and option and option.syntax.is_path):
        return value
    robot, is_named, path = value.partition("=")
    if is_named and not os.path.lexists(expanded(value)) and os.sep not in robot:
        return f"{robot}={_short_name(path)}" if name == "corpus" else value  # a robot's recording, or else ratios
    return _short_name(value)


def distinct_names(paths: Iterable[str]) -> list[str]:
    """Shorten each path, and number those that would then read alike."""
    names = list(map(_short_name, paths))
    return [name if names.count(name) == 1 else f"{name} {names[:at].count(name) + 1}" for at, name in enumerate(names)]


def _short_name(path: str) -> str:
    """Return the last part of a path, or a glob from its last plain folder on. A name on the hub stays whole."""
    if is_hub_name(path) and not expanded(path).parent.is_dir():
        return path
    parts = whole_path(expanded(path)).parts
    first_glob = next((at for at, part in enumerate(parts) if _GLOB.search(part)), len(parts))
    return Path(*parts[max(first_glob - 1, 1) :]).as_posix()
