"""Tables as people save them: finding the separator, the header and a column."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

from workbench.files.opening import kind_of, open_text, refuse_lfs_pointer

Row = list[str]
_N_HEAD_ROWS = 40


def plain(name: str) -> str:
    """A column's name, ignoring letter case and padding."""
    return name.strip().casefold()


def listed(names: Sequence[str]) -> str:
    return ", ".join(f"{name!r:.50}" for name in names[:60]) + ", …" * (len(names) > 60)


def find_column(path: Path | str, wanted: str, names: Sequence[str]) -> int:
    """An exact match wins over one in another letter case."""
    found = [at for at, name in enumerate(names) if name == wanted]
    found = found or [at for at, name in enumerate(names) if plain(name) == plain(wanted)]
    if len(found) != 1:
        problem = "several columns named" if found else "no column"
        raise ValueError(f"{path} has {problem} {wanted!r}; pass column= with one of {listed(names)}")
    return found[0]


def _filled(row: Row) -> bool:
    return any(cell.strip() for cell in row)


def _head(text: str, delimiter: str) -> list[Row]:
    rows: list[Row] = []
    with suppress(csv.Error):
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
        rows.extend(islice(filter(_filled, reader), _N_HEAD_ROWS))
    return rows


def _regularity(rows: list[Row]) -> int:
    """How many rows have the commonest width above one."""
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)


def read_delimited(
    path: Path, encoding: str, find_header: Callable[[list[Row]], int | None]
) -> Iterator[tuple[int, Row]]:
    """Yield (line number, cells) for the header and each row that is not empty, all of one width.

    `find_header` gets the first rows under each separator, and says which is the header, if any.
    """
    csv.field_size_limit(2**31 - 1)
    with open_text(path, encoding) as file:
        text = file.read(1 << 18)
        usual = "\t" if kind_of(path) == ".tsv" else ","
        if stated := re.match(r"sep=(.)\r?\n", text):
            usual = stated[1]
        best: tuple[Any, ...] = ()
        for delimiter in usual if stated else "\t;,|":
            rows = _head(text, delimiter)[bool(stated) :]
            found = find_header(rows)
            regularity = _regularity(rows[found or 0 :]) if found is None or len(rows[found]) > 1 else 0
            score = (found is not None, regularity, delimiter == usual and regularity == 0)
            if not best or score > best[0]:
                names = rows[found or 0][1:] if rows else []
                spaced = bool(names) and all(name.startswith(" ") for name in names)  # as typed: `a, b`
                best = score, delimiter, (found or 0) + bool(stated), spaced
        file.seek(0)
        reader = csv.reader(file, delimiter=best[1], skipinitialspace=best[3], strict=True)
        width = 0
        try:
            for row in islice(filter(_filled, reader), best[2], None):
                width = width or len(row)
                if _filled(row[width:]):
                    raise csv.Error(f"{len(row)} cells, but the header has {width}; quote cells that hold {best[1]!r}")
                yield reader.line_num, row[:width] + [""] * (width - len(row))
        except csv.Error as error:
            raise ValueError(f"{path}, line {reader.line_num}: {error}") from None


@contextmanager
def open_parquet(path: Path) -> Iterator[Any]:
    import pyarrow
    import pyarrow.parquet

    refuse_lfs_pointer(path)
    with path.open("rb") as file:
        try:
            yield pyarrow.parquet.ParquetFile(file)
        except (pyarrow.ArrowException, OSError, UnicodeError) as error:
            raise ValueError(f"{path} is a truncated or damaged Parquet file ({error})") from None
