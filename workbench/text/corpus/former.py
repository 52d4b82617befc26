"""How files were read before their content was looked at. Saved runs hold the fingerprints of such readings."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from workbench.files.finding import short_names
from workbench.text.corpus.folders import NOT_TEXT
from workbench.text.corpus.sources import File, Layout

_LAYOUTS: dict[str, Layout] = {
    ".csv": "always_quoted",
    ".tsv": "always_quoted",
    ".jsonl": "json",
    ".ndjson": "json",
    ".parquet": "parquet",
}
_PASSED_OVER = NOT_TEXT | {".bz2", ".xz", ".zst", ".arrow", ".feather"}


def former_files(paths: Sequence[Path], named: Collection[Path], like: File) -> list[File]:
    """Of all the paths that were named or found, with the options of `like`."""
    paths = [path for path in paths if path in named or _was_read(path, tables_only=bool(like.columns.names))]
    if not paths:
        return []
    return [
        replace(like, path=path, group=name, layout=_LAYOUTS.get(_kind(path), "plain"))
        for path, name in zip(paths, short_names(paths), strict=True)
    ]


def _was_read(path: Path, *, tables_only: bool) -> bool:
    if tables_only:
        return _kind(path) in _LAYOUTS
    return _kind(path) not in _PASSED_OVER and path.name.lower() != "desktop.ini"


def _kind(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix
