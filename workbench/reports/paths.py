"""Naming a report's files without the folders above them, since a report is made to be sent to others."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from workbench.files.finding import expanded, whole_path
from workbench.files.hub import is_hub_name
from workbench.option_stages import all_options

_OWN_PATHS = ("corpus", "old_corpus", "out", "compare")
_KINDS_OF_PATH = ("tokenizer", "balance")
_GLOB = re.compile(r"[*?]")


def without_folders(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """A report's parameters, with each path among them shortened."""
    return {name: _shortened_parameter(name, value) for name, value in parameters.items()}


def distinct_names(paths: Iterable[str]) -> list[str]:
    """Each path shortened. Those that would then read alike are numbered."""
    names = list(map(short_name, paths))
    return [name if names.count(name) == 1 else f"{name} {names[:at].count(name) + 1}" for at, name in enumerate(names)]


def short_name(path: str) -> str:
    """The last part of a path, or a glob from its last plain folder on. A name on the hub stays whole."""
    if is_hub_name(path) and not expanded(path).parent.is_dir():
        return path
    parts = whole_path(expanded(path)).parts
    first_glob = next((at for at, part in enumerate(parts) if _GLOB.search(part)), len(parts))
    return Path(*parts[max(first_glob - 1, 1) :]).as_posix()


def _shortened_parameter(name: str, value: Any) -> Any:
    if isinstance(value, list):
        return [_shortened_parameter(name, each) for each in value]
    if name == "sweep":
        return without_folders(value) if isinstance(value, Mapping) else _shortened_sweep(value)
    option = all_options().get(name)
    if not isinstance(value, str) or not (name in _OWN_PATHS or (option and option.kind in _KINDS_OF_PATH)):
        return value
    robot, is_named, path = value.partition("=")
    if is_named and not os.path.lexists(expanded(value)) and os.sep not in robot:
        return f"{robot}={short_name(path)}" if name == "corpus" else value  # a robot's recording, or else ratios
    return short_name(value)


def _shortened_sweep(entry: str) -> str:
    name, _, values = entry.partition("=")
    return f"{name}={','.join(_shortened_parameter(name.replace('-', '_'), values.split(',')))}"
