"""Writing a tokenizer's files into a folder, which then holds that tokenizer and no other of ours."""

import hashlib
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from workbench.core.saved_form import DETAILS_FILE, MERGES_FILE, SavedForm, merges_checksum
from workbench.files.definitions import read_json
from workbench.files.finding import expanded
from workbench.files.manifest import MANIFEST, Entry, checksum, is_unchanged, read_manifest
from workbench.files.saving import Change, settled, write_files
from workbench.support.messages import warn

Saved = tuple[dict[str, bytes], str]
"""The contents of a tokenizer's two files, and its identity."""

_NO_PART_OF_IDENTITY = ("format_version", "run", "counts", "processor")
_TEXT_EXPORT = ("tokenizer.json", "tokenizer_config.json")
_PROCESSOR_EXPORT = ("processing_workbench.py", "processor_config.json")


def identity_of(saved: SavedForm, settings: object = None) -> str:
    """A digest of the merges, and after a dash one of the `settings`. By default those are all its saved details."""
    if settings is None:
        settings = {key: value for key, value in saved.details.items() if key not in _NO_PART_OF_IDENTITY}
    return f"{_of_merges(merges_checksum(saved.merges), saved.details)}-{_digest(settings)}"


def without_settings(identity: str) -> str:
    """The identity of a file that holds only merges, and so fits the tokenizer under any settings."""
    return identity.partition("-")[0]


def write_tokenizer(
    folder: Path,
    contents: Mapping[str, bytes],
    identity: str,
    *,
    others: Mapping[str, bytes] | None = None,
    saved: Callable[[], Saved] | None = None,
    exports_follow: bool = False,
) -> Path:
    """Write a tokenizer's files, and any `others`, all or none. Returns the path of the first of `contents`.

    Files of another tokenizer would hide this one, or pass for it. If that tokenizer is being saved over, its exports
    go with it, which is news unless new `exports_follow`. Otherwise its files are renamed, so that none is lost, and
    the `saved` form of this one takes the place of that one's.
    """
    folder = expanded(folder)
    entries = read_manifest(settled(folder / MANIFEST))
    if DETAILS_FILE not in entries:
        entries = _unlisted(folder) | entries
    owners = {name: entry.tokenizer for name, entry in entries.items() if entry.tokenizer and name not in contents}
    outdated = [name for name, owner in owners.items() if not _agree(owner, identity)]
    saved_over = entries[DETAILS_FILE].tokenizer if DETAILS_FILE in contents and DETAILS_FILE in entries else None
    dispensable = [name for name in outdated if saved_over and _agree(owners[name], saved_over)]
    identities = dict.fromkeys(contents, identity)
    if saved and DETAILS_FILE in outdated and (folder / DETAILS_FILE).is_file():
        pair, whole_identity = saved()
        contents = {**contents, **pair}
        identities |= dict.fromkeys(pair, whole_identity)
    exports = [name for name in dispensable if is_unchanged(folder / name, entries)]
    path = write_files(folder, {**contents, **(others or {})}, Change(entries, identities, outdated, dispensable))
    if exports and not exports_follow:
        warn(f"{', '.join(exports)} in {folder} went with the tokenizer that was saved over; export this one again")
    return path


def _agree(identity: str, other: str) -> bool:
    return identity.startswith(other) or other.startswith(identity)


def _unlisted(folder: Path) -> dict[str, Entry]:
    """The entries for a saved tokenizer that came without a manifest. Its two files vouch for each other.

    An export beside it is taken to be of it, but nothing shows that it is unedited, so it will be kept.
    """
    paths = {name: settled(folder / name) for name in (MERGES_FILE, DETAILS_FILE)}
    try:
        details = read_json(folder / DETAILS_FILE)
        checksums = {name: checksum(path) for name, path in paths.items()}
        identity = _of_merges(details["bpe_sha256"], details)
    except (OSError, ValueError, LookupError):
        return {}
    if checksums[MERGES_FILE] != details["bpe_sha256"]:
        checksums = dict.fromkeys(checksums, "")
    export = _TEXT_EXPORT if "special_tokens" in details else _PROCESSOR_EXPORT
    if (folder / export[0]).is_file():
        checksums |= dict.fromkeys(export, "")
    return {name: Entry(sha256, identity) for name, sha256 in checksums.items()}


def _of_merges(sha256: str, details: Mapping[str, Any]) -> str:
    return _digest([sha256, details.get("ids")])


def _digest(data: object) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:16]
