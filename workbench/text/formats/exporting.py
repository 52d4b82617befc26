"""Writing a definition in one of the table's formats."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import product, takewhile
from pathlib import Path

from workbench.core.records import Format
from workbench.core.saved_form import SavedForm
from workbench.core.tokenizer_folder import Saved, identity_of, without_settings, write_tokenizer
from workbench.files.finding import expanded
from workbench.files.manifest import MANIFEST, read_manifest
from workbench.files.saving import file_names, settled, write_files
from workbench.support.memory import collector_paused
from workbench.support.messages import collecting_warnings, warn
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


def export(
    definition: Definition,
    formats: Sequence[Format],
    folder: Path,
    format_name: str,
    name: str,
    saved: Callable[[], Saved],
) -> Path:
    """`saved` gives the tokenizer's own two files, for a folder that has those of another."""
    format = next((format for format in formats if format.name == format_name), None)
    if format is None:
        raise ValueError(
            f"the format {format_name!r} cannot hold this {definition.scheme} tokenizer; {_advice(definition, formats)}"
        )
    if not re.fullmatch(r"[^/\\\0]+", name):
        raise ValueError(f"{name=} must be part of a file's name, not a path")
    try:
        format.code.check(definition)
    except ValueError as error:
        raise ValueError(f"{error}; {_advice(definition, formats)}") from None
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
    own = own if format.name in _WITH_SETTINGS else without_settings(own)
    path = write_tokenizer(folder, contents, own, saved=saved)
    warn_of_other_tokenizers(definition, folder)
    return path


def _advice(definition: Definition, formats: Sequence[Format]) -> str:
    others = fitting(definition, formats)
    return f"use save_pretrained, or one of {', '.join(others)}" if others else "only save_pretrained can hold it"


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
    better = takewhile(lambda each: each.code.FILES != format.code.FILES, BPE_FORMATS)
    if hiding := _of_other_tokenizers(definition, folder, better):
        raise ValueError(
            f"{folder} would still open as its {hiding[0]}, which holds another tokenizer; export into another folder"
        )


def warn_of_other_tokenizers(definition: Definition, folder: Path) -> None:
    """The folder opens as ours, but a user's files stay as they are, and another program may prefer those."""
    if others := _of_other_tokenizers(definition, folder, BPE_FORMATS):
        warn(f"{folder} also has another tokenizer, which is left as it is: {', '.join(others)}")


def _of_other_tokenizers(definition: Definition, folder: Path, formats: Iterable[Format]) -> list[str]:
    """The files under these formats' usual names that are not ours, and that no reader finds these merges in."""
    ours = read_manifest(settled(folder / MANIFEST))
    theirs = [name for name in file_names(folder) if name not in ours]
    readers = defaultdict[str, list[Format]](list)
    for format, name in product(formats, theirs):
        if re.fullmatch(format.code.FILES[0], name, re.IGNORECASE) and format.code.looks_like(head_of(folder / name)):
            readers[name].append(format)
    return [
        name
        for name, own in readers.items()
        if not any(_has_merges_of(definition, each, folder / name) for each in own)
    ]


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
