"""Settings as the command line and papermill give them: words and numbers."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from workbench.loading import load_tokenizer
from workbench.text.pipeline.splitting import compile_pattern

_TEXT = ("corpus", "out", "column", "episode_column", "group_by", "special_tokens", "compare", "base")
_LISTS = ("corpus", "special_tokens", "compare", "sweep")


def _number_or_word(word: str) -> Any:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(word)
    return {"true": True, "false": False}.get(word.lower(), word)


def interpret(name: str, value: Any) -> Any:
    if name in _TEXT and not isinstance(value, str | list):
        raise ValueError(f"{name} must be text, but arrived as {value!r}; give it to papermill with -r, not -p")
    if name in _LISTS and isinstance(value, str):
        value = [value]
    if name == "sweep":
        return _grid(value)
    if not isinstance(value, str):
        return value
    if name == "split":
        return None if value.lower() == "none" else compile_pattern(value[6:]) if value.startswith("regex:") else value
    if name in ("max_error", "order"):
        numbers = [_number_or_word(part) for part in value.split(",")]
        return numbers if len(numbers) > 1 else numbers[0]
    return load_tokenizer(value) if name == "base" else value


def _grid(entries: Any) -> dict[str, list[Any]]:
    """From entries such as `split=gpt2,o200k`, or from a mapping."""
    if not isinstance(entries, Mapping):
        if not all("=" in entry for entry in entries):
            raise ValueError(f"a sweep is written like split=gpt2,o200k, not {' '.join(entries)}")
        pairs = (entry.split("=", 1) for entry in entries)
        entries = {name.replace("-", "_"): list(map(_number_or_word, words.split(","))) for name, words in pairs}
    return {name: [interpret(name, value) for value in values] for name, values in entries.items()}
