"""What Spark, Hive and Delta Lake say with the folders of a table."""

from pathlib import Path
from urllib.parse import unquote

from workbench.files.delta import LOG_FOLDER

WORKING_FOLDERS = frozenset({"_temporary", "_spark_metadata", "_change_data", LOG_FOLDER})
"""They hold logs, and rows that are unfinished or are copies."""


def partition_value(path: Path, column: str) -> str | None:
    """The files below a folder `lang=de` do not store that column."""
    for folder in path.parents:
        name, equals, value = folder.name.partition("=")
        if equals and unquote(name) == column:
            return "None" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
    return None
