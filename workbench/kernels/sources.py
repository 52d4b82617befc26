"""One digest of all the files that hold compiled code.

A kernel's machine code includes that of every helper that it calls, and Numba watches only the kernel's own file.
"""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

_SHARED_FOLDER = os.path.dirname(__file__)
_PACKAGE = os.path.dirname(_SHARED_FOLDER)
_DECORATORS = b"workbench.kernels.jit import"


def _python_files(folder: str) -> Iterator[str]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name.isidentifier() and name != "__pycache__"]
        for name in names:
            if name.endswith(".py"):
                yield os.path.join(parent, name)


def _read(path: str) -> bytes | None:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return None


def kernel_sources(package: str) -> dict[str, bytes]:
    """Return, by path, the text of each file that is in `kernels` or imports the decorators."""
    shared_folder = os.path.join(package, "kernels")
    found = {}
    for path in _python_files(package):
        text = _read(path) or b""
        if _DECORATORS in text or os.path.dirname(path) == shared_folder:
            found[path] = text
    return found


def digest_of(texts: dict[str, bytes]) -> str:
    """Digest the texts, whatever the order of the files and wherever the package lies."""
    parts = [Path(path).name.encode() + hashlib.sha256(text).digest() for path, text in texts.items()]
    return hashlib.sha256(b"".join(sorted(parts))).hexdigest()[:16]


_at_start = kernel_sources(_PACKAGE)
_noted: set[str] = set()
_strays: dict[str, bytes | None] = {}  # files from outside the package, or edited between the start and their import

DIGEST = digest_of(_at_start)


def note_file(path: str) -> None:
    """Record that a file with compiled code is being imported."""
    if path in _noted:
        return
    _noted.add(path)
    text = _read(path)
    if text is None or text != _at_start.get(path):
        _strays[path] = text


def _is_in_package(path: str) -> bool:
    return path.startswith(_PACKAGE + os.sep)


def stamp(kernel_path: str) -> str:
    """Name all the code that a file's kernels can reach in this process. Ours reach nothing outside the package."""
    strays = {}
    for path, text in list(_strays.items()):
        if _is_in_package(kernel_path) and not _is_in_package(path):
            continue
        if text is None:
            raise OSError(f"{path} cannot be read, so edits to it would go unnoticed")
        strays[path] = text
    return DIGEST + digest_of(strays)
