"""Finding the files that a user means by paths, folders and globs, and naming them."""

import glob
import os
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from pathlib import Path

Location = str | os.PathLike[str]
PathTest = Callable[[Path], bool]

COMPRESSIONS = {".gz": "gzip", ".gzip": "gzip", ".zst": "zstd", ".zstd": "zstd", ".bz2": "bz2", ".xz": "xz"}
_HIDDEN_PREFIXES = (".", "__pycache__", "__MACOSX")
_MAX_FILES_NAMED = 5


def expanded(location: Location) -> Path:
    """Return a path with `~` as the home folder. As in a shell, `~draft` is an ordinary name unless it is a user's."""
    return Path(os.path.expanduser(location))


def compression_of(path: Path) -> str | None:
    """Name the compression that a file's suffix states, if it states one."""
    return COMPRESSIONS.get(path.suffix.lower())


def is_hidden(path: Path) -> bool:
    """Tell whether a file or folder is one that tools leave behind, and that users do not see."""
    return path.name.startswith(_HIDDEN_PREFIXES)


def kind_of(path: Path) -> str:
    """Return the suffix in lower case, ignoring that of its compression."""
    name = path.stem if compression_of(path) else path.name
    return Path(name).suffix.lower()


def natural_order(name: object) -> list[str | int]:
    """Return a sort key that puts demo_2 before demo_10."""
    parts = re.split(r"([0-9]+)", str(name))  # Text and digits take turns, and text comes first.
    return [int(part) if at % 2 else part for at, part in enumerate(parts)]


def find_files(
    locations: Iterable[Location], wanted: PathTest, is_unit: PathTest = lambda folder: False
) -> tuple[list[Path], list[Path]]:
    """Return what to read and what was passed over among some files, folders and globs.

    A file that is named is always read. One that is found is read if it is `wanted` and not hidden.
    A folder that `is_unit` is returned whole. Each file is taken once, however many names or links lead to it.
    """
    found = []
    skipped = []
    taken = set()

    def visit(path: Path, *, is_named: bool = False) -> None:
        real_path = os.path.realpath(path)  # Unlike `resolve`, this bears a link to itself.
        if real_path in taken:
            return
        is_folder = path.is_dir()
        is_of_interest = not is_hidden(path) and (is_folder or (path.is_file() and wanted(path)))
        if not is_named and not is_of_interest:
            skipped.append(path)
            return
        taken.add(real_path)
        if is_folder and not is_unit(path):
            for child in sorted(path.iterdir(), key=natural_order):
                visit(child)
        else:
            found.append(path)

    for location in locations:
        name = os.path.expanduser(location)
        if not name:
            raise ValueError("the path is empty; give a file, a folder or a glob")
        if os.path.exists(name):
            visit(Path(name), is_named=True)
        elif os.path.islink(name):
            raise FileNotFoundError(f"{name} is a link to {os.readlink(name)}, which leads to no file or folder")
        else:
            for match in _matches(name):
                visit(match)
    return found, skipped


def _matches(pattern: str) -> list[Path]:
    """Expand a glob. A folder may really be called `runs[2]`, so brackets are literal unless that finds nothing."""
    matches = glob.glob(pattern.replace("[", "[[]"), recursive=True) or glob.glob(pattern, recursive=True)
    if not matches:
        raise FileNotFoundError(f"no file or folder matches {pattern!r:.200} (looked from {Path.cwd()})")
    return [Path(match) for match in sorted(matches, key=natural_order)]


def n_bytes(paths: Iterable[Path]) -> int:
    """Add up the sizes of the files among some paths."""
    return sum(path.stat().st_size for path in paths if path.is_file())


def describe_files(paths: Sequence[Path]) -> str:
    """Count some files for a message, and name the first few."""
    names = ", ".join(path.name for path in paths[:_MAX_FILES_NAMED]) + (", …" if paths[_MAX_FILES_NAMED:] else "")
    return f"{len(paths):,} {'file' if len(paths) == 1 else 'files'} ({names})"


def short_names(paths: list[Path]) -> list[str]:
    """Name each path from the folder that all of them share."""
    whole_paths = list(map(whole_path, paths))
    shared = os.path.commonpath([path.parent for path in whole_paths])
    names = [path.relative_to(shared).as_posix() for path in whole_paths]
    return [os.fsencode(name).decode(errors="replace") for name in names]  # A file's name need not be UTF-8.


def names_within(paths: list[Path], locations: Iterable[Location]) -> list[str]:
    """Name each path as `short_names` does, but leave out the upper folders if the locations lie far apart.

    Each name starts at its location's folder, or as little higher as tells those folders apart.
    """
    folders = {_folder_of(location) for location in locations}
    if len(folders) == 1:
        return short_names(paths)
    depth = next(depth for depth in count(1) if len({folder.parts[-depth:] for folder in folders}) == len(folders))
    names = []
    for path, name in zip(paths, short_names(paths), strict=True):
        n_below = max((at + 1 for at, above in enumerate(whole_path(path).parents) if above in folders), default=0)
        names.append("/".join(name.split("/")[-n_below - depth :]))
    return names if len(set(names)) == len(names) else short_names(paths)


def _folder_of(location: Location) -> Path:
    """Return the location itself, or the nearest folder above a file or a glob."""
    path = whole_path(expanded(location))
    return next(each for each in (path, *path.parents) if each.is_dir())


def whole_path(path: Path) -> Path:
    """Return a path from the root, without `..`. Links are not followed, so it keeps the names that the user knows."""
    return Path(os.path.abspath(path))


def bundled(name: str) -> Path:
    """Find the folder `notebooks` or `data`. It is inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / name if (package / name).is_dir() else package.parent / name
