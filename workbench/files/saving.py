"""Replacing several files of a folder as one.

New files are written aside. The files that they replace are then kept in `.earlier` until all are
in place, and readers prefer that folder while it exists. An empty folder there stands for a file that
did not exist. Other programs may find a file missing after a kill, but never a new file beside an old one.
"""

import os
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

_EARLIER = ".earlier"


def settled(path: Path) -> Path:
    """Where to read a file from: its earlier version, if a save of it was cut short."""
    earlier = path.parent / _EARLIER / path.name
    if earlier.is_dir():
        return earlier / path.name  # nothing is there
    return earlier if earlier.exists() else path


def file_names(folder: Path) -> list[str]:
    """The files that `settled` can find in a folder."""
    places = [place for place in (folder, folder / _EARLIER) if place.is_dir()]
    return sorted({path.name for place in places for path in place.iterdir() if settled(folder / path.name).is_file()})


def write_files(folder: Path, contents: Mapping[str, bytes]) -> Path:
    """Write all the files or none, and return the path of the first."""
    folder = folder.expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".saving-", dir=folder) as scratch:
        new, names = Path(scratch, "new"), list(contents)
        new.mkdir()
        _restore(folder, Path(scratch))
        for name, content in contents.items():
            _write(new / name, content)
        if len(names) == 1:  # one rename is enough, so several processes may save counts into one folder
            os.replace(new / names[0], folder / names[0])
        else:
            _swap(names, new, folder)
    return folder / names[0]


def _swap(names: list[str], new: Path, folder: Path) -> None:
    old = new.with_name("old")
    old.mkdir()
    for name in names:
        if (folder / name).exists():
            _write(old / name, (folder / name).read_bytes())
        else:
            (old / name).mkdir()
    os.replace(old, folder / _EARLIER)
    try:
        for name in names[1:]:
            (folder / name).unlink(missing_ok=True)
        for name in names:
            os.replace(new / name, folder / name)
        os.replace(folder / _EARLIER, old)
    except BaseException:
        _restore(folder, new.parent)
        raise


def _write(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _restore(folder: Path, scratch: Path) -> None:
    """Undo a save that was cut short. This may be cut short too."""
    if not (folder / _EARLIER).is_dir():
        return
    kept = sorted((folder / _EARLIER).iterdir())
    for path in kept:
        (folder / path.name).unlink(missing_ok=True)
    for path in filter(Path.is_file, kept):
        _write(scratch / "restored", path.read_bytes())
        os.replace(scratch / "restored", folder / path.name)
    os.replace(folder / _EARLIER, scratch / "undone")
    shutil.rmtree(scratch / "undone")
