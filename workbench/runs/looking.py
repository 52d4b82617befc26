"""A quick look at a path, to tell what it holds before anything is asked. It reads little, and fetches nothing."""

import glob
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from workbench.actions.episodes import Episodes
from workbench.actions.readers import load_actions
from workbench.actions.readers.columns import action_columns, find_markers, is_bookkeeping
from workbench.actions.readers.lerobot import is_lerobot
from workbench.actions.readers.lerobot_meta import read_meta
from workbench.actions.readers.recording import Request
from workbench.actions.readers.zarr_stores import is_zarr
from workbench.files.column_names import plain
from workbench.files.finding import expanded, is_hidden, kind_of, natural_order
from workbench.runs.table_columns import Column, array_columns, table_columns
from workbench.support.messages import collecting_warnings
from workbench.text.corpus.columns import USUAL_COLUMNS
from workbench.text.corpus.folders import is_clutter, may_be_text

Domain = Literal["text", "actions"]

_MAX_ENTRIES = 2000
_MAX_TRIED_BYTES = 20 << 20
_ARRAY_FILES = (".h5", ".hdf5", ".hdf", ".npy", ".npz")
_TABLES = (".csv", ".tsv", ".parquet", ".txt", ".dat")
_LEROBOT = "LeRobot dataset"
_ZARR = "zarr replay buffer"


@dataclass(frozen=True)
class Found:
    """Of the kind of file that most bytes are in. The columns are those of the first such file."""

    description: str
    domains: tuple[Domain, ...] = ()  # what it can be read as, the likelier first
    first: Path | None = None
    columns: Mapping[str, Column] = field(default_factory=dict)
    fps: float | None = None

    def text_columns(self) -> list[str]:
        return [name for name, column in self.columns.items() if not column.is_numeric]

    def action_columns(self) -> list[str]:
        """Times and indices come last."""
        return sorted((name for name, column in self.columns.items() if column.is_numeric), key=is_bookkeeping)

    def labels(self, domain: str) -> list[str]:
        """The columns that could name a row's group or episode."""
        if domain == "actions" and (self.first is None or self.first.is_dir()):  # those formats mark their episodes
            return []
        return [name for name, column in self.columns.items() if column.width == 1 and column.is_discrete]

    def chosen(self, domain: str, column: str | list[str] | None, episode_columns: Sequence[str] = ()) -> list[str]:
        """The columns that its reader would take for this `column=`. Empty if that would refuse."""
        names = list(self.columns)
        if domain == "text":
            wanted = USUAL_COLUMNS if column is None else [plain(str(column))]
            matching = [name for name in names if plain(name) in wanted]
            return names if column is None and len(names) == 1 else matching[:1]
        scalars = {name for name, each in self.columns.items() if each.is_numeric and each.width == 1}
        scalars.difference_update(episode_columns)
        if self.first is None or kind_of(self.first) not in _TABLES:
            scalars.clear()
        try:
            return action_columns("", column, names, scalars)
        except ValueError:
            return []

    def episode_column(self) -> str | None:
        """The one that its name gives away."""
        try:
            return find_markers("", Request(), list(self.columns)).episode
        except ValueError:
            return None

    def try_actions(self, **options: Any) -> Episodes | None:
        """The first recording, unless it is large. Raises as loading would."""
        if self.first is None:
            return None
        files = [self.first] if self.first.is_file() else _bounded_walk([self.first / "data"], takes_units=False)[0]
        if sum(path.stat().st_size for path in files) > _MAX_TRIED_BYTES or len(files) > _MAX_ENTRIES // 10:
            return None
        options.pop("subfolder", None)  # `first` already lies within it
        return load_actions(self.first, **options)


def look_at(location: str, encoding: str = "utf-8", header: bool | None = None) -> Found:
    """A file, a folder or a glob. What cannot be read is described as such."""
    try:
        with collecting_warnings():  # loading gives them
            return _look_at(location, encoding, header)
    except (ValueError, OSError, ImportError, LookupError, RuntimeError) as error:
        return Found(str(error))


