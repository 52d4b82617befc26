"""Parameters as the command line and papermill give them, in words and numbers, turned into keywords."""

from collections.abc import Iterable, Mapping
from typing import Any

from workbench.option_stages import all_options
from workbench.option_text import NONE, parse_list, parse_option, parse_word
from workbench.options import Kind, Option

_SWEEP = "sweep"
_OF_REPORTS = (
    Option("corpus", "texts", "Corpus", "Files, folders or globs."),
    Option("old_corpus", "texts", "Old corpus", "Text that an extension's base was made for."),
    Option("robot_setting", "texts", "Robots' settings", "One robot's own value, as in arm.max-error=0.5."),
    Option("out", "text", "Folder", "The folder to write to."),
    Option("compare", "texts", "Compare with", "Folders, files or hub names of tokenizers."),
)
_TYPED_ON_ARRIVAL: tuple[Kind, ...] = ("integer", "number", "flag")  # click and papermill convert these themselves
_NAMES_AND_PATHS: tuple[Kind, ...] = ("text", "texts", "tokens", "token-ids", "tokenizer")  # 007 must not become 7


def interpret(name: str, value: object) -> object:
    """A parameter that no table knows is returned as it is."""
    if name == _SWEEP:
        return _grid(value)
    option = _option_named(name)
    if option is None or value is None or option.kind in _TYPED_ON_ARRIVAL:
        return value
    if option.kind in ("tokens", "token-ids") and isinstance(value, dict):
        return value
    if option.kind in _NAMES_AND_PATHS and not isinstance(value, str | list):
        raise ValueError(f"{name} must be text, but arrived as {value!r}; give it to papermill with -r, not -p")
    if option.is_list and not option.bare_if_one and isinstance(value, str | list):
        return parse_list(option, [value] if isinstance(value, str) else value)
    return parse_option(option, value) if isinstance(value, str) else value


def _option_named(name: str) -> Option | None:
    of_reports = {option.name: option for option in _OF_REPORTS}
    return (all_options() | of_reports).get(name)


def _grid(sweep: Any) -> dict[str, list[object]]:
    """From an entry such as `split=gpt2,o200k`, from a list of those, or from a mapping."""
    if isinstance(sweep, str):
        sweep = [sweep]
    if not isinstance(sweep, Mapping):
        sweep = _parse_entries(sweep)
    grid = {}
    for name, values in sweep.items():
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise ValueError(f"in a sweep, {name} must be a list of values, not {values!r:.60}")
        grid[name] = [interpret(name, value) for value in values]
    return grid


def _parse_entries(entries: Iterable[str]) -> dict[str, list[object]]:
    """A name that comes again adds values."""
    grid: dict[str, list[object]] = {}
    for entry in entries:
        if "=" not in entry:
            raise ValueError(f"a sweep is written like split=gpt2,o200k, not {' '.join(entries)}")
        spelling, words = entry.split("=", 1)
        name = spelling.replace("-", "_")
        grid.setdefault(name, []).extend(_sweep_value(name, word) for word in words.split(","))
    return grid


def _sweep_value(name: str, word: str) -> object:
    option = _option_named(name)
    if option and option.kind in _NAMES_AND_PATHS:
        return word
    if word.lower() == NONE:
        return None
    return word if option and option.kind in ("by-group", "balance") else parse_word(word)
