"""`bpe.json`, which holds merges and nothing else, and `workbench.json`, which holds the rest."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from workbench.files.opening import refuse_lfs_pointer
from workbench.files.saving import settled, write_files
from workbench.support.checks import MAX_COUNT, MAX_FILE_BYTES, MAX_VOCAB_SIZE, ConfigError, whole_number

FORMAT_VERSION = 1
MERGES_FILE, DETAILS_FILE = "bpe.json", "workbench.json"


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
        named = str(error).startswith(str(path.parent / "_")[:-1] or path.name)
        raise ConfigError(str(error) if named else f"{path}: {error}") from error


def read_text(path: Path) -> str:
    """A tokenizer's file. These are UTF-8 by definition."""
    source = settled(path)
    if (size := source.stat().st_size) > MAX_FILE_BYTES:
        raise ConfigError(f"{path} has {size:,} bytes; a tokenizer's file is limited to {MAX_FILE_BYTES:,}")
    with parsing(path):
        refuse_lfs_pointer(source)
        try:
            return source.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError as error:
            raise ValueError(f"it is not UTF-8 text (byte {error.start:,}); save it as UTF-8") from None


def _without_repeats(items: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(items)) < len(items):
        raise ValueError(f"the key {Counter(key for key, _ in items).most_common(1)[0][0]!r} is repeated")
    return found


def read_json(path: Path) -> dict[str, Any]:
    text = read_text(path)
    with parsing(path):
        try:
            payload = json.loads(text, object_pairs_hook=_without_repeats)
        except json.JSONDecodeError as error:
            raise ValueError(f"broken JSON at line {error.lineno}, column {error.colno}: {error.msg}") from None
        if not isinstance(payload, dict):
            raise ValueError(f"expected a JSON object, not a {type(payload).__name__}")
        return payload


def json_bytes(payload: Any) -> bytes:
    return (json.dumps(payload, indent=2, ensure_ascii=False) + "\n").encode()


def check_keys(payload: Any, keys: Sequence[str]) -> None:
    if not isinstance(payload, Mapping):
        raise ConfigError(f"expected an object with {' and '.join(keys)}, not a {type(payload).__name__}")
    problems = [f"{key!r} is missing" for key in keys if key not in payload]
    problems += [f"{key!r:.60} is unknown" for key in payload if key not in keys]
    if problems:
        raise ConfigError(f"the keys must be exactly {' and '.join(keys)}: {', '.join(problems[:4])}")


def checked_merges(key: str, rules: Any, first_id: int, lookahead: int | None = None) -> list[tuple[int, ...]]:
    """The rules under one key of `bpe.json`. Given a lookahead, each has an offset too."""
    width = 2 if lookahead is None else 3
    rules = rules.tolist() if hasattr(rules, "tolist") else rules
    if not isinstance(rules, list | tuple):
        raise ConfigError(f"{key} must be a list, not {rules!r:.60}")
    if first_id + len(rules) > MAX_VOCAB_SIZE:
        raise ConfigError(f"{key} makes {first_id + len(rules):,} tokens; the limit is {MAX_VOCAB_SIZE:,}")
    ranks: dict[tuple[int, ...], int] = {}
    for rank, given in enumerate(rules):
        rule = given.tolist() if hasattr(given, "tolist") else given
        if not isinstance(rule, list | tuple) or len(rule) != width:
            raise ConfigError(f"{key}[{rank}] must be a list of {width} whole numbers, not {rule!r:.60}")
        checked = tuple(whole_number(f"{key}[{rank}][{at}]", x, 0, 2**62, ConfigError) for at, x in enumerate(rule))
        for at, id in enumerate(checked[:2]):
            if id >= first_id + rank:
                raise ConfigError(f"{key}[{rank}][{at}] is {id:,}, a token that has not been made yet")
        if lookahead is not None and not 1 <= checked[2] < lookahead:
            raise ConfigError(f"{key}[{rank}][2]: offset {checked[2]:,} must be from 1 to below {lookahead=}")
        if ranks.setdefault(checked, rank) != rank:
            raise ConfigError(f"{key}[{rank}] repeats {key}[{ranks[checked]}]")
    return list(ranks)


def saved_counts(details: Mapping[str, Any], n_rules: int) -> list[int]:
    if len(details["counts"]) != n_rules:
        raise ConfigError(f"there are {len(details['counts']):,} counts for {n_rules:,} merges")
    return [whole_number("a count", count, 0, MAX_COUNT) for count in details["counts"]]


def _checksum(merges: Mapping[str, Any]) -> str:
    """Of the file as we write it, so that other line ends or indents do no harm."""
    return hashlib.sha256(json_bytes(dict(sorted(merges.items())))).hexdigest()


def save_artifact(folder: Path, merges: dict[str, Any], details: dict[str, Any]) -> Path:
    details = {"format_version": FORMAT_VERSION, "bpe_sha256": _checksum(merges), **details}
    lines = ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in details.items())
    contents = {MERGES_FILE: json_bytes(merges), DETAILS_FILE: f"{{\n{lines}\n}}\n".encode()}
    for name, content in contents.items():
        if len(content) > MAX_FILE_BYTES:
            raise ConfigError(f"{name} would have {len(content):,} bytes; the limit is {MAX_FILE_BYTES:,}")
    return write_files(folder, contents)


def read_details(folder: Path) -> dict[str, Any]:
    details = read_json(folder / DETAILS_FILE)
    with parsing(folder / DETAILS_FILE):
        if whole_number("format_version", details["format_version"], 1, 2**62) > FORMAT_VERSION:
            raise ConfigError(
                f"format_version {details['format_version']} is newer than this release reads "
                f"({FORMAT_VERSION}); update the workbench"
            )
    return details


def check_pairing(folder: Path, merges: Mapping[str, Any], details: Mapping[str, Any]) -> None:
    with parsing(folder / MERGES_FILE):
        checksum = _checksum(merges)
    if checksum != details.get("bpe_sha256"):
        raise ConfigError(
            f"{folder / MERGES_FILE} does not match the checksum in {DETAILS_FILE}: "
            "it was edited, or the two come from different saves"
        )
