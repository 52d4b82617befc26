"""Writing a tokenizer's files into a folder, which then holds that tokenizer and no other of ours.

The folder's manifest lists each such file under its tokenizer's *identity*: a digest of the merges, a dash, and a
digest of the settings. A file that holds only merges is listed under the first half, so it fits any settings.
"""

import hashlib
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from workbench.core.saved_form import DETAILS_FILE, MERGES_FILE, SavedForm, merges_checksum
from workbench.files.definitions import read_json
from workbench.files.manifest import MANIFEST, Entry, checksum, is_unchanged, read_manifest
from workbench.files.saving import saving_into
from workbench.support.messages import warn

Saved = tuple[dict[str, bytes], str]
"""The contents of a tokenizer's two files, and its identity."""

_NO_PART_OF_IDENTITY = ("format_version", "bpe_sha256", "run", "counts", "processor")
_TEXT_EXPORT = ("tokenizer.json", "tokenizer_config.json")
_PROCESSOR_EXPORT = ("processing_workbench.py", "processor_config.json")


def identity_of(saved: SavedForm, settings: object = None) -> str:
    """Return a tokenizer's identity. Unless `settings` are given, they are all its details that decide an id."""
    if settings is None:
        settings = {key: value for key, value in saved.details.items() if key not in _NO_PART_OF_IDENTITY}
    sha256 = saved.details.get("bpe_sha256") or merges_checksum(saved.merges)
    return f"{_merges_identity(sha256, saved.details)}-{_digest(settings)}"


def without_settings(identity: str) -> str:
    """Return the identity under which to list a file that holds only merges."""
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
    """Write a tokenizer's files, all or none, and return the path of the first.

    Files of another tokenizer would hide this one, or pass for it, so they leave. If that tokenizer is being saved
    over, its unedited exports are deleted with it. All its other files are kept, so that no tokenizer is lost.

    Args:
        others: Files to write along with them that belong to no tokenizer, such as a report.
        saved: For an export, a call that gives this tokenizer's two files, to take the place of another tokenizer's.
        exports_follow: Whether new exports are about to be written, so that deleting the old ones is no news.
    """
    files = {**contents, **(others or {})}
    identities = dict.fromkeys(contents, identity)
    with saving_into(folder, list(files)) as save:
        folder = save.folder
        ours = read_manifest(folder / MANIFEST)
        if DETAILS_FILE not in ours:
            ours = _unlisted_tokenizer(folder) | ours
        outdated = [name for name, entry in ours.items() if name not in contents and _differs(entry, identity)]
        saved_over = ours[DETAILS_FILE].tokenizer if DETAILS_FILE in contents and DETAILS_FILE in ours else None
        its_files = [name for name in outdated if saved_over and not _differs(ours[name], saved_over)]
        deleted = [name for name in its_files if is_unchanged(folder / name, ours)]
        save.write(files)
        if saved and DETAILS_FILE in outdated and (folder / DETAILS_FILE).is_file():
            pair, whole_identity = saved()
            save.write(pair)
            identities |= dict.fromkeys(pair, whole_identity)
        save.commit_tokenizer(identities, ours, outdated, deleted)
    if deleted and not exports_follow:
        warn(f"{', '.join(deleted)} in {folder} went with the tokenizer that was saved over; export this one again")
    return folder / next(iter(contents))


def _differs(entry: Entry, identity: str) -> bool:
    """Tell whether the file belongs to a tokenizer, and to another one than this."""
    owner = entry.tokenizer or ""
    return not (owner.startswith(identity) or identity.startswith(owner))


def _unlisted_tokenizer(folder: Path) -> dict[str, Entry]:
    """Return entries for a saved tokenizer that came without a manifest. Its two files vouch for each other.

    An export beside it is taken to belong to it. Nothing shows that the export is unedited, so it will be kept.
    """
    try:
        details = read_json(folder / DETAILS_FILE)
        checksums = {name: checksum(folder / name) for name in (MERGES_FILE, DETAILS_FILE)}
        identity = _merges_identity(details["bpe_sha256"], details)
    except (OSError, ValueError, LookupError):
        return {}
    if checksums[MERGES_FILE] != details["bpe_sha256"]:
        checksums = dict.fromkeys(checksums, "")
    export = _TEXT_EXPORT if "special_tokens" in details else _PROCESSOR_EXPORT
    if (folder / export[0]).is_file():
        checksums |= dict.fromkeys(export, "")
    return {name: Entry(sha256, identity) for name, sha256 in checksums.items()}


def _merges_identity(sha256: str, details: Mapping[str, Any]) -> str:
    return _digest([sha256, details.get("ids"), *details.get("retired", ())])


def _digest(data: object) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:16]
