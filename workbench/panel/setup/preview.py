"""A preview of what a path holds, which the set-up shows before it starts. It reads little and fetches nothing."""

import glob
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Literal

from workbench.actions.recordings.array_files import HDF5_SUFFIXES, NUMPY_SUFFIXES, array_columns, is_zarr
from workbench.actions.recordings.columns import action_columns, find_markers, is_bookkeeping
from workbench.actions.recordings.lerobot import is_lerobot, read_meta
from workbench.actions.recordings.recording import Request
from workbench.files.column_names import TEXT_NAMES, plain
from workbench.files.finding import expanded, is_hidden, kind_of, n_bytes, natural_order
from workbench.files.tables import Column, columns
from workbench.panel.wording import in_labels
from workbench.text.corpus.columns import Columns
from workbench.text.corpus.folders import is_clutter, may_be_text

Domain = Literal["text", "actions"]

_MAX_ENTRIES = 2000
_MAX_SMALL_FILES = 200
_MAX_SMALL_BYTES = 20 << 20
_ARRAY_FILES = (*HDF5_SUFFIXES, *NUMPY_SUFFIXES)
_LOGS = (".txt", ".dat")  # These are read as actions only where they are named.
_ACTION_TABLES = (".csv", ".tsv", ".parquet", *_LOGS)
_LEROBOT = "LeRobot dataset"
_ZARR = "zarr replay buffer"


@dataclass(frozen=True)
class Preview:
    """What a path holds, judged by the first file of the kind that most of its bytes are in."""

    description: str
    domains: tuple[Domain, ...] = ()  # what it can be read as, the likelier first
    first: Path | None = None
    columns: Mapping[str, Column] = field(default_factory=dict)
    fps: float | None = None
    is_small: bool = False  # whether all of it can be read while the user types

    def text_columns(self) -> list[str]:
        """List the columns that could hold the text."""
        return [name for name, column in self.columns.items() if not column.is_numeric]

    def action_columns(self) -> list[str]:
        """List the columns that could hold the actions. Times and indices do not."""
        return [name for name, column in self.columns.items() if column.is_numeric and not is_bookkeeping(name)]

    def labels(self, domain: str) -> list[str]:
        """List the columns that could name a row's group or episode. Datasets in folders mark their own episodes."""
        if domain == "actions" and (self.first is None or self.first.is_dir()):
            return []
        return [name for name, column in self.columns.items() if column.width == 1 and column.is_discrete]

    def chosen(self, domain: str, column: str | list[str] | None, episode_columns: Sequence[str] = ()) -> list[str]:
        """List the columns that the reader would take for this `column=`. There are none if it would refuse."""
        names = list(self.columns)
        with suppress(ValueError):
            if domain == "text":
                return Columns("", column=None if column is None else str(column)).among(names).names
            is_table = self.first is not None and kind_of(self.first) in _ACTION_TABLES
            scalars = {name for name in self.action_columns() if is_table and self.columns[name].width == 1}
            return action_columns("", column, names, scalars - set(episode_columns))
        return []

    def episode_column(self) -> str | None:
        """Return the column that the reader would take for the episodes' numbers by its name."""
        with suppress(ValueError):
            return find_markers("", Request(), list(self.columns)).episode
        return None


def preview(location: str, encoding: str = "utf-8", header: bool | None = None) -> Preview:
    """Describe a file, a folder or a glob. If it cannot be read, the description says why."""
    try:
        paths, are_all = _candidates(location)
        if not paths:
            return Preview("Found nothing to read there." if are_all else "It holds too many files for a quick look.")
        description, first = _main_kind(paths, are_all)
        found = _contents(description, first, encoding, header)
        if kind_of(first) in _LOGS and not expanded(location).is_file():
            found = replace(found, domains=("text",))
        return replace(found, is_small=are_all and _are_small(paths))
    except (ValueError, OSError, ImportError, LookupError, RuntimeError) as error:
        return Preview(in_labels(error))


def _are_small(paths: list[Path]) -> bool:
    """Tell whether files and datasets are quick to read. A dataset's videos are not read, so they do not count."""
    files, are_all = _first_entries([path if path.is_file() else path / "data" for path in paths], enters_datasets=True)
    return are_all and len(files) <= _MAX_SMALL_FILES and n_bytes(files) <= _MAX_SMALL_BYTES


def _candidates(location: str) -> tuple[list[Path], bool]:
    """Return the first files and datasets that may be a corpus, and whether there are no more."""
    named = expanded(location)
    if named.is_file():
        return [named], True
    if named.exists():
        paths, are_all = _first_entries([named])
    else:
        # A search for `**` may take any time before its first match, so the bounded walk stands in for it.
        top, is_recursive, rest = str(named).partition("**")
        paths, are_all = _first_entries(map(Path, glob.iglob(top or ".")))
        if is_recursive:
            paths = [path for path in paths if path.match(Path(f"*{rest}").name)]
    return list(filter(_may_be_data, paths)), are_all


def _first_entries(starts: Iterable[Path], *, enters_datasets: bool = False) -> tuple[list[Path], bool]:
    """Walk a bounded number of entries. Return the files and datasets among them, and whether there are no more."""

    def walk(path: Path, *, is_start: bool) -> Iterator[Path | None]:
        if path.is_file() or (not enters_datasets and _kind(path) in (_LEROBOT, _ZARR)):
            yield path
            return
        yield None  # A folder counts towards the bound.
        if is_start or not path.is_symlink():
            with suppress(OSError), os.scandir(path) as entries:
                for child in map(Path, entries):
                    if not is_hidden(child):
                        yield from walk(child, is_start=False)

    seen = list(islice((each for start in starts for each in walk(start, is_start=True)), _MAX_ENTRIES))
    return [path for path in seen if path], len(seen) < _MAX_ENTRIES


def _kind(path: Path) -> str:
    if path.is_dir():
        return _LEROBOT if is_lerobot(path) else _ZARR if is_zarr(path) else "folder"
    return _ZARR if path.name.lower().endswith(".zarr.zip") else f"{kind_of(path)} file".strip()


def _may_be_data(path: Path) -> bool:
    is_recording = _kind(path) in (_LEROBOT, _ZARR) or kind_of(path) in _ARRAY_FILES
    return is_recording or (may_be_text(path) and not is_clutter(path))


def _main_kind(paths: list[Path], are_all: bool) -> tuple[str, Path]:
    """Say how much there is of the kind that has most datasets, or else most bytes, and return the first of it."""
    by_kind = defaultdict(list)
    for path in paths:
        by_kind[_kind(path)].append(path)
    kind = max(by_kind, key=lambda kind: (sum(map(Path.is_dir, by_kind[kind])), n_bytes(by_kind[kind])))
    alike = sorted(by_kind[kind], key=natural_order)
    amount = f"{'' if are_all else 'at least '}{len(alike):,} {kind}{'s' if len(alike) > 1 else ''}"
    if alike[0].is_file():
        amount += f" of {n_bytes(alike):,} bytes"
    if len(alike) < len(paths):
        amount += f", and {len(paths) - len(alike):,} more of other kinds"
    return f"Found {amount}.", alike[0]


def _contents(description: str, path: Path, encoding: str, header: bool | None) -> Preview:
    if _kind(path) == _LEROBOT:
        meta = read_meta(path)
        features = {name: Column(True, len(names) or None) for name, names in meta.names.items()}
        return Preview(description, ("actions",), path, features, meta.fps)
    if _kind(path) == _ZARR or kind_of(path) in _ARRAY_FILES:
        arrays = array_columns(path)
        if kind_of(path) == ".npz" and arrays.keys() >= {"counts", "ends"}:
            return Preview(f"{description} It holds saved counts of pieces.", ("text",), path)
        return Preview(description, ("actions",), path, arrays)
    found = columns(path, encoding=encoding, header=header)
    return Preview(description, _domains_of_table(path, found), path, found)


def _domains_of_table(path: Path, found: Mapping[str, Column]) -> tuple[Domain, ...]:
    """Tell what a table can be read as. It is likelier to be actions if it has far more numbers than texts."""
    numeric = {name: column for name, column in found.items() if column.is_numeric}
    n_texts = len(found) - len(numeric)
    if not numeric or kind_of(path) not in _ACTION_TABLES:
        return ("text",)
    if not n_texts:
        return ("actions", "text") if kind_of(path) == ".txt" else ("actions",)
    n_measures = sum(column.width or 2 for name, column in numeric.items() if not is_bookkeeping(name))
    is_text = any(plain(name) in TEXT_NAMES for name in found) or n_measures <= 2 * n_texts
    return ("text", "actions") if is_text else ("actions", "text")
