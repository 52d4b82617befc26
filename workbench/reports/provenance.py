"""What a report says of how its tokenizer was made: settings, corpus fingerprint and versions."""

import platform
from collections.abc import Mapping
from importlib.metadata import version

import workbench
from workbench.core.tokenizer import Tokenizer
from workbench.options import NORMALIZER, SPLIT
from workbench.schemes import scheme_named

_LIBRARIES = ("numpy", "numba", "regex", "plotly")


def versions() -> dict[str, str]:
    found = {"workbench": workbench.__version__, "python": platform.python_version()}
    for name in _LIBRARIES:
        found[name] = version(name)
    return found


def fingerprint(tokenizer: Tokenizer) -> str | None:
    return tokenizer.run.fingerprint if tokenizer.run else None


def facts(tokenizer: Tokenizer, parameters: Mapping[str, object]) -> dict[str, str]:
    """In words: the run's settings, the report's parameters, the fingerprint and the versions."""
    settings: dict[str, object] = {"scheme": tokenizer.scheme}
    if tokenizer.run:
        settings |= tokenizer.run.settings
    settings |= parameters
    spelled = {name: _spelled(value) for name, value in settings.items() if value is not None}
    for option in (SPLIT, NORMALIZER):  # they may be defaults, or come from a base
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
