"""Replacing several files of a folder as one, and losing none that we did not write.

New files are written aside. The files that they replace are then moved into `.earlier` until all are in place, and
readers prefer that folder while it exists. An empty folder there stands for a file that did not exist. A file that is
not ours is renamed instead, and its folder there holds an empty file of the new name. Other programs may find a file
missing after a kill, but never a new file beside an old one. The folder's manifest says which files are ours.
"""

import filecmp
import os
import secrets
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from workbench.files.finding import expanded
from workbench.files.manifest import (
    MANIFEST,
    Entry,
    checksum,
    is_unchanged,
    kept_ending,
    kept_names,
    manifest_bytes,
    read_manifest,
)
from workbench.support.messages import warn

_EARLIER = ".earlier"


class Change(NamedTuple):
    """What the writing of a tokenizer does to a folder, beyond replacing files."""

    entries: Mapping[str, Entry]  # the folder's files that are ours
    tokenizers: Mapping[str, str]  # the identity of the tokenizer that each new file is of
    outdated: Collection[str]  # the files of another tokenizer, which must make way
    dispensable: Collection[str]  # those of them that may be deleted, unless they were edited


def settled(path: Path) -> Path:
    """Where to read a file from: its earlier version, if a save of it was cut short."""
    return _earlier_version(path.parent / _EARLIER / path.name) or path


def file_names(folder: Path) -> list[str]:
    """The files that `settled` can find in a folder, apart from the manifest."""
    names: set[str] = set()
    for place in (folder, folder / _EARLIER):
        if place.is_dir():
            names.update(path.name for path in place.iterdir())
    return sorted(name for name in names - {MANIFEST} if settled(folder / name).is_file())


def check_writable(folder: Path, names: Sequence[str] = ()) -> None:
    """Raise, before any work is done, if files of these names could not be saved there."""
    folder = expanded(folder).absolute()
    existing = next(place for place in (folder, *folder.parents) if os.path.lexists(place))
    if not existing.is_dir():
        raise NotADirectoryError(f"cannot write to {folder}: {existing} is no folder; choose another place")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise PermissionError(f"cannot write to {folder}: you may not write in {existing}; choose another place")
    for path in (folder / name for name in names):
        if path.is_dir():
            raise IsADirectoryError(f"cannot write the file {path}: a folder has that name; choose another place")
        if path.exists() and not path.is_file():
            raise OSError(f"cannot write the file {path}: a device or a pipe has that name; choose another place")


def write_files(
    folder: Path, contents: Mapping[str, bytes], change: Change | None = None, *, are_ours: bool = True
) -> Path:
    """Write all the files or none, as `writing_files` does, and return the path of the first.

    Files that we only store for the user are not ours, so the manifest does not list them.
    """
    folder = expanded(folder)
    names = list(contents)
    with _replacing(folder / _EARLIER, names, change, are_ours=are_ours) as paths:
        for path, content in zip(paths, contents.values(), strict=True):
            path.write_bytes(content)
    return folder / names[0]


@contextmanager
def writing_files(folder: Path, names: Sequence[str]) -> Iterator[list[Path]]:
    """Yield a path to write to for each name. If the block ends well, all are put in place, and otherwise none.

    Close the files within the block. One that lies there already is replaced if it is ours and unedited, and otherwise
    renamed, with a warning.

    Other names may be written into the folder at the same time, and `settled` knows nothing of these.
    """
    with _replacing(expanded(folder) / f"{_EARLIER}-{names[0]}", names, None, are_ours=True) as paths:
        yield paths


@contextmanager
def _replacing(earlier: Path, names: Sequence[str], change: Change | None, *, are_ours: bool) -> Iterator[list[Path]]:
    """A tokenizer's manifest is swapped with its files. Other files are listed afterwards, as they may have company."""
    folder = earlier.parent
    check_writable(folder, [*names, MANIFEST])
    folder.mkdir(parents=True, exist_ok=True)
    with _scratch_in(folder) as scratch:
        new = scratch / "new"
        new.mkdir()
        _warn_of_kept(folder, _restore(earlier))
        yield [new / name for name in names]
        for name in names:
            _flush(new / name)
        check_writable(folder, names)
        whole_change = change or Change(read_manifest(folder / MANIFEST), {}, (), ())
        written, leaving, kept = _plan(folder, new, names, whole_change)
        listed = {name: Entry(checksum(new / name), whole_change.tokenizers.get(name)) for name in written}
        if change:
            staying = {name: change.entries[name] for name in _present(folder, change.entries) if name not in leaving}
            _write_manifest(new, staying | listed)
            _swap([MANIFEST, *written], leaving, kept, new, earlier)
        else:
            _swap(written, [], kept, new, earlier)
            if are_ours:
                with suppress(OSError):  # the files are saved, and the worst that can follow is that they are kept
                    os.replace(_write_manifest(new, read_manifest(folder / MANIFEST) | listed), folder / MANIFEST)
    _warn_of_kept(folder, kept)


