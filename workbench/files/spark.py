"""What Spark, Hive and Delta Lake say with the folders of a table."""

from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from workbench.files.delta import LOG_FOLDER
from workbench.support.warnings import warn

WORKING_FOLDERS = frozenset({"_temporary", "_spark_metadata", "_change_data", LOG_FOLDER})
"""They hold logs, and rows that are unfinished or are copies."""


def partition_value(path: Path, column: str) -> str | None:
    """The files below a folder `lang=de` do not store that column."""
    for folder in path.parents:
        name, equals, value = folder.name.partition("=")
        if equals and unquote(name) == column:
            return "None" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
    return None


def warn_of_removed_rows(paths: Iterable[Path]) -> None:
    """`paths` are working folders. A Delta table leaves the files of its earlier versions among the present ones."""
    for log in sorted({path for path in paths if path.name == LOG_FOLDER}):
        if any(b'{"remove":' in commit.read_bytes() for commit in log.glob("*.json")):
            warn(
                f"{log.parent} is a Delta table from which files were removed. Any that still lie there are read too, "
                "so old rows may come back or come twice; save its present version as plain Parquet"
            )