def _look_at(location: str, encoding: str, header: bool | None) -> Found:
    named = expanded(location)
    if "**" in location and not named.exists():  # such a search may take any time before its first match
        top, _, rest = str(named).partition("**")
        paths, is_whole = _bounded_walk(_matches(top or "."))
        paths = [path for path in paths if path.match(Path(f"*{rest}").name)]
    else:
        paths, is_whole = _bounded_walk([named] if named.exists() else _matches(str(named)))
    if not named.is_file():
        paths = [path for path in paths if _may_be_data(path)]
    if not paths:
        return Found("Found nothing to read there." if is_whole else "It holds too many files for a quick look.")

    sizes: Counter[str] = Counter()
    for path in paths:
        sizes[_kind(path)] += path.stat().st_size if path.is_file() else 1 << 60
    kind = max(sizes, key=sizes.__getitem__)
    alike = sorted((path for path in paths if _kind(path) == kind), key=natural_order)
    amount = f"{'' if is_whole else 'at least '}{len(alike):,} {kind}{'s' if len(alike) > 1 else ''}"
    if alike[0].is_file():
        amount += f" of {sizes[kind]:,} bytes"
    if len(alike) < len(paths):
        amount += f", and {len(paths) - len(alike):,} more of other kinds"
    return _contents(Found(f"Found {amount}.", first=alike[0]), alike[0], encoding, header)


def _contents(found: Found, path: Path, encoding: str, header: bool | None) -> Found:
    if _kind(path) == _LEROBOT:
        meta = read_meta(path)
        columns = {name: Column(True, len(names) or None) for name, names in meta.names.items()}
        return replace(found, domains=("actions",), columns=columns, fps=meta.fps)
    if _is_saved_counts(path):
        return replace(found, description=f"{found.description} It holds saved counts of pieces.", domains=("text",))
    if _kind(path) == _ZARR or kind_of(path) in _ARRAY_FILES:
        return replace(found, domains=("actions",), columns=array_columns(path))

    found = replace(found, columns=table_columns(path, encoding, header))
    if not found.action_columns() or kind_of(path) not in _TABLES:
        return replace(found, domains=("text",))
    if not found.text_columns():
        return replace(found, domains=("actions",) if kind_of(path) != ".txt" else ("actions", "text"))
    n_measures = sum(found.columns[name].width or 2 for name in found.action_columns() if not is_bookkeeping(name))
    is_text = found.chosen("text", None) or n_measures <= 2 * len(found.text_columns())
    return replace(found, domains=("text", "actions") if is_text else ("actions", "text"))


def _matches(pattern: str) -> list[Path]:
    return [Path(match) for match in islice(glob.iglob(pattern), _MAX_ENTRIES)]


def _bounded_walk(starts: list[Path], *, takes_units: bool = True) -> tuple[list[Path], bool]:
    """Files, and folders that are read as one; and whether those are all."""

    def walk(path: Path, depth: int) -> Iterator[Path | None]:
        if path.is_file() or (takes_units and _kind(path) in (_LEROBOT, _ZARR)):
            yield path
            return
        yield None  # a folder counts towards the bound
        if depth == 0 or not path.is_symlink():
            with suppress(OSError), os.scandir(path) as entries:
                for child in (Path(entry.path) for entry in entries):
                    if not is_hidden(child):
                        yield from walk(child, depth + 1)

    seen = list(islice((each for start in starts for each in walk(start, 0)), _MAX_ENTRIES))
    return [path for path in seen if path], len(seen) < _MAX_ENTRIES


def _kind(path: Path) -> str:
    if path.is_dir():
        return _LEROBOT if is_lerobot(path) else _ZARR if is_zarr(path) else "folder"
    return _ZARR if path.name.lower().endswith(".zarr.zip") else f"{kind_of(path)} file".strip()


def _may_be_data(path: Path) -> bool:
    if _kind(path) in (_LEROBOT, _ZARR) or kind_of(path) in _ARRAY_FILES:
        return True
    return may_be_text(path) and not is_clutter(path)


def _is_saved_counts(path: Path) -> bool:
    return kind_of(path) == ".npz" and array_columns(path).keys() >= {"counts", "ends"}
