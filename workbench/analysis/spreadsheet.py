"""Tables as CSV in which users' text stays text."""

import csv
import os
from pathlib import Path

import pandas as pd

from workbench.analysis.display import with_index
from workbench.files.saving import write_files

_RISKY_STARTS = ("'", "\t", "\r", "\n")
_FORMULA_STARTS = ("=", "+", "-", "@")


def _as_text(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    if cell.startswith(_RISKY_STARTS) or cell.lstrip().startswith(_FORMULA_STARTS):
        return f"'{cell}"
    return cell


def to_csv(table: pd.DataFrame, path: str | os.PathLike[str]) -> Path:
    """Write UTF-8 that spreadsheets recognise, with all text quoted, and return the path.

    Text that a spreadsheet could run as a formula, or that starts with an apostrophe, gets one apostrophe before it.

    >>> table = wb.analysis.coverage(wb.ByteTokenizer(), ["="])
    >>> path = wb.analysis.to_csv(table[["token", "uses"]], "coverage.csv")
    >>> print(path.read_text("utf-8-sig"), end="")
    "token","uses"
    "'=",1
    """
    cells = with_index(table).astype(object)
    safe = cells.map(_as_text).rename(columns=_as_text)
    text = safe.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\r\n")
    target = Path(path)
    return write_files(target.parent, {target.name: text.encode("utf-8-sig")})
