"""Opening files as bytes or text, with errors that name the file and say what it is instead."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from workbench.files.finding import compression_of
from workbench.support.messages import InputError, Setting

Span = tuple[int, int]
"""The bytes or rows at which a part of a file starts and stops."""

_LONG_ZSTD_WINDOW = ", or has a zstd window over 128 MB; unpack such a file with `zstd -d --long=31`"
_N_START_BYTES = 4096
PARQUET_START = rb"PAR1[\x15\x00]"
ARROW_START = rb"ARROW1\0\0|\xff\xff\xff\xff...\0.\0\0\0"

_LFS_POINTER_START = b"version https://git-lfs.github.com/spec"
_COMPRESSION_DAMAGE = (EOFError, OSError, lzma.LZMAError, zlib.error)

_ZIP = rb"PK\x03\x04"
_ZIPPED_ARRAYS = _ZIP + rb".{26}[\w .-]+\.npy"  # The first member's name shows it.
_UNPACK = "unpack it, and give the folder"
_CONVERT = "save its text as plain text or CSV"
_AS_ACTIONS = "if it is a robot recording, use load_actions or a scheme for actions"

_SIGNATURES: list[tuple[bytes, str, str, *tuple[str, ...]]] = [
    (_ZIP, "a Word document", _CONVERT, ".docx", ".docm"),
    (_ZIP, "an Excel workbook", _CONVERT, ".xlsx", ".xlsm", ".xlsb"),
    (_ZIP, "a PowerPoint presentation", _CONVERT, ".pptx"),
    (_ZIP, "an OpenDocument file", _CONVERT, ".odt", ".ods", ".odp"),
    (_ZIP, "an EPUB book", _CONVERT, ".epub"),
    (_ZIPPED_ARRAYS, "a NumPy file", f"{_AS_ACTIONS}; saved counts cannot be mixed with text", ".npz"),
    (_ZIPPED_ARRAYS, "a NumPy file", "if it holds saved counts or a robot recording, end its name with .npz"),
    (rb"\x1f\x8b", "a tar archive", _UNPACK, ".tgz"),
    (PARQUET_START, "a Parquet file", "decompress it, since Parquet has its own compression"),
    (ARROW_START, "an Arrow file", "decompress it, since Arrow has its own compression"),
    (rb"PK(\x03\x04|\x05\x06)", "a zip archive", _UNPACK),
    (rb".{257}ustar(\x0000|  \0)", "a tar archive", _UNPACK),
    (rb"7z\xbc\xaf\x27\x1c", "a 7z archive", _UNPACK),
    (rb"Rar!\x1a\x07", "a RAR archive", _UNPACK),
    (rb"\x1f\x8b\x08", "compressed with gzip", "end its name with .gz, or decompress it"),
    (rb"\x28\xb5\x2f\xfd", "compressed with zstd", "end its name with .zst, or decompress it"),
    (rb"BZh[1-9]1AY&SY", "compressed with bz2", "end its name with .bz2, or decompress it"),
    (rb"\xfd7zXZ\0", "compressed with xz", "end its name with .xz, or decompress it"),
    (rb"\x04\x22\x4d\x18", "compressed with lz4", "decompress it"),
    (rb"\xd0\xcf\x11\xe0", "an Office document", _CONVERT),
    (rb"%PDF-\d", "a PDF document", _CONVERT),
    (rb"SQLite format 3\0", "an SQLite database", _CONVERT),
    (rb"\x89HDF\r\n", "an HDF5 file", _AS_ACTIONS),
    (rb"\x93NUMPY", "a NumPy file", _AS_ACTIONS),
    (rb"\x80[\x04\x05]\x95", "a pickle", _CONVERT),
    (rb"\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a", "an image", _CONVERT),
]
"""How a binary format starts, what it is, how to get text from it, and any suffixes of which it must have one."""


class WrongEncoding(InputError):
    """A file is not text in the encoding that was asked for."""


class UnreadableFile(InputError):
    """A file holds no text of the kind that is asked for. In a folder, it is passed over."""


def open_stored(path: Path) -> io.BufferedReader:
    """Open a file's own bytes. Refuse the text that a clone made without Git LFS has in place of each large file."""
    file = path.open("rb")
    if file.peek().startswith(_LFS_POINTER_START):
        file.close()
        raise InputError(path, " is a Git LFS pointer, not the data; run `git lfs pull`")
    return file


