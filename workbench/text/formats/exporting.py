"""Writing a definition in one of the table's formats."""

import re
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from workbench.core.artifact import SavedForm
from workbench.core.records import Format
from workbench.core.tokenizer_folder import identity_of, without_settings, write_tokenizer
from workbench.files.finding import expanded
from workbench.files.manifest import MANIFEST, read_manifest
from workbench.files.saving import file_names, settled, write_files
from workbench.support.memory import collector_paused
from workbench.support.warnings import collecting_warnings, warn
from workbench.text.definition import Definition
from workbench.text.formats import BPE_FORMATS
from workbench.text.formats.reading import Given
from workbench.text.formats.sniffing import head_of
from workbench.text.pipeline.added_tokens import asked_for
from workbench.text.saved_form import describe

_USUAL_NAME = "tokenizer"
_WITH_NAMES = ("sentencepiece", "tiktoken", "uni", "uni-gpt2")
_WITH_SETTINGS = ("huggingface", "sentencepiece")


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
    is_named = name != _USUAL_NAME and format.name in _WITH_NAMES
    if not is_named:
        _refuse_being_hidden(definition, format, folder)
    if left_out:
        warn(f"the {format.name} export {'; it '.join(left_out)}")
    if is_named:  # names let several tokenizers share a folder
        return write_files(folder, contents)
    with collector_paused():
        own = identity(definition, describe(definition))
    return write_tokenizer(folder, contents, own if format.name in _WITH_SETTINGS else without_settings(own))


def identity(definition: Definition, saved: SavedForm) -> str:
    """It follows how a tokenizer behaves, so it is the same for one that is exported and opened again."""
    pipeline = definition.pipeline
    settings = [
        pipeline.key,
        dict(definition.vocabulary.added),
        pipeline.wrapping,
        dict(pipeline.exported_roles),
        pipeline.later_json().get("chat_template"),
        pipeline.max_length,
    ]
    return identity_of(saved, settings)


def _refuse_being_hidden(definition: Definition, format: Format, folder: Path) -> None:
    """A folder opens as the file whose format says most. If that is a user's file, it must have the same tokens."""
    ours = read_manifest(settled(folder / MANIFEST))
    theirs = [name for name in file_names(folder) if name not in ours]
    for better in takewhile(lambda each: each != format, BPE_FORMATS):
        for path in (folder / name for name in theirs if re.fullmatch(better.code.FILES[0], name, re.IGNORECASE)):
            is_hiding = better.code.FILES != format.code.FILES and better.code.looks_like(head_of(path))
            if is_hiding and not _has_merges_of(definition, better, path):
                raise ValueError(
                    f"{folder} would still open as its {path.name}, which holds another tokenizer; "
                    "export into another folder"
                )


def _has_merges_of(definition: Definition, format: Format, path: Path) -> bool:
    given = Given(split="gpt2", special_tokens=asked_for(None), states_split=True, states_tokens=False)
    try:
        with collecting_warnings():
            other = format.code.read(path, given).vocabulary
    except (ValueError, LookupError, TypeError, OSError, ImportError):
        return False
    own = definition.vocabulary
    made = {*own.rules["id"].tolist(), *other.rules["id"].tolist()}
    return all(own.bytes_by_id.get(id) == other.bytes_by_id.get(id) for id in made)
