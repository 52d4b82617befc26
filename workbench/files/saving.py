"""Replacing several files of a folder as one, and losing none that we did not write.

A save writes its files aside, and then swaps them in by renaming. During the swap, the hidden folder `.earlier` has an
entry for each name that changes:

    the old file               once it has been moved out of the way
    an empty folder            for a name that no file had
    a folder with one note     for a file that is kept; the note is an empty file that has the kept file's new name

Removing `.earlier` ends the save. While it exists, `settled` reads the old files through it, and the next save begins
by moving them back. Other programs may find a file missing after a kill, but never a new file beside an old one.
"""

import filecmp
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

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


def settled(path: Path) -> Path:
    """Return where to read a file from. That is its earlier version, if a save of it was cut short."""
    return _earlier_version(path.parent / _EARLIER / path.name) or path


def file_names(folder: Path) -> list[str]:
    """List the files that `settled` can find in a folder, apart from the manifest."""
    names: set[str] = set()
    for place in (folder, folder / _EARLIER):
        if place.is_dir():
            names.update(path.name for path in place.iterdir())
    return sorted(name for name in names - {MANIFEST} if settled(folder / name).is_file())


def check_writable(folder: Path, names: Sequence[str]) -> None:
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


def write_files(folder: Path, contents: Mapping[str, bytes], *, are_ours: bool = True) -> Path:
    """Write all the files or none, and return the path of the first.

    Files that we only store for the user are not ours, so the manifest does not list them.
    """
    with saving_into(folder, list(contents)) as save:
        save.write(contents)
        save.commit(are_ours=are_ours)
    return save.folder / next(iter(contents))


@contextmanager
def writing_files(folder: Path, names: Sequence[str]) -> Iterator[list[Path]]:
    """Yield a path to write to for each name. If the block ends well, all are put in place, and otherwise none.

    Close the files within the block. Such a save has an `.earlier` folder of its own, which `settled` does not read,
    so that other names may be written into the folder at the same time.
    """
    with saving_into(folder, names, f"{_EARLIER}-{names[0]}") as save:
        yield [save.aside / name for name in names]
        save.commit()


@contextmanager
def saving_into(folder: Path, names: Sequence[str], earlier_name: str = _EARLIER) -> Iterator["Save"]:
    """Begin a save of files of these names, after undoing any that was cut short. Nothing arrives until it commits."""
    folder = expanded(folder)
    check_writable(folder, [*names, MANIFEST])
    folder.mkdir(parents=True, exist_ok=True)
    _warn_of_kept(folder, _undo(folder / earlier_name))
    with _scratch_in(folder) as scratch:
        yield Save(names, folder / earlier_name, scratch)


