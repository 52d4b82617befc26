"""Writing a definition in one of the table's formats."""

import re
from collections.abc import Sequence
from pathlib import Path

from workbench.core.records import Format
from workbench.core.watching import saving_into
from workbench.files.finding import expanded
from workbench.files.saving import write_files
from workbench.support.warnings import warn
from workbench.text.definition import Definition
from workbench.text.formats.own_output import is_export


def fitting(definition: Definition, formats: Sequence[Format]) -> tuple[str, ...]:
    """The names of those formats that can hold it."""
    names = []
    for format in formats:
        try:
            format.code.check(definition)
        except ValueError:
            continue
        names.append(format.name)
    return tuple(names)


def export(definition: Definition, formats: Sequence[Format], folder: Path, format_name: str, name: str) -> Path:
    format = next((format for format in formats if format.name == format_name), None)
    if format is None:
        others = fitting(definition, formats)
        advice = f", or one of {', '.join(others)}" if others else ""
        raise ValueError(
            f"the format {format_name!r} cannot hold this {definition.scheme} tokenizer; use save_pretrained{advice}"
        )
    if not re.fullmatch(r"[^/\\\0]+", name):
        raise ValueError(f"{name=} must be part of a file's name, not a path")
    format.code.check(definition)
    contents, left_out = format.code.write(definition, name)
    folder = expanded(folder)
    if hasattr(format.code, "notes_on_folder") and folder.is_dir():
        left_out += format.code.notes_on_folder(definition, folder)
    if left_out:
        warn(f"the {format.name} export {'; it '.join(left_out)}")
    with saving_into(folder):
        return write_files(folder, contents, lambda path: is_export([path.with_name(each) for each in contents]))
