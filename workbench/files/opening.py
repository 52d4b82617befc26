"""Finding the files that a user means, and opening them with errors that name them."""

import codecs
import glob
import gzip
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np

Location = str | os.PathLike[str]


def kind_of(path: Path) -> str:
    """The suffix in lower case, ignoring `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def natural_order(name: object) -> list[Any]:
    """A sort key that puts demo_2 before demo_10."""
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"([0-9]+)", str(name)))]


def find_files(
    locations: Location | Iterable[Location],
    wanted: Callable[[Path], bool],
    is_unit: Callable[[Path], bool] = lambda folder: False,
) -> tuple[list[Path], list[Path]]:
    """What to read and what was passed over, for files, folders and globs.

    A file that is named is always read. One that is found is read if it is `wanted` and not hidden.
    A folder that `is_unit` is returned whole.
    """
    found: dict[Path, Path] = {}
    skipped: list[Path] = []

    def visit(path: Path, named: bool = False) -> None:
        hidden = path.name.startswith((".", "__pycache__", "__MACOSX"))
        if path.resolve() in found or path.resolve() in entered:
            return
        if not named and (hidden or not (path.is_dir() or (path.is_file() and wanted(path)))):
            skipped.append(path)
        elif path.is_dir() and not is_unit(path):
            entered.add(path.resolve())
            for child in sorted(path.iterdir(), key=natural_order):
                visit(child)
        else:
            found[path.resolve()] = path

    entered: set[Path] = set()
    for location in [locations] if isinstance(locations, str | os.PathLike) else locations:
        if not os.fspath(location):
            raise ValueError("the path is empty; give a file, a folder or a glob")
        name = os.path.expanduser(location)
        if os.path.exists(name):
            visit(Path(name), named=True)
            continue
        # A folder may really be called `runs[2]`, so brackets are literal unless that finds nothing.
        matches = glob.glob(name.replace("[", "[[]"), recursive=True) or glob.glob(name, recursive=True)
        if not matches:
            raise FileNotFoundError(f"no file or folder matches {name!r:.200} (looked from {Path.cwd()})")
        for match in sorted(matches, key=natural_order):
            visit(Path(match))
    return list(found.values()), skipped


def short_names(paths: list[Path]) -> list[str]:
    """Each path below the folder that all share."""
    whole = [Path(os.path.abspath(path)) for path in paths]
    shared = os.path.commonpath([path.parent for path in whole])
    return [os.fsencode(path.relative_to(shared).as_posix()).decode(errors="replace") for path in whole]


def refuse_lfs_pointer(path: Path) -> None:
    with path.open("rb") as file:
        if file.read(40).startswith(b"version https://git-lfs.github.com/spec"):
            raise ValueError(f"{path} is a Git LFS pointer, not the data; run `git lfs pull`")


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[IO[str]]:
    """Open a text file, gzipped or not, leaving its line ends as they are."""
    refuse_lfs_pointer(path)
    try:
        codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    except LookupError:
        raise ValueError(f"{encoding=} is unknown; try 'utf-8', 'utf-16' or 'latin-1'") from None
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=codec, newline="") as file:
            yield file
    except UnicodeError as error:
        raise ValueError(
            f"{path} cannot be decoded as {encoding} ({getattr(error, 'reason', error)}); "
            "pass its encoding=, such as 'utf-16' or 'latin-1'"
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"{path} is a truncated or damaged gzip file ({error})") from None


@contextmanager
def open_arrays(path: Path) -> Iterator[Any]:
    """An `.npz` file's arrays by name, or an `.npy` file's one array. Objects are refused, never unpickled."""
    refuse_lfs_pointer(path)
    try:
        with path.open("rb") as file:
            yield np.load(file, allow_pickle=False)
    except (EOFError, MemoryError, OSError, RuntimeError, TokenError, zlib.error, zipfile.BadZipFile) as error:
        raise ValueError(f"{path} is a truncated or damaged NumPy file ({error})") from None
    except ValueError as error:
        if "pickle" in str(error):
            raise ValueError(f"{path} holds Python objects, or is no NumPy file; nothing is ever unpickled") from None
        if str(path) in str(error):
            raise
        raise ValueError(f"{path}: {error}") from None


def bundled(name: str) -> Path:
    """`notebooks` or `data`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / name if (package / name).is_dir() else package.parent / name
