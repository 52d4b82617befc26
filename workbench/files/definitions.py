"""Reading and writing the small text and JSON files that define a tokenizer, with errors that name the file."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from workbench.files.opening import refuse_lfs_pointer
from workbench.files.saving import settled
from workbench.support.limits import MAX_FILE_BYTES
from workbench.support.messages import ConfigError, parts_of

_MAX_PROBLEMS_SHOWN = 4


@contextmanager
def parsing(path: Path) -> Iterator[None]:
    """Turn whatever a malformed file makes go wrong into a `ConfigError` that names the file.

    An error whose first part is a `Path` names its file already. So where these blocks nest, the innermost one counts.
    """
    try:
        yield
    except KeyError as error:
        raise ConfigError(path, f": {error} is missing") from error
    except RecursionError:
        raise ConfigError(path, " is nested too deeply") from None
    except (TypeError, AttributeError, IndexError, OverflowError) as error:
        raise ConfigError(path, f": an entry has the wrong form ({error})") from error
    except ValueError as error:
        parts = parts_of(error)
        place = () if isinstance(parts[0], Path) else (path, ": ")
        raise ConfigError(*place, *parts) from error


def _checked_source(path: Path) -> Path:
    """Return where to read a file from, once it is known to be neither too large nor a stand-in for its data."""
    source = settled(path)
    size = source.stat().st_size
    if size > MAX_FILE_BYTES:
        raise ConfigError(path, f" has {size:,} bytes; a tokenizer's file is limited to {MAX_FILE_BYTES:,}")
    with parsing(path):
        refuse_lfs_pointer(source)
    return source


def read_bytes(path: Path) -> bytes:
    """Read a tokenizer's binary file."""
    return _checked_source(path).read_bytes()


def read_text(path: Path) -> str:
    """Read a tokenizer's text file, which is UTF-8 by definition."""
    try:
        return _checked_source(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ConfigError(path, f": it is not UTF-8 text (byte {error.start:,}); save it as UTF-8") from None


def read_json(path: Path) -> dict[str, Any]:
    """Read a file that holds one JSON object, with no key repeated at any depth."""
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
    """Return JSON as we save it: indented, in UTF-8, with a final line end."""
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
