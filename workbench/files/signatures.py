"""Telling from its first bytes what a file that is not text is."""

import re
from pathlib import Path

PARQUET = "a Parquet file"
ARROW = "an Arrow file"
N_START_BYTES = 4096

_UNPACK = "unpack it, and give the folder"
_CONVERT = "save its text as plain text or CSV"
_AS_ACTIONS = "if it is a robot recording, use load_actions or a scheme for actions"

_SIGNATURES = [
    (rb"PAR1[\x15\x00]", PARQUET, "decompress it, since Parquet has its own compression"),
    (rb"ARROW1\0\0|\xff\xff\xff\xff...\0.\0\0\0", ARROW, "decompress it, since Arrow has its own compression"),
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
_ZIPPED_ARRAYS = re.compile(rb"PK\x03\x04.{26}[\w .-]+\.npy", re.DOTALL)  # the name of the first member
_ZIPPED_DOCUMENTS = {
    "a Word document": (".docx", ".docm"),
    "an Excel workbook": (".xlsx", ".xlsm", ".xlsb"),
    "a PowerPoint presentation": (".pptx",),
    "an OpenDocument file": (".odt", ".ods", ".odp"),
    "an EPUB book": (".epub",),
}


def binary_kind(path: Path, start: bytes) -> tuple[str, str] | None:
    """What the file is and how to get text from it, if its start is that of a known binary format."""
    for name, suffixes in _ZIPPED_DOCUMENTS.items():
        if start.startswith(b"PK\x03\x04") and path.suffix.lower() in suffixes:
            return f"{name} ({path.suffix})", _CONVERT
    if _ZIPPED_ARRAYS.match(start):
        if path.suffix.lower() != ".npz":
            return "a NumPy file", "if it holds saved counts or a robot recording, end its name with .npz"
        return "a NumPy file", f"{_AS_ACTIONS}; saved counts cannot be mixed with text"
    if start.startswith(b"\x1f\x8b") and path.suffix.lower() == ".tgz":
        return "a tar archive", _UNPACK
    for signature, name, remedy in _SIGNATURES:
        if re.match(signature, start, re.DOTALL):
            return name, remedy
    return None
