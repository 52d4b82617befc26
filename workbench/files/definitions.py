"""Reading and writing the small text and JSON files that define a tokenizer."""

import json
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from workbench.files.opening import refuse_lfs_pointer
from workbench.files.saving import settled
from workbench.support.limits import MAX_FILE_BYTES
from workbench.support.messages import ConfigError

_MAX_PROBLEMS_SHOWN = 4


@contextmanager
def parsing(path: Path) -> Iterator[None]:
    """Turn whatever a malformed file makes go wrong into a `ConfigError` that names the file."""
    try:
        yield
    except KeyError as error:
        raise ConfigError(f"{path}: {error} is missing") from error
    except RecursionError:
        raise ConfigError(f"{path} is nested too deeply") from None
    except (TypeError, AttributeError, IndexError, OverflowError) as error:
        raise ConfigError(f"{path}: an entry has the wrong form ({error})") from error
    except ValueError as error:
        raise ConfigError(_with_place(str(error), path)) from error


def _with_place(message: str, path: Path) -> str:
    """The message after the file's name, unless it starts with that of a file in the same folder already."""
    is_bare_name = path.parent == Path()
    start = path.name if is_bare_name else os.path.join(path.parent, "")
    if message.startswith(start):
        return message
    return f"{path}: {message}"


def _checked_source(path: Path) -> Path:
    source = settled(path)
    size = source.stat().st_size
    if size > MAX_FILE_BYTES:
        raise ConfigError(f"{path} has {size:,} bytes; a tokenizer's file is limited to {MAX_FILE_BYTES:,}")
    with parsing(path):
        refuse_lfs_pointer(source)
    return source


def read_bytes(path: Path) -> bytes:
    """A tokenizer's binary file."""
    return _checked_source(path).read_bytes()


def read_text(path: Path) -> str:
    """A tokenizer's file. These are UTF-8 by definition."""
    source = _checked_source(path)
    with parsing(path):
        try:
            return source.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError as error:
            raise ValueError(f"it is not UTF-8 text (byte {error.start:,}); save it as UTF-8") from None


def read_json(path: Path) -> dict[str, Any]:
    """A file that holds one JSON object, with no key repeated at any depth."""
    text = read_text(path)
    with parsing(path):
        try:
            payload = json.loads(text, object_pairs_hook=_without_repeats)
        except json.JSONDecodeError as error:
            raise ValueError(f"broken JSON at line {error.lineno}, column {error.colno}: {error.msg}") from None
        if not isinstance(payload, dict):
            raise ValueError(f"expected a JSON object, not a {type(payload).__name__}")
        return payload


def _without_repeats(items: list[tuple[str, object]]) -> dict[str, object]:
    found = dict(items)
    if len(found) < len(items):
        n_uses = Counter(key for key, _ in items)
        commonest, _ = n_uses.most_common(1)[0]
        raise ValueError(f"the key {commonest!r} is repeated")
    return found


def json_bytes(payload: object) -> bytes:
    """JSON as we save it: indented, in UTF-8, with a final line end."""
    text = json.dumps(payload, indent=2, ensure_ascii=False)
    return f"{text}\n".encode()


def check_keys(payload: object, keys: Sequence[str]) -> None:
    """Refuse anything but a mapping that has exactly these keys."""
    expected = " and ".join(keys)
    if not isinstance(payload, Mapping):
        raise ConfigError(f"expected an object with {expected}, not a {type(payload).__name__}")
    problems = [f"{key!r} is missing" for key in keys if key not in payload]
    problems += [f"{key!r:.60} is unknown" for key in payload if key not in keys]
    if problems:
        shown = ", ".join(problems[:_MAX_PROBLEMS_SHOWN])
        raise ConfigError(f"the keys must be exactly {expected}: {shown}")
