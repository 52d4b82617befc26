"""Tables as CSV in which users' text stays text."""

import csv
import os
from pathlib import Path
from typing import Any

import pandas as pd

from workbench.analysis.display import with_index
from workbench.files.saving import write_files


def _as_text(cell: Any) -> Any:
    return (
        f"'{cell}" if isinstance(cell, str) and (cell[:1] in [*"'\t\r\n"] or cell.lstrip()[:1] in [*"=+-@"]) else cell
    )


def to_csv(table: pd.DataFrame, path: str | os.PathLike[str]) -> Path:
    """Write UTF-8 that spreadsheets recognise, with all text quoted.

    Text that a spreadsheet could run as a formula, or that starts with an apostrophe, gets one apostrophe before it.
    """
    safe = with_index(table).astype(object).map(_as_text).rename(columns=_as_text)
    text = safe.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\r\n")
    return write_files(Path(path).parent, {Path(path).name: text.encode("utf-8-sig")})