def refuse_lfs_pointer(path: Path) -> None:
    """Refuse a Git LFS pointer before another library opens it."""
    open_stored(path).close()


@contextmanager
def reporting_damage(path: Path, format_name: str, *signs: type[Exception]) -> Iterator[None]:
    """Turn the errors that are `signs` of damage into one that names the file."""
    try:
        yield
    except signs as error:
        other_cause = _LONG_ZSTD_WINDOW if format_name == "zstd" else ""
        raise InputError(path, f" is a truncated or damaged {format_name} file ({error}){other_cause}") from None


def _open_zstd(file: IO[bytes]) -> Any:
    import pyarrow

    return pyarrow.input_stream(file, compression="zstd")


_DECOMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    "gzip": gzip.open,
    "zstd": _open_zstd,
    "bz2": bz2.open,
    "xz": lzma.open,
}


@contextmanager
def _open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Open a file, decompressed as its suffix says."""
    with open_stored(path) as stored:
        if compression := compression_of(path):
            with reporting_damage(path, compression, *_COMPRESSION_DAMAGE), _DECOMPRESSORS[compression](stored) as file:
                yield file
        else:
            yield stored


def first_bytes(path: Path) -> bytes:
    """Return enough of a file's start, decompressed, to tell what it holds."""
    with _open_bytes(path) as file:
        return file.read(_N_START_BYTES)


@contextmanager
def open_text(path: Path, encoding: str, span: Span | None = None) -> Iterator[IO[str]]:
    """Open a text file, leaving its line ends as they are. Only one that is not compressed has a `span` of bytes."""
    codec = codec_name(encoding)
    is_at_start = span is None or span[0] == 0
    if codec == "utf-8" and is_at_start:
        codec = "utf-8-sig"  # This codec drops a byte order mark.
    try:
        with _open_bytes(path) as file:
            wanted = file if span is None else io.BufferedReader(_Stretch(file, span))
            yield io.TextIOWrapper(wanted, codec, newline="")
    except UnicodeError as error:
        if kind := binary_kind(path, first_bytes(path)):  # No encoding would help.
            raise ValueError(f"{path} is {kind[0]}, whatever its name says; give it its usual ending") from None
        reason = getattr(error, "reason", error)
        others = "'utf-16-le' or 'utf-8'" if codec == "utf-16" else "'utf-16' or 'latin-1'"
        raise WrongEncoding(
            f"{path} cannot be decoded as {encoding} ({reason}); pass its ",
            Setting("encoding", ...),
            f", such as {others}",
        ) from None


def codec_name(encoding: str) -> str:
    """Return the one name that Python has for a text encoding."""
    try:
        "a".encode(encoding).decode(encoding, "ignore")  # `codecs.lookup` alone would take "hex" and "idna".
    except (LookupError, TypeError, ValueError):
        raise WrongEncoding(
            Setting("encoding", encoding), " is unknown as a text encoding; try 'utf-8', 'utf-16' or 'latin-1'"
        ) from None
    return codecs.lookup(encoding).name


def binary_kind(path: Path, start: bytes) -> tuple[str, str] | None:
    """Return what a file is and how to get text from it, if its first bytes are those of a known binary format."""
    for signature, name, remedy, *suffixes in _SIGNATURES:
        if re.match(signature, start, re.DOTALL) and (not suffixes or path.suffix.lower() in suffixes):
            return name, remedy
    return None


class _Stretch(io.RawIOBase):
    """A span of a file that reads as a file of its own."""

    def __init__(self, file: IO[bytes], span: Span) -> None:
        file.seek(span[0])
        self._file = file
        self._n_left = span[1] - span[0]

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._file.read(min(len(buffer), self._n_left))
        buffer[: len(data)] = data
        self._n_left -= len(data)
        return len(data)