class Save:
    """New files that lie aside until they are committed to their folder.

    A file that has one of their names already is replaced if it is ours and unedited. Any other is kept, with a
    warning, unless it has the very bytes of the new one: then it stays in place, and stays the user's.
    """

    def __init__(self, names: Sequence[str], earlier: Path, scratch: Path) -> None:
        self.folder = earlier.parent
        self.aside = scratch / "new"
        self.aside.mkdir()
        self._names = list(names)
        self._earlier = earlier
        self._old = scratch / "old"  # the name of `.earlier` just before the swap and just after it

    def write(self, contents: Mapping[str, bytes]) -> None:
        """Write files aside. They may have other names than those that the save began with."""
        for name, content in contents.items():
            (self.aside / name).write_bytes(content)
        self._names += [name for name in contents if name not in self._names]

    def commit(self, *, are_ours: bool = True) -> None:
        """Swap the files in, and only then add them to the manifest, which other saves may be adding to as well."""
        arriving, in_the_way = self._sort_out(read_manifest(self.folder / MANIFEST))
        listed = {name: Entry(checksum(self.aside / name)) for name in arriving}
        kept = kept_names(self.folder, in_the_way)
        if len(arriving) == 1 and not kept:  # one rename is enough, so several processes may save counts side by side
            os.replace(self.aside / arriving[0], self.folder / arriving[0])
        elif arriving:
            self._swap(arriving, [], kept)
        if are_ours:
            with suppress(OSError):  # the files are saved, and at worst a later save keeps them
                self._write_manifest(read_manifest(self.folder / MANIFEST) | listed)
                os.replace(self.aside / MANIFEST, self.folder / MANIFEST)
        _warn_of_kept(self.folder, kept)

    def commit_tokenizer(
        self, identities: Mapping[str, str], ours: Mapping[str, Entry], outdated: Sequence[str], deleted: Sequence[str]
    ) -> None:
        """Swap in the files of a tokenizer together with the manifest, and swap out those of another tokenizer.

        Args:
            identities: For each new file that belongs to the tokenizer, the identity to list it under.
            ours: The folder's files that are ours now.
            outdated: The files that must leave. They are kept, except for those among them that are to be `deleted`.
        """
        leaving = self._present(outdated)
        arriving, in_the_way = self._sort_out(ours, leaving)
        staying = {name: ours[name] for name in self._present(ours) if name not in leaving}
        listed = {name: Entry(checksum(self.aside / name), identities.get(name)) for name in arriving}
        kept = kept_names(self.folder, [*in_the_way, *(name for name in leaving if name not in deleted)])
        self._write_manifest(staying | listed)
        self._swap([MANIFEST, *arriving], leaving, kept)
        _warn_of_kept(self.folder, kept)

    def _sort_out(self, ours: Mapping[str, Entry], leaving: Sequence[str] = ()) -> tuple[list[str], list[str]]:
        """Return the new files that must be put in place, and the users' files that are in their way."""
        names = self._names
        for name in names:
            _flush(self.aside / name)
        check_writable(self.folder, names)
        replaced = [name for name in self._present(names) if name not in leaving]
        theirs = [name for name in replaced if not is_unchanged(self.folder / name, ours)]
        same = [name for name in theirs if _is_same(self.folder / name, self.aside / name)]
        return [name for name in names if name not in same], [name for name in theirs if name not in same]

    def _present(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if os.path.lexists(self.folder / name) and not (self.folder / name).is_dir()]

    def _write_manifest(self, entries: Mapping[str, Entry]) -> None:
        (self.aside / MANIFEST).write_bytes(manifest_bytes(entries))
        _flush(self.aside / MANIFEST)

    def _swap(self, arriving: Sequence[str], leaving: Sequence[str], kept: Mapping[str, str]) -> None:
        """Move the `arriving` files into the folder and the `leaving` ones out of it, or leave it as it was."""
        names = list(dict.fromkeys([*arriving, *leaving]))
        present = self._present(names)
        self._old.mkdir()
        for name in names:
            if name in kept or name not in present:
                (self._old / name).mkdir()
            if name in kept:
                (self._old / name / kept[name]).touch()
        os.replace(self._old, self._earlier)
        try:
            for name in present:
                os.replace(self.folder / name, self.folder / kept[name] if name in kept else self._earlier / name)
            for name in arriving:
                os.replace(self.aside / name, self.folder / name)
            os.replace(self._earlier, self._old)
        except BaseException:
            _undo(self._earlier, is_at_once=True)
            raise


def _earlier_version(entry: Path) -> Path | None:
    """Return where the old file is that an entry of `.earlier` stands for, or None if it has not been moved.

    For a name that no file had, the path leads nowhere.
    """
    if not entry.is_dir():
        return entry if os.path.lexists(entry) else None
    for note in entry.iterdir():
        renamed = entry.parents[1] / note.name
        return renamed if os.path.lexists(renamed) else None
    return entry / entry.name


def _undo(earlier: Path, *, is_at_once: bool = False) -> dict[str, str]:
    """Undo a swap that was cut short. The undoing may be cut short too.

    Unless it follows at once, the user may have put files in the way since. Those are kept, and their names returned.
    """
    if not earlier.is_dir():
        return {}
    folder = earlier.parent
    entries = sorted(earlier.iterdir())
    notes = [note for entry in entries if entry.is_dir() for note in entry.iterdir()]
    if not all(kept_ending(note.name) for note in notes):
        raise FileExistsError(f"saving needs the name {earlier}, and that folder is not ours; rename it")
    versions = {entry.name: version for entry in entries if (version := _earlier_version(entry))}
    in_the_way = [name for name in versions if os.path.lexists(folder / name)]
    in_the_way.sort(key=lambda name: name == MANIFEST)  # it vouches for the others, so it arrives first and goes last
    arrived = read_manifest(folder / MANIFEST)
    doubtful = [] if is_at_once else [name for name in in_the_way if name != MANIFEST]
    kept = kept_names(folder, [name for name in doubtful if not is_unchanged(folder / name, arrived)])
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


@contextmanager
def _scratch_in(folder: Path) -> Iterator[Path]:
    """Yield a temporary folder. One from `tempfile` is its owner's alone, and on Windows files made in it stay so."""
    scratch = folder / f".saving-{secrets.token_hex(6)}"
    scratch.mkdir()
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _flush(path: Path) -> None:
    """Wait until the file's bytes are on the disk."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def _is_same(present: Path, new: Path) -> bool:
    return os.access(present, os.R_OK) and filecmp.cmp(present, new, shallow=False)


def _warn_of_kept(folder: Path, kept: Mapping[str, str]) -> None:
    """Tell the user the new name of each file that was kept."""
    if kept:
        moves = ", ".join(f"{name} as {new_name}" for name, new_name in kept.items())
        place = folder if folder.name else folder.absolute()
        warn(
            f"{place} had files in the way that may be yours, or that hold another tokenizer, so they are kept: {moves}"
        )
