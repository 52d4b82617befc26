"""`bpe.json`, which holds merges and nothing else, and `workbench.json`, which holds the rest."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from workbench.files.definitions import json_bytes, parsing, read_json
from workbench.support.checks import as_plain, whole_number
from workbench.support.limits import MAX_COUNT, MAX_FILE_BYTES, MAX_VOCAB_SIZE
from workbench.support.messages import ConfigError

FORMAT_VERSION = 6
"""We write this format, and upgrade the older ones as they are opened."""

MERGES_FILE = "bpe.json"
DETAILS_FILE = "workbench.json"


class SavedForm(NamedTuple):
    """The contents of the two files, as plain data."""

    merges: dict[str, Any]
    details: dict[str, Any]


def checked_merges(key: str, rules: object, first_id: int, lookahead: int | None = None) -> list[tuple[int, ...]]:
    """Check and return the rules under one key of `bpe.json`. Given a lookahead, each has an offset too."""
    rules = as_plain(rules)
    if not isinstance(rules, list | tuple):
        raise ConfigError(f"{key} must be a list, not {rules!r:.60}")
    if first_id + len(rules) > MAX_VOCAB_SIZE:
        raise ConfigError(f"{key} makes {first_id + len(rules):,} tokens; the limit is {MAX_VOCAB_SIZE:,}")
    if lookahead is None and _are_sound_pairs(rules, first_id):
        return list(map(tuple, rules))
    ranks: dict[tuple[int, ...], int] = {}
    for rank, given in enumerate(rules):
        rule = _checked_rule(f"{key}[{rank}]", given, first_id + rank, lookahead)
        if rule in ranks:
            raise ConfigError(f"{key}[{rank}] repeats {key}[{ranks[rule]}]")
        ranks[rule] = rank
    return list(ranks)


def _are_sound_pairs(rules: Sequence[Any], first_id: int) -> bool:
    """Check all rules at once. If that fails, the caller checks each on its own for the sake of the message."""
    if set(map(type, rules)) != {list} or set(map(len, rules)) != {2}:
        return False
    ids = list(chain.from_iterable(rules))
    if set(map(type, ids)) != {int} or min(ids) < 0 or max(ids) > MAX_VOCAB_SIZE:
        return False
    lefts, rights = np.array(ids).reshape(-1, 2).T
    are_made = (np.maximum(lefts, rights) < first_id + np.arange(len(rules))).all()
    keys = np.sort(lefts << 32 | rights)
    return bool(are_made and (keys[1:] > keys[:-1]).all())


def _checked_rule(place: str, given: object, n_made: int, lookahead: int | None) -> tuple[int, ...]:
    width = 2 if lookahead is None else 3
    given = as_plain(given)
    if not isinstance(given, list | tuple) or len(given) != width:
        raise ConfigError(f"{place} must be a list of {width} whole numbers, not {given!r:.60}")
    rule = tuple(whole_number(f"{place}[{at}]", entry, 0, 2**62, ConfigError) for at, entry in enumerate(given))
    for at, id in enumerate(rule[:2]):
        if id >= n_made:
            raise ConfigError(f"{place}[{at}] is {id:,}, a token that has not been made yet")
    if lookahead is not None and not 1 <= rule[2] < lookahead:
        raise ConfigError(f"{place}[2]: offset {rule[2]:,} must be from 1 to below {lookahead=}")
    return rule


def saved_counts(details: Mapping[str, Any], n_rules: int) -> list[int]:
    if len(details["counts"]) != n_rules:
        raise ConfigError(f"there are {len(details['counts']):,} counts for {n_rules:,} merges")
    return [whole_number("a count", count, 0, MAX_COUNT) for count in details["counts"]]


def _merges_file(merges: Mapping[str, Any]) -> bytes:
    """Return `bpe.json` with its keys sorted. Python indents slowly, so one long list of pairs is laid out here."""
    rules = merges.get("merges")
    if len(merges) > 1 or not isinstance(rules, list) or not _are_sound_pairs(rules, MAX_VOCAB_SIZE):
        return json_bytes(dict(sorted(merges.items())))
    rows = b",\n".join([b"    [\n      %d,\n      %d\n    ]"] * len(rules)) % tuple(chain.from_iterable(rules))
    return b'{\n  "merges": [\n%b\n  ]\n}\n' % rows


def merges_checksum(merges: Mapping[str, Any]) -> str:
    """Return the checksum of `bpe.json` as we write it, so that other line ends or indents do no harm."""
    return hashlib.sha256(_merges_file(merges)).hexdigest()


def lay_out(saved: SavedForm) -> tuple[dict[str, bytes], SavedForm]:
    """Return the contents of the two files, and the saved form with the checksum that pairs them."""
    merges_file = _merges_file(saved.merges)
    details = {"format_version": FORMAT_VERSION, "bpe_sha256": hashlib.sha256(merges_file).hexdigest(), **saved.details}
    lines = ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in details.items())
    contents = {MERGES_FILE: merges_file, DETAILS_FILE: f"{{\n{lines}\n}}\n".encode()}
    for name, content in contents.items():
        if len(content) > MAX_FILE_BYTES:
            raise ConfigError(f"{name} would have {len(content):,} bytes; the limit is {MAX_FILE_BYTES:,}")
    return contents, SavedForm(saved.merges, details)


def read_details(folder: Path) -> dict[str, Any]:
    details = read_json(folder / DETAILS_FILE)
    with parsing(folder / DETAILS_FILE):
        version = whole_number("format_version", details["format_version"], 1, 2**62)
        if version > FORMAT_VERSION:
            raise ConfigError(
                f"format_version {version} is newer than this release reads ({FORMAT_VERSION}); update the workbench"
            )
    return details


def check_pairing(folder: Path, saved: SavedForm) -> None:
    with parsing(folder / MERGES_FILE):
        checksum = merges_checksum(saved.merges)
    if checksum != saved.details.get("bpe_sha256"):
        raise ConfigError(
            f"{folder / MERGES_FILE} does not match the checksum in {DETAILS_FILE}: "
            "it was edited, or the two come from different saves"
        )
