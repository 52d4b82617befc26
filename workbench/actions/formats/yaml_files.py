"""Reading YAML, in which a few lines of aliases can stand for billions of values."""

from pathlib import Path
from typing import Any

from workbench.files.definitions import read_text
from workbench.files.saving import settled
from workbench.support.checks import whole_number

_MAX_BYTES = 2**22
_MAX_VALUES = 2**18  # 4,096 dimensions, each a component of its own, take under half
_MAX_DEPTH = 100
_CHARS_PER_VALUE = 32  # a long text counts as several values


def read_yaml(path: Path) -> Any:
    import yaml

    whole_number("its size in bytes", settled(path).stat().st_size, 0, _MAX_BYTES)
    text = read_text(path)
    try:
        _check_size(text)
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        on_one_line = " ".join(str(error).split())
        raise ValueError(f"broken YAML: {on_one_line}") from None


def _check_size(text: str) -> None:
    """Count the values as if each alias were written out, building none of them."""
    import yaml

    n_values = 0
    sizes: dict[str | None, int] = {}  # by anchor
    unclosed: list[tuple[str | None, int]] = []  # each collection's anchor, and the values before it
    for event in yaml.parse(text, yaml.SafeLoader):
        if isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = 1 + len(event.value) // _CHARS_PER_VALUE
            n_values += sizes[event.anchor]
        elif isinstance(event, yaml.AliasEvent):
            n_values += sizes.get(event.anchor, 0)
        elif isinstance(event, yaml.CollectionStartEvent):
            sizes[event.anchor] = _MAX_VALUES  # one that holds itself has no end
            unclosed.append((event.anchor, n_values))
            n_values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, n_before = unclosed.pop()
            sizes[anchor] = n_values - n_before
        if n_values > _MAX_VALUES:
            raise ValueError(f"with its aliases written out, it has more than the limit of {_MAX_VALUES:,} values")
        if len(unclosed) > _MAX_DEPTH:
            raise ValueError(f"it is nested too deeply: the limit is {_MAX_DEPTH} levels")