def _plan(folder: Path, new: Path, names: Sequence[str], change: Change) -> tuple[list[str], list[str], dict[str, str]]:
    """The files to put in place, those that make way, and the new name of each that must not be lost."""
    leaving = _present(folder, change.outdated)
    deleted = [name for name in leaving if name in change.dispensable and is_unchanged(folder / name, change.entries)]
    replaced = [name for name in _present(folder, names) if name not in leaving]
    foreign = [name for name in replaced if not is_unchanged(folder / name, change.entries)]
    written = [name for name in names if name not in foreign or not _is_same(folder / name, new / name)]
    in_the_way = [name for name in foreign if name in written]
    spared = [name for name in leaving if name not in deleted]
    return written, leaving, kept_names(folder, in_the_way + spared)


def _present(folder: Path, names: Collection[str]) -> list[str]:
    return [name for name in names if os.path.lexists(folder / name) and not (folder / name).is_dir()]


def _write_manifest(folder: Path, entries: Mapping[str, Entry]) -> Path:
    path = folder / MANIFEST
    path.write_bytes(manifest_bytes(entries))
    _flush(path)
    return path


@contextmanager
def _scratch_in(folder: Path) -> Iterator[Path]:
    """Not `tempfile`'s, which is its owner's alone: on Windows, files that are made in one stay so."""
    scratch = folder / f".saving-{secrets.token_hex(6)}"
    scratch.mkdir()
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _flush(path: Path) -> None:
    """Returns once the bytes are on the disk."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def _is_same(present: Path, new: Path) -> bool:
    """A user's file that has the bytes that we would write stays in place, and stays theirs."""
    return os.access(present, os.R_OK) and filecmp.cmp(present, new, shallow=False)


def _swap(arriving: list[str], leaving: list[str], kept: Mapping[str, str], new: Path, earlier: Path) -> None:
    """Move the `arriving` files from `new` into the folder and the `leaving` ones out, or leave it as it was."""
    folder = earlier.parent
    names = list(dict.fromkeys([*arriving, *leaving]))
    if len(names) <= 1 and not kept:  # one rename is enough, so several processes may save counts into one folder
        for name in names:
            os.replace(new / name, folder / name)
        return
    present = [name for name in names if os.path.lexists(folder / name)]
    old = new.with_name("old")
    old.mkdir()
    for name in names:
        if name in kept or name not in present:
            (old / name).mkdir()
        if name in kept:
            (old / name / kept[name]).touch()
    os.replace(old, earlier)
    try:
        for name in present:
            os.replace(folder / name, folder / kept[name] if name in kept else earlier / name)
        for name in arriving:
            os.replace(new / name, folder / name)
        os.replace(earlier, old)
    except BaseException:
        _restore(earlier, is_fresh=True)
        raise


def _earlier_version(entry: Path) -> Path | None:
    """What an entry of `.earlier` stands for: a path at which nothing may be. None if the file has not been moved."""
    if not entry.is_dir():
        return entry if os.path.lexists(entry) else None
    for note in entry.iterdir():
        renamed = entry.parents[1] / note.name
        return renamed if os.path.lexists(renamed) else None
    return entry / entry.name


def _restore(earlier: Path, *, is_fresh: bool = False) -> dict[str, str]:
    """Undo a save that was cut short. This may be cut short too. Returns the new names of files put there since."""
    if not earlier.is_dir():
        return {}
    folder = earlier.parent
    entries = sorted(earlier.iterdir())
    notes = [note for entry in entries if entry.is_dir() for note in entry.iterdir()]
    if not all(kept_ending(note.name) for note in notes):
        raise FileExistsError(f"saving needs the name {earlier}, and that folder is not ours; rename it")
    versions = {entry.name: version for entry in entries if (version := _earlier_version(entry))}
    in_the_way = [name for name in versions if os.path.lexists(folder / name)]
    listed = read_manifest(folder / MANIFEST)  # which is the first to arrive, and here the last to go
    in_the_way.sort(key=lambda name: name == MANIFEST)
    doubtful = [] if is_fresh else [name for name in in_the_way if name != MANIFEST]
    kept = kept_names(folder, [name for name in doubtful if not is_unchanged(folder / name, listed)])
    for name in in_the_way:
        if name in kept:
            os.replace(folder / name, folder / kept[name])
        else:
            (folder / name).unlink()
    for name, version in versions.items():
        if os.path.lexists(version):
            os.replace(version, folder / name)
    with _scratch_in(folder) as scratch:
        os.replace(earlier, scratch / "undone")
    return kept


def _warn_of_kept(folder: Path, kept: Mapping[str, str]) -> None:
    """`kept` gives the new name for each old one."""
    if kept:
        moves = ", ".join(f"{name} as {new_name}" for name, new_name in kept.items())
        place = folder if folder.name else folder.absolute()
        warn(
            f"{place} had files in the way that may be yours, or that hold another tokenizer, so they are kept: {moves}"
        )
